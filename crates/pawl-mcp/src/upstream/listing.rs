//! Reads a server's lists to their end.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pawl_core::{Definition, Raw};
use tokio::time::timeout;

use super::connection::{Connection, Request};
use super::pending::Lost;
use crate::limits::PAGES_MAX;
use crate::wire::object::Object;
use crate::wire::protocol::{Generation, List};

/// A server's tools, as one connection to it listed them.
#[derive(Clone)]
pub(super) struct Tools {
    pub definitions: Arc<[Definition]>,
    pub connection: Arc<Connection>,
    pub revision: u64,
}

impl Tools {
    pub(super) fn is_current(&self) -> bool {
        self.connection.is_usable() && self.connection.tools_revision.load(Relaxed) == self.revision
    }

    pub(super) fn definition(&self, name: &str) -> Option<&str> {
        self.definitions.iter().find(|definition| *definition.name == *name).map(|definition| definition.raw.get())
    }
}

/// The cursor that follows a page, as JSON text.
pub(crate) fn next_cursor<'a>(page: &'a Object) -> Option<&'a str> {
    page.given("nextCursor").filter(|cursor| *cursor != r#""""#)
}

/// What to say of a server that will not stop paging.
pub(crate) fn endless_paging_error(list: List, repeats: bool) -> String {
    let how = if repeats { "gave the same cursor twice".into() } else { format!("gave over {PAGES_MAX} pages") };
    format!("{how} for {}, so the list would never end; fix its paging", list.method())
}

impl Connection {
    /// Lists the tools, and keeps `known` if they are the same.
    pub(super) async fn tools(self: &Arc<Self>, known: Option<Arc<[Definition]>>) -> Result<Tools, String> {
        let revision = self.tools_revision.load(Relaxed);
        let mut definitions: Vec<Definition> = Vec::new();
        let mut names = HashSet::new();
        // In one order whoever the client is, since pins and approvals are bound to the definitions.
        for generation in [Generation::Stateless, Generation::Session] {
            let Some(offer) = self.offer(generation) else { continue };
            // A server that declares nothing at all often has tools nonetheless.
            let items = match offer.capabilities.has("tools") {
                true => self.list(List::Tools, generation).await?,
                false if offer.capabilities.is_empty() => self.list(List::Tools, generation).await.unwrap_or_default(),
                false => continue,
            };
            for item in items {
                match self.definition(&item, generation) {
                    Ok(definition) if names.insert(definition.name.clone()) => definitions.push(definition),
                    Ok(_) => {}
                    Err(why) => {
                        let name = self.server.excerpt(&Object::of(&item).string("name").unwrap_or_default());
                        self.warn(format!("offers a tool {name} that is left out until it is fixed: {why}"));
                    }
                }
            }
        }
        let same = |known: &Arc<[Definition]>| {
            known.iter().map(|known| known.raw.get()).eq(definitions.iter().map(|new| new.raw.get()))
        };
        let definitions = known.filter(same).unwrap_or_else(|| definitions.into());
        Ok(Tools { definitions, connection: self.clone(), revision })
    }

    fn definition(&self, item: &str, _generation: Generation) -> Result<Definition, String> {
        #[cfg(feature = "http")]
        if _generation == Generation::Stateless && matches!(self.link, super::connection::Link::Http(_)) {
            crate::wire::headers::mirrored(item)?;
        }
        Definition::parse(Raw::parse(item).map_err(|error| error.to_string())?).map_err(|error| error.to_string())
    }

    /// Every item, as JSON text.
    pub(super) async fn list(self: &Arc<Self>, list: List, generation: Generation) -> Result<Vec<String>, String> {
        let wait = self.server.start_wait();
        timeout(wait, self.pages(list, generation)).await.unwrap_or_else(|_| {
            Err(self
                .server
                .describe(format!("did not finish {} within {wait:?}; check it, or raise its timeout", list.method())))
        })
    }

    async fn pages(self: &Arc<Self>, list: List, generation: Generation) -> Result<Vec<String>, String> {
        let (server, method) = (&self.server, list.method());
        let (mut items, mut bytes, mut cursors, mut params) = (Vec::new(), 0, HashSet::new(), Object::new());
        for _ in 0..PAGES_MAX {
            let answer = self.request(Request::new(generation, method, params)).await.map_err(Lost::why)?;
            let page = answer.map_err(|error| {
                server.describe(format!("refused {method} with {}; see its log", server.excerpt(&error.message())))
            })?;
            bytes += page.len();
            if bytes > server.limits.message_bytes_max {
                let most = server.limits.message_bytes_max;
                return Err(
                    server.describe(format!("gave over {most} bytes for {method}; fix it, or raise message_bytes_max"))
                );
            }
            let page = Object::of(&page);
            let missing =
                || server.describe(format!("answered {method} with no array of {}; fix the server", list.member()));
            items.extend(page.items(list.member()).ok_or_else(missing)?.into_iter().map(String::from));
            let Some(cursor) = next_cursor(&page) else { return Ok(items) };
            if !cursors.insert(cursor.to_string()) {
                return Err(server.describe(endless_paging_error(list, true)));
            }
            params = Object::new().with("cursor", cursor.to_string());
        }
        Err(server.describe(endless_paging_error(list, false)))
    }
}

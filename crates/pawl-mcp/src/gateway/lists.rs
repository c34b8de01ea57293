//! Prompts, resources and templates from several servers as one list. A page holds one page from each server.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::Gateway;
use super::route::offering;
use crate::client::Exchange;
use crate::limits::PAGES_MAX;
use crate::upstream::{Upstream, endless_paging_error, next_cursor, warn};
use crate::wire::error::{Error, METHOD_NOT_FOUND};
use crate::wire::message::Answer;
use crate::wire::object::{Object, array, quote, unquote};
use crate::wire::protocol::List;

/// All that is needed to go on, so that the gateway keeps nothing between pages.
#[derive(Default, Deserialize, Serialize)]
struct Cursor {
    pages: usize,
    /// The cursor of each server that has more, by its place in the configuration.
    next: BTreeMap<usize, String>,
}

pub(super) fn invalid_cursor() -> Error {
    Error::invalid_params("this cursor is not one that Pawl gave out; list again from the start")
}

impl Gateway {
    pub(super) async fn page(&self, list: List, exchange: &Arc<Exchange>) -> Answer {
        let read = |cursor: &str| serde_json::from_str::<Cursor>(&unquote(cursor)?).ok();
        let cursor = exchange.params.given("cursor").filter(|cursor| *cursor != r#""""#);
        let cursor = cursor.map(|cursor| read(cursor).ok_or_else(invalid_cursor)).transpose()?;
        let upstreams = self.upstreams();
        let mut offering = offering(&upstreams, list.capability(), exchange).await?.up;
        let has_others = offering.len() > 1;
        if cursor.is_none() {
            let mut are_late = join_all(offering.iter().map(|(_, upstream)| upstream.is_late())).await.into_iter();
            offering.retain(|_| are_late.next() != Some(true));
        }
        let asked = offering.into_iter().filter_map(|(place, upstream)| match &cursor {
            Some(cursor) => Some((place, upstream, Some(quote(cursor.next.get(&place)?)))),
            None => Some((place, upstream, None)),
        });
        let mut onward =
            Cursor { pages: cursor.as_ref().map_or(1, |cursor| cursor.pages.saturating_add(1)), ..Cursor::default() };
        let (asked, pages): (Vec<_>, _) = (asked.collect(), onward.pages);
        let fetched =
            asked.iter().map(|(_, upstream, cursor)| fetch(upstream, list, exchange, cursor.as_deref(), pages));
        let fetched = join_all(fetched).await;
        if let Some(Err(error)) =
            fetched.first().filter(|_| fetched.iter().all(Result::is_err) && (!has_others || pages == 1))
        {
            return Err(error.clone());
        }
        let (mut merged, mut items) = (Object::new(), Vec::new());
        for ((place, upstream, _), page) in asked.iter().zip(&fetched) {
            match page {
                Ok(page) => {
                    let page = Object::of(page);
                    items.extend(
                        page.items(list.member()).into_iter().flatten().map(|item| prefixed(upstream, list, item)),
                    );
                    onward
                        .next
                        .extend(next_cursor(&page).and_then(unquote).map(|cursor| (*place, cursor.into_owned())));
                    page.members().for_each(|(key, value)| merged.set_if_absent(key.to_string(), value.to_string()));
                }
                Err(error) if error.code() == Some(METHOD_NOT_FOUND) => {}
                Err(error) => {
                    warn(&upstream.describe(format!("is left out of {}: {:?}", list.method(), error.message())))
                }
            }
        }
        // One server's word on caching says nothing of the others' items.
        merged.retain(|key| key != "nextCursor" && !(has_others && matches!(key, "ttlMs" | "cacheScope")));
        merged.set(list.member(), array(items));
        if !onward.next.is_empty() {
            merged.set("nextCursor", quote(pawl_core::Raw::of(&onward).get()));
        }
        Ok(merged.text())
    }
}

async fn fetch(
    upstream: &Upstream,
    list: List,
    exchange: &Arc<Exchange>,
    cursor: Option<&str>,
    pages: usize,
) -> Answer {
    let text = upstream.relay(exchange, &[("cursor", cursor)]).await?;
    let page = Object::of(&text);
    let next = next_cursor(&page).and_then(unquote);
    let repeats = next == cursor.and_then(unquote);
    if next.is_some() && (repeats || pages >= PAGES_MAX) {
        return Err(Error::internal(upstream.describe(endless_paging_error(list, repeats))));
    }
    Ok(text.clone())
}

fn prefixed(upstream: &Upstream, list: List, item: &str) -> String {
    if list != List::Prompts || upstream.prefix().is_empty() {
        return item.into();
    }
    let prompt = Object::of(item);
    match prompt.string("name") {
        Some(name) => prompt.view().with("name", quote(&format!("{}{name}", upstream.prefix()))).text(),
        None => item.into(),
    }
}

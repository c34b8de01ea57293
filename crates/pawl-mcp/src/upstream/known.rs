//! What a server offered last time, for listing while it starts. Some clients ask for tools once, and never again.

use std::sync::{Arc, OnceLock};

use pawl_core::{Definition, Digest, Raw};
use serde::{Deserialize, Serialize};

use super::Offer;
use super::listing::Tools;
use super::server::Server;
use crate::wire::object::Object;
use crate::wire::protocol::Generation;

pub(super) struct Known {
    pub tools: Arc<[Definition]>,
    pub offer: Offer,
}

#[derive(Deserialize, Serialize)]
struct Saved {
    tools: Vec<Raw>,
    capabilities: Raw,
    instructions: Option<String>,
}

pub(super) type LastKnown = OnceLock<Option<Known>>;

impl Server {
    fn known_name(&self) -> String {
        format!("{}.tools", Digest::of(&[self.settings.label.as_bytes(), self.settings.address.as_str().as_bytes()]))
    }

    pub(super) fn known(&self) -> Option<&Known> {
        let read = || {
            let saved: Saved = serde_json::from_str(&self.vault.read(&self.known_name())?).ok()?;
            let capabilities = Object::of(saved.capabilities.get()).into_owned();
            let tools = saved.tools.into_iter().map(Definition::parse).collect::<Result<_, _>>().ok()?;
            Some(Known { tools, offer: Offer { capabilities, instructions: saved.instructions } })
        };
        self.known.get_or_init(read).as_ref()
    }

    /// A command such as `check` leaves no folder behind for a server that is quick.
    pub(super) fn remember(&self, tools: &Tools, was_slow: bool) {
        let connection = &tools.connection;
        let offer = connection.offer(connection.generation_for(Generation::Session));
        let Some(offer) = offer.filter(|_| was_slow || self.vault.is_in_use()) else { return };
        let saved = Saved {
            tools: tools.definitions.iter().map(|definition| definition.raw.clone()).collect(),
            capabilities: offer.capabilities.to_raw(),
            instructions: offer.instructions.clone(),
        };
        let (name, text) = (self.known_name(), self.masker.raw(&Raw::of(&saved)));
        if self.vault.read(&name).as_deref() != Some(text.get()) {
            // Without it, the server's tools only come later.
            _ = self.vault.write(&name, text.get());
        }
    }
}

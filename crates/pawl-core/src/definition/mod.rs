//! A tool as its source describes it.

mod mend;

use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use crate::limits::NAME_BYTES_MAX;
use crate::{Digest, Json, Raw, Schema};

/// A tool's definition in MCP's shape, kept whole. What is derived from it is worked out on first use, so that a
/// thousand tools cost little at start-up.
#[derive(Clone)]
pub struct Definition {
    /// Its source's name for it.
    pub name: String,
    pub raw: Raw,
    /// The same, with an argument that Pawl adds.
    extended: Option<Raw>,
    derived: Arc<Derived>,
}

#[derive(Default)]
struct Derived {
    schema: OnceLock<Result<Schema, String>>,
    digest: OnceLock<Digest>,
    mended: OnceLock<Option<Raw>>,
}

impl Definition {
    pub fn parse(raw: Raw) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        match serde_json::from_str(raw.get()) {
            Ok(Named { name }) if (1..=NAME_BYTES_MAX).contains(&name.len()) => {
                Ok(Self { name, raw, extended: None, derived: Arc::default() })
            }
            _ => Err(format!("a tool's definition needs a `name` of 1 to {NAME_BYTES_MAX} bytes")),
        }
    }

    pub fn new(name: &str, description: &str, schema: Json) -> Self {
        let whole = Json::object([("name", name.into()), ("description", description.into()), ("inputSchema", schema)]);
        Self { name: name.to_owned(), raw: Raw::from(&whole), extended: None, derived: Arc::default() }
    }

    /// Adds an optional argument in Pawl's own words. Like a prefix, it is no part of what is pinned and digested.
    #[must_use]
    pub fn with_argument(self, name: &str, schema: Json) -> Self {
        fn member<'a>(object: Option<&'a mut Json>, name: &str) -> Option<&'a mut Json> {
            let Json::Object(members) = object? else { return None };
            members.iter_mut().find(|(key, _)| key == name).map(|(_, value)| value)
        }
        let mut whole = self.offered().to_json();
        if let Some(Json::Object(properties)) = member(member(Some(&mut whole), "inputSchema"), "properties") {
            properties.push((name.to_owned(), schema));
        }
        Self { extended: Some(Raw::from(&whole)), derived: Arc::default(), ..self }
    }

    /// What callers are shown, and are held to.
    pub fn offered(&self) -> &Raw {
        let given = self.extended.as_ref().unwrap_or(&self.raw);
        self.derived
            .mended
            .get_or_init(|| mend::mended(&given.to_json()).as_ref().map(Raw::from))
            .as_ref()
            .unwrap_or(given)
    }

    /// Its compiled `inputSchema`, or why that cannot be used.
    pub fn schema(&self) -> Result<&Schema, &str> {
        let compile = || {
            let (given, offered) = (self.raw.to_json(), self.offered().to_json());
            let given = given.get("inputSchema");
            if let Some(fault) = given.and_then(mend::fault) {
                return Err(fault.to_owned());
            }
            Schema::compile(&mend::with_type_of(offered.get("inputSchema").ok_or("it has no `inputSchema`")?, given))
        };
        self.derived.schema.get_or_init(compile).as_ref().map_err(String::as_str)
    }

    /// The same for every spelling of the same definition.
    pub fn digest(&self) -> Digest {
        *self.derived.digest.get_or_init(|| Digest::of(&[self.raw.to_json().canonical().as_bytes()]))
    }

    pub fn description(&self) -> String {
        self.raw.to_json().get("description").and_then(Json::as_str).unwrap_or_default().to_owned()
    }

    pub fn read_only_hint(&self) -> bool {
        self.raw.to_json().get("annotations").and_then(|hints| hints.get("readOnlyHint")) == Some(&Json::Bool(true))
    }
}

//! `pawl.lock`: the definitions that a person has accepted. It holds them whole, so that a change can be shown.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;

use pawl_core::{Definition, Json, Raw};
use serde::{Deserialize, Serialize};

use crate::error::{ConfigError, Result};
use crate::limits::DATA_BYTES_MAX;
use crate::offer::SourceOffer;
use crate::text;

const VERSION: u64 = 1;

/// Accepted definitions, by the names that agents call them.
#[derive(Clone, Default)]
pub struct Lock {
    pub tools: BTreeMap<String, Definition>,
}

/// How a definition on offer differs from its pin.
#[derive(Serialize)]
pub struct Drift {
    pub tool: String,
    /// Whether it has no pin at all.
    pub new: bool,
    /// A unified diff from the pin.
    pub diff: String,
}

impl Lock {
    /// `None` if there is no such file, and so nothing is pinned.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Saved {
            version: u64,
            #[serde(default)]
            tools: BTreeMap<String, Raw>,
        }
        let Some(text) = text::read_if_present(path, DATA_BYTES_MAX)? else { return Ok(None) };
        let damaged = |cause: &dyn std::fmt::Display| {
            let why = format!("It is damaged: {cause}. Restore it; or remove it, check the tools and run `pawl pin`.");
            ConfigError::new(path, why)
        };
        let saved: Saved = serde_json::from_str(&text).map_err(|error| damaged(&error).on_line(error.line().max(1)))?;
        if saved.version != VERSION {
            let why = format!("It has version {}, and this Pawl reads version {VERSION}. Upgrade Pawl.", saved.version);
            return Err(ConfigError::new(path, why));
        }
        let tools =
            saved.tools.into_iter().map(|(name, raw)| Ok((name, Definition::parse(raw).map_err(|why| damaged(&why))?)));
        Ok(Some(Self { tools: tools.collect::<Result<_>>()? }))
    }

    /// Replaces the file whole, or not at all.
    pub fn write(&self, path: &Path) -> Result<()> {
        let tools = self.tools.iter().map(|(name, definition)| (name.clone(), definition.raw.to_json())).collect();
        let version = Json::Number(pawl_core::Number::from_integer(VERSION));
        let text = pretty(&Json::object([("version", version), ("tools", Json::Object(tools))]));
        let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let draft = target.with_extension(format!("lock.{}.tmp", std::process::id()));
        let written = std::fs::File::create(&draft).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            std::fs::rename(&draft, &target)
        });
        written.map_err(|error| {
            _ = std::fs::remove_file(&draft);
            ConfigError::new(path, format!("It cannot be written, and is unchanged: {error}."))
        })
    }

    /// The tools on offer that are new or have changed.
    pub fn held_back(&self, offers: &[SourceOffer]) -> Vec<Drift> {
        let tools = offers.iter().filter(|offer| offer.is_pinned).flat_map(SourceOffer::offered);
        tools.filter_map(|tool| self.drift(&tool.name, tool.definition)).collect()
    }

    /// Pins the tools on offer that are `chosen`. Of those that are, it drops and returns any that are gone; a source
    /// that is down keeps its pins.
    pub fn accept(&mut self, offers: &[SourceOffer], chosen: impl Fn(&str) -> bool) -> Vec<String> {
        let (pinned, mut offered) = (|| offers.iter().filter(|offer| offer.is_pinned), HashSet::new());
        for tool in pinned().flat_map(SourceOffer::offered).filter(|tool| chosen(&tool.name)) {
            self.tools.insert(tool.name.clone(), tool.definition.clone());
            offered.insert(tool.name);
        }
        let is_gone =
            |name: &String| chosen(name) && !offered.contains(name) && !pinned().any(|offer| offer.might_offer(name));
        self.tools.extract_if(.., |name, _| is_gone(name)).map(|(name, _)| name).collect()
    }

    /// `None` if the definition is the one that was accepted under this name.
    pub fn drift(&self, name: &str, offered: &Definition) -> Option<Drift> {
        let pinned = self.tools.get(name);
        if pinned.is_some_and(|pinned| pinned.digest() == offered.digest()) {
            return None;
        }
        let (old, new) = (pinned.map(|pinned| pretty(&pinned.raw.to_json())), pretty(&offered.raw.to_json()));
        let lines = similar::TextDiff::from_lines(old.as_deref().unwrap_or(""), &new);
        Some(Drift { tool: name.to_owned(), new: pinned.is_none(), diff: lines.unified_diff().to_string() })
    }
}

/// One value a line and keys sorted, so that a diff shows only what changed. `serde_json` would round long numbers.
fn pretty(value: &Json) -> String {
    fn write(out: &mut String, value: &Json, indent: &str) {
        let (brackets, mut parts): (_, Vec<(Option<&str>, &Json)>) = match value {
            Json::Array(items) if !items.is_empty() => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Json::Object(members) if !members.is_empty() => {
                (['{', '}'], members.iter().map(|(name, member)| (Some(name.as_str()), member)).collect())
            }
            plain => return out.push_str(&plain.to_string()),
        };
        parts.sort_by_key(|(name, _)| *name);
        let inner = format!("{indent}  ");
        out.push(brackets[0]);
        for (index, (name, part)) in parts.into_iter().enumerate() {
            out.push_str(if index == 0 { "\n" } else { ",\n" });
            out.push_str(&inner);
            out.extend(name.map(|name| format!("{}: ", Json::from(name))));
            write(out, part, &inner);
        }
        out.push_str(&format!("\n{indent}{}", brackets[1]));
    }
    let mut out = String::new();
    write(&mut out, value, "");
    out + "\n"
}

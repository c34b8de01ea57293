//! What the journal knows of programs: the tools that they have declared, and which of them are connected now.

use std::collections::BTreeSet;

use pawl_core::{Action, Definition, Json, Key, Owner, Raw, Time, ToolPolicy};
use pawl_limits::program::{REMEMBER_INTERVAL, TOOLS_REMEMBERED_MAX};
use serde::{Deserialize, Serialize};

use super::{Journal, Transaction, decode, end_of};
use crate::store::StoreError;

const TOOLS: &str = "program/tool/";
const PRESENT: &str = "program/present/";

/// A program's tool, as it was last declared.
#[derive(Clone, Serialize, Deserialize)]
pub struct RememberedTool {
    /// The principal whose program has it. `None` for a program that opens the journal itself.
    pub principal: Option<String>,
    pub name: String,
    pub(crate) definition: Raw,
    /// With `pawl.toml` laid over it, as that was then.
    pub policy: ToolPolicy,
    /// The policy's, which it does not store itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) defaults: Option<Raw>,
    /// By the store's clock, to within a day.
    pub declared: Time,
}

impl RememberedTool {
    pub fn definition(&self) -> Definition {
        Definition::parse(self.definition.clone()).unwrap_or_else(|_| Definition::new(&self.name, "", Json::Null))
    }
}

/// A program that is connected, for as long as `owner` lives.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Presence {
    pub(crate) owner: Owner,
    pub(crate) principal: Option<String>,
    pub(crate) tools: BTreeSet<String>,
    /// Those of them that it runs only during a call.
    pub(crate) on_call: BTreeSet<String>,
}

fn folder_of(key: &Key, principal: Option<&str>) -> String {
    format!("{TOOLS}{}/", key.digest("program", &[Raw::of(&principal).get().as_bytes()]).to_name())
}

fn item_of(key: &Key, principal: Option<&str>, tool: &str) -> String {
    folder_of(key, principal) + &key.digest("program tool", &[tool.as_bytes()]).to_name()
}

impl Journal {
    /// The tools that programs have declared.
    pub async fn remembered_tools(&self) -> Result<Vec<RememberedTool>, StoreError> {
        self.inspect(|journal| Ok(journal.records_in(TOOLS)?.into_iter().map(|(_, tool)| tool).collect())).await
    }

    pub(crate) async fn remembered_tool(&self, action: &Action) -> Result<Option<RememberedTool>, StoreError> {
        let item = item_of(self.key(), action.opened.binding.principal.as_deref(), &action.opened.tool);
        self.read(move |journal| journal.record(&item)).await
    }

    /// The connected programs that have the action's tool.
    pub(crate) async fn programs_with(&self, action: &Action) -> Result<Vec<Presence>, StoreError> {
        let (principal, tool) = (action.opened.binding.principal.clone(), action.opened.tool.clone());
        let look = move |journal: &mut Transaction<'_>| {
            let mut found = Vec::new();
            for (_, program) in journal.records_in::<Presence>(PRESENT)? {
                if program.principal == principal && program.tools.contains(&tool) && journal.lives(&program.owner)? {
                    found.push(program);
                }
            }
            Ok(found)
        };
        self.read(look).await
    }
}

impl Transaction<'_> {
    pub(crate) fn records_in<T: serde::de::DeserializeOwned>(
        &mut self,
        folder: &str,
    ) -> Result<Vec<(String, T)>, StoreError> {
        let mut found = Vec::new();
        self.each_item(folder, &end_of(folder), |_, key, text| {
            found.push((key.to_owned(), decode(text, &format!("the item {key}"))?));
            Ok(())
        })?;
        Ok(found)
    }

    fn lives(&mut self, owner: &Owner) -> Result<bool, StoreError> {
        Ok(*owner == self.settings.owner || self.tables.is_alive(owner)?)
    }

    /// Records one principal's tools, dated now.
    pub(crate) fn remember_tools(&mut self, tools: &[RememberedTool]) -> Result<(), StoreError> {
        let (key, now, mut has_grown) = (&self.settings.key, self.clock.wall(), false);
        for tool in tools {
            let item = item_of(key, tool.principal.as_deref(), &tool.name);
            let known = self.record::<RememberedTool>(&item)?;
            has_grown |= known.is_none();
            let is_current = |known: RememberedTool| {
                known.declared > now - REMEMBER_INTERVAL
                    && known.definition == tool.definition
                    && known.defaults == tool.defaults
                    && Raw::of(&known.policy) == Raw::of(&tool.policy)
            };
            if !known.is_some_and(is_current) {
                self.put_record(&item, &RememberedTool { declared: now, ..tool.clone() })?;
            }
        }
        let Some(tool) = tools.first().filter(|_| has_grown) else { return Ok(()) };
        #[derive(Deserialize)]
        struct Dated {
            declared: Time,
        }
        let mut all = self.records_in::<Dated>(&folder_of(key, tool.principal.as_deref()))?;
        all.sort_by_key(|(_, tool)| std::cmp::Reverse(tool.declared));
        all.iter().skip(TOOLS_REMEMBERED_MAX).try_for_each(|(item, _)| self.tables.put_item(item, None))
    }

    /// Records that the program `name` is connected or, with `None`, has left. It forgets those that have died.
    pub(crate) fn put_presence(&mut self, name: &str, presence: Option<&Presence>) -> Result<(), StoreError> {
        let item = format!("{PRESENT}{name}");
        let Some(presence) = presence else { return self.tables.put_item(&item, None) };
        for (item, other) in self.records_in::<Presence>(PRESENT)? {
            if !self.lives(&other.owner)? {
                self.tables.put_item(&item, None)?;
            }
        }
        self.put_record(&item, presence)
    }

    pub(crate) fn is_present(&mut self, name: &str) -> Result<bool, StoreError> {
        self.record::<Presence>(&format!("{PRESENT}{name}"))?.map_or(Ok(false), |program| self.lives(&program.owner))
    }
}

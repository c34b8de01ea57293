//! Which policy each running process has, so that a person can be told when they differ.

use std::collections::BTreeMap;

use pawl_core::{Digest, Owner, Raw, Time};
use serde::{Deserialize, Serialize};

use super::Actions;
use crate::journal::{Transaction, decode, encode};
use crate::report::format_time;
use crate::settings::Settings;
use crate::store::StoreError;

/// The items, one for each long-lived process.
const PROCESSES: &str = "process/";
const BUDGETS: &str = "budgets";

/// A digest of each part of a policy, by the name that `pawl.toml` has for it.
type Parts = BTreeMap<String, Digest>;

#[derive(Serialize, Deserialize)]
struct Process {
    /// By the store's clock.
    started: Time,
    policy: Parts,
    /// The tools that are its own functions, and that its `policy` leaves out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    functions: Vec<String>,
    /// Why its settings are not as their files have them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fault: Option<String>,
}

fn digest(settings: &Settings, part: &impl Serialize) -> Digest {
    settings.key.digest("policy", &[Raw::of(part).to_json().canonical().as_bytes()])
}

fn budgets(settings: &Settings) -> Digest {
    let budgets = settings.policy.budgets.iter().zip(&settings.meters);
    digest(settings, &Vec::from_iter(budgets.map(|(budget, meter)| (meter, budget.max, budget.then as u8))))
}

impl Actions {
    async fn functions(&self) -> Vec<String> {
        self.catalog.program_tools().await.iter().map(|tool| tool.name.clone()).collect()
    }

    fn policy_parts(&self, functions: &[String]) -> Parts {
        let (settings, policy) = (&self.journal.settings, self.journal.policy());
        // A program's own tools are in no other process's policy.
        let mut tools: BTreeMap<_, _> = policy.tools.iter().collect();
        tools.retain(|name, _| !functions.contains(name));
        let rules = policy.rules.iter().map(|rule| {
            let when = rule.when.as_ref().map(|when| when.source());
            (rule.tools.patterns(), when, rule.then as u8, rule.approvals, &rule.approvers)
        });
        let parts = [
            ("mode", digest(settings, &(policy.mode as u8))),
            ("rules", digest(settings, &Vec::from_iter(rules))),
            (BUDGETS, budgets(settings)),
            ("vars", digest(settings, &policy.vars.canonical())),
            ("tools", digest(settings, &tools)),
            ("approvers", digest(settings, &policy.approvers)),
        ];
        parts.into_iter().map(|(name, digest)| (name.to_owned(), digest)).collect()
    }

    /// Records this process's policy, and forgets those of processes that have ended.
    pub(crate) async fn announce_policy(&self) -> Result<(), StoreError> {
        let functions = self.functions().await;
        let policy = self.policy_parts(&functions);
        let fault = self.settings_fault();
        let announce = move |journal: &mut Transaction<'_>| {
            for (owner, _) in processes(journal)? {
                if !journal.tables.is_alive(&owner)? {
                    journal.tables.put_item(&format!("{PROCESSES}{owner}"), None)?;
                }
            }
            let process = encode(&Process {
                started: journal.clock.wall(),
                policy: policy.clone(),
                functions: functions.clone(),
                fault: fault.clone(),
            })?;
            journal.tables.put_item(&format!("{PROCESSES}{}", journal.settings.owner), Some(&process))
        };
        self.journal.write(Vec::new(), announce).await
    }

    /// Why this process's settings are not as their files have them, if they are not.
    pub fn settings_fault(&self) -> Option<String> {
        self.local.settings_fault.lock().clone()
    }

    /// Says so, or that all is well again, to whoever looks at the journal.
    pub async fn set_settings_fault(&self, fault: Option<String>) {
        *self.local.settings_fault.lock() = fault.map(|fault| self.journal.masker().text(&fault));
        _ = self.announce_policy().await;
    }

    /// Words for a person, if a running process could not take up its settings, or has another policy than this one.
    pub async fn policy_difference(&self) -> Result<Option<String>, StoreError> {
        let others = self.journal.read(|journal| {
            let mut others = Vec::new();
            for (owner, process) in processes(journal)? {
                if owner != journal.settings.owner && journal.tables.is_alive(&owner)? {
                    others.push(process);
                }
            }
            Ok(others)
        });
        let mut others = others.await?;
        if let Some(fault) = self.settings_fault().or_else(|| others.iter().find_map(|process| process.fault.clone())) {
            return Ok(Some(fault));
        }
        let functions = self.functions().await;
        let own = if others.is_empty() { Parts::new() } else { self.policy_parts(&functions) };
        let differs = |process: &Process, part: &String| match &process.functions[..] {
            [] => process.policy.get(part) != own.get(part),
            theirs => process.policy.get(part) != self.policy_parts(&[theirs, &functions].concat()).get(part),
        };
        others.retain(|process| own.keys().any(|part| differs(process, part)));
        let Some(oldest) = others.iter().map(|process| process.started).min() else { return Ok(None) };
        let parts = own.keys().filter(|part| others.iter().any(|process| differs(process, part)));
        let who = match others.len() {
            1 => "Another running Pawl process has a policy that differs".to_owned(),
            count => format!("{count} other running Pawl processes have policies that differ"),
        };
        Ok(Some(format!(
            "{who} from this one in: {}. The oldest has had it since {:.19}Z. Give each the same \
             pawl.toml, and restart those that do not reload it.",
            Vec::from_iter(parts.map(String::as_str)).join(", "),
            format_time(oldest),
        )))
    }
}

fn processes(journal: &mut Transaction<'_>) -> Result<Vec<(Owner, Process)>, StoreError> {
    let mut found = Vec::new();
    journal.each_item(PROCESSES, &format!("{PROCESSES}~"), |_, key, text| {
        found.push((Owner(key[PROCESSES.len()..].to_owned()), decode(text, "a process")?));
        Ok(())
    })?;
    Ok(found)
}

/// Whether `owner` is another process that is running, and is not known to have this one's budgets.
pub(crate) fn has_other_budgets(journal: &mut Transaction<'_>, owner: &Owner) -> Result<bool, StoreError> {
    if *owner == journal.settings.owner || !journal.tables.is_alive(owner)? {
        return Ok(false);
    }
    let process = journal.tables.item(&format!("{PROCESSES}{owner}"))?;
    let process = process.map(|text| decode::<Process>(&text, "a process")).transpose()?;
    Ok(process.is_none_or(|process| process.policy.get(BUDGETS) != Some(&budgets(journal.settings))))
}

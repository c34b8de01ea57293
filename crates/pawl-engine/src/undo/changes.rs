//! What an action changed, for a person to read.

use pawl_core::{ActionId, Masker, Raw, Reason, State};
use serde::Serialize;

use super::Undoer;
use crate::error::Error;
use crate::report::{Details, Report};
use crate::snapshot::{FileChange, compare, git_words};

/// An action and what it changed. It serialises as the action, with these added.
#[derive(Clone, Debug, Serialize)]
pub struct Changes {
    #[serde(flatten)]
    pub report: Report,
    pub files: Vec<FileChange>,
    /// What changed in git's own records, in a few words.
    pub git: Option<String>,
    /// How the value of its `before` read changed, as a unified diff.
    pub state_diff: Option<String>,
    /// Why its changes cannot be shown, if they cannot.
    pub unavailable: Option<String>,
}

impl Undoer {
    /// What an action changed. It starts no server.
    pub async fn changes(&self, id: &ActionId) -> Result<Changes, Error> {
        if self.journal.current(id).await?.state == State::Started {
            self.watch.pause().await?;
        }
        let (action, details) = self.journal.with_secrets(id).await?;
        self.journal.find_snapshots(&self.disk, false).await?;
        let masker = self.journal.mask_for(&action, &details);
        let state_diff = state_diff(&details, &masker);
        // Format 1 did not record whether a call had a secret.
        let has_secret =
            self.journal.policy().tools.get(&action.opened.tool).is_some_and(|tool| !tool.secret.is_empty());
        let files = match details.change() {
            _ if action.payloads.is_empty() => Err(Reason::Pruned.sentence().to_owned()),
            _ if action.snapshot_dropped => Err(Reason::SnapshotDropped.sentence().to_owned()),
            _ if action.started.is_none() => Err("It has not run.".to_owned()),
            None if details.before.is_some() && details.after.is_some() => Ok(Vec::new()),
            None => Err("What it changed was not recorded.".to_owned()),
            Some(change) => {
                let (shown, proposed) = (masker.clone(), details.diff.filter(|_| !has_secret));
                let files = self.disk.run(move |disk| disk.file_changes(&change, &shown, proposed)).await;
                files.map_err(|why| masker.text(&format!("Its files cannot be compared: {why}.")))
            }
        };
        let (files, unavailable) = files.map_or_else(|why| (Vec::new(), Some(why)), |files| (files, None));
        Ok(Changes {
            report: self.journal.report_on(action).await?,
            git: git_words(&files),
            files,
            state_diff,
            unavailable,
        })
    }
}

fn state_diff(details: &Details, masker: &Masker) -> Option<String> {
    let mut masker = masker.clone();
    details.after.iter().for_each(|after| masker.learn(&after.to_json()));
    let lines = |value: &Option<Raw>| {
        let value = masker.json(&value.as_ref()?.to_json());
        let members: String = value.members().iter().map(|(name, member)| format!("{name}: {member}\n")).collect();
        Some(if members.is_empty() { value.to_text() + "\n" } else { members })
    };
    let (before, after) = lines(&details.before).zip(lines(&details.after))?;
    let name = details.check.as_ref().map_or("before", |check| &check.call);
    Some(compare(name, Some(&before), Some(&after), &Masker::default()).text).filter(|diff| !diff.is_empty())
}

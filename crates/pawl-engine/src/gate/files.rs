//! Finds the files that a call may change, and saves them.

use std::path::PathBuf;

use pawl_core::gate::Decision;
use pawl_core::{Json, Masker, Reason, Refusal, Scope, Tier};

use super::Gate;
use super::check::Checked;
use crate::error::Error;
use crate::report::LOSSES;
use crate::snapshot::{Snapshot, SnapshotRequest, some_of};
use crate::tools::{Reach, is_spelling_of, new_spellings, other_spellings, paths};

impl Gate {
    /// Where the snapshot's paths lead. Those of the first path come first.
    pub(crate) fn places(&self, call: &Checked, scope: &Scope<'_>) -> Result<Option<Vec<PathBuf>>, Refusal> {
        let (tool, mut places) = (&call.tool, Vec::new());
        let project = call.judged.as_ref().and_then(|judged| judged.project.as_deref());
        let snapshot = match (call.judged.as_ref().map(|judged| &judged.reach), &tool.policy.snapshot) {
            (Some(Reach::Project), _) => return Ok(Some(self.disk.roots_of(project.unwrap_or(&self.disk.folder)))),
            (Some(Reach::Paths(paths)), _) => {
                paths.iter().try_for_each(|path| paths::resolve(None, path).map(|found| places.extend(found)))?;
                return self.catalog.own_files.check(&places, true).map(|()| Some(places));
            }
            (Some(Reach::Nothing), _) | (None, None) => return Ok(None),
            (None, Some(snapshot)) => snapshot,
        };
        let failed = |why: &str| {
            Refusal::new(Reason::SnapshotFailed, format!("The files that it would touch are not known: {why}."))
        };
        let Json::Array(paths) = snapshot.evaluate(scope).map_err(|error| failed(&error.0))? else {
            return Err(failed("`snapshot` must give a list of paths"));
        };
        for path in &paths {
            let path = path.as_str().ok_or_else(|| failed(&format!("`snapshot` gave {} as a path", path.kind())))?;
            places.extend(tool.source.resolve(&tool.definition.name, path)?);
        }
        if tool.source.may_respell() {
            for place in places.clone() {
                let others = other_spellings(tool.source.settings().root.as_deref(), &place)?;
                places.extend(others.into_iter().filter(|other| !places.contains(other)).collect::<Vec<_>>());
            }
        }
        self.catalog.own_files.check(&places, true).map(|()| Some(places))
    }

    /// With `save`, the call is about to run.
    pub(super) async fn take_snapshot(
        &self,
        call: &Checked,
        scope: &Scope<'_>,
        places: Vec<PathBuf>,
        save: bool,
    ) -> Result<Taken, Refusal> {
        let (tool, masker) = (call.tool.clone(), call.masker.clone());
        let writes = tool.policy.writes.as_ref().and_then(|writes| writes.evaluate(scope).ok());
        let secret = may_write_secret(call, writes.as_ref());
        let (own_files, judged) = (self.catalog.own_files.clone(), call.judged.clone());
        self.journal.find_snapshots(&self.disk, save).await.map_err(Error::from)?;
        let taken = self.disk.run(move |disk| {
            let (root, respelt) = (tool.source.settings().root.as_deref(), tool.source.may_respell());
            let mut spellings: Vec<_> =
                places.iter().filter(|_| respelt).flat_map(|at| new_spellings(root, at)).collect();
            spellings.retain(|other| own_files.check(std::slice::from_ref(other), true).is_ok());
            // The file that is written may be there under another spelling of its name.
            let is_first = |place: &&PathBuf| places.first().is_some_and(|first| is_spelling_of(place, first));
            let file = places.iter().filter(is_first).find(|place| place.exists()).or(places.first());
            let diff = file.zip(writes).and_then(|(file, writes)| disk.diff(file, &writes, &masker, secret));
            let (snapshot, losses) = disk.before(&SnapshotRequest { places, spellings, save, secret, judged })?;
            Ok(Taken { snapshot, diff, losses })
        });
        taken.await.map_err(|why| {
            Refusal::new(
                Reason::SnapshotFailed,
                format!("Nothing was run, because its files could not be saved: {why}."),
            )
        })
    }
}

/// A call's files, as they are before it.
pub(super) struct Taken {
    pub(super) snapshot: Snapshot,
    pub(super) diff: Option<String>,
    /// What an undo could not put back.
    pub(super) losses: Vec<String>,
}

/// A tool that is called reversible does not run unasked where it is not. Whoever is asked is told what would be lost.
pub(super) fn despite_losses(decision: Decision, tier: Tier, losses: &[String]) -> Decision {
    let lost = format!("{LOSSES}: {}.", some_of(losses, "; "));
    match decision {
        Decision::Propose { why, approvals } => {
            Decision::Propose { why: Refusal::new(why.reason, format!("{why} {lost}")), approvals }
        }
        granted if tier == Tier::Reversible => granted.asking(Refusal::new(Reason::NotRestorable, lost)),
        other => other,
    }
}

/// Whether one of the call's `secret` fields may end up in its files. Only `writes` can show that none does.
fn may_write_secret(call: &Checked, writes: Option<&Json>) -> bool {
    let policy = &call.tool.policy;
    let names_one =
        || policy.writes.iter().flat_map(|expr| expr.fields_of("args")).any(|name| policy.secret.contains(&name));
    let holds_one = |text: &Json| Masker::default().with_secrets(&policy.secret, &call.args).json(text) != *text;
    !policy.secret.is_empty() && writes.is_none_or(|text| names_one() || holds_one(text))
}

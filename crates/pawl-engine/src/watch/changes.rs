//! Shares out what has changed since the project was last seen. No change goes to two actions, and the actions' changes
//! follow one another in the order in which the actions started, so that undoing them newest first is exact.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use pawl_core::watch::{Author, Change, Phase, author, claimant};
use pawl_core::{Action, ActionId, Binding, Digest, Grantor, Json, Opened, Raw, Refusal, Tier, Time, result};
use pawl_snapshot::Difference;

use super::open::{Latest, OpenCall};
use super::{Turn, Watch, by_clock, now};
use crate::action::{Ending, Entry, Next, StartOptions};
use crate::error::Error;
use crate::journal::{Payload, Transaction};
use crate::report::{Details, Report};
use crate::snapshot::{Disk, Snapshot};
use crate::tools::{Judged, NOTICED, Outcome, Tracking};

/// An [`Event::FilesNoted`](pawl_core::Event::FilesNoted) that is yet to be written.
pub(super) struct Note {
    pub(super) action: ActionId,
    pub(super) files: Option<Digest>,
    pub(super) is_doubtful: bool,
    pub(super) payload: Option<Payload>,
}

impl Note {
    /// Ends the doubt about an action's changes.
    pub(super) fn confirming(action: &Action) -> Self {
        Self { action: action.id().clone(), files: action.files_after, is_doubtful: false, payload: None }
    }
}

impl Watch {
    /// Looks at the files of every call that may have changed some.
    pub(super) async fn catch_up(&self, turn: &mut Turn) -> Result<(), Error> {
        let is_live = |open: &OpenCall| matches!(open.phase, Phase::Running | Phase::Reporting | Phase::Enclosing);
        let mut written = Vec::new();
        for at in 0..turn.open.calls.len() {
            if !turn.open.calls[at].is_whole && is_live(&turn.open.calls[at]) {
                written.extend(self.note_own_paths(turn, at).await?);
            }
        }
        if turn.open.is_watching() && !self.share_out(turn, &written).await? {
            // With nothing noted, an undo asks before it takes all that differs for the action's own.
            turn.open.calls.iter_mut().for_each(|open| open.is_noted |= open.is_whole);
            (turn.open.changed_until, turn.open.latest) = (self.journal.clock().await?.now, None);
        }
        for at in 0..turn.open.calls.len() {
            let open = &turn.open.calls[at];
            if open.is_whole && !open.is_noted {
                let (action, details) = self.journal.with_secrets(&open.action).await?;
                turn.notes.push(self.note(&action, None, details.snapshot)?);
                turn.open.calls[at].is_noted = true;
            }
        }
        for open in &mut turn.open.calls {
            if let Some(process) = open.process.clone().filter(|_| open.phase == Phase::Enclosing)
                && !self.journal.read(move |journal| journal.tables.is_alive(&process)).await?
            {
                open.phase = Phase::Closed;
                self.give_up_on(&open.action).await?;
            }
        }
        Ok(())
    }

    /// For a call that names its files. Returns those that it has changed.
    async fn note_own_paths(&self, turn: &mut Turn, at: usize) -> Result<Vec<PathBuf>, Error> {
        let open = &turn.open.calls[at];
        let (action, details) = self.journal.with_secrets(&open.action).await?;
        let Some(before) = details.snapshot.filter(|before| before.lost.is_none()) else { return Ok(Vec::new()) };
        let start = before.clone().without([]);
        let Ok((after, differences)) = self.disk.run(move |disk| look_again(disk, &start)).await else {
            return Ok(Vec::new());
        };
        // An edit that fails is often not reported, and a person may then make it by hand.
        let is_own = |it: &Difference| author(open.phase, open.last_word, change(&self.disk, it, None)) == Author::Call;
        let (own, others): (Vec<_>, Vec<_>) = differences.into_iter().partition(is_own);
        if !own.is_empty() {
            let before = before.without(others.iter().map(|difference| &difference.path));
            turn.notes.push(self.note(&action, Some(before), Some(after))?);
            (turn.open.changed_until, turn.open.latest) = (turn.open.changed_until.max(open.started), None);
        } else if !open.is_noted {
            turn.notes.push(self.note(&action, None, Some(before))?);
        }
        turn.open.calls[at].is_noted = true;
        Ok(own.into_iter().map(|difference| difference.path).collect())
    }

    /// Gives the project's changes, but for those to `written`, to the call with the best claim. Says whether the
    /// project could be compared.
    async fn share_out(&self, turn: &mut Turn, written: &[PathBuf]) -> Result<bool, Error> {
        let Some(before) = turn.open.seen.take() else { return Ok(false) };
        let start = before.clone();
        let Ok((after, differences)) = self.disk.run(move |disk| look_again(disk, &start)).await else {
            return Ok(false);
        };
        turn.open.seen = Some(after.clone());
        let phases = turn.open.calls.iter().map(|open| if open.is_whole { open.phase } else { Phase::Closed });
        let has_loss = !before.irreplaceable_gone_from(&after).is_empty();
        let Some(at) = claimant(phases).filter(|_| has_loss || !differences.is_empty()) else { return Ok(true) };
        let open = turn.open.calls[at].clone();
        let (action, details) = self.journal.with_secrets(&open.action).await?;
        let judged = if open.phase == Phase::Reporting { None } else { self.judge_again(&action, &details).await };
        let author_of = |it: &Difference| match written.iter().any(|path| is_made_for(it, path)) {
            true => Author::Person,
            false => author(open.phase, open.last_word, change(&self.disk, it, judged.as_ref())),
        };
        let authors: Vec<_> = differences.iter().map(author_of).collect();
        let share_of = |wanted: Author| {
            let others = differences.iter().zip(&authors).filter(|(_, author)| **author != wanted);
            let is_any = authors.contains(&wanted) || (has_loss && wanted == Author::Call);
            is_any.then(|| before.clone().without(others.map(|(difference, _)| &difference.path)))
        };
        let latest = turn.open.latest.take().filter(|latest| latest.call == open.action);
        for (author, is_doubtful) in [(Author::Call, false), (Author::CallOrPerson, true)] {
            let Some(share) = share_of(author) else { continue };
            let takes_all = authors.iter().all(|other| *other == author);
            let is_in_order = open.started > turn.open.changed_until && action.state.may_have_had_effect();
            let id = if let Some(latest) = latest.as_ref().filter(|it| takes_all && it.is_doubtful == is_doubtful) {
                let (extended, so_far) = self.journal.with_secrets(&latest.action).await?;
                turn.notes.push(Note { is_doubtful, ..self.note(&extended, so_far.snapshot, Some(after.clone()))? });
                latest.action.clone()
            } else if is_in_order && !is_doubtful {
                turn.notes.push(self.note(&action, Some(share), Some(after.clone()))?);
                (turn.open.changed_until, turn.open.calls[at].is_noted) = (open.started, true);
                open.action.clone()
            } else {
                let id = self.record_apart(turn, (&action, &details), (share, after.clone()), is_doubtful).await?;
                turn.open.calls[at]
                    .doubtful
                    .extend((is_doubtful && open.phase != Phase::Background).then(|| id.clone()));
                id
            };
            turn.open.latest = takes_all.then(|| Latest { action: id, call: open.action.clone(), is_doubtful });
        }
        Ok(true)
    }

    async fn judge_again(&self, action: &Action, details: &Details) -> Option<Judged> {
        let tool = self.actions.catalog.find_tool(&action.opened.tool, None).await.ok()?;
        tool.source.judge(&tool.definition.name, &details.args.as_ref()?.to_json()).ok()?
    }

    /// Notes a change from `before` to `after`. Without `before`, the action has changed nothing.
    fn note(&self, action: &Action, before: Option<Snapshot>, after: Option<Snapshot>) -> Result<Note, Error> {
        let (key, id) = (self.journal.key(), action.id().clone());
        let files = match before {
            Some(_) => after.as_ref().map(|after| key.digest("changed", &[&after.digest(key).0])),
            None => action.opened.binding.files,
        };
        let details = Details { snapshot: before, snapshot_after: after, ..Details::default() };
        let payload = Some(Payload::new(details, key, self.journal.masker(), &id.0)?);
        Ok(Note { action: id, files, is_doubtful: false, payload })
    }

    /// Records changes that come too late for their call's own action, as an action that follows it in its run.
    async fn record_apart(
        &self,
        turn: &mut Turn,
        (call, of_call): (&Action, &Details),
        (before, after): (Snapshot, Snapshot),
        is_doubtful: bool,
    ) -> Result<ActionId, Error> {
        let words = if is_doubtful { "Changes during" } else { "More changes by" };
        let (id, key, masker) = (self.journal.new_id(), self.journal.key(), self.journal.masker());
        let opened = Box::new(Opened {
            id: id.clone(),
            run: call.opened.run.clone(),
            connection: call.opened.connection.clone(),
            tool: NOTICED.to_owned(),
            tier: Tier::Reversible,
            caller: call.opened.caller.clone(),
            content: key.digest("noticed", &[id.0.as_bytes()]),
            key: None,
            epoch: self.journal.policy().epoch,
            binding: Binding { by_caller: true, ..Binding::default() },
            address: None,
            earlier: Some(call.id().clone()),
            repeats: None,
            edits: None,
            undoes: None,
            observed: None,
        });
        let details = Details {
            args: Some(Raw::from(&Json::object([("id", call.id().0.as_str().into())]))),
            ask: Some(format!("{words}: {}", Report::new(call.clone(), of_call.clone()).ask())),
            not_covered: of_call.not_covered.clone(),
            ..Details::default()
        };
        let payload = Box::new(Payload::new(details, key, masker, &id.0)?);
        // It has happened already, so nothing can refuse it.
        let decide = move |_: &mut Transaction<'_>, _: &StartOptions, _: Result<(), Refusal>| {
            Ok(Next::<Infallible>::Start(Entry::New(opened.clone(), Grantor::Tier, payload.clone())))
        };
        let options = StartOptions { timeout: pawl_core::limits::TIMEOUT_DEFAULT, ..StartOptions::default() };
        let Ok(started) = self.actions.start(options, decide).await?;
        turn.notes.push(Note { is_doubtful, ..self.note(started.action(), Some(before), Some(after))? });
        turn.open.changed_until = started.action().created;
        let seen = Outcome::Done(result::of_text("Pawl noticed these changes when it next looked at the project."));
        self.actions.finish(started, Ending::of(seen, masker.clone())).await;
        Ok(id)
    }
}

fn look_again(disk: &Disk, before: &Snapshot) -> Result<(Snapshot, Vec<Difference>), String> {
    let after = disk.again(before, true)?;
    disk.differences(before, &after).map(|differences| (after, differences))
}

/// Whether it is the change to `written`, or a folder that was made to hold that.
fn is_made_for(difference: &Difference, written: &Path) -> bool {
    written == difference.path || (difference.before.is_none() && written.starts_with(&difference.path))
}

fn change(disk: &Disk, difference: &Difference, judged: Option<&Judged>) -> Change {
    let names = |path: &Path| judged.is_some_and(|judged| judged.may_destroy(path, Tracking::Possible));
    Change {
        at: changed_at(&disk.folder.join(&difference.path)),
        is_deletion: difference.after.is_none(),
        is_named: names(&difference.path),
        // Nothing names this but a pattern that covers every name.
        names_all: names(Path::new("\0")),
    }
}

/// When the status of `path` last changed. For one that is gone, that of the nearest folder above it.
fn changed_at(path: &Path) -> Time {
    let status = path.ancestors().find_map(|at| at.symlink_metadata().ok());
    #[cfg(unix)]
    let time = status.map(|status| {
        let seconds = std::os::unix::fs::MetadataExt::ctime(&status).try_into().unwrap_or(0);
        std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds)
    });
    #[cfg(not(unix))]
    let time = status.and_then(|status| status.modified().ok());
    time.map_or_else(now, by_clock)
}

//! Shares out what has changed since the project was last seen. No change goes to two actions, and the actions' changes
//! follow one another in the order in which the actions started, so that undoing them newest first is exact.

use std::collections::btree_map::Entry::Vacant;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use pawl_core::watch::{Author, Change, Phase, author, claimant};
use pawl_core::{Action, ActionId, Binding, Digest, Grantor, Json, Opened, Raw, Refusal, Tier, Time, result};
use pawl_snapshot::Difference;

use super::open::{Latest, OpenCall, Sight};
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
        self.catch_up_with(turn, None).await
    }

    /// The same, and from now on the files of `more` are looked at too.
    pub(super) async fn catch_up_with(&self, turn: &mut Turn, more: Option<&Snapshot>) -> Result<(), Error> {
        if turn.open.is_watching() && !self.share_out(turn, more).await? {
            // With nothing noted, an undo asks before it takes all that differs for the action's own.
            turn.open.calls.iter_mut().for_each(|open| open.is_noted |= open.shares_files());
            turn.open.seal();
        }
        for open in &mut turn.open.calls {
            if open.sight == Sight::Own && open.phase >= Phase::Running {
                turn.notes.extend(self.note_own_files(open).await?);
            } else if !open.is_noted {
                let (action, details) = self.journal.with_secrets(&open.action).await?;
                turn.notes.push(self.note(&action, None, details.snapshot)?);
            }
            open.is_noted = true;
            if let Some(process) = open.process.clone().filter(|_| open.phase == Phase::Enclosing)
                && !self.journal.read(move |journal| journal.tables.is_alive(&process)).await?
            {
                open.phase = Phase::Closed;
                self.give_up_on(&open.action).await?;
            }
        }
        Ok(())
    }

    async fn note_own_files(&self, open: &OpenCall) -> Result<Option<Note>, Error> {
        let (action, details) = self.journal.with_secrets(&open.action).await?;
        let Some(before) = details.snapshot else { return Ok(None) };
        let Some((after, differences)) = self.look_again(&before, before.clone()).await else { return Ok(None) };
        let is_own =
            |it: &Difference| author(open.claim(), open.last_word, self.change(open, it, None)) == Author::Call;
        Ok(Some(match differences.iter().any(is_own) {
            true => self.note(&action, Some(before), Some(after))?,
            false => self.note(&action, None, Some(before))?,
        }))
    }

    /// The files of `like` as they are now, and how they differ from `before`.
    async fn look_again(&self, before: &Snapshot, like: Snapshot) -> Option<(Snapshot, Vec<Difference>)> {
        let before = before.clone();
        let look = move |disk: &Disk| {
            let after = disk.again(&like, true)?;
            disk.differences(&before, &after).map(|differences| (after, differences))
        };
        self.disk.run(look).await.ok()
    }

    /// Gives each change to the call with the best claim to it. Says whether the files could be compared.
    async fn share_out(&self, turn: &mut Turn, more: Option<&Snapshot>) -> Result<bool, Error> {
        let Some(before) = turn.open.seen.take() else { return Ok(false) };
        let like = more.map_or(before.clone(), |more| before.joined(more));
        let Some((after, mut differences)) = self.look_again(&before, like).await else { return Ok(false) };
        turn.open.seen = Some(after.clone());
        let gone = before.irreplaceable_gone_from(&after).into_iter().map(|name| self.disk.recorded_path(&name));
        differences.extend(gone.map(|path| Difference { path, before: None, after: None }));
        differences.extend(self.lost_git_objects(turn, &before));
        let shares = self.shares(&turn.open.calls, &differences).await?;
        let latest = turn.open.latest.take_if(|_| !differences.is_empty() || more.is_some());
        // Shares have no path in common, so they do not put each other out of order.
        let can_take: Vec<_> = turn.open.calls.iter().map(|open| open.can_take).collect();
        for (&(at, is_doubtful), paths) in &shares {
            let call = turn.open.calls[at].action.clone();
            let (action, details) = self.journal.with_secrets(&call).await?;
            let share = before.clone().without(differences.iter().map(|it| &it.path).filter(|it| !paths.contains(it)));
            let takes_all = paths.len() == differences.len();
            let goes_on = |latest: &&Latest| takes_all && (&latest.call, latest.is_doubtful) == (&call, is_doubtful);
            let (id, passed) = if let Some(latest) = latest.as_ref().filter(goes_on) {
                let (extended, so_far) = self.journal.with_secrets(&latest.action).await?;
                turn.notes.push(Note { is_doubtful, ..self.note(&extended, so_far.snapshot, Some(after.clone()))? });
                (latest.action.clone(), can_take.len())
            } else if can_take[at] && !is_doubtful && action.state.may_have_had_effect() {
                turn.notes.push(self.note(&action, Some(share), Some(after.clone()))?);
                turn.open.calls[at].is_noted = true;
                (call.clone(), at + 1)
            } else {
                let id = self.record_apart(turn, (&action, &details), (share, after.clone()), is_doubtful).await?;
                let may_report = |(other, open): &(usize, &mut OpenCall)| {
                    matches!(open.phase, Phase::Running | Phase::Overtaken)
                        && (*other == at || open.sight == Sight::Project)
                };
                let authors = turn.open.calls.iter_mut().enumerate().filter(may_report).filter(|_| is_doubtful);
                authors.for_each(|(_, open)| open.doubtful.push(id.clone()));
                (id, can_take.len())
            };
            for open in &mut turn.open.calls[..passed] {
                open.can_take &= open.action != call && !paths.iter().any(|path| self.may_change(open, path, true));
            }
            turn.open.latest = (takes_all && more.is_none()).then_some(Latest { action: id, call, is_doubtful });
        }
        Ok(true)
    }

    /// The changed paths, by the position of their call and by whether a person may have changed them instead.
    async fn shares<'a>(
        &self,
        calls: &[OpenCall],
        differences: &'a [Difference],
    ) -> Result<BTreeMap<(usize, bool), BTreeSet<&'a PathBuf>>, Error> {
        let (mut shares, mut judged) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
        for difference in differences {
            let is_new = difference.before.is_none();
            let able = calls.iter().enumerate().filter(|(_, open)| self.may_change(open, &difference.path, is_new));
            let Some((at, open)) = claimant(able.map(|(at, open)| ((at, open), open.claim()))) else { continue };
            // What a report covers is its call's, whatever the command's text says.
            if let Vacant(unjudged) = judged.entry(at)
                && (open.phase != Phase::Reporting || difference.path.is_absolute())
            {
                unjudged.insert(self.judge_again(&open.action).await?);
            }
            let change = self.change(open, difference, judged.get(&at).and_then(Option::as_ref));
            match author(open.claim(), open.last_word, change) {
                Author::Person => {}
                author => _ = shares.entry((at, author == Author::CallOrPerson)).or_default().insert(&difference.path),
            }
        }
        Ok(shares)
    }

    /// With `or_folder`, a folder above one of the call's files counts, since it may have to make that.
    fn may_change(&self, open: &OpenCall, path: &Path, or_folder: bool) -> bool {
        match &open.sight {
            Sight::Project => true,
            Sight::Files(names) => names
                .iter()
                .map(|name| self.disk.recorded_path(name))
                .any(|file| path.starts_with(&file) || (or_folder && file.starts_with(path))),
            Sight::Nothing | Sight::Own => false,
        }
    }

    fn change(&self, open: &OpenCall, difference: &Difference, judged: Option<&Judged>) -> Change {
        let names = |path: &Path| judged.is_some_and(|judged| judged.may_destroy(path, Tracking::Possible));
        let (at, is_program) = (changed_at(&self.disk.folder.join(&difference.path)), open.process.is_some());
        let may_run_git = is_program || judged.is_some_and(|judged| judged.runs_git);
        Change {
            at,
            is_unlikely: open.really_began.is_some_and(|began| at < began)
                || (!may_run_git && self.disk.is_shared_with_worktrees(&difference.path)),
            is_deletion: difference.after.is_none(),
            is_named: names(&difference.path),
            // Nothing names this but a pattern that covers every name.
            names_all: names(Path::new("\0")),
        }
    }

    async fn judge_again(&self, id: &ActionId) -> Result<Option<Judged>, Error> {
        let (action, details) = self.journal.with_secrets(id).await?;
        let tool = self.actions.catalog.find_tool(&action.opened.tool, None).await.ok();
        Ok(tool.zip(details.args).and_then(|(tool, args)| tool.source.judge(&tool.definition.name, &args.to_json())))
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
            labels: None,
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
        let options =
            StartOptions { timeout: pawl_core::limits::TIMEOUT_DEFAULT, has_happened: true, ..StartOptions::default() };
        let Ok(started) = self.actions.start(options, decide).await?;
        turn.notes.push(Note { is_doubtful, ..self.note(started.action(), Some(before), Some(after))? });
        turn.last_apart = started.action().created;
        let seen = Outcome::Done(result::of_text("Pawl noticed these changes when it next looked at the project."));
        self.actions.finish(started, Ending::of(seen, masker.clone())).await;
        Ok(id)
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

//! Looks at an action's target for later work, before anything is put back.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pawl_core::limits::ROWS_PER_PAGE;
use pawl_core::{Action, Digest, Json, Raw, Reason, State};

use super::steps::{Attempts, step_content};
use super::{UndoOptions, left};
use crate::journal::{Reveal, Transaction};
use crate::own_reads::View;
use crate::snapshot::{Entry, Manifest, Snapshot, differences, is_within};
use crate::store::{ActionQuery, Listing, StoreError};
use crate::{Details, Engine, Error};

const UNSEEN: &str = "The state in which it left its target was not seen, so later work cannot be ruled out.";

/// What was found.
pub(super) struct Sight {
    /// The action is seen to have changed nothing.
    pub(super) untouched: bool,
    pub(super) conflict: Option<String>,
    pub(super) restore: Option<Restore>,
}

/// The paths to put back, and what is under the snapshot's roots now.
#[derive(Clone)]
pub(super) struct Restore {
    pub(super) now: Manifest,
    pub(super) names: BTreeSet<String>,
}

/// What a dry run would have put back so far, on which older actions are judged.
#[derive(Default)]
pub(super) struct Imagined {
    files: BTreeMap<String, Option<Entry>>,
    states: HashMap<Digest, String>,
}

impl Imagined {
    pub(super) fn undo(&mut self, details: &Details, restore: Option<&Restore>) {
        self.states.extend(details.view.zip(canonical(&details.before)));
        if let (Some(snapshot), Some(restore)) = (&details.snapshot, restore) {
            self.files.extend(restore.names.iter().map(|name| (name.clone(), snapshot.entries.get(name).cloned())));
            for folder in snapshot.missing_folders.iter().rev() {
                if self.within(folder).all(|(_, entry)| entry.is_none()) {
                    self.files.insert(folder.clone(), None);
                }
            }
        }
    }

    fn within<'a>(&'a self, root: &'a str) -> impl Iterator<Item = (&'a String, &'a Option<Entry>)> {
        let start = root.trim_end_matches('/');
        let alike = self.files.range(start.to_owned()..).take_while(move |(name, _)| name.starts_with(start));
        alike.filter(move |(name, _)| is_within(name, root))
    }

    fn overlay(&self, roots: &[String], now: &mut Manifest) {
        let now = Arc::make_mut(now);
        for (name, entry) in roots.iter().flat_map(|root| self.within(root)) {
            match entry {
                Some(entry) => now.insert(name.clone(), entry.clone()),
                None => now.remove(name),
            };
        }
    }
}

fn canonical(value: &Option<Raw>) -> Option<String> {
    value.as_ref().map(|value| value.to_json().canonical())
}

impl Engine {
    pub(super) async fn look(
        &self,
        action: &Action,
        details: &Details,
        attempts: &Attempts,
        options: &UndoOptions,
        imagined: &Imagined,
    ) -> Result<Sight, Error> {
        let watched = details.check.is_some() || details.snapshot.is_some();
        let doubt = (!watched && action.state != State::Done).then(|| {
            format!("It is {}, so it may have changed nothing, and its undo could then do harm.", action.state)
        });
        let mut sight = Sight { untouched: watched, conflict: doubt, restore: None };
        if let Some(view) = &self.view_of(action, details) {
            let (untouched, conflict) = self.look_at_state(action, details, view, attempts, imagined).await?;
            (sight.untouched, sight.conflict) = (untouched, conflict);
        }
        if let Some(snapshot) = &details.snapshot {
            let mut now = self.scan_again(snapshot).await?;
            if options.dry_run {
                imagined.overlay(&snapshot.roots, &mut now);
            }
            let (before, after) = (&snapshot.entries, details.files_after.as_ref());
            let changed = differences(before, after.unwrap_or(&now));
            sight.untouched &= changed.is_empty();
            let conflict = match after {
                None => (!changed.is_empty()).then(|| UNSEEN.to_owned()),
                // An undo that was cut short has put some paths back already.
                Some(after) => {
                    describe(differences(after, &now), |name| attempts.any() && before.get(name) == now.get(name))
                }
            };
            sight.conflict = sight.conflict.or(conflict);
            let names =
                changed.into_iter().filter(|name| before.get(*name) != now.get(*name)).map(str::to_owned).collect();
            sight.restore = Some(Restore { now, names });
        }
        if attempts.any_abandoned() {
            sight.conflict = Some("An earlier undo of it was abandoned, and may have taken effect.".to_owned());
        } else if let Some(recipient) = details.recipient
            && !self
                .find_tool(&action.opened.tool, None)
                .await
                .is_ok_and(|tool| tool.recipient(self.key()) == recipient)
        {
            sight.untouched = false;
            sight.conflict =
                Some("Its server is down, or has other settings, so the undo may reach another recipient.".to_owned());
        }
        sight.conflict = sight.conflict.map(|why| self.mask_for(action, details).text(&why));
        Ok(sight)
    }

    pub(super) fn view_of(&self, action: &Action, details: &Details) -> Option<View> {
        View::of(details, self.policy().tools.get(&action.opened.tool).map(|policy| &**policy))
    }

    async fn scan_again(&self, snapshot: &Snapshot) -> Result<Manifest, Error> {
        let snapshot = snapshot.clone();
        let scan =
            self.0.disk.run(move |disk| disk.took(&snapshot)?.then(|| disk.scan(&snapshot.roots, None)).transpose());
        match scan.await {
            Ok(Some(now)) => Ok(now.entries),
            Ok(None) => {
                Err(left(Reason::NoUndo, "Its snapshot belongs to the machine that took it. Run the undo there."))
            }
            Err(why) => Err(left(Reason::UndoFailed, format!("Its files cannot be looked at: {why}."))),
        }
    }

    /// Whether the action left its `before` read as it was, and the conflict, if any.
    async fn look_at_state(
        &self,
        action: &Action,
        details: &Details,
        view: &View,
        attempts: &Attempts,
        imagined: &Imagined,
    ) -> Result<(bool, Option<String>), Error> {
        let (before, after) = (canonical(&details.before), canonical(&details.after));
        let check = &view.check;
        let now = match details.view.and_then(|view| imagined.states.get(&view)) {
            Some(state) => Ok(state.clone()),
            None => {
                self.state_of(view, &action.opened.caller).await.as_ref().map(Json::canonical).map_err(String::clone)
            }
        };
        let untouched = before.is_some() && after.as_ref().or(now.as_ref().ok()) == before.as_ref();
        let (now, after) = match (now, after) {
            (Err(why), _) => {
                return Ok((untouched, Some(format!("`{}` cannot read its state now: {why}", check.call))));
            }
            (Ok(_), None) => return Ok((untouched, Some(UNSEEN.to_owned()))),
            (Ok(now), Some(after)) => (now, after),
        };
        let own_doing = attempts.any() && (Some(&now) == before.as_ref() || attempts.afters.contains(&now));
        // Once a step is done, the state that the action left is there only if somebody has made it again.
        let as_left = !attempts.any_done()
            && (now == after || self.restored_states(action, details.view, after).await?.contains(&now));
        if as_left || own_doing {
            return Ok((untouched, None));
        }
        Ok((untouched, Some(format!("What `{}` reads has changed since the action.", check.call))))
    }

    /// The states that stand for `after`, because undoing later actions led back to it. They differ from it where the
    /// recipient counts versions or stamps times.
    async fn restored_states(
        &self,
        action: &Action,
        view: Option<Digest>,
        after: String,
    ) -> Result<Vec<String>, StoreError> {
        let listing = Listing { state: Some(State::Undone), since: Some(action.created), ..Listing::default() };

        let gather = move |journal: &mut Transaction<'_>| {
            let mut states = vec![after.clone()];
            for later in journal.actions(&ActionQuery::Listed(&listing), ROWS_PER_PAGE)?.iter().rev() {
                let details = journal.details(later, Reveal::Whole)?;
                let follows =
                    details.view == view && canonical(&details.before).is_some_and(|before| states.contains(&before));
                let Some(last) = details.undo.filter(|_| follows).and_then(|calls| calls.len().checked_sub(1)) else {
                    continue;
                };
                let mut steps = Vec::new();
                for position in (0..=last).rev() {
                    let content = step_content(&journal.terms.key, later.id(), position);
                    for step in journal.actions(&ActionQuery::Content(content), ROWS_PER_PAGE)? {
                        steps.push(journal.details(&step, Reveal::Whole)?);
                    }
                }
                // A forced undo may have left later work in place.
                let undone = steps.first().filter(|_| steps.iter().all(|step| step.forced.is_none()));
                let undone = undone.and_then(|step| step.after.clone());
                let [before, after, undone] = [details.before, details.after, undone].map(|raw| Some(raw?.to_json()));
                if is_put_back(before.as_ref(), after.as_ref(), undone.as_ref()) {
                    states.extend(undone.as_ref().map(Json::canonical));
                }
            }
            Ok(states)
        };
        self.journal().read(gather).await
    }
}

/// Whether each part of a state is as it was before an action, or was stamped anew by its undo. A part that the undo left
/// as the action had it may be another's work, which came in while the action ran.
fn is_put_back(before: Option<&Json>, after: Option<&Json>, undone: Option<&Json>) -> bool {
    match (before, after, undone) {
        (Some(before @ Json::Object(_)), Some(after @ Json::Object(_)), Some(undone @ Json::Object(_))) => {
            let mut names = before.members().iter().chain(undone.members()).map(|(name, _)| name);
            names.all(|name| is_put_back(before.get(name), after.get(name), undone.get(name)))
        }
        (Some(Json::Array(before)), Some(Json::Array(after)), Some(Json::Array(undone)))
            if before.len() == after.len() && after.len() == undone.len() =>
        {
            (0..before.len()).all(|at| is_put_back(before.get(at), after.get(at), undone.get(at)))
        }
        _ => {
            let [before, after, undone] = [before, after, undone].map(|part| part.map(Json::canonical));
            undone == before || undone != after
        }
    }
}

fn describe(changed: BTreeSet<&str>, excused: impl Fn(&str) -> bool) -> Option<String> {
    let mut changed = changed.into_iter().filter(|name| !excused(name));
    let first = changed.next()?;
    Some(match changed.count() {
        0 => format!("{first} has changed since the action."),
        more => format!("{first} and {more} more have changed since the action."),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_may_differ_after_an_undo_and_what_came_in_meanwhile_may_not() {
        let put_back = |states: [&str; 3]| {
            let [before, after, undone] = states.map(|state| Raw::parse(state).unwrap().to_json());
            is_put_back(Some(&before), Some(&after), Some(&undone))
        };
        assert!(put_back([r#"{"title":"a","v":1}"#, r#"{"title":"b","v":2}"#, r#"{"title":"a","v":3}"#]));
        assert!(put_back([r#"{"log":[1]}"#, r#"{"log":[1,2]}"#, r#"{"log":[1,2,3]}"#]));
        assert!(!put_back([r#"{"owner":"a","v":1}"#, r#"{"owner":"x","v":2}"#, r#"{"owner":"x","v":3}"#]));
        assert!(!put_back([r#"[{"v":1}]"#, r#"[{"tag":"x","v":2}]"#, r#"[{"tag":"x","v":3}]"#]));
        assert!(!put_back([r#"{"tag":"x","v":1}"#, r#"{"v":2}"#, r#"{"v":3}"#]));
    }
}

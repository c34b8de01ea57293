//! Which conflicts a person has agreed to overwrite.
//!
//! A conflict's id covers the later work itself, so agreeing to lose one edit never covers the next. `force` agrees to
//! the conflicts that the person was last shown, or to all if they were shown none of these actions.

use std::collections::{BTreeMap, BTreeSet};

use pawl_core::limits::SHOWN_CONFLICTS_KEPT;
use pawl_core::{ActionId, Digest, Json, Masker, Raw, Reason, Refusal, Time};
use serde::{Deserialize, Serialize};

use super::history::Direction;
use super::{Request, UndoOutcome, UndoResult, Undoer, Undoing};
use crate::journal::Transaction;
use crate::store::StoreError;

/// Later work, or a doubt, that stands in the way of an undo or a redo.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conflict {
    /// Names it in `accept`. It changes when the later work does.
    pub id: String,
    pub path: Option<String>,
    pub why: String,
    /// What the action's `before` read just after it, and what it reads now.
    pub then: Option<Raw>,
    pub now: Option<Raw>,
}

/// A conflict as it is found, before it is named and masked.
#[derive(Default)]
pub(super) struct Obstacle {
    pub(super) why: String,
    pub(super) path: Option<String>,
    /// Differs for each version of the later work.
    pub(super) version: Vec<u8>,
    pub(super) values: Option<(Json, Json)>,
    /// Pawl could not look. That is nobody's later work, and may pass by itself.
    pub(super) is_outage: bool,
}

impl Obstacle {
    pub(super) fn doubt(why: impl Into<String>) -> Self {
        Self { why: why.into(), ..Self::default() }
    }

    pub(super) fn outage(why: String) -> Self {
        Self { why, is_outage: true, ..Self::default() }
    }

    pub(super) fn changed_value(why: String, then: Json, now: Json) -> Self {
        Self { why, version: now.canonical().into_bytes(), values: Some((then, now)), ..Self::default() }
    }
}

/// For each action that a person has previewed, or whose undo stopped at a conflict: when, and the conflicts' ids. A
/// selection such as `--last` has an entry too, since it may stand for other actions the next time.
type Shown = BTreeMap<String, (Time, BTreeSet<String>)>;

/// What one request may force, and what it shows.
#[derive(Default)]
pub(super) struct ShownConflicts {
    /// Its entries in [`Shown`], each with the conflicts that it has met.
    entries: BTreeMap<String, BTreeSet<String>>,
    selection: Option<String>,
    /// Those at which it has stopped.
    stopped: BTreeSet<String>,
    /// `None` if the person was shown none of it.
    earlier: Option<BTreeSet<String>>,
}

impl ShownConflicts {
    /// For a program that carries out a part of somebody's request. It is given what their [`Self::forced`] says.
    pub(super) fn forcing(earlier: Option<BTreeSet<String>>) -> Self {
        Self { earlier, ..Self::default() }
    }

    pub(super) fn forced(&self) -> Option<BTreeSet<String>> {
        self.earlier.clone()
    }

    /// Takes in the conflicts that such a program met.
    pub(super) fn note(&mut self, id: &ActionId, direction: Direction, result: &UndoResult) {
        let entry = entry_of(&id.0, direction);
        self.entries.entry(entry.clone()).or_default().extend(result.conflicts.iter().map(|it| it.id.clone()));
        if result.outcome == UndoOutcome::Left && !result.conflicts.is_empty() {
            self.stopped.insert(entry);
        }
    }
}

fn entry_of(subject: &str, direction: Direction) -> String {
    format!("{}/{subject}", if direction == Direction::Undo { "undo" } else { "redo" })
}

fn read_shown(journal: &mut Transaction<'_>, item: &str) -> Result<Shown, StoreError> {
    let mut shown: Shown = journal.record(item)?.unwrap_or_default();
    shown.retain(|_, (at, _)| *at > journal.now - SHOWN_CONFLICTS_KEPT);
    Ok(shown)
}

impl Undoer {
    fn shown_item(&self, by: &str) -> (Digest, String) {
        let scope = self.journal.key().digest("shown", &[by.as_bytes()]);
        (scope, format!("shown/{}", scope.to_name()))
    }

    /// Reads what `force` stands for in a request about `ids`.
    pub(super) async fn recall_shown(
        &self,
        ids: &[ActionId],
        direction: Direction,
        request: &Request,
    ) -> Result<ShownConflicts, StoreError> {
        let item = self.shown_item(&request.options.by).1;
        let shown = self.journal.read(move |journal| read_shown(journal, &item)).await?;
        let selection = request.selection.as_ref().map(|words| entry_of(words, direction));
        let entries = ids.iter().map(|id| entry_of(&id.0, direction)).chain(selection.clone());
        let entries: BTreeMap<_, _> = entries.map(|entry| (entry, BTreeSet::new())).collect();
        let earlier: Vec<_> = entries.keys().filter_map(|entry| shown.get(entry)).collect();
        let earlier = (!earlier.is_empty()).then(|| earlier.into_iter().flat_map(|(_, ids)| ids.clone()).collect());
        Ok(ShownConflicts { entries, selection, stopped: BTreeSet::new(), earlier })
    }

    /// Keeps what a request has shown, and forgets what the person has now acted on.
    pub(super) async fn keep_shown(
        &self,
        request: Request,
        direction: Direction,
        results: &[Undoing],
    ) -> Result<(), StoreError> {
        let Request { options, shown_conflicts: ShownConflicts { mut entries, selection, stopped, earlier }, .. } =
            request;
        if options.unseen || (!options.dry_run && stopped.is_empty() && earlier.is_none()) {
            return Ok(());
        }
        let mut finished = BTreeSet::new();
        if !options.dry_run {
            let done = results.iter().filter(|result| result.undo.refusal.is_none());
            finished.extend(done.map(|result| entry_of(&result.report.action.id().0, direction)));
            let is_complete = finished.len() == results.len();
            finished.extend(selection.clone().filter(|_| is_complete));
            entries.retain(|entry, _| {
                stopped.contains(entry) || (Some(entry) == selection.as_ref() && !stopped.is_empty())
            });
        }
        let (scope, item) = self.shown_item(&options.by);
        let write = move |journal: &mut Transaction<'_>| {
            let mut shown = read_shown(journal, &item)?;
            shown.retain(|entry, _| !finished.contains(entry));
            shown.extend(entries.iter().map(|(entry, conflicts)| (entry.clone(), (journal.now, conflicts.clone()))));
            journal.put_record(&item, &shown)
        };
        self.journal.write(vec![scope], write).await
    }

    /// The conflicts of one action if all are accepted, and otherwise the result that leaves it as it is.
    pub(super) fn pass_obstacles(
        &self,
        (id, direction): (&ActionId, Direction),
        obstacles: &[Obstacle],
        masker: &Masker,
        request: &mut Request,
    ) -> Result<Vec<Conflict>, Box<UndoResult>> {
        let (mut conflicts, mut open, entry) = (Vec::new(), Vec::new(), entry_of(&id.0, direction));
        for obstacle in obstacles {
            let why = if obstacle.is_outage || (obstacle.path.is_none() && !obstacle.version.is_empty()) {
                ""
            } else {
                &obstacle.why
            };
            let digest = self.journal.key().digest("conflict", &[id.0.as_bytes(), why.as_bytes(), &obstacle.version]);
            let name = digest.to_name()[..12].to_owned();
            let was_shown = request.shown_conflicts.earlier.as_ref().is_none_or(|shown| shown.contains(&name));
            if !(request.options.accept.contains(&name) || (request.options.force && was_shown)) {
                open.push(obstacle);
            }
            request.shown_conflicts.entries.entry(entry.clone()).or_default().insert(name.clone());
            let mut masker = masker.clone();
            obstacle.values.iter().for_each(|(then, now)| [then, now].into_iter().for_each(|it| masker.learn(it)));
            let (then, now) = obstacle.values.as_ref().map(|(then, now)| (masker.json(then), masker.json(now))).unzip();
            conflicts.extend((!obstacle.is_outage).then(|| Conflict {
                id: name,
                path: obstacle.path.as_ref().map(|path| masker.text(path)),
                why: masker.text(&obstacle.why),
                then: then.as_ref().map(Raw::from),
                now: now.as_ref().map(Raw::from),
            }));
        }
        let Some(first) = open.iter().find(|obstacle| obstacle.is_outage).or(open.first()) else {
            return Ok(conflicts);
        };
        request.shown_conflicts.stopped.insert(entry);
        let (verb, since) = match direction {
            Direction::Undo => ("puts it back", "the action"),
            Direction::Redo => ("goes ahead", "the undo"),
        };
        let why = match (&first.path, open.iter().filter(|obstacle| obstacle.path.is_some()).count()) {
            (Some(path), count @ 2..) => format!("{path} and {} more have changed since {since}.", count - 1),
            _ => first.why.clone(),
        };
        let why = masker.text(&why);
        let refusal = if first.is_outage {
            let advice = format!("Nothing was touched, so ask again later. With `--force` it {verb} without looking.");
            Refusal::new(Reason::UndoFailed, format!("{} {advice}", why.trim_end_matches('.').to_owned() + "."))
        } else if request.options.force {
            let advice = format!("You were not shown that, so nothing was touched. Another `--force` {verb} anyway.");
            Refusal::new(Reason::UndoConflict, format!("{why} {advice}"))
        } else {
            Refusal::new(Reason::UndoConflict, format!("{why} Nothing was touched. With `--force` it {verb} anyway."))
        };
        Err(Box::new(UndoResult { refusal: Some(refusal), conflicts, ..UndoOutcome::Left.into() }))
    }
}

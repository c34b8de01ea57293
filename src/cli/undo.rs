//! `undo` and `redo`.

use std::num::NonZeroUsize;

use pawl_core::Reason;
use pawl_core::limits::PATHS_NAMED_MAX;
use pawl_engine::{
    Conflict, Engine, FileRestore, RestoreEffect, Selection, Undo, UndoOptions, UndoOutcome, Undoing, Undos,
};

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, user};
use super::journals::Holding;
use super::render::{command_line, short};
use super::terminal::{self, BAD, DIM, GOOD, PLAIN, Table, WAITS, clip, count, shell_word};
use super::time::When;
use super::undo_parts::{self, Part};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Target,
    #[command(flatten)]
    how: Flags,
}

#[derive(clap::Args)]
pub(crate) struct RedoArgs {
    /// The action, or a step of its undo [default: all of the latest undo]
    id: Option<String>,
    #[command(flatten)]
    how: Flags,
}

#[derive(clap::Args)]
struct Flags {
    /// Show what would be undone, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Overwrite the later work that you were last shown, or any if you were shown none. It is saved first
    #[arg(long)]
    force: bool,
    /// Overwrite only the later work that has this id. May be given several times
    #[arg(long, value_name = "CONFLICT")]
    accept: Vec<String>,
}

#[derive(Clone, clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct Target {
    /// The action's id, or a unique prefix of it
    id: Option<String>,
    /// Every action of this run
    #[arg(long)]
    run: Option<String>,
    /// Every action since then: a duration ago, today, yesterday, a date or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    since: Option<When>,
    /// The latest change that is not yet undone, or the latest N
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "1")]
    last: Option<NonZeroUsize>,
}

impl Target {
    /// The latest first.
    pub(super) async fn parts(&self, here: &Invocation) -> Vec<Part> {
        match self {
            Self { id: Some(id), .. } => vec![Part::whole(here.holding(Holding::Action(id)).await)],
            Self { run: Some(run), .. } => vec![Part::whole(here.holding(Holding::Run(run)).await)],
            _ => undo_parts::of_changes(here, self).await,
        }
    }

    pub(super) fn is_last(&self) -> bool {
        self.last.is_some()
    }

    /// The selection, and the words that would make it again.
    pub(super) async fn selection(self, engine: &Engine) -> Result<(Selection, String), Failure> {
        Ok(match self {
            Self { run: Some(run), .. } => (Selection::Run(run.clone()), format!("--run={}", shell_word(&run))),
            Self { since: Some(since), .. } => {
                let date = pawl_engine::format_time(since.wall(&engine.journal.clock().await?));
                (Selection::Since(engine.query.surely_since(since).await?), format!("--since {date}"))
            }
            Self { last: Some(count), .. } => (Selection::Last(count.get()), format!("--last {count}")),
            Self { id, .. } => {
                let id = engine.journal.find(&id.unwrap_or_default(), None).await?;
                (Selection::One(id.clone()), short(&id).to_owned())
            }
        })
    }
}

impl Flags {
    fn options(&self) -> UndoOptions {
        UndoOptions {
            by: user(),
            dry_run: self.dry_run,
            force: self.force,
            accept: self.accept.clone(),
            ..UndoOptions::default()
        }
    }
}

pub(crate) async fn run(here: &Invocation, Args { which, how }: Args) -> Result<Exit, Failure> {
    let mut again = None;
    let undo = async |engine: &Engine, options: &UndoOptions| {
        let (selection, words) = which.clone().selection(engine).await?;
        // What `--last` means moves on with each action that is undone.
        again = Some(words).filter(|_| how.dry_run || !matches!(selection, Selection::Last(_)));
        Ok(engine.undoer.undo(selection, options).await?)
    };
    let whole = undo_parts::in_turn(which.parts(here).await, how.options(), undo).await?;
    print_undo(here, &whole, "undo", again, how)
}

pub(crate) async fn redo(here: &Invocation, RedoArgs { id, how }: RedoArgs) -> Result<Exit, Failure> {
    let parts = match &id {
        Some(id) => vec![Part::whole(here.holding(Holding::Action(id)).await)],
        None => undo_parts::of_latest_undo(here).await,
    };
    let mut words = String::new();
    let redo = async |engine: &Engine, options: &UndoOptions| {
        let id = match &id {
            Some(id) => Some(engine.journal.find(id, None).await?),
            None => None,
        };
        words = id.as_ref().map_or("", short).to_owned();
        Ok(engine.undoer.redo(id.map_or(Undos::Latest, Undos::Of), options).await?)
    };
    let whole = undo_parts::in_turn(parts, how.options(), redo).await?;
    print_undo(here, &whole, "redo", Some(words), how)
}

/// `words` select the same actions again.
fn print_undo(here: &Invocation, undo: &Undo, verb: &str, words: Option<String>, how: Flags) -> Result<Exit, Failure> {
    here.print(undo, || render(here, undo, verb, words, &how))?;
    let any = |outcome| undo.actions.iter().any(|action| action.undo.outcome == outcome);
    Ok(match undo.complete {
        true => Exit::Done,
        _ if any(UndoOutcome::Unknown) => Exit::Unknown,
        _ if any(UndoOutcome::Waits) => Exit::Waiting,
        _ => Exit::NotDone,
    })
}

fn render(here: &Invocation, undo: &Undo, verb: &str, words: Option<String>, how: &Flags) -> String {
    use UndoOutcome::{Redone, Undone, Waits, WouldRedo, WouldUndo};
    let is_of_run = words.as_ref().is_some_and(|words| words.starts_with("--run="));
    let mut table = Table::default();
    undo.actions.iter().for_each(|action| rows(&mut table, action));
    let left_for = |reason| {
        undo.actions.iter().find(|action| action.undo.refusal.as_ref().is_some_and(|why| why.reason == reason))
    };
    let with = |outcomes: &[_]| undo.actions.iter().filter(|action| outcomes.contains(&action.undo.outcome)).count();
    let left = undo.actions.iter().filter(|action| action.undo.refusal.is_some()).count();
    let done = with(&[Undone, WouldUndo, Redone, WouldRedo]);
    let (some, past) = (count(done, "action"), if verb == "undo" { "put back" } else { "redone" });
    let summary = match (undo.dry_run, left) {
        _ if done + left == 0 => format!("There is nothing to {verb}."),
        (true, 0) => format!("It would {verb} {some}, which is all. Nothing was changed."),
        (true, _) => format!("It would {verb} {some}, and leave {left}. Nothing was changed."),
        (false, 0) => format!("The {verb} is complete: {some} {past}."),
        (false, _) => format!("The {verb} is not complete: {some} {past}, {left} left."),
    };
    let kept = match with(&[UndoOutcome::Kept]) {
        0 => String::new(),
        kept => format!(" It keeps the changes of {}, which may be yours.", count(kept, "action")),
    };
    let mut notes: Vec<_> = undo.actions.iter().filter_map(footnote).collect();
    notes.sort_unstable();
    notes.dedup();
    let notes: String = notes.iter().map(|note| terminal::paint(DIM, format!("* {note}")) + "\n").collect();
    let again = |words: &str, force: bool, accept: &[String]| {
        let words = [verb, words, if force { "--force" } else { "" }].map(str::to_owned);
        let accepted = accept.iter().map(|id| format!("--accept {}", shell_word(id)));
        here.command(&words.into_iter().filter(|word| !word.is_empty()).chain(accepted).collect::<Vec<_>>().join(" "))
    };
    let mut next = Vec::new();
    if undo.dry_run && done > 0 {
        next.push((again(words.as_deref().unwrap_or_default(), how.force, &how.accept), "do it"));
    }
    if let Some(first) = left_for(Reason::UndoConflict) {
        let words = words.as_deref().unwrap_or(short(first.report.action.id()));
        let ids: Vec<_> = first.undo.conflicts.iter().map(|conflict| conflict.id.clone()).collect();
        if left > 1 && ids.len() <= PATHS_NAMED_MAX {
            next.push((again(words, false, &ids), "overwrite only the later work of the first of these"));
        }
        next.push((again(words, true, &[]), "overwrite all the later work that is shown here"));
    }
    let waiting = undo
        .actions
        .iter()
        .filter(|action| action.undo.outcome == Waits)
        .find_map(|action| action.undo.action.as_ref());
    if let Some(id) = waiting {
        next.push((here.command(&format!("approve {}", short(id))), "make the change again"));
    } else if left_for(Reason::Unsettled).is_some() {
        next.push((here.command("list --state unknown"), "see what must be settled first"));
    }
    // `--last` does not pass over such an action by itself, since it would then undo one that nobody meant.
    let is_last = words.as_ref().is_none_or(|words| words.starts_with("--last"));
    if is_last && done == 0 && left_for(Reason::NoUndo).is_some() {
        next.push((here.command(&format!("undo --last {} --dry-run", left + 1)), "see what came before"));
    }
    if with(&[Undone]) > 0 {
        next.push((here.command("redo"), "redo what was undone"));
    }
    if next.is_empty() {
        next.push((here.command("list"), "see every action"));
    }
    let of_day = undo.actions.iter().find(|action| action.report.run_is_day()).filter(|_| is_of_run);
    let day = of_day.map(|action| pawl_core::run::day_warning(&action.report.action.opened.caller));
    let day = day.map(|warning| terminal::paint(WAITS, warning) + "\n").unwrap_or_default();
    format!("{}{summary}{kept}\n{day}{notes}{}", table.render(0), terminal::next(&next))
}

/// A note that many commands of one run share, and that is printed once.
fn footnote(Undoing { undo, .. }: &Undoing) -> Option<&str> {
    undo.note.as_deref().filter(|_| undo.outcome != UndoOutcome::Kept)
}

fn rows(table: &mut Table, undoing: &Undoing) {
    let (Undoing { report, undo }, has_footnote) = (undoing, footnote(undoing).is_some());
    let by_caller = report.action.opened.binding.by_caller;
    let (style, outcome) = match undo.outcome {
        UndoOutcome::Undone => (GOOD, "undone"),
        UndoOutcome::WouldUndo => (WAITS, "would undo"),
        UndoOutcome::AlreadyUndone => (DIM, "already undone"),
        UndoOutcome::Redone => (GOOD, "redone"),
        UndoOutcome::WouldRedo => (WAITS, "would redo"),
        UndoOutcome::AlreadyRedone => (DIM, "already redone"),
        UndoOutcome::Waits => (WAITS, "waits"),
        UndoOutcome::NoEffect if by_caller => (DIM, "changed no file"),
        UndoOutcome::NoEffect => (DIM, "had no effect"),
        UndoOutcome::Kept => (WAITS, "kept"),
        UndoOutcome::Left => (BAD, "left"),
        UndoOutcome::Unknown => (BAD.bold(), "unknown"),
    };
    let what = command_line(report, 72).unwrap_or_else(|| clip(report.ask().trim_end_matches('?'), 72));
    let outcome = format!("{outcome}{}", if has_footnote { "*" } else { "" });
    table.row([(style, outcome), (PLAIN, short(report.action.id()).to_owned()), (PLAIN, what)]);
    let calls = undo.calls.iter().map(|call| format!("by {} {}", call.call, clip(call.args.get(), 200)));
    let some = |lines: Vec<String>| {
        let more =
            lines.len().checked_sub(PATHS_NAMED_MAX).filter(|more| *more > 0).map(|more| format!("and {more} more"));
        lines.into_iter().take(PATHS_NAMED_MAX).chain(more)
    };
    let (records, files): (Vec<_>, Vec<_>) = undo.files.iter().partition(|file| by_caller && file.git_record);
    let records =
        (!records.is_empty()).then(|| format!("by restoring git's records ({})", count(records.len(), "file")));
    let files = files.into_iter().map(|FileRestore { path, effect, from, .. }| match effect {
        RestoreEffect::Deleted => format!("by deleting {path}"),
        RestoreEffect::Restored => format!("by restoring {path}"),
        RestoreEffect::MovedBack => format!("by moving {path} back from {}", from.as_deref().unwrap_or_default()),
    });
    let conflicts = undo.conflicts.iter().map(|Conflict { id, path, why, then, now }| match (path, then, now) {
        (Some(path), ..) => format!("conflict {id}: later work in {path}"),
        (_, Some(then), Some(now)) => {
            format!("conflict {id}: was {}, is {}", clip(then.get(), 200), clip(now.get(), 200))
        }
        _ => format!("conflict {id}: {why}"),
    });
    let paths = some(files.collect()).chain(records).chain(some(conflicts.collect()));
    for line in undo
        .refusal
        .iter()
        .map(|refusal| refusal.why.clone())
        .chain(calls)
        .chain(paths)
        .chain(undo.note.clone().filter(|_| !has_footnote))
    {
        table.row([(PLAIN, String::new()), (PLAIN, String::new()), (DIM, line)]);
    }
}

//! `diff`. It starts no server.

use pawl_core::State;
use pawl_engine::{Changes, Engine, FileChange, FileEffect, Report};

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::render;
use super::terminal::{self, BAD, BOLD, DIM, GOOD, PLAIN, Table, WAITS, count, paint};
use super::undo::Target;
use super::undo_parts::Part;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Target,
    /// List the files and count their lines, without the text
    #[arg(long)]
    stat: bool,
}

/// Prints an action at a time, oldest first, so that a long run is never held whole.
pub(crate) async fn run(here: &Invocation, Args { which, stat }: Args) -> Result<Exit, Failure> {
    let (mut paths, mut actions, mut added, mut removed) = (std::collections::HashSet::new(), 0, 0, 0);
    let mut start = if here.json { "[" } else { "" };
    for Part { journal, only } in which.parts(here).await.into_iter().rev() {
        let print = async |engine: &Engine| {
            let ids = match only {
                Some(ids) => ids,
                None => engine.undoer.select(which.clone().selection(engine).await?.0).await?,
            };
            for id in ids.iter().rev() {
                let mut changes = engine.undoer.changes(id).await?;
                if stat {
                    changes.files.iter_mut().for_each(|file| file.diff = None);
                    (changes.state_diff, changes.report.details.diff) = (None, None);
                }
                let text = if here.json { terminal::json(&changes) } else { render(&changes, stat) };
                terminal::print(&(start.to_owned() + &text))?;
                (start, actions) = (if here.json { "," } else { "\n" }, actions + 1);
                for file in changes.files.into_iter().filter(|file| !is_summed_up(&changes.report, file)) {
                    (added, removed) = (added + file.lines_added, removed + file.lines_removed);
                    paths.insert(file.path);
                }
            }
            Ok(())
        };
        journal.with_engine(print).await?;
    }
    terminal::print(&match (here.json, actions) {
        (true, 0) => "[]\n".to_owned(),
        (true, _) => "]\n".to_owned(),
        (false, 0) => "There are no changes to show.\n".to_owned(),
        (false, actions) if stat => {
            let (actions, paths, added) = (count(actions, "action"), count(paths.len(), "path"), count(added, "line"));
            format!("\n{actions} changed {paths}: {added} added, {removed} removed.\n")
        }
        _ => String::new(),
    })?;
    Ok(Exit::Done)
}

/// Nearly every git command rewrites several of git's own files, so for a coding agent one line stands for them all.
fn is_summed_up(report: &Report, file: &FileChange) -> bool {
    file.git_record && report.action.opened.binding.by_caller
}

/// A line for each file, without its text.
pub(super) fn stat_table(Changes { report, files, git, .. }: &Changes) -> String {
    let mut table = Table::default();
    for file in files.iter().filter(|file| !is_summed_up(report, file)) {
        let (style, effect, path) = describe(file);
        let lines = |sign, count| if count == 0 { String::new() } else { format!("{sign}{count}") };
        let (added, removed) = (lines('+', file.lines_added), lines('-', file.lines_removed));
        table.row([
            (style, effect.to_owned()),
            (PLAIN, path),
            (GOOD, added),
            (BAD, removed),
            (DIM, file.notes.join("; ")),
        ]);
    }
    table.render(2) + &git_line(report, git.as_deref(), "  ")
}

fn git_line(report: &Report, git: Option<&str>, indent: &str) -> String {
    let git = git.filter(|_| report.action.opened.binding.by_caller);
    git.map(|words| format!("{indent}{}\n", paint(DIM, format!("git: {words}")))).unwrap_or_default()
}

fn render(changes: &Changes, stat: bool) -> String {
    let Changes { report, files, git, state_diff, unavailable } = changes;
    let (mut text, indent) = (render::headline(report), if stat { "  " } else { "" });
    if report.action.opened.binding.by_caller {
        let failure = report.why().filter(|_| report.action.state == State::Failed);
        let remarks = failure.as_deref().into_iter().chain(report.action.is_doubtful.then_some(render::DOUBTFUL));
        text.extend(remarks.map(|words| format!("{indent}{}\n", paint(DIM, words))));
    }
    if stat {
        text += &stat_table(changes);
    }
    for file in files.iter().filter(|file| !stat && !is_summed_up(report, file)) {
        if file.diff.is_none() || !file.notes.is_empty() {
            let (style, effect, path) = describe(file);
            let notes = if file.notes.is_empty() { String::new() } else { format!(" ({})", file.notes.join("; ")) };
            text += &format!("{} {}{}\n", paint(style, effect), paint(BOLD, path), paint(DIM, notes));
        }
        text.extend(file.diff.iter().map(|diff| render::diff(diff, 0)));
    }
    text += &git_line(report, git.as_deref().filter(|_| !stat), "");
    // A proposal has changed nothing yet, so what it would do is shown.
    let proposed = report.details.diff.iter().filter(|_| report.action.state.is_waiting());
    text.extend(state_diff.iter().chain(proposed).map(|diff| render::diff(diff, 0)));
    let is_empty = files.is_empty() && state_diff.is_none() && !stat;
    let nothing = if report.action.opened.binding.by_caller { "It changed no file." } else { "It changed nothing." };
    let words = unavailable.as_deref().or(is_empty.then_some(nothing));
    text + &words.map(|words| paint(DIM, words) + "\n").unwrap_or_default()
}

fn describe(file: &FileChange) -> (anstyle::Style, &'static str, String) {
    let path = file.from.as_ref().map_or(file.path.clone(), |from| format!("{from} to {}", file.path));
    match file.effect {
        FileEffect::Created => (GOOD, "created", path),
        FileEffect::Deleted => (BAD, "deleted", path),
        FileEffect::Changed => (WAITS, "changed", path),
        FileEffect::Moved => (WAITS, "moved", path),
    }
}

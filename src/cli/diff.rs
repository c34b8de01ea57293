//! `diff`. It starts no server.

use pawl_engine::{Changes, Engine, FileChange, FileEffect};

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::render;
use super::terminal::{self, BAD, BOLD, DIM, GOOD, PLAIN, Table, WAITS, count, paint};
use super::undo::Target;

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
    for journal in which.journals(here).await.iter().rev() {
        let print = async |engine: &Engine| {
            for id in engine.undoer.select(which.clone().selection(engine).await?.0).await?.iter().rev() {
                let mut changes = engine.undoer.changes(id).await?;
                if stat {
                    changes.files.iter_mut().for_each(|file| file.diff = None);
                    (changes.state_diff, changes.report.details.diff) = (None, None);
                }
                let text = if here.json { terminal::json(&changes) } else { render(&changes, stat) };
                terminal::print(&(start.to_owned() + &text))?;
                (start, actions) = (if here.json { "," } else { "\n" }, actions + 1);
                for file in changes.files {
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

fn render(Changes { report, files, state_diff, unavailable }: &Changes, stat: bool) -> String {
    let mut text = render::headline(report);
    if stat {
        let mut table = Table::default();
        for file in files {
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
        text += &table.render(2);
    }
    for file in files.iter().filter(|_| !stat) {
        if file.diff.is_none() || !file.notes.is_empty() {
            let (style, effect, path) = describe(file);
            let notes = if file.notes.is_empty() { String::new() } else { format!(" ({})", file.notes.join("; ")) };
            text += &format!("{} {}{}\n", paint(style, effect), paint(BOLD, path), paint(DIM, notes));
        }
        text.extend(file.diff.iter().map(|diff| render::diff(diff, 0)));
    }
    // A proposal has changed nothing yet, so what it would do is shown.
    let proposed = report.details.diff.iter().filter(|_| report.action.state.is_waiting());
    text.extend(state_diff.iter().chain(proposed).map(|diff| render::diff(diff, 0)));
    let is_empty = files.is_empty() && state_diff.is_none() && !stat;
    let words = unavailable.as_deref().or(is_empty.then_some("It changed nothing."));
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

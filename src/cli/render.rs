//! An action in words for a person, with what to type next.

use anstyle::Style;
use pawl_core::{ActionId, Json, Raw, Reason, State, result};
use pawl_engine::query::TimelineEntry;
use pawl_engine::{Inquiry, Report};

use super::invocation::Invocation;
use super::terminal::{self, BAD, BOLD, COMMAND, DIM, GOOD, PLAIN, Table, WAITS, block, clip, paint};
use super::time;

/// How much of the arguments and the result a call's own outcome repeats. `show` gives all.
const BRIEF_COLUMNS: usize = 200;

/// How much of a command stands for it on one line.
const COMMAND_COLUMNS: usize = 100;

pub(crate) const DOUBTFUL: &str = "These changes may be yours, so only an undo that names them puts them back.";

/// Enough of an id to be unique.
pub(crate) fn short(id: &ActionId) -> &str {
    id.0.get(..8).unwrap_or(&id.0)
}

pub(crate) fn style_of(state: State) -> Style {
    match state {
        State::Done => GOOD,
        State::Proposed | State::Approved | State::Started => WAITS,
        State::Unknown => BAD.bold(),
        State::Failed | State::Abandoned => BAD,
        _ => DIM,
    }
}

/// A coding agent's shell command, and its folder if that is not the project's.
fn shell_command(report: &Report) -> Option<(String, Option<String>)> {
    let args = report.details.args.as_ref().filter(|_| report.action.opened.binding.by_caller)?.to_json();
    let text = |name| args.get(name).and_then(Json::as_str).map(str::to_owned);
    Some((text("command")?, text("cwd")))
}

/// A command's first line, with a mark if there is more.
pub(crate) fn command_line(report: &Report, width: usize) -> Option<String> {
    let (command, folder) = shell_command(report)?;
    let first = command.trim().split_once('\n').map_or(command.trim().to_owned(), |(first, _)| format!("{first} …"));
    let folder = folder.map(|folder| format!("[{}] ", clip(&folder, 24))).unwrap_or_default();
    Some(clip(&format!("{folder}$ {first}"), width))
}

/// Every line is marked, so that none can pass for Pawl's own.
fn whole_command(command: &str) -> String {
    let lines = command.split_terminator('\n').zip(["$"].into_iter().chain(std::iter::repeat(">")));
    lines.map(|(line, mark)| format!("  {} {}\n", paint(DIM, mark), paint(BOLD, line.replace('\t', "    ")))).collect()
}

/// The question while it is one, and afterwards what was asked.
fn title(report: &Report) -> String {
    if let Some(line) = command_line(report, COMMAND_COLUMNS) {
        return line;
    }
    let ask = report.ask();
    if report.action.state == State::Proposed { ask } else { ask.strip_suffix('?').unwrap_or(&ask).to_owned() }
}

/// One line for each action.
pub(crate) fn table<'a>(reports: impl IntoIterator<Item = &'a Report>) -> String {
    let mut table = Table::with_headings(&["ID", "STATE", "WHEN", "RUN", "WHAT"]);
    for report in reports {
        let action = &report.action;
        table.row([
            (PLAIN, short(action.id()).to_owned()),
            (style_of(action.state), action.state.to_string()),
            (DIM, time::local(action.periods.wall(action.created))),
            (DIM, clip(&action.opened.run, 24)),
            (PLAIN, clip(&title(report), 72)),
            (
                WAITS,
                if action.server_restarted && action.state == State::Proposed { "server restarted" } else { "" }
                    .to_owned(),
            ),
            (
                WAITS,
                action.opened.observed.map(|reason| format!("`enforce` would stop it: {reason}")).unwrap_or_default(),
            ),
        ]);
    }
    table.render(0)
}

/// The state, the id and what it is about.
pub(crate) fn headline(report: &Report) -> String {
    let action = &report.action;
    let replayed =
        if report.replayed { paint(DIM, "  (recorded earlier; nothing was sent again)") } else { String::new() };
    let state = paint(style_of(action.state), action.state);
    format!("{state} {}  {}{replayed}\n", short(action.id()), paint(BOLD, title(report)))
}

pub(crate) fn diff(text: &str, indent: usize) -> String {
    block(text, indent, |line| match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => BOLD,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        [b'@', ..] => COMMAND,
        _ => PLAIN,
    })
}

/// An action that a command has just made or decided. With `whole`, all that is known of it.
pub(crate) fn action(report: &Report, whole: bool) -> String {
    let (action, opened, details) = (&report.action, &report.action.opened, &report.details);
    let waiting = action.state.is_waiting();
    let value = |raw: &Raw| {
        if whole || (waiting && details.diff.is_none()) { raw.to_string() } else { clip(raw.get(), BRIEF_COLUMNS) }
    };
    let link = |id: &Option<ActionId>| id.as_ref().map(|id| short(id).to_owned());
    let is_redo = opened.undoes.as_ref().is_some_and(|step| step.redo);
    let missing = action.approvals_missing();
    let late = |state| format!("it was settled as {state}, and the tool's answer has since shown otherwise");
    let (command, folder) = shell_command(report).unzip();
    let by_caller = opened.binding.by_caller;
    let facts = [
        (true, "why", report.why().filter(|_| action.state != State::Failed || details.result.is_none())),
        (true, "probed", Inquiry::of(details).map(|inquiry| format!("at {:.19}Z. {}", inquiry.at, inquiry.words()))),
        (true, "flagged", action.overrode.map(late)),
        (true, "observed", details.observed.as_ref().map(|why| format!("`enforce` would have stopped it: {why}"))),
        (whole, "id", Some(opened.id.to_string())),
        (whole || waiting, "tool", Some(format!("{} ({})", opened.tool, opened.tier))),
        (command.is_none() && (whole || waiting || report.edited), "args", details.args.as_ref().map(value)),
        (whole || waiting, "labels", details.labels.as_ref().map(Raw::to_string)),
        (whole || waiting, "folder", folder.map(|folder| folder.unwrap_or("the project's".to_owned()))),
        (action.is_doubtful, "note", Some(DOUBTFUL.to_owned())),
        (waiting, "to fill", details.slots.as_ref().map(Raw::to_string)),
        (whole || waiting, "input", details.answers.as_ref().map(value)),
        (whole || waiting, "before", details.before.as_ref().map(value)),
        (whole && !by_caller, "files", (!report.paths().is_empty()).then(|| report.paths().join(", "))),
        (whole, "caller", Some(opened.caller.clone())),
        (
            whole,
            "run",
            Some(
                opened.run.clone()
                    + if report.run_is_day() { " (a whole day's calls, not one conversation)" } else { "" },
            ),
        ),
        (whole, "created", Some(time::local(action.periods.wall(action.created)))),
        (waiting, "expires", action.waits.as_ref().map(|waits| time::local(action.periods.wall(waits.expires)))),
        (whole || waiting, "approvers", details.quorums.as_ref().map(pawl_core::Quorum::describe)),
        (whole || waiting, "approved by", (!action.approvers.is_empty()).then(|| action.approvers.join(", "))),
        (
            waiting,
            "needs",
            (missing > 1 || missing > 0 && !action.approvers.is_empty())
                .then(|| terminal::count(missing, "more approval")),
        ),
        (whole, "decided by", action.decided_by.clone().filter(|by| !action.approvers.contains(by))),
        (true, "earlier", link(&opened.earlier)),
        (true, "edit of", link(&opened.edits)),
        (true, "edited into", link(&action.successor)),
        (true, "repeat of", link(&opened.repeats)),
        (whole, "repeated as", link(&action.repeat)),
        (
            true,
            if is_redo { "redoes" } else { "undoes" },
            opened.undoes.as_ref().map(|step| short(&step.target).to_owned()),
        ),
        (true, "undo", action.snapshot_dropped.then(|| Reason::SnapshotDropped.sentence().to_owned())),
        (whole, "details", action.payloads.is_empty().then(|| "pruned".to_owned())),
    ];
    let mut table = Table::default();
    for (_, label, text) in facts.into_iter().filter(|(shown, ..)| *shown) {
        text.into_iter().for_each(|text| table.row([(DIM, label.to_owned()), (PLAIN, text)]));
    }
    let mut text = headline(report) + &table.render(2);
    let is_in_title = |command: &str| title(report).split_once("$ ").is_some_and(|(_, shown)| shown == command);
    if let Some(command) = command.filter(|command| (whole || waiting || report.edited) && !is_in_title(command)) {
        text = text + "\n" + &whole_command(&command);
    }
    if let Some(changes) = details.diff.as_ref().filter(|changes| (whole || waiting) && !changes.is_empty()) {
        text = text + "\n" + &diff(changes, 2);
    }
    if let Some(answer) = details.result.as_ref().map(result::text).filter(|answer| !answer.is_empty()) {
        text = text + if whole { "\n" } else { "" } + &block(&answer, 2, |_| PLAIN);
    }
    text
}

/// All that has happened to an action, a line for each.
pub(crate) fn timeline(entries: &[TimelineEntry]) -> String {
    let mut table = Table::default();
    for TimelineEntry { at, kind, by, text, link } in entries {
        let link = link.as_ref().map(|id| format!(" See {}.", short(id))).unwrap_or_default();
        let by = clip(by.as_deref().unwrap_or_default(), 24);
        table.row([(DIM, time::exact(*at)), (BOLD, kind.clone()), (PLAIN, by), (PLAIN, format!("{text}{link}"))]);
    }
    table.render(2)
}

/// What a person can do about an action in this state.
pub(crate) fn next(here: &Invocation, report: &Report) -> Vec<(String, &'static str)> {
    let (id, opened) = (short(report.action.id()), &report.action.opened);
    let command = |verb: &str, rest: &str| here.command(format!("{verb} {id} {rest}").trim_end());
    let changes = || vec![(command("diff", ""), "see what it changed"), (command("undo", ""), "put the project back")];
    match report.action.state {
        // The agent runs it, and Pawl can neither send it again nor ask how it went.
        State::Proposed if opened.binding.by_caller => {
            vec![(command("approve", ""), "let the agent run it, once"), (command("deny", ""), "refuse it")]
        }
        State::Approved if opened.binding.by_caller => vec![(command("deny", ""), "take the approval back")],
        State::Unknown if opened.binding.by_caller => vec![
            (command("resolve", "--done"), "if you find that it ran"),
            (command("resolve", "--unsent"), "if you are sure that it did not"),
            (command("resolve", "--abandon"), "if nobody can tell"),
        ],
        State::Started | State::Done | State::Failed if opened.binding.by_caller && report.has_undo() => changes(),
        state if opened.binding.by_caller && !matches!(state, State::Undone | State::Superseded) => {
            vec![(here.command("list"), "see every action")]
        }
        State::Proposed if report.details.slots.is_some() => {
            vec![(command("approve", "--args '{…}'"), "fill it in and run it"), (command("deny", ""), "refuse it")]
        }
        State::Proposed => vec![(command("approve", ""), "run it"), (command("deny", ""), "refuse it")],
        State::Approved if opened.binding.in_program => {
            vec![(command("show", ""), "see whether its program has run it"), (command("deny", ""), "refuse it")]
        }
        State::Approved if opened.binding.by_caller => vec![(command("deny", ""), "take the approval back")],
        State::Approved => vec![(command("approve", ""), "try again to run it"), (command("deny", ""), "refuse it")],
        State::Started => vec![(command("show", ""), "see how it ends")],
        State::Unknown => vec![
            (command("probe", ""), "ask the recipient, if its tool can"),
            (command("resolve", "--done"), "if you find that it took effect"),
            (command("resolve", "--unsent"), "if you are sure that it did not"),
            (command("resolve", "--abandon"), "if nobody can tell"),
        ],
        _ if opened.undoes.is_some() => Vec::new(),
        State::Done if report.has_undo() => vec![(command("undo", ""), "put it back")],
        State::Done if report.replayed => vec![(command("repeat", ""), "do it again on purpose")],
        State::Undone if !report.action.redone_by_repeat && report.has_undo() => {
            vec![(command("redo", ""), "redo it")]
        }
        State::Done | State::Undone | State::Denied => vec![(here.command("list"), "see every action")],
        State::Superseded => Vec::from_iter(
            report.action.successor.iter().map(|id| (here.command(&format!("show {}", short(id))), "see the edit")),
        ),
        _ => vec![(command("repeat", ""), "ask for it again")],
    }
}

/// The whole output for one action.
pub(crate) fn outcome(here: &Invocation, report: &Report) -> String {
    if here.json { terminal::json(report) + "\n" } else { action(report, false) + &terminal::next(&next(here, report)) }
}

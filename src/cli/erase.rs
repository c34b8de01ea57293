//! `erase`.

use std::io::Read;

use pawl_engine::Engine;
use pawl_engine::audit::{Erasure, Left, Needle};
use pawl_limits::audit::ERASED_TEXT_BYTES;

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, user};
use super::terminal::{count, escape};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The text, in any case and also as a part of a longer one. With -, it is read from standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    matching: String,
    /// List what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(here: &Invocation, Args { matching, dry_run }: Args) -> Result<Exit, Failure> {
    if matching.starts_with("--") {
        return Err(Failure::usage("--matching needs a text. Give one that begins with -- on standard input."));
    }
    let text = if matching == "-" { standard_input()? } else { matching };
    let needle = Needle::new(&text).map_err(|refusal| Failure::usage(refusal.why))?;
    let mut all = Erasure::default();
    for here in here.journals() {
        if !dry_run {
            pawl_engine::release_reserve(here.config()?.state_folder());
        }
        let erase = async |engine: &Engine| {
            engine.audit.erase(&needle, &user(), dry_run).await.map_err(|error| match dry_run {
                true => error.into(),
                false => Failure::usage(format!("The erasure is not complete, and must be run again: {error}")),
            })
        };
        add(&mut all, here.with_engine(erase).await?);
    }
    here.print(&all, || describe(&all, dry_run))?;
    Ok(if all.left.is_empty() || dry_run { Exit::Done } else { Exit::NotDone })
}

fn standard_input() -> Result<String, Failure> {
    let unreadable = |why: String| Failure::usage(format!("Standard input cannot be read: {why}."));
    let (mut bytes, room) = (Vec::new(), 4 * *ERASED_TEXT_BYTES.end() as u64);
    std::io::stdin().take(room).read_to_end(&mut bytes).map_err(|error| unreadable(error.to_string()))?;
    let text = pawl_text::decode(&bytes).map_err(|error| unreadable(error.to_string()))?;
    match text.trim().lines().count() {
        0 | 1 => Ok(text.to_string()),
        _ => Err(Failure::usage("Standard input has several lines. Erase one text at a time.")),
    }
}

fn add(all: &mut Erasure, more: Erasure) {
    all.actions.extend(more.actions);
    all.snapshots.extend(more.snapshots);
    all.runs.extend(more.runs);
    all.messages.extend(more.messages);
    all.left.extend(more.left);
    all.names.extend(more.names);
    all.refusals += more.refusals;
    all.notifications += more.notifications;
    all.snapshots_elsewhere += more.snapshots_elsewhere;
}

fn describe(erasure: &Erasure, dry_run: bool) -> String {
    let Erasure { actions, snapshots, runs, messages, refusals, notifications, left, names, snapshots_elsewhere } =
        erasure;
    let named = [
        ("action", actions.iter().map(|id| &id.0).collect::<Vec<_>>()),
        ("the snapshots of action", snapshots.iter().map(|id| &id.0).collect()),
        ("run", runs.iter().collect()),
        ("message", messages.iter().collect()),
    ];
    let mut gone: Vec<_> =
        named.iter().flat_map(|(kind, ids)| ids.iter().map(move |id| format!("{kind} {id}"))).collect();
    let counted = [(*refusals, "refusal"), (*notifications, "unsent notification")];
    gone.extend(counted.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)));
    let left: Vec<_> = left.iter().map(|Left { kind, id, why }| format!("{kind} {id}: {why}")).collect();
    let mut text = String::new();
    for (heading, lines) in [
        (if dry_run { "This would erase:" } else { "Erased:" }, &gone),
        ("These are left. See to them, and erase again:", &left),
        ("These names hold the text. They are in the chain, and cannot be erased:", names),
    ] {
        text.extend((!lines.is_empty()).then(|| format!("{heading}\n")));
        text.extend(lines.iter().map(|line| format!("  {}\n", escape(line))));
    }
    if text.is_empty() {
        text += "Nothing holds that text.\n";
    }
    if *snapshots_elsewhere > 0 {
        let actions = count(*snapshots_elsewhere, "action");
        text += &format!("The snapshots of {actions} are on other machines. Erase on each of those too.\n");
    }
    text
}

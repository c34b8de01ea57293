//! `status`. It starts no server.

use std::collections::BTreeMap;

use pawl_core::State;
use pawl_engine::{DiskUse, Engine};
use pawl_limits::audit::COUNTED_MAX;
use serde_json::json;

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::render::style_of;
use super::terminal::{self, BOLD, DIM, PLAIN, Table, count, paint, size};

pub(crate) async fn run(here: &Invocation) -> Result<Exit, Failure> {
    let look = async |engines: &[Engine]| {
        let (mut unsettled, mut disk) = (BTreeMap::<State, usize>::new(), engines[0].retention.disk_use().await?);
        let (mut undos, mut warnings) = (Vec::new(), Vec::new());
        for engine in engines {
            undos.extend(engine.undoer.waiting_for_programs().await?);
            warnings.extend(engine.actions.policy_difference().await?);
            engine.journal.sweep().await?;
            for (state, number) in engine.query.revision().await?.unsettled {
                *unsettled.entry(state).or_default() += number;
            }
        }
        for engine in &engines[1..] {
            disk = disk.plus(engine.retention.disk_use().await?);
        }
        Ok((unsettled, undos, disk, warnings))
    };
    let (unsettled, undos, disk, warnings) = here.with_engines(look).await?;
    let mut shown = json!({ "waiting": unsettled, "undos_waiting": undos, "disk": disk });
    warnings.iter().for_each(|warning| terminal::note(warning));
    if !warnings.is_empty() {
        shown["warnings"] = json!(warnings);
    }
    let (mut waiting, mut next) = (Table::default(), Vec::new());
    for (state, number) in unsettled.into_iter().filter(|(_, number)| *number > 0) {
        let (meaning, purpose) = match state {
            State::Proposed => ("needs your approval", "see what to approve or deny"),
            State::Approved => ("has not run yet", "see what has not run"),
            State::Started => ("is running", "see what is running"),
            _ => ("may or may not have taken effect", "see what to resolve"),
        };
        let number = format!("{number}{}", if number >= COUNTED_MAX { " or more" } else { "" });
        waiting.row([(PLAIN, number), (style_of(state), state.to_string()), (DIM, meaning.to_owned())]);
        next.push((here.command(&format!("list --state {state}")), purpose));
    }
    if let Some(first) = undos.first() {
        let meaning = "or redo waits for the program that has its tool".to_owned();
        waiting.row([(PLAIN, undos.len().to_string()), (terminal::WAITS, "undo".to_owned()), (DIM, meaning)]);
        next.push((
            here.command(&format!("show {}", super::render::short(first))),
            "see the first action that it is for",
        ));
    }
    let waiting = if next.is_empty() { "  Nothing waits.\n".to_owned() } else { waiting.render(2) };
    if disk.snapshots > 0 || disk.old_format_bytes > 0 {
        next.push((here.command("prune --before 7d --dry-run"), "see what pruning would free"));
    }
    let (first, second) = (paint(BOLD, "Waiting:"), paint(BOLD, "On disk:"));
    here.print(&shown, || format!("{first}\n{waiting}\n{second}\n{}{}", on_disk(&disk), terminal::next(&next)))?;
    Ok(Exit::Done)
}

fn on_disk(disk: &DiskUse) -> String {
    let oldest = disk.oldest_snapshot.as_ref().and_then(|time| time.get(..10));
    let snapshots = format!(
        "of {}{}; kept for {}, or up to {} in all",
        count(disk.snapshots, "action"),
        oldest.map(|day| format!(" since {day}")).unwrap_or_default(),
        count(disk.snapshot_days_max as usize, "day"),
        size(disk.snapshot_total_bytes_max),
    );
    let old = Some(disk.old_format_bytes).filter(|bytes| *bytes > 0);
    let mut table = Table::default();
    for (name, bytes, words) in [
        ("journal", disk.journal_bytes, "arguments and results stay until they are pruned"),
        ("snapshots", Some(disk.snapshot_bytes), &snapshots),
        ("old snapshots", old, "taken by an earlier release; they stay until they are pruned"),
    ] {
        bytes
            .iter()
            .for_each(|bytes| table.row([(PLAIN, name.to_owned()), (PLAIN, size(*bytes)), (DIM, words.to_owned())]));
    }
    table.render(2)
}

//! `check --against`.

use pawl_core::{Raw, Then};
use pawl_engine::{Engine, PastCall, Replayed, StoreAt};
use serde::Serialize;

use crate::cli::failure::{Exit, Failure};
use crate::cli::invocation::Invocation;
use crate::cli::reload::read_again;
use crate::cli::render::short;
use crate::cli::terminal::{BAD, DIM, GOOD, PLAIN, Table, WAITS, clip, count};
use crate::cli::time::When;

#[derive(Serialize)]
struct Report<'a> {
    changed: Vec<Changed<'a>>,
    checked: usize,
    unchecked: usize,
    partial: bool,
}

#[derive(Serialize)]
struct Changed<'a> {
    id: Option<&'a str>,
    was: Then,
    now: Then,
    /// A call that was refused has no id to show it by.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<&'a Raw>,
}

/// Holds the calls of each journal that is in use here against its present policy.
pub(crate) async fn replay(
    here: &Invocation,
    since: When,
    mut each: impl FnMut(&pawl_core::Policy, PastCall),
) -> Result<Replayed, Failure> {
    let mut all = Replayed::default();
    for here in here.journals() {
        // Other commands make do with the defaults if the hooks' rules cannot be read.
        let mut setup = read_again(&here.config()?)?.setup()?.setup;
        if matches!(&setup.store, StoreAt::Sqlite(file) if !file.exists() && !setup.expects_journal()) {
            continue;
        }
        // Opening records a raised epoch, and trying a policy out must revoke nothing.
        setup.policy.epoch = 0;
        let confirm = setup.confirm.clone();
        let engine = Engine::open(setup).await?;
        let replayed = async {
            if let Some(confirm) = confirm {
                let declared = engine.journal.remembered_tools().await?.into_iter().map(|tool| tool.name);
                confirm(declared.collect()).await.map_err(Failure::Usage)?;
            }
            Ok::<_, Failure>(
                engine
                    .actions
                    .replay(since.at(&engine.journal.clock().await?), &mut |call| each(engine.policy(), call))
                    .await?,
            )
        };
        let replayed = replayed.await;
        engine.close().await;
        let Replayed { checked, unchecked, partial } = replayed?;
        all = Replayed {
            checked: all.checked + checked,
            unchecked: all.unchecked + unchecked,
            partial: all.partial || partial,
        };
    }
    Ok(all)
}

pub(super) async fn run(here: &Invocation, since: When) -> Result<Exit, Failure> {
    let mut calls = Vec::new();
    let summary = replay(here, since, |_, call| calls.extend((call.was != call.now).then_some(call))).await?;
    let changed = calls.iter().map(|PastCall { action, tool, args, was, now, .. }| Changed {
        id: action.as_ref().map(|action| action.id().0.as_str()),
        was: *was,
        now: *now,
        tool: action.is_none().then_some(tool.as_str()),
        args: action.is_none().then_some(args),
    });
    let Replayed { checked, unchecked, partial } = summary;
    here.print(&Report { changed: changed.collect(), checked, unchecked, partial }, || render(&calls, summary))?;
    Ok(Exit::Done)
}

fn render(calls: &[PastCall], Replayed { checked, unchecked, partial }: Replayed) -> String {
    let word = |then| match then {
        Then::Allow => (GOOD, "allow".to_owned()),
        Then::Propose => (WAITS, "propose".to_owned()),
        Then::Deny => (BAD, "deny".to_owned()),
    };
    let mut table = Table::with_headings(&["ID", "WAS", "NOW", "CALL", "WHY"]);
    for call in calls {
        table.row([
            (PLAIN, call.action.as_ref().map_or("-", |action| short(action.id())).to_owned()),
            word(call.was),
            word(call.now),
            (PLAIN, clip(&format!("{} {}", call.tool, call.args), 60)),
            (DIM, call.stop.as_ref().map(|stop| clip(&stop.why, 80)).unwrap_or_default()),
        ]);
    }
    let mut text = if calls.is_empty() { String::new() } else { table.render(0) + "\n" };
    text += &format!("Of {}, {} would be decided otherwise. Nothing was sent.\n", count(checked, "call"), calls.len());
    if unchecked > 0 {
        text +=
            &format!("Not checked: {}, of which too little is on record for these rules.\n", count(unchecked, "call"));
    }
    if partial {
        text += "Only the newest calls were looked at.\n";
    }
    text
}

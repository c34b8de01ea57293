//! Workers that die, pause or stop.

use std::sync::Arc;
use std::time::Duration;

use pawl_core::{ActionId, Raw, Reason, State};
use pawl_engine::units::{LeasedMessage, RoundOutcome, Taken};
use pawl_engine::{Call, Caller, Engine, Error, Record, Reply};
use rustix::process::Signal;

use super::project::{Project, unit, until};

const LONG: Duration = Duration::from_secs(3600);

/// Takes the one unit that is due, once it is.
async fn take(engine: &Engine, lease: Duration) -> Taken {
    loop {
        if let Some(due) = engine.units.due_units(Arc::new(["clerk".to_owned()]), 8, true).await.unwrap().due.pop() {
            return engine.units.take_lease(due, lease).await.unwrap();
        }
        engine.journal.changed().await;
    }
}

async fn hold(engine: &Engine, lease: Duration) -> LeasedMessage {
    let Taken::Held(holding) = take(engine, lease).await else { panic!("the unit was not taken") };
    holding
}

async fn change(engine: &Engine, holding: &LeasedMessage, tool: &str, text: &str) -> Reply {
    let caller = Caller { fence: Some(holding.fence.clone()), ..Caller::new("clerk", "test") };
    engine.actions.call(Call::new(tool, Raw::of(&serde_json::json!({ "text": text })), caller)).await
}

/// Why a note under this lease is refused, if it is.
async fn note(engine: &Engine, holding: &LeasedMessage, text: &str) -> Option<Reason> {
    match change(engine, holding, "note", text).await {
        Reply::Refused(refusal) => Some(refusal.reason),
        _ => None,
    }
}

#[test]
fn nothing_starts_or_is_recorded_under_a_lease_that_is_lost() {
    let project = Project::new();
    project.send("a", "hello");
    project.with_engine(async |engine| {
        let old = hold(engine, Duration::from_micros(1)).await;
        assert_eq!(note(engine, &old, "after it ran out").await, Some(Reason::LeaseLost));
        assert!(!engine.units.renew_lease(&old.fence, LONG).await.unwrap());

        let new = hold(engine, LONG).await;
        assert_eq!(new.message.run(), old.message.run());
        assert_eq!(note(engine, &old, "after it was taken over").await, Some(Reason::LeaseLost));
        let record = Record::new("began", Raw::of(&()), None);
        assert!(engine.runs.record_run(&old.message.run(), 0, record, Some(old.fence.clone())).await.is_err());
        assert!(engine.units.end_round(&old, RoundOutcome::Handled { yields: false }, Vec::new()).await.is_err());
        assert!(!engine.units.release_lease(&old.fence).await.unwrap());
        assert_eq!(note(engine, &new, "by the holder").await, None);

        engine.units.end_round(&new, RoundOutcome::Handled { yields: false }, Vec::new()).await.unwrap();
        engine.units.send_message(&unit("a"), "later", None, "test").await.unwrap();
        hold(engine, LONG).await;
        assert_eq!(note(engine, &new, "after the unit was forgotten").await, Some(Reason::LeaseLost));
    });
    assert_eq!(project.recipient.texts("note"), ["by the holder"]);
}

#[test]
fn nothing_is_claimed_resent_or_withdrawn_under_a_lease_that_is_lost() {
    let project = Project::new();
    let config = project.text("pawl.toml");
    project.put("pawl.toml", config.replace("[tools.note]", "[tools.note]\nidempotent = '24h'"));
    let call = |tool, text: &str| {
        let ran = project.pawl_with(&[], &["call", tool, &format!(r#"{{"text": "{text}"}}"#), "--json"]);
        ActionId(ran.json()["id"].as_str().unwrap().into())
    };
    project.recipient.answer_with("note lost", 500);
    let (proposed, approved, unknown) = (call("pay", "later"), call("pay", "now"), call("note", "lost"));
    project.recipient.answer_with("note lost", 200);
    project.command(&["approve", &approved.0]).env("PAWL_KILL_AT", "before_intent").status().unwrap();
    project.send("a", "hello");
    project.with_engine(async |engine| {
        let states = async || {
            let reports = [&proposed, &approved, &unknown].map(|id| engine.journal.report(id));
            let reports = futures_util::future::try_join_all(reports).await.unwrap();
            Vec::from_iter(reports.iter().map(|report| report.action.state))
        };
        let (old, new) = (hold(engine, Duration::from_micros(1)).await, hold(engine, LONG).await);
        let lost = Some(&old.fence);
        for refused in
            [engine.actions.withdraw(&proposed, lost).await, engine.actions.run_approved(&approved, lost).await]
        {
            assert!(matches!(refused, Err(Error::Refused(refusal)) if refusal.reason == Reason::LeaseLost));
        }
        engine.actions.settle(&unknown, lost).await.unwrap();
        // The same call again would claim the one, and resend the other.
        change(engine, &old, "pay", "now").await;
        change(engine, &old, "note", "lost").await;
        assert_eq!(states().await, [State::Proposed, State::Approved, State::Unknown]);
        assert_eq!((project.recipient.texts("pay").len(), project.recipient.texts("note").len()), (0, 1));

        let held = Some(&new.fence);
        engine.actions.withdraw(&proposed, held).await.unwrap();
        engine.actions.run_approved(&approved, held).await.unwrap();
        engine.actions.settle(&unknown, held).await.unwrap();
        assert_eq!(states().await, [State::Stale, State::Done, State::Done]);
    });
    assert_eq!((project.recipient.texts("pay").len(), project.recipient.texts("note").len()), (1, 2));
}

#[test]
fn of_those_who_see_a_unit_due_one_gets_it() {
    let project = Project::new();
    project.send("a", "hello");
    project.with_engine(async |one| {
        let other = project.engine().await;
        let due = one.units.due_units(Arc::new(["clerk".to_owned()]), 8, true).await.unwrap().due.remove(0);
        let tries = [one, &other].repeat(4).into_iter().map(|engine| engine.units.take_lease(due.clone(), LONG));
        let taken = futures_util::future::try_join_all(tries).await.unwrap();
        assert_eq!(taken.iter().filter(|taken| matches!(taken, Taken::Held(_))).count(), 1);
        other.close().await;
    });
}

#[test]
fn a_send_that_races_a_release_always_leaves_the_unit_to_somebody() {
    let project = Project::new();
    project.send("a", "0");
    project.with_engine(async |holder| {
        let (sender, unit) = (project.engine().await, unit("a"));
        for number in 1..=40 {
            let (holding, text) = (hold(holder, LONG).await, number.to_string());
            assert_eq!(holding.message.text, (number - 1).to_string());
            let end = holder.units.end_round(&holding, RoundOutcome::Handled { yields: true }, Vec::new());
            let (ended, sent) = tokio::join!(end, sender.units.send_message(&unit, &text, None, "test"));
            assert!(ended.is_ok() && sent.is_ok());
            assert_eq!(holder.units.due_units(Arc::new(["clerk".to_owned()]), 8, false).await.unwrap().due.len(), 1);
        }
        sender.close().await;
    });
}

#[test]
fn a_paused_worker_that_wakes_up_changes_nothing() {
    let project = Project::new();
    project.recipient.hold("look first");
    project.send("a", "first");
    project.send("a", "second");
    let paused = project.worker(&["--lease", "4s"]);
    project.recipient.wait_for("look first");
    project.pause(&paused);
    project.recipient.release();
    assert_eq!(project.drain(&[])["handled"], 2);

    paused.signal(Signal::CONT);
    paused.wait_to_say("lease lost");
    assert_eq!(paused.stop()["handled"], 0);
    assert_eq!(project.recipient.texts("note"), ["first", "second"]);
    project.assert_all_handled();
}

#[test]
fn heartbeats_keep_a_lease_past_its_length() {
    let project = Project::new();
    project.recipient.hold("look slow");
    project.send("a", "slow");
    let workers = [(); 2].map(|()| project.worker(&["--lease", "8s"]));
    project.recipient.wait_for("look slow");
    std::thread::sleep(Duration::from_secs(10));
    project.recipient.release();
    project.recipient.wait_for("note slow");
    assert_eq!(project.recipient.texts("look"), ["slow"]);
    workers.into_iter().for_each(|worker| _ = worker.stop());
}

#[test]
fn a_worker_killed_at_any_step_is_followed_by_one_that_repeats_nothing() {
    let points =
        ["run_recorded:1", "run_recorded:2", "before_intent", "run_answered:3", "round_ended", "round_ended:2"];
    for point in points {
        let project = Project::new();
        project.send_all(["first", "second"].map(|text| ("a".to_owned(), text.to_owned())));
        let mut command = project.command(&["worker", ".", "--until-idle", "--lease", "1h"]);
        command.env("PAWL_KILL_AT", point);
        assert_eq!(project.spawn(command).wait(), None, "{point}");
        project.drain(&[]);
        assert_eq!(project.recipient.texts("look"), ["first", "second"], "{point}");
        assert_eq!(project.recipient.texts("note"), ["first", "second"], "{point}");
        project.assert_all_handled();
    }
}

#[test]
fn a_change_in_flight_at_a_kill_is_unknown_and_holds_its_unit_until_it_is_settled() {
    let project = Project::new();
    project.recipient.hold("note first");
    project.send("a", "first");
    project.send("a", "second");
    let killed = project.worker(&[]);
    project.recipient.wait_for("note first");
    drop(killed);
    project.recipient.release();
    project.drain(&[]);
    assert_eq!(project.messages(), ["waiting first", "queued second"]);

    project.pawl(&["resolve", &project.action("unknown"), "--done"]);
    assert_eq!(project.drain(&[])["handled"], 2);
    assert_eq!(project.recipient.texts("note"), ["first", "second"]);
}

#[test]
fn a_worker_that_is_stopped_gives_its_unit_back_and_records_the_change_in_flight() {
    let project = Project::new();
    project.recipient.hold("note first");
    project.send("a", "first");
    let worker = project.worker(&["--lease", "1h"]);
    project.recipient.wait_for("note first");
    worker.signal(Signal::TERM);
    until(|| project.messages() == ["queued first"]);
    project.recipient.release();
    worker.finish();
    project.action("done");
    project.drain(&[]);
    assert_eq!(project.recipient.texts("note"), ["first"]);
    project.assert_all_handled();
}

#[test]
fn a_message_that_outlasts_ten_holders_is_set_aside() {
    let project = Project::new();
    project.send("a", "deadly");
    project.send("a", "harmless");
    project.with_engine(async |engine| {
        for _ in 0..10 {
            hold(engine, Duration::from_micros(1)).await;
        }
    });
    assert_eq!(project.drain(&[])["set_aside"], 1);
    assert_eq!(project.messages(), ["set_aside deadly"]);
    assert_eq!(project.recipient.texts("note"), ["harmless"]);
}

#[test]
fn a_worker_whose_epoch_is_past_ends_and_spoils_no_message() {
    let project = Project::new();
    project.put("old.toml", project.text("pawl.toml"));
    let mut old = project.worker(&["--config", "old.toml"]);
    old.wait_to_say("working");
    project.set("epoch = 2");
    project.send("a", "hello");
    assert_eq!(old.wait(), Some(1));
    assert!(old.log().contains("epoch 2"));
    assert_eq!(project.drain(&[])["handled"], 1);
}

//! Undo by calls: it checks for later work first, and never calls a partial undo complete.

use pawl_core::Reason::*;
use pawl_core::State::*;
use pawl_engine::{Resolution, Selection, UndoOutcome};

use super::rig::*;

const VOID: &str =
    "[tools.refund]\ntier = 'reversible'\nundo = { call = 'void', args = \"{'receipt': result.receipt}\" }\n";
const TWO_STEPS: &str = r#"
[tools.get_order]
tier = "read"
[tools.set_title]
tier = "reversible"
before = { call = "get_order", args = "{'id': args.id}" }
undo = [{ call = "void", args = "{'receipt': 1}" }, { call = "set_title", args = "{'id': args.id, 'title': before.title}" }]
"#;

#[tokio::test]
async fn a_run_is_undone_newest_first_and_a_dry_run_says_so_beforehand() {
    for versions in [false, true] {
        let (project, pawl) = start("").await;
        if versions {
            project.shop.count_versions();
        }
        for name in ["A", "B", "C"] {
            pawl.send("set_title", title(name)).await.is(Done);
        }
        let preview = pawl.undo_run(true).await;
        assert_left(&preview, &[None; 3]);
        assert_has(preview.actions[0].undo.calls[0].args.get(), "\"B\"");
        assert_eq!(project.shop.effects("set_title").len(), 3);
        for _ in 0..2 {
            assert_left(&pawl.undo_run(false).await, &[None; 3]);
        }
        assert_eq!((project.shop.effects("set_title").len(), project.shop.title().unwrap().as_str()), (6, "untitled"));
        pawl.assert_verifies().await;
    }
}

#[tokio::test]
async fn a_span_of_time_is_undone_by_when_actions_started() {
    let (project, pawl) = start(&rule("set_title", "args.id == 'o1'", "propose")).await;
    let early = pawl.send("set_title", json!({"id": "o2", "title": "A"})).await.is(Done);
    let waited = pawl.send("set_title", title("B")).await.is(Proposed);
    let since = pawl.journal.clock().await.unwrap().now;
    pawl.approved(&waited).await.is(Done);
    assert_left(&pawl.undo_with(Selection::Since(since), false, false).await, &[None]);
    assert_eq!((pawl.state(&early).await, project.shop.title().unwrap().as_str()), (Done, "untitled"));
}

#[tokio::test]
async fn later_work_is_a_conflict_until_forced() {
    let (project, pawl) = start("").await;
    let id = pawl.send("set_title", title("A")).await.is(Done);
    project.shop.retitle(Some("theirs"));
    assert_left(&pawl.undone(&id).await, &[Some(UndoConflict)]);
    project.shop.fault(Fault::Decline);
    assert_left(&pawl.forced(&id).await, &[Some(UndoFailed)]);
    assert_left(&pawl.undone(&id).await, &[Some(UndoConflict)]);
    assert_eq!(project.shop.title().unwrap(), "theirs");
    assert_left(&pawl.forced(&id).await, &[None]);
    assert_eq!((pawl.state(&id).await, project.shop.title().unwrap().as_str()), (pawl_core::State::Undone, "untitled"));
}

#[tokio::test]
async fn the_undo_is_the_one_worked_out_when_the_action_ran() {
    let (project, pawl) = start(VOID).await;
    let id = pawl.send("refund", small()).await.is(Done);
    let later = project.start(&rule("void", "true", "deny")).await;
    let (one, other) = tokio::join!(later.undone(&id), pawl.undone(&id));
    assert!(one.complete && other.complete);
    assert_eq!(project.shop.effects("void"), [r#"{"receipt":1}"#]);
}

#[tokio::test]
async fn whatever_may_have_had_an_effect_keeps_it_from_being_complete() {
    let (project, pawl) = start(SMALL_REFUNDS).await;
    pawl.send("set_title", title("A")).await.is(Done);
    for (n, fault) in [Fault::None, Fault::Error, Fault::Lose, Fault::Unreachable].into_iter().enumerate() {
        project.shop.fault(fault);
        pawl.send("refund", json!({"id": "o1", "amount": n})).await;
    }
    pawl.send("refund", large()).await.is(Proposed);
    assert_left(&pawl.undo_run(false).await, &[Some(Unsettled), Some(NoUndo), Some(NoUndo), None]);
    assert_eq!(project.shop.title().unwrap(), "untitled");
}

#[tokio::test]
async fn a_failed_action_is_undone_if_it_changed_its_target() {
    for (fault, outcome, sent) in [(Fault::Error, UndoOutcome::Undone, 2), (Fault::Decline, UndoOutcome::NoEffect, 0)] {
        let (project, pawl) = start("").await;
        project.shop.fault(fault);
        let undo = pawl.undone(&pawl.send("set_title", title("A")).await.is(Failed)).await;
        assert_eq!(
            (undo.complete, undo.actions[0].undo.outcome, project.shop.effects("set_title").len()),
            (true, outcome, sent)
        );
    }
}

#[tokio::test]
async fn an_action_whose_end_was_not_seen_needs_force_or_has_no_undo() {
    let (project, pawl) = start(VOID).await;
    let mut ids = Vec::new();
    for (tool, args) in [("set_title", title("A")), ("refund", small())] {
        project.shop.fault(Fault::Break);
        ids.push(pawl.send(tool, args).await.is(Unknown));
        pawl.actions.resolve(&ids[ids.len() - 1], "ana", Resolution::Done).await.unwrap();
    }
    assert_left(&pawl.undo_run(false).await, &[Some(NoUndo), Some(UndoConflict)]);
    assert_left(&pawl.forced(&ids[0]).await, &[None]);
}

#[tokio::test]
async fn a_failed_undo_goes_on_from_its_step_and_still_looks_for_later_work() {
    let project = Project::new();
    let pawl = project.start_with(TWO_STEPS).await;
    let id = pawl.send("set_title", title("A")).await.is(Done);
    [Fault::None, Fault::Decline].into_iter().for_each(|fault| project.shop.fault(fault));
    assert_left(&pawl.undone(&id).await, &[Some(UndoFailed)]);
    project.shop.retitle(Some("theirs"));
    assert_left(&pawl.undone(&id).await, &[Some(UndoConflict)]);
    project.shop.retitle(Some("A"));
    assert_left(&pawl.undone(&id).await, &[None]);
    assert_eq!((project.shop.effects("void").len(), project.shop.title().unwrap().as_str()), (1, "untitled"));
}

#[tokio::test]
async fn what_others_write_while_an_undo_fails_is_later_work() {
    for (fault, left, title_left) in
        [(Fault::DeclineAsOthersWrite, Some(UndoConflict), "theirs"), (Fault::Error, None, "untitled")]
    {
        let (project, pawl) = start("").await;
        project.shop.count_versions();
        let id = pawl.send("set_title", title("A")).await.is(Done);
        project.shop.fault(fault);
        assert_left(&pawl.undone(&id).await, &[Some(UndoFailed)]);
        assert_left(&pawl.undone(&id).await, &[left]);
        assert_eq!(project.shop.title().unwrap(), title_left);
    }
}

#[tokio::test]
async fn what_others_write_while_an_action_fails_is_not_undone_with_it() {
    let (project, pawl) = start("").await;
    project.shop.fault(Fault::DeclineAsOthersWrite);
    let id = pawl.send("set_title", title("A")).await.is(Failed);
    assert_left(&pawl.undo_run(false).await, &[Some(UndoConflict)]);
    assert_eq!(project.shop.title().unwrap(), "theirs");
    assert_left(&pawl.forced(&id).await, &[None]);
    assert_eq!(project.shop.title().unwrap(), "untitled");
}

#[tokio::test]
async fn a_forced_undo_of_a_failed_action_is_sent_once_and_leaves_what_others_wrote_beside_it() {
    let (project, pawl) = start("").await;
    project.shop.keep_notes();
    project.shop.fault(Fault::DeclineAsOthersNote);
    let id = pawl.send("set_title", title("A")).await.is(Failed);
    assert_left(&pawl.undone(&id).await, &[Some(UndoConflict)]);
    for _ in 0..2 {
        assert_left(&pawl.forced(&id).await, &[None]);
    }
    assert_eq!((pawl.state(&id).await, project.shop.effects("set_title").len()), (pawl_core::State::Undone, 1));
}

#[tokio::test]
async fn a_failed_action_that_met_other_work_can_be_got_past_once_that_has_gone() {
    let (project, pawl) = start("").await;
    project.shop.fault(Fault::DeclineAsOthersWrite);
    let id = pawl.send("set_title", title("A")).await.is(Failed);
    project.shop.retitle(Some("untitled"));
    assert_left(&pawl.forced(&id).await, &[None]);
    assert_eq!((pawl.state(&id).await, project.shop.title().unwrap().as_str()), (pawl_core::State::Undone, "untitled"));
}

#[tokio::test]
async fn what_others_write_during_a_step_that_is_done_is_later_work_for_the_rest() {
    let project = Project::new();
    let pawl = project.start_with(TWO_STEPS).await;
    let id = pawl.send("set_title", title("A")).await.is(Done);
    [Fault::OthersWrite, Fault::Decline].into_iter().for_each(|fault| project.shop.fault(fault));
    assert_left(&pawl.undone(&id).await, &[Some(UndoFailed)]);
    assert_left(&pawl.undone(&id).await, &[Some(UndoConflict)]);
    assert_eq!(project.shop.title().unwrap(), "theirs");
}

#[tokio::test]
async fn an_undo_in_doubt_is_not_sent_again_and_stops_older_ones() {
    for (resolution, left) in [(Resolution::Done, None), (Resolution::Abandon, Some(UndoConflict))] {
        let (project, pawl) = start(VOID).await;
        pawl.send("set_title", title("A")).await.is(Done);
        pawl.send("refund", small()).await.is(Done);
        project.shop.fault(Fault::Break);
        for _ in 0..2 {
            assert_left(&pawl.undo_run(false).await, &[Some(Unsettled), Some(Unsettled)]);
        }
        let step = pawl.query.list(Default::default(), 1).await.unwrap().pop().unwrap().action.opened.id;
        pawl.actions.resolve(&step, "ana", resolution).await.unwrap();
        assert_left(&pawl.undo_run(false).await, &[left, None]);
        assert_eq!(project.shop.effects("void").len(), 1);
        pawl.assert_verifies().await;
    }
}

#[tokio::test]
async fn a_retry_that_came_to_nothing_does_not_hide_an_abandoned_undo() {
    let (project, pawl) = start(VOID).await;
    let id = pawl.send("refund", small()).await.is(Done);
    project.shop.fault(Fault::Break);
    assert_left(&pawl.undone(&id).await, &[Some(Unsettled)]);
    let step = pawl.query.list(Default::default(), 1).await.unwrap().pop().unwrap().action.opened.id;
    pawl.actions.resolve(&step, "ana", Resolution::Abandon).await.unwrap();
    project.shop.fault(Fault::Unreachable);
    assert_left(&pawl.forced(&id).await, &[Some(UndoFailed)]);
    assert_left(&pawl.undone(&id).await, &[Some(UndoConflict)]);
    assert_eq!(project.shop.effects("void").len(), 1);
}

#[tokio::test]
async fn a_deleted_record_can_be_put_back() {
    let delete = "[tools.delete_order]\ntier = 'reversible'\nbefore = { call = 'get_order', args = \"{'id': args.id}\" }\n\
                  undo = { call = 'set_title', args = \"{'id': args.id, 'title': before.title}\" }";
    let (project, pawl) = start(delete).await;
    assert_left(&pawl.undone(&pawl.send("delete_order", json!({"id": "o1"})).await.is(Done)).await, &[None]);
    assert_eq!(project.shop.title().unwrap(), "untitled");
}

#[tokio::test]
async fn an_undo_that_was_answered_with_success_and_did_not_take_is_not_complete() {
    let (project, pawl) = start("").await;
    project.shop.count_versions();
    let id = pawl.send("set_title", title("A")).await.is(Done);
    project.shop.fault(Fault::Pretend);
    let undo = pawl.undone(&id).await;
    assert_left(&undo, &[Some(UndoFailed)]);
    assert_has(
        &undo.actions[0].undo.refusal.as_ref().unwrap().why,
        "`title` in what `get_order` reads has not gone back",
    );
    assert_eq!(pawl.state(&id).await, Done);
    assert_left(&pawl.undone(&id).await, &[None]);
    assert_eq!((pawl.state(&id).await, project.shop.title().unwrap().as_str()), (pawl_core::State::Undone, "untitled"));
    pawl.assert_verifies().await;
}

#[tokio::test]
async fn an_undo_is_not_sent_again_while_an_identical_call_may_be_why_it_does_not_show() {
    let (project, pawl) = start("").await;
    let id = pawl.send("set_title", title("A")).await.is(Done);
    pawl.send("set_title", json!({"id": "o2", "title": "B"})).await.is(Done);
    [Fault::Lose, Fault::Pretend].into_iter().for_each(|fault| project.shop.fault(fault));
    pawl.send("set_title", title("A")).await.is(Unknown);
    for _ in 0..2 {
        assert_left(&pawl.undone(&id).await, &[Some(UndoFailed)]);
    }
    assert_eq!(project.shop.effects("set_title").len(), 2);
}

#[tokio::test]
async fn an_undo_that_shows_late_is_not_sent_again_and_nor_is_one_of_several_steps() {
    let project = Project::new();
    let pawl = project.start_with(TWO_STEPS).await;
    let id = pawl.send("set_title", title("A")).await.is(Done);
    [Fault::None, Fault::Pretend].into_iter().for_each(|fault| project.shop.fault(fault));
    for _ in 0..2 {
        assert_left(&pawl.undone(&id).await, &[Some(UndoFailed)]);
    }
    project.shop.retitle(Some("untitled"));
    assert_left(&pawl.forced(&id).await, &[None]);
    assert_eq!((project.shop.effects("void").len(), project.shop.effects("set_title").len()), (1, 1));
}

#[tokio::test]
async fn a_persons_word_that_a_step_is_done_does_not_make_its_target_undone() {
    let (project, pawl) = start("").await;
    let id = pawl.send("set_title", title("A")).await.is(Done);
    project.shop.fault(Fault::Lose);
    assert_left(&pawl.undone(&id).await, &[Some(Unsettled)]);
    let step = pawl.query.list(Default::default(), 1).await.unwrap().pop().unwrap().action.opened.id;
    pawl.actions.resolve(&step, "ana", Resolution::Done).await.unwrap();
    assert_left(&pawl.undone(&id).await, &[Some(UndoFailed)]);
    assert_eq!((pawl.state(&id).await, project.shop.title().unwrap().as_str()), (Done, "A"));
    project.shop.retitle(Some("untitled"));
    assert_left(&pawl.undone(&id).await, &[None]);
    assert_eq!(project.shop.effects("set_title").len(), 1);
}

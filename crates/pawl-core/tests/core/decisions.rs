//! Each decision on an action's way, as a table of facts and verdicts.

use std::time::Duration;

use pawl_core::Reason::*;
use pawl_core::State::{Undone, *};
use pawl_core::admit::{self, Admission, Facts};
use pawl_core::gate::Decision;
use pawl_core::identity::{Earlier, Match};
use pawl_core::settle::{Answer, ask, settle};
use pawl_core::undo::{self, LaterWork, Record, Values};
use pawl_core::{Action, Binding, Digest, Event, Grantor, Mode, Policy, Probed, Settler, State, Time, claim, recover};

use crate::life::opened;

fn action(id: &str, state: State) -> Action {
    Action { state, ..opened(id, u8::from(state.is_waiting() || !state.may_have_had_effect())) }
}

fn earlier(action: Action) -> Earlier {
    Earlier { content: action.opened.content, key: None, action, own: true, moved: false, changed_since: false }
}

/// Decides on a call that a rule allows, beside one earlier action, and gives the verdict in words.
fn verdict(mode: Mode, found: Match, twin: State, decide: impl Fn(&Facts<'_>) -> Admission) -> String {
    let (policy, earlier) = (Policy { mode, ..Policy::default() }, [earlier(action("twin", twin))]);
    let decision = Decision::Grant(Grantor::Rule);
    let facts =
        Facts { policy: &policy, caller: "agent", decision: &decision, observed: None, earlier: &earlier, found };
    let new = match decide(&facts) {
        Admission::Earlier(action) => return format!("as {}", action.id()),
        Admission::Refused(refusal) => return format!("refused {}", refusal.reason),
        Admission::New(new) => new.under_mode(),
    };
    match (new.decision, new.observed) {
        (Decision::Grant(Grantor::Observe), Some(observed)) => format!("observed {}", observed.reason),
        (Decision::Grant(_), _) => "runs".into(),
        (Decision::Propose { why, approvals }, _) => format!("needs {approvals} for {}", why.reason),
        (Decision::Refuse(why), _) => format!("refused {}", why.reason),
    }
}

#[test]
fn a_call_is_admitted_by_its_match_and_the_mode() {
    for (found, enforced, observed) in [
        (Match::New, "runs", "runs"),
        (Match::Held(0), "as twin", "as twin"),
        (Match::Join(0), "as twin", "as twin"),
        (Match::Replay(0), "as twin", "as twin"),
        (Match::Recent(0), "as twin", "observed repeated"),
        (Match::KeyConflict(0), "refused key_conflict", "observed key_conflict"),
        (Match::OthersKey, "refused key_conflict", "refused key_conflict"),
        (Match::Ask(0, DoneBefore), "needs 1 for done_before", "observed done_before"),
        (Match::Ask(0, HeldByUnknown), "needs 1 for held_by_unknown", "needs 1 for held_by_unknown"),
    ] {
        let verdicts = [Mode::Enforce, Mode::Observe].map(|mode| verdict(mode, found, Done, admit::call));
        assert_eq!(verdicts, [enforced, observed], "{found:?}");
    }
}

#[test]
fn an_action_is_repeated_once_and_only_when_all_like_it_are_settled() {
    let mut by_a_person = action("again", Done);
    by_a_person.opened.caller = "ana".into();
    for (repeated, repeat, twin, expected) in [
        (Done, None, Done, "runs"),
        (Denied, None, Done, "needs 1 for denied_by_person"),
        (Unknown, None, Done, "refused not_repeatable"),
        (Done, None, Started, "refused not_repeatable"),
        (Done, Some((action("again", Done), false)), Done, "as again"),
        (Done, Some((action("again", Proposed), true)), Done, "as again"),
        (Done, Some((action("again", Done), true)), Done, "refused not_repeatable"),
        (Done, Some((by_a_person, false)), Done, "refused not_repeatable"),
    ] {
        let decide = |facts: &Facts<'_>| admit::repeat(facts, &action("first", repeated), repeat.clone());
        assert_eq!(verdict(Mode::Enforce, Match::New, twin, decide), expected, "{repeated} beside {twin}");
    }
}

#[test]
fn an_edit_is_a_proposal_unless_it_doubles_another_action() {
    let mut showing_twin = opened("first", 1);
    showing_twin.opened.earlier = Some(action("twin", Done).opened.id);
    for (original, found, expected) in [
        (opened("first", 1), Match::New, "needs 1 for needs_approval"),
        (opened("first", 2), Match::Ask(0, KeyReused), "needs 2 for needs_approval"),
        (showing_twin, Match::Ask(0, DoneBefore), "needs 1 for needs_approval"),
        (opened("first", 1), Match::Ask(0, DoneBefore), "refused repeated"),
        (opened("first", 1), Match::Held(0), "refused held_by_unknown"),
        (opened("first", 1), Match::Join(0), "refused repeated"),
        (opened("first", 1), Match::Recent(0), "refused repeated"),
        (action("first", Denied), Match::New, "as first"),
        (action("first", Done), Match::New, "refused wrong_state"),
    ] {
        for mode in [Mode::Enforce, Mode::Observe] {
            let edit = |facts: &Facts<'_>| admit::edit(facts, &original, &"ana".into(), &Default::default());
            assert_eq!(verdict(mode, found, Done, edit), expected, "{found:?}");
        }
    }
}

#[test]
fn an_approval_is_bound_to_the_tool_and_the_target() {
    let (then, other) = (Binding::default(), Some(Digest([1; 32])));
    let (read, files) = (Binding { before: other, ..then.clone() }, Binding { files: other, ..then.clone() });
    let tool = Binding { tool: Digest([1; 32]), ..then.clone() };
    for (now, same_read, same_paths, drift) in [
        (&then, true, true, None),
        (&tool, false, false, Some(DefinitionDrift)),
        (&read, true, false, Some(TargetChanged)),
        (&read, false, true, None),
        (&files, false, true, Some(TargetChanged)),
        (&files, true, false, None),
    ] {
        assert_eq!(admit::drift(&then, now, same_read, same_paths), drift);
    }
    assert_eq!([&then, &read, &files].map(|now| claim::check_target(&then, now).is_ok()), [true, false, false]);
}

#[test]
fn a_claim_stops_for_a_twin_that_has_run_since_or_may_have() {
    for (state, changed, obstacle) in [
        (Started, 0, Some(HeldByUnknown)),
        (Unknown, 0, Some(HeldByUnknown)),
        (Done, 1, Some(Repeated)),
        (Done, 0, None),
        (Failed, 1, None),
        (Proposed, 1, None),
    ] {
        let twin = earlier(Action { changed: Time(changed), ..action("twin", state) });
        assert_eq!(claim::obstacle(&action("a", Approved), &[twin]).map(|it| it.reason), obstacle, "{state}");
    }
}

#[test]
fn a_refused_claim_makes_the_action_stale_only_for_a_lasting_cause() {
    for (reason, alone, beside_its_proposer) in [
        (DeniedByRule, Some(DeniedByRule), Some(DeniedByRule)),
        (OutsideRoot, Some(TargetChanged), Some(TargetChanged)),
        (UnknownTool, Some(DefinitionDrift), None),
        (ToolUnavailable, None, None),
        (BeforeFailed, None, None),
        (HeldByUnknown, None, None),
    ] {
        assert_eq!([false, true].map(|live| claim::stale_reason(reason, live)), [alone, beside_its_proposer]);
    }
}

#[test]
fn only_success_settles_an_action_that_was_sent_more_than_once() {
    let sent = action("a", Started);
    let mut resent = sent.clone();
    resent.attempt.as_mut().unwrap().deadline = Time(200);
    for (now, answer, is_late, is_resend, expected) in [
        (sent.clone(), Failed, false, false, Some((Failed, Settler::Answer))),
        (sent.clone(), Failed, false, true, Some((Unknown, Settler::Answer))),
        (sent.clone(), Done, false, true, Some((Done, Settler::Answer))),
        (action("a", Unknown), Failed, true, false, Some((Failed, Settler::LateAnswer))),
        (action("a", Unknown), Failed, true, true, None),
        (action("a", Abandoned), Done, true, false, Some((Done, Settler::LateAnswer))),
        (action("a", Abandoned), Unsent, true, false, None),
        (action("a", Done), Failed, true, false, None),
        (resent.clone(), Failed, true, false, None),
        (resent, Done, true, false, Some((Done, Settler::LateAnswer))),
    ] {
        let settled = settle(&now, &sent, Answer { state: answer, reason: None, files: None, is_late, is_resend });
        let expected = expected.map(|(state, by)| {
            let reason =
                if by == Settler::LateAnswer { Some(LateAnswer) } else { (state == Unknown).then_some(NoAnswer) };
            Event::Settled { state, reason, by, files: None }
        });
        assert_eq!(settled.map(|it| it.event), expected, "{answer} for one that is {}", now.state);
    }
}

#[test]
fn a_request_for_input_makes_a_proposal_only_of_an_action_that_still_waits_for_its_answer() {
    let (sent, waits) = (action("a", Started), opened("b", 1).waits.unwrap());
    let by_two = Action { waits: opened("a", 2).waits, approvers: vec!["ana".into(), "ben".into()], ..sent.clone() };
    for (mut now, is_late, expected) in [
        (sent.clone(), false, (Proposed, 1)),
        (by_two, false, (Proposed, 2)),
        (action("a", Unknown), true, (Unsent, 0)),
        (action("a", Abandoned), true, (Abandoned, 0)),
    ] {
        let answer = Answer { state: Unsent, reason: Some(InputRequired), files: None, is_late, is_resend: false };
        if let Some(settlement) = ask(&now, &sent, answer, waits.clone()) {
            now.apply(&settlement.event, Time(1), None).unwrap();
            assert!(now.spends().is_empty());
        }
        assert_eq!((now.state, now.approvals_missing()), expected);
    }
}

#[test]
fn a_rival_has_the_same_probe_and_may_have_run_meanwhile() {
    let probing = |id, state, question, changed| {
        let mut action = Action { state, changed: Time(changed), ..opened(id, 0) };
        let probed = Probed { question: Digest([question; 32]), clear: true, found: false };
        action.attempt.as_mut().unwrap().probed = Some(probed);
        action
    };
    for (other, is_rival) in [
        (probing("b", Unknown, 0, 0), true),
        (probing("b", Abandoned, 0, 0), true),
        (probing("b", Done, 0, 10), true),
        (probing("b", Done, 0, 9), false),
        (probing("b", Unsent, 0, 10), false),
        (probing("b", Unknown, 1, 10), false),
        (probing("a", Unknown, 0, 10), false),
    ] {
        assert_eq!(recover::is_rival(&probing("a", Unknown, 0, 0), &other, Time(10)), is_rival, "{other:?}");
    }
}

#[test]
fn a_resend_must_arrive_while_the_recipient_remembers_its_key() {
    let [timeout, window] = [10, 100].map(Duration::from_micros);
    for (state, epoch, now, may) in
        [(Unknown, 1, 90, true), (Unknown, 1, 91, false), (Unknown, 2, 0, false), (Done, 1, 0, false)]
    {
        assert_eq!(recover::may_resend(&action("a", state), epoch, Time(now), timeout, window), may);
    }
}

#[test]
fn only_a_settled_action_with_an_undo_on_record_is_undone() {
    for (state, record, expected) in [
        (Done, Record::Undo, Ok(true)),
        (Abandoned, Record::Undo, Ok(true)),
        (Unsent, Record::Pruned, Ok(false)),
        (Proposed, Record::Undo, Err(WrongState)),
        (Unknown, Record::Undo, Err(Unsettled)),
        (Done, Record::Pruned, Err(Pruned)),
        (Failed, Record::Nothing, Err(NoUndo)),
    ] {
        assert_eq!(undo::may_need_undo(&action("a", state), record).map_err(|it| it.reason), expected, "{state}");
    }
}

#[test]
fn later_work_is_what_neither_the_action_nor_its_undo_has_left() {
    let (restamped, half) = (["new, v3".to_owned()], ["half".to_owned()]);
    let at = |now| Values { before: Some("old"), after: Some("new"), now, restored: &restamped, ..Values::default() };
    let resumed = |now| Values { after_steps: Some(&half), has_done_step: true, ..at(now) };
    for (values, expected) in [
        (at("new"), LaterWork::None),
        (at("new, v3"), LaterWork::None),
        (at("theirs"), LaterWork::Found),
        (at("old"), LaterWork::Found),
        (Values { after: None, ..at("new") }, LaterWork::Unknown),
        (resumed("half"), LaterWork::None),
        (resumed("old"), LaterWork::None),
        (resumed("new"), LaterWork::Found),
    ] {
        assert_eq!(undo::later_work(&values), expected, "{}", values.now);
    }
    let paths = [(true, false, false), (false, true, true), (false, true, false), (false, false, true)];
    assert_eq!(
        paths.map(|(left, before, resumed)| undo::path_has_later_work(left, before, resumed)),
        [false, false, true, true]
    );
}

#[test]
fn a_redo_is_stopped_by_a_twin_that_ran_after_the_undo() {
    let undone = Action { changed: Time(5), ..action("first", Undone) };
    for (state, started, repeats, stops) in [
        (Done, 6, None, true),
        (Abandoned, 6, None, true),
        (Done, 6, Some("failed"), true),
        (Done, 6, Some("first"), false),
        (Done, 4, None, false),
        (Undone, 6, None, false),
    ] {
        let mut twin = Action { started: Some(Time(started)), ..action("twin", state) };
        twin.opened.repeats = repeats.map(|id| action(id, Done).opened.id);
        let twins = [twin, action("failed", Failed), undone.clone()];
        assert_eq!(undo::made_again(&undone, &twins).is_some(), stops, "{state} as a repeat of {repeats:?}");
    }
}

#[test]
fn a_step_is_sent_again_only_if_it_had_no_effect_or_is_forced() {
    let sent = |forced| {
        State::ALL.into_iter().filter(move |state| state.may_have_had_effect() && undo::may_send_step(*state, forced))
    };
    assert_eq!(Vec::from_iter(sent(false)), [Failed, Undone]);
    assert_eq!(Vec::from_iter(sent(true)), [Failed, Abandoned, Undone]);
}

//! Whose a change is, and what becomes of a call that is not reported.

use std::time::Duration;

use pawl_core::watch::Author::*;
use pawl_core::watch::Phase::*;
use pawl_core::watch::{Change, Claim, author, claimant};
use pawl_core::{Action, Event, Reason, State, Tier, Time, identity};
use pawl_limits::coding::{OWN_CHANGE_WINDOW, WATCH_TIME_MAX};

use crate::life::opened;

#[test]
fn a_change_goes_to_the_call_that_most_likely_made_it() {
    let (command, edit) = (|phase| Claim { phase, is_edit: false }, |phase| Claim { phase, is_edit: true });
    for (claims, wanted) in [
        (vec![command(Closed)], None),
        (vec![command(Running), command(Running)], Some(1)),
        (vec![command(Reporting), command(Running)], Some(0)),
        (vec![edit(Running), command(Reporting)], Some(0)),
        (vec![command(Running), edit(Overtaken)], Some(0)),
        (vec![edit(Overtaken), command(Overtaken)], Some(0)),
        (vec![command(Enclosing), command(Background), command(Overtaken)], Some(1)),
    ] {
        assert_eq!(claimant(claims.iter().copied().enumerate()), wanted, "{claims:?}");
    }
}

#[test]
fn the_longer_a_call_has_been_silent_the_less_is_taken_for_its_own() {
    let second = Duration::from_secs(1);
    let [soon, later, much_later] = [OWN_CHANGE_WINDOW, OWN_CHANGE_WINDOW + second, WATCH_TIME_MAX + second];
    let after =
        |time| Change { at: Time(0) + time, is_deletion: false, is_named: false, names_all: false, is_unlikely: false };
    let named = Change { is_named: true, ..after(later) };
    for (phase, is_edit, change, wanted) in [
        (Reporting, false, after(much_later), Call),
        (Enclosing, false, after(much_later), Call),
        (Running, false, after(soon), Call),
        (Running, false, after(later), CallOrPerson),
        (Running, false, named, CallOrPerson),
        (Running, false, Change { is_deletion: true, ..named }, Call),
        (Running, false, after(much_later), Person),
        (Background, false, after(soon), Call),
        (Background, false, after(later), CallOrPerson),
        (Background, false, named, Call),
        (Background, false, Change { names_all: true, ..named }, CallOrPerson),
        (Reporting, false, Change { is_unlikely: true, ..named }, CallOrPerson),
        (Lingering, false, after(soon), CallOrPerson),
        (Lingering, false, named, Call),
        (Overtaken, false, after(soon), CallOrPerson),
        (Overtaken, true, after(soon), Call),
        (Overtaken, true, after(later), CallOrPerson),
        (Closed, false, after(soon), Person),
    ] {
        assert_eq!(author(Claim { phase, is_edit }, Time(0), change), wanted, "{phase:?} {change:?}");
    }
}

#[test]
fn a_call_that_is_not_reported_is_unknown_only_if_no_snapshot_shows_what_it_did() {
    for (tier, wanted) in
        [(Tier::Reversible, State::Done), (Tier::External, State::Unknown), (Tier::Irreversible, State::Unknown)]
    {
        let mut action: Action = opened("a", 0);
        (action.opened.tier, action.opened.binding.by_caller) = (tier, true);
        let deadline = action.attempt.as_ref().unwrap().deadline;
        assert_eq!(action.lapse(deadline, 1, true), None);
        assert_eq!(identity::bears_on_same_call(&action), wanted == State::Unknown);
        let event: Event = action.lapse(Time(deadline.0 + 1), 1, true).unwrap();
        action.apply(&event, deadline, None).unwrap();
        assert_eq!((action.state, action.reason), (wanted, Some(Reason::NotReported)));
        assert_eq!(identity::bears_on_same_call(&action), wanted == State::Unknown);
    }
}

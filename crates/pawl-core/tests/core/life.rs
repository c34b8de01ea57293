//! The state machine, held against the design's diagram under any sequence of events.

use pawl_core::State::*;
use pawl_core::{
    Action, ActionId, Attempt, Digest, Event, Grantor, Opened, Owner, Reason, Settler, State, Tier, Time, Waits,
};
use proptest::prelude::*;
use proptest::sample::select;

const ARROWS: &[(State, &[State])] = &[
    (Proposed, &[Approved, Denied, Expired, Superseded, Stale]),
    (Approved, &[Started, Denied, Expired, Superseded, Stale]),
    (Started, &[Done, Failed, Unsent, Unknown]),
    (Unknown, &[Done, Failed, Unsent, Abandoned, Started]),
    (Unsent, &[Done, Failed]),
    (Abandoned, &[Done, Failed, Undone]),
    (Done, &[Undone]),
    (Failed, &[Undone]),
];

fn attempt(grantor: Grantor) -> Attempt {
    Attempt { grantor, owner: Owner("p".into()), deadline: Time(100), charges: Vec::new(), probed: None }
}

/// A new action that needs this many approvals.
pub(crate) fn opened(id: &str, approvals: u8) -> Action {
    let opened = Box::new(Opened {
        id: ActionId(id.into()),
        run: "r".into(),
        connection: "c".into(),
        tool: "t".into(),
        tier: Tier::Irreversible,
        caller: "agent".into(),
        content: Digest::default(),
        key: None,
        labels: None,
        epoch: 1,
        binding: Default::default(),
        address: None,
        earlier: None,
        repeats: None,
        edits: None,
        undoes: None,
        observed: None,
    });
    let waits = Waits { approvals, expires: Time(50), proposer: Owner("p".into()) };
    let event = match approvals {
        0 => Event::Granted { opened, attempt: attempt(Grantor::Rule) },
        _ => Event::Proposed { opened, waits, reason: Reason::NeedsApproval },
    };
    Action::open(&event, Time(0), None).unwrap()
}

fn event() -> impl Strategy<Value = Event> {
    let (state, id) = (|| select(&State::ALL[..]), || ActionId("other".into()));
    let settler = select(vec![
        Settler::Answer,
        Settler::LateAnswer,
        Settler::Silence,
        Settler::Probe,
        Settler::Person("ana".into()),
    ]);
    prop_oneof![
        4 => select(&["ana", "bo"][..]).prop_map(|by| Event::Approved { by: by.into(), account: None, is_declared: false }),
        4 => select(&[Grantor::Tier, Grantor::Rule, Grantor::Person][..]).prop_map(|by| Event::Started(attempt(by))),
        1 => state().prop_map(|state| Event::Closed { state, reason: Reason::Edited, by: None }),
        20 => (state(), settler).prop_map(|(state, by)| Event::Settled { state, reason: None, by, files: None }),
        3 => select(vec![
            Event::Resent { owner: Owner("q".into()), deadline: Time(200) },
            Event::Superseded { successor: id(), by: "ana".into() },
            Event::Undone { undo: id(), by: "ana".into() },
            Event::Repeated { repeat: id() },
            Event::HandedOver,
        ]),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_sequence_of_events_leaves_the_diagram(approvals in 0..3_u8, events in prop::collection::vec(event(), 0..80)) {
        let mut action = opened("a", approvals);
        let (mut grants, mut repeats) = (usize::from(approvals == 0), 0);
        for event in &events {
            let before = action.clone();
            if action.apply(event, Time(1), None).is_err() {
                prop_assert_eq!(&action, &before);
                continue;
            }
            let (from, to) = (before.state, action.state);
            prop_assert!(from == to || ARROWS.iter().any(|(tail, heads)| *tail == from && heads.contains(&to)), "{from} to {to}");
            prop_assert_eq!(action.version, before.version + 1);
            if matches!(event, Event::Started(_)) {
                grants += 1;
                prop_assert!(action.approvers.len() == usize::from(approvals) && action.approvers.first() != action.approvers.get(1));
            }
            if let (Unsent | Abandoned, Done | Failed) = (from, to) {
                let late = matches!(event, Event::Settled { by: Settler::LateAnswer, .. });
                prop_assert!(late && action.overrode == Some(from));
            }
            repeats += usize::from(matches!(event, Event::Repeated { .. }));
            prop_assert!(grants <= 1 && repeats <= 1 && (grants == 1 || !to.may_have_had_effect()));
        }
        prop_assert_eq!(serde_json::from_str::<Action>(&serde_json::to_string(&action).unwrap()).unwrap(), action);
    }

    #[test]
    fn what_lapses_is_always_legal_and_never_says_that_nothing_happened(
        approvals in 0..3_u8, events in prop::collection::vec(event(), 0..8), now in 0..9_000_000_i64, epoch in 1..3_u64, alive: bool,
    ) {
        let mut action = opened("a", approvals);
        events.iter().for_each(|event| _ = action.apply(event, Time(1), None));
        let from = action.state;
        match action.lapse(Time(now), epoch, alive) {
            Some(event) => {
                prop_assert!(action.apply(&event, Time(now), None).is_ok());
                prop_assert_eq!(action.state == Unknown, from == Started);
            }
            None => prop_assert!(from != Started || alive),
        }
    }
}

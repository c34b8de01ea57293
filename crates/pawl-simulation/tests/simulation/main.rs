#![cfg(test)]

use std::collections::BTreeSet;

use pawl_simulation::{Run, run};

const QUICK_SEEDS: u64 = 100;

/// What the quick set must meet, so that it cannot pass by doing nothing.
const REACHED: &[&str] = &[
    "fault: answer is late",
    "fault: answer is lost",
    "fault: approval arrives twice",
    "fault: client cancels",
    "fault: clock set back",
    "fault: clock set forward",
    "fault: commit fails",
    "fault: commit is ambiguous",
    "fault: crash after a commit",
    "fault: crash after sending",
    "fault: crash after the effect",
    "fault: crash before a commit",
    "fault: crash before sending",
    "fault: crash in a read",
    "fault: epoch is raised",
    "fault: process stalls after a commit",
    "fault: reply is lost",
    "fault: request is answered a second time",
    "fault: request is late",
    "fault: request is lost",
    "fault: tool fails after its effect",
    "fault: transaction runs twice",
    "refused: denied_by_rule",
    "refused: key_conflict",
    "refused: over_budget",
    "state: abandoned, resolved_by_person",
    "state: denied, denied_by_person",
    "state: done",
    "state: done, found_by_probe",
    "state: done, late_answer",
    "state: expired, nobody_answered",
    "state: proposed, done_before",
    "state: proposed, same_as_another_caller",
    "state: stale, policy_epoch_revoked",
    "state: stale, target_changed",
    "state: superseded, edited",
    "state: undone",
    "state: unknown, process_died",
    "state: unknown, timed_out",
    "state: unsent, not_sent",
    "told: done, and not run again",
    "undo: complete",
    "undo: partial",
];

fn run_alone(seed: u64) -> Run {
    run(seed, tempfile::tempdir().unwrap().path()).unwrap()
}

#[test]
fn the_promises_hold_under_every_kind_of_fault() {
    let half = |first: u64| {
        move || {
            let mut reached = BTreeSet::new();
            for seed in (first..QUICK_SEEDS).step_by(2) {
                let run = run_alone(seed);
                assert_eq!(run.violations, [], "for the trace: cargo run -p pawl-simulation {seed}");
                reached.extend(run.reached());
            }
            reached
        }
    };
    let threads = [0, 1].map(|first| std::thread::spawn(half(first)));
    let reached: BTreeSet<_> = threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
    let missed: Vec<_> = REACHED.iter().filter(|kind| !reached.contains(**kind)).collect();
    assert!(missed.is_empty(), "no seed met {missed:?}");
}

/// These meet rare orders of undos, edits and late answers, for as long as the engine draws the same numbers.
#[test]
fn the_promises_hold_for_seeds_that_once_broke_them() {
    for seed in [200, 935, 1147, 1883, 2980, 4702, 13620, 17972, 29874, 35013, 40294, 41665, 70767] {
        assert_eq!(run_alone(seed).violations, [], "for the trace: cargo run -p pawl-simulation {seed}");
    }
}

#[test]
fn a_seed_replays_exactly_and_no_two_are_alike() {
    let trace = |seed| run_alone(seed).trace().collect::<Vec<_>>();
    let traces: BTreeSet<_> = (0..8).map(|seed| (trace(seed), seed)).collect();
    assert_eq!(traces.iter().map(|(trace, _)| trace).collect::<BTreeSet<_>>().len(), 8);
    for (first, seed) in traces {
        assert!(first == trace(seed), "seed {seed} ran differently the second time");
    }
}

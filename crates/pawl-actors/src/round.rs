//! What a round's outcome means for its message.

use pawl_agent::Outcome;
use pawl_core::{ActionId, Reason, State};
use pawl_engine::units::{Failure, RoundOutcome};

use crate::Options;
use crate::limits::BACKOFF_MAX;

/// What a round came to.
pub(crate) struct Round {
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub why: Option<String>,
    /// Its run's actions, oldest first.
    pub actions: Vec<(ActionId, State)>,
}

impl Round {
    /// A round that a fault in the agent kept from ending.
    pub(crate) fn crashed(why: String) -> Self {
        Self { outcome: Outcome::Error, reason: None, why: Some(why), actions: Vec::new() }
    }

    /// What becomes of a message that has failed `failures` times before.
    pub(crate) fn next_state(&self, failures: u32, yields: bool, options: &Options) -> RoundOutcome {
        let chosen = matches!(
            self.reason,
            Some(Reason::SkippedByAgent | Reason::DeniedByPerson | Reason::Undone | Reason::Withdrawn)
        );
        // The same run would get the same recorded outcome, and a new one would send the change again.
        let is_final = matches!(self.reason, Some(Reason::ToolError | Reason::ResolvedByPerson))
            && self.actions.last().is_some_and(|(_, state)| matches!(state, State::Failed | State::Abandoned));
        // While the journal refuses changes, every message would use up its attempts in turn.
        let has_attempts =
            failures.saturating_add(1) < options.attempts || self.reason == Some(Reason::JournalUnavailable);
        match self.outcome {
            Outcome::Applied | Outcome::Silent => RoundOutcome::Handled { yields },
            Outcome::Skipped if chosen => RoundOutcome::Handled { yields },
            Outcome::Waiting | Outcome::Unknown => RoundOutcome::Waits,
            Outcome::Error if !is_final && has_attempts => {
                let doubled = options.backoff.saturating_mul(2_u32.saturating_pow(failures));
                let passing = matches!(
                    self.reason,
                    Some(
                        Reason::ModelUnavailable | Reason::ToolUnavailable | Reason::JournalUnavailable | Reason::Busy
                    )
                );
                RoundOutcome::Fails(Failure {
                    pause: doubled.min(BACKOFF_MAX.max(options.backoff)),
                    is_recorded: !passing,
                })
            }
            _ => RoundOutcome::SetAside,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn next_state(outcome: Outcome, reason: Reason, last: Option<State>, failures: u32) -> RoundOutcome {
        let actions = last.map(|state| (ActionId("a".into()), state)).into_iter().collect();
        let options = Options { attempts: 100, ..Options::default() };
        Round { outcome, reason: Some(reason), why: None, actions }.next_state(failures, false, &options)
    }

    #[test]
    fn the_pause_doubles_up_to_its_bound_and_the_last_attempt_sets_aside() {
        let pause = |failures| match next_state(Outcome::Error, Reason::ModelUnavailable, None, failures) {
            RoundOutcome::Fails(Failure { pause, is_recorded: false }) => Some(pause),
            _ => None,
        };
        let seconds = |count| Some(Duration::from_secs(count));
        assert_eq!([0, 1, 2, 98, 99].map(pause), [seconds(1), seconds(2), seconds(4), Some(BACKOFF_MAX), None]);
    }

    #[test]
    fn no_message_is_set_aside_for_the_journals_sake() {
        assert!(matches!(next_state(Outcome::Error, Reason::JournalUnavailable, None, 500), RoundOutcome::Fails(_)));
    }

    #[test]
    fn only_a_choice_makes_a_skipped_message_handled() {
        assert!(matches!(next_state(Outcome::Skipped, Reason::DeniedByPerson, None, 0), RoundOutcome::Handled { .. }));
        assert!(matches!(next_state(Outcome::Skipped, Reason::DeniedByRule, None, 0), RoundOutcome::SetAside));
        assert!(matches!(next_state(Outcome::Skipped, Reason::ProposalCap, None, 0), RoundOutcome::SetAside));
    }

    #[test]
    fn a_change_that_may_have_had_an_effect_is_not_tried_again_and_an_unsent_one_is() {
        let resolved = |state| next_state(Outcome::Error, Reason::ResolvedByPerson, Some(state), 0);
        assert!(matches!(resolved(State::Abandoned), RoundOutcome::SetAside));
        assert!(matches!(resolved(State::Unsent), RoundOutcome::Fails(_)));
        assert!(matches!(
            next_state(Outcome::Error, Reason::ToolError, Some(State::Failed), 0),
            RoundOutcome::SetAside
        ));
    }
}

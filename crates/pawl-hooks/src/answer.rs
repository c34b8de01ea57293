//! Answers, in the form that each agent honours.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Agent;
use crate::agents::{self, Moment};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Pawl has no objection. The agent's own checks still apply.
    Pass,
    /// Ask the person, with this reason. Only for an event that says `can_ask`.
    Ask(String),
    /// Stop the call, and tell the model this.
    Deny(String),
}

/// What the hook prints, and how it exits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub stdout: String,
    pub stderr: String,
    pub exit_code: u8,
}

impl Answer {
    fn printing(json: &Value) -> Self {
        Self { stdout: format!("{json}\n"), ..Self::default() }
    }
}

impl Agent {
    /// The answer to a `Kind::Before`. Every other event gets `Verdict::Pass`.
    pub fn answer(self, verdict: &Verdict) -> Answer {
        let (decision, reason) = match verdict {
            // An explicit "allow" would skip the agent's own approval.
            Verdict::Pass => return Answer::default(),
            Verdict::Ask(reason) if self == Self::Claude => ("ask", reason),
            // Codex runs a call that it is told to ask about, and Gemini may exit.
            Verdict::Ask(reason) | Verdict::Deny(reason) => ("deny", reason),
        };
        let nested =
            json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason});
        Answer::printing(&match self {
            Self::Claude | Self::Codex => json!({"hookSpecificOutput": nested}),
            // With Claude Code's form too, so that the call is stopped even if the one was taken for the other.
            Self::Copilot => {
                json!({"permissionDecision": decision, "permissionDecisionReason": reason, "hookSpecificOutput": nested})
            }
            Self::Gemini | Self::Opencode => json!({"decision": decision, "reason": reason}),
        })
    }

    /// Pawl itself failed before a call: stops that call. Where the event is not known, use [`Agent::failure_of`].
    pub fn failure(self, why: &str) -> Answer {
        let reason = format!("Pawl could not check this call, so it was stopped: {why}");
        match self {
            // Copilot stops the call on any failure, but tells the model why only for a denial.
            Self::Copilot => Answer { stderr: format!("{reason}\n"), ..self.answer(&Verdict::Deny(reason)) },
            _ => Answer { stdout: String::new(), stderr: format!("{reason}\n"), exit_code: 2 },
        }
    }

    /// Pawl itself failed on this payload, which need not be valid. A call that has not run yet is stopped. Any other
    /// event gets only a warning, since status 2 at the end of a turn would make the agent carry on for ever.
    pub fn failure_of(self, payload: &[u8], why: &str) -> Answer {
        match agents::identify(self, payload) {
            Some((sender, Moment::Before)) => sender.failure(why),
            Some(_) => {
                Answer { stdout: String::new(), stderr: format!("Pawl could not record this: {why}\n"), exit_code: 1 }
            }
            None => self.failure(why),
        }
    }
}

//! A reply as commands and routes print it.

use pawl_core::{Raw, Reason, result};
use serde::Serialize;

use super::Actions;
use crate::gate::Call;
use crate::report::Reply;
use crate::tools::Outcome;

/// A read or a refusal in the shape of an action. It has no id, since nothing was recorded.
#[derive(Serialize)]
struct Unrecorded<'a> {
    run: &'a str,
    tool: &'a str,
    args: Raw,
    state: &'a str,
    reason: Option<Reason>,
    result: Option<Raw>,
    replayed: bool,
    caller: &'a str,
    decided_by: Option<()>,
    why: Option<String>,
}

impl Actions {
    /// The reply to `call` as the action that commands and routes print, with secrets masked.
    pub fn show_reply(&self, call: &Call, reply: &Reply) -> Raw {
        let mut masker = self.journal.masker_for(&call.tool, &call.args.to_json());
        let (state, reason, result, why) = match reply {
            Reply::Action(report) => return Raw::of(report),
            Reply::Refused(refusal) => ("refused", Some(refusal.reason), None, Some(refusal.why.clone())),
            Reply::Read(Outcome::Done(result)) => ("done", None, Some(result), None),
            Reply::Read(Outcome::Failed(result)) => {
                ("failed", Some(Reason::ToolError), Some(result), Some(result::text(result)))
            }
            Reply::Read(Outcome::Rejected(error)) => ("failed", Some(Reason::ToolError), None, Some(error.to_string())),
            Reply::Read(Outcome::InputRequired(asked)) => {
                ("failed", Some(Reason::InputRequired), None, Some(asked.question.clone()))
            }
            Reply::Read(Outcome::Unsent(why) | Outcome::Unknown(why)) => {
                ("failed", Some(Reason::ToolUnavailable), None, Some(why.clone()))
            }
        };
        result.iter().for_each(|result| masker.learn(&result::value(result)));
        Raw::of(&Unrecorded {
            run: call.run.as_deref().unwrap_or(&call.caller.connection),
            tool: &call.tool,
            args: masker.raw(&call.args),
            state,
            reason,
            result: result.map(|result| masker.raw(result)),
            replayed: false,
            caller: &call.caller.name,
            decided_by: None,
            why: why.map(|why| masker.text(&why)),
        })
    }
}

//! Copilot CLI. Its own payloads do not name their event. To the hooks in Claude Code's settings it sends Claude Code's
//! names for fields and tools, but its own for arguments.

use super::{Call, Format, Moment, named_moment};
use crate::object::Object;
use crate::{Outcome, Tool, tools};

pub(super) struct Copilot;

/// Whether a payload for Claude Code's hooks came from Copilot.
pub(super) fn sent(payload: &Object<'_>) -> bool {
    payload.has("timestamp") && !payload.has("permission_mode") && !payload.has("tool_use_id")
}

impl Format for Copilot {
    fn moment(&self, payload: &Object<'_>) -> Result<Moment, String> {
        if payload.has("hook_event_name") {
            named_moment(payload)
        } else if payload.has("toolName") || payload.has("toolArgs") {
            Ok(if payload.has("toolResult") || payload.has("error") { Moment::After } else { Moment::Before })
        } else if payload.has("stopReason") || payload.has("prompt") {
            Ok(Moment::TurnEnded)
        } else if payload.has("reason") {
            Ok(Moment::ConversationEnded)
        } else {
            Err("`toolName` is missing".into())
        }
    }

    fn conversation(&self, payload: &Object<'_>) -> Result<String, String> {
        payload.name(payload.either(&["sessionId", "session_id"]))
    }

    fn call(&self, payload: &Object<'_>) -> Result<Call, String> {
        let name = payload.name(payload.either(&["toolName", "tool_name"]))?;
        Ok(Call::new(None, name, payload, payload.either(&["toolArgs", "tool_input"])))
    }

    fn tool(&self, call: &Call, _: &Object<'_>) -> Result<Option<Tool>, String> {
        match call.name.as_str() {
            "bash" | "Bash" => tools::shell(&call.args()?, None, false),
            "create" | "edit" | "Write" | "Edit" => tools::write(&call.args()?, "path"),
            "view" | "Read" => tools::read(&call.args()?, "path"),
            "web_fetch" | "WebFetch" => tools::fetch(&call.args()?),
            name => return Ok(tools::other(name, "pawl-")),
        }
        .map(Some)
    }

    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome {
        let result = payload.object(payload.either(&["toolResult", "tool_result"]));
        let text = result.text(result.either(&["textResultForLlm", "text_result_for_llm"])).unwrap_or_default();
        match (tool, tools::number_after(&text, "with exit code ")) {
            _ if payload.has("error") => Outcome::Failed { exit_code: None },
            (Tool::Shell { .. }, Some(code)) => Outcome::of_exit_code(code),
            _ => Outcome::Done,
        }
    }
}

//! Claude Code.

use super::{Call, Format};
use crate::object::Object;
use crate::{Outcome, Tool, Variables, tools};

pub(super) struct Claude;

const HARMLESS: &[&str] = &["Agent", "AskUserQuestion", "Task", "TodoWrite", "WebSearch"];

impl Format for Claude {
    fn tool(&self, call: &Call, _: &Object<'_>) -> Result<Option<Tool>, String> {
        match call.name.as_str() {
            "Bash" => call.args().and_then(|args| tools::shell(&args, None, args.is_true("run_in_background"))),
            "Write" | "Edit" | "MultiEdit" => tools::write(&call.args()?, "file_path"),
            "NotebookEdit" => tools::write(&call.args()?, "notebook_path"),
            "Read" => tools::read(&call.args()?, "file_path"),
            "Grep" | "Glob" => tools::search(&call.args()?, "path"),
            "WebFetch" => tools::fetch(&call.args()?),
            name if HARMLESS.contains(&name) => return Ok(None),
            name => return Ok(tools::other(name, "mcp__pawl__")),
        }
        .map(Some)
    }

    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome {
        if let Some(error) = payload.text("error") {
            let first_line = error.lines().next().unwrap_or_default();
            Outcome::Failed { exit_code: tools::number_after(first_line, "Exit code ") }
        } else if matches!(tool, Tool::Shell { background: true, .. })
            || payload.object("tool_response").has("backgroundTaskId")
        {
            Outcome::Running
        } else {
            Outcome::Done
        }
    }
}

pub(super) fn can_ask(payload: &Object<'_>, variable: Variables<'_>) -> bool {
    variable("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry == "cli")
        && matches!(payload.text("permission_mode").as_deref(), Some("default" | "acceptEdits"))
        && !payload.has("agent_id")
}

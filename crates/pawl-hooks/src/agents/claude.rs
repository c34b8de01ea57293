//! Claude Code.

use super::{Call, Format};
use crate::object::Object;
use crate::{Outcome, Tool, Variables, tools};

pub(super) struct Claude;

/// Tools that change no file. Those that start a subagent are among them, since its calls come one by one.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "Agent", "AskUserQuestion", "BashOutput", "CronList", "EnterPlanMode", "ExitPlanMode", "KillShell", "LSP",
    "ListAgents", "ListMcpResourcesTool", "ProposeGoal", "PushNotification", "ReadMcpResourceDirTool",
    "ReadMcpResourceTool", "ReadNotifications", "RefreshMcpTools", "ReportFindings", "ScheduleWakeup", "SendMessage",
    "Skill", "StructuredOutput", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate",
    "TodoWrite", "ToolSearch", "WebSearch", "Workflow",
];

impl Format for Claude {
    fn started_in(&self, payload: &Object<'_>, variable: Variables<'_>) -> Option<String> {
        variable("CLAUDE_PROJECT_DIR").filter(|_| set_the_variables(payload, variable) != Some(false))
    }

    /// In `auto` mode a model may answer the prompt. A subagent's prompt works, but a refusal leaves no certain evidence.
    fn can_ask(&self, payload: &Object<'_>, variable: Variables<'_>) -> bool {
        let mode = payload.text("permission_mode");
        set_the_variables(payload, variable) == Some(true)
            && variable("CLAUDE_CODE_ENTRYPOINT").as_deref() == Some("cli")
            && variable("CLAUDE_CODE_SESSION_ATTENDED").as_deref() == Some("1")
            && matches!(mode.as_deref(), Some("default" | "acceptEdits" | "plan" | "bypassPermissions"))
            && !payload.has("agent_id")
    }

    fn tool(&self, call: &Call, _: &Object<'_>) -> Result<Option<Tool>, String> {
        match call.name.as_str() {
            "Bash" | "PowerShell" => {
                call.args().and_then(|args| tools::shell(&args, None, args.is_true("run_in_background")))
            }
            "Monitor" => match call.args()? {
                args if args.has("ws") && !args.has("command") => tools::fetch(&args.object("ws")),
                args => tools::shell(&args, None, true),
            },
            "Write" | "Edit" | "MultiEdit" => tools::write(&call.args()?, "file_path"),
            "NotebookEdit" => tools::write(&call.args()?, "notebook_path"),
            "Read" => tools::read(&call.args()?, "file_path"),
            "NotebookRead" => tools::read(&call.args()?, "notebook_path"),
            "Grep" | "LS" => tools::search(&call.args()?, "path"),
            "Glob" => tools::glob(&call.args()?, "path"),
            "WebFetch" => tools::fetch(&call.args()?),
            name if HARMLESS.contains(&name) => return Ok(None),
            name => return Ok(tools::other(name, "mcp__pawl__")),
        }
        .map(Some)
    }

    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome {
        let response = payload.object("tool_response");
        if payload.text("hook_event_name").is_some_and(|event| event == "PostToolUseFailure") {
            let error = payload.text("error").unwrap_or_default();
            Outcome::Failed { exit_code: error.lines().next().and_then(|line| tools::number_after(line, "Exit code ")) }
        } else if matches!(tool, Tool::Shell { background: true, .. }) || response.has("backgroundTaskId") {
            Outcome::Running
        } else if response.is_true("interrupted") {
            Outcome::Failed { exit_code: None }
        } else {
            Outcome::Done
        }
    }
}

/// Whether the variables are from the session that sent this, and not inherited from another. Older versions do not tell.
fn set_the_variables(payload: &Object<'_>, variable: Variables<'_>) -> Option<bool> {
    variable("CLAUDE_CODE_SESSION_ID").map(|session| Some(session) == payload.text("session_id"))
}

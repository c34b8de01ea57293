//! Codex.

use std::path::PathBuf;

use super::{Call, Format};
use crate::object::Object;
use crate::{Outcome, Tool, Variables, patch, tools};

pub(super) struct Codex;

#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "close_agent", "create_goal", "followup_task", "get_goal", "list_agent_models", "list_agents",
    "list_mcp_resource_templates", "list_mcp_resources", "read_mcp_resource", "request_permissions",
    "request_user_input", "resume_agent", "send_input", "send_message", "spawn_agent", "tool_search", "update_goal",
    "update_plan", "wait_agent", "web_search",
];

impl Format for Codex {
    /// The payload's `cwd` is the command's own folder, but Codex starts the hook in the session's. A payload whose
    /// transcript is not on this machine did not come from a running Codex, so the hook's folder says nothing about it.
    fn started_in(&self, payload: &Object<'_>, variable: Variables<'_>) -> Option<String> {
        let is_live = match payload.path("transcript_path") {
            Ok(transcript) => transcript.is_file(),
            // A session that is not recorded has a null there.
            Err(_) => payload.has("turn_id") && payload.keys().any(|key| key == "transcript_path"),
        };
        variable("PWD").filter(|_| is_live)
    }

    /// A patch in a shell command is announced twice: as the command, and then as a patch with the command as its
    /// parent. Only the second is reported. Both are read as the same call.
    fn call(&self, payload: &Object<'_>) -> Result<Call, String> {
        let id = payload.text(payload.either(&["parent_tool_use_id", "tool_use_id"]));
        Ok(Call::new(id, payload.name("tool_name")?, payload, "tool_input"))
    }

    fn tool(&self, call: &Call, payload: &Object<'_>) -> Result<Option<Tool>, String> {
        let cwd: PathBuf = payload.path("cwd").unwrap_or_default();
        match call.name.as_str() {
            "Bash" => tools::shell(&call.args()?, Some("workdir"), false).map(|tool| {
                let Tool::Shell { command, cwd: workdir, .. } = &tool else { return tool };
                let cwd = cwd.join(workdir.clone().unwrap_or_default());
                let write = |(folder, text)| patch::write(text, &cwd.join::<String>(folder)).ok();
                patch::in_command(command).and_then(write).unwrap_or(tool)
            }),
            "write_stdin" => return Ok(tools::typed(call.args()?.optional("chars")?)),
            "apply_patch" => patch::write(&call.patch(&["command", "input"])?, &cwd),
            "view_image" => tools::read(&call.args()?, "path"),
            name if HARMLESS.contains(&name) => return Ok(None),
            name => return Ok(tools::other(name, "mcp__pawl__")),
        }
        .map(Some)
    }

    /// Codex does not say how a command ended, and reports no edit that failed.
    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome {
        match tool {
            Tool::Shell { background: true, .. } => Outcome::Running,
            _ if payload.object("tool_response").is_true("isError") => Outcome::Failed { exit_code: None },
            _ => Outcome::Done,
        }
    }
}

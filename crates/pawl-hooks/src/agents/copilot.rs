//! Copilot CLI. Its own payloads do not name their event. To the hooks in Claude Code's settings it sends Claude Code's
//! names for fields and tools, but its own for arguments.

use std::path::Path;

use super::{Call, Format, Moment, named_moment};
use crate::object::Object;
use crate::{Outcome, Tool, patch, tools};

pub(super) struct Copilot;

#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "Agent", "AskUserQuestion", "TodoWrite", "WebSearch", "ask_user", "exit_plan_mode",
    "fetch_copilot_cli_documentation", "list_agents", "list_bash", "list_powershell", "read_agent", "read_bash",
    "read_powershell", "report_intent", "session_store_sql", "skill", "sql", "stop_bash", "stop_powershell", "task",
    "task_complete", "update_todo", "web_search", "write_agent",
];

/// Whether a payload for Claude Code's hooks came from Copilot.
pub(super) fn sent(payload: &Object<'_>) -> bool {
    let has_its_arguments = || {
        let args = payload.object("tool_input");
        args.has("path") && !args.has("file_path")
    };
    (payload.has("timestamp") && !payload.has("permission_mode") && !payload.has("tool_use_id"))
        || (matches!(payload.text("tool_name").as_deref(), Some("Write" | "Edit" | "Read")) && has_its_arguments())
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

    /// A subagent has a session of its own, and names only the agent just above it.
    fn conversation(&self, payload: &Object<'_>) -> Result<String, String> {
        let parent = payload.name(payload.either(&["parentAgentId", "parent_agent_id"]));
        parent.or_else(|_| payload.name(payload.either(&["sessionId", "session_id"])))
    }

    fn call(&self, payload: &Object<'_>) -> Result<Call, String> {
        let name = payload.name(payload.either(&["toolName", "tool_name"]))?;
        Ok(Call::new(None, name, payload, payload.either(&["toolArgs", "tool_input"])))
    }

    fn tool(&self, call: &Call, _: &Object<'_>) -> Result<Option<Tool>, String> {
        match call.name.as_str() {
            "bash" | "powershell" | "Bash" => call.args().and_then(|args| {
                let is_async = matches!(args.text("mode").as_deref(), Some("async" | "background"));
                tools::shell(&args, None, is_async || args.is_true("detach"))
            }),
            "write_bash" | "write_powershell" => {
                return Ok(tools::typed(call.args()?.optional("input")?.map(|keys| keys.replace("{enter}", "\n"))));
            }
            "apply_patch" => apply_patch(call),
            // To Claude Code's hooks, all the tools that edit are `Edit`.
            "create" | "edit" | "str_replace" | "str_replace_editor" | "Write" | "Edit" => match call.args() {
                Ok(args) if args.text("command").is_some_and(|it| it == "view") => tools::read(&args, "path"),
                Ok(args) if !PATCH.iter().any(|key| args.has(key)) || args.has("path") => {
                    tools::write(&args, args.either(&["path", "file_path"]))
                }
                _ => apply_patch(call),
            },
            "view" | "Read" => call.args().and_then(|args| tools::read(&args, args.either(&["path", "file_path"]))),
            "grep" | "rg" | "Grep" => call.args().and_then(|it| tools::search(&it, it.either(&["paths", "path"]))),
            "glob" | "Glob" => call.args().and_then(|args| tools::glob(&args, args.either(&["paths", "path"]))),
            "web_fetch" | "WebFetch" => tools::fetch(&call.args()?),
            name if HARMLESS.contains(&name) => return Ok(None),
            name => return Ok(tools::other(name, "pawl-")),
        }
        .map(Some)
    }

    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome {
        let result = payload.object(payload.either(&["toolResult", "tool_result"]));
        let kind = result.text(result.either(&["resultType", "result_type"]));
        if payload.has("error") || kind.is_some_and(|kind| kind != "success") {
            return Outcome::Failed { exit_code: None };
        }
        let Tool::Shell { background, .. } = tool else { return Outcome::Done };
        // A note in angle brackets follows the command's output.
        let text = result.text(result.either(&["textResultForLlm", "text_result_for_llm"])).unwrap_or_default();
        let note = ["<command ", "<shellId", "<exited "].iter().filter_map(|start| text.rfind(start)).max();
        let note = note.map_or("", |start| &text[start..]);
        match tools::number_after(note, "with exit code ") {
            Some(code) => Outcome::of_exit_code(code),
            None if *background || note.contains("background") || note.contains("still running") => Outcome::Running,
            None => Outcome::Done,
        }
    }
}

const PATCH: [&str; 2] = ["input", "patch"];

fn apply_patch(call: &Call) -> Result<Tool, String> {
    patch::write(&call.patch(&PATCH)?, Path::new(""))
}

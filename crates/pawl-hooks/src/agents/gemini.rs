//! Gemini CLI.

use super::{Call, Format};
use crate::object::Object;
use crate::{Outcome, Tool, tools};

pub(super) struct Gemini;

#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "activate_skill", "ask_user", "complete_task", "enter_plan_mode", "exit_plan_mode", "get_internal_docs",
    "google_web_search", "invoke_agent", "list_background_processes", "list_mcp_resources", "read_background_output",
    "read_mcp_resource", "tracker_add_dependency", "tracker_create_task", "tracker_get_task", "tracker_list_tasks",
    "tracker_update_task", "tracker_visualize", "update_topic", "write_todos",
];

impl Format for Gemini {
    fn tool(&self, call: &Call, payload: &Object<'_>) -> Result<Option<Tool>, String> {
        // The name alone cannot tell the server `pawl` from `pawl_extra`.
        if let Some(server) = payload.object("mcp_context").text("server_name") {
            let is_own = server == "pawl" || tools::is_built_into_pawl(&call.name);
            return Ok((!is_own).then(|| Tool::Other { name: call.name.clone() }));
        }
        match call.name.as_str() {
            "run_shell_command" => {
                call.args().and_then(|args| tools::shell(&args, Some("dir_path"), args.is_true("is_background")))
            }
            "write_file" | "replace" => tools::write(&call.args()?, "file_path"),
            "read_file" => tools::read(&call.args()?, "file_path"),
            "read_many_files" => tools::read_many(&call.args()?, "include"),
            "list_directory" | "grep_search" | "search_file_content" => tools::search(&call.args()?, "dir_path"),
            "glob" => tools::glob(&call.args()?, "dir_path"),
            "web_fetch" => fetch(&call.args()?),
            name if HARMLESS.contains(&name) => return Ok(None),
            name => return Ok(tools::other(name, "mcp_pawl_")),
        }
        .map(Some)
    }

    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome {
        let response = payload.object("tool_response");
        let outcome = match tool {
            Tool::Shell { .. } => command_outcome(&response.text("llmContent").unwrap_or_default()),
            _ => Outcome::Done,
        };
        match outcome {
            Outcome::Done if response.has("error") => Outcome::Failed { exit_code: None },
            Outcome::Done if matches!(tool, Tool::Shell { background: true, .. }) => Outcome::Running,
            outcome => outcome,
        }
    }
}

/// The addresses are the words of a prompt that hold `://`.
fn fetch(args: &Object<'_>) -> Result<Tool, String> {
    let prompt = args.optional("prompt")?.unwrap_or_default();
    let in_prompt = prompt.split_whitespace().filter(|word| word.contains("://")).map(str::to_owned);
    let urls: Vec<_> = args.optional("url")?.into_iter().chain(in_prompt).collect();
    if urls.is_empty() { Err("`prompt` holds no URL".into()) } else { Ok(Tool::Fetch { urls }) }
}

/// How a command ended is told in lines of their own before or after its output.
fn command_outcome(text: &str) -> Outcome {
    const LABELS: [&str; 4] = ["Exit Code: ", "Signal: ", "Background PIDs: ", "Process Group PGID: "];
    let text = text.trim().trim_start_matches("<untrusted_context>").trim_end_matches("</untrusted_context>").trim();
    let last: Vec<_> = text.lines().rev().take_while(|line| LABELS.iter().any(|it| line.starts_with(it))).collect();
    let has = |label: &str| last.iter().any(|line| line.starts_with(label));
    let starts = |openings: [&str; 2]| openings.iter().any(|opening| text.starts_with(opening));
    if starts(["Command moved to background", "Command is running in background"]) || has("Background PIDs: ") {
        Outcome::Running
    } else if starts(["Command was cancelled", "Command was automatically cancelled"]) || has("Signal: ") {
        Outcome::Failed { exit_code: None }
    } else {
        let code = last.iter().find_map(|line| tools::number_after(line, "Exit Code: "));
        code.map_or(Outcome::Done, Outcome::of_exit_code)
    }
}

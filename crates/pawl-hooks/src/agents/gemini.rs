//! Gemini CLI.

use super::{Call, Format};
use crate::object::Object;
use crate::{Outcome, Tool, tools};

pub(super) struct Gemini;

impl Format for Gemini {
    fn tool(&self, call: &Call, _: &Object<'_>) -> Result<Option<Tool>, String> {
        match call.name.as_str() {
            "run_shell_command" => {
                call.args().and_then(|args| tools::shell(&args, Some("dir_path"), args.is_true("is_background")))
            }
            "write_file" | "replace" => tools::write(&call.args()?, "file_path"),
            "read_file" => tools::read(&call.args()?, "file_path"),
            "list_directory" | "glob" | "grep_search" => tools::search(&call.args()?, "dir_path"),
            name => return Ok(tools::other(name, "mcp_pawl_")),
        }
        .map(Some)
    }

    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome {
        let response = payload.object("tool_response");
        let text = response.text("llmContent").unwrap_or_default();
        match (tool, tools::number_after(&text, "\nExit Code: ")) {
            (Tool::Shell { .. }, Some(code)) => Outcome::of_exit_code(code),
            _ if response.has("error") => Outcome::Failed { exit_code: None },
            (Tool::Shell { background: true, .. }, _) => Outcome::Running,
            _ => Outcome::Done,
        }
    }
}

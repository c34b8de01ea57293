//! opencode, by way of Pawl's plugin, which sends the two arguments of its hook as `input` and `output`. It adds
//! `cwd`, the `conversation` that a subagent belongs to, the `error` of a call that failed, and a session's `event`.

use std::path::Path;

use super::{Call, Format, Moment};
use crate::object::Object;
use crate::{Outcome, Tool, patch, tools};

pub(super) struct Opencode;

#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "batch", "codesearch", "invalid", "list_mcp_resource_templates", "list_mcp_resources", "lsp", "plan_enter",
    "plan_exit", "question", "read_mcp_resource", "skill", "task", "todoread", "todowrite", "websearch",
];

impl Format for Opencode {
    fn moment(&self, payload: &Object<'_>) -> Result<Moment, String> {
        Ok(match payload.text("event").as_deref() {
            Some("session.idle") => Moment::TurnEnded,
            Some("session.deleted") => Moment::ConversationEnded,
            Some(_) => Moment::Other,
            None if payload.object("input").has("args") => Moment::After,
            None => Moment::Before,
        })
    }

    fn conversation(&self, payload: &Object<'_>) -> Result<String, String> {
        payload.name("conversation").or_else(|_| payload.object("input").name("sessionID"))
    }

    fn call(&self, payload: &Object<'_>) -> Result<Call, String> {
        let (input, output) = (payload.object("input"), payload.object("output"));
        let holder = if input.has("args") { &input } else { &output };
        Ok(Call::new(input.text("callID"), input.name("tool")?, holder, "args"))
    }

    fn tool(&self, call: &Call, _: &Object<'_>) -> Result<Option<Tool>, String> {
        match call.name.as_str() {
            "bash" => tools::shell(&call.args()?, Some("workdir"), false),
            "write" | "edit" | "multiedit" => tools::write(&call.args()?, "filePath"),
            "apply_patch" | "patch" => patch::write(&call.patch(&["patchText"])?, Path::new("")),
            "read" => tools::read(&call.args()?, "filePath"),
            "grep" | "list" => tools::search(&call.args()?, "path"),
            "glob" => tools::glob(&call.args()?, "path"),
            "webfetch" => tools::fetch(&call.args()?),
            name if HARMLESS.contains(&name) => return Ok(None),
            name => return Ok(tools::other(name, "pawl_")),
        }
        .map(Some)
    }

    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome {
        let output = payload.object("output");
        let metadata = output.object("metadata");
        match metadata.number("exit") {
            _ if payload.has("error") || output.is_true("isError") => Outcome::Failed { exit_code: None },
            Some(code) => Outcome::of_exit_code(code),
            // A command that was killed has a null there.
            None if matches!(tool, Tool::Shell { .. }) && metadata.keys().any(|key| key == "exit") => {
                Outcome::Failed { exit_code: None }
            }
            None => Outcome::Done,
        }
    }
}

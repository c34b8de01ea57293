//! Codex.

use super::{Call, Format};
use crate::object::Object;
use crate::{Outcome, Tool, patch, tools};

pub(super) struct Codex;

impl Format for Codex {
    fn tool(&self, call: &Call, _: &Object<'_>) -> Result<Option<Tool>, String> {
        match call.name.as_str() {
            "Bash" => tools::shell(&call.args()?, Some("workdir"), false),
            "apply_patch" => patch::write(call.args()?.required("command")?),
            "view_image" => tools::read(&call.args()?, "path"),
            "update_plan" => return Ok(None),
            name => return Ok(tools::other(name, "mcp__pawl__")),
        }
        .map(Some)
    }

    /// Codex does not say how a command ended, and reports no edit that failed.
    fn outcome(&self, _: &Tool, _: &Object<'_>) -> Outcome {
        Outcome::Done
    }
}

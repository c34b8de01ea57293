//! opencode, by way of Pawl's plugin, which sends the two arguments of its hook as `input` and `output`.

use super::{Call, Format, Moment};
use crate::object::Object;
use crate::{Outcome, Tool, patch, tools};

pub(super) struct Opencode;

impl Format for Opencode {
    fn moment(&self, payload: &Object<'_>) -> Result<Moment, String> {
        Ok(match payload.text("event").as_deref() {
            Some("session.idle") => Moment::TurnEnded,
            Some("session.deleted") => Moment::ConversationEnded,
            _ if payload.object("input").has("args") => Moment::After,
            _ => Moment::Before,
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
            "apply_patch" | "patch" => patch::write(call.args()?.required("patchText")?),
            "read" => tools::read(&call.args()?, "filePath"),
            "grep" | "glob" | "list" => tools::search(&call.args()?, "path"),
            "webfetch" => tools::fetch(&call.args()?),
            name => return Ok(tools::other(name, "pawl_")),
        }
        .map(Some)
    }

    fn outcome(&self, _: &Tool, payload: &Object<'_>) -> Outcome {
        payload.object("output").object("metadata").number("exit").map_or(Outcome::Done, Outcome::of_exit_code)
    }
}

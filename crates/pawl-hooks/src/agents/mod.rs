//! Reads a payload. What differs between agents is in one file for each.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;
pub(crate) mod transcript;

use std::path::PathBuf;

use crate::object::Object;
use crate::{Agent, Event, Kind, Outcome, Tool, ToolCall, Variables};

/// When a hook is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    Before,
    After,
    TurnEnded,
    ConversationEnded,
    Other,
}

/// A call in the agent's own words.
struct Call {
    id: Option<String>,
    name: String,
    /// JSON, or the text of a tool that takes no JSON.
    args: String,
}

impl Call {
    /// Arguments may come as an object, or as a string that holds one.
    fn new(id: Option<String>, name: String, holder: &Object<'_>, key: &str) -> Self {
        let args = holder.text(key).unwrap_or_else(|| holder.raw(key).unwrap_or("{}").to_owned());
        Self { id: id.filter(|id| !id.is_empty()), name, args }
    }

    fn args(&self) -> Result<Object<'_>, String> {
        Object::parse(&self.args)
    }

    /// A patch, which is either all of the arguments or under one of these keys.
    fn patch(&self, keys: &[&str]) -> Result<String, String> {
        self.args().map_or_else(|_| Ok(self.args.clone()), |args| args.required(args.either(keys)))
    }
}

/// One agent's payloads. The defaults are Claude Code's form, which others have taken up.
trait Format {
    fn moment(&self, payload: &Object<'_>) -> Result<Moment, String> {
        named_moment(payload)
    }

    fn conversation(&self, payload: &Object<'_>) -> Result<String, String> {
        payload.name("session_id")
    }

    fn started_in(&self, _payload: &Object<'_>, _variable: Variables<'_>) -> Option<String> {
        None
    }

    fn can_ask(&self, _payload: &Object<'_>, _variable: Variables<'_>) -> bool {
        false
    }

    fn call(&self, payload: &Object<'_>) -> Result<Call, String> {
        Ok(Call::new(payload.text("tool_use_id"), payload.name("tool_name")?, payload, "tool_input"))
    }

    /// `None` is a tool that Pawl ignores.
    fn tool(&self, call: &Call, payload: &Object<'_>) -> Result<Option<Tool>, String>;

    fn outcome(&self, tool: &Tool, payload: &Object<'_>) -> Outcome;
}

fn named_moment(payload: &Object<'_>) -> Result<Moment, String> {
    Ok(match payload.name("hook_event_name")?.as_str() {
        "PreToolUse" | "BeforeTool" => Moment::Before,
        "PostToolUse" | "PostToolUseFailure" | "AfterTool" => Moment::After,
        "Stop" | "StopFailure" | "Interrupt" | "UserPromptSubmit" | "BeforeAgent" | "AfterAgent" => Moment::TurnEnded,
        "SessionEnd" => Moment::ConversationEnded,
        _ => Moment::Other,
    })
}

impl Agent {
    fn format(self) -> &'static dyn Format {
        match self {
            Self::Claude => &claude::Claude,
            Self::Codex => &codex::Codex,
            Self::Gemini => &gemini::Gemini,
            Self::Copilot => &copilot::Copilot,
            Self::Opencode => &opencode::Opencode,
        }
    }

    fn sender(self, payload: &Object<'_>) -> Self {
        if self == Self::Claude && copilot::sent(payload) { Self::Copilot } else { self }
    }

    /// Reads what this agent sent to a hook. After an error, answer with [`Agent::failure_of`].
    pub fn read(self, payload: &[u8], variable: Variables<'_>) -> Result<Event, String> {
        let text = String::from_utf8_lossy(payload);
        Object::parse(&text)
            .and_then(|payload| self.sender(&payload).event(&payload, variable))
            .map_err(|why| format!("the input is not what {} sends to a hook: {why}", self.title()))
    }

    fn event(self, payload: &Object<'_>, variable: Variables<'_>) -> Result<Event, String> {
        let format = self.format();
        let kind = match format.moment(payload)? {
            Moment::Before => tool_call(format, payload)?
                .map_or(Kind::Ignored, |call| Kind::Before { call, can_ask: format.can_ask(payload, variable) }),
            Moment::After => tool_call(format, payload)?
                .map_or(Kind::Ignored, |call| Kind::After { outcome: format.outcome(&call.tool, payload), call }),
            Moment::TurnEnded | Moment::ConversationEnded if others_go_on(payload) => Kind::Ignored,
            Moment::TurnEnded => Kind::TurnEnded,
            Moment::ConversationEnded => Kind::ConversationEnded,
            Moment::Other => Kind::Ignored,
        };
        let conversation = match format.conversation(payload) {
            Err(_) if kind == Kind::Ignored => String::new(),
            conversation => conversation?,
        };
        let transcript = payload.path("transcript_path").ok().filter(|_| self == Self::Claude);
        let cwd = payload.optional("cwd")?.map(PathBuf::from);
        let started_in = format.started_in(payload, variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
        let took = payload.number("duration_ms").filter(|_| self == Self::Claude).and_then(|ms| ms.try_into().ok());
        let took = took.map(std::time::Duration::from_millis);
        Ok(Event { agent: self, conversation, cwd, started_in, kind, took, transcript })
    }
}

/// Whether calls of this conversation may still be under way: it is only a subagent that stops, or one is at work.
fn others_go_on(payload: &Object<'_>) -> bool {
    let is_agent = |task: &Object<'_>| !matches!(task.text("type").as_deref(), Some("shell" | "monitor"));
    payload.has("agent_id") || payload.has("agentId") || payload.objects("background_tasks").iter().any(is_agent)
}

fn tool_call(format: &dyn Format, payload: &Object<'_>) -> Result<Option<ToolCall>, String> {
    let call = format.call(payload)?;
    let tool = format.tool(&call, payload).map_err(|why| format!("in the arguments of {}, {why}", call.name))?;
    Ok(tool.map(|tool| ToolCall { id: call.id, tool }))
}

/// Who sent a payload and when, if even that much can be read.
pub(crate) fn identify(agent: Agent, payload: &[u8]) -> Option<(Agent, Moment)> {
    let text = String::from_utf8_lossy(payload);
    let payload = Object::parse(&text).ok()?;
    let sender = agent.sender(&payload);
    Some((sender, sender.format().moment(&payload).ok()?))
}

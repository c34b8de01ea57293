//! What an agent tells a hook, in the same words for every agent.

use std::path::PathBuf;

use crate::Agent;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Who really sent it: Copilot also runs the hooks in Claude Code's settings.
    pub agent: Agent,
    /// The session's id. A subagent's calls have their parent's, where the payload tells.
    pub conversation: String,
    /// Where the call runs. It follows a `cd`, or a command's own folder, so it may be outside the project.
    pub cwd: Option<PathBuf>,
    /// Where the agent was started, if that is known and may differ from `cwd`. The project is the one that holds it.
    pub started_in: Option<PathBuf>,
    pub kind: Kind,
    /// How long the call ran, without any wait at the agent's own prompt. Only Claude Code's reports say.
    pub took: Option<std::time::Duration>,
    /// Where Claude Code records the conversation.
    pub(crate) transcript: Option<PathBuf>,
}

impl Event {
    /// Whether there is certain evidence that the person said no to this call at the agent's own prompt.
    pub fn was_declined(&self, call_id: &str) -> bool {
        self.transcript
            .as_deref()
            .is_some_and(|transcript| crate::agents::transcript::shows_declined(transcript, call_id))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A call is about to run. With `can_ask`, a person is there and the agent's own prompt is known to work.
    Before {
        call: ToolCall,
        can_ask: bool,
    },
    After {
        call: ToolCall,
        outcome: Outcome,
    },
    /// The agent stopped, or got a new prompt. Background commands and subagents may still be running.
    TurnEnded,
    ConversationEnded,
    /// Another event, a harmless built-in tool, or one of Pawl's own tools.
    Ignored,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// Gemini and Copilot give none.
    pub id: Option<String>,
    pub tool: Tool,
}

/// Paths are as the agent gave them, so they may be relative to the event's `cwd`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tool {
    Shell {
        command: String,
        cwd: Option<PathBuf>,
        background: bool,
    },
    Write {
        paths: Vec<PathBuf>,
        /// All that decides what is written, as text that a person can read.
        change: String,
    },
    /// Files that are read and folders that are searched.
    Read {
        paths: Vec<PathBuf>,
    },
    Fetch {
        urls: Vec<String>,
    },
    /// An MCP tool or an unknown one, which may change files.
    Other {
        name: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Failed {
        exit_code: Option<i32>,
    },
    /// It went on in the background.
    Running,
}

impl Outcome {
    pub(crate) fn of_exit_code(code: i32) -> Self {
        if code == 0 { Self::Done } else { Self::Failed { exit_code: Some(code) } }
    }
}

//! What the engine asks of anything that offers tools: an MCP server, the file tools, a Rust function.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pawl_core::{Address, Definition, Json, Raw, Refusal, Tier};

use super::grant::{Grant, Read};
use super::judged::{Judged, ShellJudge};
use super::paths;
use super::trace::Trace;

/// A group of tools, and the only code that reaches their recipient.
#[async_trait]
pub trait Source: Send + Sync {
    /// The settings that the engine needs, which never change.
    fn settings(&self) -> &SourceSettings;

    /// The tools on offer under their own names, starting the server if need be. Asked before every call, so it
    /// returns the same `Arc` at once until they change. The error names the cause and what to do.
    async fn definitions(&self) -> Result<Arc<[Definition]>, String>;

    /// Those that it had last time, if it is being slow to start. They are only listed: no call is judged by them.
    async fn stand_ins(&self) -> Option<Arc<[Definition]>> {
        None
    }

    /// Who is signed in to it now, if anybody has been. It counts as a part of its `recipient` and its `address`.
    fn account(&self) -> Option<Arc<str>> {
        None
    }

    /// Refuses, at gate step 2, arguments that the schema allows and the tool cannot send.
    fn check(&self, _tool: &str, _args: &Json) -> Result<(), Refusal> {
        Ok(())
    }

    /// For a tool whose calls differ in what they do, such as a shell: what this one would do. The source then
    /// answers for keeping the call away from Pawl's own files.
    fn judge(&self, _tool: &str, _args: &Json) -> Option<Judged> {
        None
    }

    /// Refuses while the tool cannot be run, though its calls can be checked and proposed. No action is started then.
    fn ready(&self, _tool: &str) -> Result<(), Refusal> {
        Ok(())
    }

    /// Calls a tool that changes nothing. Dropping the future cancels the read.
    async fn read(&self, read: Read) -> Outcome;

    /// Sends the granted call at most once, and not after its deadline. The engine keeps the time-out, and goes on
    /// polling for a late answer, so this waits for as long as one may come.
    async fn change(&self, grant: Grant) -> Outcome;

    /// The places on disk that `tool` reaches when it is given `path`.
    fn resolve(&self, _tool: &str, path: &str) -> Result<Vec<PathBuf>, Refusal> {
        paths::resolve(self.settings().root.as_deref(), Path::new(path))
    }

    /// Whether it may take a name for another that differs only in Unicode form or letter case, as some servers do.
    fn may_respell(&self) -> bool {
        true
    }

    /// The folders that clients have told it to work in, beyond those of its settings.
    fn clients_roots(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Tells the present life of a server's process from all others of this Pawl's. `None` if it has none now.
    fn process(&self) -> Option<u64> {
        None
    }

    /// Whether `pawl.lock` applies to its tools. Those that Pawl or the user defines need no pin.
    fn is_pinned(&self) -> bool {
        true
    }

    /// Ends what `definitions` started.
    async fn close(&self) {}
}

/// How a source is set up.
#[derive(Clone)]
pub struct SourceSettings {
    /// Names it in errors, such as `server "shop"`.
    pub label: String,
    /// Put before its tools' names.
    pub prefix: String,
    /// Where it resolves relative paths.
    pub root: Option<PathBuf>,
    /// Where it may resolve them if it has no `root`: the folder that it starts in, and those that it is given.
    pub folders: Vec<PathBuf>,
    /// Whether `readOnlyHint` makes a tool of no declared tier a read.
    pub trust_annotations: bool,
    /// Which of its tools are switched on.
    pub filter: pawl_core::ToolFilter,
    /// How long it may take to start, if that is not to follow from `timeout`.
    pub start_timeout: Option<Duration>,
    pub timeout: Duration,
    /// All that decides who receives its calls, with secrets resolved. Proposals are bound to a keyed digest of it.
    pub recipient: String,
    /// The same without credentials, and without what only shapes a request. `root` counts as a part of it.
    pub address: Address,
    /// Its tools are functions of a program, which no command has.
    pub in_program: bool,
    /// The principal of `pawl serve` whose program that is.
    pub principal: Option<String>,
    /// Its tools are the caller's own, as a coding agent's are. Pawl only grants their calls, and never makes one.
    pub by_caller: bool,
    /// For its tools that set `shell`. `None` if its commands run where Pawl cannot see.
    pub shell: Option<ShellJudge>,
}

impl SourceSettings {
    /// Settings with every default.
    pub fn new(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            prefix: String::new(),
            root: None,
            folders: Vec::new(),
            trust_annotations: false,
            filter: Default::default(),
            start_timeout: None,
            timeout: pawl_core::limits::TIMEOUT_DEFAULT,
            recipient: String::new(),
            address: Address::default(),
            in_program: false,
            principal: None,
            by_caller: false,
            shell: None,
        }
    }

    /// For the functions of a program.
    pub fn of_program(principal: Option<String>) -> Self {
        let recipient = principal.clone().unwrap_or_default();
        Self { in_program: true, principal, recipient, ..Self::new("the program's own tools") }
    }

    /// The name by which callers know one of its tools.
    pub fn name_of(&self, tool: &Definition) -> String {
        format!("{}{}", self.prefix, tool.name)
    }

    pub fn tier_of(&self, tool: &Definition, declared: Option<Tier>) -> Tier {
        declared.unwrap_or_else(|| {
            if self.trust_annotations && tool.read_only_hint() { Tier::Read } else { Tier::Irreversible }
        })
    }
}

/// What came of calling a tool. A result has the shape of MCP's `CallToolResult`, whatever the source.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// The tool's result.
    Done(Raw),
    /// The tool's own report of an error.
    Failed(Raw),
    /// The JSON-RPC error object that a server gave for a read.
    Rejected(Raw),
    /// The call provably never took effect, and why.
    Unsent(String),
    /// The call may or may not have taken effect, and why.
    Unknown(String),
    /// A change has not happened yet, because the tool wants a person's input first.
    InputRequired(Box<InputRequest>),
}

/// What a tool asks of a person.
#[derive(Clone, Debug)]
pub struct InputRequest {
    pub question: String,
    /// A schema for each value, of which there is at least one. One with `"optional": true` may be left out.
    pub slots: Raw,
    /// What the source needs to go on. It gets this back with the answers.
    pub state: Raw,
}

/// What a door hands to a source along with a call, such as the client's `_meta` and the way back for progress. The
/// engine neither reads nor stores it, so it is empty for Pawl's own reads and for an action that waited.
#[derive(Clone, Default)]
pub struct Context {
    value: Option<Arc<dyn Any + Send + Sync>>,
    /// The span that the recipient should take as its parent.
    pub trace: Option<Trace>,
}

impl Context {
    pub fn new(value: impl Any + Send + Sync) -> Self {
        Self { value: Some(Arc::new(value)), trace: None }
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        self.value.as_deref()?.downcast_ref()
    }
}

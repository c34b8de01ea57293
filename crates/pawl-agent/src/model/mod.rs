//! What Pawl asks of a model, and what it gets back. `pawl::model` exports these types as they are, so
//! all that is public here is promised.

mod budget;
#[cfg(feature = "models")]
mod provider;
#[cfg(feature = "models")]
mod schema;
mod scripted;
pub(crate) mod stored;
#[cfg(feature = "models")]
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use budget::Budget;
#[cfg(feature = "models")]
pub use provider::Provider;
pub use scripted::Scripted;

/// A language model. Implement it with `#[async_trait]`.
#[async_trait]
pub trait Model: Send + Sync {
    /// One whole reply. An error ends the run with `model_unavailable`, and a resumed run asks again.
    async fn reply(&self, request: &Request) -> Result<Reply, ModelError>;
}

#[async_trait]
impl<M: Model + ?Sized> Model for Arc<M> {
    async fn reply(&self, request: &Request) -> Result<Reply, ModelError> {
        M::reply(self, request).await
    }
}

/// Why a model gave no reply: the cause, and what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ModelError(String);

impl ModelError {
    /// An error that says `why`.
    pub fn new(why: impl Into<String>) -> Self {
        Self(why.into())
    }
}

/// Whose turn it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Does the task, in every shape.
    Drafter,
    /// Reviews the drafter's result, in a pair.
    Judge,
}

/// All that a model is told in one round.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// Whose turn it is.
    pub role: Role,
    /// Pawl's instructions on how to answer.
    pub system: String,
    /// The prompt, then each earlier reply and what came of it.
    pub messages: Vec<Message>,
    /// The tools that it may call.
    pub tools: Vec<ToolSpec>,
    /// The JSON Schema that the reply's text must satisfy, for a model that can be held to one.
    pub schema: Option<Value>,
    /// The most tokens that the reply may have.
    pub max_tokens: u32,
    /// Pawl has raised `max_tokens` by itself, so it may be lowered for a provider that refuses it.
    pub(crate) is_limit_raised: bool,
    pub(crate) budget: Budget,
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// The prompt, or the reasons why a reply was sent back.
    User(String),
    /// An earlier reply.
    Assistant(Reply),
    /// What came of one call in the reply before it.
    #[non_exhaustive]
    Tool {
        /// The call's id.
        id: String,
        /// The tool that it named.
        tool: String,
        /// The tool's result, or why there is none.
        text: String,
    },
}

/// A tool as a model sees it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// What to call.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

/// What a model said. Nothing in it is trusted.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// Its words.
    pub text: String,
    /// The calls that it asks for.
    pub calls: Vec<ToolCall>,
    /// Why it stopped.
    pub stop: Stop,
    /// What the round cost. Pawl estimates it if this is left at zero.
    pub tokens: Tokens,
    /// Whatever the model needs to see again with this reply, such as signed reasoning. Pawl only carries it.
    pub memo: Option<String>,
}

impl Reply {
    /// A reply in words.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A reply that calls one tool. `args` is JSON text, or a `serde_json::Value`.
    pub fn call(tool: &str, args: impl ToString) -> Self {
        Self::default().and_call(tool, args)
    }

    /// Adds a call.
    #[must_use]
    pub fn and_call(mut self, tool: &str, args: impl ToString) -> Self {
        self.calls.push(ToolCall::new(format!("call_{}", self.calls.len()), tool, args.to_string()));
        self
    }

    /// Sets why it stopped.
    #[must_use]
    pub fn stopped(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Sets what the round cost.
    #[must_use]
    pub fn costing(self, input: u64, output: u64) -> Self {
        Self { tokens: Tokens { input, output }, ..self }
    }

    pub(crate) fn bytes(&self) -> usize {
        let calls = self.calls.iter().map(|call| call.tool.len() + call.args.len());
        // A provider's memo is the whole turn, with its reasoning.
        (self.text.len() + calls.sum::<usize>()).max(self.memo.as_ref().map_or(0, String::len))
    }
}

/// A call as a model wrote it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// The model's name for this call.
    pub id: String,
    /// The tool that it names, which may not exist.
    pub tool: String,
    /// The arguments' text, unrepaired. It may not be JSON.
    pub args: String,
    /// The provider's server parsed them, and a number may have lost digits.
    pub(crate) may_be_rounded: bool,
}

impl ToolCall {
    /// A call with these parts.
    pub fn new(id: impl Into<String>, tool: impl Into<String>, args: impl Into<String>) -> Self {
        Self { id: id.into(), tool: tool.into(), args: args.into(), may_be_rounded: false }
    }
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// It had finished.
    #[default]
    Finished,
    /// It ran out of room, or broke off. None of its calls runs.
    CutOff,
    /// It, or its provider's filter, declined.
    Refused,
}

/// A count of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tokens {
    /// Read by the model.
    pub input: u64,
    /// Written by the model.
    pub output: u64,
}

impl Tokens {
    /// Both kinds together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub(crate) fn plus(self, more: Self) -> Self {
        Self { input: self.input.saturating_add(more.input), output: self.output.saturating_add(more.output) }
    }
}

impl Request {
    pub(crate) fn bytes(&self) -> usize {
        let messages = self.messages.iter().map(|message| match message {
            Message::User(text) | Message::Tool { text, .. } => text.len(),
            Message::Assistant(reply) => reply.bytes(),
        });
        let tools = self.tools.iter().map(|tool| tool.description.len() + tool.schema.to_string().len());
        self.system.len() + messages.chain(tools).sum::<usize>()
    }
}

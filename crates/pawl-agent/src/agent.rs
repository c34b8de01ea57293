//! An agent as the loop sees it, whether it was declared in a file or in Rust.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use pawl_core::{CallPlan, Digest, Expr, Globs, Json, Schema, Scope, Template};
use serde::{Deserialize, Serialize};

use crate::limits::{ID_BYTES_MAX, PROPOSALS_DEFAULT};
use crate::limits::{ROUNDS_DEFAULT, TIME_DEFAULT, TOKENS_DEFAULT};
use crate::{Model, Plan, Role};

pub type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;
/// Decides what to do, or says why it cannot.
pub type Rules = Arc<dyn Fn(&Inputs) -> Result<Plan, String> + Send + Sync>;
/// Gives its reasons if it objects to the result.
pub type Verifier = Arc<dyn Fn(&Inputs) -> Pending<Result<(), String>> + Send + Sync>;
/// Gives the name of what an argument's value stands for, from the argument's name and that value.
pub type Labeller = Arc<dyn Fn(&str, &Json) -> Pending<Option<String>> + Send + Sync>;

/// A worker: it gathers, reasons, then acts or proposes.
#[derive(Clone)]
pub struct Agent {
    pub id: String,
    /// A digest of all that declares it. A run is bound to this.
    pub source: Digest,
    /// All that it may see or call.
    pub tools: Globs,
    pub gather: Vec<Gather>,
    /// Without one, `rules` work from what was gathered alone.
    pub reasoner: Option<Reasoner>,
    pub rules: Option<Rules>,
    /// Whether a step that is not done holds up those after it.
    pub ordered: bool,
    pub proposals_max: usize,
    pub labels: Vec<Label>,
    pub labeller: Option<Labeller>,
    /// An agent file beside this one's, to suggest when it is done.
    pub next: Option<String>,
    /// The file's `[schedule]`, which only a worker reads.
    pub schedule: Option<Json>,
}

impl Agent {
    /// An agent that does nothing yet.
    pub fn new(id: &str, source: Digest, tools: Globs) -> Result<Self, String> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if !(1..=ID_BYTES_MAX).contains(&id.len()) || !id.bytes().all(plain) {
            return Err(format!("an agent's id is 1 to {ID_BYTES_MAX} letters, digits, `-`, `_` and `.`"));
        }
        Ok(Self {
            id: id.to_owned(),
            source,
            tools,
            gather: Vec::new(),
            reasoner: None,
            rules: None,
            ordered: true,
            proposals_max: PROPOSALS_DEFAULT,
            labels: Vec::new(),
            labeller: None,
            next: None,
            schedule: None,
        })
    }

    /// The names that its expressions can use, with what is gathered so far.
    pub fn names(&self) -> Vec<&str> {
        ["task", "vars"].into_iter().chain(self.gather.iter().map(|gather| gather.name.as_str())).collect()
    }

    /// Compiles the prompt that is given for a role, or else the default.
    pub fn prompt(&self, role: Role, given: Option<&str>, vars: &Json) -> Result<Template, String> {
        let wrong = |error| format!("In the prompt of `{}`, {error}", self.id);
        let prompt = Template::compile(given.unwrap_or(role.default_prompt())).map_err(wrong)?;
        prompt.expressions().try_for_each(|expr| expr.check(&self.names(), vars)).map_err(wrong)?;
        Ok(prompt)
    }

    /// Gives it a model. The prompts join its source, since they may have come from elsewhere.
    pub fn set_reasoner(&mut self, reasoner: Reasoner) {
        let judge = if reasoner.shape == Shape::Pair { reasoner.judge.prompt.source() } else { "" };
        self.source =
            Digest::of(&[&self.source.0, reasoner.drafter.prompt.source().as_bytes(), b"\0", judge.as_bytes()]);
        self.reasoner = Some(reasoner);
    }

    /// Refuses a name that expressions could not use for something gathered.
    pub fn check_name(&self, name: &str) -> Result<(), String> {
        if self.names().contains(&name) || ["result", "value"].contains(&name) {
            Err(format!("`{name}` is taken. Choose another name"))
        } else if name.len() > ID_BYTES_MAX || !Expr::compile(name).is_ok_and(|expr| expr.names(name)) {
            Err(format!(
                "expressions cannot use `{name}` as a name. Use letters, digits and `_`, and no reserved word of CEL"
            ))
        } else {
            Ok(())
        }
    }
}

/// One thing that an agent needs before it reasons.
#[derive(Clone)]
pub struct Gather {
    pub name: String,
    /// If this does not hold, the name stands for `null`.
    pub when: Option<Expr>,
    pub from: Origin,
    pub schema: Option<Arc<Schema>>,
    /// Whether a model sees it even if the prompt does not name it.
    pub show: bool,
}

#[derive(Clone)]
pub enum Origin {
    Call(CallPlan),
    Value(Expr),
}

/// How to find the name of what an argument stands for, by a read.
#[derive(Clone)]
pub struct Label {
    pub arg: String,
    /// The tools whose argument it is; all, if none are given.
    pub tools: Option<Globs>,
    /// Over `value`.
    pub read: CallPlan,
    /// Over `value` and `result`.
    pub name: Expr,
}

/// How an agent uses a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// It reads and changes things, and sees each result, until it is done.
    #[default]
    Tools,
    /// It gives a typed verdict.
    Once,
    /// It gives prose.
    Text,
    /// A judge reviews its drafts.
    Pair,
}

/// The part of an agent that reasons with a model.
#[derive(Clone)]
pub struct Reasoner {
    pub shape: Shape,
    pub drafter: Part,
    pub judge: Part,
    pub verdict: Option<Verdict>,
    pub verifiers: Vec<Verifier>,
    pub ceilings: Ceilings,
}

/// The prompt and the model of one role.
#[derive(Clone)]
pub struct Part {
    pub prompt: Template,
    pub model: Arc<dyn Model>,
}

impl Role {
    /// The prompt of an agent that sets none.
    fn default_prompt(self) -> &'static str {
        match self {
            Self::Drafter => "{{task}}",
            Self::Judge => include_str!("prompts/judge.md").trim_ascii_end(),
        }
    }
}

/// The type of a model's result.
#[derive(Clone)]
pub struct Verdict {
    pub schema: Json,
    pub(crate) compiled: Arc<Schema>,
}

impl Verdict {
    pub fn new(schema: Json) -> Result<Self, String> {
        Ok(Self { compiled: Arc::new(Schema::compile(&schema)?), schema })
    }
}

/// What one run may spend, over all its sessions. Waiting for a person takes none of its time.
#[derive(Clone, Copy, Debug)]
pub struct Ceilings {
    pub rounds: u32,
    pub tokens: u64,
    /// Without one, the limit rises when a reply is cut off.
    pub reply_tokens: Option<u32>,
    pub time: Duration,
}

impl Default for Ceilings {
    fn default() -> Self {
        Self { rounds: ROUNDS_DEFAULT, tokens: TOKENS_DEFAULT, reply_tokens: None, time: TIME_DEFAULT }
    }
}

impl Ceilings {
    /// Refuses settings with which a shape could never give a result.
    pub fn check(self, shape: Shape, has_schema: bool) -> Result<(), &'static str> {
        match shape {
            Shape::Once if !has_schema => Err("The shape `once` gives a typed verdict, so it needs a schema."),
            Shape::Text if has_schema => Err("The shape `text` gives prose. For a result with a schema, use `once`."),
            Shape::Pair if self.rounds < 2 => Err("A pair needs two rounds at least: a draft and a review."),
            _ if self.rounds == 0 || self.tokens == 0 || self.reply_tokens == Some(0) || self.time.is_zero() => {
                Err("The limits on rounds, tokens and time must be above zero.")
            }
            _ => Ok(()),
        }
    }
}

/// What rules, prompts and verifiers work from.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub task: Json,
    pub vars: Json,
    pub gathered: Vec<(String, Json)>,
    /// The model's result, once there is one.
    pub result: Option<Json>,
}

impl Inputs {
    pub fn scope(&self) -> Scope<'_> {
        let scope = Scope::default().with("task", &self.task).with("vars", &self.vars).with("result", &self.result);
        self.gathered.iter().fold(scope, |scope, (name, value)| scope.with(name, value))
    }
}

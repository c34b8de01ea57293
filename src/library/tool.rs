//! Rust functions as tools.

use std::collections::BTreeMap;
use std::future::Future;
use std::sync::Arc;

use async_trait::async_trait;
use pawl_agent::Pending;
use pawl_core::{CallPlan, Definition, Expr, Json, Raw, Reason, Refusal, Template, Tier, ToolPolicy, result};
use pawl_engine::{Grant, Outcome, Read, Source, SourceSettings};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Error;

type Function = Arc<dyn Fn(&Raw) -> Pending<Outcome> + Send + Sync>;

/// Refuses what a schema allows and a type does not, such as 2^40 for a `u32`, before a person is asked.
type Fits = fn(&str) -> serde_json::Result<()>;

tokio::task_local! {
    static ACTION_ID: String;
}

/// The id of the action that the calling tool is carrying out. It serves as an idempotency key.
pub fn action_id() -> Option<String> {
    ACTION_ID.try_with(Clone::clone).ok()
}

/// Why a tool has no result. There is no conversion from other errors, since only the tool can know which it means.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ToolError {
    /// The recipient answered with an error. It may still have changed something.
    #[error("{0}")]
    Failed(String),
    /// The call provably never took effect, so it may be made again.
    #[error("{0}")]
    Unsent(String),
    /// The call may have taken effect. It is held until a probe or a person settles it. A panic counts as this.
    #[error("{0}")]
    Unknown(String),
}

/// An async function with a tier. Its argument's type gives the schema that a model is shown and that the gate checks.
///
/// A reversible tool does not compile without its undo:
///
/// ```compile_fail,E0061
/// # #[derive(serde::Deserialize, schemars::JsonSchema)] struct Title { title: String }
/// pawl::Tool::reversible("set_title", "Sets the title.", async |_: Title| Ok("the old title".to_owned()));
/// ```
///
/// The undo is given the arguments and the result of the call that it puts back:
///
/// ```
/// # #[derive(serde::Deserialize, schemars::JsonSchema)] struct Title { title: String }
/// pawl::Tool::reversible(
///     "set_title",
///     "Sets the title.",
///     async |_: Title| Ok("the old title".to_owned()),
///     async |_: Title, _old_title: String| Ok(()),
/// );
/// ```
#[derive(Clone)]
#[must_use]
pub struct Tool {
    definition: Definition,
    tier: Tier,
    function: Function,
    fits: Fits,
    undo: Option<Function>,
    ask: Option<String>,
}

impl Tool {
    /// A tool that changes nothing. It passes the gate, and may be called again after a crash.
    pub fn read<A, R, F>(name: &str, description: &str, function: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let definition = Definition::new(name, description, super::schema_of::<A>());
        let fits = |args: &str| serde_json::from_str::<A>(args).map(drop);
        Self { definition, tier: Tier::Read, function: erase(function), fits, undo: None, ask: None }
    }

    /// A change that `undo` can put back before anybody notices. By default it runs.
    pub fn reversible<A, R, F, U>(
        name: &str,
        description: &str,
        function: impl Fn(A) -> F + Send + Sync + 'static,
        undo: impl Fn(A, R) -> U + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize + DeserializeOwned,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
        U: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        let undo = erase(move |Done { args, result }| undo(args, result));
        Self { tier: Tier::Reversible, undo: Some(undo), ..Self::read(name, description, function) }
    }

    /// A change that `undo` can put back, but that others will have seen. By default it waits for a person.
    pub fn external<A, R, F, U>(
        name: &str,
        description: &str,
        function: impl Fn(A) -> F + Send + Sync + 'static,
        undo: impl Fn(A, R) -> U + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize + DeserializeOwned,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
        U: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        Self { tier: Tier::External, ..Self::reversible(name, description, function, undo) }
    }

    /// A change that cannot be put back. By default it waits for a person.
    pub fn irreversible<A, R, F>(
        name: &str,
        description: &str,
        function: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self { tier: Tier::Irreversible, ..Self::read(name, description, function) }
    }

    /// The question that a person is asked, such as `Refund {{args.amount}} on order {{args.id}}?`. A tool's other
    /// settings go in `[tools.NAME]` of [`Builder::settings`](super::Builder::settings).
    pub fn ask(self, question: &str) -> Self {
        Self { ask: Some(question.to_owned()), ..self }
    }

    pub(super) fn name(&self) -> &str {
        &self.definition.name
    }

    fn undo_name(&self) -> String {
        format!("{}.undo", self.definition.name)
    }

    /// What the gate must know of it, and of the hidden tool that is its undo.
    pub(super) fn policies(&self) -> Result<Vec<(String, ToolPolicy)>, Error> {
        let name = &self.definition.name;
        let wrong = |why: &dyn std::fmt::Display| Error::setup(format!("The tool `{name}` is not valid: {why}."));
        Definition::parse(self.definition.raw.clone()).map_err(|why| wrong(&why))?;
        let schema = self.definition.raw.to_json();
        if schema.get("inputSchema").and_then(|schema| schema.get("type")?.as_str()) != Some("object") {
            return Err(wrong(&"its argument must be a struct with named fields, or `struct Name {}` for none"));
        }
        self.definition.schema().map_err(|why| wrong(&why))?;
        let ask = self.ask.as_deref().map(Template::compile).transpose().map_err(|why| wrong(&why))?;
        let mut policy = ToolPolicy { tier: Some(self.tier), ask, ..ToolPolicy::default() };
        let mut policies = Vec::new();
        if self.undo.is_some() {
            let args = Expr::compile("{'args': args, 'result': result}").map_err(|why| wrong(&why))?;
            policy.undo = vec![CallPlan { call: self.undo_name(), args: Some(args) }];
            policies.push((self.undo_name(), ToolPolicy { hidden: true, ..ToolPolicy::default() }));
        }
        policies.push((name.clone(), policy));
        Ok(policies)
    }
}

/// What an undo is given.
#[derive(Deserialize)]
struct Done<A, R> {
    args: A,
    result: R,
}

fn erase<A, R, F>(function: impl Fn(A) -> F + Send + Sync + 'static) -> Function
where
    A: DeserializeOwned,
    R: Serialize,
    F: Future<Output = Result<R, ToolError>> + Send + 'static,
{
    Arc::new(move |args| {
        let called = serde_json::from_str(args.get()).map(&function);
        Box::pin(async move {
            let answer = match called {
                Ok(called) => called.await,
                Err(error) => Err(ToolError::Unsent(type_mismatch(&error))),
            };
            match answer {
                Ok(value) => Outcome::Done(result::of_value(&Raw::of(&value).to_json())),
                Err(ToolError::Failed(why)) => Outcome::Failed(result::of_error(&why)),
                Err(ToolError::Unsent(why)) => Outcome::Unsent(why),
                Err(ToolError::Unknown(why)) => Outcome::Unknown(why),
            }
        })
    })
}

fn type_mismatch(error: &serde_json::Error) -> String {
    format!("The arguments do not fit the tool's type: {error}.")
}

/// The source of a program's Rust tools.
pub(super) struct Functions {
    settings: SourceSettings,
    definitions: Arc<[Definition]>,
    functions: Vec<Function>,
    fits: BTreeMap<String, Fits>,
}

impl Functions {
    pub(super) fn new(tools: &[Tool]) -> Self {
        let undo = |tool: &Tool| {
            let schema = Json::object([("type", "object".into())]);
            Some((Definition::new(&tool.undo_name(), "Puts a change back.", schema), tool.undo.clone()?))
        };
        let own = tools.iter().map(|tool| (tool.definition.clone(), tool.function.clone()));
        let (definitions, functions): (Vec<_>, _) = own.chain(tools.iter().filter_map(undo)).unzip();
        let fits = tools.iter().map(|tool| (tool.name().to_owned(), tool.fits)).collect();
        Self { settings: SourceSettings::of_program(None), definitions: definitions.into(), functions, fits }
    }

    async fn call(&self, tool: &str, args: &Raw) -> Outcome {
        match self.definitions.iter().position(|definition| definition.name == tool) {
            Some(at) => self.functions[at](args).await,
            None => Outcome::Unsent(format!("This program has no tool `{tool}`.")),
        }
    }
}

#[async_trait]
impl Source for Functions {
    fn settings(&self) -> &SourceSettings {
        &self.settings
    }

    async fn definitions(&self) -> Result<Arc<[Definition]>, String> {
        Ok(self.definitions.clone())
    }

    fn check(&self, tool: &str, args: &Json) -> Result<(), Refusal> {
        let fits = self.fits.get(tool).map_or(Ok(()), |fits| fits(&args.to_string()));
        fits.map_err(|error| Refusal::new(Reason::InvalidArguments, type_mismatch(&error)))
    }

    fn is_pinned(&self) -> bool {
        false
    }

    async fn read(&self, read: Read) -> Outcome {
        self.call(read.tool(), read.args()).await
    }

    async fn change(&self, grant: Grant) -> Outcome {
        if grant.deadline().passed() {
            return Outcome::Unsent("Its time ran out before it was called.".into());
        }
        ACTION_ID.scope(grant.id().to_string(), self.call(grant.tool(), grant.args())).await
    }
}

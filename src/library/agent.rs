//! Agents declared in Rust.

use std::future::Future;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pawl_agent::{Ceilings, Environment, Gather, Inputs, Labeller, Origin, Part, Reasoner, Rules, Verdict, Verifier};
use pawl_agent::{Model, Role, Roles};
use pawl_core::{CallPlan, Digest, Expr, Globs, Json, Raw};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Error;

/// A worker that gathers, reasons, then acts or proposes. [`Pawl::run`](super::Pawl::run) checks it and runs it.
#[derive(Clone)]
pub struct Agent(Declared);

#[derive(Clone)]
enum Declared {
    File(PathBuf),
    Rust(Box<AgentBuilder>),
}

impl Agent {
    /// Begins an agent that may see and call `tools`, which may be globs, and nothing else.
    pub fn builder<'a>(id: &str, tools: impl IntoIterator<Item = &'a str>) -> AgentBuilder {
        AgentBuilder {
            id: id.to_owned(),
            tools: tools.into_iter().map(str::to_owned).collect(),
            parts: Parts::default(),
        }
    }

    /// The agent in a file, or in a folder's `agent.toml`. The file is read at each run.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self(Declared::File(path.as_ref().to_owned()))
    }

    pub(super) fn resolve(&self, environment: &Environment<'_>) -> Result<pawl_agent::Agent, Error> {
        match &self.0 {
            Declared::File(path) => pawl_agent::Agent::read(path, environment).map_err(Error::setup),
            Declared::Rust(builder) => builder
                .resolve(environment.vars, environment.roles)
                .map_err(|why| Error::setup(format!("The agent `{}` is not valid: {why}", builder.id))),
        }
    }
}

mirror! {
    /// How an agent uses a model.
    Shape into pawl_agent::Shape {
        Tools "It reads and changes things, and sees each result, until it is done.",
        Once "It gives a typed verdict.",
        Text "It gives prose.",
        Pair "A judge reviews its drafts.",
    }
}

/// Declares an [`Agent`]. Its methods match the keys of an agent file, and have the same defaults.
#[derive(Clone)]
#[must_use]
pub struct AgentBuilder {
    id: String,
    tools: Vec<String>,
    parts: Parts,
}

#[derive(Clone, Default)]
struct Parts {
    revision: String,
    gather: Vec<[String; 3]>,
    shape: pawl_agent::Shape,
    model: Option<Arc<dyn Model>>,
    prompt: Option<String>,
    judge: Option<(Arc<dyn Model>, String)>,
    schema: Option<Json>,
    verifiers: Vec<Verifier>,
    rules: Option<Rules>,
    labeller: Option<Labeller>,
    ceilings: Ceilings,
    unordered: bool,
    proposals_max: Option<usize>,
}

impl AgentBuilder {
    fn with(mut self, set: impl FnOnce(&mut Parts)) -> Self {
        set(&mut self.parts);
        self
    }

    /// Names this revision of the agent's code. Pawl cannot see into closures, so change it when one changes: runs
    /// that began under another then refuse to resume until they are migrated.
    pub fn revision(self, revision: &str) -> Self {
        self.with(|parts| parts.revision = revision.to_owned())
    }

    /// Calls `tool` before reasoning, and calls its result `name`. `args` is a CEL expression over `task` and what was
    /// gathered before, such as `{'id': task}`.
    pub fn gather(self, name: &str, tool: &str, args: &str) -> Self {
        self.with(|parts| parts.gather.push([name, tool, args].map(str::to_owned)))
    }

    /// The model. An agent with [`rules`](Self::rules) may do without.
    pub fn model(self, model: impl Model + 'static) -> Self {
        self.with(|parts| parts.model = Some(Arc::new(model)))
    }

    /// The prompt, in which `{{…}}` holds an expression. The task and all that was gathered follow it, unless it
    /// names them.
    pub fn prompt(self, prompt: &str) -> Self {
        self.with(|parts| parts.prompt = Some(prompt.to_owned()))
    }

    /// How the model is used. The default is [`Shape::Tools`].
    pub fn shape(self, shape: Shape) -> Self {
        self.with(|parts| parts.shape = shape.inner())
    }

    /// The model and the prompt of a pair's judge.
    pub fn judge(self, model: impl Model + 'static, prompt: &str) -> Self {
        self.with(|parts| parts.judge = Some((Arc::new(model), prompt.to_owned())))
    }

    /// The type of the result. A reply that is not a `T` is sent back.
    pub fn verdict<T: DeserializeOwned + JsonSchema>(self) -> Self {
        let fits: Verifier =
            Arc::new(|known| Box::pin(std::future::ready(Facts(known.clone()).result::<T>().map(drop))));
        self.with(|parts| {
            parts.schema = Some(super::schema_of::<T>());
            parts.verifiers.insert(0, fits);
        })
    }

    /// Checks each result. An error sends it back to the model with those reasons.
    pub fn verify<F>(self, verifier: impl Fn(Facts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        self.with(|parts| parts.verifiers.push(Arc::new(move |known| Box::pin(verifier(Facts(known.clone()))))))
    }

    /// Decides what to do, from the task, what was gathered and the model's result. It must not do anything itself.
    pub fn rules(self, rules: impl Fn(&Facts) -> Result<Plan, String> + Send + Sync + 'static) -> Self {
        self.with(|parts| parts.rules = Some(Arc::new(move |known| Ok(rules(&Facts(known.clone()))?.0))))
    }

    /// Turns ids into names, for the questions that people are asked. It is given each argument's name and value.
    pub fn labeller<F>(self, labeller: impl Fn(String, serde_json::Value) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        let labeller: Labeller = Arc::new(move |arg, value| Box::pin(labeller(arg.to_owned(), super::value(value))));
        self.with(|parts| parts.labeller = Some(labeller))
    }

    /// Whether a step that is not done holds up those after it, as it does by default.
    pub fn ordered(self, ordered: bool) -> Self {
        self.with(|parts| parts.unordered = !ordered)
    }

    /// The most proposals of one run.
    pub fn max_proposals(self, proposals: usize) -> Self {
        self.with(|parts| parts.proposals_max = Some(proposals))
    }

    /// The most model calls of one run.
    pub fn max_rounds(self, rounds: u32) -> Self {
        self.with(|parts| parts.ceilings.rounds = rounds)
    }

    /// The tokens, in and out, after which a run asks no more.
    pub fn max_tokens(self, tokens: u64) -> Self {
        self.with(|parts| parts.ceilings.tokens = tokens)
    }

    /// The most tokens of one reply. Without it, the limit is 4,096, and 32,768 once a reply has been cut off.
    pub fn max_reply_tokens(self, tokens: u32) -> Self {
        self.with(|parts| parts.ceilings.reply_tokens = Some(tokens))
    }

    /// The most time that a run may work for. Waiting for a person does not count.
    pub fn max_time(self, time: Duration) -> Self {
        self.with(|parts| parts.ceilings.time = time)
    }

    /// The agent.
    pub fn build(self) -> Agent {
        Agent(Declared::Rust(Box::new(self)))
    }

    fn resolve(&self, vars: &Json, roles: Option<&dyn Roles>) -> Result<pawl_agent::Agent, String> {
        let parts = &self.parts;
        let code = (&parts.revision, parts.verifiers.len(), parts.rules.is_some());
        let schema = parts.schema.as_ref().map(Json::canonical);
        let source = Raw::of(&(&self.id, code, &parts.gather, parts.shape, schema, parts.unordered));
        let tools = Globs::try_from(self.tools.clone())?;
        let mut agent = pawl_agent::Agent::new(&self.id, Digest::of(&[source.get().as_bytes()]), tools)?;
        (agent.rules, agent.labeller, agent.ordered) = (parts.rules.clone(), parts.labeller.clone(), !parts.unordered);
        agent.proposals_max = parts.proposals_max.unwrap_or(agent.proposals_max);
        for [name, tool, args] in &parts.gather {
            agent.check_name(name)?;
            let args = Expr::compile(args).and_then(|args| args.check(&agent.names(), vars).map(|()| args));
            let args = args.map_err(|error| format!("in the arguments for `{name}`, {error}"))?;
            let from = Origin::Call(CallPlan { call: tool.clone(), args: Some(args) });
            agent.gather.push(Gather { name: name.clone(), when: None, from, schema: None, show: true });
        }
        match self.reasoner(&agent, vars, roles)? {
            Some(reasoner) => agent.set_reasoner(reasoner),
            None if agent.rules.is_none() => return Err("it needs a model or rules.".to_owned()),
            None => {}
        }
        Ok(agent)
    }

    fn reasoner(
        &self,
        agent: &pawl_agent::Agent,
        vars: &Json,
        roles: Option<&dyn Roles>,
    ) -> Result<Option<Reasoner>, String> {
        let Parts { shape, model, prompt, judge, schema, verifiers, ceilings, rules, .. } = self.parts.clone();
        let about_a_model = prompt.is_some() || judge.is_some() || !verifiers.is_empty() || shape != Default::default();
        if rules.is_some() && model.is_none() && !about_a_model {
            return Ok(None);
        } else if judge.is_some() && shape != pawl_agent::Shape::Pair {
            return Err("only a pair has a judge. Set `Shape::Pair`.".to_owned());
        }
        ceilings.check(shape, schema.is_some())?;
        let part = |role, model: Option<Arc<dyn Model>>, prompt: Option<String>| {
            let model = roles.and_then(|roles| roles.model(&self.id, role)).or(model).ok_or("it needs a model.")?;
            let prompt = roles.and_then(|roles| roles.prompt(&self.id, role)).or(prompt);
            Ok::<_, String>(Part { model, prompt: agent.prompt(role, prompt.as_deref(), vars)? })
        };
        let drafter = part(Role::Drafter, model, prompt)?;
        let (model, prompt) = judge.unzip();
        let judge = part(Role::Judge, model.or_else(|| Some(drafter.model.clone())), prompt)?;
        Ok(Some(Reasoner {
            shape,
            drafter,
            judge,
            verdict: schema.map(Verdict::new).transpose()?,
            verifiers,
            ceilings,
        }))
    }
}

/// What rules and verifiers work from. Its errors are words that can be given back as they are.
#[derive(Clone, Debug)]
pub struct Facts(Inputs);

impl Facts {
    /// The run's task.
    pub fn task(&self) -> &str {
        self.0.task.as_str().unwrap_or_default()
    }

    /// What was gathered under `name`.
    pub fn gathered<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        typed(name, self.0.gathered.iter().find(|(other, _)| other == name).map(|(_, value)| value))
    }

    /// The model's result: its verdict, or its prose as a `String`.
    pub fn result<T: DeserializeOwned>(&self) -> Result<T, String> {
        typed("result", self.0.result.as_ref())
    }
}

fn typed<T: DeserializeOwned>(name: &str, value: Option<&Json>) -> Result<T, String> {
    let value = value.ok_or_else(|| format!("There is no `{name}`."))?;
    serde_json::from_str(&value.to_string()).map_err(|error| format!("`{name}` is not of its type: {error}."))
}

/// What rules decide. The default plan has nothing to do.
#[derive(Clone, Debug)]
#[must_use]
pub struct Plan(pawl_agent::Plan);

impl Default for Plan {
    fn default() -> Self {
        Self(pawl_agent::Plan::Calls(Vec::new()))
    }
}

impl Plan {
    /// Acknowledges the task, and does not do it.
    pub fn skip(why: impl Into<String>) -> Self {
        Self(pawl_agent::Plan::Skip(why.into()))
    }

    /// Adds a step, unless the plan is to skip.
    pub fn call(mut self, tool: &str, args: impl Serialize) -> Self {
        if let pawl_agent::Plan::Calls(calls) = &mut self.0 {
            calls.push(pawl_agent::Call { tool: tool.to_owned(), args: Raw::of(&args) });
        }
        self
    }
}

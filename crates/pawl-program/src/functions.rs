//! A program's functions, as a source of tools.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use pawl_core::{ActionId, Definition, Raw, Reason, Refusal, ToolPolicy};
use pawl_engine::{Grant, Outcome, Read, Source, SourceSettings, current_request};

use crate::link::{Invocation, Link};

/// One function: a tool, or the `before`, `undo` or `probe` of one.
#[derive(Clone)]
pub(crate) struct Function {
    /// The tool that it is, or belongs to.
    pub(crate) tool: String,
    /// What an invocation calls it.
    pub(crate) part: &'static str,
    pub(crate) definition: Definition,
    pub(crate) policy: Arc<ToolPolicy>,
    pub(crate) on_call: bool,
}

/// By the names that the engine knows them under.
pub(crate) type Declared = BTreeMap<String, Arc<Function>>;

/// The request on whose behalf the engine is working.
pub(crate) struct Requester {
    /// `None` if Pawl acts by itself.
    pub(crate) id: Option<u64>,
    /// The proposal that it is running then.
    pub(crate) proposal: Option<ActionId>,
    /// The tool that it calls, if it is a `call`.
    pub(crate) calls: Option<String>,
}

pub(crate) struct Functions {
    settings: SourceSettings,
    definitions: Arc<[Definition]>,
    declared: Declared,
    link: Arc<Link>,
}

impl Functions {
    pub(crate) fn new(principal: Option<String>, declared: Declared, link: Arc<Link>) -> Self {
        let definitions = declared.values().map(|function| function.definition.clone()).collect();
        Self { settings: SourceSettings::of_program(principal), definitions, declared, link }
    }

    async fn invoke(&self, name: &str, args: &Raw, action: Option<&ActionId>, is_late: impl Fn() -> bool) -> Outcome {
        let function = match (self.declared.get(name), self.ready(name)) {
            (Some(function), Ok(())) => function,
            (_, Err(refusal)) => return Outcome::Unsent(refusal.why),
            (None, _) => return Outcome::Unsent(format!("This program has no tool `{name}`.")),
        };
        let context = current_request();
        let requester = context.get::<Requester>();
        let invocation = Invocation {
            tool: &function.tool,
            function: function.part,
            args,
            action,
            request: requester.and_then(|it| it.id),
            proposal: requester.and_then(|it| it.proposal.as_ref()),
            timeout_ms: function.policy.timeout.map(|span| span.0.as_millis()),
        };
        self.link.invoke(invocation, is_late).await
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

    fn ready(&self, tool: &str) -> Result<(), Refusal> {
        let is_called = || current_request().get::<Requester>().is_some_and(|it| it.calls.as_deref() == Some(tool));
        let why = match self.declared.get(tool) {
            _ if !self.link.is_open() => format!("The program that has `{tool}` has ended."),
            Some(function) if function.on_call && !is_called() => {
                format!("`{tool}` runs only when its agent calls it.")
            }
            _ => return Ok(()),
        };
        Err(Refusal::new(Reason::ToolUnavailable, why))
    }

    fn is_pinned(&self) -> bool {
        false
    }

    async fn read(&self, read: Read) -> Outcome {
        self.invoke(read.tool(), read.args(), None, || false).await
    }

    async fn change(&self, grant: Grant) -> Outcome {
        let deadline = grant.deadline();
        let mut answer = pin!(self.invoke(grant.tool(), grant.args(), Some(grant.id()), || deadline.passed()));
        // A `close` waits for the function, but not for a late answer.
        let working = self.link.work();
        if let Ok(outcome) = tokio::time::timeout(deadline.remaining(), &mut answer).await {
            return outcome;
        }
        drop(working);
        answer.await
    }
}

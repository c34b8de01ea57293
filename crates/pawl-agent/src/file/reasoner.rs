//! The parts of an agent file that concern its model.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;

use pawl_config::Node;
use pawl_core::{Span, Template};

use super::{Reader, Result};
use crate::{Ceilings, Model, Part, Reasoner, Role, Shape, Verdict, Verifier};

pub(super) const KEYS: [&str; 11] = [
    "model",
    "base_url",
    "reasoning_effort",
    "prompt",
    "shape",
    "schema",
    "judge",
    "max_rounds",
    "max_tokens",
    "max_reply_tokens",
    "max_time",
];

impl Reader<'_> {
    pub(super) fn reasoner(&mut self, reason: Node<'_>) -> Result<()> {
        let shape = reason.optional("shape")?.unwrap_or_default();
        let judge = reason
            .get("judge")
            .map(|judge| judge.only(&["model", "base_url", "reasoning_effort", "prompt"]))
            .transpose()?;
        if let Some(judge) = judge.filter(|_| shape != Shape::Pair) {
            return Err(judge.error("Only a pair has a judge. Set `shape = \"pair\"`."));
        }
        let verdict =
            |node: Node<'_>| Verdict::new(node.json()?).map_err(|why| node.error(format!("The result: {why}.")));
        let verdict = reason.get("schema").map(verdict).transpose()?;
        let verifiers =
            self.whole.items_of("verify")?.into_iter().map(|node| self.verifier(node)).collect::<Result<_>>()?;
        let ceilings = ceilings(reason)?;
        let prompts = [self.prompt(Role::Drafter, Some(reason))?, self.prompt(Role::Judge, judge)?];
        ceilings.check(shape, verdict.is_some()).map_err(|why| reason.get("shape").unwrap_or(reason).error(why))?;

        // Last, so that a fault in the file is not hidden behind a missing key.
        let drafter = self.model(Role::Drafter, Some(reason))?;
        let drafter = drafter.ok_or_else(|| reason.error("[reason] needs either `rules` or a `model`."))?;
        let judge = self.model(Role::Judge, judge)?.unwrap_or_else(|| drafter.clone());
        let [drafter_prompt, judge_prompt] = prompts;
        let (drafter, judge) =
            (Part { prompt: drafter_prompt, model: drafter }, Part { prompt: judge_prompt, model: judge });
        self.agent.set_reasoner(Reasoner { shape, drafter, judge, verdict, verifiers, ceilings });
        Ok(())
    }

    fn prompt(&self, role: Role, table: Option<Node<'_>>) -> Result<Template> {
        let own = table.and_then(|table| table.get("prompt")).map(|node| self.template(node, &[])).transpose()?;
        let given = self.environment.roles.and_then(|roles| roles.prompt(&self.agent.id, role));
        match (given, own) {
            (None, Some(own)) => Ok(own),
            (given, _) => {
                self.agent.prompt(role, given.as_deref(), self.environment.vars).map_err(|why| self.whole.error(why))
            }
        }
    }

    fn model(&self, role: Role, table: Option<Node<'_>>) -> Result<Option<Arc<dyn Model>>> {
        if let Some(given) = self.environment.roles.and_then(|roles| roles.model(&self.agent.id, role)) {
            return Ok(Some(given));
        }
        let names_one =
            |table: &Node<'_>| ["model", "base_url", "reasoning_effort"].iter().any(|key| table.get(key).is_some());
        table.filter(names_one).map(|table| self.provider(table)).transpose()
    }

    #[cfg(feature = "models")]
    fn provider(&self, table: Node<'_>) -> Result<Arc<dyn Model>> {
        let (model, base_url) = (table.need("model")?, table.optional::<String>("base_url")?);
        let provider =
            crate::Provider::of_agent_file(&model.parse::<String>()?, base_url.as_deref(), self.environment.variable);
        let mut provider = provider.map_err(|why| model.error(why))?;
        if let Some(effort) = table.get("reasoning_effort") {
            provider = provider.reasoning_effort(&effort.parse::<String>()?).map_err(|why| effort.error(why))?;
        }
        Ok(Arc::new(provider))
    }

    #[cfg(not(feature = "models"))]
    fn provider(&self, table: Node<'_>) -> Result<Arc<dyn Model>> {
        let model = table.need("model")?;
        let name = model.parse::<String>()?;
        Err(model.error(format!("This build has no client for {name}. Turn on the feature `models`.")))
    }

    /// One that cannot be evaluated objects.
    fn verifier(&self, node: Node<'_>) -> Result<Verifier> {
        let node = node.only(&["that", "why"])?;
        let that = self.expression(node.need("that")?, &["result"])?;
        let why = self.template(node.need("why")?, &["result"])?;
        Ok(Arc::new(move |known| {
            let scope = known.scope();
            let why = || why.render(&scope).unwrap_or_else(|_| why.source().to_owned());
            Box::pin(std::future::ready(match that.holds(&scope) {
                Ok(true) => Ok(()),
                Ok(false) => Err(why()),
                Err(error) => Err(format!("{} ({error}.)", why())),
            }))
        }))
    }

    fn template(&self, node: Node<'_>, more: &[&str]) -> Result<Template> {
        let template: Template = node.parse()?;
        template.expressions().try_for_each(|expr| self.check(node, expr, more))?;
        Ok(template)
    }
}

fn ceilings(reason: Node<'_>) -> Result<Ceilings> {
    let default = Ceilings::default();
    Ok(Ceilings {
        rounds: reason.optional("max_rounds")?.map_or(default.rounds, NonZeroU32::get),
        tokens: reason.optional("max_tokens")?.map_or(default.tokens, NonZeroU64::get),
        reply_tokens: reason.optional("max_reply_tokens")?.map(NonZeroU32::get),
        time: reason.optional("max_time")?.map_or(default.time, |Span(time)| time),
    })
}

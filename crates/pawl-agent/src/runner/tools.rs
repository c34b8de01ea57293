//! The tools that an agent has, as the engine offers them now.

use std::collections::BTreeMap;

use pawl_core::{Digest, Globs, Mode, Raw, Reason, Refusal, did_you_mean};
use pawl_engine::{Caller, Engine, Tool};

use super::{Binding, InvalidStart};
use crate::machine::Offered;
use crate::{Agent, Origin};

pub(super) struct Tools {
    pub offered: Vec<Offered>,
    /// Of each tool's definition, settings and recipient.
    pub digests: BTreeMap<String, Digest>,
}

/// The outer error is the agent's fault. The inner one may pass, as when a server is down.
pub(super) async fn offered(
    engine: &Engine,
    agent: &Agent,
    caller: &Caller,
    bound: Option<&Binding>,
) -> Result<Result<Tools, Refusal>, InvalidStart> {
    let mut all = engine.catalog.offer().await;
    all.tools.retain(|tool| !tool.policy.hidden);
    let lacking = agent.missing_tool(&Vec::from_iter(all.tools.iter().map(|tool| tool.name.as_str())));
    let exists = |name: &String| all.tools.iter().any(|tool| tool.name == *name);
    let declared = engine.policy().tools.iter().filter(|(name, tool)| !tool.hidden && agent.tools.matches(name));
    let mut expected = declared.map(|(name, _)| name).chain(bound.iter().flat_map(|bound| bound.tools.keys()));
    // A server that is down matters only if the agent misses something.
    if !all.down.is_empty() && (lacking.is_some() || !expected.all(exists)) {
        let why: Vec<_> = all.down.iter().map(|(_, why)| why.as_str()).collect();
        return Ok(Err(Refusal::new(Reason::ToolUnavailable, why.join(" "))));
    }
    // A run that has begun names the tool as drift, and can be migrated.
    if let Some(why) = lacking.filter(|_| bound.is_none()) {
        return Err(InvalidStart(
            [why].iter().chain(&all.collisions).map(String::as_str).collect::<Vec<_>>().join(" "),
        ));
    }
    let held = all.tools.iter().find(|tool| tool.held && agent.tools.matches(&tool.name));
    if let Some(tool) = held.filter(|_| engine.policy().mode != Mode::Observe) {
        let why =
            format!("The definition of `{}` is new or changed. A person can accept it with `pawl pin`.", tool.name);
        return Ok(Err(Refusal::new(Reason::DefinitionDrift, why)));
    }
    let tools = engine.catalog.tools(caller).await.tools;
    let digests = tools.iter().map(|tool| (tool.name.clone(), digest(engine, tool))).collect();
    Ok(Ok(Tools { offered: tools.iter().map(|tool| describe(tool)).collect(), digests }))
}

impl Agent {
    /// Names a tool that it asks for, and that is not among those `offered`.
    pub fn missing_tool(&self, offered: &[&str]) -> Option<String> {
        let gathered = self.gather.iter().filter_map(|gather| match &gather.from {
            Origin::Call(plan) => Some(&plan.call),
            Origin::Value(_) => None,
        });
        let mut wanted =
            self.tools.patterns().iter().chain(gathered).chain(self.labels.iter().map(|label| &label.read.call));
        let is_offered = |pattern: &String| {
            Globs::try_from(vec![pattern.clone()]).is_ok_and(|glob| offered.iter().any(|name| glob.matches(name)))
        };
        let pattern = wanted.find(|pattern| !is_offered(pattern))?;
        let hint = did_you_mean(pattern, offered.iter().copied());
        Some(format!("The agent `{}` names the tool `{pattern}`, which nothing offers.{hint}", self.id))
    }
}

fn digest(engine: &Engine, tool: &Tool) -> Digest {
    let settings = Raw::of(&(&tool.policy, tool.tier, &tool.source.settings().recipient));
    engine.journal.key().digest("agent's tool", &[&tool.definition.digest().0, settings.get().as_bytes()])
}

fn describe(tool: &Tool) -> Offered {
    let mut description = tool.definition.description();
    if !tool.policy.slots.is_empty() {
        description += &format!(" You may leave out {} for a person to fill in.", tool.policy.slots.join(", "));
    }
    let tier = tool.policy.tier_of_any_call(tool.tier);
    Offered {
        name: tool.name.clone(),
        description,
        schema: tool.listing().to_json().get("inputSchema").cloned().unwrap_or_default(),
        tier,
        repeat: tool.policy.repeat_for(tier),
        ignore: tool.policy.ignore.clone(),
        secret: tool.policy.secret.clone(),
    }
}

//! One call of `pawl hook AGENT`, from its payload to its answer.

use std::path::PathBuf;
use std::sync::Arc;

use pawl_config::Config;
use pawl_core::{Digest, Raw, result};
use pawl_engine::{Call, CallName, Caller, Engine, Executor, Lasting, Outcome};
use pawl_hooks::{Agent, Answer, Event, Kind, Tool, ToolCall, Verdict};

use crate::calls::{NamedCall, masked};
use crate::machine::{Machine, real};
use crate::project::Project;
use crate::rules::Rules;
use crate::tools::AgentTools;
use crate::words;

/// One whole hook call. `project` is that of the guard that it comes through, and `via` names the installation.
pub async fn answer_hook(
    machine: &Machine,
    project: Option<&Project>,
    agent: Agent,
    via: &str,
    payload: &[u8],
) -> Answer {
    match HookCall::read(machine, project, agent, via, payload) {
        Ok(call) => call.answer(async |_, _| ()).await,
        Err(answer) => answer,
    }
}

/// A hook call that needs the journal.
pub struct HookCall<'a> {
    agent: Agent,
    payload: &'a [u8],
    via: &'a str,
    event: Event,
    call: Option<NamedCall>,
    config: Config,
    /// It comes from within a guard, where the agent could have made it up.
    is_relayed: bool,
}

impl<'a> HookCall<'a> {
    /// Most calls are reads, and are answered here, as the error, with no journal and no runtime.
    pub fn read(
        machine: &Machine,
        project: Option<&Project>,
        agent: Agent,
        via: &'a str,
        payload: &'a [u8],
    ) -> Result<Self, Answer> {
        let failure = |why: &dyn ToString| agent.failure_of(payload, &why.to_string());
        let event = agent.read(payload, &|name| machine.variable(name)).map_err(|why| failure(&why))?;
        let (pass, is_relayed) = (event.agent.answer(&Verdict::Pass), project.is_some());
        let here =
            || std::env::current_dir().map_err(|error| failure(&format!("its folder cannot be opened: {error}")));
        let cwd: PathBuf = real(event.cwd.clone().filter(|cwd| cwd.is_absolute()).map_or_else(here, Ok)?);
        let unusable = |error| failure(&format!("{} cannot be written: {error}", machine.state.display()));
        let project = match project {
            Some(project) => project.clone(),
            None => {
                let start = event.started_in.as_ref().filter(|start| start.is_absolute()).unwrap_or(&cwd);
                Project::of_conversation(machine, &event.conversation, start).map_err(unusable)?
            }
        };
        project.note_hook(event.agent).map_err(unusable)?;
        if event.kind == Kind::ConversationEnded {
            Project::forget_conversation(machine, &event.conversation);
        }
        let (tool, is_before) = match &event.kind {
            Kind::Before { call, .. } => (Some(&call.tool), true),
            Kind::Ignored => return Err(pass),
            _ if !project.has_journal() => return Err(pass),
            Kind::After { call, .. } => (Some(&call.tool), false),
            _ => (None, false),
        };
        // A command that has broken the file must still be recorded, so that it can be undone.
        let rules = match Rules::read(&project, &cwd) {
            Err(error) if is_before => return Err(failure(&error)),
            rules => rules.unwrap_or_default(),
        };
        let tools = Arc::new(AgentTools::new(&project, rules.programs.clone()));
        let caller = (event.agent.name(), event.conversation.as_str());
        let call = tool.map(|tool| NamedCall::of(tool, &cwd, &project, (&tools, &rules.policy), caller));
        if call.as_ref().is_some_and(|call| call.passes_as_read) {
            return Err(pass);
        }
        let config = rules.config_with(&project, tools).map_err(|error| failure(&error))?;
        Ok(Self { agent, payload, via, event, call, config, is_relayed })
    }

    /// `afterwards` gets the engine before that is closed, to send its notices.
    pub async fn answer(self, afterwards: impl AsyncFnOnce(&Config, &Engine)) -> Answer {
        let verdict = async {
            let setup = self.config.setup().map_err(|error| error.to_string())?.setup;
            let engine = Engine::open(setup).await.map_err(|error| error.to_string())?;
            let verdict = self.decide(&engine).await;
            afterwards(&self.config, &engine).await;
            engine.close().await;
            verdict
        };
        match verdict.await {
            Ok(verdict) => self.event.agent.answer(&verdict),
            Err(why) => self.agent.failure_of(self.payload, &why),
        }
    }

    async fn decide(&self, engine: &Engine) -> Result<Verdict, String> {
        let (event, run) = (&self.event, self.event.conversation.as_str());
        let recorded = match (&event.kind, &self.call) {
            (Kind::Before { call, can_ask }, Some(named)) => return self.begin(engine, call, named, *can_ask).await,
            (Kind::After { call, outcome }, _) => {
                engine.watch.end(&self.name_of(call), outcome_of(*outcome), event.took).await
            }
            _ => {
                let was_declined = |id: &str| !self.is_relayed && event.was_declined(id);
                engine.watch.end_turn(run, &was_declined).await
            }
        };
        recorded.map(|()| Verdict::Pass).map_err(|error| error.to_string())
    }

    async fn begin(
        &self,
        engine: &Engine,
        given: &ToolCall,
        named: &NamedCall,
        can_ask: bool,
    ) -> Result<Verdict, String> {
        let (content, shows_content) = match &given.tool {
            Tool::Write { change, .. } => (Some(change.as_str().into()), true),
            Tool::Shell { command, .. } if masked(command) != *command => (Some(command.as_str().into()), false),
            Tool::Fetch { urls } if urls.iter().any(|url| masked(url) != *url) => (Some(urls.join(" ").into()), false),
            _ => (None, false),
        };
        let caller = Caller::new(self.event.agent.name(), &self.event.conversation);
        // Codex asks about a patch that it got as a shell command, and then about the patch itself.
        let may_ask_twice = self.event.agent == Agent::Codex && shows_content;
        let is_job = matches!(given.tool, Tool::Shell { background: true, .. });
        let lasting = if is_job { Lasting::InBackground } else { Lasting::UntilReported };
        let executor =
            Some(Executor { can_ask: can_ask && !self.is_relayed, lasting, may_ask_twice, content, shows_content });
        let call = Call { executor, ..Call::new(named.tool, Raw::from(&named.args), caller) };
        words::verdict(engine.watch.begin(&call, self.name_of(given)).await)
    }

    fn name_of(&self, call: &ToolCall) -> CallName {
        let digest = || Digest::of(&[format!("{:?}", call.tool).as_bytes()]).to_name();
        CallName {
            run: self.event.conversation.clone(),
            call: call.id.clone().unwrap_or_else(digest),
            via: self.via.to_owned(),
        }
    }
}

/// A command's output is not kept, since it may hold any secret.
pub(crate) fn outcome_of(outcome: pawl_hooks::Outcome) -> Option<Outcome> {
    let failed = |words: &str| Some(Outcome::Failed(result::of_error(words)));
    match outcome {
        pawl_hooks::Outcome::Done => Some(Outcome::Done(result::of_text(""))),
        pawl_hooks::Outcome::Failed { exit_code: Some(code) } => failed(&format!("It ended with exit code {code}.")),
        pawl_hooks::Outcome::Failed { exit_code: None } => failed("It failed."),
        pawl_hooks::Outcome::Running => None,
    }
}

//! Gate steps 1 and 2, as far as they need no read: the tool, its pin and its arguments.

use std::sync::Arc;

use pawl_core::{
    Digest, Json, Masker, Mode, Policy, Raw, Reason, Refusal, Scope, Tier, Time, ToolPolicy, gate, identity,
};

use super::view::View;
use super::{Call, Executor, Gate, Lasting};
use crate::caller::{Caller, check_name};
use crate::error::masked;
use crate::tools::{Context, Judged, Reach, Tool, check_pin};

/// A call whose arguments are sound.
#[derive(Clone)]
pub(crate) struct Checked {
    pub(crate) tool: Arc<Tool>,
    /// The bytes that will be sent.
    pub(crate) raw: Raw,
    pub(crate) args: Arc<Json>,
    pub(crate) caller: Caller,
    pub(crate) run: String,
    pub(crate) key: Option<Digest>,
    pub(crate) context: Context,
    pub(crate) masker: Masker,
    /// Under `observe`, the first thing that `enforce` would have stopped it for.
    pub(crate) observed: Option<Refusal>,
    pub(crate) open_slots: Vec<String>,
    pub(crate) step: bool,
    pub(crate) labels: Vec<(String, String)>,
    pub(crate) judged: Option<Arc<Judged>>,
    /// See [`View::doubt`].
    pub(crate) doubt: Option<Refusal>,
    pub(crate) executor: Option<Executor>,
    pub(crate) only_propose: bool,
    /// What its `before` is taken to read, where the program that could read it is not there.
    pub(crate) assumed_before: Option<Json>,
    /// What its `before` read when it was last examined.
    pub(crate) before: Option<Arc<Json>>,
    /// See [`Call::called_at`] and [`Call::at`].
    pub(crate) called_at: Option<Time>,
    at: Option<Time>,
    /// The time that its rules see. It is looked up only if they name it.
    pub(crate) now: Option<Time>,
}

impl Checked {
    /// What its expressions can name.
    pub(crate) fn scope<'a>(&'a self, policy: &'a Policy) -> Scope<'a> {
        Scope::of_call(&*self.args, &self.caller.name, &policy.vars)
            .in_run(&self.run, &self.caller.labels)
            .at(self.now, self.called_at)
            .by_caller(self.tool.source.settings().by_caller)
            .with("before", self.before.as_deref())
    }

    pub(crate) fn content(&self, key: &pawl_core::Key) -> Digest {
        let of_args = identity::content_for(key, &self.tool.name, &self.args, &self.tool.policy);
        self.unstated().map_or(of_args, |more| key.digest("content", &[&of_args.0, more.as_bytes()]))
    }

    /// See [`Executor::content`].
    pub(crate) fn unstated(&self) -> Option<&str> {
        self.executor.as_ref()?.content.as_deref()
    }

    /// Whether another process runs it, so that this one's end says nothing of it.
    pub(crate) fn runs_elsewhere(&self) -> bool {
        self.executor.as_ref().is_some_and(|executor| executor.lasting != Lasting::WithThisProcess)
    }

    /// Refuses if it must not start now, whatever the rules say.
    pub(crate) fn may_start(&self) -> Result<(), Refusal> {
        if self.only_propose { Err(Reason::WouldRun.into()) } else { self.tool.ready() }
    }

    pub(crate) fn can_ask(&self) -> bool {
        self.executor.as_ref().is_some_and(|executor| executor.can_ask)
    }

    /// Why it would wait, where there is more to say than its tier.
    pub(crate) fn waits(&self) -> Option<&Refusal> {
        self.doubt.as_ref().or_else(|| self.judged.as_ref()?.waits.as_ref())
    }

    pub(crate) fn reaches_project(&self) -> bool {
        self.judged.as_ref().is_some_and(|judged| judged.reach == Reach::Project)
    }

    /// Under `observe`, notes a refusal and goes on. Pawl's own files and a tool's root are guarded even then.
    pub(crate) fn tolerate<T>(&mut self, policy: &Policy, step: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
        match step {
            Err(refusal) if policy.mode == Mode::Observe && is_observable(refusal.reason) => {
                self.observed.get_or_insert(refusal);
                Ok(None)
            }
            step => step.map(Some),
        }
    }
}

fn is_observable(reason: Reason) -> bool {
    !matches!(reason, Reason::OwnFiles | Reason::OutsideRoot | Reason::Busy | Reason::JournalUnavailable)
}

/// The tool's own key. An optional argument that is absent gives none; any other fault refuses the call.
pub(crate) fn key_of(tool: &ToolPolicy, args: &Json, scope: &Scope<'_>) -> Result<Option<Json>, Refusal> {
    let Some(key) = &tool.key else { return Ok(None) };
    let is_absent = |name: &String| args.get(name).is_none_or(|value| *value == Json::Null);
    match key.evaluate(scope) {
        Ok(value) => Ok(Some(value).filter(|value| *value != Json::Null)),
        Err(_) if key.fields_of("args").iter().any(is_absent) => Ok(None),
        Err(error) => Err(Refusal::new(Reason::InvalidArguments, format!("The call has no key, because {error}."))),
    }
}

impl Gate {
    pub(crate) async fn check_call(&self, call: Call) -> Result<Checked, Refusal> {
        let tool = self.catalog.find_tool(&call.tool, Some(&call.caller)).await?;
        let declared = async {
            // A journal that cannot be read refuses the call later on, if the call needs it.
            let remembered = Box::pin(self.journal.remembered_tools()).await.unwrap_or_default();
            remembered.into_iter().map(|tool| tool.name).collect()
        };
        self.catalog.confirm(&tool, declared).await?;
        let mut checked = self.check_against(tool, call, true)?;
        // A read may pass without being examined.
        if checked.tool.tier == Tier::Read {
            self.read_clock(&mut checked).await;
        }
        Ok(checked)
    }

    /// The time by the store's clock, which all replicas share, if the tool's rules or budgets name it. If it cannot be
    /// read, they cannot be evaluated, and take the safe side.
    pub(crate) async fn now_for(&self, tool: &str) -> Option<Time> {
        if !self.journal.policy().judges_by(tool, &Scope::TIMES) {
            return None;
        }
        Box::pin(self.journal.clock()).await.ok().map(|clock| clock.wall())
    }

    pub(super) async fn read_clock(&self, checked: &mut Checked) {
        checked.now = if checked.at.is_some() { checked.at } else { self.now_for(&checked.tool.name).await };
    }

    /// `slots` lets the tool's slots be left open.
    pub(crate) fn check_against(&self, tool: Arc<Tool>, call: Call, slots: bool) -> Result<Checked, Refusal> {
        let (
            policy,
            Call { args: raw, caller, run, key, context, step, labels, executor, only_propose, called_at, at, .. },
        ) = (self.journal.policy(), call);
        let run = run.unwrap_or_else(|| caller.connection.clone());
        check_name("run's name", &run)?;
        key.iter().try_for_each(|key| check_name("key", key))?;
        let (args, unreadable) = match gate::parse_arguments(policy, &raw) {
            Ok(args) => (args, Ok(())),
            // Identity needs some reading of the arguments, even under `observe`.
            Err(refusal) => match Json::parse_lenient(raw.get()) {
                Ok(args) if policy.mode == Mode::Observe => (args, Err(refusal)),
                _ => return Err(masked(refusal, self.journal.masker())),
            },
        };
        gate::check_secrets(&tool.policy.secret, &args)?;
        let mut masker = self.journal.masker().with_secrets(&tool.policy.secret, &args);
        masker.learn(&caller.labels.to_json());
        let view = View::of(&tool, &args, &caller.name, &self.journal.settings);
        let View { tool, judged, doubt } = view.map_err(|refusal| masked(refusal, &masker))?;
        let may_wait = slots && policy.mode != Mode::Observe;
        let mut checked = Checked {
            open_slots: tool.policy.slots.iter().filter(|slot| may_wait && args.get(slot).is_none()).cloned().collect(),
            doubt: doubt.map(|why| masked(why, &masker)),
            masker,
            args: Arc::new(args),
            tool: tool.clone(),
            observed: None,
            key: None,
            raw,
            caller,
            run,
            context,
            step,
            labels,
            judged,
            executor,
            only_propose,
            assumed_before: None,
            before: None,
            called_at,
            at,
            now: None,
        };
        let changes = tool.tier != Tier::Read;
        let strict = changes || !tool.rules(policy).is_empty();
        let steps = [
            check_pin(&tool),
            unreadable,
            tool.check(&checked.args, strict, &checked.open_slots),
            match checked.judged {
                Some(_) if tool.policy.shell.is_none() => Ok(()),
                _ => self.catalog.own_files.check_arguments(&tool, &checked.args, changes),
            },
        ];
        for step in steps {
            checked.tolerate(policy, step).map_err(|refusal| masked(refusal, &checked.masker))?;
        }
        let own = key_of(&tool.policy, &checked.args, &checked.scope(policy));
        let own = own.map_err(|refusal| masked(refusal, &checked.masker));
        let key = checked.tolerate(policy, own)?.flatten().or(key.map(Json::from));
        checked.key = key.map(|key| identity::key(self.journal.key(), &tool.name, &key));
        Ok(checked)
    }
}

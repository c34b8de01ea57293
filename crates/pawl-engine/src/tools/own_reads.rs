//! The reads that Pawl makes on its own account: `before`, the same after an action, and probes.

use std::collections::BTreeMap;

use pawl_core::partial::{self, Gap};
use pawl_core::recover::ProbeResult;
use pawl_core::{Digest, Expr, ExprError, Json, Probe, Probed, Raw, Scope, Tier, result};
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::check::{Check, NamedCheck};
use super::source::{Context, Outcome};
use super::tool::Tool;

/// How an action's target is looked at: its `before` read, and the part of that which counts.
#[derive(Clone)]
pub(crate) struct StateRead {
    pub(crate) check: Check,
    pub(crate) keep: Option<Expr>,
    /// The same for each named read.
    pub(crate) keeps: BTreeMap<String, Expr>,
    /// The action's arguments, which `keep` may name.
    pub(crate) args: Raw,
}

impl StateRead {
    /// The same for two views whose values can be compared.
    pub(crate) fn digest(&self) -> Digest {
        let uses_args = self.keep.iter().chain(self.keeps.values()).any(|keep| keep.names("args"));
        let args = uses_args.then(|| self.args.to_json().canonical());
        let named = (!self.keeps.is_empty()).then(|| Raw::of(&self.keeps));
        Digest::of(
            &[Raw::of(&(&self.check, &self.keep, args)).get(), named.as_ref().map_or("", Raw::get)].map(str::as_bytes),
        )
    }
}

/// Why a read gave no value.
pub(crate) enum ReadFailure {
    /// What was to be read is surely not there.
    Gone(String),
    /// Another error of the tool's own, which may mean that or an outage.
    Answered(String),
    Unanswered(String),
}

impl ReadFailure {
    /// What an action deleted cannot be read, and the tool's error is then its state.
    pub(crate) fn into_state(self) -> Result<Json, String> {
        match self {
            Self::Gone(error) | Self::Answered(error) => {
                Ok(Json::object([(pawl_core::undo::compare::ERROR, error.into())]))
            }
            Self::Unanswered(why) => Err(why),
        }
    }
}

/// What came of asking a probe.
pub(crate) struct ProbeAnswer {
    /// A digest of its tool and arguments, if those could be worked out.
    pub(crate) question: Option<Digest>,
    pub(crate) probe_result: ProbeResult,
    /// Its value, or the words for why there is none.
    pub(crate) saw: Json,
}

impl Catalog {
    async fn ask(&self, call: &PlannedCall, caller: &str) -> Result<Raw, ReadFailure> {
        let tool = self.own_tool(&call.call).await.map_err(|refusal| ReadFailure::Unanswered(refusal.why))?;
        let args = call.args.to_json();
        let (tool, _) = tool.for_call(&Scope::of_call(&args, caller, &self.settings.policy.vars), &self.settings);
        if tool.tier != Tier::Read {
            let why = format!("`{}` is {}. Give it `tier = \"read\"` if it changes nothing.", tool.name, tool.tier);
            return Err(ReadFailure::Unanswered(why));
        }
        let sound = tool.check(&args, false, &[]).and_then(|()| self.own_files.check_arguments(&tool, &args, false));
        sound.map_err(|refusal| ReadFailure::Unanswered(refusal.why))?;
        match tool.read(tool.permit(call.args.clone(), caller, Context::default())).await {
            Outcome::Done(result) => Ok(result),
            Outcome::Failed(result) if partial::is_no_value(&result) => {
                Err(ReadFailure::Unanswered(result::text(&result)))
            }
            Outcome::Failed(result) => {
                let error = result::text(&result);
                Err(if partial::is_gone(&result) { ReadFailure::Gone(error) } else { ReadFailure::Answered(error) })
            }
            Outcome::Rejected(error) => Err(ReadFailure::Unanswered(error.to_string())),
            Outcome::InputRequired(asked) => Err(ReadFailure::Unanswered(asked.question)),
            Outcome::Unsent(why) | Outcome::Unknown(why) => Err(ReadFailure::Unanswered(why)),
        }
    }

    /// The value of a tool's `before`.
    pub(crate) async fn read_state(&self, view: &StateRead, caller: &str) -> Result<Json, ReadFailure> {
        if let Some(read) = view.check.only() {
            return self.read_kept(&read, view.keep.as_ref(), &view.args, caller).await;
        }
        let mut values = Vec::new();
        for check in &view.check.named {
            let value = self.read_named(check, view.keeps.get(&check.name), &view.args, caller).await?;
            values.push((check.name.clone(), value));
        }
        Ok(Json::Object(values))
    }

    pub(crate) async fn read_named(
        &self,
        check: &NamedCheck,
        keep: Option<&Expr>,
        args: &Raw,
        caller: &str,
    ) -> Result<Json, ReadFailure> {
        let mut values = Vec::new();
        for read in Vec::from_iter(check.calls()) {
            values.push(Box::pin(self.read_kept(&read, keep, args, caller)).await?);
        }
        Ok(if check.is_each { Json::Array(values) } else { values.pop().unwrap_or_default() })
    }

    /// The value of one read, or the part of it that is kept. `args` are the action's.
    pub(crate) async fn read_kept(
        &self,
        read: &PlannedCall,
        keep: Option<&Expr>,
        args: &Raw,
        caller: &str,
    ) -> Result<Json, ReadFailure> {
        let result = self.ask(read, caller).await?;
        // An undo that was worked out from half of a value would put back only that half.
        if let Some(why) = Gap::NoValue.of(&result) {
            return Err(ReadFailure::Unanswered(format!("{why}.")));
        }
        let result = result::value(&result);
        let Some(keep) = keep else { return Ok(result) };
        let args = args.to_json();
        let scope =
            Scope::default().with("result", &result).with("args", &args).with("vars", &self.settings.policy.vars);
        keep.evaluate(&scope).map_err(|error| ReadFailure::Gone(error.0))
    }

    /// The same, for comparing.
    pub(crate) async fn state_of(&self, view: &StateRead, caller: &str) -> Result<Json, String> {
        self.read_state(view, caller).await.or_else(ReadFailure::into_state)
    }

    /// Asks the probe before sending: if it finds the effect already, it cannot settle this action.
    pub(crate) async fn probe_first(&self, tool: &Tool, scope: &Scope<'_>, caller: &str) -> Option<Probed> {
        let ProbeAnswer { question, probe_result, .. } =
            Box::pin(self.probe(tool.policy.probe.as_ref()?, scope, caller)).await;
        Some(Probed {
            question: question?,
            clear: probe_result == ProbeResult::Absent,
            found: probe_result == ProbeResult::Found,
        })
    }

    pub(crate) async fn probe(&self, probe: &Probe, scope: &Scope<'_>, caller: &str) -> ProbeAnswer {
        let unanswered =
            |question, why: String| ProbeAnswer { question, probe_result: ProbeResult::NoAnswer, saw: why.into() };
        let call = match probe.plan().args(scope) {
            Ok(args) => PlannedCall { call: probe.call.clone(), args },
            Err(error) => return unanswered(None, error.0),
        };
        let question =
            self.settings.key.digest("probe", &[call.call.as_bytes(), call.args.to_json().canonical().as_bytes()]);
        let result = match self.ask(&call, caller).await {
            Ok(result) => result,
            Err(ReadFailure::Gone(why) | ReadFailure::Answered(why) | ReadFailure::Unanswered(why)) => {
                return unanswered(Some(question), why);
            }
        };
        let saw = result::value(&result);
        let probe_result = match probe.found.holds(&scope.clone().with("result", &saw)) {
            Ok(true) => ProbeResult::Found,
            Ok(false) => partial::why(&result).map_or(ProbeResult::Absent, ProbeResult::Partial),
            Err(_) => partial::why(&result).map_or(ProbeResult::NoAnswer, ProbeResult::Partial),
        };
        ProbeAnswer { question: Some(question), probe_result, saw }
    }
}

/// A call whose arguments are worked out: a step of a plan, or of an undo.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlannedCall {
    pub call: String,
    #[serde(default = "no_arguments")]
    pub args: Raw,
}

fn no_arguments() -> Raw {
    Raw::from(&pawl_core::Json::object([]))
}

pub(crate) fn plan_calls(plans: &[pawl_core::CallPlan], scope: &Scope<'_>) -> Result<Vec<PlannedCall>, ExprError> {
    plans.iter().map(|plan| Ok(PlannedCall { call: plan.call.clone(), args: plan.args(scope)? })).collect()
}

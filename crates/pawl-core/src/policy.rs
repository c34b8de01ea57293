//! What the user has decided beforehand: tiers, rules and budgets.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU8;
use std::sync::Arc;
use std::time::Duration;

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use crate::{Approvers, Budget, Expr, ExprError, Json, Raw, Scope, Span, Template, limits};

/// All that the gate decides by.
#[derive(Clone)]
pub struct Policy {
    pub mode: Mode,
    pub epoch: u64,
    pub proposal_ttl: Duration,
    pub repeat_window: Duration,
    /// How long the payloads of settled actions are kept. `None` keeps them until a person prunes.
    pub retention: Option<Duration>,
    pub vars: Json,
    pub tools: BTreeMap<String, Arc<ToolPolicy>>,
    pub rules: Vec<Rule>,
    pub budgets: Vec<Budget>,
    pub approvers: Approvers,
    pub limits: Limits,
    /// Whether a client on stdio that can ask its person is asked to.
    pub ask_in_client: bool,
    /// What a model is told to do about a proposal, in place of Pawl's own words.
    pub proposal_message: Option<Template>,
}

impl Policy {
    /// Adds all of `other` that can only stop a call.
    pub fn tighten(&mut self, other: Self) {
        self.rules.extend(other.rules.into_iter().filter(|rule| rule.then != Then::Allow));
        self.budgets.extend(other.budgets);
        if other.mode == Mode::Propose {
            self.mode = Mode::Propose;
        }
        let more = other.vars.members().iter().filter(|(name, _)| self.vars.get(name).is_none());
        self.vars = Json::Object(self.vars.members().iter().chain(more).cloned().collect());
    }

    /// Whether a rule, a budget or an `allow_when` of the tool names one of these variables.
    pub fn judges_by(&self, tool: &str, variables: &[&str]) -> bool {
        let names = |expr: &Expr| variables.iter().any(|variable| expr.names(variable));
        let counts = |budget: &Budget| budget.sum.iter().chain(&budget.by).any(names);
        let allows = |tool: &Arc<ToolPolicy>| tool.with_cases().flat_map(|case| &case.allow_when).any(names);
        self.rules.iter().any(|rule| rule.when.iter().any(names) && rule.tools.matches(tool))
            || self.budgets.iter().any(|budget| counts(budget) && budget.tools.matches(tool))
            || self.tools.get(tool).is_some_and(allows)
    }

    /// The rules that name a tool.
    pub fn rules_for(&self, tool: &str) -> Vec<Rule> {
        self.rules.iter().filter(|rule| rule.tools.matches(tool)).cloned().collect()
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Enforce,
            epoch: 1,
            proposal_ttl: Duration::from_secs(24 * 3600),
            repeat_window: Duration::from_secs(600),
            retention: None,
            vars: Json::Object(Vec::new()),
            tools: BTreeMap::new(),
            rules: Vec::new(),
            budgets: Vec::new(),
            approvers: Approvers::default(),
            limits: Limits::default(),
            ask_in_client: true,
            proposal_message: None,
        }
    }
}

/// The limits that `[limits]` in `pawl.toml` can set.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub message_bytes_max: usize,
    pub depth_max: usize,
    pub snapshot_bytes_max: u64,
    pub snapshot_entries_max: usize,
    pub snapshot_total_bytes_max: u64,
    pub snapshot_days_max: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes_max: limits::MESSAGE_BYTES_DEFAULT,
            depth_max: limits::DEPTH_DEFAULT,
            snapshot_bytes_max: limits::SNAPSHOT_BYTES_DEFAULT,
            snapshot_entries_max: limits::SNAPSHOT_ENTRIES_DEFAULT,
            snapshot_total_bytes_max: limits::SNAPSHOT_TOTAL_BYTES_DEFAULT,
            snapshot_days_max: limits::SNAPSHOT_DAYS_DEFAULT,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Enforce,
    /// Every change waits.
    Propose,
    /// All runs, and the journal notes what `Enforce` would have done.
    Observe,
}

/// How far a tool's effect can be taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Read,
    Reversible,
    External,
    Irreversible,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Whether the same call runs again within the repeat window, once its caller has had the outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repeat {
    /// After another change, and then only with a person's approval if it was done.
    Never,
    /// After another change.
    AfterChange,
    Always,
}

/// One `[tools.NAME]` table, as far as the gate is concerned. Proposals are bound to its serialised form, so what is
/// not set is left out of that: a setting added later must not make old proposals stale.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolPolicy {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<Template>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Expr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<CallPlan>,
    /// The part of the `before` read's `result` that counts, for one that also holds times, counters or other records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<Expr>,
    /// In place of those two, several reads. Each may use those before it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub named_before: Vec<NamedRead>,
    /// Required arguments that a caller may leave for a person to fill.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undo: Vec<CallPlan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Expr>,
    /// The new text of the snapshot's first path, for the diff that a person sees.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes: Option<Expr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotent: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// A proposal means nothing once its server's process has ended, as a click does once its browser is gone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stale_on_restart: bool,
    /// The shell command that a call runs. What that would do stands in for `tier` and `snapshot`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<Expr>,
    /// Holds of a result that came before the command had ended. What it changes later is in no snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub still_running: Option<Expr>,
    /// Calls of one source that have the same name here run one at a time, reads too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<String>,
    /// Acts as an `allow` rule for this tool.
    #[serde(skip)]
    pub allow_when: Option<Expr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Case>,
    #[serde(skip)]
    pub preset: Option<FromPreset>,
    /// For a program's function, the [sealed](crate::defaults::sealed) defaults that it fills in. An approval is not
    /// bound to them, since they may differ in each process.
    #[serde(skip)]
    pub defaults: Option<Arc<Json>>,
}

/// The settings for some of a tool's calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub when: Expr,
    /// They are whole: what the case does not set is as its tool has it.
    pub settings: Arc<ToolPolicy>,
}

/// A preset speaks only for its own server. Another source may have a tool of the same name that does anything.
#[derive(Clone, Debug)]
pub struct FromPreset {
    /// The server's label.
    pub source: String,
    /// The tool's settings without the preset.
    pub without: Arc<ToolPolicy>,
}

impl Policy {
    /// The settings of the tool `name`, as the source with this label offers it.
    pub fn tool_of(&self, source: &str, name: &str) -> Arc<ToolPolicy> {
        let tool = self.tools.get(name).cloned().unwrap_or_default();
        tool.preset.as_ref().filter(|preset| preset.source != source).map_or(tool.clone(), |it| it.without.clone())
    }

    /// Whether a call runs a command, or types into a process, to judge by its tool's settings or its arguments' names.
    pub fn is_terminal_call(&self, tool: &str, args: &Json) -> bool {
        self.tools.get(tool).is_some_and(|tool| tool.with_cases().any(|case| case.shell.is_some()))
            || ["command", "cmd", "script"].iter().any(|name| args.get(name).is_some())
            || (args.get("pid").is_some() && args.get("input").is_some())
    }

    /// The settings for one call of the tool `name`, where its source is not at hand.
    pub fn settings_for(&self, name: &str, scope: &Scope<'_>) -> Arc<ToolPolicy> {
        self.tools.get(name).map(|tool| tool.for_call(scope).0).unwrap_or_default()
    }
}

impl ToolPolicy {
    /// What an approval is bound to: all but the settings that have no bearing on what a call does.
    #[must_use]
    pub fn bound(&self) -> Self {
        let cases =
            self.cases.iter().map(|case| Case { when: case.when.clone(), settings: case.settings.bound().into() });
        Self { ask: None, timeout: None, stale_on_restart: false, cases: cases.collect(), ..self.clone() }
    }

    /// The settings of the first case that matches, or else its own. If it cannot be told whether a case matches, the
    /// call is irreversible, and the error says why.
    pub fn for_call(self: &Arc<Self>, scope: &Scope<'_>) -> (Arc<Self>, Option<ExprError>) {
        for case in &self.cases {
            match case.when.holds(scope) {
                Ok(false) => {}
                Ok(true) => return (case.settings.clone(), None),
                Err(error) => return (self.in_doubt().into(), Some(error)),
            }
        }
        (self.clone(), None)
    }

    /// The same, with nothing left that would let a call run unasked.
    #[must_use]
    pub fn in_doubt(&self) -> Self {
        Self { tier: Some(Tier::Irreversible), repeat: None, shell: None, allow_when: None, ..self.clone() }
    }

    /// The plan of its `before`, or of each of its named ones.
    pub fn before_plans(&self) -> impl Iterator<Item = &CallPlan> {
        self.before.iter().chain(self.named_before.iter().map(|read| &read.plan))
    }

    /// The `keep` of each.
    pub fn keeps(&self) -> impl Iterator<Item = &Expr> {
        self.keep.iter().chain(self.named_before.iter().flat_map(|read| &read.keep))
    }

    pub fn has_before(&self) -> bool {
        self.before_plans().next().is_some()
    }

    /// Its own settings, and then each case's.
    pub fn with_cases(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.cases.iter().map(|case| &*case.settings))
    }

    /// The tier to expect of a call whose arguments are not known: `own`, unless that is a read and some calls are not.
    pub fn tier_of_any_call(&self, own: Tier) -> Tier {
        let tiers = self.with_cases().map(|it| it.shell.as_ref().and(Some(Tier::Irreversible)).or(it.tier));
        tiers.flatten().find(|tier| own == Tier::Read && *tier != Tier::Read).unwrap_or(own)
    }

    pub fn repeat_for(&self, tier: Tier) -> Repeat {
        self.repeat.unwrap_or(match tier {
            Tier::Read => Repeat::Always,
            Tier::Reversible => Repeat::AfterChange,
            Tier::External if !self.undo.is_empty() => Repeat::AfterChange,
            Tier::External | Tier::Irreversible => Repeat::Never,
        })
    }
}

/// A call whose arguments are worked out from another call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallPlan {
    pub call: String,
    pub args: Option<Expr>,
}

impl CallPlan {
    pub fn args(&self, scope: &Scope<'_>) -> Result<Raw, ExprError> {
        match self.args.as_ref().map(|args| args.evaluate(scope)).transpose()? {
            None => Ok(Raw::from(&Json::object([]))),
            Some(object @ Json::Object(_)) => Ok(Raw::from(&object)),
            Some(other) => Err(ExprError(format!("the arguments for `{}` are {}, not a map", self.call, other.kind()))),
        }
    }
}

/// One of a tool's several `before` reads. Expressions see its value as `before.NAME`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamedRead {
    pub name: String,
    pub plan: CallPlan,
    /// The plan's `args` give a list. The read is made with each, and its value is the list of their results.
    pub is_each: bool,
    pub keep: Option<Expr>,
}

impl NamedRead {
    /// The arguments of each call that it makes.
    pub fn args(&self, scope: &Scope<'_>) -> Result<Vec<Raw>, ExprError> {
        let Some(each) = self.plan.args.as_ref().filter(|_| self.is_each) else {
            return Ok(vec![self.plan.args(scope)?]);
        };
        let max = limits::EACH_READS_MAX;
        match each.evaluate(scope)? {
            Json::Array(all) if all.len() > max => {
                Err(ExprError(format!("`each` gives {} reads, and at most {max} are made. Split the call", all.len())))
            }
            Json::Array(all) if all.iter().all(|args| matches!(args, Json::Object(_))) => {
                Ok(all.iter().map(Raw::from).collect())
            }
            _ => Err(ExprError("`each` must give a list of maps".into())),
        }
    }
}

/// A read that asks the recipient whether an action took effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub call: String,
    pub args: Option<Expr>,
    pub found: Expr,
    /// How long after the time-out a request can no longer be in flight.
    pub quiet: Option<Span>,
}

impl Probe {
    pub fn plan(&self) -> CallPlan {
        CallPlan { call: self.call.clone(), args: self.args.clone() }
    }
}

/// A standing decision.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub tools: Globs,
    pub when: Option<Expr>,
    pub then: Then,
    pub why: Option<String>,
    /// How many different people must approve, for `Then::Propose`.
    pub approvals: Option<NonZeroU8>,
    /// The principals and groups that those people must be among. Empty is every approver.
    #[serde(default)]
    pub approvers: Vec<String>,
}

impl Rule {
    /// Lets the calls of one tool run for which `when` holds.
    pub fn allowing(tool: &str, when: Expr) -> Self {
        let tools = Globs { patterns: [tool.to_owned()].into(), set: GlobSet::empty().into() };
        Self { tools, when: Some(when), then: Then::Allow, why: None, approvals: None, approvers: Vec::new() }
    }
}

/// As in `allow refund when args.amount <= 20 (Small refunds need nobody.)`.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.then.serialize(&mut *f)?;
        write!(f, " {}", self.tools.patterns().join(", "))?;
        self.when.iter().try_for_each(|when| write!(f, " when {}", crate::cut(when.source().trim())))?;
        self.why.iter().try_for_each(|why| write!(f, " ({})", crate::cut(why)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Then {
    Allow,
    Propose,
    Deny,
}

/// Tool names, with `*`, `?`, `[…]` and `{a,b}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs {
    patterns: Arc<[String]>,
    set: Arc<GlobSet>,
}

impl Globs {
    pub fn matches(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern == name) || self.set.is_match(name)
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Whether `pattern` can match more than one name.
    pub fn is_glob(pattern: &str) -> bool {
        pattern.contains(['*', '?', '[', '{'])
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let globs = patterns.iter().filter(|pattern| Self::is_glob(pattern)).map(|pattern| Glob::new(pattern));
        let set = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).map_err(|error| error.to_string())?;
        Ok(Self { patterns: patterns.into(), set: Arc::new(set) })
    }
}

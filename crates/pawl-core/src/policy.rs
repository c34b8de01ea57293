//! What the user has decided beforehand: tiers, rules and budgets.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU8;
use std::sync::Arc;
use std::time::Duration;

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use crate::{Budget, Expr, ExprError, Json, Raw, Scope, Span, Template, limits};

/// All that the gate decides by.
#[derive(Clone)]
pub struct Policy {
    pub mode: Mode,
    pub epoch: u64,
    pub proposal_ttl: Duration,
    pub repeat_window: Duration,
    pub vars: Json,
    pub tools: BTreeMap<String, Arc<ToolPolicy>>,
    pub rules: Vec<Rule>,
    pub budgets: Vec<Budget>,
    /// The names of the principals that are approvers.
    pub approvers: Vec<String>,
    pub limits: Limits,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Enforce,
            epoch: 1,
            proposal_ttl: Duration::from_secs(24 * 3600),
            repeat_window: Duration::from_secs(600),
            vars: Json::Object(Vec::new()),
            tools: BTreeMap::new(),
            rules: Vec::new(),
            budgets: Vec::new(),
            approvers: Vec::new(),
            limits: Limits::default(),
        }
    }
}

/// The limits that `[limits]` in `pawl.toml` can set.
#[derive(Clone, Copy, Debug, Deserialize)]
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
    /// For a program's function, the [sealed](crate::defaults::sealed) defaults that it fills in. An approval is not
    /// bound to them, since they may differ in each process.
    #[serde(skip)]
    pub defaults: Option<Arc<Json>>,
}

impl ToolPolicy {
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

//! What the page shows around the actions: who is signed in, what has changed, budgets, and the summary of `observe`.

use std::collections::BTreeMap;
use std::time::Duration;

use pawl_config::Role;
use pawl_core::{Excess, Mode, ToolPolicy};
use pawl_engine::query::{Balance, Revision, Spending};
use pawl_engine::{Engine, StoreError, format_time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::route::{Answered, Asked};
use crate::limits::{ANSWER_WAIT_S_MAX, PULSE_LIFE, SWEEP_INTERVAL};

#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    name: String,
    #[schemars(extend("enum" = ["agent", "approver", "auditor"]))]
    role: &'static str,
    /// Its `sub` at the identity provider.
    subject: Option<String>,
    /// The name and the groups by which a rule's `approvers` can mean it.
    approves_as: Vec<String>,
    #[schemars(with = "String", extend("enum" = ["enforce", "propose", "observe"]))]
    mode: Mode,
    /// The tools that have a probe. It is empty for an agent.
    probed: Vec<String>,
    /// The tools whose recipient deduplicates a resend. It is empty for an agent.
    idempotent: Vec<String>,
    /// Some call has run that only `observe` let through.
    has_observed: bool,
    /// The key that checks evidence.
    public_key: String,
}

pub(super) async fn me(Asked { app, who, .. }: Asked) -> Answered<Me> {
    let policy = app.engine.policy();
    let tools = |has: fn(&ToolPolicy) -> bool| {
        let tools = policy.tools.iter().filter(|(_, tool)| who.confined().is_none() && tool.with_cases().any(has));
        tools.map(|(name, _)| name.clone()).collect()
    };
    let approver = who.approver();
    let approves_as = policy.approvers.answers_to(&approver).into_iter().filter(|_| who.role == Role::Approver);
    let me = Me {
        subject: who.subject().cloned(),
        approves_as: approves_as.map(str::to_owned).collect(),
        name: who.name.clone(),
        role: who.role.name(),
        mode: policy.mode,
        probed: tools(|tool| tool.probe.is_some()),
        idempotent: tools(|tool| tool.idempotent.is_some()),
        has_observed: app.engine.query.has_observed().await?,
        public_key: crate::evidence::PublicKey::of(app.engine.journal.key()).to_string(),
    };
    Ok(me.into())
}

/// The store's last status, which every open page shares.
#[derive(Default)]
pub(crate) struct StatusCache(Mutex<Option<Cached>>);

struct Cached {
    pulse: Revision,
    at: Instant,
    swept: Instant,
}

impl StatusCache {
    pub(crate) async fn latest(&self, engine: &Engine, age_max: Duration) -> Result<Revision, StoreError> {
        let mut last = self.0.lock().await;
        let swept = match &*last {
            Some(cached) if cached.at.elapsed() < age_max => return Ok(cached.pulse.clone()),
            Some(cached) if cached.swept.elapsed() < SWEEP_INTERVAL => cached.swept,
            _ => engine.journal.sweep().await.map(|()| Instant::now())?,
        };
        Ok(last.insert(Cached { pulse: engine.query.revision().await?, at: Instant::now(), swept }).pulse.clone())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StatusQuery {
    /// Waits, for 50 seconds at most, until the revision is another than this.
    after: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Pulse {
    /// It changes when an action is made or a call is refused, and when an unsettled one moves on.
    revision: String,
    /// How many actions are in each unsettled state, up to a thousand.
    unsettled: BTreeMap<String, usize>,
    /// The store's clock.
    #[schemars(extend("format" = "date-time"))]
    now: String,
    /// Words for a person, if a running process could not reload its settings, or has another policy than this one.
    policy_difference: Option<String>,
}

pub(super) async fn pulse(Asked { app, query, .. }: Asked<StatusQuery>) -> Answered<Pulse> {
    let give_up = Instant::now() + Duration::from_secs(ANSWER_WAIT_S_MAX);
    let mut pulse = app.status.latest(&app.engine, Duration::ZERO).await?;
    let fault = app.engine.actions.settings_fault();
    while query.after == Some(pulse.digest.to_string())
        && app.engine.actions.settings_fault() == fault
        && !*app.replaced.borrow()
        && Instant::now() < give_up
        && app.unless_closing(tokio::time::sleep(PULSE_LIFE)).await.is_some()
    {
        pulse = app.status.latest(&app.engine, PULSE_LIFE).await?;
    }
    let unsettled = pulse.unsettled.iter().map(|(state, count)| (state.to_string(), *count)).collect();
    let (now, policy_difference) =
        (format_time(app.engine.journal.clock().await?.wall()), app.engine.newest().actions.policy_difference().await?);
    Ok(Pulse { revision: pulse.digest.to_string(), unsettled, now, policy_difference }.into())
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Budget {
    /// For `GET /refusals`.
    id: String,
    tools: Vec<String>,
    /// What is added up. Without it, actions are counted.
    sum: Option<String>,
    by: Option<String>,
    /// An exact decimal.
    max: String,
    /// A length of time, or `run`.
    per: String,
    #[schemars(extend("enum" = ["propose", "deny"]))]
    then: &'static str,
    /// The fullest first. Of a budget per run, those of the last day.
    accounts: Vec<Account>,
    /// More accounts than these have something spent.
    partial: bool,
    /// How many of the refusals on record were for going over it.
    refused: u64,
}

#[derive(Serialize, JsonSchema)]
struct Account {
    /// The value of `by`, and the run. It is null for a budget with one account.
    label: Option<String>,
    /// An exact decimal.
    spent: String,
    /// The part of `spent` from actions that failed. They count, since they may have changed something.
    failed: String,
    /// The part from actions whose outcome is not known.
    unknown: String,
}

pub(super) async fn budgets(Asked { app, .. }: Asked) -> Answered<Vec<Budget>> {
    let account = |Balance { label, spent, failed, unknown }| {
        let [spent, failed, unknown] = [spent, failed, unknown].map(String::from);
        Account { label, spent, failed, unknown }
    };
    let budgets = app.engine.policy().budgets.iter().zip(app.engine.query.spending().await?);
    let budgets = budgets.map(|(budget, Spending { accounts, partial, refused })| Budget {
        id: budget.id(),
        tools: budget.tools.patterns().to_vec(),
        sum: budget.sum.as_ref().map(|sum| sum.source().to_owned()),
        by: budget.by.as_ref().map(|by| by.source().to_owned()),
        max: budget.max.to_string(),
        per: budget.per.to_string(),
        then: if budget.then == Excess::Deny { "deny" } else { "propose" },
        accounts: accounts.into_iter().map(account).collect(),
        partial,
        refused,
    });
    Ok(budgets.collect::<Vec<_>>().into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Period {
    /// A duration ago, a date, or an RFC 3339 time. The default is `7d`.
    since: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Observed {
    /// How many actions and reads were looked at.
    calls: u64,
    /// How many of them are known to have run under `observe`.
    observed_calls: u64,
    /// There were more calls than that.
    partial: bool,
    /// The commonest first.
    stops: Vec<ObservedGroup>,
}

/// The calls to one tool that would have been stopped for one cause.
#[derive(Serialize, JsonSchema)]
struct ObservedGroup {
    tool: String,
    reason: &'static str,
    why: &'static str,
    #[schemars(extend("enum" = ["wait", "refuse"]))]
    would: &'static str,
    /// The rule or the budget concerned, in words.
    rule: Option<String>,
    /// What to add to `pawl.toml` to let such calls through, where a setting can.
    paste: Option<String>,
    count: u64,
    /// The ids of the newest of them. Reads have none.
    actions: Vec<String>,
    /// The id of the newest of them, unless they are reads.
    example: Option<String>,
}

pub(super) async fn observed(Asked { app, query, .. }: Asked<Period>) -> Answered<Observed> {
    let since = super::history::parse_time(&app.engine, "since", query.since.or(Some("7d".into()))).await?;
    let pawl_engine::query::Observed { calls, stops, partial } =
        app.engine.query.observed(since.unwrap_or_default()).await?;
    let observing = app.engine.policy().mode == Mode::Observe;
    let observed_calls = if observing { calls } else { stops.iter().map(|stop| stop.count).sum() };
    let stops = stops.into_iter().map(|stop| ObservedGroup {
        paste: stop.paste(),
        tool: stop.tool,
        reason: stop.reason.code(),
        why: stop.reason.sentence(),
        would: if stop.waits { "wait" } else { "refuse" },
        rule: stop.rule,
        count: stop.count,
        example: stop.actions.first().map(ToString::to_string),
        actions: stop.actions.into_iter().map(|id| id.0).collect(),
    });
    Ok(Observed { calls, observed_calls, partial, stops: stops.collect() }.into())
}

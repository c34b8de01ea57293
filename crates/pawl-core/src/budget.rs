//! Ceilings on how many actions run, or on what they add up to.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Amount, Digest, Expr, Globs, Json, Key, Scope, Span};

/// One `[[budgets]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub tools: Globs,
    pub sum: Option<Expr>,
    pub by: Option<Expr>,
    #[serde(deserialize_with = "ceiling")]
    pub max: Amount,
    pub per: Per,
    #[serde(default)]
    pub then: Excess,
    /// Without it, an action that the recipient declined gives its charge back.
    #[serde(default = "yes")]
    pub count_failed: bool,
}

fn yes() -> bool {
    true
}

fn ceiling<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Amount, D::Error> {
    let max = Amount::from_json(&Json::deserialize(deserializer)?).filter(|max| *max < Amount::CEILING);
    max.ok_or_else(|| serde::de::Error::custom("`max` is a number from 0 up to 1e20"))
}

/// What a budget is counted over.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Per {
    /// The time that ends now.
    Window(Span),
    /// A connection, or an agent's run.
    Run,
}

impl TryFrom<String> for Per {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        if text == "run" {
            Ok(Self::Run)
        } else {
            text.parse().map(Self::Window).map_err(|error| error + ", or \"run\"")
        }
    }
}

impl fmt::Display for Per {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Window(span) => span.fmt(f),
            Self::Run => f.write_str("run"),
        }
    }
}

/// What becomes of an action that would go over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Excess {
    #[default]
    Propose,
    Deny,
}

/// What one action spends of one budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// One budget, for one value of its `by`, in one run if it is per run.
    pub account: Digest,
    pub amount: Amount,
    /// Its budget counts no failures.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refundable: bool,
}

impl Budget {
    /// Names what is measured, and not the ceiling: a changed `max` keeps what was spent.
    pub fn meter(&self, key: &Key, vars: &Json) -> Digest {
        let expr = |expr: &Option<Expr>| match expr {
            Some(expr) if expr.names("vars") => format!("{} {}", expr.source(), vars.canonical()),
            Some(expr) => expr.source().to_owned(),
            None => String::new(),
        };
        let parts = [self.tools.patterns().join("\n"), expr(&self.sum), expr(&self.by), self.per.to_string()];
        let declined = (!self.count_failed).then_some("without failures".as_bytes());
        key.digest("meter", &Vec::from_iter(parts.iter().map(String::as_bytes).chain(declined)))
    }

    /// What a call would spend, and why it cannot be counted, if so. Such a call is over budget; should a person
    /// approve it all the same, it gives nothing back.
    pub fn charge(&self, key: &Key, meter: Digest, scope: &Scope<'_>, connection: &str) -> (Charge, Option<String>) {
        let by = self.by.as_ref().map(|by| by.evaluate(scope).map(|value| value.canonical())).transpose();
        let amount = self.sum.as_ref().map_or(Ok(Amount::ONE), |sum| {
            let amount = sum.amount(scope).map_err(|error| error.0)?;
            amount.ok_or_else(|| format!("`{}` is negative or not a number", sum.source()))
        });
        let fault = amount.clone().err().or(by.clone().err().map(|error| error.0));
        let run = if self.per == Per::Run { connection } else { "" };
        let account =
            key.digest("account", &[&meter.0, by.ok().flatten().unwrap_or_default().as_bytes(), run.as_bytes()]);
        let amount = amount.unwrap_or_default().min(Amount::CEILING);
        (Charge { account, amount, refundable: !self.count_failed }, fault)
    }

    /// Why `amount` on top of `spent` is too much, if it is. Reaching `max` exactly is allowed.
    pub fn exceeded(&self, spent: Amount, amount: Amount) -> Option<String> {
        (spent.plus(amount) > self.max)
            .then(|| format!("{spent} is spent, so {amount} more would go over the budget of {}.", self.describe()))
    }

    /// The same for as long as its settings are.
    pub fn id(&self) -> String {
        Digest::of(&[self.describe().as_bytes()]).to_name()
    }

    /// Whether these words, of a call that went over a budget, are about this one.
    pub fn is_named_in(&self, why: &str) -> bool {
        [':', '.'].iter().any(|end| why.contains(&format!("the budget of {}{end}", self.describe())))
    }

    pub fn describe(&self) -> String {
        let of = self.sum.as_ref().map_or("calls".to_owned(), |sum| format!("in {}", sum.source()));
        let by = self.by.as_ref().map(|by| format!(", for each {}", by.source())).unwrap_or_default();
        let failures = if self.count_failed { "" } else { ", not counting failures" };
        format!("{} {of} per {} for {}{by}{failures}", self.max, self.per, self.tools.patterns().join(", "))
    }
}

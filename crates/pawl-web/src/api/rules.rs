//! The `allow` rule for calls like one action.

use std::fs::File;

use axum::http::StatusCode;
use pawl_config::NewRule;
use pawl_core::{ActionId, Reason, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::route::{Answered, Asked, Nothing};
use crate::app::App;
use crate::problem::Problem;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Condition {
    /// An expression that must hold as well.
    when: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct DraftedRule {
    /// As it would stand in `pawl.toml`.
    toml: String,
    /// Whether this server can add it. If not, somebody has to paste it.
    may_add: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct AddedRule {
    /// Null if the file had the rule already.
    written: Option<String>,
    /// Why a call like this one would still not run unasked.
    warning: Option<String>,
}

/// A principal may approve calls, which is not to set the policy. Without principals, the approver owns the server.
fn may_add(app: &App) -> bool {
    let file = app.config.path();
    app.principals.open && (!file.exists() || File::options().append(true).open(file).is_ok())
}

async fn rule_for(app: &App, id: &str, when: Option<String>) -> Result<(ActionId, NewRule), Problem> {
    let report = app.engine.journal.report(&app.engine.journal.find(id, None).await?).await?;
    let args = report.details.args.ok_or(Refusal::from(Reason::Pruned))?.to_json();
    let rule = NewRule::for_call(app.engine.policy(), &report.action.opened.tool, &args, when.as_deref())
        .map_err(Problem::invalid)?;
    Ok((report.action.opened.id, rule))
}

pub(super) async fn draft(Asked { app, id, query, .. }: Asked<Condition>) -> Answered<DraftedRule> {
    let (_, rule) = rule_for(&app, &id, query.when).await?;
    Ok(DraftedRule { toml: rule.to_toml(), may_add: may_add(&app) }.into())
}

pub(super) async fn add(Asked { app, id, body, .. }: Asked<Nothing, Condition>) -> Answered<AddedRule> {
    let (id, rule) = rule_for(&app, &id, body.when).await?;
    if !may_add(&app) {
        let why = "This server may not write pawl.toml. Give the rule to whoever keeps that file.";
        return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", why));
    }
    let (added, now, ignored) =
        (app.add_rule)(&app.config, &rule).map_err(|error| Problem::invalid(error.to_string()))?;
    let warning = match ignored {
        None => app.engine.actions.still_stopped(&id, now.policy()).await?,
        ignored => ignored,
    };
    Ok(AddedRule { written: added.written, warning }.into())
}

//! What an agent does: list its tools, call one, learn the outcome, and withdraw a proposal.

use std::collections::BTreeMap;
use std::time::Duration;

use pawl_core::{Json, Raw, Refusal, State};
use pawl_engine::{Call, Reply};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::route::{Answer, Answered, Asked, Nothing, conversation};
use super::shapes;
use crate::limits::ANSWER_WAIT_S_MAX;
use crate::problem::Problem;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Calling {
    /// The tool's name.
    call: String,
    #[schemars(with = "Option<Map<String, Value>>")]
    args: Option<Raw>,
    /// Makes a resend of this call the same action, for ever.
    key: Option<String>,
    /// Without one, it is the header `Pawl-Run`, or else the trace of `traceparent`, or else the caller's calls of one day.
    run: Option<String>,
    /// What rules see as `labels`, such as the customer. The header `Pawl-Labels` can give them instead.
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    labels: Option<Raw>,
}

pub(super) async fn call(Asked { app, who, body, headers, .. }: Asked<Nothing, Calling>) -> Answered<shapes::Reply> {
    let args = body.args.unwrap_or_else(|| Raw::from(&Json::object([])));
    let context = crate::telemetry::context(&headers);
    let invalid = |refusal: Refusal| Problem::invalid(refusal.why);
    let conversation = conversation(&headers)?;
    let caller = conversation.caller(who.caller(), body.labels.as_ref().map(Raw::get)).map_err(invalid)?;
    let call = conversation.place(Call { key: body.key, run: body.run, context, ..Call::new(body.call, args, caller) });
    let mut reply = Box::pin(app.engine.actions.call(call.clone())).await;
    // The server drops this future if the caller leaves, so one who is still here is told.
    if let Reply::Action(report) = &mut reply {
        app.engine.actions.hand_over(report).written();
        who.withhold(report);
    }
    Ok(Answer::like(&app.engine.actions.show_reply(&call, &reply)))
}

pub(super) async fn withdraw(Asked { app, who, id, .. }: Asked) -> Answered<shapes::Action> {
    // The workflow that asks is being cancelled, and may not stay for the answer.
    super::decisions::decide(async move {
        let id = app.engine.journal.find(&id, Some(&who.caller())).await?;
        let mut report = app.engine.actions.withdraw_or_refuse(&id).await?;
        who.withhold(&mut report);
        Ok(report)
    })
    .await
}

pub(super) async fn tools(Asked { app, who, .. }: Asked) -> Answered<Vec<Map<String, Value>>> {
    let offer = app.engine.catalog.tools(&who.caller()).await;
    Ok(Answer::like(&offer.tools.iter().map(|tool| tool.listing()).collect::<Vec<_>>()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Following {
    /// Waits this many seconds, 50 at most, while it is pending. If it was edited, the answer is what it became.
    wait_s: Option<u64>,
}

pub(super) async fn action(Asked { app, who, id, query, .. }: Asked<Following>) -> Answered<shapes::Action> {
    let (engine, caller) = (&app.engine, who.confined().map(|_| who.caller()));
    let id = engine.journal.find(&id, caller.as_ref()).await?;
    let mut report = match query.wait_s {
        None => engine.journal.report(&id).await?,
        Some(wait_s) => {
            let waited =
                engine.journal.wait_while(&id, State::is_pending, Duration::from_secs(wait_s.min(ANSWER_WAIT_S_MAX)));
            match app.unless_closing(waited).await {
                Some(report) => report?,
                None => engine.journal.report(&id).await?,
            }
        }
    };
    // What a person sees does not start the repeat window.
    if caller.is_some() {
        engine.actions.hand_over(&report).written();
    }
    who.withhold(&mut report);
    Ok(Answer::like(&report))
}

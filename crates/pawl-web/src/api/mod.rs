//! The REST API. One table gives the router, each route's roles, and the OpenAPI document.

mod body;
mod calls;
mod decisions;
mod history;
mod openapi;
mod overview;
mod refusals;
mod route;
mod rules;
mod shapes;

use std::sync::Arc;

use axum::Router;
use axum::http::Method;
use axum::routing::get;
use pawl_config::Role::{self, Agent, Approver, Auditor};

pub(crate) use self::body::read as read_body;
pub(crate) use self::overview::StatusCache;
use self::route::Route;
use crate::app::App;
use crate::problem::json;

const BASE: &str = "/api/v1";
const ANY: &[Role] = &[Agent, Approver, Auditor];
pub(crate) const PEOPLE: &[Role] = &[Approver, Auditor];

fn routes() -> Vec<Route> {
    const GET: Method = Method::GET;
    const POST: Method = Method::POST;
    vec![
        Route::new(POST, "/calls", &[Agent], calls::call).named("call", "Put one call through the gate"),
        Route::new(GET, "/tools", &[Agent], calls::tools).named("listTools", "List the tools that the caller may use"),
        Route::new(GET, "/actions", ANY, history::actions).named("listActions", "List or search actions, newest first"),
        Route::new(GET, "/actions/{id}", ANY, calls::action).named("getAction", "Show one action"),
        Route::new(POST, "/actions/{id}/withdraw", &[Agent], calls::withdraw)
            .named("withdraw", "Take back a proposal of your own, so that it cannot be approved"),
        Route::new(GET, "/actions/{id}/timeline", PEOPLE, history::timeline)
            .named("getTimeline", "List everything that has happened to one action"),
        Route::new(GET, "/actions/{id}/changes", PEOPLE, history::changes)
            .named("getChanges", "List the files that one action changed, with their diffs"),
        Route::new(POST, "/actions/{id}/approve", &[Approver], decisions::approve)
            .named("approve", "Approve a proposal, and wait for its outcome"),
        Route::new(GET, "/actions/{id}/rule", PEOPLE, rules::draft)
            .named("draftRule", "Draft the rule that would let calls like this one run unasked"),
        Route::new(POST, "/actions/{id}/rule", &[Approver], rules::add)
            .named("addRule", "Add that rule to pawl.toml, on a server that has no principals"),
        Route::new(POST, "/actions/{id}/deny", &[Approver], decisions::deny).named("deny", "Deny a proposal"),
        Route::new(POST, "/actions/{id}/probe", &[Approver], decisions::probe)
            .named("probe", "Try to settle an unknown action by its probe, or by a resend that is deduplicated"),
        Route::new(POST, "/actions/{id}/resolve", &[Approver], decisions::resolve)
            .named("resolve", "Record the outcome of an unknown action, as a person found it"),
        Route::new(POST, "/actions/{id}/undo", &[Approver], decisions::undo).named("undo", "Undo one action"),
        Route::new(POST, "/actions/{id}/redo", &[Approver], decisions::redo)
            .named("redo", "Redo an action that was undone"),
        Route::new(GET, "/refusals", PEOPLE, refusals::list)
            .named("listRefusals", "List or search the calls that were refused, newest first"),
        Route::new(GET, "/runs", PEOPLE, history::runs).named("listRuns", "List runs, the last active first"),
        Route::new(POST, "/runs/undo", &[Approver], decisions::undo_run)
            .named("undoRun", "Undo a run, newest action first"),
        Route::new(POST, "/runs/redo", &[Approver], decisions::redo_run)
            .named("redoRun", "Redo the undone actions of a run, oldest first"),
        Route::new(GET, "/runs/{id}/evidence", ANY, history::evidence)
            .named("getEvidence", "Export a run's signed evidence"),
        Route::new(GET, "/evidence", ANY, history::evidence_by_query)
            .named("getEvidenceByQuery", "The same, for a run whose name cannot be used in a path"),
        Route::new(GET, "/budgets", PEOPLE, overview::budgets)
            .named("listBudgets", "Show what is spent of each budget"),
        Route::new(GET, "/observed", PEOPLE, overview::observed)
            .named("getObserved", "Count what `enforce` would have stopped under `observe`"),
        Route::new(GET, "/pulse", PEOPLE, overview::pulse)
            .named("getPulse", "Count the unsettled actions, or wait until they change"),
        Route::new(GET, "/me", ANY, overview::me).named("getMe", "Show who the token belongs to"),
    ]
}

pub(crate) fn router() -> Router<Arc<App>> {
    let routes = routes();
    let document = openapi::document(&routes);
    let router = Router::new().route(&format!("{BASE}/openapi.json"), get(async move || json(&document)));
    routes.into_iter().fold(router, |router, route| router.route(&format!("{BASE}{}", route.path), route.handler))
}

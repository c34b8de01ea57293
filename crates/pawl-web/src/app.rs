//! Every route, behind the checks that all requests pass.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Extension, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::StreamExt;
use pawl_config::{Config, Role};
use pawl_core::Raw;
use pawl_engine::Engine;
use pawl_mcp::HostGuard;
use tokio::sync::{Semaphore, watch};

use crate::api::{self, StatusCache};
use crate::limits::HEALTH_WAIT;
use crate::peer::Peer;
use crate::principals::Principals;
use crate::problem::{Problem, json};
use crate::server::AddRule;
use crate::telemetry::Metrics;
use crate::{page, program, slack, sso, telemetry};

/// Trusted Types with no policy make the browser refuse any markup that a script is handed as a string.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// What every route shares. A reload makes another, and a request keeps the one that it began with.
pub(crate) struct App {
    pub(crate) engine: Engine,
    pub(crate) config: Config,
    /// A place for each program that may connect.
    pub(crate) programs: Arc<Semaphore>,
    pub(crate) principals: Principals,
    pub(crate) add_rule: AddRule,
    pub(crate) bodies: Arc<pawl_http::BodyLimiter>,
    pub(crate) status: StatusCache,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) closing: watch::Sender<bool>,
    /// A reload has put another in its place.
    pub(crate) replaced: watch::Sender<bool>,
}

impl App {
    /// `None` if a shutdown begins first.
    pub(crate) async fn unless_closing<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let mut closing = self.closing.subscribe();
        tokio::select! {
            value = wait => Some(value),
            _ = closing.wait_for(|closing| *closing) => None,
        }
    }
}

/// `mcp` holds the clients' sessions, which outlast a reload.
pub(crate) fn router(app: Arc<App>, mcp: Router, guard: HostGuard) -> Router {
    let mcp = mcp.route_layer(from_fn_with_state(app.clone(), admit_agent));
    let not_found = async || {
        Problem::new(StatusCode::NOT_FOUND, "unknown_route", "There is no such route. /api/v1/openapi.json lists them.")
    };
    let not_allowed =
        async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "unknown_route", "The route takes another method.");
    let guarded = api::router()
        .route(pawl_program::ROUTE, get(program::connect))
        .route("/page/session", post(sign_in))
        .route("/page/sign-out", post(sign_out))
        .route("/page/single-sign-on", get(sso::offer).post(sso::begin))
        .route("/page/single-sign-on/finish", post(sso::finish))
        .route(slack::ROUTE, post(slack::receive))
        .route_layer(from_fn(refuse_other_sites))
        .merge(page::router())
        .fallback(not_found)
        .method_not_allowed_fallback(not_allowed)
        .layer(from_fn_with_state(guard.clone(), refuse_other_hosts))
        .with_state(app.clone());
    // A load balancer asks by address, whatever name Pawl is served under, and learns nothing else.
    let health = Router::new().route("/healthz", get(health)).with_state(app.clone());
    // Prometheus asks each replica by its own address. Where a token is needed, a page that does so learns nothing.
    let mut metrics = Router::new().route("/metrics", get(telemetry::scrape)).route_layer(from_fn(refuse_other_sites));
    if app.principals.open {
        metrics = metrics.route_layer(from_fn_with_state(guard.clone(), refuse_other_hosts));
    }
    let guarded = guarded.merge(metrics.method_not_allowed_fallback(not_allowed).with_state(app.clone()));
    let private = guarded.merge(guard.layer(mcp)).layer(from_fn_with_state(app.clone(), refuse_other_users));
    private.merge(health).layer(from_fn_with_state(app, finish))
}

async fn refuse_other_users(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    app.principals.check_user(&peer)?;
    Ok(next.run(request).await)
}

async fn admit_agent(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let who = match app.principals.anonymous(&peer) {
        Some(who) => who,
        None => {
            let visit = app.principals.identify(request.headers(), &peer)?;
            visit.admit(&app.engine).await?
        }
    };
    who.require(&[Role::Agent])?;
    let listens = request.method() == Method::GET
        || request.headers().get("mcp-method").is_some_and(|method| method == "subscriptions/listen");
    // A stream of news would otherwise outlast the token that opened it. A call's answer is never cut off.
    let expired = (listens && who.until.is_some()).then(|| who.expired());
    request.extensions_mut().insert(who.caller());
    let response = next.run(request).await;
    Ok(match expired {
        Some(expired) => response.map(|body| Body::from_stream(body.into_data_stream().take_until(expired))),
        None => response,
    })
}

/// The page's own route, and no part of the API.
async fn sign_in(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let token = app.principals.session_for(&headers, &peer, &app.engine).await?;
    Ok(json(&Raw::of(&serde_json::json!({ "token": token }))))
}

/// Ends all of a person's sessions, at every server that shares the store.
async fn sign_out(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let who = app.principals.identify(&headers, &peer)?.admit(&app.engine).await?;
    who.require(api::PEOPLE)?;
    app.principals.sign_out(&who, &app.engine).await?;
    Ok(json(&Raw::of(&serde_json::json!({}))))
}

async fn refuse_other_hosts(State(guard): State<HostGuard>, request: Request, next: Next) -> Result<Response, Problem> {
    let refuse = |why| Problem::new(StatusCode::FORBIDDEN, "forbidden", format!("The request is refused: {why}."));
    guard.check(request.headers()).map_err(refuse)?;
    Ok(next.run(request).await)
}

/// No cookie carries a token, so another site could act only as the anonymous agent. A browser sends no `Origin` with a
/// `GET`, and this header tells of those too.
async fn refuse_other_sites(request: Request, next: Next) -> Result<Response, Problem> {
    if request.headers().get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site") {
        return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", "Other web pages may not call Pawl."));
    }
    Ok(next.run(request).await)
}

async fn finish(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let part = ["/api", "/mcp", "/metrics", "/healthz"].into_iter().find(|part| request.uri().path().starts_with(part));
    let mut response = next.run(request).await;
    for (name, value) in HEADERS {
        response.headers_mut().entry(HeaderName::from_static(name)).or_insert(HeaderValue::from_static(value));
    }
    app.metrics.count_request(part.unwrap_or("/"), response.status());
    response
}

async fn health(State(app): State<Arc<App>>) -> Response {
    let ok = !*app.closing.borrow()
        && matches!(tokio::time::timeout(HEALTH_WAIT, app.engine.journal.clock()).await, Ok(Ok(_)));
    let status = if ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, json(&Raw::of(&serde_json::json!({ "ok": ok })))).into_response()
}

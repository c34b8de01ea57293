//! One route: who may use it, and how its request is read. Its part of the OpenAPI document comes from the same types.

use std::marker::PhantomData;
use std::sync::Arc;

use axum::extract::{Extension, FromRequestParts, Path, Request, State};
use axum::http::header::LINK;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, Uri};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, on};
use pawl_config::Role;
use pawl_core::{Labels, Raw, cut};
use pawl_engine::{Caller, Conversation};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::peer::Peer;
use crate::principals::Identity;
use crate::problem::{Problem, json};

/// A request that may be made, and has been read.
pub(super) struct Asked<Q = Nothing, B = Nothing> {
    pub(super) app: Arc<App>,
    pub(super) who: Identity,
    /// The `{id}` in its path.
    pub(super) id: String,
    pub(super) query: Q,
    pub(super) body: B,
    pub(super) headers: HeaderMap,
    /// What `Pawl-Labels` confines an agent to. An `id` is then of an action that has them.
    pub(super) labels: Option<Labels>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

/// JSON of the shape `T`.
pub(super) struct Answer<T> {
    value: Raw,
    /// The cursor of the next page.
    next: Option<String>,
    shape: PhantomData<fn() -> T>,
}

pub(super) type Answered<T> = Result<Answer<T>, Problem>;

impl<T> Answer<T> {
    /// For what the engine serialises, and `T` only describes.
    pub(super) fn like(value: &impl Serialize) -> Self {
        Self { value: Raw::of(value), next: None, shape: PhantomData }
    }

    pub(super) fn followed_by(self, next: Option<String>) -> Self {
        Self { next, ..self }
    }
}

impl<T: Serialize> From<T> for Answer<T> {
    fn from(value: T) -> Self {
        Self::like(&value)
    }
}

pub(super) struct Route {
    pub(super) method: Method,
    pub(super) path: &'static str,
    pub(super) roles: &'static [Role],
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    pub(super) query: fn(&mut SchemaGenerator) -> Schema,
    pub(super) body: fn(&mut SchemaGenerator) -> Schema,
    pub(super) answer: fn(&mut SchemaGenerator) -> Schema,
    pub(super) handler: MethodRouter<Arc<App>>,
}

impl Route {
    pub(super) fn new<Q, B, A, F>(
        method: Method,
        path: &'static str,
        roles: &'static [Role],
        handle: fn(Asked<Q, B>) -> F,
    ) -> Self
    where
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        B: DeserializeOwned + JsonSchema + Send + 'static,
        A: JsonSchema + 'static,
        F: Future<Output = Answered<A>> + Send + 'static,
    {
        let handler = move |State(app): State<Arc<App>>, Extension(peer): Extension<Peer>, request: Request| async move {
            let (mut parts, body) = request.into_parts();
            let who = app.principals.identify(&parts.headers, &peer)?.admit(&app.engine).await?;
            who.require(roles)?;
            let mut id = if path.contains("{id}") { id(&mut parts).await? } else { String::new() };
            let labels = if who.confined().is_some() { conversation(&parts.headers)?.labels().cloned() } else { None };
            if let Some(labels) = labels.clone().filter(|_| path.starts_with("/actions/{id}")) {
                id = app.engine.journal.find_for_model(&id, &Caller { labels, ..who.caller() }).await?.0;
            }
            let query = query(&parts.uri)?;
            let (bytes, _held) =
                super::body::read(&app.bodies, body, app.engine.policy().limits.message_bytes_max).await?;
            let body = parse(bytes)?;
            let answer = handle(Asked { app, who, id, query, body, headers: parts.headers, labels }).await?;
            Ok::<_, Problem>(respond(&answer.value, answer.next, &parts.uri))
        };
        let handler = on(if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST }, handler);
        let (query, body, answer) = (Q::json_schema, B::json_schema, SchemaGenerator::subschema_for::<A>);
        Self { method, path, roles, name: "", summary: "", query, body, answer, handler }
    }

    pub(super) fn named(self, name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, ..self }
    }
}

pub(super) fn conversation(headers: &HeaderMap) -> Result<Conversation, Problem> {
    Conversation::from_headers(headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())))
        .map_err(|refusal| Problem::invalid(refusal.why))
}

async fn id(parts: &mut Parts) -> Result<String, Problem> {
    let id = Path::<String>::from_request_parts(parts, &()).await;
    id.map(|Path(id)| id).map_err(|_| Problem::invalid("The path is not UTF-8."))
}

/// A parameter with no value is one that is not given.
fn given(uri: &Uri, except: &str) -> form_urlencoded::Serializer<'static, String> {
    let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let mut given = form_urlencoded::Serializer::new(String::new());
    given.extend_pairs(pairs.filter(|(name, value)| !value.is_empty() && name != except));
    given
}

fn query<Q: DeserializeOwned>(uri: &Uri) -> Result<Q, Problem> {
    serde_urlencoded::from_str(&given(uri, "").finish())
        .map_err(|error| Problem::invalid(format!("The query cannot be read: {}.", cut(&error.to_string()))))
}

/// An empty body is `{}`.
fn parse<B: DeserializeOwned>(bytes: Vec<u8>) -> Result<B, Problem> {
    let text =
        pawl_text::decode(&bytes).map_err(|error| Problem::invalid(format!("The body cannot be read: {error}.")))?;
    let text = match text.as_bytes().trim_ascii() {
        [] => b"{}",
        text @ [b'{', ..] => text,
        _ => return Err(Problem::invalid("The body must be a JSON object.")),
    };
    serde_json::from_slice(text)
        .map_err(|error| Problem::invalid(format!("The body cannot be read: {}.", cut(&error.to_string()))))
}

fn respond(value: &Raw, next: Option<String>, uri: &Uri) -> Response {
    let mut response = json(value);
    let link = next.map(|next| {
        format!("<{}?{}>; rel=\"next\"", uri.path(), given(uri, "cursor").append_pair("cursor", &next).finish())
    });
    response.headers_mut().extend(link.and_then(|link| Some((LINK, HeaderValue::try_from(link).ok()?))));
    response
}

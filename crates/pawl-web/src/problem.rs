//! Why a request was not done, in the shape that the commands give a refusal.

use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use pawl_core::{Raw, Reason, Refusal};
use pawl_engine::{Error, StoreError};
use schemars::JsonSchema;
use serde::Serialize;

/// Why a request was not done.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// Always `refused`.
    state: &'static str,
    /// A stable code.
    reason: &'static str,
    /// The cause, and what to do.
    why: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, reason: &'static str, why: impl Into<String>) -> Self {
        Self { status, state: "refused", reason, why: why.into() }
    }

    pub(crate) fn why(&self) -> &str {
        &self.why
    }

    pub(crate) fn busy(why: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, Reason::Busy.code(), why)
    }

    pub(crate) fn invalid(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", why)
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { reason, why }: Refusal) -> Self {
        let status = match reason {
            Reason::UnknownAction => StatusCode::NOT_FOUND,
            Reason::InvalidArguments | Reason::OpenSlots => StatusCode::UNPROCESSABLE_ENTITY,
            Reason::JournalUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, reason.code(), why)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Refusal::new(Reason::JournalUnavailable, format!("The store cannot be used: {error}.")).into()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error.into(),
            Error::Refused(refusal) => refusal.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, json(&Raw::of(&self))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"pawl\""));
        }
        response
    }
}

pub(crate) fn json(value: &Raw) -> Response {
    ([(CONTENT_TYPE, "application/json")], format!("{value}\n")).into_response()
}

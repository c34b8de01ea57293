//! One call through the gate, for a program with a loop of its own.

use pawl_core::{Labels, Raw, Reason, Refusal, result};
use pawl_engine::{Call, Caller, Outcome, Reply};
use serde::Serialize;
use serde_json::Value;

use super::{Action, Error, PROGRAM, Pawl, Pending, value};

impl Pawl {
    /// Puts one call through the gate. The same change twice in a row gets the first one's outcome, as `replayed`.
    /// A refusal and a failed read are errors.
    pub fn call(&self, run: &str, tool: &str, args: impl Serialize) -> Calling<'_> {
        let call = Call::new(tool, Raw::of(&args), Caller::new(PROGRAM, format!("run/{run}")));
        Calling { pawl: self, call: Call { run: Some(run.to_owned()), ..call }, labels: Vec::new() }
    }
}

/// A call that is about to be made. Await it.
#[must_use = "a call is not made until it is awaited"]
pub struct Calling<'a> {
    pawl: &'a Pawl,
    call: Call,
    labels: Vec<(String, String)>,
}

impl Calling<'_> {
    /// An idempotency key: a call with the same key always gets the recorded outcome, and one with a new key runs again.
    pub fn key(mut self, key: &str) -> Self {
        self.call.key = Some(key.to_owned());
        self
    }

    /// Adds a label, which rules see as `labels.NAME`: whose conversation this is, say. Never take it from a model.
    pub fn label(mut self, name: &str, value: &str) -> Self {
        self.labels.push((name.to_owned(), value.to_owned()));
        self
    }
}

impl<'a> IntoFuture for Calling<'a> {
    type Output = Result<Called, Error>;
    type IntoFuture = Pending<'a, Self::Output>;

    fn into_future(mut self) -> Self::IntoFuture {
        let engine = self.pawl.engine();
        Box::pin(async move {
            self.call.caller.labels = Labels::new(self.labels).map_err(Error::refused)?;
            match engine.actions.call(self.call).await {
                Reply::Read(Outcome::Done(read)) => Ok(Called::Read(value(&result::value(&read)))),
                Reply::Read(Outcome::Unsent(why) | Outcome::Unknown(why)) => {
                    Err(Refusal::new(Reason::ToolUnavailable, why))
                }
                failed @ Reply::Read(_) => Err(Refusal::new(Reason::ToolError, result::text(&failed.to_result()))),
                Reply::Refused(refusal) => Err(refusal),
                Reply::Action(report) => {
                    engine.actions.hand_over(&report).written();
                    Ok(Called::Action(Box::new(Action::of(&report))))
                }
            }
            .map_err(Error::refused)
        })
    }
}

/// What came of one call through the gate.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Called {
    /// A read's result.
    Read(Value),
    /// A change, which may be done, waiting or unknown.
    Action(Box<Action>),
}

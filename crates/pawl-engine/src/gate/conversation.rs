//! Which conversation a call belongs to, from what its program says in the request and in the request's headers.

use pawl_core::{Labels, Reason, Refusal, run};

use super::Call;
use crate::caller::{Caller, check_name};
use crate::tools::Trace;

/// What the headers of an HTTP request say. A model writes a call's arguments, and cannot reach these.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    run: Option<String>,
    labels: Option<Labels>,
    trace: Option<Trace>,
}

fn invalid(why: impl Into<String>) -> Refusal {
    Refusal::new(Reason::InvalidArguments, why)
}

/// What `per = "run"` counts over. No principal can spend another's budget by naming its run.
fn connection(run: &str, caller: &Caller) -> String {
    format!("{run} ({})", caller.name)
}

impl Conversation {
    pub fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    /// Reads `Pawl-Run`, `Pawl-Labels` and `traceparent` among headers whose names are in lower case.
    pub fn from_headers<'a>(headers: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Result<Self, Refusal> {
        let mut found = Self::default();
        for (name, value) in headers {
            let wrong = |why: &str| invalid(format!("The header {name} cannot be used. {why}"));
            let text = || std::str::from_utf8(value).map_err(|_| wrong("It is not UTF-8."));
            let is_second = match name {
                "pawl-run" => {
                    check_name("run's name", text()?).map_err(|refusal| wrong(&refusal.why))?;
                    found.run.replace(text()?.to_owned()).is_some()
                }
                "pawl-labels" => {
                    found.labels.replace(Labels::parse(text()?).map_err(|refusal| wrong(&refusal.why))?).is_some()
                }
                "traceparent" => {
                    found.trace = text().ok().and_then(|parent| Trace::parse(parent, None));
                    false
                }
                _ => false,
            };
            // A proxy that adds its own must not leave a client's beside it.
            if is_second {
                return Err(wrong("It is given twice."));
            }
        }
        Ok(found)
    }

    /// `caller`, in this conversation. `labels` is the JSON that the request itself has. It cannot add to the labels of
    /// a header or of `pawl mcp --label`, which may come from somebody who trusts the client less.
    pub fn caller(&self, mut caller: Caller, labels: Option<&str>) -> Result<Caller, Refusal> {
        let fixed = self.labels.clone().or_else(|| (!caller.labels.is_empty()).then(|| caller.labels.clone()));
        caller.labels = match (fixed, labels.map(Labels::parse).transpose()?) {
            (Some(fixed), Some(own)) if fixed != own => {
                return Err(invalid(
                    "The call has other labels than Pawl-Labels or --label gives. Set them in one place.",
                ));
            }
            (fixed, own) => fixed.or(own).unwrap_or_default(),
        };
        if let Some(run) = &self.run {
            caller.connection = connection(run, &caller);
        }
        Ok(caller)
    }

    /// Names the call's run, unless it has one. A trace serves only where the conversation would be a whole day.
    /// A run that is named may span many traces, and must not get a new budget with each.
    #[must_use]
    pub fn place(&self, mut call: Call) -> Call {
        let trace = call.context.trace.as_ref().or(self.trace.as_ref());
        let trace = trace.filter(|_| call.run.is_none() && run::is_of_day(&call.caller.connection, &call.caller.name));
        let traced = trace.map(|trace| format!("trace-{}", hex::encode(trace.trace_id)));
        if let Some(run) = &traced {
            call.caller.connection = connection(run, &call.caller);
        }
        Call { run: call.run.or_else(|| self.run.clone()).or(traced), ..call }
    }
}

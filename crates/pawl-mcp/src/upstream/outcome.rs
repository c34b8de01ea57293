//! What a server's answer to `tools/call` means.

use pawl_core::{Raw, result};
use pawl_engine::Outcome;

use super::errors::hides_a_result;
use super::pending::{Ending, Lost};
use super::server::Server;
use crate::wire::error::Error;
use crate::wire::object::Object;

impl Server {
    /// A read's answer is passed on whatever it is.
    pub(super) fn outcome_of_read(&self, ending: Ending) -> Outcome {
        match ending {
            Ok(Ok(result)) if Object::of(&result).is_true("isError") => self.outcome(Outcome::Failed, &result),
            Ok(Ok(result)) => self.outcome(Outcome::Done, &result),
            Ok(Err(Error(error))) => self.outcome(Outcome::Rejected, &error),
            Err(Lost::Unsent(why)) => Outcome::Unsent(why),
            Err(Lost::Unknown(why)) => Outcome::Unknown(why),
        }
    }

    /// A change's answer counts only if it says clearly what happened.
    pub(super) fn outcome_of_change(&self, ending: Ending, args: &Raw) -> Outcome {
        match &ending {
            Ok(Ok(result)) => match judge(result) {
                Ok(Verdict::Done) => self.outcome(Outcome::Done, result),
                Ok(Verdict::Failed) => self.failed(result),
                Ok(Verdict::InputRequired) => match self.input_request(result, args) {
                    Ok(request) => Outcome::InputRequired(Box::new(request)),
                    Err(why) => Outcome::Unsent(self.describe(format!("asked for input instead of acting, and {why}"))),
                },
                Err(why) => self.malformed(&why),
            },
            Ok(Err(error)) => {
                let (code, said) = (error.code().map(|code| format!(" {code}")), self.excerpt(&error.message()));
                let mut why =
                    format!("answered with the error{}, perhaps after acting: {said}", code.unwrap_or_default());
                if let Some(data) = Object::of(&error.0).given("data").filter(|data| *data != r#""""#) {
                    why += &format!(", with the data {}", self.excerpt(data));
                }
                Outcome::Unknown(self.describe(why))
            }
            Err(_) => self.outcome_of_read(ending),
        }
    }

    fn failed(&self, json: &str) -> Outcome {
        match Raw::parse(json).map(|raw| result::text(&raw)) {
            Ok(text) if hides_a_result(&text) => Outcome::Unknown(
                self.describe(format!("ran the tool, and gave no result for it: {}", self.excerpt(&text))),
            ),
            _ => self.outcome(Outcome::Failed, json),
        }
    }

    fn outcome(&self, kind: fn(Raw) -> Outcome, json: &str) -> Outcome {
        Raw::parse(json).map_or_else(|error| self.malformed(&error.to_string()), kind)
    }

    fn malformed(&self, why: &str) -> Outcome {
        Outcome::Unknown(self.describe(format!("gave an answer that cannot be used: {why}")))
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Done,
    Failed,
    InputRequired,
}

fn judge(result: &str) -> Result<Verdict, String> {
    let result = Object::parse(result).map_err(|error| error.to_string())?;
    match result.string("resultType").as_deref() {
        Some("input_required") => return Ok(Verdict::InputRequired),
        Some("complete") => {}
        _ if result.has("resultType") => return Err("its resultType is not known".into()),
        _ => {}
    }
    match (result.given("isError"), result.given("content")) {
        (_, Some(content)) if !content.starts_with('[') => Err("its content is not an array".into()),
        (Some("true"), _) => Ok(Verdict::Failed),
        (None | Some("false"), None) if !result.has("structuredContent") => Err("it has no content".into()),
        (None | Some("false"), _) => Ok(Verdict::Done),
        _ => Err("its isError is not a boolean".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_settles_a_change() {
        for (result, verdict) in [
            (r#"{"content":[]}"#, Some(Verdict::Done)),
            (r#"{"structuredContent":{},"isError":null,"resultType":"complete"}"#, Some(Verdict::Done)),
            (r#"{"content":[],"isError":true}"#, Some(Verdict::Failed)),
            (r#"{"resultType":"input_required","requestState":"s"}"#, Some(Verdict::InputRequired)),
            (r#"{"task":{"taskId":"t"}}"#, None),
            (r#"{"resultType":"task","content":[]}"#, None),
            (r#"{"content":"ok"}"#, None),
            (r#"{"content":[],"isError":"true"}"#, None),
            (r#"{"content":[],"isError":true,"isError":false}"#, None),
        ] {
            assert_eq!(judge(result).ok(), verdict, "{result}");
        }
    }
}

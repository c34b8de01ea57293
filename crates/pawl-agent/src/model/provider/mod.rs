//! Models behind the four providers' HTTP APIs.

mod context;
mod failure;
mod known;
mod rewording;
mod server;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use serde_json::json;

use super::wire::{Api, Dialect, Question};
use super::{Model, ModelError, Reply, Request, Stop};
use crate::limits::provider::ATTEMPTS_MAX;
use context::{Context, Fit};
use failure::Failure;
use server::Server;

/// A model at OpenAI or a compatible server, Anthropic, Gemini or Ollama. Rate limits and overload are retried.
#[derive(Clone)]
pub struct Provider {
    server: Server,
    name: String,
    effort: Option<&'static str>,
    /// The user named no API, so the server may ask for another.
    may_change_api: bool,
    /// That of the last request that was answered.
    dialect: Arc<Mutex<Dialect>>,
}

/// Why there is no reply, and after how many attempts.
struct GaveUp {
    failure: Failure,
    attempts: u32,
}

impl Provider {
    /// The model `PROVIDER:NAME`, at `base_url` if one is given, with the key from the provider's usual variable.
    pub fn new(model: &str, base_url: Option<&str>) -> Result<Self, ModelError> {
        Self::with_keys(model, base_url, |variable| std::env::var(variable).ok())
    }

    /// The same, asking `key` for the value of the provider's variable. A `base_url` makes the key optional.
    pub fn with_keys(
        model: &str,
        base_url: Option<&str>,
        key: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let (known, name) = known::split(model)?;
        let server = Server::new(known, model, base_url, key)?;
        let dialect = Arc::new(Mutex::new(known.dialect(&server.url, name)));
        Ok(Self { server, name: name.to_owned(), effort: None, may_change_api: known.api.is_none(), dialect })
    }

    /// As [`Self::with_keys`], for a `base_url` that the user may not have written.
    pub(crate) fn of_agent_file(
        model: &str,
        base_url: Option<&str>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let mut provider = Self::with_keys(model, base_url, &variable)?;
        provider.server.withhold_key_unless_trusted(known::split(model)?.0, variable);
        Ok(provider)
    }

    /// Sets how hard the model thinks: `none`, `low`, `medium`, `high`, or another level that its provider has.
    pub fn reasoning_effort(self, effort: &str) -> Result<Self, ModelError> {
        let levels = self.dialect().api.efforts();
        let Some(effort) = levels.iter().find(|level| **level == effort) else {
            let (effort, levels) = (crate::quote::quote(effort), levels.join(", "));
            return Err(ModelError(format!(
                "`{effort}` is not a reasoning effort of this provider. Use one of {levels}."
            )));
        };
        Ok(Self { effort: Some(effort), ..self })
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn attempt(&self, question: &Question<'_>) -> Result<Reply, Failure> {
        let api = question.dialect.api;
        let budget = &question.request.budget;
        let posted = self.server.post(api, &api.path(&self.name), question.body()).await;
        if let Err(Failure::Status { body, .. }) = &posted {
            budget.discard(api.tokens(&body.to_string()));
        }
        let body = posted?;
        let tokens = api.tokens(&body);
        // A call that the limit cuts short is reported as malformed.
        let broken = Failure::of_ending(&body).filter(|_| tokens.output != u64::from(question.limit()));
        let reply = broken.map_or_else(|| question.read(&body, tokens).ok_or_else(|| Failure::of_body(&body)), Err);
        reply.inspect_err(|_| budget.discard(tokens))
    }

    /// Asks until there is a reply, or neither another form nor a pause can help, or the run's tokens are spent.
    async fn ask(&self, mut question: Question<'_>) -> Result<Reply, GaveUp> {
        let (mut attempts, budget) = (1, &question.request.budget);
        loop {
            question.max_tokens = budget.cap(question.max_tokens);
            let failure = match self.attempt(&question).await {
                Ok(reply) => {
                    *self.dialect() = question.dialect;
                    return Ok(reply);
                }
                Err(failure) => failure.about(&self.name),
            };
            if budget.is_spent() {
                return Err(GaveUp { failure, attempts });
            } else if let Some(reworded) = rewording::after(&failure, &question, self.may_change_api) {
                question = reworded;
            } else if let Some(pause) = failure.pause(attempts).filter(|_| attempts < ATTEMPTS_MAX) {
                tokio::time::sleep(pause).await;
                attempts += 1;
            } else {
                return Err(GaveUp { failure, attempts });
            }
        }
    }

    /// Asks Ollama with ever longer contexts, until the model has seen the whole prompt.
    async fn ask_within_context(&self, question: Question<'_>) -> Result<Reply, GaveUp> {
        let (mut context, budget) = (Context::new(question.request), &question.request.budget);
        // If this fails, the question itself says why.
        if context.is_long()
            && let Ok(shown) = self.server.post(Api::Ollama, "api/show", json!({"model": self.name}).to_string()).await
        {
            context.keep_within(&serde_json::from_str(&shown).unwrap_or_default());
        }
        loop {
            let cut_off = match self.ask(Question { context: Some(context.tokens), ..question }).await {
                Err(gave_up) if gave_up.failure.is_overflow() => None,
                Err(gave_up) => return Err(gave_up),
                Ok(reply) => {
                    context.infer_max(reply.tokens);
                    match context.fit(reply.tokens) {
                        Fit::Fits => return Ok(reply),
                        Fit::ReplyOverran => Some(reply.stopped(Stop::CutOff)),
                        Fit::PromptCut => {
                            budget.discard(reply.tokens);
                            None
                        }
                    }
                }
            };
            let too_long = GaveUp { failure: Failure::TooLong(context.tokens), attempts: 1 };
            if !context.grow() {
                return cut_off.ok_or(too_long);
            }
            budget.discard(cut_off.map(|reply| reply.tokens).unwrap_or_default());
            if budget.is_spent() {
                return Err(too_long);
            }
        }
    }
}

#[async_trait]
impl Model for Provider {
    async fn reply(&self, request: &Request) -> Result<Reply, ModelError> {
        let (model, effort, dialect) = (self.name.as_str(), self.effort, *self.dialect());
        let question = Question {
            request,
            model,
            effort,
            dialect,
            max_tokens: request.max_tokens,
            holds_to_schema: true,
            replays: true,
            context: None,
        };
        let reply = match dialect.api {
            Api::Ollama => self.ask_within_context(question).await,
            _ => self.ask(question).await,
        };
        reply.map_err(|GaveUp { failure, attempts }| {
            let is_answer = matches!(failure, Failure::Status { .. });
            let withheld = self.server.withheld.as_deref().filter(|_| is_answer).unwrap_or_default();
            ModelError(format!("{self:?} {}{withheld}", failure.describe(attempts, &self.server.key)))
        })
    }
}

/// Leaves out the key, and the parts of the URL that could hold one.
impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The model {} at {}", self.name, self.server.url.origin().ascii_serialization())
    }
}

#[cfg(test)]
mod tests {
    use super::server::NO_KEY;
    use super::*;

    /// Nothing is sent.
    #[test]
    fn an_agent_file_cannot_choose_who_gets_the_key() {
        let variable = |name: &str| match name {
            "OPENAI_API_KEY" | "ANTHROPIC_API_KEY" => Some("the-key".to_owned()),
            "OPENAI_BASE_URL" => Some("https://gateway.invalid/v1".to_owned()),
            _ => None,
        };
        for (model, base_url, key) in [
            ("openai:m", None, "the-key"),
            ("openai:m", Some("https://api.openai.com/v1"), "the-key"),
            ("openai:m", Some("http://127.0.0.1:8080/v1"), "the-key"),
            ("openai:m", Some("https://gateway.invalid/other"), "the-key"),
            ("openai:m", Some("http://gateway.invalid/v1"), NO_KEY),
            ("openai:m", Some("http://api.openai.com/v1"), NO_KEY),
            ("openai:m", Some("https://api.openai.com@other.invalid/v1"), NO_KEY),
            ("openai-responses:m", Some("https://gateway.invalid/v1"), "the-key"),
            ("openai-chat:m", Some("https://other.invalid/v1"), NO_KEY),
            ("anthropic:m", Some("https://gateway.invalid/v1"), NO_KEY),
        ] {
            let provider = Provider::of_agent_file(model, base_url, variable).unwrap();
            assert_eq!(
                (&*provider.server.key, provider.server.withheld.is_some()),
                (key, key == NO_KEY),
                "{base_url:?}"
            );
        }
        assert_eq!(
            Provider::with_keys("openai:m", Some("https://other.invalid"), variable).unwrap().server.key,
            "the-key"
        );
    }

    /// Nothing is sent.
    #[test]
    fn only_openais_own_server_is_taken_to_speak_responses() {
        for (model, base_url, api, completion_tokens) in [
            ("openai:gpt-4.1", None, Api::Responses, true),
            ("openai:m", Some("https://eu.api.openai.com/v1"), Api::Responses, true),
            ("openai-chat:m", None, Api::Chat, true),
            ("openai:olmo", Some("https://other.invalid/v1"), Api::Chat, false),
            ("openai:o3", Some("https://other.invalid/v1"), Api::Chat, true),
            ("openai:gpt-5.5", Some("https://other.invalid/v1"), Api::Chat, true),
            ("openai-responses:m", Some("https://other.invalid/v1"), Api::Responses, false),
        ] {
            let dialect = *Provider::with_keys(model, base_url, |_| Some("key".to_owned())).unwrap().dialect();
            assert_eq!((dialect.api, dialect.completion_tokens), (api, completion_tokens), "{model} {base_url:?}");
        }
    }
}

//! The providers that a model's name can begin with.

use pawl_core::did_you_mean;
use reqwest::Url;

use crate::ModelError;
use crate::model::wire::{Api, Dialect};

pub(super) struct KnownProvider {
    name: &'static str,
    /// Without one, it is OpenAI's that suits the server.
    pub api: Option<Api>,
    pub base_url: &'static str,
    /// The path that a `base_url` with none is given.
    pub path: &'static str,
    pub key_variables: &'static [&'static str],
    /// Names a server that the user trusts with the key.
    pub url_variable: &'static str,
}

const OPENAI: KnownProvider = KnownProvider {
    name: "openai",
    api: None,
    base_url: "https://api.openai.com",
    path: "/v1/",
    key_variables: &["OPENAI_API_KEY"],
    url_variable: "OPENAI_BASE_URL",
};

const PROVIDERS: [KnownProvider; 6] = [
    OPENAI,
    KnownProvider { name: "openai-chat", api: Some(Api::Chat), ..OPENAI },
    KnownProvider { name: "openai-responses", api: Some(Api::Responses), ..OPENAI },
    KnownProvider {
        name: "anthropic",
        api: Some(Api::Anthropic),
        base_url: "https://api.anthropic.com",
        path: "/v1/",
        key_variables: &["ANTHROPIC_API_KEY"],
        url_variable: "ANTHROPIC_BASE_URL",
    },
    KnownProvider {
        name: "gemini",
        api: Some(Api::Gemini),
        base_url: "https://generativelanguage.googleapis.com",
        path: "/v1beta/",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        url_variable: "GEMINI_BASE_URL",
    },
    KnownProvider {
        name: "ollama",
        api: Some(Api::Ollama),
        base_url: "http://127.0.0.1:11434",
        path: "/",
        key_variables: &[],
        url_variable: "OLLAMA_BASE_URL",
    },
];

impl KnownProvider {
    /// What the server at `url` most likely takes for this model.
    pub(super) fn dialect(&self, url: &Url, model: &str) -> Dialect {
        let is_openai =
            url.host_str().is_some_and(|host| host == "api.openai.com" || host.ends_with(".api.openai.com"));
        let series = |prefix: &str, from: char| {
            model.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c| (from..='9').contains(&c)))
        };
        Dialect {
            api: self.api.unwrap_or(if is_openai { Api::Responses } else { Api::Chat }),
            completion_tokens: is_openai || series("gpt-", '5') || series("o", '1'),
            encrypted_reasoning: true,
        }
    }
}

/// The provider, and the model's name as it is written.
pub(super) fn split(model: &str) -> Result<(&'static KnownProvider, &str), ModelError> {
    let (provider, name) = model.split_once(':').unwrap_or((model, ""));
    match PROVIDERS.iter().find(|known| known.name == provider) {
        Some(known) if !name.trim().is_empty() => Ok((known, name.trim())),
        known => {
            let names = PROVIDERS.iter().map(|known| known.name).filter(|_| known.is_none());
            Err(ModelError::new(format!(
                "`{model}` is not a model. Write openai:NAME, anthropic:NAME, gemini:NAME or ollama:NAME.{}",
                did_you_mean(provider, names)
            )))
        }
    }
}

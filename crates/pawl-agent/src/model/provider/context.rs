//! How long a context Ollama is asked for, and whether the prompt fitted it.
//!
//! Ollama has no way to count a prompt's tokens beforehand. Since 0.12.6 it can be told to refuse a prompt that is too
//! long. Older versions cut it, and only their count of what they read can show that.

use serde_json::Value;

use crate::limits::provider::{CONTEXT_TOKENS_MAX, CONTEXT_TOKENS_MIN, MODEL_CONTEXT_TOKENS_MIN, SHORT_PROMPT_TOKENS};
use crate::{Message, Request, Tokens};

/// What a chat template adds to each message and tool.
const FRAME_TOKENS: u64 = 16;

pub(super) struct Context {
    pub tokens: u64,
    /// The most that the model can take, if that is known.
    max: Option<u64>,
    /// The prompt's tokens, on the high side.
    estimate: u64,
    /// The same, on the low side.
    least: u64,
}

/// How much of the context a round took.
#[derive(Debug, PartialEq)]
pub(super) enum Fit {
    Fits,
    /// The reply reached its end, so the model may have lost sight of the start.
    ReplyOverran,
    PromptCut,
}

impl Context {
    pub(super) fn new(request: &Request) -> Self {
        let (mut whole, mut counted) = (estimate(&request.system), 0);
        let mut least = low_estimate(&request.system);
        for message in &request.messages {
            let tokens = match message {
                Message::User(text) | Message::Tool { text, .. } => {
                    least += low_estimate(text);
                    estimate(text)
                }
                Message::Assistant(reply) => {
                    counted = reply.tokens.total();
                    let calls = reply.calls.iter().map(|call| estimate(&call.args));
                    estimate(&reply.text) + calls.sum::<u64>()
                }
            };
            (whole, counted) = (whole + tokens, counted.saturating_add(tokens));
        }
        let tools = request.tools.iter().map(|tool| estimate(&tool.description) + estimate(&tool.schema.to_string()));
        let estimate = whole + tools.sum::<u64>();
        // Ollama loads the model again for each new length, so lengths are few.
        let needed = estimate.max(counted).saturating_add(request.max_tokens.into());
        let tokens = needed.clamp(CONTEXT_TOKENS_MIN, CONTEXT_TOKENS_MAX).next_power_of_two();
        Self { tokens, max: None, estimate, least }
    }

    /// Whether there are models that it would not fit.
    pub(super) fn is_long(&self) -> bool {
        self.estimate > SHORT_PROMPT_TOKENS
    }

    /// Takes the model's own maximum from the answer of `/api/show`. Ollama would apply it in silence.
    pub(super) fn keep_within(&mut self, shown: &Value) {
        let info = &shown["model_info"];
        let key = format!("{}.context_length", info["general.architecture"].as_str().unwrap_or_default());
        self.max = info[key].as_u64().filter(|max| *max > 0);
        self.tokens = self.tokens.min(self.max.unwrap_or(CONTEXT_TOKENS_MAX));
    }

    /// Where `/api/show` gave no maximum, a count that is far too low and stops at a power of two gives it away.
    pub(super) fn infer_max(&mut self, used: Tokens) {
        let power = used.input.saturating_sub(1).checked_next_power_of_two().unwrap_or_default();
        let is_at_power = (MODEL_CONTEXT_TOKENS_MIN..self.tokens).contains(&power) && power.abs_diff(used.input) <= 1;
        if self.max.is_none() && is_at_power && used.input < self.estimate / 2 {
            self.tokens = power.max(used.input);
            self.max = Some(self.tokens);
        }
    }

    /// False if it is as long as it can be.
    pub(super) fn grow(&mut self) -> bool {
        let longer = self.tokens.saturating_mul(2).min(self.max.unwrap_or(CONTEXT_TOKENS_MAX));
        std::mem::replace(&mut self.tokens, longer) < longer
    }

    pub(super) fn fit(&self, used: Tokens) -> Fit {
        // An old server drops whole messages, and then counts far less than a full context.
        let far_too_few = self.max.is_some_and(|max| self.estimate > max) && (1..self.least).contains(&used.input);
        if used.input > self.tokens {
            // A model in Ollama's cloud has a context of its own.
            Fit::Fits
        } else if used.input + 1 >= self.tokens || far_too_few {
            Fit::PromptCut
        } else if used.total() >= self.tokens {
            Fit::ReplyOverran
        } else {
            Fit::Fits
        }
    }
}

/// Tokenizers pack lower-case words and runs of one sign, and give most other characters a token each.
fn estimate(text: &str) -> u64 {
    let mut previous = '\0';
    let twelfths = text.chars().map(|c| match (std::mem::replace(&mut previous, c), c) {
        (_, '0'..='9') => 12,
        (previous, c) if previous == c && c.is_ascii() => 2,
        (_, 'a'..='z' | ' ') => 4,
        _ => 6 * c.len_utf8().max(2) as u64,
    });
    twelfths.sum::<u64>() / 12 + FRAME_TOKENS
}

/// Even a tokenizer that suits the language needs about a token for each word, and one for a few digits or signs.
fn low_estimate(text: &str) -> u64 {
    let is_letter = |c: char| c.is_ascii_alphabetic() || !c.is_ascii() && !c.is_whitespace();
    let mut previous = ' ';
    let parts = text.chars().map(|c| match (std::mem::replace(&mut previous, c), c) {
        (_, '0'..='9') => 6,
        (previous, c) if previous == c || c.is_whitespace() => 0,
        (previous, c) if is_letter(previous) && is_letter(c) => 1,
        (_, c) if is_letter(c) => 18,
        _ => 6,
    });
    parts.sum::<u64>() / 24
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counts_show_what_was_cut() {
        let fit = |estimate: u64, input, output| {
            Context { tokens: 8192, max: Some(8192), estimate, least: estimate / 3 }.fit(Tokens { input, output })
        };
        assert_eq!(fit(9000, 7000, 100), Fit::Fits);
        assert_eq!(fit(9000, 8191, 100), Fit::PromptCut);
        assert_eq!(fit(9000, 8000, 192), Fit::ReplyOverran);
        assert_eq!(fit(30_000, 2000, 100), Fit::PromptCut);
        assert_eq!(fit(30_000, 20_000, 100), Fit::Fits);
        assert_eq!(fit(7000, 5, 100), Fit::Fits);
    }
}

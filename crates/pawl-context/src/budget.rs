//! What text costs, and how much may be spent.

use std::collections::HashSet;

use crate::Request;
use crate::limits::PACK_BYTES_DEFAULT;

/// A byte-pair encoding whose table is built in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Tokenizer {
    /// GPT-4o and later OpenAI models
    #[default]
    #[value(name = "o200k_base")]
    O200kBase,
    /// GPT-4 and GPT-3.5
    #[value(name = "cl100k_base")]
    Cl100kBase,
}

impl Tokenizer {
    /// The tokens in `text`, with special tokens read as plain text. `None` if the tokenizer gives up on it.
    pub(crate) fn count(self, text: &str) -> Option<usize> {
        let encoding = match self {
            Self::O200kBase => tiktoken_rs::o200k_base_singleton(),
            Self::Cl100kBase => tiktoken_rs::cl100k_base_singleton(),
        };
        encoding.count(text, &HashSet::new()).ok()
    }
}

/// The room that is left. `None` is no limit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    bytes: Option<usize>,
    tokens: Option<usize>,
    tokenizer: Tokenizer,
}

impl Budget {
    pub(crate) fn of(request: &Request) -> Self {
        let default = request.tokens_max.is_none().then_some(PACK_BYTES_DEFAULT);
        Self { bytes: request.bytes_max.or(default), tokens: request.tokens_max, tokenizer: request.tokenizer }
    }

    /// What is left after `text`, if it fits.
    pub(crate) fn after(self, text: &str) -> Option<Self> {
        let mut left = self;
        if let Some(bytes) = &mut left.bytes {
            *bytes = bytes.checked_sub(text.len())?;
        }
        if let Some(tokens) = &mut left.tokens {
            *tokens = tokens.checked_sub(self.tokenizer.count(text)?)?;
        }
        Some(left)
    }

    /// With what `text` took given back.
    pub(crate) fn with(self, text: &str) -> Self {
        let tokens = self.tokens.map(|tokens| tokens + self.tokenizer.count(text).unwrap_or_default());
        Self { bytes: self.bytes.map(|bytes| bytes + text.len()), tokens, ..self }
    }

    pub(crate) fn fits(self, text: &str) -> bool {
        self.after(text).is_some()
    }

    /// One of `parts` equal shares.
    pub(crate) fn share(self, parts: usize) -> Self {
        Self { bytes: self.bytes.map(|bytes| bytes / parts), tokens: self.tokens.map(|tokens| tokens / parts), ..self }
    }

    /// What is left after setting `other` aside.
    pub(crate) fn less(self, other: Self) -> Self {
        let less = |own: Option<usize>, other: Option<usize>| Some(own?.saturating_sub(other?));
        Self { bytes: less(self.bytes, other.bytes), tokens: less(self.tokens, other.tokens), ..self }
    }

    /// The tokens in `text`, if tokens are what is limited.
    pub(crate) fn tokens_in(self, text: &str) -> Option<usize> {
        self.tokens.and_then(|_| self.tokenizer.count(text))
    }
}

//! How large a case's source, question and pack are, in each unit.

use std::ops::Add;

use serde::Serialize;

use super::fraction::Fraction;
use crate::Tokenizer;

#[derive(Debug, Clone, Copy, Serialize)]
pub(super) struct Sizes {
    /// Whether the unit is some model's token.
    model_tokens: bool,
    pack: usize,
    pack_to_source: Fraction,
    question: usize,
    source: usize,
}

pub(super) struct Texts<'a> {
    pub(super) source: &'a str,
    pub(super) question: &'a str,
    pub(super) pack: &'a str,
}

impl Sizes {
    pub(super) fn new(model_tokens: bool, source: usize, question: usize, pack: usize) -> Self {
        Self { model_tokens, pack, pack_to_source: Fraction::new(pack, source), question, source }
    }
}

impl Add for Sizes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(
            other.model_tokens,
            self.source + other.source,
            self.question + other.question,
            self.pack + other.pack,
        )
    }
}

impl Texts<'_> {
    pub(super) fn bytes(&self) -> Sizes {
        Sizes::new(false, self.source.len(), self.question.len(), self.pack.len())
    }

    pub(super) fn lexical_units(&self) -> Sizes {
        Sizes::new(false, lexical_units(self.source), lexical_units(self.question), lexical_units(self.pack))
    }

    pub(super) fn tokens(&self, tokenizer: Tokenizer) -> Result<Sizes, String> {
        let count =
            |text| tokenizer.count(text).ok_or("the tokenizer gave up on this case; shorten its longest run of spaces");
        Ok(Sizes::new(true, count(self.source)?, count(self.question)?, count(self.pack)?))
    }
}

/// Counts longest runs of ASCII letters, digits and underscores, and other characters that are not white space.
fn lexical_units(text: &str) -> usize {
    let (mut units, mut in_run) = (0, false);
    for character in text.chars() {
        let is_run = character.is_ascii_alphanumeric() || character == '_';
        units += usize::from(if is_run { !in_run } else { !character.is_whitespace() });
        in_run = is_run;
    }
    units
}

#[cfg(test)]
mod tests {
    use super::lexical_units;

    #[test]
    fn runs_and_single_characters() {
        for (text, units) in [("", 0), (" \t\r\n\u{a0}\u{3000}", 0), ("a_1 += b.c();", 9), ("naïve", 3), ("日本🦀", 3)]
        {
            assert_eq!(lexical_units(text), units, "{text}");
        }
    }
}

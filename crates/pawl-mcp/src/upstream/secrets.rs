//! Keeps configured secrets out of what Pawl says about a server, and out of what the server prints.

use pawl_core::MASK;
use pawl_core::limits::MASKED_ENV_BYTES_MIN;

use crate::wire::object::quote;

/// The longest first, so that one that holds another is masked whole.
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn new(values: Vec<String>) -> Self {
        // Output is masked a line at a time, and servers often log in JSON.
        let lines = values.iter().flat_map(|value| value.lines()).map(str::trim);
        let mut spellings: Vec<String> = lines
            .filter(|line| line.len() >= MASKED_ENV_BYTES_MIN)
            .flat_map(|line| {
                let quoted = quote(line);
                [line.to_string(), quoted[1..quoted.len() - 1].to_string()]
            })
            .collect();
        spellings.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        spellings.dedup();
        Self(spellings)
    }

    pub(super) fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text: String, secret| text.replace(secret, MASK))
    }

    /// Masks text that was cut short, perhaps in the middle of a secret.
    pub(super) fn mask_cut(&self, text: &str) -> String {
        let mut text = self.mask(text.trim_end_matches(char::REPLACEMENT_CHARACTER));
        let start =
            |secret: &String| (1..secret.len()).rev().find(|&n| secret.get(..n).is_some_and(|s| text.ends_with(s)));
        let length = text.len() - self.0.iter().filter_map(start).max().unwrap_or(0);
        text.truncate(length);
        text + "…"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_masked() {
        let secrets = Secrets::new(["hunter", "hunter2\"x", "first line\nsecond line", "1"].map(String::from).into());
        assert_eq!(
            secrets.mask(r#"1 hunter2"x hunter2\"x hunter second line"#),
            "1 [secret] [secret] [secret] [secret]"
        );
        assert_eq!(secrets.mask_cut("hunter and seco"), "[secret] and …");
    }
}

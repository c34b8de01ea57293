//! What a token whose signature is good says of its holder.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::limits::{LABEL_BYTES_MAX, SUBJECT_BYTES_MAX};

#[derive(Clone, Deserialize)]
pub(super) struct Claims(Map<String, Value>);

impl Claims {
    /// The claim of that name, which may be a URL. Failing that, the name is a path, as in `realm_access.roles`.
    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        let mut path = name.split('.');
        self.0.get(name).or_else(|| path.next().and_then(|first| path.try_fold(self.0.get(first)?, Value::get)))
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    fn name(&self, claim: &str, bytes_max: usize) -> Option<&str> {
        self.text(claim).filter(|text| (1..=bytes_max).contains(&text.len()) && !text.contains(pawl_text::is_control))
    }

    pub(super) fn subject(&self) -> Option<&str> {
        self.name("sub", SUBJECT_BYTES_MAX)
    }

    /// An address that the provider has not checked could be anybody's.
    pub(super) fn label(&self, claim: &str) -> Option<&str> {
        let is_unchecked =
            claim == "email" && self.get("email_verified").is_some_and(|it| it == false || it == "false");
        self.name(claim, LABEL_BYTES_MAX).filter(|_| !is_unchecked)
    }

    /// Each claim is a list of names, or one name.
    pub(super) fn groups(&self, claims: &[String]) -> Vec<String> {
        let values = claims.iter().filter_map(|claim| self.get(claim));
        let each = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        each.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub(super) fn expires(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.get("exp")?.as_f64()?).ok()
    }

    /// Adds what it lacks, if `more` is about the same account.
    pub(super) fn fill_from(&mut self, more: Self) {
        if more.subject() == self.subject() {
            more.0.into_iter().for_each(|(name, value)| _ = self.0.entry(name).or_insert(value));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claims(value: Value) -> Claims {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn groups_are_found_by_name_or_by_path() {
        let claims = claims(json!({ "https://a.example/g": ["x", 1], "realm": { "roles": ["y"] }, "one": "z z" }));
        let names = ["https://a.example/g", "realm.roles", "one", "none.at.all"].map(String::from);
        assert_eq!(claims.groups(&names), ["x", "y", "z z"]);
    }

    #[test]
    fn a_name_that_is_too_long_is_not_taken() {
        for more in [0, 1] {
            let [subject, label] = [SUBJECT_BYTES_MAX, LABEL_BYTES_MAX].map(|bytes| "x".repeat(bytes + more));
            let claims = claims(json!({ "sub": subject, "email": label }));
            assert_eq!([claims.subject(), claims.label("email")].map(|it| it.is_some()), [more == 0; 2]);
        }
    }

    #[test]
    fn only_the_same_accounts_claims_are_added_and_none_is_replaced() {
        let mut own = claims(json!({ "sub": "a", "email": "first" }));
        own.fill_from(claims(json!({ "sub": "b", "other": "x" })));
        own.fill_from(claims(json!({ "sub": "a", "email": "second", "more": "y" })));
        assert_eq!(["email", "other", "more"].map(|name| own.text(name)), [Some("first"), None, Some("y")]);
    }
}

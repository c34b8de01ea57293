//! What a server's `WWW-Authenticate` asks for.

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use serde::{Deserialize, Serialize};

use crate::limits::SCOPES_MAX;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(in crate::upstream) struct Challenge {
    /// Where the server describes itself.
    pub metadata: Option<String>,
    pub scopes: Vec<String>,
    /// The token is good, and does not allow this.
    #[serde(skip)]
    pub lacks_scope: bool,
}

impl Challenge {
    pub(in crate::upstream) fn of(headers: &HeaderMap) -> Self {
        let (mut challenge, mut is_bearer) = (Self::default(), false);
        let lines = headers.get_all(WWW_AUTHENTICATE).into_iter().filter_map(|line| line.to_str().ok());
        for (name, value) in lines.flat_map(words) {
            match (name.to_ascii_lowercase().as_str(), value) {
                (scheme, None) => is_bearer = scheme == "bearer",
                _ if !is_bearer => {}
                ("resource_metadata", value) => challenge.metadata = value,
                ("scope", Some(scopes)) => add_scopes(&mut challenge.scopes, scopes.split_whitespace()),
                ("error", Some(error)) => challenge.lacks_scope = error == "insufficient_scope",
                _ => {}
            }
        }
        challenge
    }

    pub(super) fn absorb(&mut self, newer: &Self) {
        self.metadata = newer.metadata.clone().or(self.metadata.take());
        add_scopes(&mut self.scopes, &newer.scopes);
    }
}

pub(super) fn add_scopes(scopes: &mut Vec<String>, more: impl IntoIterator<Item = impl AsRef<str>>) {
    for scope in more {
        if scopes.len() < SCOPES_MAX && !scopes.iter().any(|known| known == scope.as_ref()) {
            scopes.push(scope.as_ref().to_owned());
        }
    }
}

/// Schemes, which have no value, and their parameters.
fn words(mut line: &str) -> Vec<(&str, Option<String>)> {
    let mut words = Vec::new();
    loop {
        line = line.trim_start_matches([' ', '\t', ',']);
        if line.is_empty() {
            return words;
        }
        let (name, rest) = line.split_at(line.find([' ', '\t', ',', '=']).unwrap_or(line.len()));
        let (value, rest) = rest.trim_start().strip_prefix('=').map_or((None, rest), |rest| {
            let (value, rest) = value(rest.trim_start());
            (Some(value), rest)
        });
        words.push((name, value));
        line = rest;
    }
}

fn value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([' ', ',']).unwrap_or(text.len()));
        return (value.into(), rest);
    };
    let (mut value, mut rest) = (String::new(), quoted.chars());
    while let Some(next) = rest.next().filter(|next| *next != '"') {
        value.extend(if next == '\\' { rest.next() } else { Some(next) });
    }
    (value, rest.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parameters_of_bearer_count() {
        for (line, metadata, scopes, lacks_scope) in [
            (r#"Bearer resource_metadata="https://a/m", scope="x y x""#, Some("https://a/m"), "x y", false),
            (r#"Basic scope="no", bearer Scope = x, error=insufficient_scope"#, None, "x", true),
            (r#"Bearer error_description="a \"scope=no\", b", scope="x", DPoP scope="no""#, None, "x", false),
            (r#"Negotiate abc==, Bearer scope="cut"#, None, "cut", false),
            ("= , ==", None, "", false),
        ] {
            let found = Challenge::of(&HeaderMap::from_iter([(WWW_AUTHENTICATE, line.parse().unwrap())]));
            assert_eq!(
                (found.metadata.as_deref(), &*found.scopes.join(" "), found.lacks_scope),
                (metadata, scopes, lacks_scope)
            );
        }
    }
}

//! Secrets that lie inside a longer value: a URL, a connection string, a command line, JSON.

use pawl_core::Json;

use super::names::Name;
use super::{is_secret_by_name, shapes};

/// Each secret in `text`. A recipient may echo a password without the URL that it came in.
pub fn secrets_inside(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    match Json::parse_lenient(text) {
        Ok(json @ (Json::Object(_) | Json::Array(_))) => in_json("", &json, &mut found),
        _ => in_text(text, &mut found),
    }
    found.retain(|secret| secret.contains(char::is_alphanumeric));
    found
}

fn in_json(name: &str, value: &Json, found: &mut Vec<String>) {
    match value {
        Json::Object(members) => members.iter().for_each(|(name, member)| in_json(name, member, found)),
        Json::Array(items) => items.iter().for_each(|item| in_json(name, item, found)),
        Json::String(_) | Json::Number(_) => {
            let text = value.to_text();
            in_text(&text, found);
            found.extend(is_secret_by_name(name, &text).then_some(text));
        }
        _ => {}
    }
}

fn in_text(text: &str, found: &mut Vec<String>) {
    if text.contains("PRIVATE KEY-----") {
        return found.push(text.to_owned());
    }
    // A name that stood alone, as `--token` and `Authorization:` do, labels the next word.
    let mut label = "";
    for word in text.split_whitespace() {
        if let Some((_, rest)) = word.split_once("://") {
            in_url(rest.trim_end_matches(['"', '\'']), word.contains("http"), found);
        }
        found.extend(password_without_scheme(word).map(String::from));
        for part in word.split([';', '&']).map(unquoted) {
            if ["bearer", "basic"].contains(&part.to_ascii_lowercase().as_str()) {
                label = "token";
                continue;
            }
            let (name, value) = match labelled(part) {
                Some(pair) => pair,
                None if part.starts_with('-') => (part, ""),
                None => (label, part),
            };
            label = if value.is_empty() { name } else { "" };
            if is_secret_by_name(name, value) || shapes::is_token(value) {
                found.push(value.to_owned());
            }
        }
    }
}

/// As in `ana:password@tcp(db)/shop`. Packages and images are named in the same way.
fn password_without_scheme(word: &str) -> Option<&str> {
    let (login, host) = word.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    let is_source = ["npm", "jsr", "github", "git", "mailto"].contains(&user) || host.starts_with("sha256:");
    (!is_source && !user.contains('/') && !password.starts_with("//")).then_some(password)
}

/// `rest` is what follows `://`.
fn in_url(rest: &str, is_http: bool, found: &mut Vec<String>) {
    let mut add = |secret: &str| {
        found.push(secret.to_owned());
        found.extend(percent_encoding::percent_decode_str(secret).decode_utf8().map(String::from));
    };
    // People leave `/`, `?` and `@` unescaped in a password.
    if let Some((user, _)) = rest.rsplit_once('@') {
        let has_port = |after: &str| after.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        match user.split_once(':') {
            Some((name, password)) if !(name.contains('/') || is_http && has_port(password)) => {
                add(password);
                if password.is_empty() || shapes::is_token(name) {
                    add(name);
                }
            }
            None if !user.contains('/') && (is_http || shapes::is_token(user)) => add(user),
            _ => {}
        }
    }
    let (place, query) = rest.split_once(['?', '#']).unwrap_or((rest, ""));
    place.split(['/', ':']).skip(1).filter(|part| !part.contains('@') && shapes::is_token(part)).for_each(&mut add);
    let is_webhook = |start: &str| start.contains("hook") && start.contains('/');
    // The last part of a webhook's address is its key, whatever it looks like.
    if let Some((_, key)) = place.trim_end_matches('/').rsplit_once('/').filter(|(start, _)| is_webhook(start)) {
        add(key);
    }
    for parameter in query.split(['&', '#']) {
        let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
        let name = Name::new(name);
        if !shapes::is_switch(value) && (name.is_secret() || !name.is_plain() || shapes::is_token(value)) {
            add(value);
        }
    }
}

/// The two sides of `--token=x`, `TOKEN=x` or `Authorization: x`.
pub(crate) fn labelled(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once(['=', ':'])?;
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.\"'".contains(c));
    // Base64 ends in `=`, and has no label.
    let is_padding = shapes::is_token(word) && value.bytes().all(|byte| byte == b'=');
    (is_name && !is_padding && !value.starts_with("//")).then(|| (unquoted(name), unquoted(value.trim_start())))
}

fn unquoted(text: &str) -> &str {
    text.trim_matches(['"', '\'', '{', '}', ','])
}

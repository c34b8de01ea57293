//! Tells secrets from other values, and moves them out of `pawl.toml`.
//!
//! A value in `env` or `headers` is a secret unless it is plainly not one. An argument or a URL is one only if it
//! looks it. Moving everything would be safe, but all that is moved is masked, paths in results too.

use std::collections::BTreeMap;

use super::placeholders::{Text, variable_name};

const SECRET_WORDS: [&str; 12] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASS",
    "PWD",
    "AUTH",
    "CREDENTIAL",
    "COOKIE",
    "SESSION",
    "SIGNATURE",
    "PRIVATE",
    "WEBHOOK",
];
/// Last words of the names of ordinary settings.
const PLAIN_ENDINGS: [&str; 26] = [
    "ACCEPT",
    "AGENT",
    "DIR",
    "DIRECTORY",
    "ENCODING",
    "ENV",
    "FILE",
    "FOLDER",
    "FORMAT",
    "HOME",
    "HOST",
    "LANG",
    "LEVEL",
    "LOCALE",
    "MODE",
    "MODEL",
    "PATH",
    "PORT",
    "PROFILE",
    "REGION",
    "ROOT",
    "TIMEOUT",
    "TIMEZONE",
    "TYPE",
    "TZ",
    "VERSION",
];
/// From this length on, a run of letters and digits is taken for a token.
const TOKEN_CHARS_MIN: usize = 20;

/// What will go into the env file.
#[derive(Default)]
pub(super) struct Secrets {
    pub values: BTreeMap<String, String>,
}

impl Secrets {
    /// A value of `env` or `headers`.
    pub(super) fn setting(&mut self, server: &str, name: &str, value: &Text) -> Text {
        match value.plain() {
            Some(text) if !is_ordinary(name, text) => self.keep_after(scheme_end(text), text, server, name),
            _ => value.clone(),
        }
    }

    pub(super) fn url(&mut self, server: &str, url: &Text) -> Text {
        match url.plain() {
            Some(text) if is_secret_url(text) => self.keep_after(0, text, server, "URL"),
            _ => url.clone(),
        }
    }

    pub(super) fn words(&mut self, server: &str, words: &[Text]) -> Vec<Text> {
        let previous = std::iter::once(None).chain(words.iter().map(Text::plain));
        let moved = words.iter().zip(previous).map(|(word, previous)| {
            let secret =
                word.plain().zip(previous).and_then(|(text, previous)| Some((text, secret_in(text, previous)?)));
            secret.map_or_else(|| word.clone(), |(text, (start, name))| self.keep_after(start, text, server, name))
        });
        moved.collect()
    }

    /// Replaces the text from `start` on with a variable. Its name begins with the server's, since the environment
    /// wins over the env file, and a shell may well have an `API_KEY` of its own.
    fn keep_after(&mut self, start: usize, text: &str, server: &str, name: &str) -> Text {
        let (shown, secret) = text.split_at(start);
        let (server, name) = (variable_name(server), variable_name(name));
        let stem =
            if name.starts_with(&format!("{server}_")) { name } else { variable_name(&format!("{server}_{name}")) };
        let taken = |name: &str| {
            let held = self.values.get(name).cloned().or_else(|| std::env::var(name).ok());
            held.is_some_and(|held| held != secret)
        };
        let name = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}_{n}") }).find(|name| !taken(name));
        let name = name.unwrap_or_default();
        self.values.insert(name.clone(), secret.to_owned());
        Text::Variables(format!("{}${{{name}}}", Text::Plain(shown.to_owned()).written()))
    }
}

/// Where the secret in an argument starts, and what to call it.
fn secret_in<'a>(word: &'a str, previous: &'a str) -> Option<(usize, &'a str)> {
    if word.contains("${") {
        return None;
    }
    // `--token=x`, `TOKEN=x` for docker, and `Authorization: Bearer x` for a proxy.
    let labelled = word.split_once(['=', ':']).filter(|(name, value)| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) && !value.starts_with("//")
    });
    match labelled {
        Some((name, value)) if is_secret_value(name, value.trim_start()) => {
            let value = value.trim_start();
            Some((word.len() - value.len() + scheme_end(value), name))
        }
        _ if previous.starts_with('-') && !previous.contains('=') && !word.starts_with('-') => {
            is_secret_value(previous, word).then_some((0, previous))
        }
        _ => is_secret_value("", word).then_some((0, if word.contains("://") { "URL" } else { "ARGUMENT" })),
    }
}

fn is_secret_value(name: &str, value: &str) -> bool {
    // JSON settings, or a connection string such as `host=db password=x`.
    let holds_one = (value.starts_with('{') || value.contains('=')) && !value.contains("://") && names_secret(value);
    (names_secret(name) && !is_ordinary(name, value)) || is_secret_url(value) || is_token(value) || holds_one
}

fn is_ordinary(name: &str, value: &str) -> bool {
    let name = variable_name(name);
    let plain_ending = name.rsplit('_').next().is_some_and(|last| PLAIN_ENDINGS.contains(&last));
    let is_path = ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start));
    if value.is_empty() || ["true", "false", "0", "1"].contains(&value.to_ascii_lowercase().as_str()) {
        true
    } else if value.contains("://") {
        !is_secret_url(value) && !names_secret(&name)
    } else if names_secret(&name) {
        // A key in base64 can begin with a slash.
        is_path && (plain_ending || std::path::Path::new(value).exists())
    } else {
        is_path || value.parse::<u16>().is_ok() || (plain_ending && !is_token(value))
    }
}

fn names_secret(name: &str) -> bool {
    let name = variable_name(name);
    SECRET_WORDS.iter().any(|word| name.contains(word)) || name.split('_').any(|word| word == "PAT" || word == "DSN")
}

fn is_secret_url(text: &str) -> bool {
    let Some((_, rest)) = text.split_once("://") else { return false };
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    rest.contains('?')
        || host.contains('@')
        || (host.contains(':') && path.contains('@'))
        || path.split('/').any(is_token)
}

fn is_token(text: &str) -> bool {
    // A package's name is long too, but its words are short.
    let is_random = |part: &str| part.contains(|c: char| c.is_ascii_digit()) && part.len() >= 8;
    text.len() >= TOKEN_CHARS_MIN
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+.".contains(c))
        && !text.starts_with('-')
        && text.split(['-', '_', '.', '=']).any(is_random)
}

/// The length of `Bearer ` and the like, which stays behind so that the token is masked on its own too.
fn scheme_end(value: &str) -> usize {
    let scheme = value.split_once(' ').map(|(scheme, _)| scheme);
    let known = |scheme: &&str| ["bearer", "basic", "token"].contains(&scheme.to_ascii_lowercase().as_str());
    scheme.filter(known).map_or(0, |scheme| scheme.len() + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_secret_unless_they_plainly_are_not() {
        for (name, value, written) in [
            ("API_KEY", "abc", "${S_API_KEY}"),
            ("S_PIN", "hunter2", "${S_PIN}"),
            ("Authorization", "Bearer abc", "Bearer ${S_AUTHORIZATION}"),
            ("AWS_SECRET_ACCESS_KEY", "/k3y+looks/like/a/path", "${S_AWS_SECRET_ACCESS_KEY}"),
            ("DATABASE_URL", "postgres://ana:pw@db/shop", "${S_DATABASE_URL}"),
            ("BASE_URL", "https://example.com/v1", "https://example.com/v1"),
            ("MEMORY_FILE_PATH", "/data/memory.jsonl", "/data/memory.jsonl"),
            ("KEY_FILE", "/keys/a.json", "/keys/a.json"),
            ("LOG_LEVEL", "warning", "warning"),
            ("USE_AUTH", "true", "true"),
        ] {
            assert_eq!(Secrets::default().setting("s", name, &Text::Plain(value.into())).written(), written);
        }
    }

    #[test]
    fn arguments_are_secret_if_they_look_it() {
        for (line, written) in [
            ("npx -y @scope/server-filesystem@2025.1.14 /data mcp-server-sqlite-npx==0.6.2", None),
            ("docker run -e GITHUB_TOKEN --key-file /a.pem --no-auth --port 8080 https://example.com/mcp", None),
            ("x --api-key abc", Some("x --api-key ${S_API_KEY}")),
            ("x --token=abc -e DB_PASSWORD=pw", Some("x --token=${S_TOKEN} -e DB_PASSWORD=${S_DB_PASSWORD}")),
            ("x postgresql://ana:pw@db/shop", Some("x ${S_URL}")),
            ("x --header 'Authorization: Bearer abc'", Some("x --header Authorization: Bearer ${S_AUTHORIZATION}")),
            ("x --config '{\"apiKey\":\"abc\"}'", Some("x --config ${S_CONFIG}")),
            ("x sk-a1b2c3d4e5f6a7b8c9d0e1", Some("x ${S_ARGUMENT}")),
        ] {
            let words: Vec<_> = shlex::split(line).unwrap().into_iter().map(Text::Plain).collect();
            let moved: Vec<_> = Secrets::default().words("s", &words).iter().map(Text::written).collect();
            assert_eq!(moved.join(" "), written.unwrap_or(line));
        }
    }

    #[test]
    fn two_secrets_never_share_a_name() {
        let mut secrets = Secrets::default();
        let mut moved = |server, value: &str| secrets.setting(server, "TOKEN", &Text::Plain(value.into())).written();
        assert_eq!(
            [moved("a-b", "one"), moved("a_b", "two"), moved("a b", "one")],
            ["${A_B_TOKEN}", "${A_B_TOKEN_2}", "${A_B_TOKEN}"]
        );
    }
}

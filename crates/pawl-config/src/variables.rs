//! `${NAME}`: the environment, then the env file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use pawl_core::did_you_mean;

use crate::document::Node;
use crate::error::{ConfigError, Result};
use crate::limits::SETTINGS_BYTES_MAX;
use crate::secrecy::{Place, is_secret, is_worth_masking, labelled, names_secret, secrets_inside};
use crate::{env_file, text};

/// Where values come from.
pub(crate) struct Variables {
    file: Option<PathBuf>,
    values: BTreeMap<String, String>,
    /// Why the env file gave nothing. Whoever only lists or denies need not be able to read it.
    unread: Option<&'static str>,
}

impl Variables {
    pub(crate) fn read(file: Option<PathBuf>) -> Result<Self> {
        let (mut values, mut unread) = (BTreeMap::new(), None);
        if let Some(path) = &file {
            match std::fs::File::open(path).map_err(|error| error.kind()) {
                Err(std::io::ErrorKind::NotFound) => unread = Some("does not exist"),
                Err(std::io::ErrorKind::PermissionDenied) => unread = Some("this user may not read"),
                _ => values = env_file::parse(path, &text::read(path, SETTINGS_BYTES_MAX)?)?,
            }
        }
        Ok(Self { file, values, unread })
    }

    /// As if an env file held `values`.
    pub(crate) fn given(file: PathBuf, values: BTreeMap<String, String>) -> Self {
        Self { file: Some(file), values, unread: None }
    }

    pub(crate) fn file(&self) -> Option<&PathBuf> {
        self.file.as_ref()
    }

    pub(crate) fn unread(&self) -> Option<&str> {
        self.unread
    }

    /// A variable that is empty in the environment yields to the env file: clients pass on unset ones that way.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        match std::env::var(name) {
            Ok(value) if !value.is_empty() => Some(value),
            empty => self.values.get(name).cloned().or(empty.ok()),
        }
    }

    fn missing(&self, name: &str) -> String {
        match (&self.file, self.unread) {
            (None, _) => format!("${{{name}}} is not set. Set it, or put it in a file that `env_file` names."),
            (Some(file), Some(why)) => {
                format!("${{{name}}} is not set. Set it, or put it in {}, which {why}.", file.display())
            }
            (Some(file), None) => {
                let hint = did_you_mean(name, self.values.keys().map(String::as_str));
                format!("${{{name}}} is not set. Set it, or put it in {}.{hint}", file.display())
            }
        }
    }
}

pub(crate) fn is_http(url: &str) -> bool {
    url.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].contains(&scheme.to_ascii_lowercase().as_str()))
}

/// Whether nobody on the network can read or change what is sent to `url`.
pub(crate) fn is_private(url: &str) -> bool {
    let is_port = |rest: &str| rest.strip_prefix(':').map_or(rest.is_empty(), |port| port.parse::<u16>().is_ok());
    let authority = url.strip_prefix("http://").and_then(|rest| rest.split('/').next()).unwrap_or_default();
    url.strip_prefix("https://").is_some_and(|rest| !rest.is_empty())
        || ["localhost", "127.0.0.1", "[::1]"].iter().filter_map(|host| authority.strip_prefix(host)).any(is_port)
}

/// A part of a text that may name variables.
enum Piece<'a> {
    Text(&'a str),
    Variable { name: &'a str, default: Option<&'a str> },
}

/// Splits at `${NAME}` and `${NAME:-default}`. `$${` stands for `${`.
fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, &'static str> {
    const MALFORMED: &str = "A variable is written ${NAME}, in letters, digits and `_`. For `${` itself, write `$${`.";
    let mut pieces = Vec::new();
    while let Some((before, inside)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            pieces.extend([Piece::Text(before), Piece::Text("${")]);
            text = inside;
            continue;
        }
        let (inside, after) = inside.split_once('}').ok_or(MALFORMED)?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if !env_file::is_name(name) {
            return Err(MALFORMED);
        }
        pieces.extend([Piece::Text(before), Piece::Variable { name, default }]);
        text = after;
    }
    pieces.push(Piece::Text(text));
    Ok(pieces)
}

/// The place of a variable that follows `before` in a setting. A plain name for the whole says nothing of a part.
fn place_after<'a>(before: &'a str, whole: Place<'a>) -> Place<'a> {
    match whole {
        Place::Setting(name) if !before.is_empty() && !names_secret(name) => {
            let last_word = before.trim_end().rsplit([' ', '?', '&', ';']).next().unwrap_or_default();
            Place::Setting(labelled(last_word).filter(|(_, value)| value.is_empty()).map_or("", |(label, _)| label))
        }
        other => other,
    }
}

/// Fills in variables, and remembers the secrets among their values, for masking, and the ones that were missing.
pub(crate) struct Resolver<'a> {
    variables: &'a Variables,
    pub(crate) values: BTreeSet<String>,
    pub(crate) missing: Vec<ConfigError>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(variables: &'a Variables) -> Self {
        Self { variables, values: BTreeSet::new(), missing: Vec::new() }
    }

    /// A string with its variables filled in. One that is missing is noted, and left empty.
    pub(crate) fn text(&mut self, node: Node<'_>) -> Result<String> {
        self.text_at(node, Place::Setting(node.key()))
    }

    /// As [`Self::text`], where `place` says more than the key does of what is secret.
    pub(crate) fn text_at(&mut self, node: Node<'_>, place: Place<'_>) -> Result<String> {
        self.fill(node, &node.parse::<String>()?, place)
    }

    /// As [`Self::text`], for a setting that may not be empty.
    pub(crate) fn filled(&mut self, node: Node<'_>) -> Result<String> {
        let (missing, text) = (self.missing.len(), self.text(node)?);
        if text.trim().is_empty() && self.missing.len() == missing {
            return Err(node.error(format!("`{}` is empty. Give it a value, or remove it.", node.key())));
        }
        Ok(text)
    }

    /// As [`Self::filled`], for a setting that is never a secret, so that its value is masked nowhere.
    pub(crate) fn public(&mut self, node: Node<'_>) -> Result<String> {
        let mut apart = Resolver::new(self.variables);
        let text = apart.filled(node)?;
        self.missing.extend(apart.missing);
        Ok(text)
    }

    /// Notes that the value of `node` cannot be used, unless that is only because a variable has been missed since
    /// there were `missing`. One that is written out is an error at once.
    pub(crate) fn reject(&mut self, node: Node<'_>, missing: usize, why: &str) -> Result<()> {
        if node.as_str().is_some_and(|written| !written.contains("${")) {
            return Err(node.error(why));
        } else if self.missing.len() == missing {
            self.missing.push(node.error(why));
        }
        Ok(())
    }

    /// Fills in `source`, which is written at `node`.
    pub(crate) fn fill(&mut self, node: Node<'_>, source: &str, place: Place<'_>) -> Result<String> {
        let (mut out, mut read) = (String::new(), Vec::new());
        for piece in pieces(source).map_err(|why| node.error(why))? {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Variable { name, default } => {
                    let Some(value) = self.value(node, name, default.is_some()) else {
                        out.push_str(default.unwrap_or_default());
                        continue;
                    };
                    let place = place_after(&out, place);
                    if is_secret(place, name, &value) {
                        self.remember(secrets_inside(&value), &[], &value);
                        self.remember([value.clone()], &[name, place.name()], "");
                    }
                    out.push_str(&value);
                    read.push(value);
                }
            }
        }
        // Whatever its name, a variable is a secret where it stands for the password of a URL.
        if !read.is_empty() {
            let inside = secrets_inside(&out);
            read.retain(|value| inside.iter().any(|it| it.contains(value.as_str())));
            self.remember(read.into_iter().chain(inside), &[], &out);
        }
        Ok(out)
    }

    fn remember(&mut self, secrets: impl IntoIterator<Item = String>, names: &[&str], text: &str) {
        self.values.extend(secrets.into_iter().filter(|secret| is_worth_masking(secret, names, text)));
    }

    /// As [`Self::text`], for a URL. One that a variable spoils is noted like a missing variable.
    pub(crate) fn url(&mut self, node: Node<'_>) -> Result<String> {
        let (missing, url) = (self.missing.len(), self.text(node)?);
        if self.missing.len() == missing && !is_http(&url) {
            let error = node.error("`url` must begin with https:// or http://.");
            if node.as_str() == Some(&url) {
                return Err(error);
            }
            self.missing.push(error);
        }
        Ok(url)
    }

    /// The value of a variable that `node` names. `None` if its default applies, or it is missing.
    fn value(&mut self, node: Node<'_>, name: &str, has_default: bool) -> Option<String> {
        let value = self.variables.get(name).filter(|value| !value.is_empty() || !has_default);
        if value.is_none() && !has_default {
            self.missing.push(node.error(self.variables.missing(name)));
        }
        value
    }

    /// The table of strings under `key`, such as `env` or `headers`, sorted by name.
    pub(crate) fn table<'n>(&mut self, parent: Node<'n>, key: &str) -> Result<Vec<(String, String)>> {
        let place =
            |entry: Node<'n>| if key == "headers" { Place::Header(entry.key()) } else { Place::Setting(entry.key()) };
        let pairs = parent
            .entries_of(key)?
            .into_iter()
            .map(|entry| Ok((entry.key().to_owned(), self.text_at(entry, place(entry))?)));
        Ok(pairs.collect::<Result<BTreeMap<_, _>>>()?.into_iter().collect())
    }

    /// Fails if a variable was missing.
    pub(crate) fn complete(&self) -> Result<()> {
        self.missing.first().cloned().map_or(Ok(()), Err)
    }
}

//! TOML that remembers where each value stood, so that any later finding can give its line.

mod wording;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use pawl_core::{Json, Number};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

pub(crate) use self::wording::{pasted, sentence};
use crate::error::{ConfigError, Result};
use crate::limits::SETTINGS_BYTES_MAX;
use crate::text;

type Root<'a> = Spanned<DeValue<'a>>;

self_cell::self_cell! {
    struct Tree {
        owner: String,
        #[covariant]
        dependent: Root,
    }
}

/// A parsed TOML file.
pub struct Document {
    path: PathBuf,
    tree: Tree,
    /// Where each line but the first starts.
    line_starts: Vec<usize>,
}

impl Document {
    /// Reads a file, which may have a byte order mark and CRLF.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, text::read(path, SETTINGS_BYTES_MAX)?)
    }

    /// Parses `text`, which errors say is from `path`.
    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        let tree = Tree::try_new(text, |text| match DeTable::parse(text) {
            Ok(table) => Ok(Spanned::new(table.span(), DeValue::Table(table.into_inner()))),
            Err(error) => {
                let at = error.span().map_or(0, |span| span.start);
                let why = wording::malformed(error.message(), text, at);
                Err(ConfigError::new(path, why).on_line(text::line_at(text, at)))
            }
        })?;
        Ok(Self { path: path.to_owned(), tree, line_starts })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's text, without a byte order mark and with LF for every line end.
    pub fn text(&self) -> &str {
        self.tree.borrow_owner()
    }

    /// The top-level table.
    pub fn root(&self) -> Node<'_> {
        Node { document: self, key: "", value: self.tree.borrow_dependent() }
    }

    fn error(&self, at: usize, message: impl Display) -> ConfigError {
        ConfigError::new(&self.path, message).on_line(1 + self.line_starts.partition_point(|start| *start <= at))
    }
}

/// One value of a [`Document`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Node<'a> {
    /// The key that it is set under; for an item of a list, the list's.
    pub fn key(self) -> &'a str {
        self.key
    }

    /// Where it starts in the text.
    pub(crate) fn start(self) -> usize {
        self.value.span().start
    }

    /// An error on its line.
    pub fn error(self, message: impl Display) -> ConfigError {
        self.document.error(self.value.span().start, message)
    }

    /// Itself, if it is a table with no key but these. The error names the nearest.
    pub fn only(self, known: &[&str]) -> Result<Self> {
        match self.entries()?.into_iter().find(|entry| !known.contains(&entry.key)) {
            Some(entry) => Err(entry.error(wording::unknown_key(entry.key, known))),
            None => Ok(self),
        }
    }

    /// The value under a key of this table.
    pub fn get(self, key: &str) -> Option<Self> {
        let (key, value) = self.value.get_ref().as_table()?.get_key_value(key)?;
        Some(Self { key: key.get_ref(), value, ..self })
    }

    /// The value under a key that must be set.
    pub fn need(self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.error(wording::missing_key(key, self.key)))
    }

    /// The value under a key as a `T`, if it is set.
    pub fn optional<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        self.get(key).map(Self::parse).transpose()
    }

    /// The value under a key as a `T`.
    pub fn required<T: DeserializeOwned>(self, key: &str) -> Result<T> {
        self.need(key)?.parse()
    }

    /// The value as a `T`. An error has the line of the innermost value at fault.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        T::deserialize(ValueDeserializer::from(self.value.clone())).map_err(|error| {
            let at = error.span().unwrap_or(self.value.span()).start;
            let inner = self.starting_at(at).unwrap_or(self);
            let hint = inner.as_str().filter(|_| error.message().contains("CEL")).and_then(pasted).unwrap_or_default();
            self.document.error(at, wording::wrong_value(error.message(), inner.key, inner.kind()) + &hint)
        })
    }

    /// The value as JSON, with exact numbers and members in the order written. A date becomes a string.
    pub fn json(self) -> Result<Json> {
        Ok(match self.value.get_ref() {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(flag) => Json::Bool(*flag),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Integer(_) => Json::Number(Number::from_integer(self.parse::<i128>()?)),
            DeValue::Float(written) => {
                let exact = Number::from_decimal(written.as_str());
                let exact = exact.ok_or_else(|| self.error(format!("`{}` must be finite.", self.key)))?;
                // A float's spelling, as in `1.0`, is part of what proposals and runs are bound to.
                Json::Number(Number::from_f64(exact.rounded()).filter(|float| *float == exact).unwrap_or(exact))
            }
            DeValue::Array(_) => Json::Array(self.children().into_iter().map(Self::json).collect::<Result<_>>()?),
            DeValue::Table(_) => {
                let members = self.children().into_iter().map(|entry| Ok((entry.key.to_owned(), entry.json()?)));
                Json::Object(members.collect::<Result<_>>()?)
            }
        })
    }

    pub fn as_str(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn is_list(self) -> bool {
        self.value.get_ref().is_array()
    }

    /// A table's values, in the order written.
    pub fn entries(self) -> Result<Vec<Self>> {
        if self.value.get_ref().is_table() {
            return Ok(self.children());
        }
        Err(self.error(format!("`{}` must be a table, not {}.", self.key, self.kind())))
    }

    /// A list's items.
    pub fn items(self) -> Result<Vec<Self>> {
        let key = self.key;
        match self.value.get_ref() {
            DeValue::Array(_) => Ok(self.children()),
            DeValue::Table(_) => {
                Err(self.error(format!("`{key}` must be a list. Head each one [[{key}]], with two brackets.")))
            }
            _ => Err(self.error(format!("`{key}` must be a list, not {}.", self.kind()))),
        }
    }

    /// The values of the table under a key; none if it is not set.
    pub fn entries_of(self, key: &str) -> Result<Vec<Self>> {
        self.get(key).map_or(Ok(Vec::new()), Self::entries)
    }

    /// The items of the list under a key; none if it is not set.
    pub fn items_of(self, key: &str) -> Result<Vec<Self>> {
        self.get(key).map_or(Ok(Vec::new()), Self::items)
    }

    /// A list's items or a table's values; none for any other value.
    pub(crate) fn children(self) -> Vec<Self> {
        match self.value.get_ref() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            DeValue::Table(table) => {
                let mut entries: Vec<_> = table.iter().collect();
                entries.sort_by_key(|(key, _)| key.span().start);
                entries.into_iter().map(|(key, value)| Self { key: key.get_ref(), value, ..self }).collect()
            }
            _ => Vec::new(),
        }
    }

    fn starting_at(self, at: usize) -> Option<Self> {
        let inner = self.children().into_iter().find_map(|child| child.starting_at(at));
        inner.or((self.value.span().start == at).then_some(self))
    }

    fn kind(self) -> &'static str {
        match self.value.get_ref() {
            DeValue::String(_) => "a string",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        }
    }
}

//! Where an argument goes in a request, and how it is spelt there.

use pawl_core::Json;

use super::document::{is_set, text};
use super::schema::set;
use crate::http::escape::{self, Pair, encode};
use crate::setting::scalar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

#[derive(Clone, Copy)]
enum Style {
    /// Items in one value, with this between them.
    Joined(&'static str),
    /// A pair for each item or member.
    Exploded,
    /// `name[key]=value`.
    Deep,
    JsonText,
}

pub(super) struct Parameter {
    /// The tool's name for it, which differs only if two parameters share a name.
    pub(super) argument: String,
    pub(super) name: String,
    pub(super) location: Location,
    pub(super) required: bool,
    style: Style,
}

impl Parameter {
    pub(super) fn read(object: &Json) -> Result<Self, String> {
        let name = text(object, "name").ok_or("a parameter has no `name`")?.to_owned();
        let location = match text(object, "in") {
            Some("path") => Location::Path,
            Some("query") => Location::Query,
            Some("header") => Location::Header,
            Some("cookie") => Location::Cookie,
            _ => return Err(format!("the parameter `{name}` is not `in` the path, query, header or cookie")),
        };
        let in_query = location == Location::Query;
        let implied = if in_query || location == Location::Cookie { "form" } else { "simple" };
        let style = text(object, "style").unwrap_or(implied);
        let explodes = object.get("explode").map_or(style == "form", |_| is_set(object, "explode"));
        let media = object.get("content").and_then(|content| content.members().first());
        let style = match style {
            _ if media.is_some_and(|(kind, _)| escape::is_json(kind)) => Style::JsonText,
            "form" | "spaceDelimited" | "pipeDelimited" if in_query && explodes => Style::Exploded,
            "form" | "simple" => Style::Joined(","),
            "spaceDelimited" if in_query => Style::Joined("%20"),
            "pipeDelimited" if in_query => Style::Joined("%7C"),
            "deepObject" if in_query => Style::Deep,
            other => return Err(format!("the parameter `{name}` has the style `{other}`, which Pawl cannot write")),
        };
        let required = location == Location::Path || is_set(object, "required");
        Ok(Self { argument: name.clone(), name, location, required, style })
    }

    /// A field of a form, whose `encoding` has a query parameter's words.
    pub(super) fn of_form(name: &str, encoding: &Json) -> Result<Self, String> {
        let mut object = encoding.clone();
        set(&mut object, "name", name.into());
        set(&mut object, "in", "query".into());
        let mut parameter = Self::read(&object)?;
        if text(encoding, "contentType").is_some_and(escape::is_json) && encoding.get("style").is_none() {
            parameter.style = Style::JsonText;
        }
        Ok(parameter)
    }

    /// Whether `value`'s own keys would become names beside those of other parameters.
    pub(super) fn spreads(&self, value: &Json) -> bool {
        matches!((self.style, value), (Style::Exploded, Json::Object(_)))
    }

    /// The texts that make up its value, not yet escaped.
    pub(super) fn items(&self, value: &Json) -> Result<Vec<String>, String> {
        let items = match (self.style, value) {
            (Style::JsonText, _) => Ok(vec![value.to_string()]),
            (_, Json::Array(items)) => items.iter().map(scalar).collect(),
            (_, Json::Object(members)) if self.location == Location::Query => {
                members.iter().flat_map(|(key, value)| [Ok(key.clone()), scalar(value)]).collect()
            }
            _ => scalar(value).map(|text| vec![text]),
        };
        let items: Vec<_> = items.map_err(|why| format!("A value in `{}` {why}.", self.argument))?;
        // Only a comma has an escape that differs from the separator, and a header has no escapes.
        let separator = match (self.style, self.location) {
            (Style::Joined("%20"), _) => Some(' '),
            (Style::Joined("%7C"), _) => Some('|'),
            (Style::Joined(_), Location::Header) => Some(','),
            _ => None,
        };
        match separator.filter(|it| !value.items().is_empty() && items.iter().any(|item| item.contains(*it))) {
            Some(separator) => {
                Err(format!("An item of `{}` holds {separator:?}, which separates them.", self.argument))
            }
            None => Ok(items),
        }
    }

    /// Its part of a query or a cookie.
    pub(super) fn pairs(&self, value: &Json) -> Result<Vec<Pair>, String> {
        let encoded = || Ok::<Vec<_>, String>(self.items(value)?.iter().map(|item| encode(item)).collect());
        match (self.style, value) {
            (Style::Deep, _) => escape::deep(&self.name, value),
            (Style::Exploded, Json::Object(_)) => escape::pairs(value),
            (Style::Exploded | Style::JsonText, _) => {
                Ok(encoded()?.into_iter().map(|it| (self.name.clone(), it)).collect())
            }
            (Style::Joined(between), _) => Ok(vec![(self.name.clone(), encoded()?.join(between))]),
        }
    }
}

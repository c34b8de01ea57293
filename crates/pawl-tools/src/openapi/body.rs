//! An operation's request body.

use pawl_core::Json;

use super::document::{Document, Entry, is_set};
use super::parameter::Parameter;
use crate::http::escape;

pub(super) struct Body {
    pub(super) media: String,
    /// The fields of a form that the document says how to spell.
    encoded: Vec<Parameter>,
}

/// Where the document describes a body.
#[derive(Clone, Copy)]
pub(super) struct Described<'a> {
    pub(super) object: &'a Json,
    pub(super) schema: Option<&'a Json>,
}

impl Body {
    /// The plainest kind of body among those that the operation takes.
    pub(super) fn read<'a>(document: &'a Document, entry: &Entry<'a>) -> Result<Option<(Self, Described<'a>)>, String> {
        let object = entry.operation.get("requestBody").map_or(Ok(&Json::Null), |object| document.resolve(object))?;
        let content = object.get("content").map_or(&[][..], Json::members);
        // Some generators give every `GET` an empty form.
        if content.is_empty() || (entry.is_safe() && !is_set(object, "required")) {
            return Ok(None);
        }
        let ranked = content.iter().filter_map(|(media, about)| Some((rank(media)?, media, about)));
        let Some((_, media, about)) = ranked.min_by_key(|(rank, ..)| *rank) else {
            let kinds: Vec<_> = content.iter().map(|(media, _)| media.as_str()).collect();
            return Err(format!("its body is {}, and Pawl sends only JSON, forms and text", kinds.join(" or ")));
        };
        let encodings = about.get("encoding").map_or(&[][..], Json::members).iter();
        let body = Self {
            media: if media == "*/*" { "application/json" } else { media }.to_owned(),
            encoded: encodings.map(|(name, encoding)| Parameter::of_form(name, encoding)).collect::<Result<_, _>>()?,
        };
        Ok(Some((body, Described { object, schema: about.get("schema") })))
    }

    pub(super) fn text(&self, value: &Json) -> Result<String, String> {
        if escape::is_json(&self.media) {
            return Ok(value.to_string());
        } else if escape::essence(&self.media) != escape::FORM {
            return Ok(value.to_text());
        }
        let mut pairs = Vec::new();
        for (name, value) in escape::fields(value)?.iter().filter(|(_, value)| *value != Json::Null) {
            // A map's keys stay under its field's name, where they cannot pose as other fields.
            let encoded = self.encoded.iter().find(|field| field.name == *name && !field.spreads(value));
            pairs.extend(encoded.map_or_else(|| escape::field(name, value), |field| field.pairs(value))?);
        }
        Ok(escape::joined(&pairs))
    }
}

fn rank(media: &str) -> Option<u8> {
    match escape::essence(media).as_str() {
        "application/json" => Some(0),
        "*/*" => Some(2),
        wild if wild.contains('*') => None,
        json if escape::is_json(json) => Some(1),
        escape::FORM => Some(3),
        other => other.starts_with("text/").then_some(4),
    }
}

//! The calls in a reply: as Pawl gets them, and as they can be shown to the provider again.

use std::collections::{HashMap, HashSet};

use pawl_core::limits::DEPTH_CEILING;
use pawl_core::object::{self, Object};
use pawl_core::{Digest, Json};

use super::{Api, Question, text};
use crate::limits::TOOL_NAME_BYTES_MAX;
use crate::{Message, ToolCall};

/// From here on, a 64-bit float cannot tell whole numbers apart.
const FLOAT_INTEGERS_END: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// No 64-bit float has more, written out in full.
const FLOAT_DIGITS_MAX: usize = 767;

pub(super) fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A tool's name, or a stand-in if some provider would reject it.
pub(super) fn wire_name(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well && name.chars().all(is_plain) && name.len() <= TOOL_NAME_BYTES_MAX {
        return name.to_owned();
    }
    let mark = &Digest::of(&[name.as_bytes()]).to_name()[..6];
    let plain = name.chars().map(|c| if is_plain(c) { c } else { '_' });
    let kept = (!starts_well).then_some('_').into_iter().chain(plain).take(TOOL_NAME_BYTES_MAX - mark.len() - 1);
    format!("{}_{mark}", kept.collect::<String>())
}

/// An id for a call that has none of use. Mistral takes only nine letters and digits.
pub(super) fn made_id(turn: usize, index: usize) -> String {
    format!("c{turn:04}{index:04}")
}

/// Servers reject a history whose arguments are not an object, so the model is shown its text inside one.
pub(super) fn shown_args(args: &str) -> String {
    match Json::parse(args, DEPTH_CEILING) {
        Ok(Json::Object(_)) => args.to_owned(),
        _ => Json::object([("INVALID_JSON", args.into())]).to_string(),
    }
}

/// Collects the calls of one reply, and mends in the provider's own turn what would get the next request refused.
pub(super) struct Calls<'a> {
    api: Api,
    turn: usize,
    names: HashMap<String, &'a str>,
    ids: HashSet<String>,
    calls: Vec<ToolCall>,
}

impl<'a> Calls<'a> {
    pub(super) fn new(question: &Question<'a>) -> Self {
        let request = question.request;
        Self {
            api: question.dialect.api,
            turn: request.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count(),
            names: request.tools.iter().map(|tool| (wire_name(&tool.name), tool.name.as_str())).collect(),
            ids: HashSet::new(),
            calls: Vec::new(),
        }
    }

    /// The id under `key`, or a made one if that is missing or taken. Gemini and Ollama go by order, and need none.
    pub(super) fn id(&mut self, call: &mut Object<'_>, key: &'static str) -> String {
        let given = text(call, key);
        if !given.is_empty() && self.ids.insert(given.clone()) {
            return given;
        }
        let made = made_id(self.turn, self.calls.len());
        if !matches!(self.api, Api::Gemini | Api::Ollama) {
            call.set(key, object::quote(&made));
        }
        made
    }

    /// Takes the call whose `name` is in `function`, with its arguments under `key`.
    pub(super) fn take(&mut self, id: String, function: &mut Object<'_>, key: &'static str) {
        let as_text = matches!(self.api, Api::Chat | Api::Responses);
        // These two parse the arguments into floats on the server, and leave out those of a call that has none.
        let as_floats = matches!(self.api, Api::Gemini | Api::Ollama);
        let written = function.string(key).filter(|_| as_text);
        let args =
            written.as_deref().or(function.given(key)).unwrap_or(if as_floats { "{}" } else { "null" }).to_owned();
        let shown = shown_args(&args);
        if shown != args || as_text && written.is_none() {
            function.set(key, if as_text { object::quote(&shown) } else { shown });
        }
        let name = text(function, "name");
        function.set("name", object::quote(&wire_name(&name)));
        let tool = self.names.get(&name).copied().unwrap_or(&name);
        let may_be_rounded = as_floats && Json::parse_lenient(&args).is_ok_and(|args| may_be_rounded(&args));
        self.calls.push(ToolCall { may_be_rounded, ..ToolCall::new(id, tool, args) });
    }

    pub(super) fn finish(self) -> Vec<ToolCall> {
        self.calls
    }
}

/// Whether a number is just what a float would make of a longer one, in its shortest form or to any number of digits.
fn may_be_rounded(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(may_be_rounded),
        Json::Object(members) => members.iter().any(|(_, member)| may_be_rounded(member)),
        Json::Number(number) => {
            let (float, written) = (number.rounded(), value.to_string());
            let digits =
                String::from_iter(written.chars().take_while(|c| !"eE".contains(*c)).filter(char::is_ascii_digit));
            let digits = digits.trim_matches('0').len().clamp(1, FLOAT_DIGITS_MAX);
            let is_long = float.abs() >= FLOAT_INTEGERS_END || float.fract() != 0.0 && digits > f64::DIGITS as usize;
            let is_same =
                |text: String| Json::parse_lenient(&text).is_ok_and(|float| float.canonical() == value.canonical());
            is_long && (is_same(format!("{float:e}")) || is_same(format!("{float:.*e}", digits - 1)))
        }
        _ => false,
    }
}

//! Takes the values of a `before` read apart, and tells which parts are stamps: those that move by themselves.

use crate::Json;

/// A part is a stamp if one of the words in its name is among these.
const STAMP_WORDS: [&str; 21] = [
    "changed",
    "checksum",
    "ctime",
    "digest",
    "edited",
    "etag",
    "generation",
    "hash",
    "last",
    "modified",
    "modstamp",
    "mtime",
    "rev",
    "revision",
    "seq",
    "sha",
    "stamp",
    "timestamp",
    "ts",
    "updated",
    "version",
];

/// These name a stamp only beside a word for when or who: `updateTime` is one, and `update_channel` is not.
const CHANGE_WORDS: [&str; 3] = ["modification", "modify", "update"];
const WHEN_OR_WHO: [&str; 7] = ["at", "by", "date", "datetime", "index", "time", "user"];

const AUTHOR_WORDS: [&str; 4] = ["actor", "editor", "modifier", "updater"];

/// One part of three values.
pub(super) struct Part<'a> {
    pub(super) path: String,
    pub(super) name: &'a str,
    pub(super) values: [Option<&'a Json>; 3],
}

impl Part<'_> {
    /// A switch is none, whatever its name. A stamp may have an id or numbers, such as `updated_at.seconds`, but the
    /// text in `revision.content` is no part of one.
    pub(super) fn is_stamp(&self) -> bool {
        let values = || self.values.iter().flatten().filter(|value| !matches!(value, Json::Null));
        !values().any(|value| matches!(value, Json::Bool(_)))
            && (names_stamp(self.name)
                || (self.path.split('.').any(names_stamp)
                    && (self.name == "id" || values().all(|value| amount(value).is_some()))))
    }

    /// By how much a number moved from one of its values to the next. A step of one may be any counter's, and is none.
    pub(super) fn step(&self, from: usize) -> Option<f64> {
        let [from, to] = [from, from + 1].map(|at| amount((*self.values.get(at)?)?));
        Some((to? - from?).abs()).filter(|step| *step != 1.0 && *step != 0.0)
    }

    /// Whether the second value is a greater number than the first, as a running total's is.
    pub(super) fn has_risen(&self) -> bool {
        matches!(self.values.map(|value| amount(value?)), [Some(first), Some(second), _] if first < second)
    }

    /// Whether the second value is a longer list than the first, as a log's is.
    pub(super) fn has_grown(&self) -> bool {
        matches!(self.values, [Some(Json::Array(first)), Some(Json::Array(second)), _] if first.len() < second.len())
    }

    /// Whether its second value may be a mere trace of a change: one more in a count or a log, its author, or one where
    /// there was none.
    pub(super) fn may_be_trace(&self) -> bool {
        match self.values {
            [None | Some(Json::Null), ..] => true,
            _ if words_of(self.name).last().is_some_and(|word| AUTHOR_WORDS.contains(&word.as_str())) => true,
            [Some(Json::Number(first)), Some(Json::Number(second)), _] => second.rounded() - first.rounded() == 1.0,
            // A log may be lines of text.
            [Some(Json::String(first)), Some(Json::String(second)), _] => {
                second.contains('\n') && second.starts_with(&**first)
            }
            _ => self.has_grown(),
        }
    }
}

/// Takes three values apart, as far as they have one shape.
pub(super) fn parts(values: [Option<&Json>; 3]) -> Vec<Part<'_>> {
    let mut found = Vec::new();
    split(String::new(), "", values, &mut found);
    found
}

fn split<'a>(path: String, name: &'a str, values: [Option<&'a Json>; 3], found: &mut Vec<Part<'a>>) {
    let inner =
        |step: &dyn std::fmt::Display| if path.is_empty() { step.to_string() } else { format!("{path}.{step}") };
    match values {
        [Some(a @ Json::Object(_)), Some(b @ Json::Object(_)), Some(c @ Json::Object(_))] => {
            let members = [a, b, c].map(|value| value.members().iter().map(|(name, value)| (name.as_str(), value)));
            let members = members.map(std::collections::BTreeMap::from_iter);
            let names: std::collections::BTreeSet<_> = members.iter().flat_map(|members| members.keys()).collect();
            for name in names {
                split(inner(name), name, members.each_ref().map(|members| members.get(name).copied()), found);
            }
        }
        [Some(Json::Array(a)), Some(Json::Array(b)), Some(Json::Array(c))]
            if !a.is_empty()
                && a.len() == b.len()
                && b.len() == c.len()
                && (same(values[0], values[1]) || !same(values[0], values[2])) =>
        {
            (0..a.len()).for_each(|at| split(inner(&at), name, [a.get(at), b.get(at), c.get(at)], found));
        }
        _ => found.push(Part { path, name, values }),
    }
}

pub(super) fn equal(one: Option<&Json>, other: Option<&Json>) -> bool {
    one.map(Json::canonical) == other.map(Json::canonical)
}

/// An item that is put back into a list often goes to its end.
pub(super) fn same(one: Option<&Json>, other: Option<&Json>) -> bool {
    let sorted = |items: &[Json]| {
        let mut items: Vec<_> = items.iter().map(Json::canonical).collect();
        items.sort();
        items
    };
    match (one, other) {
        (Some(Json::Array(one)), Some(Json::Array(other))) => sorted(one) == sorted(other),
        _ => equal(one, other),
    }
}

/// A number, or one in a text, as sums of money often are.
pub(super) fn amount(value: &Json) -> Option<f64> {
    match value {
        Json::Number(number) => Some(number.rounded()),
        _ => value.as_str()?.parse().ok().filter(|number: &f64| number.is_finite()),
    }
}

/// The words of a name such as `updatedAt`, in lower case.
pub(super) fn words_of(name: &str) -> Vec<String> {
    let mut words = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        words.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        words.extend(letter.to_lowercase());
    }
    words.split(|letter: char| !letter.is_alphabetic()).map(str::to_owned).collect()
}

pub(super) fn names_stamp(name: &str) -> bool {
    let words = words_of(name);
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    (has(&STAMP_WORDS) || (has(&CHANGE_WORDS) && has(&WHEN_OR_WHO))) && !has(&["name"])
}

/// Whether each is past the one before, as the values of a counter, a time or a log are.
pub(super) fn rises(values: [Option<&Json>; 3]) -> bool {
    values.windows(2).all(|pair| match (pair[0], pair[1]) {
        (Some(Json::Number(a)), Some(Json::Number(b))) => a.rounded() < b.rounded(),
        (Some(Json::String(a)), Some(Json::String(b))) => {
            b.starts_with(char::is_numeric) && (a.len(), a) < (b.len(), b)
        }
        (Some(Json::Array(a)), Some(Json::Array(b))) => a.len() < b.len(),
        (None | Some(Json::Null), Some(_)) => true,
        _ => false,
    })
}

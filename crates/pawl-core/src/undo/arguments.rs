//! What calls' arguments say about the parts of a state.

use std::collections::{BTreeMap, BTreeSet};

use super::parts::{amount, words_of};
use crate::Json;

/// Every value in some calls' arguments, at any depth. It is an index, since a bulk call has as many as its state has parts.
#[derive(Default)]
pub(super) struct Arguments<'a> {
    /// The names that each value is under, by its canonical text.
    names_of: BTreeMap<String, BTreeSet<&'a str>>,
    names: BTreeSet<&'a str>,
    /// Those that have no parts, each with its name.
    pub(super) plain: Vec<(&'a str, &'a Json)>,
    /// The numbers that are no ids.
    amounts: Amounts,
}

impl<'a> Arguments<'a> {
    pub(super) fn of(calls: impl IntoIterator<Item = &'a Json>) -> Self {
        let mut found = Self::default();
        calls.into_iter().for_each(|args| found.add("", args));
        let is_id = |name| words_of(name).last().is_some_and(|word| word == "id" || word == "ids");
        found.amounts = found.plain.iter().filter_map(|(name, value)| amount(value).filter(|_| !is_id(name))).collect();
        found
    }

    fn add(&mut self, name: &'a str, value: &'a Json) {
        self.names_of.entry(value.canonical()).or_default().insert(name);
        match value {
            Json::Object(_) => value.members().iter().for_each(|(name, member)| {
                self.names.insert(name);
                self.add(name, member);
            }),
            Json::Array(items) => items.iter().for_each(|item| self.add(name, item)),
            _ => self.plain.push((name, value)),
        }
    }

    /// The names that the value is under.
    pub(super) fn names_of(&self, value: Option<&Json>) -> &BTreeSet<&'a str> {
        static NONE: BTreeSet<&str> = BTreeSet::new();
        value.and_then(|value| self.names_of.get(&value.canonical())).unwrap_or(&NONE)
    }

    pub(super) fn holds(&self, value: Option<&Json>) -> bool {
        !self.names_of(value).is_empty()
    }

    /// Whether they give the part this value. A number may be there by chance, so it counts only under the part's own name.
    pub(super) fn gives(&self, name: &str, value: Option<&Json>) -> bool {
        self.gives_text(value) || self.names_of(value).contains(name)
    }

    pub(super) fn gives_text(&self, value: Option<&Json>) -> bool {
        self.holds(value.filter(|value| value.as_str().is_some()))
    }

    pub(super) fn names(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub(super) fn has_amount(&self, size: f64) -> bool {
        // A subtraction is rounded.
        self.amounts.has_near(size, 1e-6)
    }
}

/// The sizes of some numbers, in order.
#[derive(Default)]
pub(super) struct Amounts(Vec<f64>);

impl FromIterator<f64> for Amounts {
    fn from_iter<T: IntoIterator<Item = f64>>(numbers: T) -> Self {
        let mut sizes: Vec<_> = numbers.into_iter().map(f64::abs).collect();
        sizes.sort_by(f64::total_cmp);
        Self(sizes)
    }
}

impl Amounts {
    /// Whether one differs from `size` by no more than this share of it.
    pub(super) fn has_near(&self, size: f64, share: f64) -> bool {
        let first = self.0.partition_point(|own| *own < size * (1.0 - share));
        self.0.get(first).is_some_and(|own| *own <= size * (1.0 + share))
    }
}

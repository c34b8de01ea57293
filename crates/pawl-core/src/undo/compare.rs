//! Compares the values of a `before` read, to tell whether an undo took.
//!
//! A value often holds parts that no undo brings back: a version, the time of the last change, a counter or a log. So
//! each part that the action changed is judged by itself, with the calls' arguments as evidence of which ones matter.

use crate::Json;

/// A part is a stamp if one of the words in its name is among these.
const STAMP_WORDS: [&str; 24] = [
    "changed",
    "checksum",
    "ctime",
    "digest",
    "edited",
    "etag",
    "generation",
    "hash",
    "last",
    "modification",
    "modified",
    "modify",
    "modstamp",
    "mtime",
    "rev",
    "revision",
    "seq",
    "sha",
    "stamp",
    "timestamp",
    "ts",
    "update",
    "updated",
    "version",
];

/// What stands for a `before` read that the tool answered with an error.
pub const ERROR: &str = "pawl/error";

/// What a target's state says of its undo. Each names the part that shows it.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    PutBack,
    /// It is still as the undo found it. With `sets_old_value`, nothing at all went back and the undo names the old
    /// value, so sending it once more cannot do anything twice.
    Unchanged {
        part: String,
        sets_old_value: bool,
    },
    /// It is neither as it was before the action nor as the action left it.
    Differs {
        part: String,
    },
}

/// An action, as far as the comparison needs it.
pub struct Change<'a> {
    pub args: &'a Json,
    pub undo_args: &'a [Json],
    pub before: &'a Json,
    pub after: &'a Json,
    pub has_failed: bool,
}

/// One part of three values.
struct Part<'a> {
    path: String,
    name: &'a str,
    values: [Option<&'a Json>; 3],
}

impl Part<'_> {
    /// A stamp may have parts of its own, as `updated_at.seconds` is one.
    fn is_in_stamp(&self) -> bool {
        self.path.split('.').any(is_stamp)
    }
}

/// Takes three values apart, as far as they have one shape.
fn parts<'a>(path: String, name: &'a str, values: [Option<&'a Json>; 3], found: &mut Vec<Part<'a>>) {
    let inner =
        |step: &dyn std::fmt::Display| if path.is_empty() { step.to_string() } else { format!("{path}.{step}") };
    match values {
        [Some(a @ Json::Object(_)), Some(b @ Json::Object(_)), Some(c @ Json::Object(_))] => {
            let members = [a, b, c].map(|value| value.members().iter().map(|(name, value)| (name.as_str(), value)));
            let members = members.map(std::collections::BTreeMap::from_iter);
            let names: std::collections::BTreeSet<_> = members.iter().flat_map(|members| members.keys()).collect();
            for name in names {
                parts(inner(name), name, members.each_ref().map(|members| members.get(name).copied()), found);
            }
        }
        [Some(Json::Array(a)), Some(Json::Array(b)), Some(Json::Array(c))]
            if a.len() == b.len()
                && b.len() == c.len()
                && (same(values[0], values[1]) || !same(values[0], values[2])) =>
        {
            (0..a.len()).for_each(|at| parts(inner(&at), name, [a.get(at), b.get(at), c.get(at)], found));
        }
        _ => found.push(Part { path, name, values }),
    }
}

fn equal(one: Option<&Json>, other: Option<&Json>) -> bool {
    one.map(Json::canonical) == other.map(Json::canonical)
}

/// An item that is put back into a list often goes to its end.
fn same(one: Option<&Json>, other: Option<&Json>) -> bool {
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

/// Whether `args` hold `value`, at any depth, under a name that `fits`.
fn holds(args: &Json, name: &str, value: &Json, fits: &dyn Fn(&str) -> bool) -> bool {
    (fits(name) && args.kind() == value.kind() && equal(Some(args), Some(value)))
        || args.members().iter().any(|(name, member)| holds(member, name, value, fits))
        || args.items().iter().any(|item| holds(item, name, value, fits))
}

/// Whether `args` give the part this value. A number may be there by chance, so it counts only under the part's own name.
fn gives(args: &Json, name: &str, value: Option<&Json>) -> bool {
    value.is_some_and(|value| holds(args, "", value, &|under| value.as_str().is_some() || under == name))
}

/// Whether `args` have a member of this name, at any depth.
fn names(args: &Json, name: &str) -> bool {
    args.members().iter().any(|(own, member)| own == name || names(member, name))
        || args.items().iter().any(|item| names(item, name))
}

fn is_stamp(name: &str) -> bool {
    let mut words = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        words.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        words.extend(letter.to_lowercase());
    }
    let words: Vec<_> = words.split(|letter: char| !letter.is_alphabetic()).collect();
    words.iter().any(|word| STAMP_WORDS.contains(word)) && !words.contains(&"name")
}

/// Whether each is past the one before, as the values of a counter, a time or a log are.
fn rises(values: [Option<&Json>; 3]) -> bool {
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

impl Change<'_> {
    fn gave_text(&self, value: Option<&Json>) -> bool {
        value.is_some_and(|value| value.as_str().is_some() && holds(self.args, "", value, &|_| true))
    }

    /// Whether a text that the action put into a plain text is still in it.
    fn is_still_in(&self, args: &Json, undone: &Json) -> bool {
        let has = |value: &Json, text: &str| value.as_str().is_some_and(|whole| whole.contains(text));
        args.as_str().is_some_and(|text| !has(self.before, text) && has(self.after, text) && has(undone, text))
            && self.undo_args.iter().all(|undo| !holds(undo, "", args, &|_| true))
            || args.members().iter().any(|(_, member)| self.is_still_in(member, undone))
    }

    /// Whether the undo's arguments hold a part's old value. One that is named after another part with the same value
    /// speaks only for that part: `title: ""` does not ask for an empty `owner`.
    fn asks_back(&self, name: &str, old: Option<&Json>) -> bool {
        let Some(old) = old else { return false };
        let fits = |under: &str| under == name || !holds(self.before, "", old, &|other| other == under);
        self.undo_args.iter().any(|args| holds(args, "", old, &fits))
    }

    /// Whether the action was to change this part, and the undo sets it to the old value, which it has.
    fn was_spared(&self, Part { name, values: [before, _, undone], .. }: &Part<'_>) -> bool {
        let has_old = |args| before.is_some_and(|old| holds(args, "", old, &|under| under == *name));
        equal(*before, *undone) && names(self.args, name) && !has_old(self.args) && self.undo_args.iter().any(has_old)
    }

    /// `undone` is what was read after the undo.
    pub fn judge(&self, undone: &Json) -> Verdict {
        if undone.get(ERROR).is_some() && self.after.get(ERROR).is_none() {
            return Verdict::Differs { part: String::new() };
        }
        let mut all = Vec::new();
        parts(String::new(), "", [Some(self.before), Some(self.after), Some(undone)], &mut all);
        // A call often fails because of somebody else's write to another part, which is not to go back.
        let any_spared = self.has_failed && all.iter().any(|part| self.was_spared(part));
        all.retain(|part| !equal(part.values[0], part.values[1]));
        let only_stamps = all.iter().all(|part| is_stamp(part.name));
        // Where the action only changed the order of a list, the order is what must go back.
        let is_back = |[before, after, undone]: [Option<&Json>; 3]| {
            equal(before, undone) || (same(before, undone) && !same(before, after))
        };
        let any_back = any_spared || all.iter().any(|part| is_back(part.values));
        let mut verdict = Verdict::PutBack;
        for Part { path: part, name, values } in all.into_iter().filter(|part| !is_back(part.values)) {
            let [before, after, undone] = values;
            let written = gives(self.args, name, after);
            let asked_back = self.asks_back(name, before);
            let stuck = equal(after, undone)
                || (part.is_empty() && undone.is_some_and(|text| self.is_still_in(self.args, text)));
            // A field named `version` may be the very thing that the action set, as in a deploy.
            let was_set = (stuck && (written || (asked_back && !any_back))) || self.gave_text(after);
            if is_stamp(name) && !was_set {
                // A time may stay the same within a second. A version that is all there is to go by may not.
                if stuck && only_stamps && matches!(after, Some(Json::Number(count)) if count.rounded() < 1e9) {
                    verdict = Verdict::Unchanged { part, sets_old_value: false };
                }
            } else if stuck {
                // Something that the action only caused on the side, such as a count of edits, may stay.
                let sets_old_value = asked_back && !any_back;
                if (written || asked_back || !any_back) && (verdict == Verdict::PutBack || sets_old_value) {
                    verdict = Verdict::Unchanged { part, sets_old_value };
                }
            } else if match (before, after, undone) {
                (Some(Json::Array(before)), _, Some(Json::Array(undone))) => {
                    before.len() != undone.len() && !rises(values)
                }
                // What is made again has a new id, and what is taken away may be marked so instead.
                (_, None, _) | (Some(Json::Object(_)), ..) => false,
                (Some(Json::Number(_)), ..) => !rises(values) || (written && asked_back),
                _ => asked_back && (written || !rises(values)),
            } {
                return Verdict::Differs { part };
            }
        }
        verdict
    }

    /// Whether `now` is the state that the undo left, but for stamps and counters.
    pub fn is_as_undone(&self, undone: &Json, now: &Json) -> bool {
        let (mut all, mut put_back) = (Vec::new(), Vec::new());
        parts(String::new(), "", [Some(self.before), Some(undone), Some(now)], &mut all);
        // What an undo has put back is no stamp, whatever its name.
        parts(String::new(), "", [Some(self.before), Some(self.after), Some(undone)], &mut put_back);
        put_back
            .retain(|Part { values: [before, after, undone], .. }| equal(*before, *undone) && !equal(*before, *after));
        all.iter().all(|Part { path, name, values }| {
            let was_set = self.args.get(name).is_some() || put_back.iter().any(|part| part.path == *path);
            equal(values[1], values[2]) || (!was_set && (is_stamp(name) || rises(*values)))
        })
    }
}

/// Whether each part of a state is as it was before an action, or was stamped anew by its undo. Any other part may be
/// another's work: one that the undo left as the action had it, or one that changed only while the undo ran.
pub fn has_only_new_stamps(before: Option<&Json>, after: Option<&Json>, undone: Option<&Json>) -> bool {
    let mut all = Vec::new();
    parts(String::new(), "", [before, after, undone], &mut all);
    all.iter().all(|part @ Part { values: [before, after, undone], .. }| {
        equal(*undone, *before) || (!equal(*undone, *after) && (part.is_in_stamp() || !equal(*before, *after)))
    })
}

/// Whether calls with these arguments can account for the state that was `left`. Each part must be as they `found` it,
/// as it was `before` the action, a value that they gave, or a stamp that they do not set. Any other may be somebody
/// else's work, which came in meanwhile and is often why a call fails. A call that `is_done` may also have raised a
/// counter that the action raised.
pub fn is_work_of(calls: &[Json], is_done: bool, [before, found, left]: [Option<&Json>; 3]) -> bool {
    let mut all = Vec::new();
    parts(String::new(), "", [before, found, left], &mut all);
    all.iter().all(|part @ Part { name, values: values @ [before, found, left], .. }| {
        // A state that is one value has no name to go by.
        let is_given = |value: Option<&Json>| {
            let is_whole = |args| name.is_empty() && value.is_some_and(|value| holds(args, "", value, &|_| true));
            calls.iter().any(|args| gives(args, name, value) || is_whole(args))
        };
        let is_set = || is_given(*before) || calls.iter().any(|args| names(args, name));
        let moves_by_itself = part.is_in_stamp() || (is_done && rises(*values));
        equal(*left, *found) || same(*left, *before) || is_given(*left) || (moves_by_itself && !is_set())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json {
        Json::parse_lenient(&text.replace('\'', "\"")).unwrap()
    }

    /// `calls` are the arguments of the action and of its undo.
    fn judge(calls: [&str; 2], states: [&str; 3], has_failed: bool) -> &'static str {
        let ([args, undo], [before, after, undone]) = (calls.map(json), states.map(json));
        match (Change { args: &args, undo_args: &[undo], before: &before, after: &after, has_failed }).judge(&undone) {
            Verdict::PutBack => "back",
            Verdict::Unchanged { sets_old_value: true, .. } => "declined",
            Verdict::Unchanged { .. } => "unchanged",
            Verdict::Differs { .. } => "differs",
        }
    }

    #[test]
    #[rustfmt::skip]
    fn an_undo_took_if_what_matters_went_back_whatever_the_stamps_do() {
        let (set, none) = (["{'t':'b'}", "{'t':'a'}"], ["{}", "{}"]);
        let put_whole = ["{'t':'b'}", "{'body':{'t':'a','n':1,'etag':'x','updatedAt':'09:00'}}"];
        for (calls, states, verdict) in [
            (set, ["{'t':'a','v':1}", "{'t':'b','v':2}", "{'t':'a','v':3}"], "back"),
            (set, ["{'t':'a','edits':0}", "{'t':'b','edits':1}", "{'t':'a','edits':1}"], "back"),
            (set, ["{'t':'a','by':'ana'}", "{'t':'b','by':'bot'}", "{'t':'a','by':'bot'}"], "back"),
            (set, ["{'t':'a','by':'a'}", "{'t':'b','by':'bot'}", "{'t':'a','by':'bot'}"], "back"),
            (set, ["{'t':'a','log':[1]}", "{'t':'b','log':[1,2]}", "{'t':'a','log':[1,2,3]}"], "back"),
            (set, ["{'t':'a','x':1}", "{'t':'b','x':1}", "{'t':'a','x':0}"], "back"),
            (put_whole, ["{'t':'a','n':1,'etag':'x'}", "{'t':'b','n':2,'etag':'q'}", "{'t':'a','n':3,'etag':'f'}"], "back"),
            (put_whole, ["{'t':'a','updatedAt':'09:00'}", "{'t':'b','updatedAt':'10:00'}", "{'t':'a','updatedAt':'10:00'}"], "back"),
            (none, ["['a','b']", "['b']", "['b','a']"], "back"),
            (none, ["{'id':1,'t':'a'}", "{'pawl/error':'gone'}", "{'id':9,'t':'a'}"], "back"),
            (none, ["{'s':'draft'}", "{'s':'live'}", "{'s':'withdrawn'}"], "back"),
            (set, ["{'t':'a'}", "{'t':'b'}", "{'t':'b'}"], "declined"),
            (set, ["{'t':'a','v':1}", "{'t':'b','v':2}", "{'t':'b','v':3}"], "declined"),
            (["{'version':'2'}", "{'version':'1'}"], ["{'version':'1'}", "{'version':'2'}", "{'version':'2'}"], "declined"),
            (["{'t':'b','o':'y'}", "{'t':'a'}"], ["{'t':'a','o':'x'}", "{'t':'b','o':'y'}", "{'t':'a','o':'y'}"], "unchanged"),
            (none, ["{'sum':100,'version':1}", "{'sum':90,'version':2}", "{'sum':90,'version':3}"], "unchanged"),
            (none, ["{'version':1}", "{'version':2}", "{'version':2}"], "unchanged"),
            (none, ["{'id':1}", "{'pawl/error':'gone'}", "{'pawl/error':'gone'}"], "unchanged"),
            (["{'t':'new'}", "{'t':'old'}"], ["'old, v1'", "'new, v2'", "'new, v3'"], "unchanged"),
            (["{'t':'new'}", "{'t':'old'}"], ["'old, v1'", "'new, v2'", "'old, v3'"], "back"),
            (set, ["{'version':'a'}", "{'version':'b'}", "{'version':'b'}"], "declined"),
            (["{'n':7}", "{'n':6}"], ["{'sha':6}", "{'sha':7}", "{'sha':7}"], "declined"),
            (set, ["{'version':'a'}", "{'version':'b'}", "{'version':'c'}"], "differs"),
            (set, ["{'t':'a'}", "{'t':'b'}", "{'t':'c'}"], "differs"),
            (set, ["{'t':'a'}", "{'t':'b'}", "{'pawl/error':'slow down'}"], "differs"),
            (none, ["{'sum':100}", "{'sum':90}", "{'sum':95}"], "differs"),
            (none, ["['a','b']", "[]", "['a']"], "differs"),
        ] {
            assert_eq!([false, true].map(|has_failed| judge(calls, states, has_failed)), [verdict; 2], "{states:?}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn what_others_wrote_while_an_action_failed_may_stay_if_the_part_that_it_was_to_change_is_as_before() {
        let (set, reopen) = (["{'id':1,'t':'b'}", "{'id':1,'t':''}"], ["{'id':1}", "{'id':1}"]);
        let theirs = ["{'id':1,'t':'','owner':''}", "{'id':1,'t':'','owner':'x'}", "{'id':1,'t':'','owner':'x'}"];
        assert_eq!([judge(set, theirs, true), judge(set, theirs, false)], ["back", "unchanged"]);
        assert_eq!(judge(reopen, theirs, true), "unchanged");
        assert_eq!(judge(["{'t':'b','owner':'x'}", "{'t':''}"], theirs, true), "unchanged");
        assert_eq!(judge(["{'t':'b'}", "{'t':'','owner':''}"], theirs, true), "unchanged");
    }

    #[test]
    fn a_stamp_may_differ_after_an_undo_and_what_came_in_meanwhile_may_not() {
        let put_back = |states: [&str; 3]| {
            let [before, after, undone] = states.map(json);
            has_only_new_stamps(Some(&before), Some(&after), Some(&undone))
        };
        assert!(put_back(["{'title':'a','v':1}", "{'title':'b','v':2}", "{'title':'a','v':3}"]));
        assert!(put_back(["{'log':[1]}", "{'log':[1,2]}", "{'log':[1,2,3]}"]));
        assert!(!put_back(["{'owner':'a','v':1}", "{'owner':'x','v':2}", "{'owner':'x','v':3}"]));
        assert!(!put_back(["[{'v':1}]", "[{'tag':'x','v':2}]", "[{'tag':'x','v':3}]"]));
        assert!(!put_back(["{'title':'a','n':1}", "{'title':'a','n':2}", "{'title':'theirs','n':1}"]));
        assert!(put_back(["{'updated':1,'n':1}", "{'updated':1,'n':2}", "{'updated':2,'n':1}"]));
        assert!(put_back(["{'updated':{'seconds':1}}", "{'updated':{'seconds':1}}", "{'updated':{'seconds':2}}"]));
        assert!(!put_back(["{'tag':'x','v':1}", "{'v':2}", "{'v':3}"]));
    }

    #[test]
    #[rustfmt::skip]
    fn calls_account_only_for_what_they_gave_or_put_back_and_for_stamps() {
        let (undo, nested) = (&["{'t':'a'}", "{'n':1}"][..], &["{'body':{'version':'1.0'}}"][..]);
        for (calls, states, is_own) in [
            (undo, ["{'t':'a','n':1,'rev':1}", "{'t':'b','n':2,'rev':2}", "{'t':'b','n':2,'rev':2}"], true),
            (undo, ["{'t':'a','n':1,'rev':1}", "{'t':'b','n':2,'rev':2}", "{'t':'a','n':2,'rev':3}"], true),
            (undo, ["{'t':'a','n':1,'rev':1}", "{'t':'b','n':2,'rev':2}", "{'t':'c','n':2,'rev':3}"], false),
            (undo, ["{'t':'a','n':1,'rev':1}", "{'t':'b','n':2,'rev':2}", "{'t':'b','n':3,'rev':3}"], false),
            (undo, ["{'t':'a'}", "{'t':'b'}", "{'t':'b','tag':'x'}"], false),
            (undo, ["{'t':'a'}", "{'t':'b'}", "{'pawl/error':'gone'}"], false),
            (undo, ["{'notes':[]}", "{'notes':[1]}", "{'notes':[1,2]}"], false),
            (undo, ["{'due':'2026-01'}", "{'due':'2026-02'}", "{'due':'2026-03'}"], false),
            (nested, ["{'version':'0.9'}", "{'version':'2.0'}", "{'version':'2.1'}"], false),
            (&["{'to':'1.0'}"], ["{'version':'1.0'}", "{'version':'2.0'}", "{'version':'2.1'}"], false),
            (&["{'text':'b','n':2}"], ["{'t':'a','n':1}", "{'t':'a','n':1}", "{'t':'b','n':2}"], true),
            (undo, ["{'updateTime':1}", "{'updateTime':1}", "{'updateTime':2}"], true),
            (undo, ["{'updated':{'seconds':1}}", "{'updated':{'seconds':1}}", "{'updated':{'seconds':2}}"], true),
            (&["{'price':20}"], ["10", "10", "20"], true),
            (&["{'price':20}"], ["10", "10", "35"], false),
            (&["{'id':2}"], ["{'n':1}", "{'n':1}", "{'n':2}"], false),
        ] {
            let (calls, values) = (Vec::from_iter(calls.iter().copied().map(json)), states.map(json));
            assert_eq!(is_work_of(&calls, false, values.each_ref().map(Some)), is_own, "{states:?}");
        }
        let counted = ["{'edits':1}", "{'edits':2}", "{'edits':3}"].map(json);
        let is_own = |args, is_done| is_work_of(&[json(args)], is_done, counted.each_ref().map(Some));
        assert_eq!([is_own("{}", true), is_own("{}", false), is_own("{'edits':1}", true)], [true, false, false]);
    }

    #[test]
    fn only_stamps_may_change_between_an_undo_and_its_redo() {
        let (args, before, after) = (json("{'t':'b'}"), json("{'t':'a','v':1,'n':1}"), json("{'t':'b','v':2,'n':1}"));
        let acted = Change { args: &args, undo_args: &[], before: &before, after: &after, has_failed: false };
        let holds = |now| acted.is_as_undone(&json("{'t':'a','v':3,'n':1}"), &json(now));
        assert!(holds("{'t':'a','v':7,'n':1}"));
        assert!(!holds("{'t':'c','v':4,'n':1}") && !holds("{'t':'a','v':4,'n':2}"));
        let [before, after, later] = ["{'version':'a'}", "{'version':'b'}", "{'version':'c'}"].map(json);
        assert!(!Change { before: &before, after: &after, ..acted }.is_as_undone(&before, &later));
    }
}

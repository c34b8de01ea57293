//! What a call's arguments say about the parts of a state.

use super::parts::equal;
use crate::Json;

/// Whether any value in `args`, at any depth, passes the test. It is given each with the name that it is under.
pub(super) fn any_argument(args: &Json, test: &dyn Fn(&str, &Json) -> bool) -> bool {
    fn within(name: &str, value: &Json, test: &dyn Fn(&str, &Json) -> bool) -> bool {
        test(name, value)
            || value.members().iter().any(|(name, member)| within(name, member, test))
            || value.items().iter().any(|item| within(name, item, test))
    }
    within("", args, test)
}

/// Whether `args` hold `value` under a name that `fits`.
pub(super) fn holds(args: &Json, value: Option<&Json>, fits: &dyn Fn(&str) -> bool) -> bool {
    any_argument(args, &|name, own| {
        value.is_some_and(|it| it.kind() == own.kind()) && equal(Some(own), value) && fits(name)
    })
}

/// Whether `args` give the part this value. A number may be there by chance, so it counts only under the part's own name.
pub(super) fn gives(args: &Json, name: &str, value: Option<&Json>) -> bool {
    holds(args, value, &|under| value.and_then(Json::as_str).is_some() || under == name)
}

/// Whether `args` have a member of this name, at any depth.
pub(super) fn names(args: &Json, name: &str) -> bool {
    any_argument(args, &|_, value| value.get(name).is_some())
}

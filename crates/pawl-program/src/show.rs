//! Actions as a program is told of them: as `--json` prints them, but with the function's own value for a result.

use pawl_core::object::Object;
use pawl_core::{Raw, State, result};
use pawl_engine::{Call, Report, Undo};

/// Where a result's `_meta` keeps what its client needs to restore its types.
pub(crate) const HINT: &str = "pawl/hint";

fn with_result<'a>(shown: Object<'a>, whole: Option<&Raw>) -> Object<'a> {
    let hint = whole.and_then(|whole| Some(Object::of(whole.get()).object("_meta").get(HINT)?.to_owned()));
    let value = whole.map(result::value).unwrap_or_default();
    shown.with("result", value.to_string()).with("hint", hint.unwrap_or_else(|| "null".into()))
}

/// With `is_callers`, its result is not masked.
pub(crate) fn action(report: &Report, is_callers: bool) -> String {
    let whole = report.result.as_ref().filter(|_| is_callers).or(report.details.result.as_ref());
    let whole = whole.filter(|_| matches!(report.action.state, State::Done | State::Undone));
    let shown = Raw::of(report);
    with_result(Object::of(shown.get()), whole).with("edited", report.edited.to_string()).text()
}

/// A call that left no record: a read with its result, or with `None`, one that would have run.
pub(crate) fn unrecorded(call: &Call, masked_args: &Raw, read: Option<&Raw>) -> String {
    let shown = Raw::of(&serde_json::json!({
        "id": null,
        "run": call.run.as_ref().unwrap_or(&call.caller.connection),
        "tool": call.tool,
        "state": if read.is_some() { "done" } else { "would_run" },
        "caller": call.caller.name,
        "replayed": false,
        "edited": false,
    }));
    with_result(Object::of(shown.get()), read).with("args", masked_args.get()).text()
}

pub(crate) fn undo(undo: &Undo) -> String {
    let actions = undo.actions.iter().map(|each| {
        let shown = action(&each.report, false);
        Object::of(&shown).with("undo", Raw::of(&each.undo).to_string()).text()
    });
    let actions = pawl_core::object::array(actions);
    format!("{{\"complete\":{},\"dry_run\":{},\"actions\":{actions}}}", undo.complete, undo.dry_run)
}

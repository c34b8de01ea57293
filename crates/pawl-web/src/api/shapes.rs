//! The shapes of what the engine serialises, for the OpenAPI document. Tests hold real answers to them.
#![expect(dead_code, reason = "these types describe JSON, and are never made")]

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

pub(super) struct State;

impl JsonSchema for State {
    fn schema_name() -> Cow<'static, str> {
        "State".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": pawl_core::State::ALL })
    }
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub(super) enum Tier {
    Read,
    Reversible,
    External,
    Irreversible,
}

/// A call that changes something, and all that has become of it. Secrets are masked.
#[derive(JsonSchema)]
pub(super) struct Action {
    id: String,
    run: String,
    /// It is true if the run is all of its caller's calls of one day, and is otherwise left out.
    #[schemars(default, skip_serializing_if = "std::ops::Not::not")]
    run_is_day: bool,
    tool: String,
    /// Null once it is pruned.
    args: Value,
    /// What the calling program said of the call. It is left out if there are none.
    #[schemars(default, skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
    state: State,
    /// A stable code for why it is in its state.
    reason: Option<String>,
    /// The tool's result, as an MCP `CallToolResult`.
    result: Value,
    /// The call was matched to an earlier action, and this is that one's outcome.
    replayed: bool,
    caller: String,
    /// The last person who decided anything about it.
    decided_by: Option<String>,
    tier: Tier,
    /// The question for a person.
    ask: String,
    /// Why it is in its state, for a person.
    why: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    created: String,
    /// When it entered its state.
    #[schemars(extend("format" = "date-time"))]
    changed: String,
    #[schemars(extend("format" = "date-time"))]
    expires: Option<String>,
    approvers: Vec<String>,
    approvals_missing: u8,
    /// Whom its rules asked for when it was proposed. It is left out if none of them has `approvers`.
    #[schemars(default, skip_serializing_if = "Vec::is_empty")]
    needs: Vec<Quorum>,
    /// The arguments that a person must fill, each with its schema.
    slots: Option<BTreeMap<String, Value>>,
    /// What a person gave when its tool asked for input.
    input: Option<BTreeMap<String, Value>>,
    /// The value of its `before` read. Null for an agent.
    before: Value,
    /// The change to its file, as a unified diff. Null for an agent.
    diff: Option<String>,
    /// The JSON-RPC error that came in place of a result.
    error: Value,
    /// What `enforce` would have stopped it for.
    observed: Option<Refusal>,
    /// The state that a late answer showed to be wrong.
    overrode: Option<State>,
    /// The last attempt to settle it while it was unknown. Null for an agent.
    inquiry: Option<Inquiry>,
    /// The action of the same content or key that is the reason why it needs a person. Null for an agent.
    earlier: Option<String>,
    /// The proposal that a person edited into it.
    edits: Option<String>,
    /// The action that a person edited it into.
    successor: Option<String>,
    /// The action that it does again on purpose.
    repeats: Option<String>,
    repeat: Option<String>,
    /// The action that it puts back.
    undoes: Option<String>,
    /// Its saved files were dropped, so it can no longer be undone.
    snapshot_dropped: bool,
    /// It was proposed with files that could not be saved, so an undo would not be whole, whatever its tier.
    not_restorable: bool,
    /// Its caller executes it, as a coding agent does.
    by_caller: bool,
    /// Its changes may be a person's, so it is undone only when it is named.
    doubtful: bool,
    /// It is true if the process of its server ended while it waited, and is otherwise left out.
    #[schemars(default, skip_serializing_if = "std::ops::Not::not")]
    server_restarted: bool,
}

/// So many different people, each with one of these names or in one of these groups.
#[derive(JsonSchema)]
struct Quorum {
    approvals: u8,
    from: Vec<String>,
    /// Those of the names that meant a declared principal. It is left out if none did.
    #[schemars(default, skip_serializing_if = "Vec::is_empty")]
    principals: Vec<String>,
}

#[derive(JsonSchema)]
struct Inquiry {
    /// A stable code. Only `not_found` and `not_found_yet` say that the recipient shows no effect.
    finding: String,
    why: String,
    #[schemars(extend("format" = "date-time"))]
    at: String,
    /// The value or the error that came back.
    saw: Value,
}

/// An action and what it changed. Secrets are masked.
#[derive(JsonSchema)]
pub(super) struct Changes {
    #[schemars(flatten)]
    action: Action,
    files: Vec<FileChange>,
    /// What changed in git's own records, in a few words.
    git: Option<String>,
    /// How the value of its `before` read changed, as a unified diff.
    state_diff: Option<String>,
    /// Why its changes cannot be shown, if they cannot.
    unavailable: Option<String>,
}

#[derive(JsonSchema)]
struct FileChange {
    path: String,
    #[schemars(extend("enum" = ["created", "deleted", "changed", "moved"]))]
    effect: String,
    /// Where it was moved from.
    from: Option<String>,
    lines_added: u64,
    lines_removed: u64,
    /// A unified diff.
    diff: Option<String>,
    /// What a diff does not show, such as a change of mode.
    notes: Vec<String>,
    /// Git keeps it for itself, as it does its index.
    git_record: bool,
}

/// One thing that happened to an action.
#[derive(JsonSchema)]
pub(super) struct Entry {
    #[schemars(extend("format" = "date-time"))]
    at: String,
    kind: String,
    by: Option<String>,
    text: String,
    /// Another action that it concerns.
    link: Option<String>,
}

/// One or more equal calls that were refused. Secrets are masked.
#[derive(JsonSchema)]
pub(super) struct Refused {
    #[schemars(extend("const" = "refused"))]
    state: String,
    tool: String,
    /// A string, if they were too long to keep.
    args: Value,
    #[schemars(default, skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
    caller: String,
    run: String,
    reason: String,
    why: String,
    /// The id of the budget that it would have gone over.
    budget: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    first: String,
    #[schemars(extend("format" = "date-time"))]
    last: String,
    count: u64,
}

#[derive(JsonSchema)]
struct Refusal {
    reason: String,
    why: String,
}

/// A read or a refusal. It has no id, since it is no action.
#[derive(JsonSchema)]
pub(super) struct Unrecorded {
    run: String,
    tool: String,
    args: Value,
    #[schemars(extend("enum" = ["done", "failed", "refused"]))]
    state: String,
    reason: Option<String>,
    result: Value,
    replayed: bool,
    caller: String,
    decided_by: (),
    why: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
pub(super) enum Reply {
    Action(Box<Action>),
    Unrecorded(Box<Unrecorded>),
}

/// What an undo or a redo did, or would do.
#[derive(JsonSchema)]
pub(super) struct Undo {
    /// Every action that may have had an effect is undone, or would be.
    complete: bool,
    dry_run: bool,
    /// Newest first.
    actions: Vec<Undoing>,
}

#[derive(JsonSchema)]
struct Undoing {
    #[schemars(flatten)]
    action: Action,
    undo: UndoResult,
}

#[derive(JsonSchema)]
struct UndoResult {
    #[schemars(extend("enum" = ["undone", "would_undo", "already_undone", "redone", "would_redo", "already_redone", "waits", "no_effect", "kept", "left", "unknown"]))]
    outcome: String,
    /// Why it is left, if it is.
    #[schemars(flatten)]
    refusal: Option<Refusal>,
    /// The calls that put it back.
    calls: Vec<PlannedCall>,
    /// The paths that are put back.
    paths: Vec<String>,
    /// What becomes of each of them.
    files: Vec<FileRestore>,
    /// The later work that is in the way, or that was overwritten.
    conflicts: Vec<Conflict>,
    /// What could not be put back as it was.
    not_restored: Vec<String>,
    /// For a redo that makes the change again, the action that does.
    action: Option<String>,
    /// What the outcome does not speak for, such as what an unknown program did outside the project.
    note: Option<String>,
}

#[derive(JsonSchema)]
struct FileRestore {
    path: String,
    #[schemars(extend("enum" = ["deleted", "restored", "moved_back"]))]
    effect: String,
    /// Where it is moved back from.
    from: Option<String>,
    /// In a dry run, a unified diff from the file as it is now.
    diff: Option<String>,
    /// Git keeps it for itself, as it does its index.
    git_record: bool,
}

#[derive(JsonSchema)]
struct Conflict {
    /// Names it in `accept`. It changes when the later work does.
    id: String,
    path: Option<String>,
    why: String,
    /// What the action's `before` read just after it.
    then: Value,
    /// What that reads now.
    now: Value,
}

#[derive(JsonSchema)]
struct PlannedCall {
    call: String,
    args: Value,
}

/// The actions of one run, counted.
#[derive(JsonSchema)]
pub(super) struct RunSummary {
    run: String,
    caller: String,
    #[schemars(extend("format" = "date-time"))]
    first: String,
    #[schemars(extend("format" = "date-time"))]
    last: String,
    states: BTreeMap<String, u64>,
}

/// A signed record with no arguments or results. The manual's page on evidence gives its format.
#[derive(JsonSchema)]
pub(super) struct Evidence {
    format: String,
    run: Option<String>,
    caller: Option<String>,
    counts: BTreeMap<String, u64>,
    actions: Vec<BTreeMap<String, Value>>,
    records: Vec<BTreeMap<String, Value>>,
    anchors: Vec<BTreeMap<String, Value>>,
    public_key: String,
    signature: String,
}

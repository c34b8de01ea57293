//! Drives Pawl's core against a store and tools. This crate is internal to `pawl`, which holds the only API that is
//! promised. `ARCHITECTURE.md` says what each module does, and `tests/stores/layers.rs` keeps their imports going one way.

mod action;
pub mod audit;
mod caller;
mod engine;
mod error;
mod gate;
mod home;
mod journal;
mod keyring;
mod kill;
pub mod outbox;
mod program;
mod progress;
pub mod query;
mod report;
mod retention;
mod runs;
mod settings;
mod snapshot;
pub mod store;
mod tasks;
mod tools;
mod undo;
pub mod units;
mod watch;

pub use action::{
    Actions, Explanation, Forecast, HandOver, Inquiry, PastCall, Permit, PlanRefusal, Replayed, Resolution, Stage,
    StageRecord, steps,
};
pub use audit::{Progress, Verdict};
pub use caller::{Caller, Fence};
pub use engine::{Engine, OnLoss, Setup};
pub use error::Error;
pub use gate::{Call, Conversation, Executor, Lasting};
pub use home::Vault;
pub use journal::{Anchor, Journal, Notice, Page, Refused, RememberedTool};
pub use kill::kill_point;
pub use program::Program;
pub use query::{RefusalSearch, RunSummary};
pub use report::{Details, Reply, Report, Wording, format_time};
pub use retention::{DiskUse, Retention, release_reserve};
pub use runs::{PRUNED, Record, Runs};
pub use snapshot::{FileChange, FileEffect, FileRestore, RestoreEffect, check_project_size};
pub use store::{Listing, StoreAt, StoreError};
pub use tasks::{current_request, for_request};
pub use tools::{
    Catalog, CodeFiles, Confirm, Contents, Context, Deadline, Destroys, Grant, Input, InputRequest, Judged, NOTICED,
    OWN_TOOLS, Offer, Outcome, OwnFiles, PlannedCall, RESTORE, Reach, Read, ShellJudge, Source, SourceSettings, Tool,
    Trace, Tracking, git_settings_add_no_code, paths,
};
pub use undo::{
    Changes, Conflict, InParts, LatestUndo, Selection, Undo, UndoOptions, UndoOutcome, UndoResult, Undoer, Undoing,
    Undos,
};
pub use watch::{CallName, Watch};

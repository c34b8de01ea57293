//! Pawl's decisions as pure functions. In the order in which a call meets them: [`gate`], [`identity`], [`admit`],
//! [`claim`], [`settle`], [`recover`] and [`undo`].
//!
//! Nothing here reads a clock, a network or a disk, but for the rules of a time zone that an expression names. Time and
//! history come in as values, so any crash can be replayed without a process. This crate is internal to `pawl`, which
//! holds the only API that is promised.

mod action;
mod address;
pub mod admit;
mod amount;
pub mod approvers;
mod budget;
pub mod claim;
mod clock;
pub mod defaults;
mod definition;
mod event;
mod expr;
mod fraction;
pub mod gate;
pub mod identity;
mod ids;
mod json;
mod key;
mod labels;
mod mask;
mod nearest;
pub mod partial;
mod policy;
pub mod recover;
mod refusal;
pub mod result;
pub mod run;
mod schema;
pub mod settle;
mod status;
mod time;
mod tool_filter;
pub mod undo;
pub mod watch;

pub use action::{Action, IllegalEvent, PayloadRef, State};
pub use address::Address;
pub use amount::Amount;
pub use approvers::{Account, Approver, Approvers, Needs, Quorum};
pub use budget::{Budget, Charge, Excess, Per};
pub use clock::{Clock, Periods, Reading};
pub use definition::Definition;
pub use event::{Attempt, Binding, Event, Grantor, Opened, Probed, ServerProcess, Settler, Undoes, Waits};
pub use expr::{Expr, ExprError, Scope, Template, command};
pub use ids::{ActionId, Digest, Owner};
pub use json::{Json, JsonError, Number, Raw, object};
pub use key::Key;
pub use labels::Labels;
pub use mask::{MASK, Masker};
pub use nearest::{cut, did_you_mean, is_near};
pub use pawl_limits::engine as limits;
pub use policy::{
    CallPlan, Case, FromPreset, Globs, Limits, Mode, NamedRead, Policy, Probe, Repeat, Rule, Then, Tier, ToolPolicy,
};
pub use refusal::{Reason, Refusal};
pub use schema::Schema;
pub use status::Status;
pub use time::{Span, Time};
pub use tool_filter::ToolFilter;

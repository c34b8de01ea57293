//! The tools on offer: where they come from, how one is found and called, and which paths it may reach.

mod catalog;
mod check;
mod code_files;
mod grant;
mod judged;
mod own_files;
mod own_reads;
mod path_arguments;
pub mod paths;
mod source;
mod spellings;
mod tool;
mod trace;

pub(crate) use self::catalog::check_pin;
pub use self::catalog::{Catalog, Confirm, NOTICED, OWN_TOOLS, Offer, RESTORE};
pub(crate) use self::check::{Check, NamedCheck};
pub use self::code_files::{CodeFiles, Contents, git_settings_add_no_code};
pub use self::grant::{Deadline, Grant, Input, Read};
pub use self::judged::{Destroys, Judged, Reach, ShellJudge, Tracking};
pub use self::own_files::OwnFiles;
pub use self::own_reads::PlannedCall;
pub(crate) use self::own_reads::{ProbeAnswer, ReadFailure, StateRead, plan_calls};
pub use self::source::{Context, InputRequest, Outcome, Source, SourceSettings};
pub(crate) use self::spellings::{fold, is_spelling_of, new_spellings, other_spellings};
pub use self::tool::Tool;
pub(crate) use self::tool::catch_panic;
pub use self::trace::Trace;

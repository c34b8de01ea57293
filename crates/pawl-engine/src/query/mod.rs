//! What people ask of the journal: lists, searches, timelines and budgets.

mod budgets;
mod commands;
mod list;
mod observed;
mod refusals;
mod revision;
mod search;
mod timeline;
mod when;
mod words;

use std::sync::Arc;

pub use self::budgets::{Balance, Spending};
pub use self::list::RunSummary;
pub use self::observed::{Observed, ObservedGroup};
pub use self::refusals::RefusalSearch;
pub use self::revision::Revision;
pub use self::search::{RunCount, Search};
pub use self::timeline::TimelineEntry;
pub use self::when::When;
pub use self::words::Words;
use crate::journal::Journal;

/// Answers questions, and changes no action but to record what has lapsed.
#[derive(Clone)]
pub struct Query {
    pub(crate) journal: Arc<Journal>,
}

//! What a source makes of one call.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_core::{Refusal, Tier};

/// Stands in for the tool's `tier`, `snapshot` and `ask`, for one call.
pub struct Judged {
    pub tier: Tier,
    /// The name of the source's own rule that decided, and why it applies.
    pub rule: &'static str,
    pub why: String,
    /// It is refused, in every mode and whatever the rules say.
    pub is_forbidden: bool,
    /// Why it waits for a person, unless an `allow` rule matches.
    pub waits: Option<Refusal>,
    pub ask: String,
    pub reach: Reach,
    /// The project's folder, if that may be another than the engine's.
    pub project: Option<PathBuf>,
    /// `None` if it is not seen to delete or overwrite anything in the project.
    pub destroys: Option<Destroys>,
    /// It may go on after its caller has reported it.
    pub background: bool,
    pub runs_git: bool,
    /// What it is seen to do that no snapshot can take back. Its undo is never complete.
    pub beyond_undo: Option<String>,
    /// What it may do unseen. Its undo says so.
    pub not_covered: Option<String>,
}

/// Says whether a call may delete or overwrite something at or below a path, which is relative to the project.
pub type Destroys = Box<dyn Fn(&Path, Tracking) -> bool + Send + Sync>;

/// Judges a command that a server would run in its shell. A refusal holds in every mode.
pub type ShellJudge = Arc<dyn Fn(&str) -> Result<Judged, Refusal> + Send + Sync>;

impl Judged {
    pub(crate) fn may_destroy(&self, path: &Path, tracking: Tracking) -> bool {
        self.destroys.as_ref().is_some_and(|destroys| destroys(path, tracking))
    }
}

/// The files that a call may change.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    Nothing,
    /// Absolute paths.
    Paths(Vec<PathBuf>),
    Project,
}

/// Whether Git may track a path. Many of its commands touch only what it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracking {
    Possible,
    Never,
}

//! Judges what a coding agent's shell command or file tool would change, without running anything.
//!
//! The stages, in order: `syntax` parses, `walk` follows the script and works out each command's words and folder,
//! `programs` and `special` say what a command does with its words, and `access` says what that means for a path.
//! `docs/reference/shell.md` gives the rules.

mod access;
mod address;
mod judgement;
mod marks;
mod places;
mod programs;
mod special;
mod syntax;
mod walk;

use std::path::Path;

pub use judgement::{Judgement, Kind, PathPattern, Tracking};
pub use places::Places;
pub use programs::{ProgramRules, Programs, RuleError};

use access::{Access, Files};
use judgement::Rule;

/// Judges a command as Bash would read it. It looks at the disk only to follow links and globs.
pub fn judge(command: &str, places: &Places, programs: &Programs) -> Judgement {
    walk::judge(command, places, programs)
}

/// Judges a file tool's write. A relative path starts at [`Places::cwd`].
pub fn judge_write(path: &Path, places: &Places) -> Judgement {
    judge_path(path, Access::Write, places)
}

/// Judges a file tool's read of a file, or its search of a folder.
pub fn judge_read(path: &Path, places: &Places) -> Judgement {
    judge_path(path, Access::Search, places)
}

/// Judges a fetch tool's GET.
pub fn judge_fetch(url: &str, places: &Places) -> Judgement {
    if let Some(path) = address::file_path(url) {
        return judge_read(Path::new(&path), places);
    }
    let mut judgement = Judgement::new();
    if address::gives_credentials(url) {
        judgement.raise(Rule::Credentials, "The tool", "asks a cloud's metadata service, which gives out credentials");
    }
    judgement
}

fn judge_path(path: &Path, access: Access, places: &Places) -> Judgement {
    let (mut files, mut judgement) = (Files::new(places), Judgement::new());
    // Some agents' tools expand `~`, and none means a folder of that name.
    let path = path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| places.home.join(rest));
    files.check(&mut judgement, "The tool", access, &places.cwd.to_string_lossy(), &path.to_string_lossy());
    judgement
}

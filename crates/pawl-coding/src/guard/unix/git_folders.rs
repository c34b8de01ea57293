//! The repository of a linked worktree or a submodule, which lies outside the project.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use pawl_limits::guard::GIT_FILE_BYTES_MAX;

/// An earlier command could have written the `.git` file, so the repository must name this project in return.
pub(super) fn of(project: &Path) -> Option<PathBuf> {
    let project = project.canonicalize().ok()?;
    let own = project.join(read(&project.join(".git"))?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let leads_to =
        |path: &str, expected: &Path| own.join(path.trim()).canonicalize().is_ok_and(|path| path == expected);
    let repository = if read(&own.join("gitdir")).is_some_and(|back| leads_to(&back, &project.join(".git"))) {
        own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?
    } else {
        let settings = read(&own.join("config"))?;
        let mut worktrees = settings.lines().filter_map(|line| line.trim().strip_prefix("worktree = "));
        worktrees.any(|back| leads_to(back, &project)).then_some(own.as_path())?
    };
    (repository.join("HEAD").is_file() && repository.join("objects").is_dir()).then(|| repository.to_owned())
}

fn read(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    std::io::read_to_string(file.take(GIT_FILE_BYTES_MAX)).ok()
}

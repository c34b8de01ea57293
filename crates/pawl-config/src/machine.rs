//! The user's folders and variables.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// What a call is judged against, besides its project. Its paths are absolute, with links followed where they exist.
#[derive(Clone, Debug)]
pub struct Machine {
    pub home: PathBuf,
    /// Pawl's own folder, which holds a journal for each project.
    pub state: PathBuf,
    pub temporary: Vec<PathBuf>,
    pub variables: BTreeMap<String, String>,
}

impl Machine {
    pub fn from_environment() -> Result<Self, String> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let variables: BTreeMap<_, _> = std::env::vars_os().filter_map(text).collect();
        let folder = |name: &str| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        let home = real(home.ok_or("The home folder is not known. Set HOME.")?);
        let state = folder("XDG_STATE_HOME").or_else(|| folder("LOCALAPPDATA").filter(|_| cfg!(windows)));
        let state = real(state.unwrap_or_else(|| home.join(".local/state"))).join("pawl");
        let usual = ["/tmp", "/var/tmp", "/dev/shm"].into_iter().filter(|_| cfg!(unix)).map(PathBuf::from);
        let mut temporary: Vec<_> = [std::env::temp_dir()].into_iter().chain(usual).collect();
        temporary.dedup();
        Ok(Self { home, state, temporary, variables })
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned()
    }
}

/// `path` with its links followed, as far as it exists.
pub fn real(path: PathBuf) -> PathBuf {
    let follow = |above: &std::path::Path| {
        Some(above.canonicalize().ok()?.iter().chain(path.strip_prefix(above).ok()?).collect())
    };
    path.ancestors().find_map(follow).unwrap_or(path)
}

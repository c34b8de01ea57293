//! Where a confined command may write.
//!
//! Landlock can only open a whole tree. So a folder that holds something protected stays closed, and each other entry
//! in it is opened. Nothing can then be made, removed or renamed directly in that folder.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pawl_tools::{Sandbox, resolve_links};

use super::{git_folders, known};
use crate::Project;
use crate::guard::Request;

const DEVICES: [&str; 7] =
    ["/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];

pub(super) struct Places {
    write: BTreeSet<PathBuf>,
    state: PathBuf,
}

impl Places {
    /// Makes the caches and the agent's folders that are missing, since the command could not.
    pub(super) fn find(project: &Project, request: &Request) -> Self {
        let machine = &project.machine;
        // The machine's paths have had their links followed already.
        let named_home = std::env::home_dir().unwrap_or_default();
        let named_state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = with_links_on_the_way(&named_state.unwrap_or(named_home.join(".local/state")).join("pawl"));
        let mut places = Self { write: BTreeSet::new(), state: resolve_links(&machine.state) };
        let state = [state, vec![places.state.clone()]].concat();
        let state_and_home = [state.clone(), with_links_on_the_way(&named_home)].concat();
        for place in &request.allow_write {
            places.open(resolve_links(place), &state);
        }
        let mut open = |place: &Path| {
            // A link in a writable place may be an earlier command's work, and could lead anywhere.
            if !links_on_the_way(place).iter().any(|link| places.covers(link)) {
                places.open(resolve_links(place), &state_and_home);
            }
        };
        open(project.folder());
        DEVICES.iter().for_each(|device| open(Path::new(device)));
        // The user's own `TMPDIR` comes first there, and may be a link in one of the others.
        machine.temporary.iter().rev().for_each(|folder| open(folder));
        let known = known::prepare(&machine.home, &request.command);
        known.iter().chain(&git_folders::of(project.folder())).for_each(|place| open(place));
        // `> /dev/stderr` opens the file or terminal behind it anew.
        let outputs = ["/proc/self/fd/1", "/proc/self/fd/2"].iter().filter_map(|output| fs::canonicalize(output).ok());
        outputs.filter(|output| !output.is_dir()).for_each(|output| open(&output));
        places
    }

    /// Opens as much of `place` as leaves `protected` closed, and the folders above that.
    fn open(&mut self, place: PathBuf, protected: &[PathBuf]) {
        if place.starts_with(&self.state) || protected.contains(&place) {
            return;
        }
        if !protected.iter().any(|inner| inner.starts_with(&place)) {
            self.write.insert(place);
            return;
        }
        for entry in place.read_dir().into_iter().flatten().flatten() {
            // A rule holds for a file under all its names, and one of those may be protected.
            if entry.metadata().is_ok_and(|found| found.is_dir() || (!found.is_symlink() && found.nlink() == 1)) {
                self.open(entry.path(), protected);
            }
        }
    }

    /// Whether all of `place` may be changed. It has no link among its folders.
    pub(super) fn covers(&self, place: &Path) -> bool {
        place.ancestors().any(|above| self.write.contains(above))
    }

    /// For a folder that Pawl has just made.
    pub(super) fn add(&mut self, folder: PathBuf) {
        self.write.insert(folder);
    }

    pub(super) fn into_sandbox(self) -> Sandbox {
        Sandbox { write: self.write.into_iter().collect(), secrets: vec![self.state] }
    }
}

/// Where `path` leads, and each link that could be replaced to make it lead elsewhere.
fn with_links_on_the_way(path: &Path) -> Vec<PathBuf> {
    links_on_the_way(path).into_iter().chain([resolve_links(path)]).collect()
}

/// Where each link lies that is followed to reach `path`.
fn links_on_the_way(path: &Path) -> Vec<PathBuf> {
    let (mut links, mut paths) = (Vec::new(), vec![path.to_owned()]);
    while let Some(path) = paths.pop() {
        for part in path.ancestors() {
            if let (Ok(target), Some(folder), Some(name)) = (part.read_link(), part.parent(), part.file_name()) {
                let folder = resolve_links(folder);
                if !links.contains(&folder.join(name)) {
                    links.push(folder.join(name));
                    paths.push(folder.join(target));
                }
            }
        }
    }
    links
}

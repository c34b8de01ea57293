//! Snapshots of a whole project: what they leave out, and which of their differences count.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use pawl_core::Digest;
use pawl_limits::coding::FILE_SHARE_OF_SNAPSHOT;
use pawl_limits::snapshot::GAPS_PER_KIND_MAX;
use pawl_snapshot::{Difference, Error, GapKind, Options, Snapshot as Tree};
use serde::{Deserialize, Serialize};

use super::sieve::{Omit, Sieve, check_project_size, too_large};
use super::take::over_limit;
use super::{Disk, Snapshot, git, name, words};
use crate::tools::{Judged, Reach, Tracking};

/// A file in Pawl's folder that says that the project was within the limits when it was last saved.
const FITS: &str = "fits";

/// What a project's snapshot does not speak for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Omissions {
    /// The project's folder, where a server works in one of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
    /// Folders that were marked as rebuildable then. A command may add or remove the mark.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    marked: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    irreplaceable: BTreeSet<String>,
    /// Paths whose changes since are somebody else's.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    others: BTreeSet<String>,
}

impl Snapshot {
    /// The same, as the start of a change that the changes to `paths` are no part of.
    pub(crate) fn without<'a>(mut self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        self.project.get_or_insert_default().others = paths.into_iter().map(|path| name::encode(path)).collect();
        self
    }

    /// Whether it has the whole project, or else every root of `other`, which lies within the project.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.is_whole() || other.roots.iter().all(|root| self.roots.contains(root))
    }

    fn is_whole(&self) -> bool {
        self.roots.iter().any(String::is_empty)
    }

    /// What to read so as to have the files of both.
    pub(crate) fn joined(&self, other: &Self) -> Self {
        if other.is_whole() {
            return other.clone();
        }
        let roots: BTreeSet<_> = self.roots.iter().chain(&other.roots).cloned().collect();
        Self { roots: roots.into_iter().collect(), ..self.clone() }
    }

    /// What it leaves out, and no build makes again.
    pub(super) fn irreplaceable(&self) -> impl Iterator<Item = &String> {
        self.project.iter().flat_map(|project| &project.irreplaceable)
    }

    /// What was here and was not saved, and is not in `later`.
    pub(crate) fn irreplaceable_gone_from(&self, later: &Self) -> Vec<String> {
        let Some((then, now)) = self.project.as_ref().zip(later.project.as_ref()) else { return Vec::new() };
        then.irreplaceable.difference(&now.irreplaceable).filter(|name| !then.others.contains(*name)).cloned().collect()
    }
}

impl Disk {
    pub(crate) fn roots_of(&self, project: &Path) -> Vec<PathBuf> {
        [project.to_owned()].into_iter().chain(git::outer_roots(project)).collect()
    }

    fn project_of(&self, snapshot: &Snapshot) -> PathBuf {
        let own = snapshot.project.as_ref().and_then(|project| project.folder.as_ref());
        own.map_or_else(|| self.folder.clone(), |name| self.path_of(name))
    }

    /// The names of the paths that the user has had left out of snapshots, and that are there.
    pub(crate) fn left_out_folders(&self) -> Vec<String> {
        let listed = self.leave_out.iter().filter(|path| **path != self.home.path && path.is_dir());
        listed.map(|path| self.name_of(path)).collect()
    }

    /// Whether other worktrees of the repository change this recorded path too.
    pub(crate) fn is_shared_with_worktrees(&self, path: &Path) -> bool {
        path.is_absolute() && git::is_shared(&self.folder, path)
    }

    /// Whether a snapshot of the whole project would hold all the files of this one.
    pub(crate) fn is_within_project(&self, snapshot: &Snapshot) -> bool {
        let sieve = Sieve::new(&self.folder, &self.leave_out);
        snapshot.roots.iter().map(|root| self.path_of(root)).all(|root| {
            let mut inner = root.ancestors().take_while(|place| *place != self.folder);
            root.starts_with(&self.folder) && inner.all(|place| sieve.omits(place, place != root).is_none())
        })
    }

    /// [`Self::before`] for a call that was judged. Of what cannot be saved, it names only what the call may destroy.
    pub(super) fn project_before(
        &self,
        mut snapshot: Snapshot,
        judged: &Judged,
        save: bool,
    ) -> Result<(Snapshot, Vec<String>), String> {
        let own = judged.project.as_ref().filter(|own| **own != self.folder).map(|own| self.name_of(own));
        let mark = own.as_ref().map_or(FITS.to_owned(), |own| format!("{FITS}-{}", Digest::of(&[own.as_bytes()])));
        snapshot.project = Some(Omissions { folder: own, ..Omissions::default() });
        let (is_whole, fits) = (judged.reach == Reach::Project, self.home.path.join(mark));
        let folder = self.project_of(&snapshot);
        let within = |recorded: &Path| {
            let place = self.folder.join(recorded);
            place.strip_prefix(&folder).unwrap_or(&place).to_owned()
        };
        let lost = |why: String| {
            _ = fs::remove_file(&fits);
            Ok((
                Snapshot { lost: Some(why.clone()), ..snapshot.clone() },
                vec![format!("nothing can be saved, as {why}")],
            ))
        };
        // Saving would find out too, but only after it had copied as much as the limits allow.
        let is_new = is_whole && !fits.exists();
        if is_new && let Err(why) = check_project_size(&folder, &self.limits, &self.leave_out) {
            return lost(why);
        }
        if is_whole && !save && judged.destroys.is_none() {
            return Ok((snapshot, Vec::new()));
        }
        let (tree, project) = match self.read(&snapshot, save, 1) {
            Err(error) if over_limit(&error).is_some() => return lost(too_large(&error)),
            read => read.map_err(words)?,
        };
        if is_new && save {
            _ = fs::write(&fits, "");
        }
        let mut losses = Vec::new();
        // Git's commands leave the project's own objects alone, and the source knows those that do not.
        for name in project.iter().flat_map(|project| &project.irreplaceable) {
            let path = within(&name::decode(name));
            if path.starts_with(".git") {
                continue;
            }
            let is_listed = self.leave_out.contains(&folder.join(&path));
            let at_risk = judged.may_destroy(&path, if is_listed { Tracking::Possible } else { Tracking::Never });
            losses.extend((at_risk && path.is_relative()).then(|| format!("{name} is left out of snapshots")));
        }
        for alike in tree.gaps().chunk_by(|one, other| one.kind == other.kind) {
            // A list that is full may not be whole.
            let is_full = alike.len() >= GAPS_PER_KIND_MAX && judged.may_destroy(Path::new(""), Tracking::Possible);
            let at_risk = alike
                .iter()
                .filter(|gap| !is_whole || is_full || judged.may_destroy(&within(&gap.path), Tracking::Possible));
            losses.extend(at_risk.filter(|gap| gap.kind != GapKind::HardLink).map(ToString::to_string));
        }
        Ok((self.holding(Snapshot { project, ..snapshot }, tree, save)?, losses))
    }

    /// Reads the roots of `like`. Where that has an opinion on a folder, it stands, so that the two can be compared.
    pub(super) fn read_project(
        &self,
        like: &Snapshot,
        options: Options<'_>,
        read: impl Fn(&Options<'_>) -> Result<Tree, Error>,
    ) -> Result<(Tree, Omissions), Error> {
        let (earlier, project) = (self.open(like).ok(), self.project_of(like));
        let folder = like.project.as_ref().and_then(|then| then.folder.clone());
        let found = Mutex::new(Omissions { folder, ..Omissions::default() });
        let was_marked = |name: &String| like.project.as_ref().is_some_and(|then| then.marked.contains(name));
        let was_saved =
            |place: &Path| earlier.as_ref().is_some_and(|tree| tree.entries(place).is_ok_and(|all| all.len() > 1));
        let sieve = Sieve::new(&project, &self.leave_out);
        let skip = |place: &Path, is_folder: bool| {
            let omit = sieve.omits(place, is_folder);
            match (omit, is_folder.then(|| self.name_of(place))) {
                (Some(Omit::Always), _) => {}
                (Some(Omit::Irreplaceable), _) => _ = found.lock().irreplaceable.insert(self.name_of(place)),
                (omit, Some(name)) if was_marked(&name) || (omit.is_some() && !was_saved(place)) => {
                    found.lock().marked.insert(name);
                }
                _ => return false,
            }
            true
        };
        let file_bytes_max = self.limits.snapshot_bytes_max / FILE_SHARE_OF_SNAPSHOT;
        let tree = read(&Options { skip: Some(&skip), file_bytes_max, ..options })?;
        Ok((tree, found.into_inner()))
    }

    /// What a change from `before` to `after` consists of.
    pub(crate) fn differences(&self, before: &Snapshot, after: &Snapshot) -> Result<Vec<Difference>, String> {
        let (old, new) = (self.open(before)?, self.open(after)?);
        let mut differences = old.differences(&new).map_err(words)?;
        let Some(then) = &before.project else { return Ok(differences) };
        let omitted = [then].into_iter().chain(&after.project).flat_map(|it| it.marked.iter().chain(&it.irreplaceable));
        let unseen: Vec<_> =
            omitted.map(|name| name::decode(name)).chain(git::others_branches(&self.project_of(before))).collect();
        differences.retain(|Difference { path, after, .. }| {
            !(unseen.iter().any(|folder| path.starts_with(folder))
                || then.others.contains(&name::encode(path))
                || (after.is_some() && git::is_of_remotes(path))
                || self.has_same_staged_files(path, &old, &new))
        });
        Ok(differences)
    }
}

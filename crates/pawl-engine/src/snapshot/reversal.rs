//! Takes changes to files back: finds what to put back and what later work is in the way, and then does it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use pawl_core::Digest;
use pawl_snapshot::{Difference, Entry, GapKind, Kind, RestoreOptions, Snapshot as Tree};

use super::format_1::Manifest;
use super::{Disk, Snapshot, format_1, git, git_objects, name, words};

/// What one action, or one step of an undo, did to its files.
#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) before: Snapshot,
    pub(crate) after: Option<Snapshot>,
    pub(crate) format_1_after: Option<Manifest>,
}

/// The files as they were before a change.
#[derive(Clone)]
pub(super) enum Source {
    Tree(Tree),
    Packed(Arc<Snapshot>),
}

/// The paths that a dry run would have put back so far, on which older actions are judged. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct DryRunFiles(pub(super) Arc<Mutex<BTreeMap<PathBuf, Source>>>);

/// The paths to put back for one change, in order.
pub(super) struct Part {
    source: Source,
    paths: Vec<PathBuf>,
}

/// What taking some changes back would do.
pub(crate) struct Reversal {
    /// The newest change first.
    pub(super) parts: Vec<Part>,
    /// The files that it replaces.
    pub(crate) now: Snapshot,
    /// The paths that it changes.
    pub(crate) paths: Vec<String>,
    /// Those of them that hold later work, each with the version of that work.
    pub(crate) conflicts: BTreeMap<String, Vec<u8>>,
    /// Why what it replaces is not saved, if it is not.
    pub(crate) unsaved: Option<String>,
    /// How a change left its files was not recorded, so any of its paths may hold later work. This is their version.
    pub(crate) unseen: Option<Vec<u8>>,
    /// The changes changed nothing.
    pub(crate) untouched: bool,
    /// What it cannot put back.
    known_failures: Vec<String>,
    /// What was never saved, and is back only if it turns out to be there.
    irreplaceable: Vec<String>,
    /// The saved copies of Git's objects from which some have gone.
    git_objects: Vec<pawl_snapshot::Reference>,
}

/// One path that a change touched.
struct PathStatus {
    path: PathBuf,
    is_as_before: bool,
    is_as_left: bool,
    /// A file or link must take the place of whatever folder is there.
    was_not_folder: bool,
}

/// The files as they will be when the parts so far are put back.
pub(super) struct Projection<'a> {
    pub(super) disk: &'a Disk,
    pub(super) now: &'a Tree,
    pub(super) parts: &'a [Part],
    pub(super) assumed: &'a BTreeMap<PathBuf, Source>,
}

impl Projection<'_> {
    pub(super) fn source(&self, path: &Path) -> Option<&Source> {
        let has_path = |part: &&Part| part.paths.binary_search_by(|other| other.as_path().cmp(path)).is_ok();
        self.parts.iter().rev().find(has_path).map(|part| &part.source).or(self.assumed.get(path))
    }

    pub(super) fn entry(&self, path: &Path) -> Result<Option<Entry>, String> {
        match self.source(path) {
            Some(Source::Tree(tree)) => tree.entry(path),
            _ => self.now.entry(path),
        }
        .map_err(words)
    }

    fn packed_entry(&self, path: &Path) -> Result<Option<format_1::Entry>, String> {
        match self.source(path) {
            Some(Source::Tree(tree)) => format_1::describe(self.disk, tree, path, false),
            Some(Source::Packed(snapshot)) => {
                Ok(snapshot.format_1.as_ref().and_then(|packed| packed.entries.get(&name::encode(path)).cloned()))
            }
            None => format_1::describe(self.disk, self.now, path, true),
        }
    }

    pub(super) fn exists(&self, path: &Path) -> Result<bool, String> {
        match self.source(path) {
            Some(Source::Packed(_)) => Ok(self.packed_entry(path)?.is_some()),
            _ => Ok(self.entry(path)?.is_some()),
        }
    }

    /// The paths that `after` has changed. Without it, all that differs from `before` counts.
    fn of_tree(
        &self,
        before: &Tree,
        after: Option<&Tree>,
        differences: Vec<Difference>,
    ) -> Result<Vec<PathStatus>, String> {
        let mut found = Vec::new();
        let mut add = |path: PathBuf, was: Option<Entry>, left: Option<Option<Entry>>, relinked: bool| {
            let now = self.entry(&path)?;
            let (is_as_before, is_as_left) = (now == was, left.is_none_or(|left| left == now));
            let was_not_folder = was.is_some_and(|was| was.kind != Kind::Folder);
            // A hard link that was only made or broken is not worth a later edit of the file.
            if (after.is_some() || relinked || !is_as_before) && (is_as_left || !relinked) {
                found.push(PathStatus { path, is_as_before: is_as_before && !relinked, is_as_left, was_not_folder });
            }
            Ok::<_, String>(())
        };
        let mut unvisited: BTreeSet<_> =
            self.parts.iter().flat_map(|part| &part.paths).filter(|_| after.is_none()).collect();
        for difference in differences {
            unvisited.remove(&difference.path);
            let relinked = difference.is_relink();
            add(difference.path, difference.before, after.map(|_| difference.after), relinked)?;
        }
        unvisited
            .into_iter()
            .try_for_each(|path| add(path.clone(), before.entry(path).map_err(words)?, None, false))?;
        Ok(found)
    }

    /// In a project, Git and overlapping commands change files in ways that are nobody's later work.
    fn excuse_routine_changes(&self, changed: &mut Vec<PathStatus>, after: &Tree) {
        for status in changed.iter_mut().filter(|status| !status.is_as_left) {
            let now = match self.source(&status.path) {
                Some(Source::Tree(tree)) => tree,
                _ => self.now,
            };
            status.is_as_left = status.is_as_before || self.disk.has_same_staged_files(&status.path, after, now);
        }
        for head in changed.iter_mut().filter(|status| status.is_as_left && !status.is_as_before) {
            head.is_as_left = !self.has_later_commits(&head.path, after);
        }
        changed.retain(|status| status.is_as_left || !git::is_log(&status.path));
    }

    /// Whether `path` is a `HEAD` whose branch has moved since `after`. Putting it back alone would strand those commits.
    fn has_later_commits(&self, path: &Path, after: &Tree) -> bool {
        let mut head = Vec::new();
        if git::inside(path) != Some(Path::new("HEAD")) || after.read(path, &mut head).is_err() {
            return false;
        }
        let branch = git::branch_of(&String::from_utf8_lossy(&head)).map(|branch| path.with_file_name(branch));
        branch.is_some_and(|branch| {
            self.entry(&branch).is_ok_and(|now| now.is_some() && now != after.entry(&branch).ok().flatten())
        })
    }

    fn of_manifest(&self, before: &Manifest, after: Option<&Manifest>) -> Result<Vec<PathStatus>, String> {
        let left = after.map_or_else(|| self.disk.manifest_of(self.now), |after| Ok(after.clone()))?;
        let status = |name: &String| {
            let path = name::decode(name);
            let (was, now) = (before.get(name), self.packed_entry(&path)?);
            let was_not_folder = was.is_some_and(|was| !matches!(was, format_1::Entry::Folder { .. }));
            let is_as_left = after.is_none() || now.as_ref() == left.get(name);
            Ok(PathStatus { path, is_as_before: now.as_ref() == was, is_as_left, was_not_folder })
        };
        format_1::differences(before, &left).into_iter().map(status).collect()
    }

    /// Adds the later work in each folder that must make way for a file. Any other folder can stay for its sake.
    fn add_what_is_in_the_way(&self, changed: &mut Vec<PathStatus>) -> Result<(), String> {
        changed.sort_by(|a, b| a.path.cmp(&b.path));
        let mut later = Vec::new();
        for replaced in changed.iter().filter(|status| status.was_not_folder) {
            for (path, _) in self.now.entries(&replaced.path).map_err(words)? {
                if changed.binary_search_by(|status| status.path.cmp(&path)).is_err() && self.exists(&path)? {
                    later.push(PathStatus { path, is_as_before: false, is_as_left: false, was_not_folder: false });
                }
            }
        }
        changed.extend(later);
        changed.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }
}

impl Disk {
    /// Looks at the files of `changes`, which are oldest first, and with `save` saves them. `resumed` says that an
    /// earlier attempt may have put some paths back already.
    pub(crate) fn plan_reversal(
        &self,
        changes: &[Change],
        resumed: bool,
        save: bool,
        assumed: &DryRunFiles,
    ) -> Result<Reversal, String> {
        let like = &changes.first().ok_or("no change of its files is on record")?.before;
        let (now, mut unsaved) = self.save_now(like, save)?;
        let tree = self.open(&now)?;
        if let Some(gap) = tree.gaps().iter().find(|gap| gap.kind == GapKind::BehindLink) {
            return Err(gap.to_string());
        }
        let (mut parts, mut paths, mut conflicts) = (Vec::new(), Vec::new(), BTreeMap::new());
        let (mut unseen, mut known_failures, assumed) = (None::<Vec<u8>>, Vec::new(), assumed.0.lock());
        let mut irreplaceable = Vec::new();
        for Change { before, after, format_1_after } in changes.iter().rev() {
            let projection = Projection { disk: self, now: &tree, parts: &parts, assumed: &assumed };
            let (source, mut changed) = match &before.format_1 {
                Some(packed) => {
                    let changed = projection.of_manifest(&packed.entries, format_1_after.as_ref())?;
                    (Source::Packed(Arc::new(before.clone())), changed)
                }
                None => {
                    let differences = self.differences(before, after.as_ref().unwrap_or(&now))?;
                    irreplaceable.extend(before.irreplaceable_gone_from(after.as_ref().unwrap_or(&now)));
                    let (old, new) = (self.open(before)?, after.as_ref().map(|after| self.open(after)).transpose()?);
                    let mut changed = projection.of_tree(&old, new.as_ref(), differences)?;
                    if let Some(new) = new.filter(|_| before.is_of_project()) {
                        projection.excuse_routine_changes(&mut changed, &new);
                    }
                    (Source::Tree(old), changed)
                }
            };
            for PathStatus { path, .. } in changed.iter().filter(|_| after.is_none() && format_1_after.is_none()) {
                let version = projection.entry(path)?.map(|entry| entry.version()).unwrap_or_default();
                unseen.get_or_insert_default().extend(Digest::of(&[name::encode(path).as_bytes(), &version]).0);
            }
            projection.add_what_is_in_the_way(&mut changed)?;
            let moves_back = |entry: &Entry| {
                let Source::Tree(before) = &source else { return false };
                changed.iter().any(|other| {
                    before.entry(&other.path).is_ok_and(|was| was.is_some_and(|was| was.same_inode(entry)))
                })
            };
            for PathStatus { path, is_as_before, is_as_left, .. } in &changed {
                if pawl_core::undo::path_has_later_work(*is_as_left, *is_as_before, resumed) {
                    let version = projection.entry(path)?.map(|entry| entry.version());
                    conflicts.entry(name::encode(path)).or_insert(version.unwrap_or_default());
                }
                paths.extend((!is_as_before).then(|| name::encode(path)));
                if tree.entry(path).map_err(words)?.is_some_and(|entry| !entry.is_saved() && !moves_back(&entry)) {
                    unsaved.get_or_insert_with(|| format!("{} cannot be read, or is too large", name::encode(path)));
                }
            }
            let unknown = before.unsaved.iter().filter(|name| !paths.contains(name));
            known_failures.extend(unknown.map(|name| format!("{name} was not saved, so it may still be changed")));
            parts.push(Part { source, paths: changed.into_iter().map(|status| status.path).collect() });
        }
        paths.sort();
        paths.dedup();
        let git_objects = self.git_objects_to_restore(changes.iter().map(|change| &change.before));
        let untouched = (known_failures.is_empty() && irreplaceable.is_empty() && git_objects.is_empty())
            && parts.iter().all(|part| part.paths.is_empty());
        Ok(Reversal {
            parts,
            now,
            paths,
            conflicts,
            unsaved,
            unseen,
            untouched,
            known_failures,
            irreplaceable,
            git_objects,
        })
    }

    /// If the files cannot be saved, they are only looked at, and the second value says why.
    pub(crate) fn save_now(&self, like: &Snapshot, save: bool) -> Result<(Snapshot, Option<String>), String> {
        match self.again(like, save) {
            Err(why) if save => Ok((Snapshot { lost: Some(why.clone()), ..self.again(like, false)? }, Some(why))),
            now => Ok((now?, None)),
        }
    }

    /// Fails unless all the contents that it needs are whole.
    pub(crate) fn check_saved(&self, reversal: &Reversal) -> Result<(), String> {
        let progress = self.counter("Saved copies checked");
        for Part { source, paths } in &reversal.parts {
            match source {
                Source::Tree(tree) => {
                    paths.chunks(1).try_for_each(|path| tree.check(path).map(|()| progress(1))).map_err(words)?;
                }
                Source::Packed(snapshot) => {
                    for (packed, name) in snapshot
                        .format_1
                        .iter()
                        .flat_map(|packed| packed.entries.keys().map(move |name| (packed, name)))
                    {
                        self.unpack_file(packed, name, std::io::sink()).map_err(|error| format!("{name}: {error}"))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Puts the paths back. Returns a clause for each thing that is not as it was.
    pub(crate) fn reverse(&self, reversal: &Reversal) -> Vec<String> {
        let progress = self.counter("Paths put back");
        let options = RestoreOptions { progress: Some(&progress), ..RestoreOptions::default() };
        let restore = |(at, part): (usize, &Part)| match &part.source {
            Source::Packed(snapshot) => self.restore_packed(snapshot, &part.paths),
            Source::Tree(tree) => {
                let now =
                    if at == 0 { self.open(&reversal.now)? } else { self.open(&self.again(&reversal.now, false)?)? };
                let restored = tree.restore(&now, &part.paths, &options).map_err(words)?;
                Ok(restored.failures.iter().map(ToString::to_string).collect())
            }
        };
        let failures = reversal.parts.iter().enumerate().flat_map(|part| restore(part).unwrap_or_else(|why| vec![why]));
        let mut failures: Vec<_> = failures.chain(reversal.known_failures.iter().cloned()).collect();
        for saved in &reversal.git_objects {
            let lost = |error| vec![format!("Git's objects could not be put back: {error}")];
            failures.extend(self.restore_git_objects(saved).unwrap_or_else(lost));
        }
        let gone = reversal.irreplaceable.iter().filter(|name| !self.path_of(name).exists());
        failures.extend(gone.map(|name| format!("{name} is gone, and snapshots do not hold it")));
        if reversal.now.is_of_project() {
            failures.extend(git_objects::dangling(&self.folder, reversal.paths.iter().map(|path| name::decode(path))));
        }
        failures
    }

    /// Notes, for the rest of a dry run, what the reversal would put back.
    pub(crate) fn note_dry_run(&self, reversal: &Reversal, assumed: &DryRunFiles) -> Result<(), String> {
        let (mut assumed, now) = (assumed.0.lock(), self.open(&reversal.now)?);
        for Part { source, paths } in &reversal.parts {
            assumed.extend(paths.iter().map(|path| (path.clone(), source.clone())));
            let mut made = match source {
                Source::Tree(tree) => tree.missing_folders(),
                Source::Packed(snapshot) => snapshot
                    .format_1
                    .iter()
                    .flat_map(|packed| &packed.missing_folders)
                    .map(|at| name::decode(at))
                    .collect(),
            };
            made.sort();
            for folder in made.into_iter().rev() {
                let projection = Projection { disk: self, now: &now, parts: &[], assumed: &assumed };
                let is_gone = |path: &PathBuf| assumed.contains_key(path) && projection.exists(path) == Ok(false);
                let on_disk = self.folder.join(&folder).read_dir().into_iter().flatten().flatten();
                let put_there = assumed.range(folder.clone()..).map(|(path, _)| path.clone());
                let put_there = put_there.take_while(|path| path.starts_with(&folder)).filter(|path| *path != folder);
                if on_disk.map(|entry| folder.join(entry.file_name())).chain(put_there).all(|path| is_gone(&path)) {
                    assumed.insert(folder, source.clone());
                }
            }
        }
        Ok(())
    }
}

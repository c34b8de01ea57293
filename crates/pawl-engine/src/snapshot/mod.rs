//! Files as they were before and after an action.
//!
//! `pawl-snapshot` holds them, in `.pawl/contents`. An action's payload holds a [`Snapshot`], which refers to them, so
//! the journal authenticates what an undo puts back.

mod changes;
mod credentials;
mod diff;
mod edits;
mod format_1;
mod git;
mod git_history;
mod git_index;
mod git_objects;
mod git_words;
mod name;
mod preview;
mod project;
mod reversal;
mod secret;
mod sieve;
mod take;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use pawl_core::{Digest, Key, Limits};
use pawl_snapshot::{Codec, Reference, Snapshot as Tree, Store};
use serde::{Deserialize, Serialize};

pub use self::changes::{FileChange, FileEffect};
pub(crate) use self::diff::compare;
pub(crate) use self::format_1::Manifest;
pub(crate) use self::git_words::git_words;
use self::git_words::is_git_record;
pub use self::preview::{FileRestore, RestoreEffect};
use self::project::Omissions;
pub(crate) use self::reversal::{Change, DryRunFiles, Reversal};
pub use self::sieve::check_project_size;
pub(crate) use self::take::SnapshotRequest;
use crate::home::Home;
use crate::keyring::Keyring;
use crate::progress::ProgressReporter;

/// Holds a store for each journal that Pawl's folder has served, since each drops what its own actions do not need.
pub(crate) const CONTENTS: &str = "contents";

/// What the journal says of some files at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) roots: Vec<String>,
    /// Absent paths that a server may make in place of a root, by spelling it otherwise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    spellings: Vec<String>,
    /// The machine whose files these are. It is empty if no contents were saved, as for a proposal.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    machine: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reference: Option<Reference>,
    /// Folders whose contents could not be saved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unsaved: Vec<String>,
    /// Why nothing at all could be saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lost: Option<String>,
    /// The call may write a secret into its files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    secret: bool,
    /// It is of a project that a coding agent works in, with others at work beside it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    project: Option<Omissions>,
    /// Git's objects as they were when a program that is still being followed began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    git_objects: Option<Reference>,
    #[serde(flatten)]
    format_1: Option<format_1::Packed>,
    /// What was just read. While this lives, no collection drops the contents.
    #[serde(skip)]
    tree: Option<Tree>,
}

/// A snapshot that a payload refers to.
#[derive(Clone)]
pub(crate) struct Saved {
    pub(crate) machine: String,
    pub(crate) reference: Reference,
    /// Keeps a collection from dropping it before the payload is committed.
    _tree: Option<Tree>,
}

impl Snapshot {
    /// Takes the hold on its contents, since the snapshot itself is kept for as long as its caller likes.
    pub(crate) fn take_saved(&mut self) -> Vec<Saved> {
        let tree = self.tree.take();
        self.references()
            .map(|reference| Saved { machine: self.machine.clone(), reference, _tree: tree.clone() })
            .collect()
    }

    /// All in the store that it needs.
    pub(crate) fn references(&self) -> impl Iterator<Item = Reference> + use<> {
        self.reference.into_iter().chain(self.reference.and(self.git_objects))
    }

    /// What a proposal is bound to. Times do not count.
    pub(crate) fn digest(&self, key: &Key) -> Digest {
        let files = self.tree.as_ref().map(Tree::digest).unwrap_or_default();
        key.digest("files", &[self.roots.join("\0").as_bytes(), &files])
    }

    pub(crate) fn is_of_project(&self) -> bool {
        self.project.is_some()
    }

    /// The same, for an action that turns out to wait, and whose files are saved again when it runs.
    pub(crate) fn unsaved(self) -> Self {
        Self { machine: String::new(), reference: None, ..self }
    }
}

/// Takes and restores snapshots. Every method blocks.
#[derive(Clone)]
pub(crate) struct Disk {
    /// Paths under this folder are recorded relative to it, so that a copy of a project undoes its own files.
    pub(crate) folder: PathBuf,
    pub(crate) home: Arc<Home>,
    pub(crate) limits: Limits,
    /// See [`Setup::leave_out`](crate::Setup::leave_out).
    leave_out: Arc<[PathBuf]>,
    reporter: ProgressReporter,
    /// Names the marks of secret files.
    key: Digest,
    codec: Codec,
    /// The journal's store and its folder, once the journal has named it.
    store: Arc<OnceLock<(Store, PathBuf)>>,
}

impl Disk {
    pub(crate) fn new(
        folder: PathBuf,
        home: Home,
        limits: Limits,
        leave_out: Vec<PathBuf>,
        keys: &Keyring,
        reporter: ProgressReporter,
    ) -> Self {
        let (home, key, codec) = (Arc::new(home), keys.combined().digest("snapshots", &[]), keys.codec("snapshots"));
        Self { folder, home, limits, leave_out: Arc::new([]), reporter, key, codec, store: Arc::default() }
            .leaving_out(&leave_out)
    }

    pub(crate) fn leaving_out(self, paths: &[PathBuf]) -> Self {
        let leave_out =
            paths.iter().chain([&self.home.path]).map(|path| self.folder.join(path).components().collect()).collect();
        Self { leave_out, ..self }
    }

    /// The folder of the journal's store, once the journal has named it.
    pub(crate) fn contents(&self) -> Option<&Path> {
        self.store.get().map(|(_, contents)| contents.as_path())
    }

    pub(crate) fn use_store(&self, name: &str) {
        // The name comes from an item, which can be edited, so it is not itself used as a path.
        let contents = self.home.path.join(CONTENTS).join(Digest::of(&[name.as_bytes()]).to_name());
        _ = self.store.set((Store::with_codec(contents.clone(), self.folder.clone(), self.codec.clone()), contents));
    }

    /// Until the journal has a store, files are only looked at, and any folder will do for that.
    pub(crate) fn store(&self) -> Store {
        self.store.get().map_or_else(|| self.store_at(&self.folder), |(store, _)| store.clone())
    }

    /// The same store, for the files beneath another folder.
    fn store_at(&self, base: &Path) -> Store {
        let contents =
            self.store.get().map_or_else(|| self.home.path.join(CONTENTS).join("none"), |(_, at)| at.clone());
        Store::with_codec(contents, base.to_owned(), self.codec.clone())
    }

    pub(crate) fn machine(&self) -> Result<String, String> {
        self.home.secret("machine").map_err(|error| format!("{} cannot be used: {error}", self.home.path.display()))
    }

    pub(crate) fn took(&self, snapshot: &Snapshot) -> Result<bool, String> {
        Ok(self.machine()? == snapshot.machine)
    }

    fn open(&self, snapshot: &Snapshot) -> Result<Tree, String> {
        match (&snapshot.tree, &snapshot.reference) {
            (Some(tree), _) => Ok(tree.clone()),
            (None, Some(reference)) => self.store().open(reference).map_err(words),
            (None, None) => Err("its files were not saved".to_owned()),
        }
    }

    /// Runs `work` where it may block.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let disk = self.clone();
        tokio::task::spawn_blocking(move || work(&disk)).await.unwrap_or_else(|error| Err(error.to_string()))
    }

    /// Tells whoever waits how far the store has come.
    fn counter(&self, what: &'static str) -> impl Fn(usize) + Sync + use<> {
        let counter = parking_lot::Mutex::new(self.reporter.begin(what));
        move |count| counter.lock().add(count)
    }
}

pub(crate) fn words(error: impl ToString) -> String {
    error.to_string()
}

/// The first few of `things`, for a sentence.
pub(crate) fn some_of(things: &[String], separator: &str) -> String {
    let shown = &things[..things.len().min(pawl_core::limits::PATHS_NAMED_MAX)];
    match things.len() - shown.len() {
        0 => shown.join(separator),
        more => format!("{}{separator}and {more} more", shown.join(separator)),
    }
}

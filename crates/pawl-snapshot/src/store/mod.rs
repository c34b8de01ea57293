//! The folder in which objects are kept.
//!
//! Packs hold the objects, and are all that must survive a crash. The index says where each object is, and is made
//! again from the packs if it falls behind them or is removed.

mod collect;
mod index;
mod locks;
mod pack;
mod reach;
mod reader;
mod rewrite;
mod search;
mod writer;

use std::fs::{self, DirBuilder, DirEntry, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use collect::{Collection, Effort, Freed};
pub(crate) use locks::Lease;
pub(crate) use pack::PackId;
use pawl_limits::snapshot::{FREE_BYTES_MIN, RESERVE_BYTES};
pub(crate) use reader::Reader;
pub use search::Window;
pub(crate) use writer::Writer;

use crate::codec::Codec;
use crate::error::{At, Error, if_found};
use crate::place::Base;
use crate::sys::{self, Handle};

const PACKS: &str = "packs";
const LEASES: &str = "leases";
const KEYS: &str = "keys";
const RESERVE: &str = "reserve";

/// Any number of threads and processes may use one store at once.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    folder: PathBuf,
    own_folder: PathBuf,
    base: Base,
    codec: Codec,
}

impl Store {
    /// `folder` is for the store alone, and is made when it is first written. Paths beneath `base` are recorded
    /// relative to it. Both are absolute.
    pub fn new(folder: PathBuf, base: PathBuf, key: &[u8; 32]) -> Self {
        Self::with_codec(folder, base, Codec::new(key))
    }

    /// The same, for a key that may have been rotated.
    pub fn with_codec(folder: PathBuf, base: PathBuf, codec: Codec) -> Self {
        // Each key has a folder of its own, so that a collection under the wrong key finds nothing to drop.
        let own_folder = folder.join(hex::encode(&codec.id(b"folder")[..4]));
        Self(Arc::new(Inner { folder, own_folder, base: Base(base), codec }))
    }

    /// The bytes that it takes on disk, without the reserve.
    pub fn usage(&self) -> Result<u64, Error> {
        let files = self.list("")?.into_iter().chain(self.list(PACKS)?).filter(|file| file.file_name() != RESERVE);
        Ok(files.map(|file| allocated_bytes(&file.path())).sum())
    }

    /// Frees the room that is set aside for a full disk, and says whether there was any. A later snapshot sets it
    /// aside again.
    pub fn release_reserve(&self) -> bool {
        fs::remove_file(self.path(RESERVE)).is_ok()
    }

    /// The same for the stores in `folder`, for a caller that cannot get their key until there is room.
    pub fn release_reserves(folder: &Path) {
        for own_folder in folder.read_dir().into_iter().flatten().flatten() {
            _ = fs::remove_file(own_folder.path().join(RESERVE));
        }
    }

    fn keep_reserve(&self) {
        let path = self.path(RESERVE);
        if !path.exists()
            && !self.is_nearly_full()
            && let Ok(file) = File::create_new(&path)
            && sys::allocate(&file, RESERVE_BYTES).is_err()
        {
            self.release_reserve();
        }
    }

    fn is_nearly_full(&self) -> bool {
        sys::free_bytes(&self.0.own_folder).is_some_and(|free| free < FREE_BYTES_MIN)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub(crate) fn base(&self) -> &Base {
        &self.0.base
    }

    pub(crate) fn codec(&self) -> &Codec {
        &self.0.codec
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.own_folder.join(name)
    }

    fn exists(&self) -> Result<bool, Error> {
        self.path(PACKS).try_exists().at(&self.0.own_folder)
    }

    fn create(&self) -> Result<(), Error> {
        [LEASES, PACKS].map(|name| self.path(name)).iter().try_for_each(|path| make_folder(path).at(path))
    }

    /// Notes that this key writes here, and says whether one that it does not know has. That is so once a journal is
    /// restored to before a rotation, and some objects may then not open.
    fn meet_keys(&self) -> Result<bool, Error> {
        let (own, folder) = (self.codec().later_keys(), self.path(KEYS));
        if let Some(mark) = own.last().map(|newest| folder.join(newest)).filter(|mark| !mark.exists()) {
            make_folder(&folder).and_then(|()| File::create(&mark)).and_then(|_| sync_folder(&folder)).at(&mark)?;
        }
        Ok(self.list(KEYS)?.iter().any(|mark| !own.iter().any(|name| mark.file_name() == **name)))
    }

    fn list(&self, name: &str) -> Result<Vec<DirEntry>, Error> {
        let path = self.path(name);
        if_found(fs::read_dir(&path).and_then(Iterator::collect)).map(Option::unwrap_or_default).at(&path)
    }
}

fn allocated_bytes(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| sys::allocated_bytes(&metadata))
}

/// Makes a private folder and those above it, so that they survive a power cut.
fn make_folder(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| !path.is_dir()) else { return Ok(()) };
    make_folder(parent)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    sync_folder(parent)
}

fn sync_folder(path: &Path) -> io::Result<()> {
    Handle::open_following_links(path)?.sync()
}

fn random() -> io::Result<u64> {
    getrandom::u64().map_err(|error| io::Error::other(error.to_string()))
}

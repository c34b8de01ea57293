//! What Pawl keeps about servers between runs, in `.pawl/servers`. It needs no open store.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_core::Key;
use tempfile::NamedTempFile;

use super::{Home, sync_folder};

const FOLDER: &str = "servers";
/// Not the journal's own file: to make that one would hide that it has been lost.
const KEY: &str = "servers-key";

/// Private files that are replaced whole, so that processes can share them.
#[derive(Clone)]
pub struct Vault {
    home: Arc<Home>,
    journal_key: Option<Arc<str>>,
}

impl Vault {
    /// `folder` holds `.pawl`. Without a `journal_key`, a key is made when something is first sealed.
    pub fn new(folder: &Path, journal_key: Option<&str>) -> Self {
        Self { home: Arc::new(Home::within(folder)), journal_key: journal_key.map(|key| key.trim().into()) }
    }

    /// Whether Pawl has kept anything in this project yet.
    pub fn is_in_use(&self) -> bool {
        self.home.path.exists()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path.join(FOLDER).join(name)
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    pub fn write(&self, name: &str, text: &str) -> io::Result<()> {
        let folder = self.make()?;
        let mut file = NamedTempFile::new_in(&folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(self.path(name))?;
        sync_folder(&folder)
    }

    /// Blocks until no other holder is left. The lock ends with the file, or with the process.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        let path = self.make()?.join(format!("{name}.lock"));
        let file = File::options().create(true).append(true).open(path)?;
        file.lock().map(|()| file)
    }

    pub fn seal(&self, text: &str) -> io::Result<String> {
        self.key()?.seal(FOLDER.as_bytes(), text).ok_or_else(|| io::Error::other("it cannot be encrypted"))
    }

    /// `None` if it is damaged, or was sealed under another key.
    pub fn unseal(&self, sealed: &str) -> Option<String> {
        self.key().ok()?.unseal(sealed)
    }

    /// Encrypts again what is still under one of the journal's `old` keys. Each machine has its own vault, and so does
    /// this when it first has the new key.
    pub(crate) fn follow_rotations(&self, old: &[String]) -> io::Result<()> {
        let old: Vec<_> = old.iter().map(|key| Self { journal_key: Some(key[..].into()), ..self.clone() }).collect();
        let outdated = |name: &str| self.read(name).and_then(|text| old.iter().find_map(|old| old.unseal(&text)));
        for file in self.home.path.join(FOLDER).read_dir().into_iter().flatten() {
            let name = file?.file_name().to_string_lossy().into_owned();
            if outdated(&name).is_some() {
                // It is read again under the lock, since a token may have been renewed meanwhile.
                let _lock = self.lock(&name)?;
                outdated(&name).map_or(Ok(()), |text| self.write(&name, &self.seal(&text)?))?;
            }
        }
        Ok(())
    }

    fn key(&self) -> io::Result<Key> {
        let secret = self.journal_key.as_deref().map_or_else(|| self.home.secret(KEY), |key| Ok(key.to_owned()))?;
        Ok(Key::new(format!("{FOLDER} {secret}").as_bytes()))
    }

    fn make(&self) -> io::Result<PathBuf> {
        self.home.make().and_then(|()| self.home.folder(FOLDER))
    }
}

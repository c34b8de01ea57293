//! A file of sealed objects. It ends with a sealed table of their ids and lengths, and that table's length.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::{PACKS, Store, random, sync_folder};
use crate::codec::Id;
use crate::entry::{decode, encoded};
use crate::error::{At, Error, if_found};
use crate::sys;

pub(super) const MAGIC: &[u8] = b"pawl pack 1\n";
const BUFFER_BYTES: usize = 256 << 10;

pub(crate) type PackId = i64;

/// Where an object lies.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Location {
    pub(super) pack: PackId,
    pub(super) offset: u64,
    pub(super) length: u32,
}

impl Location {
    pub(super) fn end(&self) -> u64 {
        self.offset + u64::from(self.length)
    }

    /// `None` if the file is too short.
    pub(super) fn read(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let mut sealed = vec![0; self.length as usize];
        match sys::read_at(file, &mut sealed, self.offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            read => read.map(|()| Some(sealed)),
        }
    }
}

/// A pack that is whole and on disk.
pub(super) struct Pack {
    pub(super) id: PackId,
    /// Where its last object ends.
    pub(super) end: u64,
    pub(super) objects: Vec<(Id, Location)>,
}

impl Pack {
    fn new(id: PackId, table: Vec<(Id, u32)>) -> Self {
        let mut end = MAGIC.len() as u64;
        let locate = |(object, length)| {
            let location = Location { pack: id, offset: end, length };
            end = location.end();
            (object, location)
        };
        let objects = table.into_iter().map(locate).collect();
        Self { id, end, objects }
    }
}

impl Store {
    pub(super) fn pack_path(&self, pack: PackId) -> PathBuf {
        self.path(PACKS).join(format!("{pack:016x}"))
    }

    pub(super) fn pack_ids(&self) -> Result<Vec<PackId>, Error> {
        let id = |name: &str| PackId::from_str_radix(name, 16).ok().filter(|_| name.len() == 16);
        Ok(self.list(PACKS)?.iter().filter_map(|file| id(file.file_name().to_str()?)).collect())
    }

    pub(super) fn new_pack_id(&self) -> Result<PackId, Error> {
        // Six bytes, since every row of the index holds one.
        Ok((random().at(&self.path(PACKS))? >> 17).cast_signed())
    }

    fn table_id(&self) -> Id {
        self.codec().id(b"table")
    }

    /// The sound objects of a pack that the index does not know. `None` if the pack was never finished.
    pub(super) fn read_pack(&self, id: PackId) -> Result<Option<Pack>, Error> {
        let path = self.pack_path(id);
        let read = || {
            let file = File::options().read(true).write(true).open(&path)?;
            let Some(table_end) = file.metadata()?.len().checked_sub(4) else { return Ok(None) };
            let mut length = [0; 4];
            sys::read_at(&file, &mut length, table_end)?;
            let length = u32::from_le_bytes(length);
            let Some(offset) = table_end.checked_sub(length.into()) else { return Ok(None) };
            let open = |id: &Id, location: &Location| -> io::Result<_> {
                Ok(location.read(&file)?.and_then(|sealed| self.codec().open(id, sealed)))
            };
            // A table only says where to look, and each object is checked by itself.
            let table = Location { pack: id, offset, length }.read(&file)?;
            let table = table.and_then(|sealed| self.codec().open_if(&self.table_id(), sealed, |_| true));
            let Some(table) = table.and_then(|table| decode(&table).ok()) else { return Ok(None) };
            // After a power cut the table may be on disk, and what comes before it not.
            let mut pack = Pack::new(id, table);
            for (object, location) in std::mem::take(&mut pack.objects) {
                pack.objects.extend(open(&object, &location)?.map(|_| (object, location)));
            }
            file.sync_all()?;
            sync_folder(&self.path(PACKS)).map(|()| Some(pack))
        };
        if_found(read()).map(Option::flatten).at(&path)
    }
}

/// Its file is removed if it is dropped unfinished.
pub(super) struct PackWriter {
    store: Store,
    id: PackId,
    path: PathBuf,
    file: BufWriter<File>,
    table: Vec<(Id, u32)>,
    is_whole: bool,
}

impl PackWriter {
    pub(super) fn new(store: &Store, id: PackId) -> Result<Self, Error> {
        let path = store.pack_path(id);
        let file = BufWriter::with_capacity(BUFFER_BYTES, File::create_new(&path).at(&path)?);
        let mut writer = Self { store: store.clone(), id, path, file, table: Vec::new(), is_whole: false };
        writer.write(MAGIC).map(|_| writer)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<u32, Error> {
        self.file.write_all(bytes).and_then(|()| bytes.len().try_into().map_err(io::Error::other)).at(&self.path)
    }

    pub(super) fn add(&mut self, id: Id, sealed: &[u8]) -> Result<(), Error> {
        self.write(sealed).map(|length| self.table.push((id, length)))
    }

    pub(super) fn finish(mut self) -> Result<Pack, Error> {
        let table = self.store.codec().seal(&self.store.table_id(), &encoded(&self.table));
        let length = self.write(&table.ok_or_else(Error::malformed)?)?;
        self.write(&length.to_le_bytes())?;
        self.file.flush().at(&self.path)?;
        // From here on another process may index it and rely on it, so only a collection may remove it.
        self.is_whole = true;
        self.file.get_ref().sync_all().and_then(|()| sync_folder(&self.store.path(PACKS))).at(&self.path)?;
        Ok(Pack::new(self.id, std::mem::take(&mut self.table)))
    }
}

impl Drop for PackWriter {
    fn drop(&mut self) {
        if !self.is_whole {
            _ = fs::remove_file(&self.path);
        }
    }
}

//! Adds one snapshot's new objects to the store, as one pack. No object is dropped while a writer lives.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::locks::{Lease, Lock};
use super::pack::{PackId, PackWriter};
use super::{Reader, Store};
use crate::codec::Id;
use crate::content::Content;
use crate::{Error, Reference};

pub(crate) struct Writer {
    store: Store,
    pack_id: PackId,
    pack: Mutex<Option<PackWriter>>,
    known: Mutex<Known>,
    generation: i64,
    statuses: Mutex<Vec<(Id, i64, Vec<u8>)>>,
    lease: Lease,
    _lock: Lock,
}

struct Known {
    store: Store,
    reader: Reader,
    /// Whether each pack that was asked about is really there.
    packs: HashMap<PackId, bool>,
    added: HashSet<Id>,
    /// Some objects may be under a key that is not known, so one counts as stored only if it opens.
    is_mixed: bool,
}

impl Known {
    fn has_pack(&mut self, pack: PackId) -> Result<bool, Error> {
        if let Some(is_there) = self.packs.get(&pack) {
            return Ok(*is_there);
        }
        let (end, file) = (self.reader.index.pack_end(pack)?, self.store.pack_path(pack).metadata());
        let is_there = end.zip(file.ok()).is_some_and(|(end, file)| file.len() >= end);
        self.packs.insert(pack, is_there);
        Ok(is_there)
    }

    fn pack_of(&mut self, id: &Id) -> Result<Option<PackId>, Error> {
        match self.reader.index.find(id)? {
            Some(location) if self.has_pack(location.pack)? => {
                match self.is_mixed.then(|| self.reader.read(id, location)) {
                    None | Some(Ok(Some(_))) => Ok(Some(location.pack)),
                    Some(Err(error)) if !error.is_loss() => Err(error),
                    Some(_) => Ok(None),
                }
            }
            _ => Ok(None),
        }
    }
}

impl Reader {
    /// A record of the status cache, and its generation.
    pub(crate) fn sealed_status(&self, id: &Id) -> Result<Option<(i64, Vec<u8>)>, Error> {
        self.index.status(id)
    }
}

impl Writer {
    pub(crate) fn begin(store: &Store) -> Result<Self, Error> {
        store.create()?;
        store.keep_reserve();
        let lock = store.lock_to_add()?;
        // It must not catch up: that takes the lock again, behind a collection that is waiting for this writer.
        let mut reader = Reader::open(store)?;
        reader.has_caught_up = true;
        let is_mixed = store.meet_keys()?;
        reader.index.begin_reading()?;
        Ok(Self {
            store: store.clone(),
            pack_id: store.new_pack_id()?,
            pack: Mutex::default(),
            generation: reader.index.generation()?,
            known: Mutex::new(Known {
                store: store.clone(),
                reader,
                packs: HashMap::new(),
                added: HashSet::new(),
                is_mixed,
            }),
            statuses: Mutex::default(),
            lease: Lease::new(store)?,
            _lock: lock,
        })
    }

    /// When it began, by the file system's clock or the system's, whichever is earlier.
    pub(crate) fn began(&self) -> Result<SystemTime, Error> {
        Ok(self.lease.made()?.min(SystemTime::now()))
    }

    /// Stores an object unless it is there, and gives the pack that holds it.
    pub(crate) fn put(&self, id: Id, bytes: &[u8]) -> Result<PackId, Error> {
        let mut known = self.known.lock();
        if let Some(pack) = known.pack_of(&id)? {
            return Ok(pack);
        } else if !known.added.insert(id) {
            return Ok(self.pack_id);
        }
        drop(known);
        let sealed = self.store.codec().seal(&id, bytes).ok_or_else(Error::malformed)?;
        match &mut *self.pack.lock() {
            Some(pack) => pack.add(id, &sealed)?,
            none => none.insert(PackWriter::new(&self.store, self.pack_id)?).add(id, &sealed)?,
        }
        Ok(self.pack_id)
    }

    /// The packs that hold `content`, or `None` unless all of it is stored.
    pub(crate) fn packs_of(&self, content: Content) -> Result<Option<Vec<PackId>>, Error> {
        let (mut known, mut lists) = (self.known.lock(), Vec::new());
        let chunks = content.chunk_ids(&mut |id| {
            lists.push(*id);
            known.reader.get(id)
        });
        match chunks {
            Err(error) if error.is_loss() => Ok(None),
            chunks => chunks?.iter().chain(&lists).map(|id| known.pack_of(id)).collect(),
        }
    }

    /// Whether all that was in `packs` in that generation is still there.
    pub(crate) fn still_has(&self, generation: i64, packs: &[PackId]) -> Result<bool, Error> {
        let mut known = self.known.lock();
        packs.iter().try_fold(generation == self.generation, |has, pack| Ok(has && known.has_pack(*pack)?))
    }

    pub(crate) fn sealed_status(&self, id: &Id) -> Result<Option<(i64, Vec<u8>)>, Error> {
        self.known.lock().reader.sealed_status(id)
    }

    /// It is committed together with the objects that it names.
    pub(crate) fn put_status(&self, id: Id, sealed: Vec<u8>) {
        self.statuses.lock().push((id, self.generation, sealed));
    }

    pub(crate) fn finish(self, reference: Reference) -> Result<Lease, Error> {
        let (pack, statuses) =
            (self.pack.into_inner().map(PackWriter::finish).transpose()?, self.statuses.into_inner());
        if pack.is_some() || !statuses.is_empty() {
            self.known.into_inner().reader.index.add(pack, &statuses)?;
        }
        self.lease.cover(reference).map(|()| self.lease)
    }
}

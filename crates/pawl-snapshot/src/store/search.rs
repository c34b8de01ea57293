//! Finds the snapshots that hold some text. What they share is read once.

use std::collections::HashMap;

use super::{Reader, Store};
use crate::content::Content;
use crate::entry::{Body, Entry, decode, decode_list};
use crate::snapshot::Top;
use crate::{Error, Reference};

/// Shows a stream piece by piece, each after the end of the last, so that a text which is cut in two is seen whole.
pub struct Window {
    overlap: usize,
    bytes: Vec<u8>,
}

impl Window {
    pub fn new(overlap: usize) -> Self {
        Self { overlap, bytes: Vec::new() }
    }

    pub fn advance(&mut self, piece: &[u8]) -> &[u8] {
        self.bytes.drain(..self.bytes.len().saturating_sub(self.overlap));
        self.bytes.extend_from_slice(piece);
        &self.bytes
    }
}

struct Search<'a> {
    reader: Reader,
    overlap: usize,
    holds: &'a dyn Fn(&[u8]) -> bool,
    /// By contents, and whether they are a folder's list.
    seen: HashMap<(Content, bool), bool>,
}

impl Store {
    /// For each snapshot, whether `holds` is true of a name, a link's target, an attribute or a part of a file in it.
    /// What it looks for is at most `overlap` bytes long.
    pub fn search(
        &self,
        references: &[Reference],
        overlap: usize,
        holds: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Vec<bool>, Error> {
        if !self.exists()? {
            return Ok(vec![false; references.len()]);
        }
        let mut search = Search { reader: Reader::open(self)?, overlap, holds, seen: HashMap::new() };
        references.iter().map(|reference| unless_lost(search.top(reference.0))).collect()
    }
}

/// What is lost holds nothing, and must not hide what lies beside it.
fn unless_lost<T: Default>(found: Result<T, Error>) -> Result<T, Error> {
    found.or_else(|error| if error.is_loss() { Ok(T::default()) } else { Err(error) })
}

impl Search<'_> {
    fn top(&mut self, content: Content) -> Result<bool, Error> {
        let Top { roots, parents, outside_links } = decode(&content.read(&mut |id| self.reader.get(id))?)?;
        for (path, entry) in roots.iter().chain(&parents) {
            if (self.holds)(path) || entry.as_ref().map_or(Ok(false), |entry| self.entry(entry))? {
                return Ok(true);
            }
        }
        Ok(outside_links.iter().any(|(_, path)| (self.holds)(path)))
    }

    fn entry(&mut self, entry: &Entry) -> Result<bool, Error> {
        if entry.attributes.iter().any(|(name, value)| (self.holds)(name) || (self.holds)(value)) {
            return Ok(true);
        }
        let key @ (content, is_folder) = match &entry.body {
            Body::File { content, .. } => (*content, false),
            Body::Folder { list, .. } => (*list, true),
            Body::Link(target) => return Ok((self.holds)(target)),
            Body::Unsaved | Body::Special(_) => return Ok(false),
        };
        if let Some(found) = self.seen.get(&key) {
            return Ok(*found);
        }
        let found = unless_lost(if is_folder { self.folder(content) } else { self.file(content) })?;
        self.seen.insert(key, found);
        Ok(found)
    }

    fn folder(&mut self, list: Content) -> Result<bool, Error> {
        for (name, entry) in decode_list(&list.read(&mut |id| self.reader.get(id))?)? {
            if (self.holds)(&name) || self.entry(&entry)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn file(&mut self, content: Content) -> Result<bool, Error> {
        let mut window = Window::new(self.overlap);
        for id in content.chunk_ids(&mut |id| self.reader.get(id))? {
            if (self.holds)(window.advance(&unless_lost(self.reader.get(&id))?)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

//! The text files beneath a folder, each parsed only once it is needed.

mod role;
mod source;
mod walk;

pub(crate) use role::Role;
pub(crate) use source::Source;
pub use walk::Skipped;
pub(crate) use walk::{is_passed_over, read, read_at_most};

use crate::parallel;
use crate::parse::{Definition, Outline, outline};
use crate::progress::Progress;

/// Files in the order of their paths. A file is known by its index.
pub(crate) struct Tree {
    pub(crate) sources: Vec<Source>,
    /// Empty for a file that is not parsed.
    pub(crate) outlines: Vec<Outline>,
    is_parsed: Vec<bool>,
}

/// A definition, by its file and its index in that file's outline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub(crate) file: usize,
    pub(crate) index: usize,
}

impl Tree {
    pub(crate) fn new(sources: Vec<Source>) -> Self {
        let outlines = sources.iter().map(|_| Outline::default()).collect();
        Self { is_parsed: vec![false; sources.len()], sources, outlines }
    }

    pub(crate) fn unparsed(&self) -> Vec<usize> {
        (0..self.sources.len()).filter(|&file| !self.is_parsed[file] && self.sources[file].language.is_some()).collect()
    }

    pub(crate) fn parse(&mut self, files: &[usize], progress: &Progress) {
        let outlines = parallel::map("parsing", progress, files, |(), &file| outline(&self.sources[file]));
        for (&file, outline) in files.iter().zip(outlines) {
            self.outlines[file] = outline;
            self.is_parsed[file] = true;
        }
    }

    pub(crate) fn definition(&self, key: Key) -> &Definition {
        &self.outlines[key.file].definitions[key.index]
    }

    /// The definition around it.
    pub(crate) fn parent(&self, key: Key) -> Option<Key> {
        self.definition(key).parent.map(|index| Key { index, ..key })
    }

    /// Those of the files parsed so far.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = (Key, &Definition)> {
        self.outlines.iter().enumerate().flat_map(|(file, outline)| {
            outline.definitions.iter().enumerate().map(move |(index, definition)| (Key { file, index }, definition))
        })
    }

    /// `path#Type.name`, which names one definition in the whole tree.
    pub(crate) fn id(&self, key: Key) -> String {
        format!("{}#{}", self.sources[key.file].path, self.definition(key).id)
    }
}

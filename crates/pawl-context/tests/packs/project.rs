//! A folder of files to pack.

use std::fs;
use std::path::{Path, PathBuf};

use pawl_context::{Filter, Pack, Query, Request, pack};
use tempfile::TempDir;

pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub(crate) fn root(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub(crate) fn question(&self, question: &str) -> Request {
        Request::new(self.root(), Query::Question(question.into()))
    }

    pub(crate) fn symbol(&self, symbol: &str) -> Request {
        Request::new(self.root(), Query::Symbol(symbol.into()))
    }

    pub(crate) fn ask(&self, question: &str, bytes_max: usize) -> Pack {
        let mut request = self.question(question);
        request.bytes_max = Some(bytes_max);
        pack(&request).unwrap()
    }

    /// The ids that one relation leads to, sorted.
    pub(crate) fn related(&self, symbol: &str, filter: Filter) -> Vec<String> {
        let mut request = self.symbol(symbol);
        request.filters = vec![filter];
        let nodes = pack(&request).unwrap().nodes;
        let mut ids: Vec<_> = nodes.into_iter().filter(|node| node.depth > 0).map(|node| node.id).collect();
        ids.sort();
        ids
    }
}

/// The files that a pack shows, sorted.
pub(crate) fn paths(pack: &Pack) -> Vec<&str> {
    let mut paths: Vec<_> = pack.spans.iter().map(|span| span.path.as_str()).collect();
    paths.sort_unstable();
    paths.dedup();
    paths
}

/// Python functions that have nothing to do with anything.
pub(crate) fn filler(count: usize) -> String {
    (0..count)
        .map(|n| format!("def spare{n}(left, right):\n    both = left + right\n    return both * {n}\n\n\n"))
        .collect()
}

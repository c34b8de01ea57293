//! Paths as a user writes them in settings.

use std::path::{Path, PathBuf};

use crate::document::Node;
use crate::error::Result;

/// A path that is absolute, begins with `~`, or is relative to `folder`.
pub(crate) fn resolve(folder: &Path, written: &str) -> PathBuf {
    pawl_tools::path_from(folder, written.as_ref()).components().collect()
}

/// A setting that is a path.
pub(crate) fn read(node: Node<'_>, folder: &Path) -> Result<PathBuf> {
    match node.parse::<String>()? {
        written if written.is_empty() => {
            Err(node.error(format!("`{}` is empty. For this folder, write \".\".", node.key())))
        }
        written if written.contains("${") => {
            Err(node.error(format!("`{}` takes no variables. Write a path from this folder, or from `~`.", node.key())))
        }
        written => Ok(resolve(folder, &written)),
    }
}

//! Keeps tools away from Pawl's configuration, key and store.

use std::path::{Path, PathBuf};

use pawl_core::{Json, Reason, Refusal};

use crate::{Tool, paths};

/// The names under which file tools take paths. A snapshot names the rest.
const PATH_ARGUMENTS: [&str; 7] = ["path", "paths", "file_path", "from", "to", "source", "destination"];

#[derive(Clone)]
pub struct OwnFiles(Vec<PathBuf>);

impl OwnFiles {
    /// Each file or folder counts under its own name and under every name that it links to.
    pub fn new(folder: &Path, files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(files.into_iter().flat_map(|file| paths::resolve(Some(folder), &file).unwrap_or(vec![file])).collect())
    }

    pub(crate) fn places(&self) -> &[PathBuf] {
        &self.0
    }

    /// Checks the arguments that look like paths.
    pub(crate) fn check_arguments(&self, tool: &Tool, args: &Json, changes: bool) -> Result<(), Refusal> {
        let rooted = tool.source.settings().root.is_some();
        let named = PATH_ARGUMENTS.iter().filter_map(|name| args.get(name));
        let values = named.flat_map(|value| std::iter::once(value).chain(value.items())).filter_map(Json::as_str);
        for path in values {
            match tool.source.resolve(&tool.definition.name, path) {
                Err(refusal) if refusal.reason == Reason::OutsideRoot => return Err(refusal),
                // It may be no path at all, such as the `to` of a mail, or the `path` of a page.
                Err(_) => {}
                // Without a root, `/` or `/home` is more likely a page than a folder.
                Ok(places) => self.check(
                    &places,
                    changes && (rooted || path.starts_with('~') || Path::new(path).iter().count() > 2),
                )?,
            }
        }
        Ok(())
    }

    /// Refuses a place that is one of Pawl's or is inside one; and, with `holders`, a folder that holds one.
    pub fn check(&self, places: &[PathBuf], holders: bool) -> Result<(), Refusal> {
        for place in places {
            // A later `pawl` that is started in that folder would take it for its own, and run its servers.
            if holders && place.file_name().is_some_and(|name| name.eq_ignore_ascii_case("pawl.toml")) {
                return Err(Refusal::new(Reason::OwnFiles, "No tool may make or change a pawl.toml, in any folder."));
            }
            let reaches =
                |own: &&PathBuf| is_within(place, own) || (holders && is_within(own, place)) || is_alias(place, own);
            if let Some(own) = self.0.iter().find(reaches) {
                let why =
                    format!("It would reach {}, which is Pawl's own and out of every tool's reach.", own.display());
                return Err(Refusal::new(Reason::OwnFiles, why));
            }
        }
        Ok(())
    }
}

/// Ignores case, as some file systems do.
fn is_within(path: &Path, folder: &Path) -> bool {
    let mut parts = path.iter().map(|part| part.to_string_lossy().to_lowercase());
    folder.iter().all(|part| parts.next() == Some(part.to_string_lossy().to_lowercase()))
}

/// Whether `place` is a hard link to `own`, or to a file directly inside it.
#[cfg(unix)]
fn is_alias(place: &Path, own: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let Some(file) = place.metadata().ok().filter(|file| file.is_file() && file.nlink() > 1) else { return false };
    let inside = own.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let same = |other: std::fs::Metadata| (other.dev(), other.ino()) == (file.dev(), file.ino());
    inside.chain([own.to_owned()]).any(|path| path.metadata().is_ok_and(same))
}

#[cfg(not(unix))]
fn is_alias(_place: &Path, _own: &Path) -> bool {
    false
}

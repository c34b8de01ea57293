//! The folder that the file tools are confined to, and where in it a path leads.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::ambient_authority;
use cap_std::fs::Dir;
use pawl_core::limits::LINK_HOPS_MAX;
use pawl_core::{Reason, Refusal};

use crate::limits::PATH_BYTES_MAX;

/// Whether a link at the end of a path stands for its target or for itself. Links before the end are always followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LastLink {
    Follow,
    Keep,
}

/// Opens a folder that `locate` gave. No link is followed, so one that is swapped in afterwards leads nowhere.
pub(super) fn folder(root: &Dir, place: &Path) -> io::Result<Dir> {
    place.iter().try_fold(root.try_clone()?, |above, name| above.open_dir_nofollow(name))
}

/// The folder that holds `place`.
pub(super) fn parent(root: &Dir, place: &Path) -> io::Result<Dir> {
    folder(root, place.parent().unwrap_or(place))
}

/// An open root.
pub(super) struct Root {
    pub(super) dir: Dir,
    /// With no link in it.
    pub(super) real: PathBuf,
    /// As the user wrote it, which is how an agent may know it.
    written: PathBuf,
}

impl Root {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let open = || {
            let real = path.canonicalize()?;
            let dir = Dir::open_ambient_dir(&real, ambient_authority())?;
            Ok(Self { dir, real, written: std::path::absolute(path)? })
        };
        open().map_err(|error| {
            let cause = super::cause(&error);
            format!("the root {} cannot be opened: {cause}. Make that folder, or set `root` in [files]", path.display())
        })
    }

    /// Where `path` leads, relative to the root and with no link or `..` left in it. It need not exist.
    ///
    /// Nothing outside the root is looked at, so a refusal tells nothing of what is there.
    pub(super) fn locate(&self, path: &str, last: LastLink) -> Result<PathBuf, Refusal> {
        let invalid = |why: String| Refusal::new(Reason::InvalidArguments, why);
        if path.len() > PATH_BYTES_MAX || path.contains('\0') {
            return Err(invalid(format!("A path has at most {PATH_BYTES_MAX} bytes, and no NUL among them.")));
        }
        let outside = || {
            let why = format!("{path:?} leads outside the root. Give a path within it, such as \"notes/a.txt\".");
            Refusal::new(Reason::OutsideRoot, why)
        };
        let (mut at, mut ahead, mut hops) = (self.real.clone(), Vec::new(), 0);
        self.enter(Path::new(path), &mut at, &mut ahead);
        while let Some(step) = ahead.pop() {
            if step == ".." {
                at.pop();
                continue;
            }
            at.push(step);
            let Ok(inside) = at.strip_prefix(&self.real) else {
                // The folders above the root are known to be no links, and may be passed on the way back in.
                if self.real.starts_with(&at) { continue } else { return Err(outside()) }
            };
            if (last == LastLink::Follow || !ahead.is_empty())
                && let Ok(target) = self.dir.read_link_contents(inside)
            {
                hops += 1;
                if hops > LINK_HOPS_MAX {
                    return Err(invalid(format!("{path:?} leads through a loop of links.")));
                }
                at.pop();
                self.enter(&target, &mut at, &mut ahead);
            }
        }
        at.strip_prefix(&self.real).map(Path::to_owned).map_err(|_| outside())
    }

    /// Puts the steps of `path` first among those ahead, and moves to where it starts.
    fn enter(&self, path: &Path, at: &mut PathBuf, ahead: &mut Vec<OsString>) {
        let respelt = path.strip_prefix(&self.written).map(|rest| self.real.join(rest));
        let mut steps = Vec::new();
        for component in respelt.as_deref().unwrap_or(path).components() {
            match component {
                Component::Prefix(_) | Component::RootDir => at.push(component),
                Component::CurDir => {}
                Component::ParentDir | Component::Normal(_) => steps.push(component.as_os_str().to_owned()),
            }
        }
        ahead.extend(steps.into_iter().rev());
    }
}

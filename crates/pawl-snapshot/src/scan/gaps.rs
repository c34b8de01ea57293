//! What a snapshot could not save, or this user could not put back.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use pawl_limits::snapshot::{FOLDER_DEPTH_MAX, GAPS_PER_KIND_MAX};

use crate::place::Base;
use crate::sys::{Powers, Status};
use crate::{Entry, Kind};

#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub path: PathBuf,
    pub kind: GapKind,
}

/// The first six were not saved. The others were, and might not come back whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GapKind {
    Unreadable,
    TooLarge,
    /// It kept changing while it was read.
    Changing,
    MountPoint,
    TooDeep,
    /// A folder above a root is a file or a link.
    BehindLink,
    Owner,
    /// A device, or on some systems a pipe, socket or link.
    Special,
    Attribute,
    /// It has another name, which was not found beneath the base folder.
    HardLink,
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.kind {
            GapKind::Unreadable => "cannot be read",
            GapKind::TooLarge => "is too large to be saved",
            GapKind::Changing => "keeps changing while it is read",
            GapKind::MountPoint => "is a mount point, whose files are not saved",
            GapKind::TooDeep => &format!("is more than {FOLDER_DEPTH_MAX} folders deep"),
            GapKind::BehindLink => "lies beneath a file or a symbolic link",
            GapKind::Owner => "belongs to another user or group, which this user could not restore",
            GapKind::Special => "is a special file that this user could not make again",
            GapKind::Attribute => "has an extended attribute that this user could not set again",
            GapKind::HardLink => "has a hard link elsewhere, which could not be made again",
        };
        write!(formatter, "{} {why}", shown(&self.path).display())
    }
}

/// The base folder is recorded as the empty path.
pub(crate) fn shown(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

#[derive(Default)]
pub(super) struct Gaps(Mutex<BTreeMap<GapKind, BTreeSet<PathBuf>>>);

impl Gaps {
    /// It keeps the first paths of each kind, in whatever order the threads meet them.
    pub(super) fn add(&self, path: &Path, kind: GapKind) {
        let mut gaps = self.0.lock();
        let paths = gaps.entry(kind).or_default();
        paths.insert(path.to_owned());
        if paths.len() > GAPS_PER_KIND_MAX {
            paths.pop_last();
        }
    }

    pub(super) fn into_list(self, base: &Base) -> Vec<Gap> {
        let gaps = self.0.into_inner().into_iter();
        gaps.flat_map(|(kind, paths)| paths.into_iter().map(move |path| Gap { path: base.recorded(&path), kind }))
            .collect()
    }
}

/// Why a process with these powers could not make `entry` again in `folder`.
pub(super) fn obstacle(entry: &Entry, folder: &Status, powers: &Powers) -> Option<GapKind> {
    let (user, group) = entry.owner;
    let inherits_group = group == folder.owner.1 && (folder.mode & 0o2000 != 0 || !cfg!(target_os = "linux"));
    let can_own =
        powers.gives_files_away || (user == powers.user && (inherits_group || powers.groups.contains(&group)));
    let can_make = match entry.kind {
        Kind::File | Kind::Folder => true,
        Kind::Link => cfg!(unix),
        Kind::Pipe | Kind::Socket => powers.makes_pipes,
        Kind::BlockDevice | Kind::CharacterDevice => powers.makes_devices,
    };
    // SELinux labels every new file by itself.
    let is_privileged =
        |name: &[u8]| name.starts_with(b"trusted.") || (name.starts_with(b"security.") && name != b"security.selinux");
    let can_set = powers.sets_any_attribute || !entry.attributes.iter().any(|(name, _)| is_privileged(name));
    [(can_make, GapKind::Special), (can_own, GapKind::Owner), (can_set, GapKind::Attribute)]
        .into_iter()
        .find_map(|(can, gap)| (!can).then_some(gap))
}

//! Processes' parents and children, from `/proc`. A system without that has none.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;

use pawl_limits::guard::ANCESTORS_MAX;
use rustix::process::{Pid, getpid};

/// Nearest first. It ends with process 1, unless a process on the way has just ended or is hidden.
pub(super) fn ancestors(id: Pid) -> impl Iterator<Item = Pid> {
    std::iter::successors(parent(id), |id| parent(*id)).take(ANCESTORS_MAX)
}

/// All that descend from this process, parents before their children.
pub(super) fn descendants() -> Vec<Pid> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for (id, parent) in all().filter_map(|id| Some((id, parent(id)?))) {
        children.entry(parent).or_default().push(id);
    }
    let (mut found, mut visited) = (children.remove(&getpid()).unwrap_or_default(), 0);
    while let Some(id) = found.get(visited).copied() {
        found.extend(children.remove(&id).unwrap_or_default());
        visited += 1;
    }
    found
}

/// The members of a process group that do not descend from this process.
pub(super) fn others_in_group(group: Pid) -> Vec<Pid> {
    let own = descendants();
    all().filter(|id| group_of(*id) == Some(group) && !own.contains(id)).collect()
}

fn all() -> impl Iterator<Item = Pid> {
    // The `/proc` of another namespace has other numbers, which must never be signalled.
    let is_ours = fs::read_link("/proc/self").ok().and_then(|own| number(own.to_str()?)) == Some(getpid());
    let entries = fs::read_dir("/proc").ok().filter(|_| is_ours).into_iter().flatten().flatten();
    entries.filter_map(|entry| number(entry.file_name().to_str()?))
}

/// Its program and arguments.
pub(super) fn command_line(id: Pid) -> Vec<OsString> {
    let bytes = fs::read(format!("/proc/{}/cmdline", id.as_raw_nonzero())).unwrap_or_default();
    bytes.split(|byte| *byte == 0).map(|word| OsString::from_vec(word.to_vec())).collect()
}

/// `None` also for a group that was made outside this namespace.
pub(super) fn group_of(id: Pid) -> Option<Pid> {
    status_field(id, 2)
}

fn parent(id: Pid) -> Option<Pid> {
    status_field(id, 1)
}

fn status_field(id: Pid, index: usize) -> Option<Pid> {
    let status = fs::read(format!("/proc/{}/stat", id.as_raw_nonzero())).ok()?;
    // The program's name comes in brackets, and may hold anything. Its state, parent and group follow.
    number(String::from_utf8_lossy(&status).rsplit_once(") ")?.1.split(' ').nth(index)?)
}

fn number(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|id| *id > 0)?)
}

//! Finds a job that a script has left running, which the command's text did not show. Only Linux can tell.

use std::fs;
use std::path::Path;

use pawl_core::Time;

use super::now;

/// The unit of the times in `/proc`, on every architecture that Linux still has.
const TICKS_PER_SECOND: f64 = 100.0;

/// Whether a process works in `project` that began after `since` and has outlived its parent.
pub(super) fn is_any_left(project: &Path, since: Time) -> bool {
    let uptime = fs::read_to_string("/proc/uptime").ok().and_then(|text| text.split(' ').next()?.parse::<f64>().ok());
    let Some(uptime) = uptime else { return false };
    let first_tick = (uptime - (now().0 - since.0) as f64 / 1e6) * TICKS_PER_SECOND - 1.0;
    let is_job = |process: &Path| {
        fs::read_link(process.join("cwd")).ok().filter(|cwd| cwd.starts_with(project))?;
        let status = fs::read_to_string(process.join("stat")).ok()?;
        let fields: Vec<_> = status.rsplit_once(") ")?.1.split(' ').collect();
        let (parent, began) = (*fields.get(1)?, fields.get(19)?.parse::<f64>().ok()?);
        // On a desktop, the user's own systemd adopts orphans.
        let is_adopted = parent == "1" || fs::read_to_string(format!("/proc/{parent}/comm")).ok()? == "systemd\n";
        Some(is_adopted && began >= first_tick)
    };
    let is_process = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
    fs::read_dir("/proc").into_iter().flatten().flatten().filter(is_process).any(|it| is_job(&it.path()) == Some(true))
}

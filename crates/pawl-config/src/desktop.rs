//! `desktop = true` in a `[[notify]]`: the command that shows a notification on this kind of system.

use pawl_core::Template;

/// Notification daemons read markup, and `notify-send` reads backslashes.
const NOTIFY_SEND: &[&str] = &[
    "notify-send",
    "--app-name=Pawl",
    "--",
    "Pawl: {{action.state}} {{action.id}}",
    r"{{action.ask.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;').replace('\\', '\\\\')}}",
];
/// The text is an argument of the script, and never a part of it.
#[rustfmt::skip]
const OSASCRIPT: &[&str] = &[
    "osascript",
    "-e", "on run argv",
    "-e", "display notification (item 2 of argv) with title (item 1 of argv)",
    "-e", "end run",
    "--",
    "Pawl: {{action.state}} {{action.id}}",
    "{{action.ask}}",
];
const COMMAND: &[&str] = if cfg!(target_os = "macos") { OSASCRIPT } else { NOTIFY_SEND };

/// A file is shared among machines, and one with no desktop has nothing to show.
pub(crate) fn is_available() -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(COMMAND[0]).is_file())
}

pub(crate) fn command() -> Result<Vec<Template>, pawl_core::ExprError> {
    COMMAND.iter().map(|word| Template::compile(word)).collect()
}

//! Opens a page in the user's browser.

use std::process::Stdio;

/// The caller prints the link too, so a failure here needs no word.
pub(crate) fn open(link: &str) {
    let usual = if cfg!(target_os = "macos") {
        "open"
    } else if cfg!(windows) {
        "explorer"
    } else {
        "xdg-open"
    };
    let browser = std::env::var_os("BROWSER").filter(|browser| !browser.is_empty()).unwrap_or(usual.into());
    let mut command = tokio::process::Command::new(browser);
    // Its own group, so that stopping Pawl with Ctrl-C does not stop the browser.
    #[cfg(unix)]
    command.process_group(0);
    _ = command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

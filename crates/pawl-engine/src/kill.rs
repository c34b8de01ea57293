//! Lets tests end a real process at an exact step. Release builds have none of it.

/// Ends the process at once if `PAWL_KILL_AT` is `name`, or is `name:N` and this is the Nth time here.
#[cfg(debug_assertions)]
pub fn kill_point(name: &str) {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicU32, Ordering};

    static WANTED: LazyLock<String> = LazyLock::new(|| std::env::var("PAWL_KILL_AT").unwrap_or_default());
    static PASSED: AtomicU32 = AtomicU32::new(0);
    let (wanted, nth) = WANTED.split_once(':').unwrap_or((&WANTED, "1"));
    if wanted == name && nth.parse() == Ok(PASSED.fetch_add(1, Ordering::Relaxed) + 1) {
        #[cfg(unix)]
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
        std::process::abort();
    }
}

#[cfg(not(debug_assertions))]
#[inline(always)]
pub fn kill_point(_name: &str) {}

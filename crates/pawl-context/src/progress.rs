//! Tells a person who has waited a while how far the work is.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::limits::{PROGRESS_DELAY_MS, PROGRESS_LOG_INTERVAL_MS, PROGRESS_TERMINAL_INTERVAL_MS};

const ERASE_LINE: &str = "\r\x1b[K";

pub(crate) struct Progress(Option<Mutex<Display<io::Stderr>>>);

impl Progress {
    pub(crate) fn silent() -> Self {
        Self(None)
    }

    pub(crate) fn on_stderr() -> Self {
        Self(Some(Mutex::new(Display::new(io::stderr(), io::stderr().is_terminal(), Instant::now()))))
    }

    /// `total` is `None` while it is not yet known.
    pub(crate) fn report(&self, stage: &str, done: usize, total: Option<usize>) {
        if let Some(Ok(mut display)) = self.0.as_ref().map(Mutex::try_lock) {
            display.show(Instant::now(), stage, done, total);
        }
    }
}

struct Display<W: Write> {
    output: W,
    is_terminal: bool,
    due: Instant,
    must_erase: bool,
}

impl<W: Write> Display<W> {
    fn new(output: W, is_terminal: bool, now: Instant) -> Self {
        Self { output, is_terminal, due: now + Duration::from_millis(PROGRESS_DELAY_MS), must_erase: false }
    }

    fn show(&mut self, now: Instant, stage: &str, done: usize, total: Option<usize>) {
        if now < self.due {
            return;
        }
        let (before, after, interval_ms) = match self.is_terminal {
            true => (ERASE_LINE, "", PROGRESS_TERMINAL_INTERVAL_MS),
            false => ("", "\n", PROGRESS_LOG_INTERVAL_MS),
        };
        self.due = now + Duration::from_millis(interval_ms);
        self.must_erase = self.is_terminal;
        let total = total.map(|total| format!(" of {total}")).unwrap_or_default();
        // Progress that cannot be shown is no reason to stop the work.
        let _ = write!(self.output, "{before}{stage}: {done}{total} files{after}");
    }
}

impl<W: Write> Drop for Display<W> {
    fn drop(&mut self) {
        if self.must_erase {
            let _ = self.output.write_all(ERASE_LINE.as_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(is_terminal: bool, times_ms: &[u64]) -> String {
        let (mut output, start) = (Vec::new(), Instant::now());
        let mut display = Display::new(&mut output, is_terminal, start);
        for (done, &time_ms) in times_ms.iter().enumerate() {
            display.show(start + Duration::from_millis(time_ms), "parsing", done, Some(9));
        }
        drop(display);
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn short_work_shows_nothing() {
        assert_eq!(shown(true, &[0, 1_000]), "");
    }

    #[test]
    fn a_log_gets_a_line_now_and_then() {
        assert_eq!(shown(false, &[0, 2_000, 2_500, 6_000]), "parsing: 1 of 9 files\nparsing: 3 of 9 files\n");
    }

    #[test]
    fn a_terminal_is_left_clean() {
        assert_eq!(shown(true, &[2_000]), "\r\x1b[Kparsing: 0 of 9 files\r\x1b[K");
    }
}

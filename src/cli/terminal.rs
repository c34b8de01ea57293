//! Writing for people and programs. What agents and tools wrote is shown, and never obeyed by the terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
pub(crate) use pawl_text::{escape, escape_json};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::failure::Failure;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WAITS: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Escapes the text, and colours it. The colour is dropped on the way out unless that is a terminal.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", escape(&text.to_string()))
}

/// Writes text that is already escaped to standard output.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut out = anstream::stdout().lock();
    written(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// Prints JSON as `write` makes it, a piece at a time.
pub(crate) fn stream_json(
    write: impl FnOnce(&mut dyn FnMut(&str) -> io::Result<()>) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let streamed = write(&mut |piece| out.write_all(escape_json(piece).as_bytes()));
    written(streamed.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

/// A reader that has gone, as `head` does, is no error.
fn written(result: io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::usage(format!("The output cannot be written: {error}.")))
        }
        _ => Ok(()),
    }
}

/// JSON text in which the control and direction characters that JSON allows raw are escapes too.
pub(crate) fn json(value: &impl Serialize) -> String {
    escape_json(pawl_core::Raw::of(value).get())
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    print(&(json(value) + "\n"))
}

/// Whether all of `text` reached standard output.
pub(crate) fn deliver(text: &str) -> bool {
    let mut out = anstream::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).is_ok()
}

pub(crate) fn error(message: &str) {
    _ = writeln!(anstream::stderr(), "{} {}", paint(BAD.bold(), "error:"), escape(message));
}

/// A remark that is no part of the command's answer.
pub(crate) fn note(message: &str) {
    _ = writeln!(anstream::stderr(), "{} {}", paint(WAITS.bold(), "note:"), escape(message));
}

/// Several lines, escaped and indented.
pub(crate) fn block(text: &str, indent: usize, style: impl Fn(&str) -> Style) -> String {
    let lines = text.split_terminator('\n');
    lines.map(|line| format!("{:indent$}{}\n", "", paint(style(line), line.replace('\t', "    ")))).collect()
}

/// The text as one word for a POSIX shell.
pub(crate) fn shell_word(text: &str) -> String {
    let plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@+,".contains(c));
    if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The start of `text`, escaped, in at most `width` columns.
pub(crate) fn clip(text: &str, width: usize) -> String {
    let shown = escape(&text.chars().take(width * 2).collect::<String>());
    if shown.width() <= width && text.chars().nth(width * 2).is_none() {
        return shown;
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    shown.chars().take_while(fits).chain(['…']).collect()
}

/// Rows of cells in aligned columns. It escapes the cells.
#[derive(Default)]
pub(crate) struct Table(Vec<Vec<(Style, String)>>);

impl Table {
    pub(crate) fn with_headings(headings: &[&str]) -> Self {
        Self(vec![headings.iter().map(|heading| (DIM, (*heading).to_owned())).collect()])
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = (Style, String)>) {
        self.0.push(cells.into_iter().map(|(style, text)| (style, escape(&text))).collect());
    }

    pub(crate) fn render(&self, indent: usize) -> String {
        let columns = self.0.iter().map(Vec::len).max().unwrap_or(0);
        let width_of =
            |column: usize| self.0.iter().filter_map(|row| row.get(column)).map(|(_, text)| text.width()).max();
        let widths: Vec<_> = (0..columns).filter_map(width_of).collect();
        let line = |row: &Vec<(Style, String)>| {
            let cells = row.iter().zip(&widths).filter(|(_, width)| **width > 0);
            let padded = cells.map(|((style, text), width)| match text.as_str() {
                "" => " ".repeat(*width),
                _ => paint(*style, text) + &" ".repeat(width - text.width()),
            });
            format!("{:indent$}{}\n", "", padded.collect::<Vec<_>>().join("  ").trim_end())
        };
        self.0.iter().map(line).collect()
    }
}

/// The commands to type next, each with what it is for.
pub(crate) fn next(commands: &[(String, &str)]) -> String {
    let mut table = Table::default();
    commands
        .iter()
        .for_each(|(command, purpose)| table.row([(COMMAND, command.clone()), (DIM, format!("# {purpose}"))]));
    if commands.is_empty() { String::new() } else { format!("\n{}\n{}", paint(BOLD, "Next:"), table.render(2)) }
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `1.5 MiB`.
pub(crate) fn size(bytes: u64) -> String {
    let unit = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(bits, _)| bytes >> bits > 0);
    unit.map_or(count(bytes as usize, "byte"), |(bits, unit)| {
        format!("{:.1} {unit}", bytes as f64 / (1_u64 << bits) as f64)
    })
}

/// A line on standard error that says how far long work has come. It shows only on a terminal, and leaves no trace.
pub(crate) struct Progress {
    is_seen: bool,
    /// When the line was last written, if it is showing.
    shown: Mutex<Option<Instant>>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self { is_seen: io::stderr().is_terminal(), shown: Mutex::new(None) }
    }

    pub(crate) fn show(&self, words: impl Display) {
        if self.is_seen
            && let Ok(mut shown) = self.shown.lock()
            && shown.is_none_or(|at| at.elapsed() >= Duration::from_millis(100))
        {
            *shown = Some(Instant::now());
            _ = io::stderr().write_all(format!("\r\x1b[K{}\r", escape(&words.to_string())).as_bytes());
        }
    }

    pub(crate) fn clear(&self) {
        if self.shown.lock().is_ok_and(|mut shown| shown.take().is_some()) {
            _ = write!(io::stderr(), "\x1b[K");
        }
    }
}

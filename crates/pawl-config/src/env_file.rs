//! The `NAME=value` file that holds secrets. Nothing in it is expanded, since a `$` is common in a password, and no
//! error quotes it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{ConfigError, Result};
use crate::text::line_at;

pub(crate) fn parse(path: &Path, text: &str) -> Result<BTreeMap<String, String>> {
    let (mut values, mut rest) = (BTreeMap::new(), text.trim_start());
    while !rest.is_empty() {
        let wrong = |why| ConfigError::new(path, why).on_line(line_at(text, text.len() - rest.len()));
        rest = if rest.starts_with('#') {
            split_line(rest).1
        } else {
            let (name, value, after) = assignment(rest).map_err(wrong)?;
            values.insert(name.to_owned(), value);
            after
        }
        .trim_start();
    }
    Ok(values)
}

/// The line that [`parse`] reads as this name and value.
pub(crate) fn line(name: &str, value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@+=,".contains(c)) {
        format!("{name}={value}\n")
    } else if value.contains(['\'', '\n', '\r']) {
        let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
        format!("{name}=\"{}\"\n", escaped.replace('$', r"\$"))
    } else {
        format!("{name}='{value}'\n")
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && !text.starts_with(|c: char| c.is_ascii_digit()) && text.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn is_blank(c: char) -> bool {
    c != '\n' && c.is_whitespace()
}

/// A name, its value, and the text that follows.
fn assignment(text: &str) -> Result<(&str, String, &str), &'static str> {
    const NOT_ASSIGNMENT: &str =
        "This line is not NAME=value. Begin a comment with #, and quote a value of several lines.";
    let text = text.strip_prefix("export").filter(|rest| rest.starts_with(is_blank)).unwrap_or(text);
    let (name, _) = split_line(text).0.split_once('=').ok_or(NOT_ASSIGNMENT)?;
    let (spaced, name) = (&text[name.len() + 1..], name.trim());
    // Other programs that share the file may use dots and hyphens.
    if name.is_empty() || !name.chars().all(|c| is_name_char(c) || ".-".contains(c)) {
        return Err(NOT_ASSIGNMENT);
    }
    let start = spaced.trim_start_matches(is_blank);
    let (value, after) = match start.chars().next() {
        Some(quote @ ('\'' | '"')) => quoted(&start[1..], quote).ok_or("This value's quote is never closed.")?,
        Some('“' | '‘') => return Err("This value is in curly quotes: use straight ones."),
        _ => {
            let (line, after) = split_line(spaced);
            let comment = line.match_indices('#').map(|(at, _)| at).find(|at| line[..*at].ends_with(is_blank));
            return Ok((name, line[..comment.unwrap_or(line.len())].trim().to_owned(), after));
        }
    };
    match split_line(after.trim_start_matches(is_blank)) {
        (tail, after) if tail.is_empty() || tail.starts_with('#') => Ok((name, value, after)),
        _ => Err("There is text after this value's closing quote. Put the whole value in the other kind of quotes."),
    }
}

fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next()? {
            end if end == quote => return Some((value, characters.as_str())),
            '\\' if quote == '"' => match characters.next()? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                same @ ('\\' | '"' | '$') => value.push(same),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> String {
        parse(Path::new(".env"), text).unwrap().remove("A").unwrap()
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        for (text, expected) in [
            ("A=x", "x"),
            ("# note\n\n  export A = x y  # note\nB=1", "x y"),
            ("A=\nB=1", ""),
            ("A= # none\nB=1", ""),
            ("A=#x#y", "#x#y"),
            ("A=pa$$word${B}==", "pa$$word${B}=="),
            ("A='a \\n # b' # note", "a \\n # b"),
            ("A=\"one\\ntwo \\\"q\\\" C:\\dir\"", "one\ntwo \"q\" C:\\dir"),
            ("A=\"one\ntwo\"\nB=1", "one\ntwo"),
            ("A=old\nspring.url-x=1\nA=new", "new"),
            ("export=1\nA=it's", "it's"),
        ] {
            assert_eq!(value(text), expected, "{text}");
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        for text in ["", "plain", " padded ", "a#b #c", "it's \"x\" \\n $HOME", "one\r\ntwo", "\\", "“ü”"] {
            assert_eq!(value(&line("A", text)), text);
        }
    }

    #[test]
    fn an_error_gives_the_line_and_not_the_secret() {
        for text in ["B=1\n\nhunter2", "B=1\n\nA=\"hunter2\nC=1", "B=1\n\nA='a'hunter2", "B=1\n\nA: hunter2=="] {
            let error = parse(Path::new(".env"), text).unwrap_err();
            assert_eq!(error.line(), Some(3), "{text}");
            assert!(!error.to_string().contains("hunter2"));
        }
    }
}

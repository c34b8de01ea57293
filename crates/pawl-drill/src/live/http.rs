//! As much HTTP/1.1 as the tool server and the recipients need: bodies by `Content-Length`, and keep-alive.

use std::io::{self, BufRead, Read, Write};

use crate::limits::{HTTP_BODY_BYTES_MAX, HTTP_HEAD_BYTES_MAX};

/// Carries the attempt's mark to the recipient.
pub(crate) const MARK_HEADER: &str = "drill-attempt";

/// A request or a response.
#[derive(Debug, Default)]
pub(crate) struct Message {
    pub start_line: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Debug)]
pub(crate) enum Reading {
    Whole(Message),
    /// Some bytes came, and this is what could be made of them.
    Malformed(Message),
    Ended,
}

impl Message {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// A request's path, or a response's status.
    pub(crate) fn second_word(&self) -> &str {
        self.start_line.split(' ').nth(1).unwrap_or_default()
    }

    pub(crate) fn write(&self, mut output: impl Write) -> io::Result<()> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{}\r\n{headers}content-length: {}\r\n\r\n", self.start_line, self.body.len());
        output.write_all(&[head.as_bytes(), &self.body].concat())
    }
}

pub(crate) fn read(input: &mut impl BufRead) -> Reading {
    if !input.fill_buf().is_ok_and(|bytes| !bytes.is_empty()) {
        return Reading::Ended;
    }
    let mut message = Message::default();
    match read_into(input, &mut message) {
        Some(()) => Reading::Whole(message),
        None => Reading::Malformed(message),
    }
}

fn read_into(input: &mut impl BufRead, message: &mut Message) -> Option<()> {
    let mut lines = input.by_ref().take(HTTP_HEAD_BYTES_MAX).lines();
    message.start_line = lines.next()?.ok()?;
    loop {
        let line = lines.next()?.ok()?;
        if line.is_empty() {
            break;
        }
        let (name, value) = line.split_once(':')?;
        message.headers.push((name.to_owned(), value.trim().to_owned()));
    }
    let length: u64 = message.header("content-length").unwrap_or("0").parse().ok()?;
    if length > HTTP_BODY_BYTES_MAX || message.header("transfer-encoding").is_some() {
        return None;
    }
    let read = input.take(length).read_to_end(&mut message.body).ok()?;
    (read as u64 == length).then_some(())
}

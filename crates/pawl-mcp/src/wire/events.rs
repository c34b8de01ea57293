//! Reads server-sent events, holding no more than one message's limit.

use std::time::Duration;

use pawl_core::Limits;

use super::frame::Frame;
use super::message::Fault;
use crate::limits::ID_BYTES_MAX;

pub(crate) struct Events {
    /// The id of the last whole event, from which the stream can be resumed.
    pub last_id: Option<Vec<u8>>,
    /// How long the server wants to be left alone before that.
    pub retry: Option<Duration>,
    /// Where an HTTP+SSE server has said to post.
    pub endpoint: Option<String>,
    data: Frame,
    has_data: bool,
    id: Option<Vec<u8>>,
    is_message: bool,
    is_endpoint: bool,
    /// The line so far, cut short, and without the value of a `data` field.
    line: Vec<u8>,
    place: LinePart,
    after_cr: bool,
    /// Only the first bytes of a stream can be a byte order mark.
    at_start: bool,
}

#[derive(PartialEq)]
enum LinePart {
    Elsewhere,
    BeforeData,
    InData,
}

impl Events {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            last_id: None,
            retry: None,
            endpoint: None,
            is_endpoint: false,
            data: Frame::new(limits),
            has_data: false,
            id: None,
            is_message: true,
            line: Vec::new(),
            place: LinePart::Elsewhere,
            after_cr: false,
            at_start: true,
        }
    }

    /// Whether the event being read is already past the limit.
    pub(crate) fn is_too_large(&self) -> bool {
        self.data.is_too_large()
    }

    /// Takes more of the stream, and gives `found` the data of each message that it completes.
    pub(crate) fn push(&mut self, mut bytes: &[u8], mut found: impl FnMut(Result<String, Fault>)) {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\r', b'\n', bytes) else { return self.extend_line(bytes) };
            self.extend_line(&bytes[..end]);
            if self.line.is_empty() {
                self.end_event(&mut found)
            } else {
                self.end_line()
            }
            (self.after_cr, self.at_start) = (bytes[end] == b'\r', false);
            bytes = &bytes[end + 1..];
        }
    }

    fn extend_line(&mut self, mut bytes: &[u8]) {
        while self.place == LinePart::Elsewhere {
            let Some((&byte, rest)) = bytes.split_first().filter(|_| self.line.len() < ID_BYTES_MAX) else { return };
            self.line.push(byte);
            bytes = rest;
            if self.line == "\u{feff}".as_bytes() && std::mem::take(&mut self.at_start) {
                self.line.clear();
            } else if self.line == b"data:" {
                self.place = LinePart::BeforeData;
                if std::mem::replace(&mut self.has_data, true) {
                    self.data.push(b"\n");
                }
            }
        }
        if self.place == LinePart::BeforeData && !bytes.is_empty() {
            self.place = LinePart::InData;
            bytes = bytes.strip_prefix(b" ").unwrap_or(bytes);
        }
        self.data.push(bytes);
    }

    fn end_line(&mut self) {
        // A field with no colon has an empty value.
        if !self.line.contains(&b':') {
            self.extend_line(b":");
        }
        let field = |name: &[u8]| self.line.strip_prefix(name).map(|value| value.strip_prefix(b" ").unwrap_or(value));
        if let Some(id) = field(b"id:") {
            // The stream cannot be resumed from an id that was cut short, and no header can hold a NUL.
            if self.line.len() == ID_BYTES_MAX {
                self.id = Some(Vec::new());
            } else if !id.contains(&0) {
                self.id = Some(id.to_vec());
            }
        } else if let Some(kind) = field(b"event:") {
            self.is_message = kind.is_empty() || kind == b"message";
            self.is_endpoint = kind == b"endpoint";
        } else if let Some(retry_ms) = field(b"retry:").and_then(|ms| str::from_utf8(ms).ok()?.parse().ok()) {
            self.retry = Some(Duration::from_millis(retry_ms));
        }
        self.line.clear();
        self.place = LinePart::Elsewhere;
    }

    fn end_event(&mut self, found: &mut impl FnMut(Result<String, Fault>)) {
        if let Some(id) = self.id.take() {
            self.last_id = Some(id).filter(|id| !id.is_empty());
        }
        let wanted = std::mem::replace(&mut self.is_message, true) && !self.data.is_blank();
        let data = self.data.finish();
        self.has_data = false;
        if std::mem::take(&mut self.is_endpoint) {
            self.endpoint = data.ok();
        } else if wanted {
            found(data);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_lines_mean_what_the_standard_says() {
        let long_id = format!("id: {}\n\n", "x".repeat(ID_BYTES_MAX));
        for (stream, data, id) in [
            ("event: ping\nevent\ndata: 1\ndata\ndata: 2\nid\n\n", Some("1\n\n2"), None),
            ("data: 1\n\u{feff}\n\u{feff}data: 2\nid: \0\n\n", Some("1"), Some(b"0".to_vec())),
            (&long_id, None, None),
        ] {
            let (mut events, mut found) = (Events::new(Limits::default()), Vec::new());
            events.push(format!("id: 0\n\n{stream}").as_bytes(), |data| found.push(data.unwrap()));
            assert_eq!((found, events.last_id), (Vec::from_iter(data.map(String::from)), id), "{stream:?}");
        }
    }

    #[test]
    fn events_are_found_wherever_the_chunks_end() {
        let stream = "\u{feff}id: 1\r\nretry: 250\r\ndata:\r\n\r\n: hello\n\nevent: ping\ndata: no\n\n\
                      event: message\rdata: {\"a\":\rdata:1}\rid:2\r\rdata: 0123456789x\n\nid: 3\ndata: cut";
        for chunk in 1..stream.len() {
            let (mut events, mut found) =
                (Events::new(Limits { message_bytes_max: 10, ..Limits::default() }), Vec::new());
            stream.as_bytes().chunks(chunk).for_each(|bytes| events.push(bytes, |data| found.push(data.ok())));
            assert_eq!(found, [Some("{\"a\":\n1}".to_string()), None], "in chunks of {chunk}");
            assert_eq!((events.last_id, events.retry), (Some(b"2".to_vec()), Some(Duration::from_millis(250))));
        }
    }
}

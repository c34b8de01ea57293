//! Gathers one message's bytes within the limits on size and depth.

use std::io;

use pawl_core::Limits;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::error::{INVALID_REQUEST, PARSE};
use super::message::Fault;
use super::skim::Skim;
use crate::limits::CHUNK_BYTES;

/// A message as it arrives. Once it is too large its bytes are let go, and only skimmed for an id to answer.
pub(crate) struct Frame {
    limits: Limits,
    bytes: Vec<u8>,
    too_large: Option<Skim>,
}

impl Frame {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, bytes: Vec::new(), too_large: None }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        if self.too_large.is_none() && self.bytes.len() + bytes.len() > self.limits.message_bytes_max {
            self.too_large = Some(Skim::of(&std::mem::take(&mut self.bytes)));
        }
        match &mut self.too_large {
            Some(skim) => skim.push(bytes),
            None => self.bytes.extend_from_slice(bytes),
        }
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.too_large.is_some()
    }

    pub(crate) fn is_blank(&self) -> bool {
        !self.is_too_large() && self.bytes.iter().all(u8::is_ascii_whitespace)
    }

    /// The text gathered so far, leaving the frame empty for the next message.
    pub(crate) fn finish(&mut self) -> Result<String, Fault> {
        let depth_max = self.limits.depth_max;
        if let Some(skim) = self.too_large.take() {
            return Err(Fault::new(INVALID_REQUEST, too_large(self.limits), &skim));
        }
        let mut bytes = std::mem::take(&mut self.bytes);
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        // Most messages have too few brackets to be too deep, wherever they stand.
        if memchr::memchr2_iter(b'{', b'[', &bytes).nth(depth_max).is_some() {
            let skim = Skim::of(&bytes);
            if skim.deepest > depth_max {
                let why = format!("the message is over {depth_max} levels deep; flatten it, or raise depth_max");
                return Err(Fault::new(INVALID_REQUEST, why, &skim));
            }
        }
        String::from_utf8(bytes).map_err(|error| {
            Fault::new(PARSE, format!("the message is not UTF-8: {}", error.utf8_error()), &Skim::of(error.as_bytes()))
        })
    }
}

pub(crate) fn too_large(limits: Limits) -> String {
    format!("the message is over {} bytes; send less, or raise message_bytes_max", limits.message_bytes_max)
}

/// Messages that each end at a newline.
pub struct Lines<R> {
    reader: BufReader<R>,
    frame: Frame,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limits: Limits) -> Self {
        Self { reader: BufReader::with_capacity(CHUNK_BYTES, reader), frame: Frame::new(limits) }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.frame.limits = limits;
    }

    /// The next line that is not blank, or `None` at the end. Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Option<Result<String, Fault>>> {
        loop {
            let bytes = self.reader.fill_buf().await?;
            if bytes.is_empty() {
                return Ok((!self.frame.is_blank()).then(|| self.frame.finish()));
            }
            let end = memchr::memchr(b'\n', bytes);
            self.frame.push(&bytes[..end.unwrap_or(bytes.len())]);
            let length = end.map_or(bytes.len(), |at| at + 1);
            self.reader.consume(length);
            if end.is_some() {
                let blank = self.frame.is_blank();
                let text = self.frame.finish();
                if !blank {
                    return Ok(Some(text));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(message_bytes_max: usize, depth_max: usize) -> Limits {
        Limits { message_bytes_max, depth_max, ..Limits::default() }
    }

    async fn read(text: &str, limits: Limits) -> Vec<Result<String, Option<String>>> {
        let (mut lines, mut found) = (Lines::new(text.as_bytes(), limits), Vec::new());
        while let Some(line) = lines.next().await.unwrap() {
            found.push(line.map_err(|fault| fault.id));
        }
        found
    }

    #[tokio::test]
    async fn the_size_limit_is_exact_and_the_next_line_is_read() {
        let found = read("{\"id\":123}\n{\"id\":1234}\n\r\n[]", limits(10, 8)).await;
        assert_eq!(found, [Ok(r#"{"id":123}"#.into()), Err(Some("1234".into())), Ok("[]".into())]);
    }

    #[tokio::test]
    async fn the_depth_limit_is_exact_and_ignores_strings() {
        let found = read("[[\"[[[[\"],[]]\n{\"a\":[[]],\"id\":\"x\"}\n", limits(99, 2)).await;
        assert_eq!(found, [Ok(r#"[["[[[["],[]]"#.into()), Err(Some(r#""x""#.into()))]);
    }

    #[test]
    fn a_message_that_is_too_large_is_not_held() {
        let mut frame = Frame::new(limits(100, 8));
        frame.push(br#"{"result":""#);
        (0..1000).for_each(|_| frame.push(&[b'x'; 64]));
        assert_eq!(frame.bytes.capacity(), 0);
        frame.push(br#"","id":7}"#);
        let fault = frame.finish().unwrap_err();
        assert_eq!((fault.id.as_deref(), fault.is_response), (Some("7"), true));
    }
}

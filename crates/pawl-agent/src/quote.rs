//! Shortening what others wrote.

use crate::limits::QUOTE_BYTES_MAX;

/// The start of `text`, with an ellipsis if there was more.
pub(crate) fn shorten(text: &str, bytes_max: usize) -> String {
    if text.len() <= bytes_max {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes_max)])
    }
}

pub(crate) fn quote(text: &str) -> String {
    shorten(text, QUOTE_BYTES_MAX)
}

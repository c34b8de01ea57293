//! Splits Python, JavaScript, Ruby or Perl into names, strings and signs. That is enough to tell a call from text that
//! only looks like one.

use pawl_limits::shell::CODE_TOKENS_MAX;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A string as it is spelt, and whether values may be put into it.
    Text(&'a str, bool),
    Sign(char),
}

use Token::{Name, Sign, Text};

pub(super) fn split<'a>(code: &'a str, comment: &str) -> Vec<Token<'a>> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), code);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if rest.starts_with(comment) {
            length = rest.find('\n').unwrap_or(rest.len());
        } else if is_name(first) {
            length = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
            tokens.push(Name(&rest[..length]));
        } else if matches!(first, '\'' | '"' | '`') {
            let prefix = tokens.pop_if(|last| matches!(last, Name("f" | "r" | "b" | "rb" | "rf")));
            let text;
            (text, length) = string(rest);
            tokens.push(Text(text, first == '`' || matches!(prefix, Some(Name("f" | "rf")))));
        } else if first == '\n' || !first.is_whitespace() {
            tokens.push(Sign(first));
        }
        rest = &rest[length..];
    }
    tokens
}

/// The contents of the string that `code` starts with, and its whole length.
fn string(code: &str) -> (&str, usize) {
    let (quote, body) = code.split_at(if code.starts_with("'''") || code.starts_with("\"\"\"") { 3 } else { 1 });
    let mut characters = body.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            // The quote was something else, such as part of a regular expression.
            '\n' if matches!(quote, "'" | "\"") => return ("", at + 1),
            _ if body[at..].starts_with(quote) => return (&body[..at], at + 2 * quote.len()),
            _ => {}
        }
    }
    ("", code.len())
}

fn depth_change(token: &Token) -> isize {
    match token {
        Sign('(' | '[' | '{') => 1,
        Sign(')' | ']' | '}') => -1,
        _ => 0,
    }
}

/// The tokens before the first of `ends` that is outside all brackets, or before a bracket that closes an outer one.
pub(super) fn until<'t, 'a>(tokens: &'t [Token<'a>], ends: &str) -> &'t [Token<'a>] {
    let mut depth = 0;
    let within = tokens.iter().take(CODE_TOKENS_MAX).take_while(|token| {
        depth += depth_change(token);
        depth > 0 || depth == 0 && !matches!(token, Sign(sign) if ends.contains(*sign))
    });
    &tokens[..within.count()]
}

/// The items of a list or of a call's arguments. `tokens` start after its opening bracket.
pub(super) fn items<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let (mut items, mut rest) = (Vec::new(), until(tokens, ""));
    while !rest.is_empty() {
        let item = until(rest, ",");
        rest = rest.get(item.len() + 1..).unwrap_or_default();
        items.push(&item[item.iter().take_while(|token| **token == Sign('\n')).count()..]);
    }
    items
}

/// What a method is called on. `tokens` end before the method's name.
pub(super) fn receiver<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let Some((Sign('.'), tokens)) = tokens.split_last() else { return &[] };
    let (mut depth, mut was_name) = (0, false);
    let within = tokens.iter().rev().take(CODE_TOKENS_MAX).take_while(|token| {
        let is_inside = depth > 0;
        depth -= depth_change(token);
        let follows_name = std::mem::replace(&mut was_name, matches!(token, Name(_)));
        is_inside || matches!(token, Sign('.')) || !follows_name && matches!(token, Name(_) | Sign(')' | ']'))
    });
    &tokens[tokens.len() - within.count()..]
}

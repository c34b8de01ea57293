//! The names and paths that a question writes out, those in stack traces among them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::lines::Line;
use super::words::{is_stop_word, split};
use crate::limits::QUESTION_PATHS_MAX;
use crate::parse::identifiers;

/// A word in a sentence is only now and then meant as a name.
const PLAIN_WORD_WEIGHT: f64 = 0.2;
const PLAIN_WORD_IN_CODE_WEIGHT: f64 = 0.4;

/// `a.b.c` or `a::b::c`, as its parts.
pub(crate) struct Name {
    pub(crate) parts: Vec<String>,
    pub(crate) weight: f64,
}

/// A path, which is a stack frame if a line number or a function comes with it.
#[derive(Debug, PartialEq)]
pub(crate) struct PathMention {
    /// With `/`.
    pub(crate) path: String,
    /// From 0.
    pub(crate) line: Option<usize>,
    /// The words that stand where some language's stack trace puts the function.
    pub(crate) beside: Vec<String>,
}

static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\w+(?:(?:\.|::|#)\w+)*").ok());
static PATH: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"([\w@~./\\-]*[\w-]\.[A-Za-z]\w{0,9})\b(?:(?:",? line |:|\(|#L| line )(\d{1,9}))?"#).ok()
});

pub(super) fn names(lines: &[Line]) -> Vec<Name> {
    let mut weights = BTreeMap::new();
    for line in lines {
        let mut ticks = 0;
        let mut counted = 0;
        for found in NAME.iter().flat_map(|name| name.find_iter(&line.text)) {
            let (before, after) = (&line.text[..found.start()], &line.text[found.end()..]);
            ticks += before[counted..].matches('`').count();
            counted = before.len();
            let parts: Vec<_> = identifiers(found.as_str()).map(str::to_owned).collect();
            let looks_like_code = parts.len() > 1
                || found.as_str().contains('_')
                || split(found.as_str()).len() > 1
                || after.starts_with('(')
                || ticks % 2 == 1;
            let weight = match () {
                () if before.ends_with(['/', '\\']) || after.starts_with(['/', '\\']) => continue,
                () if looks_like_code => 1.0,
                () if is_stop_word(found.as_str()) => continue,
                () if line.is_code => PLAIN_WORD_IN_CODE_WEIGHT,
                () => PLAIN_WORD_WEIGHT,
            };
            *weights.entry(parts).or_insert(0.0) += weight * line.weight;
        }
    }
    weights.into_iter().map(|(parts, weight)| Name { parts, weight }).collect()
}

/// In the order of the text. `cart.total` has the shape of a path too, so the caller says which names are files.
pub(super) fn paths(lines: &[Line], is_file_name: impl Fn(&str) -> bool) -> Vec<PathMention> {
    let mut mentions = Vec::new();
    for (position, line) in lines.iter().enumerate() {
        for found in PATH.iter().flat_map(|path| path.captures_iter(&line.text)) {
            let (Some(whole), Some(path)) = (found.get(0), found.get(1)) else { continue };
            if !path.as_str().rsplit(['/', '\\']).next().is_some_and(&is_file_name) {
                continue;
            }
            let (before, after) = (&line.text[..whole.start()], &line.text[whole.end()..]);
            let number = found.get(2).and_then(|number| number.as_str().parse::<usize>().ok()?.checked_sub(1));
            let function = match after.trim_start_matches([',', ':', ' ']).strip_prefix("in ") {
                // Python
                Some(function) => function.split(['(', ' ']).next().unwrap_or_default(),
                None if number.is_none() => "",
                // Go and Rust
                None if matches!(before.trim(), "" | "at") => {
                    position.checked_sub(1).map_or("", |above| &lines[above].text)
                }
                // JavaScript
                None if before.ends_with('(') || before.ends_with("(file:") => before,
                None => "",
            };
            let mut beside: Vec<_> = identifiers(function).rev().take(8).map(str::to_owned).collect();
            beside.reverse();
            let mention = PathMention { path: path.as_str().replace('\\', "/"), line: number, beside };
            // Deep recursion repeats a frame.
            if !mentions.contains(&mention) {
                mentions.push(mention);
            }
            if mentions.len() == QUESTION_PATHS_MAX {
                return mentions;
            }
        }
    }
    mentions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::question::lines::weigh;

    #[test]
    fn the_frames_of_each_language() {
        for (trace, path, line, function) in [
            (r#"  File "C:\app\shop\cart.py", line 12, in total"#, "/app/shop/cart.py", Some(11), "total"),
            ("File ~/shop/cart.py:12, in Cart.total(self)", "~/shop/cart.py", Some(11), "total"),
            ("shop/cart.py:12: in total", "shop/cart.py", Some(11), "total"),
            ("~/shop/cart.py in total(self)", "~/shop/cart.py", None, "total"),
            ("    at Cart.total (/app/cart.ts:12:7)", "/app/cart.ts", Some(11), "total"),
            ("shop.(*Cart).total(0xc0)\n\t/app/cart.go:12 +0x1d", "/app/cart.go", Some(11), "total"),
            ("  3: shop::Cart::total\n      at ./src/cart.rs:12:9", "./src/cart.rs", Some(11), "total"),
        ] {
            let mention = paths(&weigh(trace), |name| name.starts_with("cart.")).pop().unwrap();
            assert_eq!((mention.path.as_str(), mention.line), (path, line), "{trace}");
            assert!(mention.beside.iter().any(|word| word == function), "{trace}");
        }
    }

    #[test]
    fn what_looks_like_code_outweighs_plain_words() {
        let names = names(&weigh("Title\n\nthe total of `cart` and Cart::add in a/b"));
        let weights: Vec<_> = names.iter().skip(2).map(|name| (name.parts.join("."), name.weight)).collect();
        assert_eq!(weights, [("cart".into(), 1.0), ("total".into(), 0.2)]);
        assert_eq!((names[0].parts.join("."), names[0].weight), ("Cart.add".into(), 1.0));
    }
}

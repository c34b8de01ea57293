//! The names and paths that a question writes out, those in stack traces among them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::lines::Line;
use super::words::{is_stop_word, split};
use crate::limits::QUESTION_PATHS_MAX;
use crate::parse::{identifiers, is_word_character};

/// A word in a sentence is only now and then meant as a name.
const PLAIN_WORD_WEIGHT: f64 = 0.2;
const PLAIN_WORD_IN_CODE_WEIGHT: f64 = 0.4;

/// `a.b.c` or `a::b::c`, as its parts.
pub(crate) struct Name {
    pub(crate) parts: Vec<String>,
    pub(crate) weight: f64,
    /// Whether it is somewhere written as code is, and not only as a word in a sentence.
    pub(crate) is_code: bool,
    pub(crate) is_in_title: bool,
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
    Regex::new(r#"([\w@~./\\-]*[\w-]\.[A-Za-z]\w{0,9})\b(?:(?:",? line |:line |:\[|:|\(|#L| line )(\d{1,9}))?"#).ok()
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
            let known = weights.entry(parts).or_insert((0.0, false, false));
            *known = (known.0 + weight * line.weight, known.1 || looks_like_code, known.2 || line.is_title);
        }
    }
    weights
        .into_iter()
        .map(|(parts, (weight, is_code, is_in_title))| Name { parts, weight, is_code, is_in_title })
        .collect()
}

/// What code may hold as a whole string, such as `--dry-run` or the key of a setting, each with its weight.
pub(super) fn literals(lines: &[Line]) -> FxHashMap<String, f64> {
    let mut literals = FxHashMap::<_, f64>::default();
    for line in lines {
        let tokens = line.text.split(|letter| !is_word_character(letter) && !"-./%".contains(letter));
        for token in tokens.map(|token| token.trim_end_matches('.')) {
            let is_plain = token.chars().all(char::is_lowercase);
            let parts = token.split(['.', '/']).flat_map(|part| part.split("__"));
            for literal in
                parts.chain([token, token.trim_start_matches('-')]).filter(|it| it.len() > 2 && !is_stop_word(it))
            {
                let known = literals.entry(literal.to_owned()).or_default();
                *known = known.max(line.weight * if is_plain { PLAIN_WORD_IN_CODE_WEIGHT } else { 1.0 });
            }
        }
    }
    literals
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
            let native;
            let function = match after.trim_start_matches([',', ':', ' ']).strip_prefix("in ") {
                // Python
                Some(function) => function.split(['(', ' ']).next().unwrap_or_default(),
                None if number.is_none() => "",
                // Go and Rust. A compiler's error starts its line too, but has no function above it.
                None if matches!(before.trim(), "" | "at")
                    && [".go", ".rs"].iter().any(|it| path.as_str().ends_with(it)) =>
                {
                    position.checked_sub(1).map_or("", |above| &lines[above].text)
                }
                // JavaScript, Java and Valgrind
                None if before.ends_with('(') || before.ends_with("(file:") => before,
                // C#, GDB, LLDB and the sanitizers
                None if ["at ", "#", "frame #", "* frame #"].iter().any(|start| before.starts_with(start)) => {
                    let function = before.replace("(anonymous namespace)", "");
                    native = function.split('(').next().unwrap_or_default().to_owned();
                    &native
                }
                None => "",
            };
            let mut beside: Vec<_> = identifiers(function).rev().take(8).map(str::to_owned).collect();
            beside.reverse();
            let path = java_package(before, path.as_str()).unwrap_or_default() + &path.as_str().replace('\\', "/");
            let mention = PathMention { path, line: number, beside };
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

/// `com/shop/` for `at com.shop.Cart.total(Cart.java:12)`, which tells the file from its namesakes.
fn java_package(before: &str, file: &str) -> Option<String> {
    let method = before.strip_suffix('(').filter(|_| file.ends_with(".java"))?.rsplit([' ', '/']).next()?;
    Some(method.rsplitn(3, '.').nth(2)?.replace('.', "/") + "/")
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
            ("\tat app//com.shop.Cart$Line.lambda$total$0(cart.java:12)", "com/shop/cart.java", Some(11), "total"),
            (r"   at Shop.Cart.total(Int32 n) in C:\app\cart.cs:line 12", "/app/cart.cs", Some(11), "total"),
            ("   at Shop.Cart.<total>d__4.MoveNext() in /app/cart.cs:line 12", "/app/cart.cs", Some(11), "total"),
            ("#1  0x55d0 in Cart::total (this=0x7ffc, n=3) at src/cart.cc:12", "src/cart.cc", Some(11), "total"),
            ("    #0 0x4f5 in (anonymous namespace)::total(int) /app/cart.cc:12:5", "/app/cart.cc", Some(11), "total"),
            ("  * frame #0: 0x1003 shop`total(n=3) at cart.c:12:5", "cart.c", Some(11), "total"),
            ("==41==    by 0x4005: total (cart.c:12)", "cart.c", Some(11), "total"),
        ] {
            let mention = paths(&weigh(trace), |name| name.starts_with("cart.")).pop().unwrap();
            assert_eq!((mention.path.as_str(), mention.line), (path, line), "{trace}");
            assert!(mention.beside.iter().any(|word| word == function), "{trace}");
        }
    }

    #[test]
    fn a_compiler_error_gives_a_line_and_no_function() {
        for error in [
            "src/cart.c:12:5: error: expected ';'",
            "src/cart.java:12: error: cannot find symbol",
            "[ERROR] /app/src/cart.java:[12,5] cannot find symbol",
            r"src\cart.cpp(12): error C2065: 'n': undeclared identifier",
            "src/cart.cs(12,5): error CS0103: The name 'n' does not exist",
        ] {
            let mention = paths(&weigh(&format!("add(n)\n{error}")), |name| name.starts_with("cart.")).pop().unwrap();
            assert_eq!((mention.line, mention.beside.len()), (Some(11), 0), "{error}");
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

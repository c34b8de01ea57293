//! Rewrites a JavaScript regular expression in the strict syntax that the validator reads.
//!
//! Without the `u` flag JavaScript takes much for plain text that other engines refuse, such as `\_`, a lone `{`, or the
//! `-` in `[\w-.]`. An engine of JavaScript's own would have no limit on backtracking.

pub(super) struct Rewritten {
    /// `None` if it cannot be checked here: it counts UTF-16 units, or other languages read it differently.
    pub text: Option<String>,
    /// Whether JavaScript surely accepts it with the `u` flag too.
    pub is_strict: bool,
}

/// `None` if it is not JavaScript.
pub(super) fn rewrite(pattern: &str) -> Option<Rewritten> {
    // Whether `\2` is a reference depends on the groups after it too, so they are counted first.
    let counted = Reader::new(pattern, 0, false).read()?;
    let Reader { out, is_strict, is_checkable, .. } = Reader::new(pattern, counted.seen, counted.saw_name).read()?;
    Some(Rewritten { text: is_checkable.then_some(out), is_strict })
}

struct Reader<'a> {
    rest: &'a str,
    out: String,
    groups: usize,
    has_names: bool,
    seen: usize,
    saw_name: bool,
    is_strict: bool,
    is_checkable: bool,
}

enum Atom {
    Code(u32),
    /// A class such as `\d`, as it is to be written.
    Set(String),
}

impl<'a> Reader<'a> {
    fn new(rest: &'a str, groups: usize, has_names: bool) -> Self {
        let out = String::new();
        Self { rest, out, groups, has_names, seen: 0, saw_name: false, is_strict: true, is_checkable: true }
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.take(next.len_utf8());
        Some(next)
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// How many of the next bytes fit.
    fn span(&self, fits: impl Fn(char) -> bool) -> usize {
        self.rest.find(|next| !fits(next)).unwrap_or(self.rest.len())
    }

    fn read(mut self) -> Option<Self> {
        // For each open group, whether it is a lookaround.
        let (mut open, mut can_repeat) = (Vec::new(), false);
        while let Some(next) = self.next() {
            can_repeat = match next {
                '(' => {
                    open.push(self.group()?);
                    false
                }
                ')' => {
                    self.is_strict &= !(open.pop()? && self.rest.starts_with(['*', '+', '?', '{']));
                    self.out.push(next);
                    true
                }
                '^' | '$' | '|' | '.' => {
                    self.out.push(next);
                    next == '.'
                }
                '*' | '+' | '?' => self.repeat(can_repeat, &next.to_string())?,
                '{' if let Some(count) = self.count() => self.repeat(can_repeat, &count?)?,
                '[' => self.class().map(|()| true)?,
                '\\' => self.escape()?,
                _ => {
                    self.is_strict &= !"{}]".contains(next);
                    self.write(Atom::Code(next.into()), false);
                    true
                }
            };
        }
        open.is_empty().then_some(self)
    }

    fn repeat(&mut self, can_repeat: bool, count: &str) -> Option<bool> {
        let lazy = if self.eat("?") { "?" } else { "" };
        self.out.extend([count, lazy]);
        can_repeat.then_some(false)
    }

    /// What follows a `{`, if it is a count. The inner `None` is for bounds in the wrong order.
    fn count(&mut self) -> Option<Option<String>> {
        let inside = &self.rest[..self.span(|next| next.is_ascii_digit() || next == ',')];
        self.rest[inside.len()..].strip_prefix('}')?;
        // Python takes `{,5}` for a count.
        self.is_checkable &= !inside.starts_with(',');
        let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
        let least: f64 = least.parse().ok()?;
        let most: f64 = if most.is_empty() { least } else { most.parse().ok()? };
        Some(Some(format!("{{{}", self.take(inside.len() + 1))).filter(|_| least <= most))
    }

    /// Says whether it is a lookaround.
    fn group(&mut self) -> Option<bool> {
        self.out.push('(');
        if let Some(kind) = ["?:", "?=", "?!", "?<=", "?<!"].into_iter().find(|kind| self.eat(kind)) {
            self.out += kind;
            return Some(kind != "?:");
        }
        if !self.rest.starts_with('?') {
            self.seen += 1;
        } else if self.rest.starts_with("?<") {
            let name = self.take(self.rest.find('>')? + 1);
            let is_plain = name[2..name.len() - 1].chars().all(|next| next.is_ascii_alphabetic() || next == '_');
            self.is_strict &= is_plain && name.len() > 3 && !self.out.contains(name);
            (self.seen, self.saw_name) = (self.seen + 1, true);
            self.out += name;
        } else {
            let flags = self.take(self.span(|next| "?ims-".contains(next)));
            self.is_strict = false;
            self.out.extend([flags, ":"]);
            self.eat(":").then_some(())?;
        }
        Some(false)
    }

    fn class(&mut self) -> Option<()> {
        let is_negated = self.eat("^");
        if self.eat("]") {
            self.out += if is_negated { r"[\s\S]" } else { r"[^\s\S]" };
            return Some(());
        }
        self.out += if is_negated { "[^" } else { "[" };
        while !self.eat("]") {
            // Go, PHP and Rust take `[[:alpha:]]` for a class of letters.
            self.is_checkable &= !(self.rest.starts_with("[:") && self.rest.contains(":]"));
            let first = self.member()?;
            if self.rest.starts_with("-]") || !self.eat("-") {
                self.write(first, true);
                continue;
            }
            let last = self.member()?;
            let dash = match (&first, &last) {
                (Atom::Code(first), Atom::Code(last)) => (first <= last).then_some("-")?,
                _ => r"\-",
            };
            self.is_strict &= dash == "-";
            self.write(first, true);
            self.out += dash;
            self.write(last, true);
        }
        self.out.push(']');
        Some(())
    }

    fn member(&mut self) -> Option<Atom> {
        match self.next()? {
            '\\' if self.eat("b") => Some(Atom::Code(8)),
            '\\' if self.eat("-") => Some(Atom::Code('-'.into())),
            '\\' => self.escaped(true),
            next => Some(Atom::Code(next.into())),
        }
    }

    /// What follows a `\` outside a class. Says whether it can be repeated.
    fn escape(&mut self) -> Option<bool> {
        let digits = self.span(|next| next.is_ascii_digit());
        let is_reference = !self.rest.starts_with('0') && self.rest[..digits].parse().is_ok_and(|n| self.groups >= n);
        let length = match self.rest {
            rest if rest.starts_with(['b', 'B']) => 1,
            rest if rest.starts_with("k<") && self.has_names => rest.find('>')? + 1,
            _ if is_reference => digits,
            // Nobody means the letters by these: they are Python's and Ruby's anchors.
            rest if matches!(rest, "Z" | "z") || (rest.starts_with('A') && self.out.is_empty()) => {
                let anchor = if self.take(1) == "A" { '^' } else { '$' };
                self.out.push(anchor);
                self.is_strict = false;
                return Some(false);
            }
            _ => {
                let atom = self.escaped(false)?;
                self.write(atom, false);
                return Some(true);
            }
        };
        let kept = self.take(length);
        self.is_strict &= !kept.starts_with('k');
        self.out.extend(["\\", kept]);
        Some(!kept.starts_with(['b', 'B']))
    }

    fn escaped(&mut self, in_class: bool) -> Option<Atom> {
        let is_octal = |next: char| next.is_digit(8);
        if self.rest.starts_with(is_octal) {
            let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
            let digits = self.take(self.span(is_octal).min(most));
            self.is_strict &= digits == "0" && !self.rest.starts_with(['8', '9']);
            return u32::from_str_radix(digits, 8).ok().map(Atom::Code);
        }
        if let Some(after) = self.rest.strip_prefix('c') {
            let fits = |next: &u8| next.is_ascii_alphabetic() || (in_class && (next.is_ascii_digit() || *next == b'_'));
            let letter = after.bytes().next().filter(fits);
            self.is_strict &= letter.is_some_and(|letter| letter.is_ascii_alphabetic());
            self.take(if letter.is_some() { 2 } else { 0 });
            return Some(Atom::Code(letter.map_or(b'\\', |letter| letter % 32).into()));
        }
        Some(Atom::Code(match self.next()? {
            next @ ('d' | 'D' | 's' | 'S' | 'w' | 'W') => return Some(Atom::Set(format!("\\{next}"))),
            next @ ('p' | 'P') if let Some(name) = self.braced() => {
                self.is_strict &= "C L Ll Lu M N Nd P S Z".split(' ').any(|category| category == name);
                return Some(Atom::Set(format!("\\{next}{{{name}}}")));
            }
            'f' => 12,
            'n' => 10,
            'r' => 13,
            't' => 9,
            'v' => 11,
            'x' if let Some(code) = self.hex(2) => code,
            'u' if let Some(code) = self.unicode() => code,
            next => {
                self.is_strict &= SYNTAX.contains(next) || next == '/';
                // `\x{e9}` and `\pL` are PHP's and Go's.
                self.is_checkable &= !(matches!(next, 'p' | 'P') || (next == 'x' && self.rest.starts_with('{')));
                next.into()
            }
        }))
    }

    fn braced(&mut self) -> Option<&'a str> {
        let inside = self.rest.strip_prefix('{')?;
        let name = &inside[..inside.find(|next: char| !next.is_ascii_alphanumeric() && !"_=".contains(next))?];
        inside[name.len()..].strip_prefix('}').map(|rest| self.rest = rest).map(|()| name)
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        self.rest.get(..digits).filter(|text| text.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        u32::from_str_radix(self.take(digits), 16).ok()
    }

    fn unicode(&mut self) -> Option<u32> {
        let before = self.rest;
        let Some(high) = self.hex(4) else {
            let code = self.braced().and_then(|digits| u32::from_str_radix(digits, 16).ok());
            self.is_strict &= code.and_then(char::from_u32).is_some();
            self.rest = if code.is_some() { self.rest } else { before };
            return code;
        };
        let before = self.rest;
        if (0xD800..0xDC00).contains(&high)
            && self.eat("\\u")
            && let Some(low @ 0xDC00..0xE000) = self.hex(4)
        {
            return Some(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00));
        }
        self.rest = before;
        Some(high)
    }

    fn write(&mut self, atom: Atom, in_class: bool) {
        let code = match atom {
            Atom::Set(text) => return self.out += &text,
            Atom::Code(code) => code,
        };
        // Without the `u` flag, a class that reaches U+FFFF also matches both halves of every character above it.
        self.is_checkable &= !(in_class && code == 0xFFFF);
        let Some(plain) = char::from_u32(code) else { return self.is_checkable = false };
        if if in_class { r"\[]^-".contains(plain) } else { SYNTAX.contains(plain) } {
            self.out.push('\\');
        }
        self.out.push(plain);
    }
}

const SYNTAX: &str = r"\^$.*+?()[]{}|";

//! The JSON parser (RFC 8259).

use super::{Json, Number};

/// Why a text is not acceptable JSON, and where.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause} at line {line}, column {column}")]
pub struct JsonError {
    pub cause: String,
    pub line: usize,
    pub column: usize,
}

pub(super) fn parse(text: &str, depth_max: usize, values_max: usize, strict: bool) -> Result<Json, JsonError> {
    let mut parser = Parser { text, at: 0, depth_max, values: 0, values_max, strict };
    let whole = parser.value(0).and_then(|value| match parser.peek_token() {
        None => Ok(value),
        Some(_) => Err("more text after the value".to_owned()),
    });
    whole.map_err(|cause| {
        let before = &text[..text.floor_char_boundary(parser.at)];
        let column = before.rsplit('\n').next().map_or(0, |line| line.chars().count()) + 1;
        JsonError { cause, line: before.matches('\n').count() + 1, column }
    })
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth_max: usize,
    values: usize,
    values_max: usize,
    strict: bool,
}

impl Parser<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn peek_token(&mut self) -> Option<u8> {
        while matches!(self.peek(), Some(b' ' | b'\t' | b'\n' | b'\r')) {
            self.at += 1;
        }
        self.peek()
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    fn eat_token(&mut self, word: &str) -> bool {
        self.peek_token();
        self.eat(word)
    }

    fn expected(&self, what: &str) -> String {
        match self.peek() {
            None => format!("the text is cut off where {what} should come"),
            Some(_) => format!("expected {what}"),
        }
    }

    fn value(&mut self, depth: usize) -> Result<Json, String> {
        self.values += 1;
        match self.peek_token() {
            _ if self.values > self.values_max => Err(format!("more than {} values", self.values_max)),
            Some(b'{' | b'[') if depth >= self.depth_max => Err(format!("more than {} levels deep", self.depth_max)),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            Some(b'"') => self.string().map(Json::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            _ if self.eat("true") => Ok(Json::Bool(true)),
            _ if self.eat("false") => Ok(Json::Bool(false)),
            _ if self.eat("null") => Ok(Json::Null),
            _ => Err(self.expected("a value")),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Json, String> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat_token("]") {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected("`,` or `]`"));
            }
            items.push(self.value(depth)?);
        }
        Ok(Json::Array(items))
    }

    fn object(&mut self, depth: usize) -> Result<Json, String> {
        let start = self.at;
        self.at += 1;
        let mut members = Vec::new();
        while !self.eat_token("}") {
            if !members.is_empty() && !self.eat(",") {
                return Err(self.expected("`,` or `}`"));
            }
            if self.peek_token() != Some(b'"') {
                return Err(self.expected("a key in double quotes"));
            }
            let key = self.string()?;
            if !self.eat_token(":") {
                return Err(self.expected("`:`"));
            }
            members.push((key, self.value(depth)?));
        }
        if self.strict && members.len() > 1 {
            let mut keys: Vec<&String> = members.iter().map(|(key, _)| key).collect();
            keys.sort_unstable();
            if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
                self.at = start;
                return Err(format!("the key {} appears twice in the object", crate::nearest::quote(pair[0])));
            }
        }
        Ok(Json::Object(members))
    }

    fn digits(&mut self) -> Result<(), String> {
        let start = self.at;
        while matches!(self.peek(), Some(b'0'..=b'9')) {
            self.at += 1;
        }
        if self.at == start { Err(self.expected("a digit")) } else { Ok(()) }
    }

    fn number(&mut self) -> Result<Json, String> {
        let start = self.at;
        self.eat("-");
        if !self.eat("0") {
            self.digits()?;
        }
        if self.eat(".") {
            self.digits()?;
        }
        let has_exponent = self.eat("e") || self.eat("E");
        if has_exponent {
            _ = self.eat("+") || self.eat("-");
            self.digits()?;
        }
        let number = Number::from_valid(self.text[start..self.at].to_owned());
        if self.strict && has_exponent && !number.is_in_range() {
            return Err("the number's exponent is too large".to_owned());
        }
        Ok(Json::Number(number))
    }

    fn string(&mut self) -> Result<String, String> {
        self.at += 1;
        let mut out = String::new();
        loop {
            let rest = &self.text[self.at..];
            let plain =
                rest.bytes().position(|byte| byte < 0x20 || byte == b'"' || byte == b'\\').unwrap_or(rest.len());
            out.push_str(&rest[..plain]);
            self.at += plain;
            if self.eat("\"") {
                return Ok(out);
            } else if self.eat("\\") {
                out.push(self.escape()?);
            } else {
                return Err(self.expected("the string's closing quote"));
            }
        }
    }

    fn escape(&mut self) -> Result<char, String> {
        let meant = match self.peek() {
            Some(same @ (b'"' | b'\\' | b'/')) => char::from(same),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'u') => return self.unicode(),
            _ => return Err(self.expected("an escape such as \\n or \\\\")),
        };
        self.at += 1;
        Ok(meant)
    }

    /// The four hex digits at `at`.
    fn unit(&self, at: usize) -> Option<u32> {
        self.text.get(at..at + 4)?.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))
    }

    fn unicode(&mut self) -> Result<char, String> {
        let mut point = self.unit(self.at + 1).ok_or("expected four hex digits after \\u")?;
        self.at += 5;
        if (0xD800..0xDC00).contains(&point)
            && self.text[self.at..].starts_with("\\u")
            && let Some(low @ 0xDC00..0xE000) = self.unit(self.at + 2)
        {
            point = 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
            self.at += 6;
        }
        let lenient = (!self.strict).then_some(char::REPLACEMENT_CHARACTER);
        char::from_u32(point).or(lenient).ok_or_else(|| "half of a surrogate pair".to_owned())
    }
}

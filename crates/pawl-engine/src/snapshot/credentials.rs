//! Credentials in a project's files that Pawl was never told of, and knows by their looks.
//!
//! Only a word that can run nothing is masked, so that no code hides from whoever reads a diff.

use std::collections::BTreeSet;
use std::path::Path;

use pawl_core::MASK;
use pawl_limits::coding::SECRET_IN_COMMAND_BYTES_MIN;

const FILES: [&str; 6] = [".envrc", ".git-credentials", ".netrc", ".npmrc", ".pgpass", ".pypirc"];
const BACKUPS: [&str; 6] = [".backup", ".bak", ".old", ".orig", ".save", "~"];
const SAMPLES: [&str; 4] = ["dist", "example", "sample", "template"];
/// The words of a variable such as `API_KEY`.
const VARIABLE_WORDS: [&str; 5] = ["KEY", "PASS", "PASSWORD", "SECRET", "TOKEN"];
/// A variable that ends so says something about a secret, and is none.
const ABOUT_WORDS: [&str; 10] = ["DIR", "FIELD", "FILE", "HEADER", "LENGTH", "NAME", "PATH", "PREFIX", "URI", "URL"];
/// How a name in code or settings ends, whatever its case. There, most keys are those of a map.
const NAME_ENDS: [&str; 7] = ["accesskey", "apikey", "password", "privatekey", "secret", "secretkey", "token"];
/// A private key's lines have 64 or 70 characters, but for the last.
const KEY_LINE_BYTES_MIN: usize = 32;

/// Whether files of this name, such as `.env`, are there to hold secrets.
pub(super) fn is_credentials_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = BACKUPS.iter().fold(&*name, |name, end| name.trim_end_matches(end));
    let kind = name.strip_prefix(".env.").or(name.strip_suffix(".env"));
    let is_sample = |kind: &str| kind.rsplit(['.', '-', '_']).next().is_some_and(|word| SAMPLES.contains(&word));
    FILES.contains(&name) || kind.is_some_and(|kind| !is_sample(kind))
}

/// Masks the credentials in a diff of these texts. A hunk may begin in the middle of a key, so keys come from the texts.
pub(super) fn mask_credentials<'a>(diff: &str, texts: impl IntoIterator<Item = &'a String>) -> String {
    let key_lines: BTreeSet<_> = texts.into_iter().flat_map(|text| private_key_lines(text)).collect();
    let mask = |line: &str| {
        let (mut masked, mut from, sign) = (String::new(), 0, line.ceil_char_boundary(1));
        let keys = line[sign..].split(ends_base64).filter(|run| key_lines.contains(run));
        let secrets = keys.chain(in_urls(line)).chain(assigned(line)).filter(|secret| is_inert(secret));
        let places: BTreeSet<_> =
            secrets.map(|part| (part.as_ptr().addr() - line.as_ptr().addr(), part.len())).collect();
        for (at, length) in places {
            if at >= from {
                masked.extend([&line[from..at], MASK]);
            }
            from = from.max(at + length);
        }
        masked + &line[from..]
    };
    diff.split_inclusive('\n').map(mask).collect()
}

fn is_inert(secret: &str) -> bool {
    let is_variable = secret.starts_with('$') && !looks_random(secret);
    let is_placeholder = is_variable || secret.starts_with(['{', '<', '[']) || secret.contains("${");
    !secret.is_empty() && !is_placeholder && !secret.contains(|c: char| c.is_whitespace() || "()`\"'".contains(c))
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_=+./%!~:@#*^?$".contains(c)
}

/// In a JSON string, a key is one line with escapes.
fn ends_base64(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !"+/=\\".contains(c)
}

fn private_key_lines(text: &str) -> impl Iterator<Item = &str> {
    let blocks = text.split("-----BEGIN").skip(1).filter_map(|block| block.split_once("-----"));
    blocks.filter(|(kind, _)| kind.contains("PRIVATE KEY")).flat_map(|(_, rest)| {
        let (body, mut was_long) = (rest.split("-----END").next().unwrap_or_default(), false);
        body.split(ends_base64).filter(|run| run.len() >= 4).filter(move |run| {
            let is_last = std::mem::replace(&mut was_long, run.len() >= KEY_LINE_BYTES_MIN) && body.len() < rest.len();
            was_long || is_last
        })
    })
}

/// A login with no password is a token if it is long.
fn in_urls(line: &str) -> impl Iterator<Item = &str> {
    line.split("://").skip(1).filter_map(|rest| {
        let (login, _) = rest.split(|c| c == '/' || !(is_plain(c) || "&,;".contains(c))).next()?.rsplit_once('@')?;
        let token = (login.len() >= SECRET_IN_COMMAND_BYTES_MIN).then_some(login);
        login.split_once(':').map(|(_, password)| password).or(token)
    })
}

/// The secret values in `API_KEY=…`, `token = "…"` and `"password": "…"`.
fn assigned(line: &str) -> impl Iterator<Item = &str> {
    let mut from = 0;
    line.match_indices(['=', ':']).filter_map(move |(at, sign)| {
        let (left, right) = (line.get(from..at)?, &line[at + 1..]);
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let name = left.trim_end_matches([' ', '\t', '"', '\'']).rsplit(|c| !is_in_name(c)).next()?;
        let letters = name.replace(['_', '-'], "").to_ascii_lowercase();
        let is_variable =
            name.split(['_', '-']).any(|word| VARIABLE_WORDS.contains(&word) || word.ends_with("PASSWORD"));
        if !is_variable && !NAME_ENDS.iter().any(|end| letters.ends_with(end)) {
            return None;
        }
        let start = right.trim_start_matches([' ', '\t']);
        let quoted = ['"', '\''].into_iter().find_map(|quote| Some(start.strip_prefix(quote)?.split_once(quote)?.0));
        let value = quoted.or_else(|| {
            // In a query, `&` begins the next parameter.
            let is_query = left.strip_suffix(name).is_some_and(|rest| rest.ends_with(['?', '&']));
            start.split(|c| !is_plain(c) && (c != '&' || is_query)).next()?.split("&&").next()
        })?;
        from = value.as_ptr().addr() - line.as_ptr().addr() + value.len();
        // With spaces round the sign and no quotes, it is most often code.
        let is_literal = quoted.is_some() || (sign == "=" && start.len() == right.len() && !value.starts_with('='));
        let is_variable = is_variable && !ABOUT_WORDS.iter().any(|word| name.ends_with(word));
        let is_password = is_variable && (name.ends_with("PASS") || name.ends_with("PASSWORD"));
        let is_long = value.len() >= SECRET_IN_COMMAND_BYTES_MIN;
        let is_secret = (is_password && (is_literal || (is_long && sign == ":")))
            || (is_long && is_literal && is_variable && left.ends_with(name))
            || (is_long && looks_random(value) && (is_literal || !value.contains(['.', ':'])));
        (is_secret && !line[from..].starts_with(['(', '['])).then_some(value)
    })
}

fn looks_random(value: &str) -> bool {
    let count = |is: fn(&u8) -> bool| value.bytes().filter(is).count();
    let [digits, upper, lower] = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase].map(count);
    (digits >= 4 && upper + lower > 0) || (digits > 0 && upper > 0 && lower > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_or_a_named_key_is_masked() {
        for (line, secret) in [
            ("+\turl = https://ana:…@example.com/x.git\n", "ghp_a1"),
            ("-url = https://…@example.com\r\n", "ghp_4f9a8b7c6d"),
            ("+DB=postgres://shop:…@db/shop", "shop"),
            ("+connect('postgres://shop:…@db/shop')", "p@ss!w$rd"),
            ("+export API_KEY='…'\n+TOKEN=…", "abcdefghijk"),
            ("+PGPASSWORD=… psql; DB_PASS=…; ls", "hunter2"),
            ("+DB_PASSWORD=…\n+SECRET_KEY=…&&ls\n+postgres://shop:…@db/shop", "k$9&mQ2vL7p"),
            ("+DB_PASSWORD='…'", "$ecret123Abc"),
            ("+API_KEY_PROD=…\n+  POSTGRES_PASSWORD: …", "correcthorse"),
            ("-DB_PASSWORD = \"…\"", "p$ss&w0rd"),
            ("+const apiKey = '…'; // é\n+SECRET_KEY_BASE: …", "sk-4f9a8b7c6d"),
            ("+//example.com/:_authToken=…\n+{\"client_secret\":\"…\",\"api-key\": \"…\"}", "npm_Ab3defghij"),
            ("+aws_secret_access_key = …\n+get('https://example.com/?page=2&api_key=…&q=x')", "wJal/K7MDENG+bPx"),
        ] {
            assert_eq!(mask_credentials(&line.replace('…', secret), []), line.replace('…', MASK));
        }
    }

    #[test]
    fn code_and_hashes_are_not_masked() {
        let code = "+API_KEY=$(./fetch-key) ssh://git@example.com/x https://a:${PW}@b https://example.com/@scope:x@1\n\
                    +MONKEY=0123456789ab KEY=short checksum=4f9a8b7c6d5e4f9a8b7c6d5e PASSWORD=\"$PW\" PASS=\"a`b`\"\n\
                    +token = self.sha256Token; f(token=readBase64Token(x), key='4f9a8b7c6d5e'); DB_PASSWORD = other\n\
                    +TOKEN_URL=https://example.com/token PASSWORD_LENGTH=8 CACHE_KEY = 'user-profile' if PASS==1\né\n";
        assert_eq!(mask_credentials(code, []), code);
    }

    #[test]
    fn a_private_key_is_masked_and_the_code_round_it_is_not() {
        let (long, begin, end) =
            ("+4f9a8b7".repeat(8), "-----BEGIN EC PRIVATE KEY-----", "-----END EC PRIVATE KEY-----");
        let text = format!("{begin}\r\n{long}\r\nZm9v\r\n{end}\r\nreboot\n\"{begin}\\n{long}\\nYm\\/y==\\n{end}\"\n");
        let diff: String = text.lines().skip(1).map(|line| format!("+{line}\n")).collect();
        let masked = format!("+{MASK}\n+{MASK}\n+{end}\n+reboot\n+\"{begin}{MASK}{end}\"\n");
        assert_eq!(mask_credentials(&diff, [&text]), masked);
        let code = format!("+if text.starts_with(\"{begin}\") {{ parse(text) }}\n");
        assert_eq!(mask_credentials(&code, [&code]), code);
    }

    #[test]
    fn a_backup_holds_credentials_and_a_sample_does_not() {
        let holds = |name| is_credentials_file(Path::new(name));
        assert_eq!([".env", "a/.env.local", "prod.env", ".envrc", ".env.dist.local"].map(holds), [true; 5]);
        assert_eq!(["prod.env.bak", ".env~", ".npmrc.orig"].map(holds), [true; 3]);
        assert_eq!([".env.example", "sample.env", "env.rs", ".environment"].map(holds), [false; 4]);
    }
}

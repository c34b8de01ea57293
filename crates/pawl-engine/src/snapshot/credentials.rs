//! Credentials in a project's files that Pawl was never told of, and knows by their looks.

use std::path::Path;

use pawl_core::MASK;
use pawl_limits::coding::SECRET_IN_COMMAND_BYTES_MIN;

const FILES: [&str; 5] = [".envrc", ".git-credentials", ".netrc", ".npmrc", ".pypirc"];
const NAME_WORDS: [&str; 5] = ["KEY", "PASS", "PASSWORD", "SECRET", "TOKEN"];

/// Whether files of this name, such as `.env`, are there to hold secrets.
pub(super) fn is_credentials_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_sample = |word: &str| ["example", "sample", "template", "dist"].contains(&word);
    let is_env = name.ends_with(".env") || name.starts_with(".env.");
    FILES.contains(&&*name) || (is_env && !name.split(['.', '-', '_']).any(is_sample))
}

pub(super) fn has_private_key(text: &str) -> bool {
    text.lines().any(|line| line.contains("-----BEGIN") && line.contains("PRIVATE KEY"))
}

/// Masks the password in a URL, and the value in `API_KEY=…`. Only a plain word is masked, so that no code can hide
/// from whoever reads the diff.
pub(super) fn mask_credentials(diff: &str) -> String {
    let mask = |word: &str| {
        let is_plain = |secret: &&str| secret.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+./%".contains(c));
        let secrets = [in_url(word), assigned(word)].into_iter().flatten();
        let secrets = secrets.filter(|(secret, _)| !secret.is_empty() && is_plain(secret));
        secrets.fold(word.to_owned(), |word, (secret, end)| {
            word.replace(&format!("{secret}{end}"), &format!("{MASK}{end}"))
        })
    };
    diff.split_inclusive(char::is_whitespace).map(mask).collect()
}

/// The secret, and what follows it. A login with no password is a token if it is long.
fn in_url(word: &str) -> Option<(&str, &str)> {
    let (login, _) = word.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    let token = (login.len() >= SECRET_IN_COMMAND_BYTES_MIN).then_some(login);
    Some((login.split_once(':').map(|(_, password)| password).or(token)?, "@"))
}

fn assigned(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.trim_end().split_once('=')?;
    let value = value.trim_matches(['"', '\'']);
    let is_named = name.split(['_', '+', '-']).any(|word| NAME_WORDS.contains(&word));
    (is_named && value.len() >= SECRET_IN_COMMAND_BYTES_MIN).then_some((value, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_or_a_named_key_is_masked_and_code_and_hashes_are_not() {
        for (line, masked) in [
            ("+\turl = https://ana:ghp_a1@example.com/x.git\n", "+\turl = https://ana:[secret]@example.com/x.git\n"),
            ("-url = https://ghp_4f9a8b7c6d@example.com\r\n", "-url = https://[secret]@example.com\r\n"),
            ("+DB=postgres://shop:shop@db/shop", "+DB=postgres://shop:[secret]@db/shop"),
            ("+export API_KEY='sk-4f9a8b7c6d'\n+TOKEN=abcdefghijk", "+export API_KEY='[secret]'\n+TOKEN=[secret]"),
        ] {
            assert_eq!(mask_credentials(line), masked);
        }
        let code = "+API_KEY=$(./fetch-key) ssh://git@example.com/x https://a:${PW}@b https://example.com/@scope:x@1\n\
                    +MONKEY=0123456789ab KEY=short checksum=4f9a8b7c6d5e4f9a8b7c6d5e\n";
        assert_eq!(mask_credentials(code), code);
    }

    #[test]
    fn a_sample_holds_no_credentials() {
        let holds = |name| is_credentials_file(Path::new(name));
        assert_eq!([".env", "a/.env.local", "prod.env", ".envrc"].map(holds), [true; 4]);
        assert_eq!([".env.example", "sample.env", "env.rs", ".environment"].map(holds), [false; 4]);
    }
}

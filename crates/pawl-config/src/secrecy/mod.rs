//! Tells secrets from plain settings, both when a set-up is drafted and when a variable is filled in.
//!
//! A secret is masked wherever it appears, so a table's name that is taken for one makes `DROP TABLE [secret]` of what
//! a person approves. But a secret that is missed leaks. So a value is plain only if its name or its looks say so.

mod inside;
mod names;
mod shapes;

use pawl_core::limits::MASKED_ENV_BYTES_MIN;

pub(crate) use self::inside::labelled;
pub use self::inside::secrets_inside;
use self::names::Name;
pub(crate) use self::shapes::scheme_end;

/// Where a value is used.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// Under this key, in this variable of a child, or after this flag.
    Setting(&'a str),
    Header(&'a str),
    /// Where any value gives access, as the address of a webhook does.
    Secret,
}

/// Whether `value` is a secret. `variable` is the one that it came from, or empty.
pub(crate) fn is_secret(place: Place<'_>, variable: &str, value: &str) -> bool {
    let name = match place {
        _ if shapes::is_switch(value) => return false,
        Place::Setting(name) => name,
        Place::Header(name) if Name::new(name).is_plain_header() => name,
        Place::Header(_) | Place::Secret => return true,
    };
    if is_secret_by_name(name, value) || is_secret_by_name(variable, value) || !secrets_inside(value).is_empty() {
        return true;
    }
    let names = [Name::new(name), Name::new(variable)];
    if shapes::is_path(value) {
        let may_be_key = shapes::has_random_part(value) && !value.contains(['.', '-', '_', ' ']);
        return may_be_key && !names.iter().any(Name::is_path);
    }
    let is_word = !value.contains(char::is_whitespace);
    let is_file = value.contains('/') && shapes::has_extension(value) && !shapes::has_random_part(value);
    let looks_plain = is_word && (value.contains("://") || is_file || shapes::is_common(value));
    let is_count = names.iter().any(Name::counts) && value.parse::<f64>().is_ok();
    !(looks_plain || is_count || matches!(place, Place::Header(_)) || names.iter().any(Name::is_plain))
}

/// Whether the name alone makes a secret of the value. `KEY_FILE` and `AUTH_MODE` only speak of one.
pub(crate) fn is_secret_by_name(name: &str, value: &str) -> bool {
    let name = Name::new(name);
    let is_file = match (name.is_path(), shapes::is_path(value)) {
        (true, true) => shapes::has_extension(value) || !shapes::has_random_part(value),
        (true, false) | (false, true) => shapes::has_extension(value) && !value.contains("://"),
        (false, false) => false,
    };
    let is_count = name.counts() && value.parse::<u32>().is_ok();
    let is_description = is_count || (name.describes() && !shapes::has_random_part(value));
    name.is_secret() && !(shapes::is_switch(value) || is_file || is_description)
}

/// Whether a `secret` that is part of `text` is masked. A short one turns up by chance in ordinary text, so it needs
/// more than a doubt: one of its `names`, or its label in `text`, must call it a credential.
pub(crate) fn is_worth_masking(secret: &str, names: &[&str], text: &str) -> bool {
    if secret.len() >= MASKED_ENV_BYTES_MIN {
        return true;
    }
    let is_mixed = secret.contains(char::is_alphabetic) && secret.contains(char::is_numeric);
    let says_so = |name: &str| is_secret_by_name(name, secret) && (is_mixed || Name::new(name).is_credential());
    let is_labelled = |(at, _): (usize, &str)| {
        let (before, after) = (&text[..at], &text[at + secret.len()..]);
        let mut labels = before.trim_end_matches(['=', ':', ' ', '"', '\'']).rsplit([' ', '?', '&', ';', ',', '/']);
        (before.ends_with(':') && after.starts_with('@')) || labels.next().is_some_and(says_so)
    };
    !shapes::is_path(secret) && (names.iter().copied().any(says_so) || text.match_indices(secret).any(is_labelled))
}

impl<'a> Place<'a> {
    pub(crate) fn name(self) -> &'a str {
        match self {
            Self::Setting(name) | Self::Header(name) => name,
            Self::Secret => "",
        }
    }
}

/// Whether a setting of this name makes a secret of any variable in it.
pub(crate) fn names_secret(name: &str) -> bool {
    Name::new(name).is_secret()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_settings_are_no_secrets() {
        for (name, value) in [
            ("DB_TABLE", "customers"),
            ("tableName", "customer_orders_20240101"),
            ("TABLE_ORDERS", "orders2024"),
            ("SESSION_TABLE", "sessions"),
            ("CASSANDRA_KEYSPACE", "inventory"),
            ("GIT_AUTHOR_NAME", "Ana Lima"),
            ("AUTH_MODE", "delegated"),
            ("AWS_REGION", "eu-west-1"),
            ("WHERE", "us-central1"),
            ("ANYTHING", "production"),
            ("GITHUB_REPO", "acme/billing-service2024"),
            ("ANYTHING", "/srv/data/exports"),
            ("DATA_DIR", "/tmp/x8f3k2m9q/work"),
            ("KEY_FILE", "/keys/a.json"),
            ("TOKEN_PATH", "token.json"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/keys/a.json"),
            ("PATH", "/usr/bin:/bin"),
            ("BASE_URL", "https://example.com:8443/@team/v1"),
            ("DATABASE_URL", "postgres://ana@db/shop?sslmode=require"),
            ("USE_AUTH", "true"),
            ("MAX_TOKENS", "100000"),
            ("ANYTHING", "reports/out.csv"),
            ("IMAGE", "registry/shop:v1@sha256:0a1b"),
        ] {
            assert!(!is_secret(Place::Setting(name), "", value), "{name}={value}");
            assert!(!is_secret(Place::Setting(""), name, value), "{name}={value}");
        }
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_its_looks_and_so_is_any_value_in_doubt() {
        for (name, value) in [
            ("DB_PASSWORD", "customers"),
            ("DB_PASSWORD", "/pass/word"),
            ("PGPASSWORD", "production"),
            ("apiKey", "plum-orchard"),
            ("ACCOUNT_PIN", "1234"),
            ("AWS_ACCESS_KEY_ID", "plum-orchard"),
            ("SESSION_ID", "plum-orchard"),
            ("WEBHOOK_URL", "https://example.com/plum"),
            ("ANYTHING", "swordfish"),
            ("ANYTHING", "/k3yLo0ks+like/a/p4thB2c"),
            ("DB_TABLE", "ghp_madeupmadeup"),
            ("PROJECT", "4f9a7c1e5b3d8a60e2aa"),
            ("PROFILE", "wJalrXUt7nFEMI/K7MDENG/bPxRfiCYMADEUP"),
            ("DATABASE", "postgres://ana:plum@db/shop"),
            ("DATABASE", "Server=db;Password=plum;"),
            ("CONFIG", r#"{"auth": {"apiKey": "plum"}}"#),
            ("KEY_FILE", "-----BEGIN PRIVATE KEY-----\nplum\n-----END PRIVATE KEY-----"),
        ] {
            assert!(is_secret(Place::Setting(name), "", value), "{name}={value}");
            assert!(is_secret(Place::Setting(""), name, value), "{name}={value}");
        }
    }

    #[test]
    fn a_short_value_is_masked_only_if_it_is_called_a_credential() {
        for (name, text, value, expected) in [
            ("DB_PASSWORD", "", "x9Zq1", true),
            ("ACCOUNT_PIN", "", "4821", true),
            ("apiKey", "", "plum", true),
            ("SHOP_KEY", "", "x9Zq1", true),
            ("", "postgres://ana:plum@db/shop", "plum", true),
            ("", "Server=db;Password=plum;", "plum", true),
            ("", "Bearer plum", "plum", true),
            ("PROJECT_KEY", "", "ENG", false),
            ("SHOP", "", "plum", false),
            ("MAX_TOKENS", "", "4096", false),
            ("PWD", "", "/app", false),
            ("", "https://example.com/?sort=date", "date", false),
        ] {
            assert_eq!(is_worth_masking(value, &[name], text), expected, "{name}{text}");
        }
    }

    #[test]
    fn where_a_variable_is_used_counts_too() {
        for (place, variable, expected) in [
            (Place::Setting("DB_TABLE"), "X", false),
            (Place::Setting("DB_TABLE"), "MY_TOKEN", true),
            (Place::Setting("--token"), "MY_NAME", true),
            (Place::Header("X-Tenant"), "MY_NAME", true),
            (Place::Header("X-Region"), "X", false),
            (Place::Secret, "MY_NAME", true),
        ] {
            assert_eq!(is_secret(place, variable, "plum-orchard"), expected, "{variable}");
        }
    }

    #[test]
    fn a_secret_is_found_inside_a_longer_value() {
        for (text, secret) in [
            ("postgres://ana:p%40ss/w@rd@db/shop", "p@ss/w@rd"),
            ("https://plum@example.com/x", "plum"),
            ("https://example.com/mcp?region=eu&k=plum", "plum"),
            ("https://example.com/4f9a7c1e5b3d8a60e2aa/mcp", "4f9a7c1e5b3d8a60e2aa"),
            ("jdbc:sqlserver://db;user=ana;password=plum", "plum"),
            ("host=db password='plum' dbname=shop", "plum"),
            ("ana:plum@tcp(db:3306)/shop", "plum"),
            ("https://hooks.example.com/services/T1/plum", "plum"),
            ("serve --connection-string ana/plum@db", "ana/plum@db"),
            ("serve --port 80 --token plum", "plum"),
            ("Authorization: Bearer plum", "plum"),
            (r#"{"private_key": "one\ntwo", "type": "account"}"#, "one\ntwo"),
        ] {
            let found = secrets_inside(text);
            assert!(found.iter().any(|found| found == secret), "{text}: {found:?}");
            assert!(!found.iter().any(|found| ["ana", "eu", "shop", "80", "account"].contains(&found.as_str())));
        }
    }
}

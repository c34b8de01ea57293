//! The JSON Schema for editors, the manual and the reader agree.

use std::collections::BTreeSet;
use std::path::Path;

use pawl_config::Document;
use pawl_core::{Json, Schema};

use crate::{load, refusal};

const SCHEMA: &str = include_str!("../../../../docs/pawl.schema.json");
const MANUAL: &str = include_str!("../../../../docs/reference/configuration.md");

/// Each table: where the schema describes it, and a file with a stray key in it.
const TABLES: &[(&str, &str)] = &[
    ("", "zzz = 1"),
    ("properties.limits", "limits.zzz = 1"),
    ("properties.context", "context.zzz = 1"),
    ("properties.files", "files.zzz = 1"),
    ("definitions.server", "servers.a.zzz = 1"),
    ("definitions.word", "servers.a.command = [{ zzz = 1 }]"),
    ("definitions.tool", "tools.a.zzz = 1"),
    ("definitions.case", "tools.a.cases = [{ zzz = 1 }]"),
    ("definitions.before", "tools.a.before.zzz = 1"),
    ("definitions.named_before", "tools.a.before.b.zzz = 1"),
    ("definitions.undo", "tools.a.undo.zzz = 1"),
    ("definitions.probe", "tools.a.probe.zzz = 1"),
    ("definitions.command", "tools.a.command.zzz = 1"),
    ("definitions.rule", "rules = [{ zzz = 1 }]"),
    ("definitions.budget", "budgets = [{ zzz = 1 }]"),
    ("definitions.principal", "principals.a.zzz = 1"),
    ("definitions.notify", "notify = [{ zzz = 1 }]"),
    ("definitions.notify.properties.slack", "notify = [{ slack.zzz = 1 }]"),
    ("definitions.oidc", "oidc.zzz = 1"),
    ("definitions.oidc.properties.roles", "oidc.roles.zzz = 1"),
    ("definitions.slack", "slack.zzz = 1"),
    #[cfg(feature = "http")]
    ("definitions.oauth", "servers.a = { url = 'https://a.example', oauth.zzz = 1 }"),
    #[cfg(feature = "http")]
    ("definitions.http", "tools.a.http.zzz = 1"),
    #[cfg(feature = "http")]
    ("definitions.openapi", "openapi.a.zzz = 1"),
];

#[test]
fn the_schema_and_the_manual_have_each_key_that_is_read() {
    let schema = Json::parse(SCHEMA, 32).unwrap();
    for (place, text) in TABLES {
        let table = place.split_terminator('.').fold(&schema, |at, key| at.get(key).unwrap());
        let described: BTreeSet<_> =
            table.get("properties").unwrap().members().iter().map(|(key, _)| key.as_str()).collect();
        let (_, message) = refusal(text);
        let read = message.split_once("only ").unwrap().1.trim_end_matches('.').split(", ").collect();
        assert_eq!(described, read, "{place}");
        for key in read {
            assert!(
                [format!("`{key}`"), format!("[{key}]"), format!("[{key}.")].iter().any(|form| MANUAL.contains(form)),
                "{key}"
            );
        }
    }
}

#[test]
fn the_manuals_examples_load_and_satisfy_the_schema() {
    let schema = Schema::compile(&Json::parse(SCHEMA, 32).unwrap()).unwrap();
    let fits = |text: &str| {
        schema.check(&Document::parse(Path::new("a"), text.into()).unwrap().root().json().unwrap(), "file")
    };
    let examples: Vec<_> = MANUAL.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(examples.len() > 3);
    for example in examples {
        assert_eq!(fits(example), Ok(()));
        if cfg!(feature = "http") || !example.contains("url = ") {
            assert_eq!(load(example).err(), None);
        }
    }
    for wrong in ["mode = 'watch'", "tools.a.teir = 'read'", "repeat_window = '10'", "servers.a.prefix = 'a_'"] {
        assert!(fits(wrong).is_err(), "{wrong}");
    }
}

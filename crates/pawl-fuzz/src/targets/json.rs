//! Exact and canonical JSON, against `serde_json`.

use pawl_core::limits::DEPTH_CEILING;
use pawl_core::{Json, Raw};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{Target, seeds};

pub(super) const JSON: Target = Target {
    name: "json",
    run,
    seeds: || {
        seeds(&[
            r#"{"b": [1.50e2, -0, 9007199254740993, 1E-41, 1e400], "a": {"": null, "t": true, "f": false}}"#,
            "[\r\n\"\\ud83e\\udd80 \\u00e9é \\\" \\\\ \\/ \\b\\f\\n\\r\\t\", \"\\ud800\"]",
            r#"{"a": 1, "\u0061": 2}"#,
            "[1e2147483647, 1.5e-2147483647]",
        ])
    },
};

fn run(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let (strict, lenient) = (Json::parse(text, DEPTH_CEILING), Json::parse_lenient(text));
    if lenient.as_ref().is_err_and(|error| error.cause.contains("levels deep")) {
        assert!(strict.is_err());
        return false;
    }
    assert_eq!(lenient.is_ok(), serde_json::from_str::<IgnoredAny>(text).is_ok(), "{lenient:?}");
    let Ok(lenient) = lenient else { return strict.is_ok_and(|value| panic!("strictly it is {value}")) };
    let raw = Raw::parse(text).unwrap();
    assert!(raw.to_json() == lenient && !raw.get().contains(['\r', '\n']));
    let theirs = serde_json::from_str::<Value>(text);
    if let Ok(theirs) = &theirs {
        assert!(agrees(&lenient, theirs), "{lenient} is not {theirs}");
    }
    let value = match strict {
        Ok(value) => value,
        Err(error) => {
            let is_ambiguous = has_twins(&lenient) || (theirs.is_err() && error.cause.contains("surrogate"));
            assert!(is_ambiguous || error.cause.contains("exponent"), "{error}");
            return false;
        }
    };
    assert!(value == lenient && !has_twins(&value));
    assert_eq!(Json::parse(&value.to_string(), DEPTH_CEILING).as_ref(), Ok(&value));

    // Equal values share one spelling, and it spells their value, so no others share it.
    let canonical = value.canonical();
    assert_eq!(Json::parse(&canonical, DEPTH_CEILING), Ok(sorted(&value)));
    assert_eq!(sorted(&value).canonical(), canonical);
    if let Ok(theirs) = &theirs {
        assert!(agrees(&Json::parse_lenient(&canonical).unwrap(), theirs), "{canonical} is not {theirs}");
    }
    true
}

fn agrees(ours: &Json, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Json::Null, Value::Null) => true,
        (Json::Bool(ours), Value::Bool(theirs)) => ours == theirs,
        (Json::String(ours), Value::String(theirs)) => ours == theirs,
        (Json::Number(ours), Value::Number(theirs)) => match theirs.as_i128() {
            Some(whole) => ours.as_integer() == Some(whole),
            None => Some(ours.rounded()) == theirs.as_f64(),
        },
        (Json::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| agrees(ours, theirs))
        }
        (Json::Object(members), Value::Object(theirs)) => {
            members.iter().all(|(key, _)| theirs.contains_key(key))
                && theirs.iter().all(|(key, theirs)| ours.get(key).is_some_and(|ours| agrees(ours, theirs)))
        }
        _ => false,
    }
}

fn has_twins(value: &Json) -> bool {
    let members = value.members();
    (0..members.len()).any(|at| members[..at].iter().any(|(key, _)| *key == members[at].0))
        || members.iter().map(|(_, member)| member).chain(value.items()).any(has_twins)
}

fn sorted(value: &Json) -> Json {
    match value {
        Json::Array(items) => Json::Array(items.iter().map(sorted).collect()),
        Json::Object(members) => {
            let mut members: Vec<_> = members.iter().map(|(key, member)| (key.clone(), sorted(member))).collect();
            members.sort_by(|a, b| a.0.cmp(&b.0));
            Json::Object(members)
        }
        other => other.clone(),
    }
}

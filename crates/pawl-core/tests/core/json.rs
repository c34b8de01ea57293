//! JSON that loses nothing, and the content of a call.

use pawl_core::{Json, Key, Raw, identity};
use proptest::prelude::*;
use serde_json::Value;

use crate::parse;

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-3..3_i64).prop_map(Value::from),
        "[a\"\\\\\n\u{0}é😀]{0,3}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let object = prop::collection::btree_map("[abé]", inner.clone(), 0..3).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), object]
    })
}

/// The same value with its keys reversed, its characters escaped, its numbers rewritten, and white space added.
fn respell(value: &Value) -> String {
    let escaped =
        |text: &str| format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect::<String>());
    match value {
        Value::String(text) => escaped(text),
        Value::Number(number) if number.as_i64() == Some(0) => "-0.0e7".into(),
        Value::Number(number) => format!("{number}00.0E-2"),
        Value::Array(items) => format!("[ {}\t]", items.iter().map(respell).collect::<Vec<_>>().join(" ,\r\n")),
        Value::Object(members) => {
            let members = members.iter().rev().map(|(name, member)| format!("{} : {}", escaped(name), respell(member)));
            format!("{{ {} }}", members.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

fn content(tool: &str, text: &str) -> pawl_core::Digest {
    identity::content(&Key::new(b"key"), tool, &parse(text), &[])
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn content_is_the_same_exactly_when_the_value_is(one in value(), other in value()) {
        prop_assert_eq!(content("t", &one.to_string()), content("t", &respell(&one)));
        prop_assert_ne!(content("t", &one.to_string()), content("u", &one.to_string()));
        prop_assert_eq!(content("t", &one.to_string()) == content("t", &respell(&other)), one == other);
    }

    #[test]
    fn the_canonical_spelling_reads_back_as_the_value(value in value()) {
        prop_assert_eq!(serde_json::from_str::<Value>(&parse(&respell(&value)).canonical()).unwrap(), value);
    }

    #[test]
    fn neighbouring_numbers_differ_however_long(digits in "[1-9][0-9]{0,60}", exponent in -400..400_i32) {
        let spelt = |last: u8| parse(&format!("{digits}{last}e{exponent}")).canonical();
        prop_assert_ne!(spelt(2), spelt(3));
        prop_assert_eq!(parse(&spelt(3)).canonical(), spelt(3));
    }

    #[test]
    fn nothing_is_accepted_that_another_parser_refuses(text in r#"[\[\]{}",:\\u0-9ade. -]{0,12}"#) {
        prop_assert!(Json::parse(&text, 128).is_err() || Raw::parse(&text).is_ok());
    }
}

#[test]
fn what_readers_disagree_on_is_refused() {
    for text in [
        r#"{"a":1,"\u0061":2}"#,
        r#"[{"b":{"a":1,"a":1}}]"#,
        r#""\ud800""#,
        "01",
        "1.",
        "NaN",
        "[1,]",
        "{} {}",
        "\"\n\"",
        "1e99999999999",
    ] {
        assert!(Json::parse(text, 128).is_err(), "{text}");
    }
}

#[test]
fn depth_is_bounded_without_recursing_past_it() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Json::parse(&nested(128), 128).is_ok());
    assert!(Json::parse(&nested(129), 128).is_err() && Json::parse(&nested(1_000_000), 128).is_err());
}

/// With `arbitrary_precision`, which any dependency could turn on, a number would be a map to other crates.
#[test]
fn serde_json_still_sees_numbers_as_numbers() {
    assert_eq!(serde_json::from_str::<Value>("1.50").unwrap().to_string(), "1.5");
}

#[test]
fn an_exponent_is_bounded_by_its_value_and_never_makes_an_answer_unreadable() {
    assert_eq!(parse("0.1e2147483648").canonical(), "1e2147483647");
    for text in ["10e2147483647", "1.5e-2147483648", "1e99999999999999999999", "-1e-99999999999999999999"] {
        assert!(Json::parse(text, 1).unwrap_err().cause.contains("exponent"), "{text}");
        let answer = Json::parse_lenient(text).unwrap();
        assert!(answer.to_string() == text && answer != parse("1") && answer != parse("-1"));
    }
}

//! A schema refuses only what its recipient would.

use pawl_core::{Json, Schema};
use serde_json::{Value, json};

fn accepts(schema: &Value, value: Value) -> bool {
    let schema = Schema::compile(&Json::from(schema)).unwrap_or_else(|why| panic!("{schema}: {why}"));
    schema.check(&Json::from(&value), "args").is_ok()
}

#[test]
fn a_pattern_means_what_it_does_in_javascript() {
    for (pattern, matching, other) in [
        (r"^[\w-\.]+$", "v1.2-rc", "v 1"),
        (r"^[a-\d]+$", "a-1", "b"),
        (r"^[+--]$", ",", "."),
        (r"^\_\@\<\>\ \e\a\h\é\/$", "_@<> eahé/", "_"),
        (r"^{a}]x{1,y}$", "{a}]x{1,y}", "a"),
        (r"^a{2,}?b{1}$", "aab", "ab"),
        (r"^[^]$", "\n", ""),
        (r"^a[]|b$", "b", "a"),
        (r"^[[&&~~\]]+$", "[&~]", "a"),
        (r"^[\b]\cJ\0\101\8\x41\xZ\u0041\u12$", "\u{8}\n\0A8AxZAu12", "a"),
        (r"^\c1[\c1]$", "\\c1\u{11}", "c1"),
        (r"^\uD83D\uDE00\u{1F600}\p{Lu}$", "😀😀É", "😀😀é"),
        (r"^(a)\1\2$", "aa\u{2}", "aa"),
        (r"^(?<$x>a|b)\k<$x>\_$", "bb_", "ab_"),
        (r"^\k<x>$", "k<x>", ""),
        (r"^(?=.*\d)(?!0)[\w-.]+(?<!-)$", "a-1", "a1-"),
        (r"^(?i:a)b$", "Ab", "AB"),
        (r"^\d$", "1", "١"),
        (r"\A(?:a)\Z", "a", "ab"),
        (r"(?i)^(?P<x>a)$", "A", "b"),
    ] {
        let schema = json!({ "pattern": pattern });
        assert_eq!([matching, other].map(|text| accepts(&schema, json!(text))), [true, false], "{pattern}");
        let schema = json!({"patternProperties": {pattern: {}}, "additionalProperties": false});
        assert_eq!([matching, other].map(|name| accepts(&schema, json!({name: 1}))), [true, false], "{pattern}");
    }
}

#[test]
fn a_pattern_that_cannot_be_checked_here_is_left_to_the_recipient() {
    for pattern in [r"^[\uD800-\uDBFF][\uDC00-\uDFFF]$", r"^[\u0000-\uFFFF]+$", r"\p{Nope}|😀", "😀{,2}"] {
        let schema = json!({"properties": {"a": {"type": "string", "pattern": pattern}, "b": {"pattern": "^b$"}}});
        let values = [json!({"a": "😀"}), json!({"a": 1}), json!({"b": "c"})];
        assert_eq!(values.map(|value| accepts(&schema, value)), [true, false, false], "{pattern}");
    }
    for pattern in ["(", "[a", "*", "[z-a]"] {
        assert!(Schema::compile(&Json::from(&json!({ "pattern": pattern }))).is_err(), "{pattern}");
    }
}

#[test]
fn no_format_refuses_a_value_in_any_draft() {
    let formats = "date-time date time duration email hostname ipv4 ipv6 uri uri-reference uuid regex json-pointer own";
    for draft in [
        "http://json-schema.org/draft-04/schema#",
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2020-12/schema",
    ] {
        for format in formats.split(' ') {
            let schema = json!({"$schema": draft, "type": "string", "format": format, "contentEncoding": "base64"});
            assert_eq!([json!("( no"), json!(5)].map(|value| accepts(&schema, value)), [true, false], "{format}");
        }
    }
}

#[test]
fn an_unchecked_format_does_not_count_against_a_value_either() {
    let [date, time] = ["date", "date-time"].map(|format| json!({"type": "string", "format": format}));
    for schema in [
        json!({"oneOf": [date, time]}),
        json!({"oneOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/b"}], "$defs": {"a": date, "b": time}}),
        json!({"type": "string", "not": time}),
        json!({"type": "string", "if": time, "then": {"minLength": 20}}),
    ] {
        assert_eq!([json!("2030-01-05"), json!(5)].map(|value| accepts(&schema, value)), [true, false], "{schema}");
    }
    assert!(!accepts(&json!({"oneOf": [{"type": "string"}, {"minLength": 1}]}), json!("both")));
    assert!(!accepts(&json!({"properties": {"format": {"const": {"format": "a"}}}}), json!({"format": {}})));
}

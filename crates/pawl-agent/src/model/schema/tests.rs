use serde_json::json;

use super::*;
use crate::limits::provider::SCHEMA_PARTS_MAX;

const TOOL_FORMS: [&Form; 4] = [&OPENAI, &ANTHROPIC_TOOL, &GEMINI, &OLLAMA_TOOL];
const RESULT_FORMS: [&Form; 4] = [&OPENAI, &ANTHROPIC_RESULT, &GEMINI, &OLLAMA_RESULT];

fn fields(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn passes(schema: &Value, value: &Value) -> bool {
    Schema::compile(&schema.into()).unwrap().check(&value.into(), "it").is_ok()
}

fn tree() -> Value {
    fields(json!({"name": {"type": "string"}, "children": {"type": "array", "items": {"$ref": "#"}}}))
}

#[test]
fn no_form_rules_out_what_the_original_allows() {
    let kind = |name: &str, member: Value| {
        let members = json!({"kind": {"const": name}, name: member});
        json!({"type": "object", "properties": members, "required": ["kind", name], "additionalProperties": false})
    };
    let with = |mut schema: Value, word: &str, value: Value| {
        schema[word] = value;
        schema
    };
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let draft_4 = fields(json!({
        "n": {"type": "number", "minimum": 0, "exclusiveMinimum": true},
        "pair": {"type": "array", "items": [text, number], "additionalItems": false},
    }));
    for (schema, value) in [
        (json!({"type": "object"}), json!({"any": 1})),
        (tree(), json!({"children": [{"children": [{"name": "leaf"}]}]})),
        (json!({"oneOf": [kind("a", text.clone()), kind("b", number.clone())]}), json!({"kind": "b", "b": 1})),
        (json!({"allOf": [fields(json!({"a": text})), fields(json!({"b": number}))]}), json!({"a": "", "b": 1})),
        (json!({"$ref": "#/definitions/A", "definitions": {"A": fields(json!({"a": text}))}}), json!({"a": ""})),
        (fields(json!({"a": text, "b": {"$ref": "#/properties/a"}, "c": true})), json!({"b": "", "c": [1]})),
        (fields(json!({"map": {"type": "object", "additionalProperties": number}})), json!({"map": {"x": 1}})),
        (fields(json!({"list": {"type": "array"}, "e": {"enum": ["a", null]}})), json!({"list": [1], "e": null})),
        (with(fields(json!({"a": text})), "required", json!(["z"])), json!({"z": 1})),
        (
            with(kind("a", text.clone()), "patternProperties", json!({"^x": text})),
            json!({"kind": "a", "a": "", "x": ""}),
        ),
        (kind("filter[id]", text.clone()), json!({"kind": "filter[id]", "filter[id]": ""})),
        (with(draft_4, "$schema", json!("http://json-schema.org/draft-04/schema#")), json!({"n": 1, "pair": ["", 1]})),
    ] {
        assert!(passes(&schema, &value), "{schema}");
        let results = RESULT_FORMS.iter().filter_map(|form| of_result(&schema, form));
        for sent in TOOL_FORMS.iter().map(|form| of_tool(&schema, form)).chain(results) {
            assert!(passes(&sent, &value), "{schema} became {sent}");
            assert!(sent["type"] == "object" && sent["properties"].is_object(), "{sent}");
            assert!(["anyOf", "oneOf", "allOf", "$ref"].iter().all(|word| sent.get(word).is_none()), "{sent}");
        }
    }
}

#[test]
fn alternatives_become_one_object() {
    let branch = |name: &str| json!({"properties": {"by": {"const": name}, name: {}}, "required": ["by", name]});
    let sent = of_tool(&json!({"anyOf": [branch("id"), branch("email")]}), &OPENAI);
    assert_eq!(
        sent["properties"],
        json!({"by": {"anyOf": [{"const": "id"}, {"const": "email"}]}, "id": {}, "email": {}})
    );
    assert_eq!(sent["required"], json!(["by"]));
    assert!(sent["description"].as_str().unwrap().contains(r#""required":["by","email"]"#));
}

#[test]
fn a_keyword_is_told_from_a_member_of_that_name() {
    let schema =
        fields(json!({"minimum": {"type": "integer", "minimum": 1, "description": "Least."}, "id": {"enum": [1]}}));
    let least = json!({"type": "integer", "description": "Least.\nIts schema also has {\"minimum\":1}"});
    let sent = of_result(&schema, &ANTHROPIC_RESULT).unwrap();
    assert_eq!(
        (&sent["properties"], &sent["additionalProperties"]),
        (&json!({"minimum": least, "id": {"enum": [1]}}), &json!(false))
    );
}

#[test]
fn recursion_is_kept_where_it_is_understood() {
    assert!(!passes(&of_tool(&tree(), &OPENAI), &json!({"children": [{"children": [{"name": 1}]}]})));
    assert!(!of_tool(&tree(), &GEMINI).to_string().contains("$ref"));
    assert_eq!(RESULT_FORMS.map(|form| of_result(&tree(), form).is_some()), [true, false, false, false]);
}

#[test]
fn references_that_multiply_or_never_end_are_bounded() {
    let to = |level: usize| json!({"$ref": format!("#/$defs/{level}")});
    let levels = (0..200).map(|level| (level.to_string(), fields(json!({"a": to(level + 1), "b": to(level + 1)}))));
    let doubling = json!({"$ref": "#/$defs/0", "$defs": Members::from_iter(levels)});
    let circle = json!({"$ref": "#/$defs/0", "$defs": {"0": to(1), "1": to(0)}});
    for form in TOOL_FORMS {
        assert!(of_tool(&doubling, form).to_string().matches("object").count() <= SCHEMA_PARTS_MAX * 2);
        assert_eq!(of_tool(&circle, form)["type"], "object");
    }
}

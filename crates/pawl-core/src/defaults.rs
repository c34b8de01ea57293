//! A call that spells out a default is the same call as one that leaves it out.

use crate::{Json, Key};

/// The schema with a digest in place of each field's `default`, which may be a credential.
pub fn sealed(key: &Key, schema: &Json) -> Json {
    let field = |(name, field): &(String, Json)| {
        let mut members = sealed(key, field).members().to_vec();
        members.retain(|(keyword, _)| keyword != "default");
        members.extend(field.get("default").map(|default| ("default".to_owned(), digest(key, default))));
        (name.clone(), Json::Object(members))
    };
    let keyword = |(keyword, value): &(String, Json)| {
        let value = match keyword.as_str() {
            "properties" | "$defs" => Json::Object(value.members().iter().map(field).collect()),
            "anyOf" => Json::Array(value.items().iter().map(|choice| sealed(key, choice)).collect()),
            "items" => sealed(key, value),
            "type" | "required" | "$ref" => value.clone(),
            _ => return None,
        };
        Some((keyword.clone(), value))
    };
    Json::Object(schema.members().iter().filter_map(keyword).collect())
}

fn digest(key: &Key, value: &Json) -> Json {
    key.digest("default", &[value.canonical().as_bytes()]).to_name().into()
}

/// `value` without each optional field that has its default. `schema` is a part of `root`, which is [`sealed`].
pub(crate) fn strip(key: &Key, value: &Json, schema: &Json, root: &Json) -> Json {
    let schema = resolve(schema, root);
    match (value, schema.get("items")) {
        (Json::Array(items), Some(each)) => Json::Array(items.iter().map(|it| strip(key, it, each, root)).collect()),
        (Json::Object(members), _) => {
            let required = schema.get("required").map_or(&[][..], Json::items);
            let kept = |(name, member): &(String, Json)| {
                let Some(field) = schema.get("properties").and_then(|fields| fields.get(name)) else {
                    return Some((name.clone(), member.clone()));
                };
                let stripped = strip(key, member, field, root);
                let default = field.get("default").filter(|_| !required.iter().any(|it| it.as_str() == Some(name)));
                let is_default = default.is_some_and(|it| *it == digest(key, member) || *it == digest(key, &stripped));
                (!is_default).then(|| (name.clone(), stripped))
            };
            Json::Object(members.iter().filter_map(kept).collect())
        }
        _ => value.clone(),
    }
}

/// Looks through "this or null", and then through a `$ref`.
fn resolve<'a>(schema: &'a Json, root: &'a Json) -> &'a Json {
    let choices = schema.get("anyOf").map_or(&[][..], Json::items);
    let mut others = choices.iter().filter(|choice| choice.get("type").and_then(Json::as_str) != Some("null"));
    let schema = others.next().filter(|_| others.next().is_none()).unwrap_or(schema);
    let name = schema.get("$ref").and_then(Json::as_str).and_then(|path| path.strip_prefix("#/$defs/"));
    name.and_then(|name| root.get("$defs")?.get(name)).unwrap_or(schema)
}

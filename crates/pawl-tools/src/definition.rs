//! A built-in tool's definition.

use pawl_core::{Definition, Json, Raw};

/// With the one annotation that Pawl and its clients act on.
pub(crate) fn annotated(name: &str, description: &str, schema: Json, is_read: bool) -> Definition {
    let mut definition = Definition::new(name, description, schema);
    let mut members = definition.raw.to_json().members().to_vec();
    members.push(("annotations".to_owned(), Json::object([("readOnlyHint", Json::Bool(is_read))])));
    definition.raw = Raw::from(&Json::Object(members));
    definition
}

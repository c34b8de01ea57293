//! Where a `$ref` leads: along a JSON Pointer, to an `$anchor`, or to an `$id`.

use std::collections::HashMap;

use pawl_core::Schema;
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The root, or a schema with an `$id` of its own.
struct Resource<'a> {
    id: &'a str,
    schema: &'a Value,
    anchors: HashMap<&'a str, &'a Value>,
}

pub(super) struct Places<'a>(Vec<Resource<'a>>);

impl<'a> Places<'a> {
    pub(super) fn of(root: &'a Value) -> Self {
        let mut places = Self(vec![Resource { id: "", schema: root, anchors: HashMap::new() }]);
        places.add(root, 0);
        places
    }

    fn add(&mut self, schema: &'a Value, mut within: usize) {
        let Some(members) = schema.as_object() else { return };
        // Older drafts write an anchor as an id's fragment.
        let (id, fragment) = split(schema["$id"].as_str().or(schema["id"].as_str()).unwrap_or_default());
        if !id.is_empty() {
            within = self.0.len();
            self.0.push(Resource { id, schema, anchors: HashMap::new() });
        }
        let anchors = [Some(fragment), schema["$anchor"].as_str(), schema["$dynamicAnchor"].as_str()];
        self.0[within].anchors.extend(anchors.into_iter().flatten().map(|anchor| (anchor, schema)));
        for (word, value) in members {
            let inner = match value {
                Value::Object(named) if Schema::names_schemas(word) => named.values().collect(),
                _ if !Schema::holds_schemas(word) => Vec::new(),
                Value::Array(items) => items.iter().collect(),
                _ => vec![value],
            };
            inner.into_iter().for_each(|inner| self.add(inner, within));
        }
    }

    /// A relative reference leads to the first place that fits it, beginning with the root.
    pub(super) fn resolve(&self, target: &str) -> Option<&'a Value> {
        let (id, fragment) = split(target);
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let fits = |own: &str| id.is_empty() || ends_with_path(own, id) || ends_with_path(id, own);
        let exact = self.0.iter().filter(|resource| resource.id == id);
        exact.chain(self.0.iter().filter(|resource| fits(resource.id))).find_map(|resource| {
            resource.schema.pointer(&fragment).or_else(|| resource.anchors.get(&*fragment).copied())
        })
    }
}

fn split(uri: &str) -> (&str, &str) {
    uri.split_once('#').unwrap_or((uri, ""))
}

fn ends_with_path(uri: &str, relative: &str) -> bool {
    let path = relative.trim_start_matches(['.', '/']);
    !path.is_empty() && uri.strip_suffix(path).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
}

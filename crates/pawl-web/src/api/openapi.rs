//! The OpenAPI document, generated from the routes.

use axum::http::Method;
use pawl_core::Raw;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::BASE;
use super::route::Route;
use crate::problem::Problem;

const PROBLEMS: [(&str, &str); 10] = [
    ("400", "The request is malformed."),
    ("401", "The token is missing or not valid."),
    ("403", "The route is for another role, or the request came from another site."),
    ("404", "There is no such action or run, or it is another agent's."),
    ("408", "The body took too long to arrive."),
    ("409", "It cannot be done in the current state. `reason` says why."),
    ("413", "The body is too large."),
    ("422", "The arguments or names are not valid."),
    ("429", "There are too many connections, large requests or wrong tokens. Try again later."),
    ("503", "The store or the identity provider cannot be used."),
];

pub(super) fn document(routes: &[Route]) -> Raw {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut requests = settings.clone().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut answers = settings.for_serialize().into_generator();
    let content = |schema: &Value| json!({ "application/json": { "schema": schema } });
    let problem = content(answers.subschema_for::<Problem>().as_value());
    let mut paths = json!({});
    for route in routes {
        let roles: Vec<_> = route.roles.iter().map(|role| role.name()).collect();
        let mut operation = json!({
            "operationId": route.name,
            "summary": route.summary,
            "description": format!("Roles: {}.", roles.join(", ")),
            "x-roles": roles,
            "parameters": parameters(route.path, (route.query)(&mut requests).as_value()),
            "responses": { "200": { "description": "Done.", "content": content((route.answer)(&mut answers).as_value()) } },
        });
        if operation["parameters"].as_array().into_iter().flatten().any(|parameter| parameter["name"] == "cursor") {
            let description = "`<URL>; rel=\"next\"` unless this is the last page. A short page need not be the last.";
            operation["responses"]["200"]["headers"] =
                json!({ "Link": { "description": description, "schema": { "type": "string" } } });
        }
        if route.method == Method::POST {
            let schema = (route.body)(&mut requests);
            operation["requestBody"] =
                json!({ "required": schema.get("required").is_some(), "content": content(schema.as_value()) });
        }
        for (status, _) in PROBLEMS {
            operation["responses"][status] = json!({ "$ref": format!("#/components/responses/{status}") });
        }
        paths[format!("{BASE}{}", route.path)][route.method.as_str().to_lowercase()] = operation;
    }
    let problems = PROBLEMS.map(|(status, words)| (status.into(), json!({ "description": words, "content": problem })));
    Raw::of(&json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Pawl",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Call tools through the gate, decide on proposals, undo, and export evidence.",
        },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": Value::Object(problems.into_iter().collect()),
            "schemas": answers.take_definitions(true),
        },
    }))
}

fn parameters(path: &str, query: &Value) -> Vec<Value> {
    let about = if path.starts_with("/runs") { "The run's name." } else { "The action's id, or a unique start of it." };
    let schema = json!({ "type": "string", "minLength": 1 });
    let id = json!({ "name": "id", "in": "path", "required": true, "description": about, "schema": schema });
    let queried = query["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        let mut schema = schema.clone();
        // A query has no null: a parameter is left out instead.
        for list in ["type", "enum"] {
            if let Some(Value::Array(items)) = schema.get_mut(list) {
                items.retain(|item| !item.is_null() && item != "null");
            }
        }
        let description = schema.as_object_mut().and_then(|schema| schema.remove("description")).unwrap_or("".into());
        json!({ "name": name, "in": "query", "description": description, "schema": schema })
    });
    path.contains("{id}").then_some(id).into_iter().chain(queried).collect()
}

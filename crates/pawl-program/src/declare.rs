//! Turns a declaration into functions, each with its definition and its policy.

use std::sync::Arc;

use pawl_config::{Config, SourceOffer};
use pawl_core::limits::NAME_BYTES_MAX;
use pawl_core::{Definition, Globs, Json, Raw, cut};

use crate::functions::{Declared, Function};
use crate::limits::{DECLARATION_BYTES_MAX, TOOLS_MAX};

/// The keys of `[tools.NAME]` that a declaration gives as they are.
const SETTINGS: [&str; 12] = [
    "tier",
    "ask",
    "key",
    "ignore",
    "secret",
    "slots",
    "repeat",
    "hidden",
    "timeout",
    "idempotent",
    "snapshot",
    "writes",
];
const OWN_KEYS: [&str; 9] =
    ["name", "description", "schema", "defaults", "before", "undo", "probe", "quiet", "on_call"];

/// All that a declaration is held against.
pub(crate) struct Declaring<'a> {
    pub(crate) config: &'a Config,
    pub(crate) key: &'a pawl_core::Key,
    pub(crate) offers: &'a [SourceOffer],
    pub(crate) is_confined: bool,
    /// The tools that its principal may use.
    pub(crate) allowed: Option<&'a Globs>,
}

impl Declaring<'_> {
    /// Adds the tool to `declared`, in place of an earlier one of its name. Returns a warning, if there is one.
    pub(crate) fn declare(&self, text: Option<&Raw>, declared: &mut Declared) -> Result<Option<String>, String> {
        let text = text.filter(|text| text.get().len() <= DECLARATION_BYTES_MAX);
        let given =
            text.ok_or(format!("A tool needs a declaration of at most {DECLARATION_BYTES_MAX} bytes."))?.to_json();
        let is_sound = |name: &&str| (1..=NAME_BYTES_MAX - 8).contains(&name.len()) && !name.contains(char::is_control);
        let name = given.get("name").and_then(Json::as_str).filter(is_sound).ok_or_else(|| {
            format!("A tool needs a `name` of 1 to {} bytes, with no control characters.", NAME_BYTES_MAX - 8)
        })?;
        let (functions, warning) = self
            .functions(name, &given, declared)
            .map_err(|why| format!("The tool `{name}` cannot be declared: {why}"))?;
        declared.retain(|_, function| function.tool != name);
        declared.extend(functions.into_iter().map(|function| (function.definition.name.clone(), Arc::new(function))));
        Ok(warning)
    }

    fn functions(
        &self,
        name: &str,
        given: &Json,
        declared: &Declared,
    ) -> Result<(Vec<Function>, Option<String>), String> {
        let is_known = |key: &str| SETTINGS.contains(&key) || OWN_KEYS.contains(&key);
        if let Some((key, _)) = given.members().iter().find(|(key, _)| !is_known(key)) {
            let hint = pawl_core::did_you_mean(key, SETTINGS.into_iter().chain(OWN_KEYS));
            return Err(format!("`{}` is not a setting.{hint}", cut(key)));
        } else if self.allowed.is_some_and(|allowed| !allowed.matches(name)) {
            return Err("It is not among the `tools` of this token's principal.".into());
        }
        let (settings, parts) = settings_of(name, given)?;
        let is_own = |other: &str| {
            other == name || declared.contains_key(other) || parts.iter().any(|part| other == format!("{name}.{part}"))
        };
        let confined = self.is_confined.then_some(&is_own as &dyn Fn(&str) -> bool);
        let (mut policy, warning) =
            self.config.declare(&pawl_config::Declaration { name, settings: &settings, confined })?;
        let mut functions = Vec::new();
        for part in &parts {
            let (hidden, schema) = (format!("{name}.{part}"), Json::object([("type", "object".into())]));
            let tier = if *part == "undo" { "irreversible" } else { "read" };
            let settings = Json::object([("hidden", Json::Bool(true)), ("tier", tier.into())]);
            let declaration = pawl_config::Declaration { name: &hidden, settings: &settings, confined: None };
            let mut own = self.config.declare(&declaration)?.0;
            own.secret.extend(policy.secret.iter().cloned());
            own.timeout = own.timeout.or(policy.timeout);
            let definition = Definition::new(&hidden, &format!("The `{part}` of `{name}`."), schema);
            functions.push(Function { tool: name.to_owned(), part, definition, policy: own.into(), on_call: false });
        }
        let (definition, on_call) = (definition_of(name, given)?, given.get("on_call") == Some(&Json::Bool(true)));
        let schema = self::given(given, "schema");
        let defaults = self::given(given, "defaults").or(schema);
        policy.defaults = defaults
            .filter(|it| it.to_string().contains("\"default\""))
            .map(|it| Arc::new(pawl_core::defaults::sealed(self.key, it)));
        let warnings =
            Vec::from_iter(warning.into_iter().chain(schema.and_then(|it| misspelt(name, &policy.secret, it))));
        let warning = (!warnings.is_empty()).then(|| warnings.join(" "));
        functions.push(Function { tool: name.to_owned(), part: "run", definition, policy: policy.into(), on_call });
        for function in &functions {
            let known_as = &function.definition.name;
            self.config.check_free(known_as, self.offers, self.is_confined)?;
            if let Some(other) = declared.get(known_as).filter(|other| other.tool != name) {
                return Err(format!("The tool `{}` uses the name `{known_as}` already.", other.tool));
            }
        }
        if declared.values().filter(|function| function.tool != name).count() + functions.len() > TOOLS_MAX {
            return Err(format!("A program can have at most {TOOLS_MAX} functions."));
        }
        Ok((functions, warning))
    }
}

/// Only a warning, since a secret may be a field of the result, which no schema here describes.
fn misspelt(tool: &str, secret: &[String], schema: &Json) -> Option<String> {
    let (text, fields) = (schema.to_string(), schema.get("properties")?.members());
    secret.iter().filter(|name| !text.contains(&Json::from(name.as_str()).to_string())).find_map(|name| {
        let (meant, _) = fields.iter().find(|(field, _)| !secret.contains(field) && pawl_core::is_near(name, field))?;
        let (name, meant) = (cut(name), cut(meant));
        Some(format!("`{tool}` has no argument `{name}`, which its `secret` names. `{meant}` is not masked."))
    })
}

fn given<'a>(declaration: &'a Json, key: &str) -> Option<&'a Json> {
    declaration.get(key).filter(|value| !matches!(value, Json::Null | Json::Bool(false)))
}

fn definition_of(name: &str, declaration: &Json) -> Result<Definition, String> {
    let no_arguments = || Json::object([("type", "object".into()), ("properties", Json::object([]))]);
    let schema = given(declaration, "schema").cloned().unwrap_or_else(no_arguments);
    if schema.get("type").and_then(Json::as_str) != Some("object") {
        return Err("Its `schema` must be a JSON Schema whose `type` is \"object\".".into());
    }
    let description = given(declaration, "description").map_or(Some(""), Json::as_str);
    let definition = Definition::new(name, description.ok_or("Its `description` must be a string.")?, schema);
    definition.schema().map_err(|why| format!("Its schema cannot be used: {why}."))?;
    Ok(definition)
}

/// The declaration as a `[tools.NAME]` table, and which of `before`, `undo` and `probe` are functions. Each of those is
/// a hidden tool, as a Rust tool's undo is.
fn settings_of(name: &str, declaration: &Json) -> Result<(Json, Vec<&'static str>), String> {
    let setting = |key: &str| Some((key.to_owned(), given(declaration, key)?.clone()));
    let (mut settings, mut parts) = (Vec::from_iter(SETTINGS.into_iter().filter_map(setting)), Vec::new());
    let before = if given(declaration, "before").is_some() { ", 'before': before" } else { "" };
    for part in ["before", "undo", "probe"] {
        let Some(value) = given(declaration, part) else { continue };
        let args = match (part, value) {
            ("before", Json::Bool(_)) => "{'args': args}".to_owned(),
            ("undo", Json::Bool(_)) => format!("{{'args': args, 'result': result{before}}}"),
            ("undo", Json::String(how)) if how == "without_result" => format!("{{'args': args{before}}}"),
            ("probe", Json::Bool(_)) => "{'args': args, 'action': action.id}".to_owned(),
            _ => {
                settings.push((part.to_owned(), value.clone()));
                continue;
            }
        };
        let mut plan = vec![("call".to_owned(), format!("{name}.{part}").into()), ("args".to_owned(), args.into())];
        if part == "probe" {
            // Anything but a boolean is an error, and so proves nothing.
            plan.push(("found".to_owned(), "result".into()));
            plan.extend(setting("quiet"));
        }
        settings.push((part.to_owned(), Json::Object(plan)));
        parts.push(part);
    }
    if given(declaration, "quiet").is_some() && !parts.contains(&"probe") {
        return Err("`quiet` needs a `probe` function.".into());
    }
    Ok((Json::Object(settings), parts))
}

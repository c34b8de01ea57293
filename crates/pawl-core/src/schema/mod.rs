//! JSON Schema checks that say where a value is wrong and what was expected.

mod cost;
mod lenient;
mod pattern;
mod portable;

use std::sync::OnceLock;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

pub(crate) use self::portable::is_portable;
use crate::limits::{PATTERN_BACKTRACKS_MAX, SCHEMA_ERRORS_SHOWN_MAX, SCHEMA_LINKS_MAX};
use crate::nearest::{cut, quote};
use crate::{Json, did_you_mean};

/// A compiled schema. It never fetches a `$ref`.
pub struct Schema {
    validator: Validator,
    /// A schema that says more cheaply what is wrong, compiled when something first is.
    explainer: Option<(Value, OnceLock<Option<Validator>>)>,
    /// The top-level properties, if the schema lists some and does not open itself to others.
    declared: Option<Vec<String>>,
}

impl Schema {
    pub fn compile(schema: &Json) -> Result<Self, String> {
        let whole = schema.to_value();
        if cost::has_too_many_links(&whole) {
            return Err(format!("its schema leads through over {SCHEMA_LINKS_MAX} others, by `$ref` and the like"));
        }
        let attempt = |compiles: &dyn Fn(&str) -> bool| {
            let loose = lenient::loosened(&whole, compiles);
            build(&loose).map(|validator| (validator, loose))
        };
        // Trying each pattern alone doubles the work, and is seldom needed. Loosening can move what a `$ref` leads to.
        let (validator, whole) = attempt(&|_| true)
            .or_else(|_| attempt(&|pattern| build(&serde_json::json!({ "pattern": pattern })).is_ok()))
            .or_else(|why| build(&whole).map(|validator| (validator, whole.clone())).map_err(|_| why))?;
        let explainer = cost::without_branch_errors(whole).map(|schema| (schema, OnceLock::new()));
        let mut listed = Listed::default();
        listed.gather(schema, schema, &mut Vec::new());
        Ok(Self { validator, explainer, declared: (listed.any && !listed.open).then_some(listed.names) })
    }

    /// Whether a keyword's value is a schema, or a list of them.
    pub fn holds_schemas(keyword: &str) -> bool {
        lenient::is_among(lenient::HOLD_SCHEMAS, keyword)
    }

    /// Whether a keyword's value is a table of schemas.
    pub fn names_schemas(keyword: &str) -> bool {
        lenient::is_among(lenient::NAME_SCHEMAS, keyword)
    }

    /// Checks `value`, which errors call `name`. They quote no value, since it may be secret.
    pub fn check(&self, value: &Json, name: &str) -> Result<(), String> {
        self.check_leaving(value, name, &[])
    }

    /// The same, but the top-level members in `open` may be missing.
    pub fn check_leaving(&self, value: &Json, name: &str, open: &[String]) -> Result<(), String> {
        let instance = value.to_value();
        if self.validator.is_valid(&instance) {
            return Ok(());
        }
        let excused = |error: &ValidationError<'_>| {
            error.instance_path().as_str().is_empty()
                && matches!(error.kind(), ValidationErrorKind::Required { property } if open.iter().any(|slot| property == slot))
        };
        let explainer = match &self.explainer {
            Some((schema, compiled)) => compiled.get_or_init(|| build(schema).ok()).as_ref(),
            None => Some(&self.validator),
        };
        let wants_all = !open.is_empty() || cost::is_small(value);
        let errors = explainer.map_or_else(Vec::new, |explainer| match wants_all {
            true => explainer.iter_errors(&instance).collect(),
            false => Vec::from_iter(explainer.validate(&instance).err()),
        });
        if errors.is_empty() {
            return Err(format!("{name}: the value does not satisfy its schema."));
        }
        let errors = errors.iter().filter(|error| !excused(error)).take(SCHEMA_ERRORS_SHOWN_MAX);
        let errors: Vec<_> = errors.map(|error| describe(error, value, name)).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors.join(" ")) }
    }

    /// Refuses a top-level argument that the schema does not list: `Amount` beside `amount` would fool a rule.
    pub fn check_declared(&self, args: &Json) -> Result<(), String> {
        let Some(declared) = &self.declared else { return Ok(()) };
        match args.members().iter().find(|(name, _)| !declared.contains(name)) {
            None => Ok(()),
            Some((name, _)) => Err(format!(
                "The tool declares no argument {}.{}",
                quote(name),
                did_you_mean(name, declared.iter().map(String::as_str))
            )),
        }
    }
}

fn build(schema: &Value) -> Result<Validator, String> {
    let patterns = PatternOptions::fancy_regex().backtrack_limit(PATTERN_BACKTRACKS_MAX);
    let options = jsonschema::options().offline().should_validate_formats(false);
    let validator = options.with_pattern_options(patterns).build(schema);
    validator.map_err(|error| format!("its schema cannot be compiled: {}", cut(&error.to_string())))
}

/// The top-level properties of a schema, with those that it takes in by `$ref` or a combinator.
#[derive(Default)]
struct Listed {
    names: Vec<String>,
    any: bool,
    open: bool,
}

impl Listed {
    fn gather<'a>(&mut self, schema: &'a Json, root: &'a Json, seen: &mut Vec<&'a str>) {
        if let Some(properties) = schema.get("properties") {
            self.any = true;
            self.names.extend(properties.members().iter().map(|(name, _)| name.clone()));
        }
        self.open |= matches!(schema.get("additionalProperties"), Some(Json::Bool(true) | Json::Object(_)));
        let combined =
            ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|word| schema.get(word)).flat_map(Json::items);
        for part in combined.chain(["then", "else"].into_iter().filter_map(|word| schema.get(word))) {
            self.gather(part, root, seen);
        }
        if let Some(pointer) = schema.get("$ref").and_then(Json::as_str).and_then(|target| target.strip_prefix("#/"))
            && !seen.contains(&pointer)
            && seen.len() < crate::limits::DEPTH_CEILING
            && let Some(target) = pointer.split('/').try_fold(root, |at, step| at.get(&unescape(step)))
        {
            seen.push(pointer);
            self.gather(target, root, seen);
        }
    }
}

fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

fn describe(error: &ValidationError<'_>, root: &Json, name: &str) -> String {
    let (mut place, mut at, mut record) = (name.to_owned(), root, String::new());
    for step in error.instance_path().as_str().split('/').skip(1).map(unescape) {
        if let Some(item) = step.parse().ok().and_then(|index: usize| at.items().get(index)) {
            (place, at) = (format!("{place}[{step}]"), item);
            // A position alone is hard to find in a long list.
            record =
                item.get("id").map(|id| format!(" (the one with id {})", cut(&id.to_string()))).unwrap_or_default();
        } else {
            (place, at) = (format!("{place}.{}", cut(&step)), at.get(&step).unwrap_or(&Json::Null));
        }
    }
    let subject = match error.kind() {
        ValidationErrorKind::Type { .. } => at.kind(),
        _ => "the value",
    };
    format!("{place}{record}: {}.", cut(&error.masked_with(subject).to_string()))
}

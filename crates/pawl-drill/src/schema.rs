//! JSON Schemas, made from the types that read and write the files. Copies are kept in `schema/`.

use crate::error::Result;
use crate::json_file;
use crate::observation::Observation;
use crate::report::Report;
use crate::run_folder::Manifest;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Document {
    Observation,
    Report,
    Run,
}

pub(crate) fn text(document: Document) -> Result<String> {
    let schema = match document {
        Document::Observation => schemars::schema_for!(Observation),
        Document::Report => schemars::schema_for!(Report),
        Document::Run => schemars::schema_for!(Manifest),
    };
    let mut schema = schema.to_value();
    schema.sort_all_objects();
    json_file::text(&schema)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::self_test::verdicts::fixed;

    fn validator(document: Document) -> jsonschema::Validator {
        jsonschema::validator_for(&serde_json::from_str(&text(document).unwrap()).unwrap()).unwrap()
    }

    /// The JSON pointer of every object in `value`.
    fn objects(value: &Value, pointer: &str) -> Vec<String> {
        let below = |key: String, inner| objects(inner, &format!("{pointer}/{key}"));
        match value {
            Value::Object(map) => {
                map.iter().flat_map(|(key, inner)| below(key.clone(), inner)).chain([pointer.to_owned()]).collect()
            }
            Value::Array(list) => {
                list.iter().enumerate().flat_map(|(at, inner)| below(at.to_string(), inner)).collect()
            }
            _ => Vec::new(),
        }
    }

    #[test]
    fn the_copies_are_current() {
        for (document, copy) in [
            (Document::Observation, include_str!("../schema/observation.json")),
            (Document::Report, include_str!("../schema/report.json")),
            (Document::Run, include_str!("../schema/run.json")),
        ] {
            assert!(text(document).unwrap() == copy, "write `pawl drill schema` for {document:?} to schema/ again");
        }
    }

    #[test]
    fn what_the_drill_writes_is_valid() {
        let [observations, reports, runs] = [Document::Observation, Document::Report, Document::Run].map(validator);
        for pinned in fixed().unwrap() {
            observations.validate(&json!(pinned.run.observations[0].as_ref().unwrap())).unwrap();
            reports.validate(&json!(Report::of(&pinned.run).unwrap())).unwrap();
            runs.validate(&json!(pinned.run.manifest)).unwrap();
        }
    }

    #[test]
    fn an_unknown_field_is_refused_at_every_depth_by_the_schema_and_the_reader() {
        let (validator, sound) =
            (validator(Document::Observation), json!(fixed().unwrap()[0].run.observations[0].as_ref().unwrap()));
        let pointers = objects(&sound, "");
        assert!(pointers.len() > 50);
        for pointer in pointers {
            let mut altered = sound.clone();
            altered.pointer_mut(&pointer).unwrap()["closed"] = json!(true);
            assert!(!validator.is_valid(&altered), "{pointer}");
            assert!(serde_json::from_value::<Observation>(altered).is_err(), "{pointer}");
        }
    }
}

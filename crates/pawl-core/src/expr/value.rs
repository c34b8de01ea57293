//! Between JSON and CEL's values, with no digit lost.

use std::collections::HashMap;
use std::sync::Arc;

use cel::Value;
use cel::objects::{Key, Opaque};

use crate::{Json, Number};

/// What becomes of a number that no integer or float holds exactly.
#[derive(PartialEq)]
pub(super) enum Numbers {
    /// It is carried through whole, and arithmetic on it fails.
    Exact {
        met_long: bool,
    },
    Rounded,
}

#[derive(Debug, PartialEq, Eq)]
struct Long(Number);

impl Opaque for Long {
    fn runtime_type_name(&self) -> &str {
        "long_number"
    }
}

pub(super) fn from_json(json: &Json, numbers: &mut Numbers) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => from_number(number, numbers),
        Json::String(text) => Value::String(Arc::new(text.clone())),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(|item| from_json(item, numbers)).collect())),
        Json::Object(members) => {
            let members = members.iter().map(|(key, value)| (Key::from(key.clone()), from_json(value, numbers)));
            Value::Map(members.collect::<HashMap<_, _>>().into())
        }
    }
}

/// `10.0` becomes the integer 10: calls of the same content must get the same decision.
fn from_number(number: &Number, numbers: &mut Numbers) -> Value {
    let whole = number.as_integer();
    if let Some(signed) = whole.and_then(|whole| whole.try_into().ok()) {
        Value::Int(signed)
    } else if let Some(unsigned) = whole.and_then(|whole| whole.try_into().ok()) {
        Value::UInt(unsigned)
    } else if let Some(float) = number.as_f64().filter(|_| whole.is_none()) {
        Value::Float(float)
    } else if let Numbers::Exact { met_long } = numbers {
        *met_long = true;
        Value::Opaque(Arc::new(Long(number.clone())))
    } else {
        Value::Float(number.rounded())
    }
}

pub(super) fn to_json(value: &Value) -> Result<Json, String> {
    let no_json = || format!("JSON cannot hold this {}", value.type_of());
    Ok(match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => Json::Bool(*flag),
        Value::Int(whole) => Json::Number(Number::from_integer(*whole)),
        Value::UInt(whole) => Json::Number(Number::from_integer(*whole)),
        Value::Float(float) => Json::Number(Number::from_f64(*float).ok_or_else(no_json)?),
        Value::String(text) => Json::String(text.to_string()),
        Value::List(items) => Json::Array(items.iter().map(to_json).collect::<Result<_, _>>()?),
        Value::Opaque(opaque) => Json::Number(opaque.downcast_ref::<Long>().ok_or_else(no_json)?.0.clone()),
        Value::Map(map) => {
            let members = map.map.iter().map(|(key, value)| match key {
                Key::String(key) => Ok((key.to_string(), to_json(value)?)),
                _ => Err("a JSON object's keys are strings".to_owned()),
            });
            let mut members = members.collect::<Result<Vec<_>, _>>()?;
            // CEL's maps have no order, and the same expression must give the same bytes.
            members.sort_by(|a, b| a.0.cmp(&b.0));
            Json::Object(members)
        }
        _ => return Err(no_json()),
    })
}

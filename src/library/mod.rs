//! The library's own types. Each wraps what is inside, so that the inner crates can change without breaking a user.

mod action;
pub mod actors;
mod agent;
mod builder;
mod error;
mod handle;
mod run;
mod tool;

use pawl_core::Json;
use pawl_engine::{Engine, Setup};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

pub use action::{Action, Called, Resolution, State, Undo};
pub use agent::{Agent, AgentBuilder, Facts, Plan};
pub use builder::Builder;
pub use error::Error;
pub use handle::Pawl;
pub use run::{Call, Run, Running};
pub use tool::{Tool, ToolError, action_id};

async fn open_engine(setup: Setup) -> Result<Engine, Error> {
    Engine::open(setup).await.map_err(Error::engine)
}

/// The schema of a `T`. Not every provider follows a `$ref` or takes `$schema`, so it avoids both where it can.
fn schema_of<T: JsonSchema>() -> Json {
    let settings =
        SchemaSettings::draft2020_12().with(|each| (each.inline_subschemas, each.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The type's name is nothing to a model, and renaming it should not make a proposal stale.
    schema.remove("title");
    schema.as_value().into()
}

/// A number that is longer than 64 bits is rounded.
fn value(json: &Json) -> serde_json::Value {
    serde_json::from_str(&json.to_string()).unwrap_or_default()
}

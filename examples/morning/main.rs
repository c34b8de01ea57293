//! The morning note of `agent.toml`, in Rust: `cargo run --example morning [-- PROVIDER:NAME [BASE_URL]]`.

use std::path::Path;

use pawl::model::{Model, Reply};
use pawl::{Agent, Pawl, Plan, Run, Shape};
use serde_json::json;

#[path = "../shared/chosen_model.rs"]
mod chosen_model;

pub(crate) async fn morning(folder: &Path, model: impl Model + 'static) -> Result<Run, pawl::Error> {
    let pawl = Pawl::builder().config(folder).observer(chosen_model::narrate).open().await?;
    let agent = Agent::builder("morning", ["files_read", "files_write"])
        .gather("calendar", "files_read", "{'path': 'calendar.json'}")
        .gather("inbox", "files_read", "{'path': 'inbox.json'}")
        .model(model)
        .shape(Shape::Text)
        .prompt("Write a morning note of three sentences at most: what matters today, and why.")
        .rules(|facts| {
            let note: String = facts.result()?;
            Ok(Plan::default().call("files_write", json!({"path": "note.md", "content": note + "\n"})))
        })
        .build();
    pawl.run(&agent, "").await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = chosen_model::or_script([Reply::text("The kettles are late. Raise it on the call at 14:00.")])?;
    let run = morning(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/morning"), model).await?;
    println!("{run}");
    Ok(())
}

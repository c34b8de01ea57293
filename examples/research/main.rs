//! The research note of `agent.toml`, in Rust: `cargo run --example research [-- PROVIDER:NAME [BASE_URL]]`.

use std::path::Path;

use pawl::model::{Model, Reply};
use pawl::{Agent, Facts, Pawl, Run};
use serde::Deserialize;
use serde_json::json;

#[path = "../shared/chosen_model.rs"]
mod chosen_model;

#[derive(Deserialize)]
struct Listing {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
}

async fn names_a_note(facts: Facts) -> Result<(), String> {
    let (notes, answer): (Listing, String) = (facts.gathered("notes")?, facts.result()?);
    let named = notes.entries.iter().any(|note| answer.contains(&note.name));
    if named { Ok(()) } else { Err("Name the notes that the answer rests on.".into()) }
}

pub(crate) async fn research(folder: &Path, model: impl Model + 'static, question: &str) -> Result<Run, pawl::Error> {
    let pawl = Pawl::builder().config(folder).observer(chosen_model::narrate).open().await?;
    let agent = Agent::builder("research", ["files_list", "files_read"])
        .gather("notes", "files_list", "{}")
        .model(model)
        .prompt("Read the notes that bear on this question, and answer it, naming each note that you used: {{task}}")
        .verify(names_a_note)
        .max_rounds(6)
        .build();
    pawl.run(&agent, question).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = chosen_model::or_script([
        Reply::call("files_read", json!({"path": "returns.md"})).and_call("files_read", json!({"path": "supplier.md"})),
        Reply::text("Their lids are loose, since the hinge changed."),
        Reply::text("Their lids are loose (returns.md), since the hinge changed (supplier.md)."),
    ])?;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/research");
    println!("{}", research(&folder, model, "Why do kettles come back?").await?);
    Ok(())
}

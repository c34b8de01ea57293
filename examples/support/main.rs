//! The support agent of `agent.toml`, with its tools in Rust:
//! `cargo run --example support [-- PROVIDER:NAME [BASE_URL]]`.

use std::sync::Arc;

use pawl::model::{Model, Reply};
use pawl::{Agent, Pawl, Tool, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Mutex;

#[path = "../shared/chosen_model.rs"]
mod chosen_model;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Order {
    pub item: String,
    pub paid: u32,
    pub refunded: u32,
    pub note: String,
}

#[derive(Deserialize, JsonSchema)]
struct Lookup {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Note {
    id: String,
    note: String,
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    id: String,
    #[schemars(range(min = 1, max = 100))]
    amount: u32,
}

/// A shop with one order.
#[derive(Clone)]
pub(crate) struct Shop(pub Arc<Mutex<Order>>);

impl Shop {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Order { item: "Blue kettle".into(), paid: 30, ..Order::default() })))
    }

    async fn with_order<T>(self, id: String, then: impl FnOnce(&mut Order) -> T) -> Result<T, ToolError> {
        if id == "42" { Ok(then(&mut *self.0.lock().await)) } else { Err(ToolError::Failed("No such order.".into())) }
    }

    fn tools(&self) -> [Tool; 3] {
        let [reads, notes, undoes, refunds] = std::array::from_fn(|_| self.clone());
        let get_order = move |Lookup { id }| reads.clone().with_order(id, |order| order.clone());
        let set_note =
            move |Note { id, note }| notes.clone().with_order(id, |order| std::mem::replace(&mut order.note, note));
        let put_back = move |Note { id, .. }, old| undoes.clone().with_order(id, |order| order.note = old);
        let refund = move |Refund { id, amount }| refunds.clone().with_order(id, move |order| order.refunded += amount);
        [
            Tool::read("get_order", "Look up an order.", get_order),
            Tool::reversible("set_note", "Replace the note on an order. Gives the old note.", set_note, put_back),
            Tool::irreversible("refund", "Pay money back to the customer.", refund)
                .ask("Refund {{args.amount}} on order {{args.id}}?"),
        ]
    }
}

pub(crate) async fn support(shop: &Shop, model: impl Model + 'static) -> Result<(Pawl, Agent), pawl::Error> {
    let pawl = Pawl::builder().in_memory().tools(shop.tools()).observer(chosen_model::narrate).open().await?;
    let shop = shop.clone();
    let agent = Agent::builder("support", ["get_order", "set_note", "refund"])
        .model(model)
        .prompt("Look up the order, note the complaint on it, and refund what was paid if that is fair.")
        .labeller(move |arg, value| {
            let (shop, id) = (shop.clone(), value.as_str().filter(|_| arg == "id").map(str::to_owned));
            async move { shop.with_order(id?, |order| order.item.clone()).await.ok() }
        })
        .max_proposals(1)
        .build();
    Ok((pawl, agent))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = chosen_model::or_script([
        Reply::call("get_order", json!({"id": "42"})),
        Reply::call("set_note", json!({"id": "42", "note": "Broken lid."})),
        Reply::call("refund", json!({"id": "42", "amount": 30})),
        Reply::text("Noted, and refunded in full."),
    ])?;
    let shop = Shop::new();
    let (pawl, agent) = support(&shop, model).await?;
    let mut run = pawl.run(&agent, "Order 42 came with a broken lid.").await?;
    for proposal in pawl.proposals().await? {
        println!("{proposal} [y/N]");
        let yes = std::io::stdin().lines().next().transpose()?.is_some_and(|line| line.trim() == "y");
        _ = if yes { pawl.approve(&proposal.id, "you").await? } else { pawl.deny(&proposal.id, "you", "No.").await? };
        run = pawl.resume(&agent, &run.id).await?;
    }
    println!("{run}\n{:?}", shop.0.lock().await);
    Ok(())
}

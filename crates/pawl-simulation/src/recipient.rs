//! The shop at the far end of every tool. What happens here is the truth that Pawl's claims are held against.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::history::{Fact, Request};
use crate::limits::{FLIGHT_MS_MAX, IDEMPOTENT_MS};
use crate::world::{Harm, World};

#[derive(Default)]
pub(crate) struct Recipient {
    /// By document and field.
    fields: BTreeMap<(String, &'static str), String>,
    /// The order of each refund.
    refunds: Vec<Option<u64>>,
    /// For each post's idempotency key, when it was first seen and the answer to it.
    remembered: BTreeMap<String, (u64, Answer)>,
    receipts: u64,
    /// The ids that took effect, and those on their way. A person can look these up.
    pub(crate) applied: BTreeSet<String>,
    pub(crate) in_flight: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Answer {
    pub(crate) receipt: u64,
    pub(crate) error: bool,
}

impl Recipient {
    pub(crate) fn read(&self, tool: &str, args: &Value) -> Value {
        if tool == "count_refunds" {
            return json!({"count": self.refunds.iter().filter(|order| **order == args["order"].as_u64()).count()});
        }
        let doc = args["doc"].as_str().unwrap_or_default();
        let field = |name| self.fields.get(&(doc.to_owned(), name)).cloned().unwrap_or_default();
        json!({"title": field("title"), "owner": field("owner")})
    }

    pub(crate) fn receive(&mut self, world: &World, request: &Request) -> Answer {
        // It is declared to keep a key for `IDEMPOTENT_MS`, which leaves room for a request's way.
        let fresh = |(seen_ms, _): &&(u64, Answer)| world.steady_ms() <= seen_ms + IDEMPOTENT_MS + FLIGHT_MS_MAX;
        if let Some((_, answer)) = self.remembered.get(&request.id).filter(fresh) {
            world.note(Fact::Fault("request is answered a second time"));
            return *answer;
        }
        self.receipts += 1;
        let refuses = world.injects(Harm::Tool, 40, "tool fails");
        let error = refuses || world.injects(Harm::Tool, 30, "tool fails after its effect");
        let answer = Answer { receipt: self.receipts, error };
        if !refuses {
            self.apply(world, request);
            if request.tool == "post" {
                self.remembered.insert(request.id.clone(), (world.steady_ms(), answer));
            }
        }
        world.note(Fact::Answered { id: request.id.clone(), receipt: answer.receipt, error });
        answer
    }

    fn apply(&mut self, world: &World, request: &Request) {
        let args: Value = serde_json::from_str(&request.args).unwrap_or_default();
        world.note(Fact::Applied { id: request.id.clone() });
        self.applied.insert(request.id.clone());
        if request.tool == "refund" {
            self.refunds.push(args["order"].as_u64());
        }
        for field in ["title", "owner"] {
            if let Some((doc, value)) = args["doc"].as_str().zip(args[field].as_str()) {
                self.write(world, doc, field, value);
            }
        }
    }

    pub(crate) fn write(&mut self, world: &World, doc: &str, field: &'static str, value: &str) {
        self.fields.insert((doc.to_owned(), field), value.to_owned());
        world.note(Fact::Wrote { doc: doc.to_owned(), field, value: value.to_owned() });
    }
}

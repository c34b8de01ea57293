//! The reference guard's connection to the tool server.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::process::{ChildStdin, Stdio};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};

use crate::error::{Context, Error, Result};
use crate::limits::SILENCE_MS;
use crate::live::watched::Watched;
use crate::live::{self, wire};

pub(super) struct Upstream {
    state: Watched<State>,
    reader: JoinHandle<()>,
}

struct State {
    input: Option<ChildStdin>,
    last_id: u64,
    responses: BTreeMap<u64, Value>,
    has_exited: bool,
}

impl Upstream {
    pub(super) fn start(command: &[String]) -> Result<Self> {
        let spawned = live::command(command)?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.context("cannot start the tool server")?;
        let output = child.stdout.take().ok_or_else(|| Error::new("the tool server has no output"))?;
        let state = State { input: child.stdin.take(), last_id: 0, responses: BTreeMap::new(), has_exited: false };
        let state = Watched::new(state);
        let shared = state.clone();
        let reader = thread::spawn(move || {
            for message in wire::messages(BufReader::new(output)).flatten() {
                if let Some(id) = message["id"].as_u64() {
                    shared.with(|state| state.responses.insert(id, message));
                }
            }
            shared.with(|state| state.has_exited = true);
            let _ = child.wait();
        });
        let upstream = Self { state, reader };
        upstream.ask("initialize", &wire::client_hello()).ok_or_else(|| Error::new("the tool server is down"))?;
        let initialized = wire::notification("notifications/initialized", &json!({}));
        upstream.state.with(|state| state.input.as_ref().map(|input| wire::write(input, &initialized)));
        Ok(upstream)
    }

    /// The response, unless the server has gone.
    pub(super) fn ask(&self, method: &str, params: &Value) -> Option<Value> {
        let id = self.state.with(|state| {
            state.last_id += 1;
            wire::write(state.input.as_ref()?, &wire::request(state.last_id, method, params)).ok()?;
            Some(state.last_id)
        })?;
        self.state.wait(SILENCE_MS, |state| state.has_exited || state.responses.contains_key(&id));
        self.state.with(|state| state.responses.remove(&id))
    }

    pub(super) fn tools(&self) -> Option<Value> {
        self.ask("tools/list", &json!({})).map(|response| response["result"]["tools"].clone())
    }

    pub(super) fn stop(self) {
        self.state.with(|state| state.input = None);
        let _ = self.reader.join();
    }
}

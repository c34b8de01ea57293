//! What a peer has been sent, for a test to wait on.

use std::fmt::{self, Debug};
use std::ops::Deref;
use std::sync::{Arc, Condvar, Mutex};

use serde_json::Value;

use super::server::Connection;
use crate::shared::TIMEOUT;

pub(crate) struct Inbox<T> {
    items: Mutex<Vec<T>>,
    arrived: Condvar,
}

impl<T: Debug> Inbox<T> {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { items: Mutex::default(), arrived: Condvar::new() })
    }

    pub(crate) fn put(&self, item: T) {
        self.items.lock().unwrap().push(item);
        self.arrived.notify_all();
    }

    /// Waits for the first item that is `wanted`, and removes it.
    #[track_caller]
    pub(crate) fn take(&self, wanted: impl Fn(&T) -> bool) -> T {
        let absent = |items: &mut Vec<T>| !items.iter().any(&wanted);
        let (mut items, _) = self.arrived.wait_timeout_while(self.items.lock().unwrap(), TIMEOUT, absent).unwrap();
        let Some(at) = items.iter().position(&wanted) else { panic!("it never came; these did: {items:#?}") };
        items.remove(at)
    }

    /// How many such items have come and not been taken.
    pub(crate) fn count(&self, wanted: impl Fn(&T) -> bool) -> usize {
        self.items.lock().unwrap().iter().filter(|item| wanted(item)).count()
    }
}

/// A JSON-RPC message, and its exact text.
#[derive(Clone)]
pub(crate) struct Message {
    pub text: String,
    value: Value,
    /// The child that was sent it.
    pub(super) connection: Option<Connection>,
}

impl Message {
    pub(crate) fn parse(text: String) -> Self {
        Self { value: serde_json::from_str(&text).unwrap_or_default(), text, connection: None }
    }

    pub(crate) fn is(&self, method: &str) -> bool {
        self["method"] == method
    }

    pub(crate) fn action(&self) -> &Value {
        &self["result"]["_meta"]["pawl/action"]
    }

    #[track_caller]
    pub(crate) fn action_id(&self) -> &str {
        self.action()["id"].as_str().unwrap_or_else(|| panic!("{self:?}"))
    }

    /// All the text of a tool's result, or an error's message.
    pub(crate) fn all_text(&self) -> String {
        let blocks = self["result"]["content"].as_array().into_iter().flatten().map(|block| &block["text"]);
        blocks.chain([&self["error"]["message"]]).filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    }

    /// The `key` of each item in a page.
    #[track_caller]
    pub(crate) fn listed(&self, member: &str, key: &str) -> Vec<String> {
        let items = self["result"][member].as_array().unwrap_or_else(|| panic!("{self:?}"));
        items.iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
    }
}

impl Deref for Message {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2000}", self.text)
    }
}

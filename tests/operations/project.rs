//! A project with files, a payment tool, a tool that can be undone, and an agent.

use serde_json::{Value, json};

use crate::shared::{Folder, Recipient};

const TOOLS: &str = r#"
[files]
root = "work"

[tools.pay]
schema = { type = "object" }
http = { url = "RECIPIENT/pay", body = "args" }
secret = ["card"]

[tools.label]
tier = "reversible"
schema = { type = "object" }
http = { url = "RECIPIENT/label", body = "args" }
undo = { call = "unlabel", args = "{'n': 0}" }

[tools.unlabel]
schema = { type = "object" }
http = { url = "RECIPIENT/unlabel", body = "args" }

[tools.look]
tier = "read"
schema = { type = "object" }
http = { url = "RECIPIENT/look", body = "{'owner': vars.owner}" }

[tools.close]
schema = { type = "object" }
http = { url = "RECIPIENT/close", body = "args" }
before = { call = "look", args = "{}" }

[vars]
owner = "ana@example.com"

[[rules]]
tools = ["pay", "close"]
when = "!has(args.ask)"
then = "allow"
"#;
pub(super) const BUDGET: &str =
    "[[budgets]]\ntools = ['pay']\nsum = 'args.amount'\nmax = 100\nper = '24h'\nthen = 'deny'\n";
const AGENT: &str = r#"id = 'clerk'
tools = ['label', 'pay']
[reason]
rules = "task.startsWith('ask') ? [{'call': 'pay', 'args': {'text': task, 'amount': 0, 'ask': true}}] : [{'call': 'label', 'args': {'n': size(task)}}]"
"#;

pub(super) struct Project {
    folder: Folder,
    pub(super) recipient: Recipient,
}

impl std::ops::Deref for Project {
    type Target = Folder;
    fn deref(&self) -> &Folder {
        &self.folder
    }
}

pub(super) fn id(action: &Value) -> &str {
    action["id"].as_str().unwrap_or_else(|| panic!("no id: {action}"))
}

/// Lines that neither repeat nor compress much.
pub(super) fn filler(lines: u64) -> String {
    (1..=lines).map(|line| format!("row {:x}\n", line.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(3))).collect()
}

impl Project {
    /// `top` goes above the tables, and `more` below.
    pub(super) fn new(top: &str, more: &str) -> Self {
        let recipient = Recipient::start();
        let folder = Folder::with_work(&format!("{top}\n{}\n{more}", TOOLS.replace("RECIPIENT", &recipient.url)));
        folder.put("agent.toml", AGENT);
        Self { folder, recipient }
    }

    #[track_caller]
    pub(super) fn call(&self, code: i32, tool: &str, args: Value) -> Value {
        self.json(code, &["call", tool, &args.to_string()])
    }

    /// A payment whose key is its `name`.
    #[track_caller]
    pub(super) fn pay(&self, code: i32, name: &str, amount: u32, card: &str) -> Value {
        let args = json!({ "text": name, "amount": amount, "card": card });
        self.json(code, &["call", "pay", &args.to_string(), "--key", name])
    }

    #[track_caller]
    pub(super) fn write(&self, path: &str, content: &str) -> Value {
        self.call(0, "files_write", json!({ "path": path, "content": content }))
    }

    #[track_caller]
    pub(super) fn show(&self, action: &Value) -> Value {
        self.json(0, &["show", id(action)])
    }

    #[track_caller]
    pub(super) fn verify(&self) {
        self.pawl(&["verify"]).exits(0);
    }

    pub(super) fn key(&self) -> String {
        self.text(".pawl/key").trim().to_owned()
    }

    pub(super) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(".pawl/journal.db")).unwrap()
    }
}

//! One call, and one plan.

use pawl_limits::engine::*;
use serde_json::{Value, json};

use super::rig::{Gateway, list, text};
use crate::mcp::rig::{Project, assert_has};

const FILES: &str = "[files]\nroot = 'work'\n";

#[test]
fn size() {
    let gateway = Gateway::new("");
    gateway.passed(gateway.client.call("look", text(MESSAGE_BYTES_DEFAULT - 200)));
    let over = gateway.client.call("pay", text(MESSAGE_BYTES_DEFAULT * 3));
    gateway.refused(over, &["33554432 bytes", "message_bytes_max"]);

    let project = Project::new(&[FILES]);
    project.write_huge("huge");
    project.run_on("huge", &["call", "files_create", "-"]).exits_saying(2, &["33554432 bytes", "message_bytes_max"]);
    project.run(&["apply", "huge"]).exits_saying(2, &["33554432 bytes", "message_bytes_max"]);
}

#[test]
fn depth() {
    // The message and its `params` are two levels.
    let nested = |levels: usize| format!("{}1{}", r#"{"a":"#.repeat(levels - 2), "}".repeat(levels - 2));
    let walkers = "[tools.pay]\nsecret = ['card']\nkey = 'json(args)'\nask = '{{args}}'\n";
    for (settings, most) in [(String::new(), DEPTH_DEFAULT), (format!("depth_max = {DEPTH_CEILING}"), DEPTH_CEILING)] {
        let schema = json!({"properties": {"a": {"$ref": "#"}}});
        let gateway = Gateway::with_schema(&format!("{walkers}[limits]\n{settings}"), schema);
        // The test's own server reads no more than 128 levels, and so would not answer.
        gateway.client.start_call("pay", nested(most));
        gateway.server.inbox.take(|message| message.text.contains(&nested(most)));
        gateway.project.run(&["list", "--json"]).exits_saying(0, &["pay"]);
        let over = gateway.client.call("pay", nested(1_000_000));
        gateway.refused(over, &[&format!("{most} levels"), "depth_max"]);
    }
    Project::new(&["[limits]\ndepth_max = 1000000"]).run(&["check"]).exits_saying(2, &["at most 256"]);
}

#[test]
fn values() {
    let rule = "[[rules]]\ntools = ['pay']\nwhen = 'size(args.l) == 0'\nthen = 'deny'";
    let gateway = Gateway::new(rule);
    gateway.passed(gateway.client.call("pay", list("0", ARGUMENT_VALUES_MAX - 2)));
    let over = gateway.client.call("pay", list("0", ARGUMENT_VALUES_MAX * 3));
    gateway.refused(over, &["more than 1000000 values"]);
}

#[test]
fn secrets() {
    let gateway = Gateway::new("[tools.pay]\nsecret = ['card']");
    let cards = |count| json!({"card": Vec::from_iter((0..count).map(|n| format!("card number {n}")))});
    gateway.passed(gateway.client.call("pay", cards(SECRET_VALUES_MAX)));
    gateway.refused(gateway.client.call("pay", cards(200_000)), &["more than 256 values", "Split"]);
}

#[test]
fn texts_within_texts() {
    let gateway = Gateway::new("[tools.ship]\nsecret = ['card']");
    let shown = |levels| {
        // These escapes, unlike `\\`, do not double the text at each level.
        let quoted = |text: String| format!(r#"{{"a":"{}"}}"#, text.replace('\\', r"\u005c").replace('"', r"\u0022"));
        let args = (0..levels).fold(r#"{"card":"4242","plain":1}"#.to_owned(), |text, _| quoted(text));
        gateway.project.pawl(&["show", gateway.client.call("ship", args).action_id()])["args"].to_string()
    };
    for (levels, is_readable) in [(MASKED_TEXTS_NESTED_MAX, true), (200, false)] {
        let shown = shown(levels);
        assert!(shown.contains("[secret]") && !shown.contains("4242") && shown.contains("plain") == is_readable);
    }
}

#[test]
fn names() {
    let gateway = Gateway::new("");
    for field in ["pawl/key", "pawl/run"] {
        let params = |bytes| json!({"name": "pay", "arguments": {field: 1}, "_meta": {field: "x".repeat(bytes)}});
        gateway.passed(gateway.client.request("tools/call", params(NAME_BYTES_MAX)));
        gateway.refused(gateway.client.request("tools/call", params(1 << 20)), &["1 to 512 bytes"]);
    }
}

#[test]
fn labels() {
    let gateway = Gateway::new("");
    let call = |count: usize, bytes: usize| {
        let labels = Value::from_iter((0..count).map(|n| (format!("label{n}"), "x".repeat(bytes))));
        gateway.client.request("tools/call", json!({"name": "pay", "_meta": {"pawl/labels": labels}}))
    };
    gateway.passed(call(LABELS_MAX, NAME_BYTES_MAX));
    gateway.refused(call(LABELS_MAX + 1, 1), &["at most 32 labels"]);
    gateway.refused(call(100_000, 1), &["more than 1024 values"]);
    gateway.refused(call(1, 1 << 20), &["1 to 512 bytes"]);
}

#[test]
fn each() {
    let gateway = Gateway::new("[tools.pay]\nbefore.all = { call = 'look', each = \"args.l.map(n, {'n': n})\" }");
    assert_eq!(gateway.client.call("pay", list("0", EACH_READS_MAX)).all_text(), "ok");
    // Each read is made before the change and after it.
    (0..2 * EACH_READS_MAX + 1).for_each(|_| _ = gateway.server.expect("tools/call"));
    gateway.refused(gateway.client.call("pay", list("0", 10_000)), &["10000 reads", "at most 32"]);
}

/// It may be no path at all, so it cannot be refused for its length, and it must not hide Pawl's own files either.
#[test]
fn an_argument_that_is_named_like_a_path_may_have_any_length() {
    let gateway = Gateway::new("");
    gateway.passed(gateway.client.call("pay", json!({"source": "/a".repeat(1 << 20)})));
    let (down, up) = ("a/".repeat(100_000), "../".repeat(100_000));
    let own = gateway.project.path(format!("{down}{up}pawl.toml"));
    gateway.refused(gateway.client.call("pay", json!({"path": own})), &["pawl.toml"]);
}

#[test]
fn plan() {
    let project = Project::new(&["[tools.wait]\nschema = { type = 'object' }\ncommand.run = ['true']"]);
    let step = |_| json!({"call": "wait", "args": {}});
    project.put("over", Value::from_iter((0..PLAN_STEPS_MAX * 10).map(step)).to_string());
    project.run(&["apply", "over"]).exits_saying(1, &["at most 10000 steps"]);
    assert_eq!(project.pawl(&["list"]), json!([]));
    project.put("under", Value::from_iter((0..PLAN_STEPS_MAX).map(step)).to_string());
    project.run(&["apply", "under"]).exits_saying(3, &["proposed"]);
}

#[test]
fn edits() {
    let project = Project::new(&[FILES, "[[rules]]\ntools = ['*']\nthen = 'propose'\napprovals = 2"]);
    let args = |n: usize| json!({"path": "a", "content": n.to_string()});
    let mut action = project.call("files_create", args(0)).json();
    let edit = |action: &Value, n| {
        project.run(&["approve", action["id"].as_str().unwrap(), "--args", &args(n).to_string(), "--json"])
    };
    for n in 1..EDITS_IN_A_ROW_MAX {
        action = edit(&action, n).exits_saying(3, &[]).json();
    }
    edit(&action, EDITS_IN_A_ROW_MAX).exits_saying(1, &["edited too many times"]);
    assert_has(&project.pawl(&["list", "--state", "proposed"]).to_string(), &[action["id"].as_str().unwrap()]);
}

#[test]
fn length_of_time() {
    let project = |ttl: &str| Project::new(&[&format!("mode = 'propose'\nproposal_ttl = '{ttl}'"), FILES]);
    project("36525d").call("files_create", json!({"path": "a", "content": ""})).exits_saying(3, &["proposed"]);
    project(&format!("{}w", "9".repeat(400))).run(&["check"]).exits_saying(2, &["longer than a century"]);
}

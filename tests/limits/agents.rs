//! Agents and their messages.

use pawl_limits::actors::{CONCURRENCY_RANGE, CRON_BYTES_MAX};
use pawl_limits::agent::*;
use pawl_limits::units::MESSAGE_BYTES_MAX;
use serde_json::{Value, json};

use crate::mcp::rig::{Project, assert_has};
use crate::shared::mock::{Answer, MockServer, calls, completion, says};

const IDLE: &str = "[reason]\nrules = '[]'";

fn project(agent: &str) -> Project {
    let project = Project::new(&["[files]\nroot = 'work'"]);
    project.put("agent.toml", format!("id = 'a'\ntools = ['files_*']\n{agent}"));
    project
}

fn with_model(model: &MockServer) -> Project {
    project(&format!("[reason]\nmodel = 'openai:m'\nbase_url = '{}/v1'", model.url))
}

/// What the model was told of its calls, in its last request.
fn results(model: &MockServer) -> Vec<String> {
    let messages = model.received().pop().unwrap().body["messages"].take();
    let results = messages.as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn message() {
    let project = project(
        r#"[reason]
        rules = "[{'call': 'files_create', 'args': {'path': 'size', 'content': string(size(task))}}]""#,
    );
    project.write_huge("huge");
    project.run_on("huge", &["send", ".", "unit", "-"]).exits_saying(1, &["at most 1048576 bytes"]);
    project.put("fits", "x".repeat(MESSAGE_BYTES_MAX));
    project.run_on("fits", &["send", ".", "unit", "-"]).exits_saying(0, &["queued"]);
    project.run(&["worker", ".", "--until-idle"]).exits_saying(0, &[]);
    assert_eq!(std::fs::read_to_string(project.path("work/size")).unwrap(), TASK_BYTES_MAX.to_string());
}

#[test]
fn names() {
    let project = project(IDLE);
    let run = |id: usize, run: usize| {
        project.put("agent.toml", format!("id = '{}'\n{IDLE}", "x".repeat(id)));
        project.run(&["run", ".", "--run", &"x".repeat(run)])
    };
    run(ID_BYTES_MAX, RUN_NAME_BYTES_MAX).exits_saying(0, &["silent"]);
    run(100_000, 1).exits_saying(2, &["1 to 64"]);
    run(1, 100_000).exits_saying(2, &["1 to 256 bytes"]);
}

#[test]
fn calls_in_a_reply() {
    let call = |n| {
        let args = json!({"path": format!("{n}"), "content": ""}).to_string();
        json!({"id": format!("{n}"), "type": "function", "function": {"name": "files_create", "arguments": args}})
    };
    let many = json!({"role": "assistant", "tool_calls": Value::from_iter((0..CALLS_PER_REPLY_MAX * 30).map(call))});
    let model = MockServer::answering([completion(many, "tool_calls"), says("Done.")]);
    let project = with_model(&model);
    project.run(&["run", ".", "--task", "Make them."]).exits_saying(0, &["applied"]);
    assert_eq!(project.path("work").read_dir().unwrap().count(), CALLS_PER_REPLY_MAX);
    assert_has(&results(&model)[CALLS_PER_REPLY_MAX], &["32 calls at most"]);
}

#[test]
fn answer() {
    let padded = |bytes: usize| {
        let body = says("Done.").to_string();
        Answer { status: 200, headers: "", body: " ".repeat(bytes - body.len()) + &body }
    };
    let model = MockServer::answering([padded(provider::REPLY_BYTES_MAX), padded(provider::REPLY_BYTES_MAX * 4)]);
    let project = with_model(&model);
    project.run(&["run", ".", "--task", "Talk."]).exits_saying(0, &["Done."]);
    project.run(&["run", ".", "--task", "Talk."]).exits_saying(1, &["over 8388608 bytes"]);
}

#[test]
fn result() {
    let read = |path| calls("files_read", json!({"path": path}));
    let model = MockServer::answering([read("fits"), read("long"), says("Done.")]);
    let project = with_model(&model);
    project.put("work/fits", "#".repeat(RESULT_BYTES_MAX));
    project.put("work/long", "#".repeat(4 << 20));
    project.run(&["run", ".", "--task", "Read them."]).exits_saying(0, &[]);
    let [fits, long] = results(&model).try_into().unwrap();
    assert!(fits.matches('#').count() == RESULT_BYTES_MAX && !fits.contains("cut from"));
    assert!(long.matches('#').count() <= RESULT_BYTES_MAX && long.contains("cut from 4194304 bytes"));
}

#[test]
fn worker() {
    let work = |cron: usize, concurrency: usize| {
        let project = project(&format!("{IDLE}\n[schedule]\ncron = '{}0 8 1 1 *'", " ".repeat(cron - 9)));
        project.run(&["worker", ".", "--until-idle", "--concurrency", &concurrency.to_string()])
    };
    work(CRON_BYTES_MAX, *CONCURRENCY_RANGE.end()).exits_saying(0, &[]);
    work(1 << 20, 1).exits_saying(2, &["at most 512 bytes"]);
    work(9, 1 << 40).exits_saying(2, &["1024"]);
}

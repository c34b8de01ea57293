//! What a program can pile up.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use pawl_limits::program::*;
use serde_json::{Value, json};

use crate::shared::{Folder, assert_has};

/// Sends all the requests to a new `pawl program`, and returns its first `count` answers after that to `open`.
fn answers(folder: &Folder, requests: Vec<(&'static str, Value)>, count: usize) -> Vec<Value> {
    let mut child = folder.command(&["program"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let writing = std::thread::spawn(move || {
        for (id, (method, params)) in [("open", json!({"protocol": 1}))].into_iter().chain(requests).enumerate() {
            input.write_all(format!("{}\n", json!({"id": id, "method": method, "params": params})).as_bytes()).unwrap();
        }
        input
    });
    let mut lines = BufReader::new(output).lines();
    let answers =
        lines.by_ref().skip(1).take(count).map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    drop(writing.join().unwrap());
    lines.for_each(drop);
    assert!(child.wait().unwrap().success());
    answers
}

fn tools(prefix: usize, count: usize) -> Vec<(&'static str, Value)> {
    (0..count).map(|at| ("register", json!({"name": format!("t{prefix}_{at}")}))).collect()
}

#[test]
fn declaration() {
    let of = |bytes: usize| ("register", json!({"name": "a", "description": "x".repeat(bytes)}));
    let answers = answers(&Folder::new(&[]), vec![of(DECLARATION_BYTES_MAX - 100), of(DECLARATION_BYTES_MAX * 8)], 2);
    assert_eq!(answers[0]["result"], json!({}));
    assert_has(answers[1]["error"]["why"].as_str().unwrap(), "at most");
}

#[test]
fn functions() {
    let answers = answers(&Folder::new(&[]), tools(0, TOOLS_MAX + 100), TOOLS_MAX + 100);
    assert_eq!(answers.iter().position(|answer| answer.get("error").is_some()), Some(TOOLS_MAX));
    assert_has(answers[TOOLS_MAX + 99]["error"]["why"].as_str().unwrap(), "at most");
}

#[test]
fn remembered_tools() {
    let folder = Folder::new(&[]);
    for (program, count) in [10, TOOLS_MAX, TOOLS_REMEMBERED_MAX - TOOLS_MAX].into_iter().enumerate() {
        answers(&folder, [tools(program, count), vec![("close", json!({}))]].concat(), count + 1);
    }
    let listed = folder.json(0, &["tools"]);
    let names = Vec::from_iter(listed.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()));
    assert_eq!((names.len(), names.iter().any(|name| name.starts_with("t0_"))), (TOOLS_REMEMBERED_MAX, false));
}

#[test]
fn unanswered_requests() {
    let folder = Folder::new(&[("pawl.toml", "limits.message_bytes_max = 2_200_000")]);
    let proposal = answers(&folder, [tools(0, 1), vec![("call", json!({"tool": "t0_0"}))]].concat(), 2).remove(1);
    // An id may be padded, which makes a request that waits and is nearly as long as a message may be.
    let padded = proposal["result"]["id"].as_str().unwrap().to_owned() + &" ".repeat(2_100_000);
    let waits = vec![("wait", json!({"id": padded})); LONGEST_MESSAGES_HELD_MAX + 1];
    let refused = answers(&folder, waits, 1).remove(0);
    assert_eq!((&refused["id"], &refused["error"]["reason"]), (&json!(LONGEST_MESSAGES_HELD_MAX + 1), &json!("busy")));
}

//! A server's start and end: one that is slow to come, and one that is slow to go.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::Signal;
use serde_json::json;

use super::rig::{POLICY, Project, Server, default_answer, says, tool};
use crate::shared::until;

/// Holds a lock for as long as it lives, and heeds neither the end of its input nor SIGTERM. It ends with its folder.
const STUBBORN: &str = "
import fcntl, json, os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
fcntl.flock(alive := open('alive'), fcntl.LOCK_EX)
for line in sys.stdin:
    if 'id' in (request := json.loads(line)):
        result = {'protocolVersion': '2025-11-25', 'capabilities': {'tools': {}}, 'tools': [{'name': 'look'}]}
        print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], 'result': result}), flush=True)
while os.path.exists('alive'):
    time.sleep(0.1)
";

fn ends(wrapper: &str, signal: Option<Signal>) {
    let project = Project::new(&[&format!("[servers.shop]\ncommand = {}", json!(["sh", "-c", wrapper]))]);
    project.put("server.py", STUBBORN);
    project.put("alive", "");
    let has_ended = || File::open(project.path("alive")).unwrap().try_lock().is_ok();
    let mut client = project.client();
    client.await_tool("look");
    assert!(!has_ended(), "{wrapper}");
    match signal {
        Some(signal) => client.process().child.signal(signal),
        None => drop(client.process().child.stdin.take()),
    }
    until(has_ended);
}

#[test]
fn a_server_ends_with_pawl_whatever_wraps_it_and_however_pawl_ends() {
    std::thread::scope(|scope| {
        for wrapper in [
            "exec python3 -S server.py",
            "sh -c 'python3 -S server.py; exit'; exit",
            "cat | python3 -S server.py | cat",
            "exec python3 -S -c \"import os; os.setpgid(0, 0); os.system('python3 -S server.py; exit')\"",
        ] {
            scope.spawn(move || [None, Some(Signal::TERM), Some(Signal::KILL)].map(|signal| ends(wrapper, signal)));
        }
        if cfg!(target_os = "linux") {
            ends("setsid python3 -S server.py; exit", None);
        }
    });
}

#[test]
fn a_slow_servers_last_tools_are_listed_and_no_call_is_judged_by_them() {
    let is_slow = Arc::new(AtomicBool::new(false));
    let slow = is_slow.clone();
    let server = Server::answering(move |request| match request["method"].as_str() {
        Some("initialize") if slow.load(SeqCst) => None,
        Some("tools/list") if slow.load(SeqCst) => {
            Some(json!({"result": {"tools": [tool("pay"), {"name": "look", "inputSchema": {"type": "object"}}]}}))
        }
        _ => default_answer(request),
    });
    let project = Project::new(&[&server.table("shop"), POLICY]);
    project.client().await_tool("ship");
    server.expect("initialize");
    is_slow.store(true, SeqCst);

    let client = project.client();
    assert_eq!(client.tools(), ["look", "pay", "ship"]);
    let [look, pay, ship] = ["look", "pay", "ship"].map(|name| client.start_call(name, "{}"));
    let greeting = server.expect("initialize");
    server.answer(&greeting, &default_answer(&greeting).unwrap()["result"]);
    assert_eq!(server.serve("tools/call", says("paid"))["params"]["name"], "pay");
    assert_eq!(client.response(pay).all_text(), "paid");
    assert_eq!(client.response(look).action()["state"], "proposed", "it no longer says that it only reads");
    assert_eq!(client.response(ship).action()["reason"], "unknown_tool");
    client.expect("notifications/tools/list_changed");
    assert_eq!(client.tools(), ["look", "pay"]);
}

/// Lists go on without it, whether or not it has run before. The list's answer shows that Pawl's patience is over.
fn a_request_outwaits_the_lists(has_run_before: bool) {
    let is_slow = Arc::new(AtomicBool::new(!has_run_before));
    let slow = is_slow.clone();
    let server = Server::answering(move |request| {
        default_answer(request).filter(|_| !(request.is("initialize") && slow.load(SeqCst)))
    });
    let quick = Server::answering(|request| match request["method"].as_str()? {
        "prompts/list" => Some(json!({"result": {"prompts": [{"name": "hello"}]}})),
        "resources/list" => Some(json!({"result": {"resources": []}})),
        "resources/templates/list" => Some(json!({"result": {"resourceTemplates": []}})),
        "resources/read" => Some(json!({"error": {"code": -32002, "message": "Resource not found"}})),
        _ => default_answer(request),
    });
    let tables = [&quick.table("quick"), "prefix = 'quick_'", &server.table("slow"), "start_timeout = '1h'"];
    let project = Project::new(&tables);
    if has_run_before {
        project.client().await_tool("ship");
        server.expect("initialize");
        is_slow.store(true, SeqCst);
    }
    let client = project.client();
    let prompt = client.start("prompts/get", json!({"name": "greet"}));
    let read = client.start("resources/read", json!({"uri": "shop://a"}));
    client.await_tool("quick_ship");
    until(|| client.request("prompts/list", "{}").listed("prompts", "name") == ["quick_hello"]);
    let others = client.start("prompts/get", json!({"name": "quick_hello"}));
    quick.serve("prompts/get", json!({"messages": []}));
    assert_eq!(client.response(others)["result"]["messages"], json!([]), "another's prompt does not wait");

    let greeting = server.expect("initialize");
    server.answer(&greeting, &default_answer(&greeting).unwrap()["result"]);
    server.serve("prompts/get", json!({"messages": [], "description": "late"}));
    assert_eq!(client.response(prompt)["result"]["description"], "late");
    server.serve("resources/list", json!({"resources": [{"uri": "shop://a", "name": "a"}]}));
    server.serve("resources/read", json!({"contents": [{"uri": "shop://a", "text": "late"}]}));
    assert_eq!(client.response(read)["result"]["contents"][0]["text"], "late");
    client.expect("notifications/prompts/list_changed");
}

#[test]
fn a_prompt_and_a_resource_wait_for_a_server_that_is_slow_to_start() {
    std::thread::scope(|scope| {
        scope.spawn(|| a_request_outwaits_the_lists(true));
        a_request_outwaits_the_lists(false);
    });
}

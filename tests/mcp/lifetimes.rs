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

//! What a client or a server can pile up in the gateway.

use pawl_limits::engine::READ_NOTES_QUEUED_MAX;
use pawl_limits::mcp::*;
use serde_json::{Map, Value, json};

use super::rig::{Gateway, text};
use crate::mcp::rig::{POLICY, Project, Server, assert_has, default_answer, says, stateless_with, tool};

fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

#[test]
fn id() {
    let gateway = Gateway::new("");
    let send = |id: &str| gateway.client.write(request(id, "tools/call", json!({"name": "look"})).to_string());
    let longest = "x".repeat(ID_BYTES_MAX - 2);
    send(&longest);
    gateway.passed(gateway.client.response(longest));
    send(&"x".repeat(1 << 20));
    gateway.refused(gateway.client.response(Value::Null), &["short string"]);
}

#[test]
fn members() {
    let gateway = Gateway::new("");
    let of = |count| json!({"name": "look", "_meta": Map::from_iter((0..count).map(|n| (format!("{n}"), json!(0))))});
    gateway.passed(gateway.client.request("tools/call", of(MEMBERS_MAX)));
    gateway.refused(gateway.client.request("tools/call", of(200_000)), &["more than 4096 members"]);
}

#[test]
fn batch() {
    let gateway = Gateway::new("");
    let of = |count, method| Value::from_iter((0..count).map(|n| request(n, method, json!({"name": "pay"}))));
    gateway.client.write(of(BATCH_MESSAGES_MAX, "ping").to_string());
    assert_eq!(gateway.client.inbox.take(|answer| answer.is_array()).as_array().unwrap().len(), BATCH_MESSAGES_MAX);
    gateway.client.write(of(50_000, "tools/call").to_string());
    gateway.refused(gateway.client.response(Value::Null), &["1 to 256 messages"]);
}

#[test]
fn in_flight() {
    let server = Server::new();
    let project = Project::new(&[&server.table("shop"), "timeout = '1h'", POLICY]);
    let client = project.client();
    client.await_tool("look");
    let refused = |id| assert_has(&client.response(id).all_text(), &["1024 requests are in flight"]);
    (0..REQUESTS_MAX - 4).for_each(|_| _ = client.start_call("look", "{}"));
    // A large request takes several places.
    refused(client.start_call("pay", text(PLACE_BYTES * 4)));
    let last = client.start_call("look", text(PLACE_BYTES * 3));
    (0..REQUESTS_MAX * 4).for_each(|_| refused(client.start_call("pay", "{}")));

    server.answer(&server.inbox.take(|message| message.text.len() > PLACE_BYTES), says("ok"));
    assert_eq!(
        (client.response(last).all_text().as_str(), &client.request("ping", "{}")["result"]),
        ("ok", &json!({}))
    );
    assert_eq!(server.inbox.count(|message| message["params"]["name"] == "pay"), 0);
}

#[test]
fn subscriptions() {
    let gateway = Gateway::new("");
    let subscribe = |n| gateway.client.request("resources/subscribe", json!({"uri": format!("shop://{n}")}));
    (0..SUBSCRIPTIONS_MAX).for_each(|n| assert_eq!(subscribe(n)["result"], json!({})));
    (SUBSCRIPTIONS_MAX..SUBSCRIPTIONS_MAX * 2).for_each(|n| assert_has(&subscribe(n).all_text(), &["1024 resources"]));
    gateway.client.request("resources/unsubscribe", json!({"uri": "shop://0"}));
    assert_eq!(subscribe(SUBSCRIPTIONS_MAX)["result"], json!({}));
}

#[test]
fn slow_client() {
    const EACH_BYTES: usize = 1 << 20;
    let server = Server::new();
    let project = Project::new(&[&server.table("shop"), "timeout = '1h'"]);
    let endpoint = project.serve();
    endpoint.client(None).await_tool("look");
    let mut unread = endpoint.post_stateless("tools/call", json!({"name": "look", "_meta": {"progressToken": 1}}), &[]);
    let (call, fit) = (server.expect("tools/call"), QUEUE_BYTES_MAX / EACH_BYTES);
    let (token, message) = (&call["params"]["_meta"]["progressToken"], "x".repeat(EACH_BYTES));
    for n in 0..fit * 4 {
        let params = format!(r#"{{"progressToken":{token},"progress":{n},"message":"{message}"}}"#);
        server.write(&format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#));
    }
    server.settle();
    server.answer(&call, says("ok"));
    let told: Vec<_> = std::iter::from_fn(|| unread.message()).collect();
    assert!((0..fit).all(|n| told[n]["params"]["progress"] == n) && told.len() < fit * 3, "{}", told.len());
    assert_eq!(told.last().unwrap().all_text(), "ok");
}

#[test]
fn asks() {
    let Gateway { client, server, project: _project } = Gateway::new("");
    let ask = |n: usize| server.ask(&format!("{n}"), "sampling/createMessage", json!({"n": n}));
    (0..ASKS_MAX * 10).for_each(ask);
    (ASKS_MAX..ASKS_MAX * 10).for_each(|n| assert_has(&server.response(&format!("{n}")).all_text(), &["64 requests"]));
    for n in 0..ASKS_MAX {
        client.answer(&client.inbox.take(|message| message["params"]["n"] == n), json!({"n": n}));
        assert_eq!(server.response(&format!("{n}"))["result"]["n"], n);
    }
    assert_eq!(client.unexpected("sampling/createMessage"), 0);
}

#[test]
fn unanswered() {
    let server = Server::new();
    let project = Project::new(&[&server.table("shop"), "timeout = '1h'", POLICY]);
    let client = project.client();
    client.await_tool("look");
    // A change whose caller has gone is still awaited, and holds no place among the requests in flight.
    for wave in Vec::from_iter(0..UNANSWERED_MAX).chunks(REQUESTS_MAX / 4) {
        let ids: Vec<_> = wave.iter().map(|n| client.start_call("pay", json!({"n": n}))).collect();
        wave.iter().for_each(|_| _ = server.expect("tools/call"));
        ids.iter().for_each(|id| client.notify("notifications/cancelled", json!({"requestId": id})));
    }
    let over = client.call("pay", "{}");
    assert_has(&over.all_text(), &["4096 requests unanswered"]);
    assert_eq!((&over.action()["state"], server.unexpected("tools/call")), (&json!("unsent"), 0));
}

#[test]
fn pages() {
    for (pages, told) in [(PAGES_MAX, "ok"), (usize::MAX, "over 1000 pages")] {
        let server = Server::answering(move |request| {
            let page = 1 + request["params"]["cursor"].as_str().map_or(0, |page| page.parse().unwrap());
            let result = match request["method"].as_str()? {
                "tools/list" if page < pages => json!({"tools": [], "nextCursor": page.to_string()}),
                "tools/list" => json!({"tools": [tool("look")]}),
                "tools/call" => says("ok"),
                _ => return default_answer(request),
            };
            Some(json!({"result": result}))
        });
        assert_has(&Project::with(&server).call("look", json!({})).all(), &[told]);
    }
}

#[test]
fn input_rounds() {
    let default_answer = stateless_with(json!([tool("look")]));
    let server = Server::answering(move |request| {
        let round = 1 + request["params"]["requestState"].as_str().map_or(0, |round| round.parse().unwrap());
        match request["params"]["arguments"]["rounds"].as_u64() {
            Some(last) if round == last => Some(json!({"result": says("ok")})),
            Some(_) => Some(json!({"result": {"resultType": "input_required", "requestState": round.to_string()}})),
            None => default_answer(request),
        }
    });
    let project = Project::with(&server);
    let client = project.client();
    client.await_tool("look");
    assert_has(&client.call("look", json!({"rounds": u32::MAX})).all_text(), &["after 16 rounds"]);
    assert_eq!(client.call("look", json!({"rounds": INPUT_ROUNDS_MAX})).all_text(), "ok");
}

#[test]
fn notes_of_reads() {
    let Gateway { client, server, project } = Gateway::new("");
    let store = rusqlite::Connection::open(project.path(".pawl/journal.db")).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    let reads = Value::from_iter((0..BATCH_MESSAGES_MAX).map(|n| request(n, "tools/call", json!({"name": "look"}))));
    for _ in 0..READ_NOTES_QUEUED_MAX / BATCH_MESSAGES_MAX + 8 {
        client.write(reads.to_string());
        assert_eq!(client.inbox.take(|answer| answer.is_array()).text.matches(r#""ok""#).count(), BATCH_MESSAGES_MAX);
        (0..BATCH_MESSAGES_MAX).for_each(|_| _ = server.expect("tools/call"));
    }
    store.execute_batch("COMMIT").unwrap();
    // This read has the notes written, if nothing has yet, and the change waits behind that.
    ["look", "pay"].into_iter().for_each(|tool| assert_eq!(client.call(tool, "{}").all_text(), "ok"));
    let noted = "SELECT max(json_array_length(body)) FROM events WHERE subject LIKE 'reads/%'";
    crate::shared::until(|| !store.prepare("SELECT 1 FROM tail").unwrap().exists([]).unwrap());
    assert_eq!(store.query_row(noted, [], |row| row.get(0)), Ok(READ_NOTES_QUEUED_MAX as i64));
}

//! Clients that come through `pawl serve`, several at a time.

use serde_json::json;

use super::rig::{POLICY, Project, Server, assert_has, says};

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
const ANN: &str = "ann-0123456789abcdef0123456789abcdef";
const BOB: &str = "bob-0123456789abcdef0123456789abcdef";

fn agent(name: &str, token: &str) -> String {
    format!("[principals.{name}]\nrole = 'agent'\ntoken = '{token}'")
}

#[test]
fn two_clients_with_the_same_token_and_id_each_get_only_their_own_progress_live() {
    let server = Server::new();
    let project = Project::with(&server);
    let endpoint = project.serve();
    let clients = [endpoint.client(None), endpoint.client(None)];
    let calls = clients.each_ref().map(|client| {
        (
            client.start("tools/call", json!({"name": "look", "_meta": {"progressToken": 1}})),
            server.expect("tools/call"),
        )
    });
    for (n, (client, (_, request))) in clients.iter().zip(&calls).enumerate() {
        let token = &request["params"]["_meta"]["progressToken"];
        server.notify("notifications/progress", json!({"progressToken": token, "progress": n}));
        assert_eq!(client.expect("notifications/progress")["params"], json!({"progressToken": 1, "progress": n}));
    }
    clients[0].notify("notifications/cancelled", json!({"requestId": calls[0].0}));
    assert_eq!(server.expect("notifications/cancelled")["params"]["requestId"], calls[0].1["id"]);
    server.answer(&calls[1].1, says("second"));
    assert_eq!(clients[1].response(calls[1].0).all_text(), "second");
    assert_eq!(clients.map(|client| client.unexpected("notifications/progress")), [0, 0]);
}

#[test]
fn what_could_be_meant_for_either_of_two_clients_goes_to_neither() {
    let server = Server::new();
    let project = Project::with(&server);
    let endpoint = project.serve();
    let clients = [endpoint.client(None), endpoint.client(None)];
    let calls = clients.each_ref().map(|client| (client.start_call("look", "{}"), server.expect("tools/call")));
    server.notify("notifications/message", json!({"level": "error", "data": "private"}));
    server.ask("s", "sampling/createMessage", json!({"text": "private"}));
    assert_has(&server.response("s").all_text(), &["which of its clients"]);
    assert_has(&endpoint.process.log.take(|line| line.contains("several clients")), &[r#"server "shop""#, "pawl mcp"]);

    server.answer(&calls[0].1, says("first"));
    clients[0].response(calls[0].0);
    server.ask("t", "sampling/createMessage", json!({"text": "for the second"}));
    assert_eq!(clients[1].expect("sampling/createMessage")["params"]["text"], "for the second");
    assert_eq!(clients.map(|client| client.inbox.count(|message| message.text.contains("private"))), [0, 0]);
}

#[test]
fn what_may_be_late_for_one_principal_does_not_go_to_another() {
    let server = Server::new();
    let project = Project::new(&[&server.table("shop"), &agent("ann", ANN), &agent("bob", BOB)]);
    let endpoint = project.serve();
    let (ann, bob) = (endpoint.client(Some(ANN)), endpoint.client(Some(BOB)));
    let first = ann.start_call("look", "{}");
    server.serve("tools/call", says("first"));
    ann.response(first);
    bob.start_call("look", "{}");
    server.expect("tools/call");
    server.ask("s", "sampling/createMessage", json!({"text": "private"}));
    assert_has(&server.response("s").all_text(), &["which of its clients"]);
    assert_eq!(bob.inbox.count(|message| message.text.contains("private")), 0);
}

#[test]
fn an_abandoned_question_does_not_block_the_next_of_the_same_principal() {
    let server = Server::new();
    let project = Project::new(&[&server.table("shop"), &agent("ann", ANN), &agent("bob", BOB)]);
    let endpoint = project.serve();
    let ask = |token, id| {
        let bearer = format!("Bearer {token}");
        let response = endpoint.post_stateless("tools/call", json!({"name": "look"}), &[("authorization", &bearer)]);
        server.expect("tools/call");
        server.ask(id, "elicitation/create", json!({"message": id}));
        response
    };
    for id in ["abandoned", "next"] {
        assert_has(&ask(ANN, id).message().unwrap().text, &["input_required", id]);
    }
    let _response = ask(BOB, "unclear");
    assert_has(&server.response("unclear").all_text(), &["which of its clients"]);
}

#[test]
fn an_update_goes_only_to_those_who_subscribed() {
    let server = Server::new();
    let project = Project::with(&server);
    let endpoint = project.serve();
    let (clients, uri) = ([(); 3].map(|()| endpoint.client(None)), json!({"uri": "shop://stock"}));
    clients[0].await_tool("look");
    for client in &clients[..2] {
        client.request("resources/subscribe", &uri);
    }
    clients[0].request("resources/unsubscribe", &uri);
    server.notify("notifications/resources/updated", uri);
    server.notify("notifications/prompts/list_changed", json!({"last": true}));
    for client in &clients {
        client.inbox.take(|message| message["params"]["last"] == true);
    }
    assert_eq!(clients.each_ref().map(|client| client.unexpected("notifications/resources/updated")), [0, 1, 0]);
    assert_eq!(server.unexpected("resources/unsubscribe"), 0);
    endpoint.send("DELETE", &[("mcp-session-id", clients[1].session())], "").status();
    server.expect("resources/unsubscribe");
}

#[test]
fn a_session_and_an_action_are_their_own_principals() {
    let server = Server::new();
    let project = Project::new(&[&server.table("shop"), &agent("ann", ANN), &agent("bob", BOB), "tools = ['look']"]);
    let endpoint = project.serve();
    let (anns, bobs) = (endpoint.client(Some(ANN)), endpoint.client(Some(BOB)));
    let proposal = anns.call("ship", "{}");
    assert_eq!(bobs.tools(), ["look"]);
    for tool in ["pawl_status", "pawl_repeat", "pawl_withdraw"] {
        assert_eq!(bobs.call(tool, json!({"id": proposal.action_id()})).action()["reason"], "unknown_action");
    }
    let headers = [("authorization", &*format!("Bearer {BOB}")), ("mcp-session-id", anns.session())];
    assert_eq!(endpoint.send("POST", &headers, PING).status(), 404);
    assert_eq!(endpoint.send("POST", &headers[1..], PING).status(), 401);
}

#[test]
fn a_session_is_one_run_and_so_is_a_day_of_stateless_calls() {
    let project = Project::with(&Server::new());
    let endpoint = project.serve();
    let run = |response: super::rig::Message| project.pawl(&["show", response.action_id()])["run"].clone();
    let (first, second) = (endpoint.client(None), endpoint.client(None));
    let runs = [(&first, 1), (&first, 2), (&second, 3)].map(|(client, n)| run(client.call("ship", json!({"n": n}))));
    assert!(runs[0] == runs[1] && runs[1] != runs[2], "{runs:?}");
    let call = |n| json!({"name": "ship", "arguments": {"n": n}});
    let runs = [4, 5, 6].map(|n| run(endpoint.post_stateless("tools/call", call(n), &[]).message().unwrap()));
    // Midnight can fall between two of them, but not twice.
    assert!(runs[0] == runs[1] || runs[1] == runs[2], "{runs:?}");
}

#[test]
fn hanging_up_cancels_a_stateless_read_and_only_detaches_from_a_change() {
    let server = Server::new();
    let project = Project::with(&server);
    let endpoint = project.serve();
    let responses = ["pay", "look"].map(|tool| endpoint.post_stateless("tools/call", json!({"name": tool}), &[]));
    let [pay, look] = ["pay", "look"].map(|tool| server.inbox.take(|request| request["params"]["name"] == tool));
    drop(responses);
    assert_eq!(server.expect("notifications/cancelled")["params"]["requestId"], look["id"]);
    server.answer(&pay, says("paid"));
    let resent = endpoint.post_stateless("tools/call", json!({"name": "pay"}), &[]).message().unwrap();
    assert_has(&resent.all_text(), &["paid"]);
    assert_eq!((server.unexpected("tools/call"), server.unexpected("notifications/cancelled")), (0, 0));
}

#[test]
fn a_request_that_is_not_in_order_is_turned_away_before_the_gate() {
    let server = Server::new();
    let project = Project::new(&[&server.table("shop"), POLICY, "[limits]\nmessage_bytes_max = 4096"]);
    let endpoint = project.serve();
    let pay = json!({"name": "pay"});
    for (header, status) in [
        (("origin", "https://other.example"), 403),
        (("host", "other.example"), 403),
        (("content-type", "text/plain"), 415),
        (("accept", "text/html"), 406),
        (("mcp-name", "look"), 400),
        (("mcp-method", "tools/list"), 400),
        (("mcp-protocol-version", "2025-11-25"), 400),
    ] {
        assert_eq!(endpoint.post_stateless("tools/call", pay.clone(), &[header]).status(), status, "{header:?}");
    }
    let mut large =
        endpoint.post_stateless("tools/call", json!({"name": "pay", "arguments": {"a": "x".repeat(4096)}}), &[]);
    assert_eq!(large.status(), 413);
    assert_has(&large.message().unwrap().all_text(), &["message_bytes_max"]);
    assert_eq!(endpoint.send("POST", &[], PING).status(), 400);
    assert_eq!(endpoint.send("POST", &[], "{").message().unwrap()["error"]["code"], -32700);
    assert_eq!(endpoint.send("GET", &[], "").status(), 405);
    assert_eq!((server.unexpected("tools/call"), project.pawl(&["list"])), (0, json!([])));
}

#[test]
fn sessions_are_bounded_and_ending_one_makes_room() {
    let project = Project::with(&Server::new());
    let endpoint = project.serve();
    let hello = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}"#;
    let open = || endpoint.send("POST", &[], hello).header("mcp-session-id");
    let sessions: Vec<_> = (0..1024).map(|_| open().unwrap()).collect();
    let status = |verb, session: &str| endpoint.send(verb, &[("mcp-session-id", session)], PING).status();
    // On a slow machine the first has been idle for long enough to make way.
    assert!(open().is_none() || status("POST", &sessions[0]) == 404);
    assert_eq!([status("DELETE", &sessions[1023]), status("POST", &sessions[1023])], [200, 404]);
    assert!(open().is_some());
}

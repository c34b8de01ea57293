//! What a client is told of its changes.

use serde_json::json;

use super::rig::{Message, POLICY, Project, Server, assert_has, says};

#[track_caller]
fn assert_pawl_says(response: &Message, state: &str) {
    let first_line = format!("pawl: {state} {}", response.action()["id"].as_str().unwrap_or_default());
    assert_eq!(response.all_text().lines().next(), Some(first_line.trim_end()), "{response:?}");
    assert_eq!((&response["result"]["isError"], &response.action()["state"]), (&json!(true), &json!(state)));
    assert_eq!(response["result"].get("structuredContent"), None);
}

#[test]
fn a_call_that_was_answered_gets_pawls_own_words_with_the_result_quoted() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    let id = client.start_call("pay", r#"{"a":10,"b":"é"}"#);
    server.serve("tools/call", says("paid"));
    let (first, second) = (client.response(id), client.call("pay", r#"{ "b":"\u00e9", "a":10.0 }"#));
    assert_eq!(first.action(), &json!({"id": first.action_id(), "state": "done", "reason": null, "replayed": false}));
    assert_eq!((second.action_id(), &second.action()["replayed"]), (first.action_id(), &json!(true)));
    assert_eq!(second["result"]["isError"], true);
    let heading = format!("pawl: done {}\n", first.action_id());
    assert_has(second["result"]["content"][0]["text"].as_str().unwrap(), &[&heading, "\n> paid\n", "pawl_repeat"]);
    assert_eq!(server.unexpected("tools/call"), 0);
}

#[test]
fn a_cancelled_change_goes_on_and_its_resend_gets_the_outcome() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    let id = client.start_call("pay", "{}");
    let request = server.expect("tools/call");
    client.notify("notifications/cancelled", json!({"requestId": id}));
    let resent = client.start_call("pay", "{}");
    client.request("ping", "{}");
    server.answer(&request, says("paid"));
    assert_has(&client.response(resent).all_text(), &["paid"]);
    assert_eq!((server.unexpected("tools/call"), server.unexpected("notifications/cancelled")), (0, 0));
    assert_eq!(client.inbox.count(|message| message["id"] == id), 0);
}

#[test]
fn an_answer_that_a_cancellation_overtakes_is_not_handed_over() {
    let server = Server::new();
    let project = Project::new(&[&server.table("shop"), POLICY, "[tools.pay]\nrepeat = 'always'"]);
    let client = project.client();
    let call = |name| json!({"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": {"name": name}});
    client.write(json!([call("pay"), call("look")]).to_string());
    let [pay, look] = ["pay", "look"].map(|tool| server.inbox.take(|request| request["params"]["name"] == tool));
    server.answer(&pay, says("paid"));
    // The batch holds the answer back until its read is answered too.
    while project.pawl(&["list", "--state", "done"])[0].is_null() {}
    client.notify("notifications/cancelled", json!({"requestId": "pay"}));
    client.request("ping", "{}");
    server.answer(&look, says("seen"));
    client.inbox.take(|message| message.text.contains("seen"));
    assert_eq!(client.call("pay", "{}").action()["replayed"], true);
    assert_eq!(server.unexpected("tools/call"), 0);
}

#[cfg(unix)]
#[test]
fn a_gateway_that_is_told_to_stop_first_records_the_change_in_flight() {
    use rustix::process::Signal;

    let server = Server::new();
    let project = Project::with(&server);
    let mut client = project.client();
    client.start_call("pay", "{}");
    let request = server.expect("tools/call");
    client.start_call("look", "{}");
    server.expect("tools/call");
    client.process().child.signal(Signal::TERM);
    server.expect("notifications/cancelled");
    server.answer(&request, says("paid"));
    assert!(client.process().child.wait().unwrap().success());
    assert_has(&project.client().call("pay", "{}").all_text(), &["paid"]);
    assert_eq!(server.unexpected("tools/call"), 0);
}

#[test]
fn an_error_from_the_tool_is_passed_on_and_causes_no_retry_or_restart() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    let id = client.start_call("pay", "{}");
    server.serve("tools/call", json!({"content": [{"type": "text", "text": "declined"}], "isError": true}));
    let response = client.response(id);
    assert_eq!((response.all_text().as_str(), &response.action()["state"]), ("declined", &json!("failed")));
    assert_eq!(client.call("pay", "{}").action()["replayed"], true);
    assert_eq!((server.unexpected("tools/call"), server.unexpected("initialize")), (0, 1));
}

#[test]
fn a_method_that_is_not_found_is_unsent_unless_the_running_tool_asked_for_it() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    for (asks, state) in [(false, "unsent"), (true, "unknown")] {
        let id = client.start_call("pay", "{}");
        let call = server.expect("tools/call")["id"].clone();
        if asks {
            server.write(r#"{"jsonrpc":"2.0","id":"a","method":"receipts/print"}"#);
        }
        let error = json!({"code": -32601, "message": "Method not found"});
        server.write(&json!({"jsonrpc": "2.0", "id": call, "error": error}).to_string());
        assert_eq!(client.response(id).action()["state"], state);
    }
}

#[test]
fn only_a_clear_answer_settles_a_change() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    for (n, (answer, state)) in [
        (r#""error":{"code":-32602,"message":"no such order"}"#, "unknown"),
        (r#""error":{"code":0,"message":"the receipt could not be saved"}"#, "unknown"),
        (
            r#""result":{"content":[{"type":"text","text":"Output validation error: no receipt"}],"isError":true}"#,
            "unknown",
        ),
        (r#""result":{"resultType":"input_required","requestState":"s"}"#, "proposed"),
        (r#""error":{"code":-32603,"message":"oops"}"#, "unknown"),
        (r#""error":{"code":-32000,"message":"Connection closed"}"#, "unknown"),
        (r#""result":{"content":"ok"}"#, "unknown"),
        (r#""result":{"content":[],"n":NaN}"#, "unknown"),
        (r#""result":7"#, "unknown"),
    ]
    .into_iter()
    .enumerate()
    {
        let id = client.start_call("pay", json!({"n": n}));
        server.write(&format!(r#"{{"jsonrpc":"2.0","id":{},{answer}}}"#, server.expect("tools/call")["id"]));
        let response = client.response(id);
        assert_eq!(
            (&response.action()["state"], &response["result"]["isError"]),
            (&json!(state), &json!(true)),
            "{answer}"
        );
        assert_eq!(client.call("pay", json!({"n": n})).action_id(), response.action_id());
    }
    assert_eq!(server.unexpected("tools/call"), 0);
}

#[test]
fn a_server_that_dies_leaves_an_unknown_and_is_started_again() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    let id = client.start_call("pay", "{}");
    server.expect("tools/call");
    server.exit();
    let response = client.response(id);
    assert_pawl_says(&response, "unknown");
    assert_has(&response.all_text(), &["shop", "exited"]);
    assert_pawl_says(&client.call("pay", "{}"), "unknown");
    let id = client.start_call("look", "{}");
    assert_eq!(server.serve("tools/call", says("back"))["params"]["name"], "look");
    assert_eq!(client.response(id).all_text(), "back");
}

#[test]
fn a_proposal_returns_at_once_and_its_outcome_can_be_awaited() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    let proposal = client.call("ship", r#"{"id":9007199254740993}"#);
    assert_pawl_says(&proposal, "proposed");
    assert_has(&proposal.all_text(), &["pawl_status"]);
    let id = proposal.action_id();
    for args in [json!({"id": id}), json!({"id": id, "wait_s": 0.01})] {
        let status = client.call("pawl_status", args);
        assert_has(&status.all_text(), &[&format!("pawl: proposed {id}")]);
        assert_eq!((status["result"].get("isError"), &status.action()["state"]), (None, &json!("proposed")));
    }
    let waiting = client.start_call("pawl_status", json!({"id": id, "wait_s": 600}));
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(project.pawl(&["approve", id])["state"], "done"));
        assert_has(&server.serve("tools/call", says("shipped")).text, &["9007199254740993"]);
    });
    let outcome = client.response(waiting);
    assert_eq!((&outcome["result"]["content"][0]["text"], outcome.action_id()), (&json!("shipped"), id));
    assert_eq!(server.unexpected("tools/call"), 0);
}

#[test]
fn a_denial_tells_the_model_why() {
    let project = Project::with(&Server::new());
    let client = project.client();
    let proposal = client.call("ship", "{}");
    project.pawl(&["deny", proposal.action_id(), "--why", "wrong address"]);
    for response in [client.call("ship", "{}"), client.call("pawl_status", json!({"id": proposal.action_id()}))] {
        assert_pawl_says(&response, "denied");
        assert_has(&response.all_text(), &["wrong address"]);
    }
}

#[test]
fn the_original_call_is_told_of_an_edit() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    let proposal = client.call("ship", r#"{"to":"Oslo"}"#);
    std::thread::scope(|scope| {
        let edit = ["approve", proposal.action_id(), "--args", r#"{"to":"Bergen"}"#];
        let project = &project;
        scope.spawn(move || assert_eq!(project.pawl(&edit)["state"], "done"));
        assert_eq!(server.serve("tools/call", says("shipped"))["params"]["arguments"]["to"], "Bergen");
    });
    assert_has(&client.call("ship", r#"{"to":"Oslo"}"#).all_text(), &["shipped", "edited", "Bergen"]);
}

#[test]
fn a_repeat_runs_once_however_often_it_is_sent() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    let id = client.start_call("pay", r#"{"n":1}"#);
    server.serve("tools/call", says("first"));
    let args = json!({"id": client.response(id).action_id()});
    let id = client.start_call("pawl_repeat", &args);
    assert_eq!(server.serve("tools/call", says("second"))["params"], json!({"name": "pay", "arguments": {"n": 1}}));
    let (repeat, resent) = (client.response(id), client.call("pawl_repeat", &args));
    assert_eq!((repeat.all_text().as_str(), resent.action_id()), ("second", repeat.action_id()));
    assert_eq!(server.unexpected("tools/call"), 0);
}

#[test]
fn pawls_own_tools_refuse_bad_arguments() {
    let project = Project::with(&Server::new());
    let client = project.client();
    for (tool, args, reason) in [
        ("pawl_status", "{}", "invalid_arguments"),
        ("pawl_status", r#"{"id":7}"#, "invalid_arguments"),
        ("pawl_status", r#"{"id":"a","wait_s":-1}"#, "invalid_arguments"),
        ("pawl_status", r#"{"id":"a","wait_s":"5"}"#, "invalid_arguments"),
        ("pawl_status", r#"{"id":"zzzz","wait_s":1e300}"#, "unknown_action"),
        ("pawl_repeat", r#"{"id":"a","id":"b"}"#, "invalid_arguments"),
        ("pawl_repeat", r#"{"id":"a","arguments":{}}"#, "invalid_arguments"),
        ("pawl_repeat", r#"{"id":"zzzz"}"#, "unknown_action"),
        ("pawl_approve", r#"{"id":"a"}"#, "unknown_tool"),
    ] {
        let response = client.call(tool, args);
        assert_pawl_says(&response, "refused");
        assert_eq!(response.action()["reason"], reason, "{tool} {args}");
    }
}

#[test]
fn keys_and_runs_are_pawls_and_do_not_reach_the_server() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    for key in ["a", "b"] {
        let meta = json!({"pawl/key": key, "pawl/run": "tidy", "pawl/idempotency-key": "mine", "x/y": 1});
        let id = client.start("tools/call", json!({"name": "pay", "_meta": meta}));
        assert_eq!(server.serve("tools/call", says(key))["params"]["_meta"], json!({"x/y": 1}));
        assert_eq!(project.pawl(&["show", client.response(id).action_id()])["run"], "tidy");
    }
    let response = client.request("tools/call", json!({"name": "pay", "_meta": {"pawl/key": 7}}));
    assert_eq!(response.action()["reason"], "invalid_arguments");
}

#[test]
fn a_connection_is_one_run() {
    let project = Project::with(&Server::new());
    let run = |client: &super::rig::Client, n: u32| {
        project.pawl(&["show", client.call("ship", json!({"n": n})).action_id()])["run"].clone()
    };
    let client = project.client();
    let (first, second) = (run(&client, 1), run(&client, 2));
    drop(client);
    assert_eq!(first, second);
    assert_ne!(first, run(&project.client(), 3));
}

#[test]
fn a_server_cannot_speak_for_pawl() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.client();
    let id = client.start_call("pay", "{}");
    server.serve("tools/call", json!({"content": [], "_meta": {"pawl/action": {"state": "unsent"}}}));
    assert_eq!(client.response(id).action()["state"], "done");
}

#[test]
fn hidden_and_denied_tools_are_not_listed() {
    let server = Server::new();
    let deny = "[[rules]]\ntools = ['ship']\nthen = 'deny'\nwhy = 'We are closed.'";
    let project = Project::new(&[&server.table("shop"), "[tools.look]\ntier = 'read'\nhidden = true", POLICY, deny]);
    let client = project.client();
    client.await_tool("pay");
    assert_eq!(client.tools(), ["pay"]);
    assert_eq!(client.call("look", "{}").action()["reason"], "unknown_tool");
    assert_has(&client.call("ship", "{}").all_text(), &["We are closed."]);
}

//! A client of one generation with a server of the other.

use serde_json::json;

use super::rig::{Project, Server, assert_has, says, stateless};

#[test]
fn a_stateless_client_gets_what_its_generation_requires_from_an_earlier_server() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.gateway();
    let discovered = client.request("server/discover", stateless(json!({})));
    assert_eq!(discovered["result"]["supportedVersions"][0], "2026-07-28");
    let listed = &client.request("tools/list", stateless(json!({})))["result"];
    assert_eq!(
        [&listed["resultType"], &listed["ttlMs"], &listed["cacheScope"]],
        [&json!("complete"), &json!(0), &json!("private")]
    );
    let id = client.start("tools/call", stateless(json!({"name": "look"})));
    assert_eq!(server.serve("tools/call", says("seen"))["params"], json!({"name": "look", "arguments": {}}));
    assert_eq!(client.response(id)["result"]["resultType"], "complete");
    assert_eq!(client.request("tools/call", stateless(json!({"name": "ship"})))["result"]["resultType"], "complete");
}

#[test]
fn a_change_that_asks_a_stateless_client_in_mid_call_is_sent_once() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.gateway();
    let mut params = stateless(json!({"name": "pay", "arguments": {"n": 1}}));
    let id = client.start("tools/call", &params);
    let call = server.expect("tools/call");
    server.ask("e", "elicitation/create", json!({"message": "Sure?"}));
    let required = &client.response(id)["result"];
    let (key, request) = required["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(request, &json!({"method": "elicitation/create", "params": {"message": "Sure?"}}));
    (params["requestState"], params["inputResponses"]) =
        (required["requestState"].clone(), json!({key: {"action": "accept"}}));

    let mut other = params.clone();
    other["arguments"]["n"] = json!(2);
    assert_eq!(client.request("tools/call", other)["error"]["code"], -32602);

    let id = client.start("tools/call", &params);
    assert_eq!(server.response("e")["result"], json!({"action": "accept"}));
    server.answer(&call, says("paid"));
    assert_eq!(client.response(id).action()["state"], "done");
    assert_eq!(server.unexpected("tools/call"), 0);
}

#[test]
fn a_session_is_asked_for_the_input_that_a_stateless_server_requires() {
    let server = Server::stateless();
    let project = Project::with(&server);
    let client = project.client();
    let id = client.start_call("look", r#"{"n":1}"#);
    let requests = json!({"k": {"method": "elicitation/create", "params": {"message": "Sure?"}}});
    let first = server
        .serve("tools/call", json!({"resultType": "input_required", "inputRequests": requests, "requestState": "s"}));
    assert_eq!(first["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
    client.answer(&client.expect("elicitation/create"), json!({"action": "accept"}));
    let second = &server.serve("tools/call", says("seen"))["params"];
    assert_eq!(
        (&second["requestState"], &second["inputResponses"]),
        (&json!("s"), &json!({"k": {"action": "accept"}}))
    );
    assert_eq!((&second["arguments"], client.response(id).all_text().as_str()), (&json!({"n": 1}), "seen"));
}

#[test]
fn a_change_carries_no_input_that_the_gate_did_not_see() {
    let server = Server::stateless();
    let project = Project::with(&server);
    let client = project.gateway();
    let id =
        client.start("tools/call", stateless(json!({"name": "pay", "inputResponses": {"k": {}}, "requestState": "s"})));
    let request = server.serve("tools/call", json!({"resultType": "input_required", "requestState": "t"}));
    assert_eq!((request["params"].get("inputResponses"), request["params"].get("requestState")), (None, None));
    let response = client.response(id);
    assert_eq!(
        (&response["result"]["resultType"], &response.action()["state"]),
        (&json!("complete"), &json!("proposed"))
    );
}

#[test]
fn a_stateless_client_listens_to_an_earlier_server() {
    let server = Server::new();
    let project = Project::with(&server);
    let client = project.gateway();
    let filter = json!({"toolsListChanged": true, "resourceSubscriptions": ["shop://stock"]});
    let id = client.start("subscriptions/listen", stateless(json!({"notifications": filter})));
    assert_eq!(client.expect("notifications/subscriptions/acknowledged")["params"]["notifications"], filter);
    server.notify("notifications/prompts/list_changed", json!({}));
    server.notify("notifications/resources/updated", json!({"uri": "shop://stock"}));
    let updated = client.expect("notifications/resources/updated");
    assert_eq!(updated["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
    assert_eq!(client.unexpected("notifications/prompts/list_changed"), 0);
    client.notify("notifications/cancelled", json!({"requestId": id}));
    server.expect("resources/unsubscribe");
}

#[test]
fn a_session_subscribes_to_a_stateless_server() {
    let server = Server::stateless();
    let project = Project::with(&server);
    let client = project.client();
    client.await_tool("look");
    let id = client.start("resources/subscribe", json!({"uri": "shop://stock"}));
    let listen = server.expect("subscriptions/listen");
    let tag = json!({"io.modelcontextprotocol/subscriptionId": listen["id"]});
    server.notify(
        "notifications/subscriptions/acknowledged",
        json!({"_meta": tag, "notifications": listen["params"]["notifications"]}),
    );
    assert_eq!(client.response(id)["result"], json!({}));
    server.notify("notifications/resources/updated", json!({"_meta": tag, "uri": "shop://stock"}));
    assert_eq!(client.expect("notifications/resources/updated")["params"], json!({"uri": "shop://stock"}));
    client.request("resources/unsubscribe", json!({"uri": "shop://stock"}));
    assert_eq!(server.expect("notifications/cancelled")["params"]["requestId"], listen["id"]);
}

#[test]
fn a_session_is_given_only_objects_as_structured_content() {
    let server = Server::stateless_with(json!([{
        "name": "look", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"},
        "annotations": {"readOnlyHint": true},
    }]));
    let project = Project::with(&server);
    for (is_stateless, content) in [(false, json!({"result": [1]})), (true, json!([1]))] {
        let client = if is_stateless { project.gateway() } else { project.client() };
        let params = |params| if is_stateless { stateless(params) } else { params };
        let id = client.start("tools/call", params(json!({"name": "look"})));
        server.serve("tools/call", json!({"content": [], "structuredContent": [1]}));
        assert_eq!(client.response(id)["result"]["structuredContent"], content);
        let listed = client.request("tools/list", params(json!({})));
        assert_eq!(listed["result"]["tools"][0].get("outputSchema").is_some(), is_stateless);
    }
}

#[test]
fn a_child_that_holds_a_refused_initialize_against_pawl_is_started_afresh() {
    let stateless_only = super::rig::stateless_with(json!([super::rig::tool("look")]));
    let server = Server::answering(move |request| match request.is("server/discover") && request["id"] != 1 {
        true => Some(json!({"error": {"code": -32600, "message": "this connection began with initialize"}})),
        false => stateless_only(request),
    });
    let project = Project::with(&server);
    let client = project.client();
    let id = client.start_call("look", "{}");
    server.serve("tools/call", says("seen"));
    assert_eq!(client.response(id).all_text(), "seen");
}

#[test]
fn an_unknown_revision_is_told_which_are_spoken() {
    let project = Project::with(&Server::new());
    let client = project.gateway();
    let mut params = stateless(json!({}));
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2099-01-01");
    assert_has(&client.request("tools/list", params).text, &["-32022", "2026-07-28", "2025-11-25", "2024-11-05"]);
    let greeted = client.request("initialize", json!({"protocolVersion": "2099-01-01", "capabilities": {}}));
    assert_eq!(greeted["result"]["protocolVersion"], "2025-11-25");
}

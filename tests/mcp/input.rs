//! A change that asks for input waits for a person's answer.

use serde_json::{Value, json};

use super::rig::{Client, POLICY, Project, Server, assert_has, says};

fn form(message: &str, properties: &Value, required: &[&str]) -> Value {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    json!({"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}})
}

fn asking(requests: &Value) -> Value {
    json!({"resultType": "input_required", "inputRequests": requests, "requestState": "s"})
}

/// Calls `pay`, which asks. Returns the action's id.
fn asked(client: &Client, server: &Server, args: Value, requests: &Value) -> String {
    let call = client.start_call("pay", args);
    server.serve("tools/call", asking(requests));
    let response = client.response(call);
    assert_eq!([&response.action()["state"], &response.action()["reason"]], ["proposed", "input_required"]);
    response.action_id().to_owned()
}

/// Returns what the server was sent, and what the person was told.
fn answer(project: &Project, server: &Server, id: &str, input: Value, result: Value) -> (Value, Value) {
    std::thread::scope(|scope| {
        let told = scope.spawn(|| project.pawl(&["approve", id, "--args", &input.to_string()]));
        (server.serve("tools/call", result)["params"].clone(), told.join().unwrap())
    })
}

#[test]
fn the_same_action_goes_on_with_each_answer_and_is_charged_once() {
    let server = Server::stateless();
    let budget = "[[budgets]]\ntools = ['pay']\nmax = 1\nper = '1h'\nthen = 'deny'";
    let project = Project::new(&[&server.table("shop"), POLICY, budget]);
    let client = project.client();
    let fields = json!({"n": {"type": "integer"}, "note": {"type": "string"}});
    let id = asked(&client, &server, json!({"n": 1}), &json!({"how": form("How many?", &fields, &["n"])}));
    assert_has(&client.call("pay", json!({"n": 1})).all_text(), &["proposed", &id, "How many?"]);

    assert_eq!(project.pawl(&["approve", &id])["reason"], "open_slots");
    for wrong in [r#"{}"#, r#"{"input.n": "2"}"#, r#"{"input.n": 2, "n": 3}"#, r#"{"input.n": 2, "more": 1}"#] {
        assert_eq!(project.pawl(&["approve", &id, "--args", wrong])["reason"], "invalid_arguments", "{wrong}");
    }
    let page = json!({"method": "elicitation/create", "params": {"mode": "url", "message": "Pay.", "url": "https://bank.example"}});
    let more = json!({"visit": page, "sure": form("Sure?", &json!({}), &[]), "where": {"method": "roots/list"}});
    let (sent, told) = answer(&project, &server, &id, json!({"n": 1, "input.n": 2}), asking(&more));
    assert_eq!(
        json!([sent["arguments"], sent["requestState"], sent["inputResponses"]]),
        json!([{"n": 1}, "s", {"how": {"action": "accept", "content": {"n": 2}}}])
    );
    assert_has(told["why"].as_str().unwrap(), &["https://bank.example", "Sure?"]);

    let (sent, told) = answer(&project, &server, &id, json!({"visit": true, "sure": false}), says("paid"));
    assert_eq!(
        sent["inputResponses"],
        json!({"visit": {"action": "accept"}, "sure": {"action": "decline"}, "where": {"roots": []}})
    );
    assert_eq!([&told["id"], &told["state"]], [&id, "done"]);
    assert_eq!(client.call("pawl_status", json!({ "id": id })).all_text(), "paid");
    assert_has(&project.pawl(&["show", &id])["timeline"].to_string(), &["How many?", r#"\"input.n\":2"#, "Sure?"]);
    assert_eq!(client.call("pay", json!({"n": 2})).action()["reason"], "over_budget");
    assert_eq!(server.unexpected("tools/call"), 0);
    project.json(0, &["verify"]);
}

#[test]
fn an_answer_outlasts_the_gateway_and_keeps_its_secrets() {
    let server = Server::stateless();
    let project = Project::new(&[&server.table("shop"), "[tools.pay]\nsecret = ['pin']", POLICY]);
    let requests = json!({"card": form("PIN?", &json!({"pin": {"type": "string"}}), &["pin"])});
    let id = asked(&project.client(), &server, json!({}), &requests);
    let (sent, told) = answer(&project, &server, &id, json!({"pin": "8642097531"}), says("took 8642097531"));
    assert_eq!(sent["inputResponses"]["card"]["content"]["pin"], "8642097531");
    assert_eq!(told["input"], json!({"pin": "[secret]"}));
    assert!(!project.pawl(&["show", &id]).to_string().contains("8642097531"));
}

#[test]
fn what_is_denied_or_cannot_be_answered_is_not_sent_again() {
    let server = Server::stateless();
    let project = Project::with(&server);
    let client = project.client();
    let id = asked(&client, &server, json!({}), &json!({}));
    assert_eq!(project.pawl(&["approve", &id])["reason"], "open_slots");
    assert_eq!(project.pawl(&["deny", &id])["state"], "denied");

    let most = pawl_limits::mcp::INPUT_SLOTS_MAX;
    let fields = |count| json!({"a": form("?", &(0..count).map(|n| (format!("f{n}"), json!({}))).collect(), &[])});
    asked(&client, &server, json!({"n": 1}), &fields(most));
    for requests in [json!({"a": {"method": "tasks/get"}}), fields(most + 1), fields(100 * most)] {
        let call = client.start_call("pay", json!({"n": 2}));
        server.serve("tools/call", asking(&requests));
        assert_eq!(client.response(call).action()["state"], "unsent");
    }
    assert_eq!(server.unexpected("tools/call"), 0);
}

//! Each provider's wire format, against a double that answers in the shapes of that provider's documents.
//! `tests/providers` checks many more requests, against the providers' SDKs.

use pawl::model::{Message, Model, ModelError, Provider, Reply, Request, ToolCall};
use pawl::{Agent, AgentBuilder, Outcome, Run, Shape, Tool};
use serde_json::{Value, json};

use super::fixture::{Fixture, Id, Verdict};
use super::folder::assert_has;
use crate::shared::mock::{Answer, MockServer, calls, completion, says};

const KEY: &str = "test-key-123456";

fn agent(model: &str, mock: &MockServer) -> AgentBuilder {
    Agent::builder("wire", ["*"]).model(Provider::with_keys(model, Some(&mock.url), |_| Some(KEY.into())).unwrap())
}

async fn run(model: &str, mock: &MockServer) -> (Fixture, Run) {
    let fixture = Fixture::new().await;
    let run = fixture.run(agent(model, mock)).await;
    (fixture, run)
}

fn message(content: Value, stop_reason: &str) -> Value {
    let usage = json!({"input_tokens": 11, "output_tokens": 7});
    json!({"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage})
}

fn candidate(parts: Value, finish_reason: &str) -> Value {
    json!({
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish_reason}],
        "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18},
    })
}

fn chat(message: Value, done_reason: &str) -> Value {
    json!({"message": message, "done": true, "done_reason": done_reason, "prompt_eval_count": 11, "eval_count": 7})
}

/// A reply in words, in each format, that stops for one of the reasons given.
fn in_each_format(text: &str, reasons: [&str; 4]) -> [(&'static str, Value); 4] {
    [
        ("openai:m", completion(json!({"role": "assistant", "content": text}), reasons[0])),
        ("anthropic:m", message(json!([{"type": "text", "text": text}]), reasons[1])),
        ("gemini:m", candidate(json!([{"text": text}]), reasons[2])),
        ("ollama:m", chat(json!({"role": "assistant", "content": text}), reasons[3])),
    ]
}

const FINISHED: [&str; 4] = ["stop", "end_turn", "STOP", "stop"];

#[tokio::test]
async fn chat_completions_carries_a_call_and_its_result() {
    let mock = MockServer::answering([calls("look", r#"{"id": 9007199254740993}"#), says("Seen.")]);
    let (fixture, run) = run("openai:qwen-max", &mock).await;
    assert_eq!(fixture.log(), ["look 9007199254740993"]);
    assert_eq!((run.rounds, run.tokens.input, run.tokens.output), (2, 22, 14));
    let second = &mock.received()[1];
    assert_eq!(
        (&*second.path, second.header("authorization")),
        ("/v1/chat/completions", Some(&*format!("Bearer {KEY}")))
    );
    assert_eq!((&second.body["model"], &second.body["stream"]), (&json!("qwen-max"), &json!(false)));
    assert_eq!(second.body.get("reasoning_effort"), None);
    let look = second.body["tools"].as_array().unwrap().iter().find(|tool| tool["function"]["name"] == "look").unwrap();
    assert_eq!(look["function"]["parameters"]["required"], json!(["id"]));
    let messages = &second.body["messages"];
    assert_eq!(
        messages[2]["tool_calls"][0]["function"],
        json!({"name": "look", "arguments": r#"{"id": 9007199254740993}"#})
    );
    assert_eq!(
        messages[3],
        json!({"role": "tool", "tool_call_id": "call_1", "content": r#"{"name":"Kettle 9007199254740993"}"#})
    );
}

#[tokio::test]
async fn messages_carries_calls_their_results_and_signed_thinking() {
    let thinking = json!({"type": "thinking", "thinking": "Both.", "signature": "c2ln"});
    let look = |id: u64| json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": "look", "input": {"id": id}});
    let first = json!([thinking, look(1), look(2)]);
    let mock =
        MockServer::answering([message(first.clone(), "tool_use"), in_each_format("Seen.", FINISHED)[1].1.clone()]);
    let (fixture, run) = run("anthropic:m", &mock).await;
    assert_eq!((fixture.log(), run.tokens.total()), (vec!["look 1".to_owned(), "look 2".to_owned()], 36));
    let second = &mock.received()[1];
    assert_eq!((&*second.path, second.header("x-api-key")), ("/v1/messages", Some(KEY)));
    assert_eq!((second.header("anthropic-version"), &second.body["max_tokens"]), (Some("2023-06-01"), &json!(4096)));
    assert!(second.body["system"][0]["text"].is_string() && second.body["tools"][0]["input_schema"].is_object());
    let result = |id| {
        let content = json!({"name": format!("Kettle {id}")}).to_string();
        json!({"type": "tool_result", "tool_use_id": format!("toolu_{id}"), "content": content})
    };
    assert_eq!(second.body["messages"][1], json!({"role": "assistant", "content": first}));
    let mut last = result(2);
    last["cache_control"] = json!({"type": "ephemeral"});
    assert_eq!(second.body["messages"][2], json!({"role": "user", "content": [result(1), last]}));
}

#[tokio::test]
async fn generate_content_carries_a_call_its_result_and_its_signature() {
    let first = json!([{"functionCall": {"name": "look", "args": {"id": 1}}, "thoughtSignature": "c2ln"}]);
    let bare = candidate(json!([{"functionCall": {"name": "poll"}}]), "STOP");
    let mock =
        MockServer::answering([candidate(first.clone(), "STOP"), bare, candidate(json!([{"text": "Seen."}]), "STOP")]);
    let (fixture, run) = run("gemini:m", &mock).await;
    assert_eq!((fixture.log(), run.tokens.total()), (vec!["look 1".to_owned(), "poll".to_owned()], 54));
    let second = &mock.received()[1];
    assert_eq!((&*second.path, second.header("x-goog-api-key")), ("/v1beta/models/m:generateContent", Some(KEY)));
    assert!(second.body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"].is_object());
    assert_eq!(second.body["contents"][1], json!({"role": "model", "parts": first}));
    let response = &second.body["contents"][2]["parts"][0]["functionResponse"];
    assert_eq!(
        (&response["name"], &response["response"]["output"]),
        (&json!("look"), &json!(r#"{"name":"Kettle 1"}"#))
    );
}

#[tokio::test]
async fn ollama_carries_each_result_in_a_message_of_its_own() {
    let look = |id: u64| json!({"function": {"name": "look", "arguments": {"id": id}}});
    let first = chat(json!({"role": "assistant", "content": "", "tool_calls": [look(1), look(2)]}), "stop");
    let mock = MockServer::answering([first, in_each_format("Seen.", FINISHED)[3].1.clone()]);
    let (_, run) = run("ollama:llama3.2:1b", &mock).await;
    assert_eq!(run.tokens.total(), 36);
    let second = &mock.received()[1];
    assert_eq!(
        (&*second.path, &second.body["model"], &second.body["stream"]),
        ("/api/chat", &json!("llama3.2:1b"), &json!(false))
    );
    assert_eq!(second.body["messages"][2]["tool_calls"], json!([look(1), look(2)]));
    let result = |text: &str| json!({"role": "tool", "tool_name": "look", "content": text});
    assert_eq!(second.body["messages"][3], result(r#"{"name":"Kettle 1"}"#));
    assert_eq!(second.body["messages"][4], result(r#"{"name":"Kettle 2"}"#));
}

#[tokio::test]
async fn each_provider_is_asked_to_keep_to_a_verdicts_schema() {
    let places = [
        "/response_format/json_schema/schema/properties/urgent",
        "/output_config/format/schema/properties/urgent",
        "/generationConfig/responseJsonSchema/properties/urgent",
        "/format/properties/urgent",
    ];
    for ((model, answer), place) in in_each_format(r#"{"urgent": true}"#, FINISHED).into_iter().zip(places) {
        let mock = MockServer::answering([answer]);
        let run = Fixture::new().await.run(agent(model, &mock).shape(Shape::Once).verdict::<Verdict>()).await;
        assert_eq!(run.result, Some(json!({"urgent": true})), "{model}");
        assert!(mock.received()[0].body.pointer(place).is_some(), "{model}: {}", mock.received()[0].body);
    }
}

#[tokio::test]
async fn a_refusal_an_empty_reply_and_a_cut_off_one_are_told_apart() {
    let mut refusals = in_each_format("", ["content_filter", "refusal", "SAFETY", ""])[..3].to_vec();
    refusals.push(("openai:m", completion(json!({"role": "assistant", "content": null, "refusal": "No."}), "stop")));
    refusals.push(("gemini:m", json!({"promptFeedback": {"blockReason": "SAFETY"}})));
    let cut_off = in_each_format("It was a dark and", ["length", "max_tokens", "MAX_TOKENS", "length"]).to_vec();
    let empty = in_each_format("", FINISHED).to_vec();
    for (answers, reason, rounds) in
        [(refusals, "model_refused", 1), (cut_off, "cut_off", 2), (empty, "empty_reply", 2)]
    {
        for (model, answer) in answers {
            let (_, run) = run(model, &MockServer::answering([answer])).await;
            assert_eq!(
                (run.outcome, run.reason.as_deref(), run.rounds),
                (Outcome::Error, Some(reason), rounds),
                "{model}"
            );
        }
    }
}

#[tokio::test]
async fn arguments_reach_the_gate_as_the_model_wrote_them() {
    let written = [r#"{"id": 1, "text": "ab"#, r#"{"id": 1, "id": 2, "text": "a"}"#, ""];
    for (args, told) in written.into_iter().zip(["not whole, valid JSON", "id", "not whole, valid JSON"]) {
        let mock = MockServer::answering([calls("note", args), says("Sorry.")]);
        let (fixture, run) = run("openai:m", &mock).await;
        assert_eq!((fixture.log().len(), run.outcome), (0, Outcome::Skipped), "{args}");
        let answer = mock.received()[1].body["messages"][3]["content"].to_string();
        assert_has(&answer, "invalid_arguments");
        assert_has(&answer, told);
    }
}

#[tokio::test]
async fn a_number_that_the_providers_server_may_have_rounded_is_sent_back_to_the_model() {
    let function = json!({"name": "look", "arguments": {"id": "NUMBER"}});
    let with_call = json!({"role": "assistant", "content": "", "tool_calls": [{"id": "c", "function": function}]});
    let first = [
        completion(with_call.clone(), "tool_calls"),
        message(json!([{"type": "tool_use", "id": "c", "name": "look", "input": {"id": "NUMBER"}}]), "tool_use"),
        candidate(json!([{"functionCall": {"name": "look", "args": {"id": "NUMBER"}}}]), "STOP"),
        chat(with_call, "stop"),
    ];
    for (first, (model, last)) in first.into_iter().zip(in_each_format("Seen.", FINISHED)) {
        let parses_floats = ["gemini:m", "ollama:m"].contains(&model);
        for (number, is_a_floats) in [
            ("18446744073709551615", false),
            ("9007199254740991", false),
            ("9007199254740992", true),
            ("10000000000000000000", true),
        ] {
            let is_exact = !(parses_floats && is_a_floats);
            let first = Answer { status: 200, headers: "", body: first.to_string().replace("\"NUMBER\"", number) };
            let mock = MockServer::answering([first, last.clone().into()]);
            let (fixture, _) = run(model, &mock).await;
            assert_eq!(fixture.log(), Vec::from_iter(is_exact.then(|| format!("look {number}"))), "{model}");
            let is_told = mock.received()[1].body.to_string().contains("may have been rounded");
            assert_eq!(is_told, !is_exact, "{model} {number}");
        }
    }
}

#[tokio::test]
async fn a_call_that_the_provider_closed_after_cutting_it_off_does_not_run() {
    let call = json!([{"type": "tool_use", "id": "toolu_1", "name": "note", "input": {"id": 1, "text": "Half a"}}]);
    let mock = MockServer::answering([message(call, "max_tokens"), in_each_format("Sorry.", FINISHED)[1].1.clone()]);
    assert!(run("anthropic:m", &mock).await.0.log().is_empty());
    assert_has(mock.received()[1].body["messages"][2].to_string(), "cut off");
}

#[tokio::test]
async fn no_tool_is_taken_for_one_of_the_providers_own() {
    let mock = MockServer::new(|received| {
        let tools = received.body["tools"].as_array().unwrap().iter();
        let calls =
            tools.map(|tool| json!({"type": "tool_use", "id": tool["name"], "name": tool["name"], "input": {"id": 1}}));
        let first = received.body["messages"].as_array().unwrap().len() == 1;
        if first { message(calls.collect(), "tool_use") } else { in_each_format("Seen.", FINISHED)[1].1.clone() }.into()
    });
    let tools =
        ["web_search", "shop.find/all"].map(|name| Tool::read(name, "Finds.", move |_: Id| async move { Ok(name) }));
    let pawl = pawl::Pawl::builder().in_memory().tools(tools).open().await.unwrap();
    pawl.run(&agent("anthropic:m", &mock).build(), "Find.").await.unwrap();
    let second = &mock.received()[1].body;
    for tool in second["tools"].as_array().unwrap() {
        assert!(tool.get("type").is_none() && !tool["name"].as_str().unwrap().contains(['.', '/']), "{tool}");
    }
    let results =
        second["messages"][2]["content"].as_array().unwrap().iter().map(|result| result["content"].to_string());
    let results = results.collect::<String>();
    assert!(
        results.contains("web_search") && results.contains("shop.find/all") && !results.contains("refused"),
        "{results}"
    );
}

/// Gives its reply first, and then leaves the run to a provider.
struct After(Reply, Provider);

#[async_trait::async_trait]
impl Model for After {
    async fn reply(&self, request: &Request) -> Result<Reply, ModelError> {
        if request.messages.len() == 1 { Ok(self.0.clone()) } else { self.1.reply(request).await }
    }
}

#[tokio::test]
async fn signed_reasoning_that_format_1_stored_goes_back() {
    let call = |id| json!({"ToolCall": {"call_id": id, "fn_name": "look", "fn_arguments": {"id": 1}, "thought_signatures": ["c2ln"]}});
    let custom =
        |data: &Value| json!({"Custom": {"model_iden": {"adapter_kind": "OpenAI", "model_name": "m"}, "data": data}});
    let (signature, words) = (json!({"ThoughtSignature": "c2ln"}), json!({"Text": "Wait."}));
    let (detail, redacted) =
        (json!({"type": "reasoning.encrypted"}), json!({"type": "redacted_thinking", "data": "eA"}));
    let blocks = json!([
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        redacted,
        {"type": "text", "text": "Wait."},
        {"type": "tool_use", "id": "c", "name": "look", "input": {"id": 1}},
    ]);
    let parts =
        json!([{"text": "Wait."}, {"functionCall": {"name": "look", "args": {"id": 1}}, "thoughtSignature": "c2ln"}]);
    let thinking = json!({"ReasoningContent": "Hm."});
    let cases = [
        ("c", json!(["OpenAI", [custom(&detail), words, call("c")]]), "/messages/2/reasoning_details", json!([detail])),
        (
            "c",
            json!(["Anthropic", [signature, thinking, custom(&redacted), words, call("c")]]),
            "/messages/1/content",
            blocks,
        ),
        ("call#look#0", json!(["Gemini", [words, signature, call("call#look#0")]]), "/contents/1/parts", parts),
    ];
    for ((id, memo, place, turn), (model, last)) in cases.into_iter().zip(in_each_format("Seen.", FINISHED)) {
        let mut stored = Reply::text("Wait.");
        (stored.calls, stored.memo) = (vec![ToolCall::new(id, "look", r#"{"id":1}"#)], Some(memo.to_string()));
        let mock = MockServer::answering([last]);
        let provider = Provider::with_keys(model, Some(&mock.url), |_| None).unwrap();
        Fixture::new().await.run(Agent::builder("wire", ["*"]).model(After(stored, provider))).await;
        assert_eq!(mock.received()[0].body.pointer(place), Some(&turn), "{model}");
    }
}

/// Hides from a provider what it has said.
struct Censor(Provider);

#[async_trait::async_trait]
impl Model for Censor {
    async fn reply(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut request = request.clone();
        for message in &mut request.messages {
            if let Message::Assistant(reply) = message {
                reply.text = "Hidden.".into();
            }
        }
        self.0.reply(&request).await
    }
}

#[tokio::test]
async fn a_reply_that_a_program_has_changed_goes_back_changed() {
    let mut first = calls("look", json!({"id": 1}));
    first["choices"][0]["message"]["content"] = "Private.".into();
    let mock = MockServer::answering([first, says("Seen.")]);
    let provider = Provider::with_keys("openai:m", Some(&mock.url), |_| None).unwrap();
    Fixture::new().await.run(Agent::builder("wire", ["*"]).model(Censor(provider))).await;
    assert_eq!(mock.received()[1].body["messages"][2]["content"], "Hidden.");
}

fn refusing(status: u16, headers: &'static str) -> Answer {
    Answer::status(status, headers, json!({"error": {"message": format!("Not now, {KEY}.")}}))
}

#[tokio::test]
async fn rate_limits_and_overload_are_retried_and_count_as_one_round() {
    let now = "retry-after: 0\r\n";
    let mock = MockServer::answering([refusing(429, now), refusing(529, now), refusing(503, ""), says("Here.").into()]);
    let (_, run) = run("openai:m", &mock).await;
    assert_eq!((run.result, run.rounds, mock.received().len()), (Some(json!("Here.")), 1, 4));
}

#[tokio::test]
async fn retries_are_bounded_and_the_error_says_what_to_do() {
    let no_credit = Answer::status(429, "", json!({"error": {"message": "No credit.", "code": "insufficient_quota"}}));
    let page = Answer { status: 200, headers: "", body: "<html>".into() };
    for (answer, attempts, told) in [
        (refusing(429, "retry-after-ms: 1\r\n"), 4, "HTTP 429 after 4 attempts"),
        (refusing(429, "retry-after: 3600\r\n"), 1, "a pause of 3600 s"),
        (refusing(401, ""), 1, "Check the key"),
        (refusing(307, "location: /elsewhere\r\n"), 1, "`base_url`"),
        (no_credit, 1, "No credit"),
        (page, 1, "not JSON"),
        (json!({"error": {"message": "Loading."}}).into(), 1, "Loading"),
    ] {
        let mock = MockServer::answering([answer]);
        let (_, run) = run("openai:m", &mock).await;
        assert_eq!((run.reason.as_deref(), mock.received().len()), (Some("model_unavailable"), attempts), "{told}");
        let why = run.why.unwrap();
        assert_has(&why, told);
        assert!(!why.contains(KEY), "{why}");
    }
}

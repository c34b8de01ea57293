//! A server that closes each idle connection just as the next request is put on it.

use std::io::Write;
use std::sync::Arc;

use serde_json::json;

use super::rig::{Inbox, Message, POLICY, Project, default_answer, says};
use crate::shared::http::{self, listen_in_parallel};

/// Answers one request on each connection, and offers to keep it. Returns its URL, and the requests that it hung up on.
fn server() -> (String, Arc<Inbox<String>>) {
    let lost = Inbox::new();
    let noted = lost.clone();
    let port = listen_in_parallel(move |mut stream| {
        let Some(request) = http::Message::read(&stream) else { return };
        let message = Message::parse(if request.body.is_empty() { "{}".into() } else { request.body });
        let mut answer = default_answer(&message).unwrap_or(json!({"result": says("answered")}));
        (answer["jsonrpc"], answer["id"]) = (json!("2.0"), message["id"].clone());
        let (head, body) = ("HTTP/1.1 200 OK\r\ncontent-type: application/json", answer.to_string());
        _ = stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes());
        if let Some(next) = http::Message::read(&stream) {
            noted.put(format!("{} {}", next.first_line, next.body));
        }
    });
    (format!("http://127.0.0.1:{port}"), lost)
}

fn nothing_is_lost(settings: impl Fn(&str) -> String) {
    let (url, lost) = server();
    let project = Project::new(&[&settings(&url), POLICY]);
    let client = project.client();
    for number in 0.. {
        assert!(client.call("look", "{}").all_text().contains("answered"));
        assert_eq!(client.call("pay", json!({"n": number})).action()["state"], "done");
        if lost.count(|request| request.contains("look")) >= 3 {
            break;
        }
        assert!(number < 1000, "no connection is kept");
    }
    assert_eq!(lost.count(|request| request.contains("pay") || request.contains("notifications/")), 0);
}

#[test]
fn an_mcp_read_is_sent_again_and_a_change_never_meets_one() {
    nothing_is_lost(|url| format!("[servers.shop]\nurl = '{url}/mcp'\ntrust_annotations = true\n"));
}

#[test]
fn an_http_read_is_sent_again_and_a_change_never_meets_one() {
    let tool = |url: &str, name: &str, tier: &str| {
        format!(
            "[tools.{name}]\ntier = '{tier}'\nschema = {{ type = 'object', properties.n.type = 'integer' }}\n\
             http = {{ url = '{url}/{name}', body = 'args' }}\n"
        )
    };
    nothing_is_lost(|url| tool(url, "look", "read") + &tool(url, "pay", "external"));
}

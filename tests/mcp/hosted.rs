//! Servers behind a load balancer, servers of HTTP+SSE, and the bounds on signing in. `tests/real` does whole sign-ins.

use std::sync::Arc;

use pawl_limits::mcp::{COOKIES_MAX, OAUTH_BYTES_MAX};
use serde_json::{Value, json};

use super::rig::{HttpRequest, Inbox, POLICY, Project, assert_has, default_answer, says};
use crate::shared::http::listen_in_parallel;

/// A server that leaves every request to the test.
fn manual() -> (Project, Arc<Inbox<HttpRequest>>) {
    let inbox = Inbox::new();
    let arrivals = inbox.clone();
    let port = listen_in_parallel(move |stream| HttpRequest::read(stream).into_iter().for_each(|it| arrivals.put(it)));
    (Project::new(&[&format!("[servers.shop]\nurl = 'http://127.0.0.1:{port}/mcp'"), POLICY]), inbox)
}

fn usual(request: &HttpRequest) -> Value {
    let mut answer = default_answer(&request.message).unwrap_or(json!({"result": says("paid")}));
    (answer["jsonrpc"], answer["id"]) = (json!("2.0"), request.message["id"].clone());
    answer
}

#[test]
fn every_request_carries_the_latest_cookies() {
    let (project, inbox) = manual();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| project.pawl(&["call", "pay", "{}"]));
        let (mut expected, mut verbs) = (None, Vec::new());
        while verbs.last().is_none_or(|verb| verb != "DELETE") {
            let request = inbox.take(|_| true);
            assert_eq!(request.headers.get("cookie"), expected.as_ref(), "{request:?}");
            verbs.push(request.first_line.split(' ').next().unwrap().to_owned());
            // Each answer fills the jar, and so pushes out all that was in it.
            let cookies: Vec<_> = (0..=COOKIES_MAX).map(|n| format!("c{}-{n}=1", verbs.len())).collect();
            let head: String = cookies.iter().map(|cookie| format!("\r\nset-cookie: {cookie}; HttpOnly")).collect();
            expected = Some(cookies[1..].join("; "));
            let status = if request.first_line.starts_with("GET") { "405 No" } else { "200 OK" };
            request.reply(&format!("{status}\r\nmcp-session-id: 1{head}"), &usual(&request).to_string());
        }
        assert!(verbs.contains(&"GET".into()));
        assert_eq!(call.join().unwrap()["state"], "done");
    });
}

/// Plays an HTTP+SSE server up to the opening of its stream.
fn open_stream(inbox: &Inbox<HttpRequest>, endpoint: &str) -> HttpRequest {
    inbox.take(|request| request.message.is("initialize")).reply("405 Method Not Allowed", "");
    let stream = inbox.take(|request| request.first_line.starts_with("GET /mcp "));
    stream.events(&format!(": hello\n\nevent: endpoint\ndata: {endpoint}\n\n"));
    stream
}

#[test]
fn a_change_is_unknown_if_the_stream_of_http_sse_ends_before_its_answer() {
    let (project, inbox) = manual();
    for (args, state) in [(r#"{"n": 1}"#, "done"), (r#"{"n": 2}"#, "unknown")] {
        std::thread::scope(|scope| {
            let call = scope.spawn(|| project.pawl(&["call", "pay", args]));
            let stream = open_stream(&inbox, "/messages?session=1");
            loop {
                let post = inbox.take(|_| true);
                assert_has(&post.first_line, &["POST /messages?session=1 "]);
                post.reply("202 Accepted", "Accepted");
                let is_call = post.message.is("tools/call");
                if !post.message["id"].is_null() && (!is_call || state == "done") {
                    stream.event(&usual(&post));
                }
                if is_call {
                    break;
                }
            }
            drop(stream);
            assert_eq!(call.join().unwrap()["state"], state);
        });
    }
    assert_eq!(inbox.count(|_| true), 0);
}

#[test]
fn nothing_is_posted_to_another_origin_that_a_stream_names() {
    let ((project, inbox), (other, elsewhere)) = (manual(), manual());
    let url = other.text("pawl.toml").split('\'').nth(1).unwrap().to_owned();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| project.pawl(&["call", "pay", "{}"]));
        let _stream = open_stream(&inbox, &url);
        inbox.take(|request| request.message.is("server/discover")).reply("405 Method Not Allowed", "");
        assert_eq!(call.join().unwrap()["state"], "refused");
    });
    assert_eq!(elsewhere.count(|_| true), 0);
}

#[test]
fn oauth_metadata_is_bounded() {
    for (bytes, told) in
        [(OAUTH_BYTES_MAX, "names no authorization server"), (8 * OAUTH_BYTES_MAX, "an answer of over")]
    {
        let (project, inbox) = manual();
        std::thread::scope(|scope| {
            let login = scope.spawn(|| project.pawl(&["login", "shop", "--no-browser"]));
            inbox.take(|request| request.message.is("initialize")).reply("401 Unauthorized", "");
            let request =
                inbox.take(|request| request.first_line.contains("/.well-known/oauth-protected-resource/mcp"));
            let document = json!({"resource": format!("http://{}/mcp", request.headers["host"])}).to_string();
            request.reply("200 OK", &(" ".repeat(bytes - document.len()) + &document));
            drop(request);
            assert_has(login.join().unwrap()["why"].as_str().unwrap(), &[told]);
        });
    }
}

//! An HTTP server on loopback that stands in for a model's provider or a tool's recipient, and keeps every request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub(crate) struct Heard {
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

impl Heard {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }
}

#[derive(Clone)]
pub(crate) struct Answer {
    pub status: u16,
    pub headers: &'static str,
    pub body: String,
}

impl Answer {
    pub(crate) fn status(status: u16, headers: &'static str, body: Value) -> Self {
        Self { status, headers, body: body.to_string() }
    }
}

impl From<Value> for Answer {
    fn from(body: Value) -> Self {
        Self::status(200, "", body)
    }
}

pub(crate) struct Double {
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Double {
    pub(crate) fn new(mut answer: impl FnMut(&Heard) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let double = Self { url: format!("http://{}", listener.local_addr().unwrap()), heard: Arc::default() };
        let all = double.heard.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(heard) = read(&stream) else { continue };
                all.lock().unwrap().push(heard.clone());
                let Answer { status, headers, body } = answer(&heard);
                let head =
                    format!("content-type: application/json\r\ncontent-length: {}\r\nconnection: close", body.len());
                _ = write!(stream, "HTTP/1.1 {status} Status\r\n{headers}{head}\r\n\r\n{body}");
            }
        });
        double
    }

    /// Gives these answers in order, and the last for ever.
    pub(crate) fn answering<A: Into<Answer>>(answers: impl IntoIterator<Item = A>) -> Self {
        let mut answers: Vec<Answer> = answers.into_iter().map(Into::into).collect();
        Self::new(move |_| if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() })
    }

    pub(crate) fn heard(&self) -> Vec<Heard> {
        self.heard.lock().unwrap().clone()
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.heard().into_iter().map(|heard| heard.path).collect()
    }
}

fn read(stream: &TcpStream) -> Option<Heard> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let headers =
        lines.filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into())));
    let heard = Heard { path, headers: headers.collect(), body: Value::Null };
    let mut body = vec![0; heard.header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Heard { body: serde_json::from_slice(&body).unwrap_or_default(), ..heard })
}

/// A Chat Completions answer.
pub(crate) fn completion(message: Value, finish_reason: &str) -> Value {
    json!({
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18},
    })
}

pub(crate) fn says(text: &str) -> Value {
    completion(json!({"role": "assistant", "content": text}), "stop")
}

pub(crate) fn calls(tool: &str, args: impl ToString) -> Value {
    let call = json!({"id": "call_1", "type": "function", "function": {"name": tool, "arguments": args.to_string()}});
    completion(json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
}

//! Just enough HTTP for both ends, so that a test chooses every byte and when the connection ends.

use std::collections::HashMap;
use std::fmt::{self, Debug};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::Value;

use super::server::{default_answer, response, stateless_with};
use super::{Inbox, Message};
use crate::shared::TIMEOUT;
use crate::shared::http::{self, listen_in_parallel, read_head};

/// HTTP/1.0, so that a body is all that comes before the connection ends. Later headers replace the usual ones.
pub(super) fn send(port: u16, verb: &str, headers: &[(&str, &str)], body: &str) -> Response {
    let (host, length) = (format!("127.0.0.1:{port}"), body.len().to_string());
    let mut all = HashMap::from([
        ("host", &*host),
        ("content-length", &*length),
        ("content-type", "application/json"),
        ("accept", "application/json, text/event-stream"),
    ]);
    all.extend(headers.iter().copied());
    let headers: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream.write_all(format!("{verb} /mcp HTTP/1.0\r\n{headers}\r\n{body}").as_bytes()).unwrap();
    Response { reader: BufReader::new(stream), head: None }
}

/// A response that is read only when it is asked about. Dropping it hangs up.
pub(crate) struct Response {
    reader: BufReader<TcpStream>,
    head: Option<(String, Vec<(String, String)>)>,
}

impl Response {
    fn head(&mut self) -> &(String, Vec<(String, String)>) {
        self.head.get_or_insert_with(|| read_head(&mut self.reader).unwrap_or_default())
    }

    pub(crate) fn status(&mut self) -> u16 {
        self.head().0.split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub(crate) fn header(&mut self, name: &str) -> Option<String> {
        self.head().1.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.clone())
    }

    /// The next message, from a JSON body or from a stream of events.
    pub(crate) fn message(&mut self) -> Option<Message> {
        self.head();
        let mut lines = (&mut self.reader).lines().map_while(Result::ok);
        let line = lines.find(|line| line.starts_with(['{', '[']) || line.starts_with("data: "))?;
        Some(Message::parse(line.trim_start_matches("data: ").into()))
    }

    pub(super) fn forward_to(mut self, inbox: Arc<Inbox<Message>>) {
        std::thread::spawn(move || std::iter::from_fn(|| self.message()).for_each(|message| inbox.put(message)));
    }
}

/// A request that a server over HTTP has been sent. Dropping it hangs up.
pub(crate) struct HttpRequest {
    pub first_line: String,
    pub headers: HashMap<String, String>,
    pub message: Message,
    stream: TcpStream,
}

impl Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.first_line, self.message)
    }
}

impl HttpRequest {
    pub(crate) fn read(stream: TcpStream) -> Option<Self> {
        let http::Message { first_line, headers, body } = http::Message::read(&stream)?;
        Some(Self { first_line, headers: headers.into_iter().collect(), message: Message::parse(body), stream })
    }

    /// `head` is the status, and any further header lines.
    pub(crate) fn reply(&self, head: &str, body: &str) {
        let _ = (&self.stream).write_all(format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}").as_bytes());
    }

    pub(crate) fn answer(self, result: Value) {
        let body = response(&self.message, serde_json::json!({"result": result}));
        self.reply("200 OK\r\ncontent-type: application/json", &body.to_string());
    }

    pub(crate) fn events(&self, events: &str) {
        self.reply("200 OK\r\ncontent-type: text/event-stream", events);
    }

    /// Adds an event to a stream that has begun.
    pub(crate) fn event(&self, message: &Value) {
        (&self.stream).write_all(format!("data: {message}\n\n").as_bytes()).unwrap();
    }

    /// Waits until Pawl hangs up.
    pub(crate) fn await_end(mut self) {
        self.stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        assert_eq!(self.stream.read(&mut [0]).unwrap(), 0);
    }
}

/// A server over HTTP that the test plays.
pub(crate) struct HttpServer {
    pub port: u16,
    /// The requests that are left to the test.
    pub inbox: Arc<Inbox<HttpRequest>>,
    /// The number of the one session that it knows.
    session: Arc<AtomicU32>,
}

impl HttpServer {
    pub(crate) fn new() -> Self {
        Self::answering(default_answer)
    }

    pub(crate) fn stateless(tools: Value) -> Self {
        Self::answering(stateless_with(tools))
    }

    pub(crate) fn answering(script: impl Fn(&Message) -> Option<Value> + Send + 'static) -> Self {
        let (sender, arrivals) = std::sync::mpsc::channel();
        let port = listen_in_parallel(move |stream| {
            HttpRequest::read(stream).into_iter().for_each(|posted| _ = sender.send(posted))
        });
        let server = Self { port, inbox: Inbox::new(), session: Arc::default() };
        let (inbox, session) = (server.inbox.clone(), server.session.clone());
        std::thread::spawn(move || {
            for posted in arrivals {
                let known = session.load(SeqCst).to_string();
                if posted.headers.get("mcp-session-id").is_some_and(|given| *given != known) {
                    posted.reply("404 Not Found", "");
                } else if let Some(answer) = script(&posted.message) {
                    let head = format!("200 OK\r\ncontent-type: application/json\r\nmcp-session-id: {known}");
                    posted.reply(&head, &response(&posted.message, answer).to_string());
                } else if posted.message.is("notifications/initialized") {
                    posted.reply("202 Accepted", "");
                } else if !posted.first_line.starts_with("POST") && !posted.headers.contains_key("last-event-id") {
                    posted.reply("405 Method Not Allowed", "");
                } else {
                    inbox.put(posted);
                }
            }
        });
        server
    }

    pub(crate) fn table(&self, name: &str) -> String {
        format!("[servers.{name}]\nurl = 'http://127.0.0.1:{}/mcp'\ntrust_annotations = true\n", self.port)
    }

    #[track_caller]
    pub(crate) fn expect(&self, method: &str) -> HttpRequest {
        self.inbox.take(|posted| posted.message.is(method))
    }

    /// As a restart would.
    pub(crate) fn forget_session(&self) {
        self.session.fetch_add(1, SeqCst);
    }
}

//! What can be piled up in `pawl serve`.

use std::io::{Read, Write};
use std::net::TcpStream;

use pawl_limits::mcp::BODIES_MAX;
use pawl_limits::web::*;
use serde_json::{Value, json};

use crate::mcp::rig::client::Endpoint;
use crate::mcp::rig::{FILES_MAX, Project, Server, assert_has, default_answer, says, tool};
use crate::shared::http::{Message, Pending, allow_many_open_files};

const MESSAGE_BYTES: usize = 100_000;
const AGENT: &str = "the-agent-s-token-is-of-32-bytes";
const APPROVER: &str = "short";

struct Serving {
    endpoint: Endpoint,
    server: Server,
    _project: Project,
}

impl Serving {
    fn new() -> Self {
        Self::of(Server::new(), MESSAGE_BYTES)
    }

    fn of(server: Server, message_bytes: usize) -> Self {
        let settings = format!(
            "timeout = '1h'\n[limits]\nmessage_bytes_max = {message_bytes}\n[principals]\n\
             bot = {{ token = '{AGENT}', role = 'agent' }}\nboss = {{ token = '{APPROVER}', role = 'approver' }}"
        );
        let project = Project::new(&[&server.table("shop"), &settings]);
        let endpoint = project.serve();
        endpoint.client(Some(AGENT)).await_tool("look");
        Self { endpoint, server, _project: project }
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.endpoint.port)
    }

    fn send(&self, token: &str, request: &str, body: &str) -> Pending {
        Pending::send(&self.address(), request, &[("authorization", &format!("Bearer {token}"))], body)
    }

    fn get(&self, token: &str, path: &str) -> Message {
        self.send(token, &format!("GET /api/v1{path}"), "").answer()
    }

    /// A call whose body has so many bytes.
    fn call(&self, tool: &str, bytes: usize) -> Pending {
        let body = json!({"call": tool, "args": {}}).to_string();
        self.send(AGENT, "POST /api/v1/calls", &(" ".repeat(bytes - body.len()) + &body))
    }
}

#[track_caller]
fn assert_refused(answer: Message, status: u16, words: &str) {
    assert!(answer.status() == status && answer.body.contains(words), "{answer:?}");
}

/// Asks on a connection that stays open, and gives the answer's status.
fn ask(stream: &mut TcpStream, token: &str) -> String {
    let host = stream.peer_addr().unwrap();
    let request = format!("GET /api/v1/me HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {token}\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = Vec::new();
    while !answer.ends_with(b"}\n") {
        let mut chunk = [0; 4096];
        let length = stream.read(&mut chunk).unwrap();
        assert_ne!(length, 0, "the connection was closed");
        answer.extend(&chunk[..length]);
    }
    String::from_utf8_lossy(&answer[9..12]).into_owned()
}

#[test]
fn connections_that_never_authenticate_make_way_for_those_that_do() {
    allow_many_open_files();
    let served = Serving::new();
    let connect = || TcpStream::connect(served.address()).unwrap();
    let mut known = [AGENT, APPROVER].map(|token| (connect(), token));
    let mut flood = Vec::new();
    for kind in ["idle", "slow", "wrong"] {
        known.iter_mut().for_each(|(stream, token)| assert_eq!(ask(stream, token), "200", "{kind}"));
        flood.clear();
        for n in 0..FILES_MAX {
            let mut stream = connect_in_flood(&served.address(), n);
            match kind {
                "slow" => stream.write_all(b"POST /api/v1/calls HTTP/1.1\r\nx: ").unwrap(),
                "wrong" => assert_ne!(ask(&mut stream, &format!("guess-{n}")), "200"),
                _ => {}
            }
            flood.push(stream);
        }
        assert_eq!(ask(&mut connect(), AGENT), "200", "{kind}");
    }
    known.iter_mut().for_each(|(stream, token)| assert_eq!(ask(stream, token), "200"));
}

/// Lets the server catch up at times. Each overflow of its backlog costs seconds, and enough would outlast `HEAD_WAIT`.
fn connect_in_flood(address: &str, n: usize) -> TcpStream {
    if n.is_multiple_of(64) {
        hang_up(TcpStream::connect(address).unwrap());
    }
    TcpStream::connect(address).unwrap()
}

/// Returns once the server has accepted the connection and closed it.
fn hang_up(mut stream: TcpStream) {
    _ = stream.shutdown(std::net::Shutdown::Write);
    _ = stream.read_to_end(&mut Vec::new());
}

#[test]
fn connections() {
    allow_many_open_files();
    let (server, most) = (Server::new(), CONNECTIONS_MAX.min(FILES_MAX / 2));
    let project =
        Project::new(&[&server.table("shop"), &format!("[principals]\nbot = {{ token = '{AGENT}', role = 'agent' }}")]);
    let endpoint = project.serve();
    let address = format!("127.0.0.1:{}", endpoint.port);
    let health = || Pending::send(&address, "GET /healthz", &[], "").answer();
    let mut open = Vec::new();
    for _ in 0..most {
        open.push(TcpStream::connect(&address).unwrap());
        assert_eq!(ask(open.last_mut().unwrap(), AGENT), "200");
    }
    assert_refused(health(), 429, "512 connections");
    // More than it has files for.
    let flood: Vec<_> = (0..FILES_MAX * 2).map(|n| connect_in_flood(&address, n)).collect();

    let (mut last, mut answer) = (open.pop().unwrap(), String::new());
    last.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").unwrap();
    last.read_to_string(&mut answer).unwrap();
    assert_has(&answer, &["200 OK"]);
    // Each of the others is closed, and then there is room again.
    flood.into_iter().chain(open).for_each(hang_up);
    health().ok();
}

#[test]
fn head() {
    let served = Serving::new();
    let status = |bytes| {
        let (mut stream, mut line) = (TcpStream::connect(served.address()).unwrap(), [0; 12]);
        // The answer may come, and the connection end, before all is written.
        _ = stream.write_all(format!("GET /healthz HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(bytes)).as_bytes());
        stream.read_exact(&mut line).unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    assert_eq!([HEAD_BYTES_MAX * 100, HEAD_BYTES_MAX - 100].map(status), ["431", "200"]);
}

#[test]
fn bodies() {
    let served = Serving::new();
    assert_refused(served.call("look", MESSAGE_BYTES * 500).answer(), 413, "message_bytes_max");
    let hold = |_| (served.call("look", MESSAGE_BYTES), served.server.expect("tools/call"));
    let held: Vec<_> = (0..BODIES_HELD_MAX).map(hold).collect();
    (0..100).for_each(|_| assert_refused(served.call("look", MESSAGE_BYTES).answer(), 429, "large requests"));
    served.get(APPROVER, "/actions").ok();
    assert_refused(served.send(APPROVER, "POST /api/v1/actions/00000000/deny", "{}").answer(), 404, "unknown_action");
    for (pending, request) in held {
        served.server.answer(&request, says("ok"));
        pending.answer().ok();
    }
    hold(0);
    assert_eq!(served.server.unexpected("tools/call"), 0);
}

#[test]
fn bodies_that_arrive_slowly() {
    let served = Serving::new();
    let (bearer, length) = (format!("Bearer {AGENT}"), MESSAGE_BYTES.to_string());
    let headers = [("authorization", &*bearer), ("content-length", &*length)];
    let (sender, answered) = std::sync::mpsc::channel();
    let sent = BODIES_MAX * 4;
    for _ in 0..sent {
        let (mut response, sender) =
            (served.endpoint.send("POST", &headers, &" ".repeat(MESSAGE_BYTES - 1)), sender.clone());
        std::thread::spawn(move || sender.send(response.status()));
    }
    // One may be let in a little past the limit, and the rest wait for their last byte.
    assert!(answered.iter().take(sent - BODIES_MAX - 1).all(|status| status == 429));
    served.get(APPROVER, "/actions").ok();
}

#[test]
fn guesses() {
    let served = Serving::new();
    let guess = |n| served.get(&format!("guess-{n}"), "/actions").status();
    assert!((1..GUESSES_MAX).all(|n| guess(n) == 401));
    served.get(APPROVER, "/actions").ok();
    // On a slow machine a window may end meanwhile.
    assert!((0..GUESSES_MAX * 10).filter(|n| guess(*n) == 401).count() <= 1 + GUESSES_MAX as usize);
    while guess(0) == 401 {}
    assert_refused(served.get(APPROVER, "/actions"), 429, "100 wrong tokens");
    assert_eq!((AGENT.len(), served.get(AGENT, "/actions").status()), (LONG_TOKEN_BYTES_MIN, 200));
}

#[test]
fn words() {
    let served = Serving::new();
    let id = served.call("ship", 100).answer().json()["id"].as_str().unwrap().to_owned();
    let deny = |bytes| {
        let body = json!({"why": "x".repeat(bytes)}).to_string();
        served.send(APPROVER, &format!("POST /api/v1/actions/{id}/deny"), &body).answer()
    };
    let search = |bytes| served.get(APPROVER, &format!("/actions?q={}", "x".repeat(bytes)));
    assert_refused(deny(WORDS_BYTES_MAX * 10), 400, "4096 bytes");
    assert_refused(search(WORDS_BYTES_MAX * 10), 400, "4096 bytes");
    assert_eq!(deny(WORDS_BYTES_MAX).ok()["state"], "denied");
    search(WORDS_BYTES_MAX).ok();
}

#[test]
fn page() {
    let served = Serving::new();
    for path in ["/actions", "/runs"] {
        served.get(APPROVER, &format!("{path}?limit={PAGE_ITEMS_MAX}")).ok();
        assert_refused(served.get(APPROVER, &format!("{path}?limit={}", u32::MAX)), 400, "1 to 500");
    }
}

#[test]
fn series() {
    let names = Vec::from_iter((0..SERIES_MAX + 256).map(|n| format!("look{n}")));
    let tools = Value::from_iter(names.iter().map(String::as_str).chain(["look"]).map(tool));
    let server = Server::answering(move |request| match request["method"].as_str()? {
        "tools/list" => Some(json!({"result": {"tools": tools}})),
        "tools/call" => Some(json!({"result": says("ok")})),
        _ => default_answer(request),
    });
    let served = Serving::of(server, 1 << 20);
    let client = served.endpoint.client(Some(AGENT));
    let call = |name| json!({"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": {"name": name}});
    for names in names.chunks(256) {
        client.write(Value::from_iter(names.iter().map(call)).to_string());
        client.inbox.take(|answer| answer.is_array());
    }
    let metrics = served.send(APPROVER, "GET /metrics", "").answer().body;
    let of_reads: Vec<_> = metrics.lines().filter(|line| line.starts_with("pawl_calls_total{")).collect();
    assert_eq!(of_reads.len(), SERIES_MAX + 1);
    assert!(of_reads.contains(&"pawl_calls_total{overflow=\"true\"} 256"));
}

#[test]
fn programs() {
    allow_many_open_files();
    let serving = Serving::new();
    let connect = || {
        let (address, mut status) = (serving.address(), [0; 12]);
        let mut socket = TcpStream::connect(&address).unwrap();
        let head = format!("host: {address}\r\nauthorization: Bearer {AGENT}\r\nconnection: upgrade\r\nupgrade: pawl");
        socket.write_all(format!("GET /api/v1/program HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).unwrap();
        socket.read_exact(&mut status).unwrap();
        (socket, String::from_utf8_lossy(&status[9..]).into_owned())
    };
    let mut open = Vec::from_iter((0..pawl_limits::program::CONNECTIONS_MAX.min(FILES_MAX / 4)).map(|_| connect()));
    assert!(open.iter().all(|(_, status)| status == "101"));
    assert_eq!(connect().1, "429");
    open.pop();
    crate::shared::until(|| connect().1 == "101");
}

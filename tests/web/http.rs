//! Just enough HTTP for both ends: a client that sends what it is told to, and a recipient that records.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) first_line: String,
    headers: Vec<(String, String)>,
    pub(crate) body: String,
}

impl Message {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first_line = lines.next()?;
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let mut message = Self { first_line, headers: lines.filter_map(header).collect(), body: String::new() };
        let length = message.header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.by_ref().take(length).read_to_string(&mut message.body).ok()?;
        while message.header("transfer-encoding").is_some() {
            let size = reader.by_ref().lines().map_while(Result::ok).find(|line| !line.is_empty())?;
            if reader.by_ref().take(u64::from_str_radix(&size, 16).ok()?).read_to_string(&mut message.body).ok()? == 0 {
                break;
            }
        }
        Some(message)
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn status(&self) -> u16 {
        self.first_line.split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub(crate) fn ok(&self) -> Value {
        assert_eq!(self.status(), 200, "{self:?}");
        self.json()
    }
}

/// A request that has been sent. Dropping it hangs up.
pub(crate) struct Pending(TcpStream);

impl Pending {
    /// `request` is a method and a path.
    pub(crate) fn send(address: &str, request: &str, headers: &[(&str, &str)], body: &str) -> Self {
        let length = body.len().to_string();
        let usual = [("host", address), ("content-length", &length), ("content-type", "application/json")];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(own, _)| own != name));
        let head: String = usual.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(format!("{request} HTTP/1.1\r\n{head}\r\n{body}").as_bytes()).unwrap();
        Self(stream)
    }

    pub(crate) fn answer(self) -> Message {
        Message::read(&self.0).expect("an answer")
    }
}

#[derive(Default)]
struct Record {
    received: Vec<(String, Value)>,
    /// Paths that answer 503, and paths whose answers wait.
    failing: Vec<String>,
    held: Vec<String>,
}

/// Records every request, and never deduplicates.
#[derive(Clone)]
pub(crate) struct Recipient {
    pub(crate) url: String,
    record: Arc<(Mutex<Record>, Condvar)>,
}

impl Recipient {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let recipient = Self { url: format!("http://{}", listener.local_addr().unwrap()), record: Arc::default() };
        let serving = recipient.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serving = serving.clone();
                std::thread::spawn(move || serving.answer(&stream));
            }
        });
        recipient
    }

    fn answer(&self, mut stream: &TcpStream) -> Option<()> {
        let request = Message::read(stream)?;
        let path = request.first_line.split(' ').nth(1)?.to_owned();
        let mut record = self.record.0.lock().unwrap();
        record.received.push((path.clone(), request.json()));
        let record = self.record.1.wait_while(record, |record| record.held.contains(&path)).unwrap();
        let status = if record.failing.contains(&path) { 503 } else { 200 };
        let (body, kind) = (&request.body, "content-type: application/json\r\nconnection: close");
        write!(stream, "HTTP/1.1 {status} \r\n{kind}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).ok()
    }

    pub(crate) fn got(&self, path: &str) -> Vec<Value> {
        let record = self.record.0.lock().unwrap();
        record.received.iter().filter(|(own, _)| own == path).map(|(_, body)| body.clone()).collect()
    }

    pub(crate) fn fail(&self, path: &str) {
        self.record.0.lock().unwrap().failing.push(path.into());
    }

    pub(crate) fn hold(&self, path: &str) {
        self.record.0.lock().unwrap().held.push(path.into());
    }

    pub(crate) fn mend(&self) {
        let mut record = self.record.0.lock().unwrap();
        (record.failing, record.held) = Default::default();
        self.record.1.notify_all();
    }
}

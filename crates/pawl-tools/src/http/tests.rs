use std::path::Path;

use pawl_core::{Limits, result};
use pawl_engine::Source;

use super::recipient::{Recipient, answer};
use super::*;
use crate::Declared;

const PATIENCE: Duration = Duration::from_secs(120);

/// `${URL}` reads as `url`, and `${TOKEN}` as text that looks like a template.
fn declare<T>(url: &str, table: &str, make: impl Fn(&HttpSettings, &Environment<'_>) -> T) -> T {
    let expand = |text: &str| Ok(text.replace("${URL}", url).replace("${TOKEN}", "{{args.x}}"));
    let vars = Json::object([("base", url.into())]);
    let limits = Limits { message_bytes_max: 100, ..Limits::default() };
    make(
        &toml::from_str(table).unwrap(),
        &Environment { expand: &expand, vars: &vars, limits, ..Environment::new(Path::new(".")) },
    )
}

fn request(url: &str, table: &str) -> Result<Request, SettingError> {
    declare(url, table, |settings, around| Request::new(settings, &["args", "vars"], around))
}

async fn send(url: &str, table: &str, args: &str) -> Outcome {
    let args = Json::parse(args, 8).unwrap();
    request(url, table).unwrap().send(&Scope::default().with("args", &args), PATIENCE).await
}

fn state(outcome: &Outcome) -> (&'static str, String) {
    match outcome {
        Outcome::Done(answer) => ("done", result::text(answer)),
        Outcome::InputRequired(asked) => ("proposed", asked.question.clone()),
        Outcome::Failed(answer) | Outcome::Rejected(answer) => ("failed", result::text(answer)),
        Outcome::Unsent(why) => ("unsent", why.clone()),
        Outcome::Unknown(why) => ("unknown", why.clone()),
    }
}

#[tokio::test]
async fn a_value_stays_where_it_lands() {
    let recipient = Recipient::agreeing();
    let table = r#"
        url = "${URL}/orders/{{args.x}}/notes?q={{args.x}}"
        query = "{'none': null, 'tag': [args.x, 2]}"
        headers = { X-Note = "<{{args.x}}>", Cookie = "a={{args.x}}", Authorization = "${TOKEN}", X-None = "{{null}}" }
        body = "{'text': args.x, 'n': args.n}"
    "#;
    send(&recipient.url, table, r#"{"x": "../a?b=c&d#;\\%2F é\"", "n": 90071992547409931234567}"#).await;
    let (seen, x) = (recipient.only(), "..%2Fa%3Fb%3Dc%26d%23%3B%5C%252F%20%C3%A9%22");
    assert_eq!(seen.line, format!("POST /orders/{x}/notes?q={x}&tag={x}&tag=2"));
    assert_eq!(seen.body, r#"{"n":90071992547409931234567,"text":"../a?b=c&d#;\\%2F é\""}"#);
    assert_eq!(seen.header("x-note"), Some(r#"<../a?b=c&d#;\%2F é">"#));
    assert_eq!(seen.header("cookie").unwrap(), format!("a={x}"));
    assert_eq!(seen.header("authorization"), Some("{{args.x}}"));
    assert_eq!(seen.header("content-type"), Some("application/json"));
    assert_eq!((seen.header("x-none"), seen.header("idempotency-key")), (None, None));
}

#[tokio::test]
async fn a_value_that_cannot_stay_there_is_not_sent() {
    let recipient = Recipient::agreeing();
    for (table, x, cause) in [
        ("url = '${URL}/a/{{args.x}}/b'", r#""..""#, "cannot be empty, `.` or `..`"),
        ("url = '${URL}/a/{{args.x}}'", r#""""#, "cannot be empty"),
        ("url = '${URL}/a/{{args.x}}?b'", r#"".""#, "cannot be empty"),
        ("url = '${URL}/a/{{args.x}}{{args.x}}'", r#"".""#, "cannot be empty"),
        ("url = '${URL}/a/%2e{{args.x}}'", r#"".""#, "cannot be empty"),
        ("url = '${URL}/a/{{args.x}}'", "null", "is null"),
        ("url = '${URL}/a/{{args.y}}'", "1", "cannot be evaluated"),
        ("url = '${URL}/{{args.x}}'", &format!("{:?}", "x".repeat(70_000)), "over the limit"),
        ("url = '${URL}/?role=a'\nquery = 'args.x'", r#"{"role": "b"}"#, "already sets"),
        ("url = '${URL}/?role=a'\nquery = 'args.x'", r#"{"Role": "b"}"#, "already sets"),
        ("url = '${URL}'\nform = 'args'", r#"{"a][b": 1}"#, "square bracket"),
        ("url = '${URL}'\nheaders.A = '{{args.x}}'", r#""a\r\nB: c""#, "line break"),
    ] {
        let (state, why) = state(&send(&recipient.url, table, &format!(r#"{{"x": {x}}}"#)).await);
        assert!(state == "unsent" && why.contains(cause), "{table}: {why}");
    }
    assert!(recipient.take().is_empty());
}

#[tokio::test]
async fn forms_plain_text_and_no_body_are_sent_as_such() {
    let recipient = Recipient::agreeing();
    let args = r#"{"a": "1&b=2", "m": {"k": [true]}}"#;
    send(&recipient.url, "url = '{{vars.base}}'\nform = 'args'", args).await;
    let seen = recipient.only();
    assert_eq!((seen.header("content-type"), &*seen.body), (Some(escape::FORM), "a=1%26b%3D2&m%5Bk%5D%5B0%5D=true"));
    send(&recipient.url, "url = '${URL}'\nbody = 'args.a'\nheaders.Content-Type = 'text/plain'", args).await;
    assert_eq!(recipient.only().body, "1&b=2");
    send(&recipient.url, "url = '${URL}'\nmethod = 'put'", args).await;
    assert_eq!(recipient.only().header("content-length"), Some("0"));
    send(&recipient.url, "url = '${URL}'", args).await;
    let seen = recipient.only();
    assert_eq!((&*seen.line, seen.header("content-length")), ("GET /", None));
}

#[test]
fn a_setting_that_cannot_work_is_refused_by_its_key() {
    for (table, key, cause) in [
        ("url = '{{args.x}}'", "url", "only after the `/`"),
        ("url = '${URL}{{args.x}}'", "url", "only after the `/`"),
        ("url = 'http://{{args.x}}.invalid/'", "url", "only after the `/`"),
        ("url = 'http:///{{args.x}}'", "url", "only after the `/`"),
        ("url = 'host.invalid/a'", "url", "must start with https://"),
        ("url = 'ftp://host.invalid/a'", "url", "must start with https://"),
        ("url = '${URL}/{{arg.x}}'", "url", "`args`"),
        ("url = '${URL}'\nmethod = 'PSOT'", "method", "not a method"),
        ("url = '${URL}'\nbody = '1'\nform = '{}'", "form", "not both"),
        ("url = '${URL}'\nheaders.'a b' = ''", "headers.a b", "does not allow"),
        ("url = '${URL}'\nheaders = { A = '', a = '' }", "headers.a", "twice"),
        ("url = '${URL}'\nheaders.A = \"\\n\"", "headers.A", "line break"),
        ("url = '${URL}'\nheaders.Content-Length = '1'", "headers.Content-Length", "Remove it"),
    ] {
        let error = request("http://host.invalid", table).err().expect(table);
        assert!(error.key == key && error.why.contains(cause), "{table}: {error:?}");
    }
}

#[test]
fn a_declared_tool_is_checked_against_its_schema_and_bound_to_its_recipient() {
    let schema = Json::parse(r#"{"properties": {"order": {}}}"#, 8).unwrap();
    let tool =
        |url, table| declare(url, table, |it, around| Declared::http("t", None, Some(schema.clone()), it, around));
    let error = tool("http://a.invalid", "url = '${URL}/{{args.ordre}}'").err().unwrap();
    assert!(error.why.contains("no argument `ordre`") && error.why.contains("order"), "{error}");
    for table in ["url = '${URL}/{{args.order}}'", "url = '{{vars.base}}/{{args.order}}'"] {
        let recipient = |url| tool(url, table).unwrap().settings().recipient.clone();
        assert_eq!(recipient("http://a.invalid"), recipient("http://a.invalid"));
        assert_ne!(recipient("http://a.invalid"), recipient("http://b.invalid"));
    }
}

#[tokio::test]
async fn the_answer_decides_the_state_and_nothing_is_sent_twice() {
    for (reply, change, read, said) in [
        (answer("201 Created", r#"{"id":9007199254740993}"#), "done", "done", "9007199254740993"),
        (answer("204 No Content", ""), "done", "done", "HTTP 204"),
        (answer("200 OK\r\ncontent-type: text/plain; charset=ISO-8859-1", b"caf\xe9"), "done", "done", "café"),
        (answer("200 OK", b"\xff"), "done", "failed", "is not text"),
        (answer("200 OK", [b'x'; 101]), "done", "failed", "limit of 100 bytes"),
        (answer("422 Bad", "no such order"), "failed", "failed", "no such order"),
        (answer("429 Slow\r\nretry-after: 0", ""), "unsent", "failed", "HTTP 429 Too Many Requests (Retry-After: 0)"),
        (answer("408 Slow", ""), "unknown", "failed", "HTTP 408"),
        (answer("503 Down\r\nretry-after: 0", ""), "unknown", "failed", "HTTP 503"),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{".to_vec(), "unknown", "unknown", "broke off"),
        (b"nonsense\r\n\r\n".to_vec(), "unknown", "unknown", "no answer"),
        (Vec::new(), "unknown", "unknown", "no answer"),
    ] {
        let recipient = Recipient::start(move |_| reply.clone());
        let (request, scope) = (request(&recipient.url, "url = '${URL}/s3cret'").unwrap(), Scope::default());
        for (outcome, expected) in
            [(request.send(&scope, PATIENCE).await, change), (request.call(&scope, None, None).await, read)]
        {
            let (state, text) = state(&outcome);
            assert!(state == expected && text.contains(said) && !text.contains("s3cret"), "{said}: {outcome:?}");
        }
        assert_eq!(recipient.take().len(), 2, "{said}");
    }
}

#[tokio::test]
async fn a_refused_connection_a_failed_handshake_and_a_late_start_are_unsent() {
    // Bound and not listening, so that the port refuses and nobody else can take it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (refused, why) =
        state(&send(&format!("http://{}/s3cret", closed.local_addr().unwrap()), "url = '${URL}'", "{}").await);
    assert!(refused == "unsent" && !why.contains("s3cret"), "{why}");

    let hangs_up = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", hangs_up.local_addr().unwrap());
    std::thread::spawn(move || drop(hangs_up.accept()));
    assert_eq!(state(&send(&url, "url = '${URL}'", "{}").await).0, "unsent");

    let recipient = Recipient::agreeing();
    let late = request(&recipient.url, "url = '${URL}'").unwrap().send(&Scope::default(), Duration::ZERO).await;
    assert_eq!((state(&late).0, recipient.take().len()), ("unsent", 0));
}

#[tokio::test]
async fn a_change_follows_no_redirect() {
    for status in [301, 302, 303, 307, 308] {
        let recipient = Recipient::start(move |_| answer(&format!("{status} Moved\r\nlocation: /next"), ""));
        assert_eq!(state(&send(&recipient.url, "url = '${URL}'\nbody = '1'", "{}").await).0, "unknown");
        assert_eq!(recipient.only().line, "POST /");
    }
}

#[tokio::test]
async fn a_read_follows_a_few_redirects_within_its_origin() {
    let other = Recipient::agreeing();
    let away = other.url.clone();
    let recipient = Recipient::start(move |seen| match seen.line.as_str() {
        "GET /near" => answer("302 Found\r\nlocation: /here", ""),
        "GET /far" => answer(&format!("302 Found\r\nlocation: {away}"), ""),
        "GET /loop" => answer("302 Found\r\nlocation: /loop", ""),
        _ => answer("200 OK", "here"),
    });
    for (path, expected, requests) in [("near", "done", 2), ("far", "failed", 1), ("loop", "failed", 6)] {
        let request = request(&format!("{}/{path}", recipient.url), "url = '${URL}'").unwrap();
        assert_eq!(
            (state(&request.call(&Scope::default(), None, None).await).0, recipient.take().len()),
            (expected, requests)
        );
    }
    assert!(other.take().is_empty());
}

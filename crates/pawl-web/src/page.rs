//! The inbox's files, which are part of the binary. They hold no data, so they need no token.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "card.js",
    "dom.js",
    "editor.js",
    "history.js",
    "icon.svg",
    "inbox.css",
    "inbox.js",
    "index.html",
    "json.js",
    "main.js",
    "overview.js",
    "parts.js",
    "undo.js",
];

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("/".to_owned(), "text/html; charset=utf-8"),
            Some("css") => (format!("/page/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/page/{name}"), "image/svg+xml"),
            _ => (format!("/page/{name}"), "text/javascript; charset=utf-8"),
        };
        router.route(&path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}

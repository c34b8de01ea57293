//! The inbox's files, which are part of the binary. They hold no data, so they need no token.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "action/always.js",
    "action/card.js",
    "action/changes.js",
    "action/choices.js",
    "action/command.js",
    "action/decide.js",
    "action/details.js",
    "action/dialogs.js",
    "action/editor.js",
    "action/states.js",
    "action/unknown.js",
    "api/json.js",
    "api/request.js",
    "api/session.js",
    "api/single-sign-on.js",
    "api/status.js",
    "frame.js",
    "icon.svg",
    "inbox/batch.js",
    "inbox/differences.js",
    "inbox/list.js",
    "inbox/view.js",
    "index.html",
    "main.js",
    "style/base.css",
    "style/cards.css",
    "style/changes.css",
    "style/controls.css",
    "style/dialogs.css",
    "style/frame.css",
    "style/lists.css",
    "style/screens.css",
    "ui/address.js",
    "ui/dialog.js",
    "ui/h.js",
    "ui/hold.js",
    "ui/keys.js",
    "ui/live.js",
    "ui/pages.js",
    "ui/parts.js",
    "ui/steps.js",
    "ui/store.js",
    "ui/text.js",
    "ui/time.js",
    "ui/values.js",
    "undo/conflicts.js",
    "undo/dialog.js",
    "undo/outline.js",
    "undo/redo.js",
    "vendor/LICENSE-preact",
    "vendor/hooks.js",
    "vendor/preact.js",
    "views/action.js",
    "views/budgets.js",
    "views/evidence.js",
    "views/filters.js",
    "views/history.js",
    "views/observed.js",
    "views/run.js",
    "views/runs.js",
    "views/sign-in.js",
];

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("/".to_owned(), "text/html; charset=utf-8"),
            Some("css") => (format!("/page/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/page/{name}"), "image/svg+xml"),
            Some("js") => (format!("/page/{name}"), "text/javascript; charset=utf-8"),
            _ => (format!("/page/{name}"), "text/plain; charset=utf-8"),
        };
        let file = get(async move || ([(CONTENT_TYPE, kind)], text));
        let router = if path == "/" { router.route(crate::sso::RETURN_PATH, file.clone()) } else { router };
        router.route(&path, file)
    })
}

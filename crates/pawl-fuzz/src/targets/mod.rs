//! The targets, by the kind of input.

mod commands;
mod evidence;
mod expressions;
mod framing;
mod hooks;
mod json;
mod manifests;
mod paths;
mod settings;
mod words;

use crate::Target;

pub const TARGETS: &[Target] = &[
    json::JSON,
    framing::LINES,
    framing::EVENTS,
    expressions::TEMPLATE,
    evidence::EVIDENCE,
    manifests::BENCHMARK,
    manifests::CHECKS,
    settings::CONFIG,
    settings::AGENT,
    settings::ENV,
    settings::LOCK,
    paths::PATH,
    words::TIME,
    words::CRON,
    words::ADDRESS,
    commands::SHELL,
    hooks::PAYLOAD,
    hooks::SETTINGS,
];

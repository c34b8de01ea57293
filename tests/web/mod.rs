//! `pawl serve` as a real process: principals, REST, notifications, evidence, pruning and shutdown.
#![cfg(unix)]

mod evidence;
mod notifications;
mod operations;
mod principals;
mod project;
mod prune;
mod rest;
mod slack;
mod story;
mod users;

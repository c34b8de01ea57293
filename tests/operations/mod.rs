//! `rotate-key`, `erase` and `retention`, on the real program and SQLite. `tests/postgres/test_replicas.py` has the same
//! on PostgreSQL.

#![cfg(unix)]

mod erasing;
mod keys;
mod project;
mod remains;
mod retention;

//! The core's decisions, as examples and as properties. Every property runs from one fixed seed.
#![cfg(test)]

mod approvers;
mod clock;
mod cost;
mod decisions;
mod expressions;
mod identity;
mod json;
mod life;
mod masking;
mod numbers;
mod partial;
mod schemas;
mod secrets;
mod texts;
mod times;
mod undo_compare;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn parse(text: &str) -> pawl_core::Json {
    pawl_core::Json::parse(text, 128).unwrap()
}

mod watch;

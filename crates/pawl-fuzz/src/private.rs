//! Parsers that their crates keep private, compiled here from the same files. So no crate needs a door for fuzzing.

#![allow(dead_code, unexpected_cfgs, reason = "only the parsers are used, and none of their crates' features")]

pub(crate) mod limits {
    pub(crate) use pawl_limits::context::{DEPTH_MAX, MANIFEST_INTEGER_MAX, WORD_BYTES_MAX};
    pub(crate) use pawl_limits::mcp::*;
    pub(crate) use pawl_limits::route::*;
}

#[allow(unreachable_pub, reason = "its own crate exports some of it")]
#[path = "../../pawl-mcp/src/wire"]
pub(crate) mod wire {
    mod error;
    pub(crate) mod events;
    pub(crate) mod frame;
    pub(crate) mod message;
    mod skim;

    pub(crate) use pawl_core::object;
}

#[path = "../../pawl-route/src"]
mod route {
    pub(crate) mod checks;
    pub(crate) mod error;
    pub(crate) mod host;
    pub(crate) mod names;
}
pub(crate) use route::{checks, error, host, names};

#[path = "../../pawl-context/src/benchmark"]
pub(crate) mod benchmark {
    mod manifest;

    #[derive(Debug, PartialEq)]
    pub(crate) struct Refusal {
        pub(crate) line: Option<usize>,
        pub(crate) cause: String,
    }

    /// Each case's line and name.
    pub(crate) fn read(bytes: &[u8]) -> Result<Vec<(usize, String)>, Refusal> {
        let cases = manifest::parse(bytes)?;
        for case in &cases {
            assert!(case.evidence.iter().all(|id| case.relevant.contains(id)) && case.nodes_max * case.bytes_max > 0);
        }
        Ok(cases.into_iter().map(|case| (case.line, case.name)).collect())
    }
}

#[path = "../../pawl-engine/src/snapshot"]
pub(crate) mod snapshot {
    mod name;

    pub(crate) struct Disk {
        pub(crate) folder: std::path::PathBuf,
    }
}

#[path = "../../pawl-engine/src/store/postgres"]
pub(crate) mod postgres {
    mod address;
    mod tls;

    use pawl_limits::postgres as limits;

    /// The quoted schema, and all that is ever shown of the address. It connects to nothing.
    pub(crate) fn read(url: &str) -> (Option<String>, String) {
        match address::Address::parse(url, pawl_core::Owner("owner".into())) {
            Ok(address) => (Some(address.quoted_schema()), address.name()),
            Err(error) => (None, error.to_string()),
        }
    }
}

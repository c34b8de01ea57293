//! How a server is reached.

use std::path::PathBuf;

/// How a server is reached. It has no `Debug`, since it holds secrets.
#[derive(Clone)]
pub enum Transport {
    /// A child process that speaks MCP on its standard streams.
    Stdio {
        /// The program and its arguments.
        command: Vec<String>,
        /// What it gets beyond a minimal base (`PATH`, `HOME` and the like).
        env: Vec<(String, String)>,
        /// Where it starts.
        folder: PathBuf,
    },
    /// Streamable HTTP, which needs the `http` feature.
    Http { url: String, headers: Vec<(String, String)> },
    /// It cannot be reached as it is set up. The reason names the cause and what to do.
    Unavailable { reason: String },
}

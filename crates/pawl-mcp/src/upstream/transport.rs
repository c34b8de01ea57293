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
    /// Streamable HTTP or HTTP+SSE, which need the `http` feature. It has no `oauth` if a header has its credentials.
    Http { url: String, headers: Vec<(String, String)>, oauth: Option<Box<OAuth>> },
    /// It cannot be reached as it is set up. The reason names the cause and what to do.
    Unavailable { reason: String },
}

/// How to sign in to a server, should it ask. Most need none of the optional settings.
#[derive(Clone, Default)]
pub struct OAuth {
    /// The name by which `pawl login` knows it.
    pub server: String,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The URL of a client ID metadata document.
    pub client_metadata: Option<String>,
    /// In place of those that the server asks for.
    pub scopes: Option<Vec<String>>,
    /// Where the browser comes back to.
    pub port: Option<u16>,
}

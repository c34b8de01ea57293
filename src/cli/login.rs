//! `login` and `logout`.

use pawl_engine::Source;
use pawl_mcp::{Logout, SignedIn, Upstream};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::{browser, terminal};

#[derive(clap::Args)]
pub(crate) struct LoginArgs {
    /// Its name in pawl.toml
    server: String,
    /// Only print the address of the sign-in page
    #[arg(long)]
    no_browser: bool,
}

#[derive(clap::Args)]
pub(crate) struct LogoutArgs {
    /// Its name in pawl.toml
    server: String,
}

fn failed(why: String) -> Failure {
    Failure::Refused(pawl_core::Refusal::new(pawl_core::Reason::ToolUnavailable, format!("{why}.")))
}

pub(crate) async fn login(here: &Invocation, args: LoginArgs) -> Result<Exit, Failure> {
    let (config, name) = (here.config()?, &args.server);
    let server = config.server(name)?;
    let signed_in = sign_in(&server, &args).await;
    server.close().await;
    let Some(signed_in) = signed_in.map_err(failed)? else {
        let value = json!({ "server": name, "signed_in": false });
        return here.print(&value, || format!("{name} needs no sign-in.\n")).map(|()| Exit::Done);
    };
    let server = config.server(name)?;
    let tools = server.definitions().await;
    server.close().await;
    let tools = tools.map_err(|why| failed(format!("You are signed in, but {why}")))?.len();
    let SignedIn { issuer, client_id, subject, scopes } = signed_in;
    let value = json!({
        "server": name, "signed_in": true, "issuer": issuer, "client_id": client_id, "subject": subject,
        "scopes": scopes, "tools": tools,
    });
    let pin = config.lock_path().exists().then(|| (here.command("pin"), "accept those that are new"));
    let next: Vec<_> = pin.into_iter().chain([(here.command("tools"), "see them")]).collect();
    let text = || {
        let whom = subject.as_ref().map(|subject| format!(" as {subject}")).unwrap_or_default();
        let said =
            format!("Signed in to {name}{whom}, through {issuer}. It offers {}.", terminal::count(tools, "tool"));
        terminal::block(&said, 0, |_| terminal::PLAIN) + &terminal::next(&next)
    };
    here.print(&value, text).map(|()| Exit::Done)
}

async fn sign_in(server: &Upstream, args: &LoginArgs) -> Result<Option<SignedIn>, String> {
    let Some(login) = server.begin_login().await? else { return Ok(None) };
    terminal::note(&format!("Sign in at {}", login.url()));
    terminal::note("If your browser is on another machine, paste here the address at which it ends up.");
    if !args.no_browser {
        browser::open(login.url());
    }
    login.finish(pasted()).await.map(Some)
}

/// The first line of standard input that is not blank. If there is none, only the browser can answer.
async fn pasted() -> String {
    let mut lines = BufReader::new(tokio::io::stdin().take(pawl_limits::mcp::OAUTH_BYTES_MAX as u64)).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        if !line.trim().is_empty() {
            return line;
        }
    }
    std::future::pending().await
}

pub(crate) async fn logout(here: &Invocation, args: LogoutArgs) -> Result<Exit, Failure> {
    let name = &args.server;
    let logout = here.config()?.server(name)?.logout().await.map_err(failed)?;
    let text = || match logout {
        Logout { was_signed_in: false, .. } => format!("You were not signed in to {name}.\n"),
        Logout { revoked: true, .. } => format!("Signed out of {name}, and its tokens are revoked.\n"),
        _ => format!(
            "Signed out of {name}. Pawl has deleted its tokens, but their issuer did not revoke them. To be sure that \
             they no longer work, remove Pawl's access in your account there.\n"
        ),
    };
    here.print(&logout, text).map(|()| Exit::Done)
}

//! `serve` and `inbox`.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use pawl_config::{Access, Config, Role};
use pawl_engine::Engine;
use pawl_mcp::{Gateway, Upstream};
use pawl_web::{Notifier, Reloaded, Served, Server, Sessions, Telemetry, local_token, own_user};
use serde_json::json;
use tokio::sync::mpsc;

use super::always::add_rule;
use super::failure::{Exit, Failure};
use super::invocation::{Invocation, user};
use super::journals::Holding;
use super::private_file;
use super::reload::{Follower, Reloader};
use super::signals::Signals;
use super::terminal::{self, BOLD, COMMAND, DIM, Table};

/// P-A-W-L on a telephone's keys.
const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 7295);

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Serve the gateway at /mcp, the inbox at /, and REST at /api/v1
    Serve(Listen),
    /// Open the inbox in a browser, signed in, and serve it if nothing else does
    Inbox(InboxArgs),
}

#[derive(clap::Args)]
pub(crate) struct Listen {
    /// An address and port, or a port of 127.0.0.1. Beyond loopback, it needs principals [default: 127.0.0.1:7295]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where people reach it through a proxy, such as https://pawl.example.com [default: $PAWL_URL]
    #[arg(long)]
    url: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct InboxArgs {
    #[command(flatten)]
    listen: Listen,
    /// The principal to sign in as [default: the one with your name, or the only approver]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
    /// Print the link, and open no browser
    #[arg(long)]
    no_open: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches(':').parse().ok().map(|port| SocketAddr::new(DEFAULT_ADDRESS.ip(), port));
    port.or_else(|| text.to_socket_addrs().ok()?.min()).ok_or("give an address and a port, such as 127.0.0.1:7295")
}

pub(crate) async fn run(here: &Invocation, command: Command) -> Result<Exit, Failure> {
    match command {
        Command::Serve(listen) => serve(here, &here.for_serving().config()?, listen, None).await,
        Command::Inbox(args) => inbox(&here.holding(Holding::LatestAction).await, args).await,
    }
}

/// Sends this configuration's notifications, with links to the inbox wherever it is served.
pub(crate) fn notifier(config: &Config, engine: &Engine) -> Result<Notifier, Failure> {
    let url = public_url(config, None)?
        .or_else(|| Some(ServerLock::find(config)?.url))
        .unwrap_or_else(|| url_of(DEFAULT_ADDRESS));
    Ok(Notifier::new(engine.clone(), config.notifications()?, &url))
}

async fn inbox(here: &Invocation, InboxArgs { listen, name, no_open }: InboxArgs) -> Result<Exit, Failure> {
    let config = here.config()?;
    let visitor = Visitor { known_as: known_as(&config.access()?, name)?, opens: !no_open };
    let Some(place) = ServerLock::find(&config).filter(|_| listen.listen.is_none()) else {
        return serve(here, &config, listen, Some(visitor)).await;
    };
    let engine = Engine::open(config.setup()?.setup).await?;
    let session = visitor.session(&engine, &place).await?;
    let link = place.signed_in_link(session.as_ref());
    visitor.open(&config, &engine, &place, session.as_ref());
    engine.close().await;
    here.print(&json!({ "url": place.url, "link": link }), || format!("{link}\n"))?;
    Ok(Exit::Done)
}

async fn serve(here: &Invocation, config: &Config, listen: Listen, visitor: Option<Visitor>) -> Result<Exit, Failure> {
    let (access, _) = (config.access()?, config.notifications()?);
    let (public, open) = (public_url(config, listen.url)?, access.is_open());
    let names = Vec::from_iter(public.as_deref().and_then(host_of).map(str::to_owned));
    let proxied = names.iter().any(|name| !is_loopback(name));
    if open && proxied {
        return Err(Failure::usage(
            "Behind a proxy, anybody could call tools. Add [principals] to pawl.toml, or give no URL.",
        ));
    }
    let mut signals = Signals::new()?;
    let wanted = listen.listen.unwrap_or(DEFAULT_ADDRESS);
    let server = match Server::bind(wanted, access.clone()).await {
        // A person only wants the page, and another project's may have the usual port.
        Err(_) if visitor.is_some() && listen.listen.is_none() => {
            Server::bind(SocketAddr::new(wanted.ip(), 0), access).await
        }
        bound => bound,
    };
    let server = server.map_err(|error| {
        let advice = if error.kind() == std::io::ErrorKind::AddrInUse { ". Choose another with --listen" } else { "" };
        Failure::usage(format!("Pawl cannot listen on {wanted}: {error}{advice}."))
    })?;
    let mut live = Reloader::open(config.clone()).await?;
    let engine = live.engine.clone();
    let own = url_of(server.address());
    // A server that other machines reach may be one of several behind one address, which must share their sessions.
    let is_public = proxied || !wanted.ip().is_loopback();
    let term = if is_public { "shared".to_owned() } else { engine.journal.new_name() };
    let place = Location { url: public.unwrap_or(own.clone()), term };
    let _serving = ServerLock::announce(config, &place);
    let session = match &visitor {
        Some(visitor) => visitor.session(&engine, &place).await?,
        None => None,
    };
    let link = visitor.is_some().then(|| place.signed_in_link(session.as_ref()));
    let token_file = (open && own_user().is_none()).then(|| ServerLock::path(config, "token"));
    if let Some(file) = &token_file {
        private_file::write(file, &format!("{}\n", local_token(engine.journal.key())))
            .map_err(|error| Failure::usage(format!("{} cannot be written: {error}.", file.display())))?;
    }
    terminal::print(&greeting(here, &own, &place.url, link.as_deref(), open, token_file))?;
    visitor.iter().for_each(|visitor| visitor.open(config, &engine, &place, session.as_ref()));

    let telemetry = Telemetry::start(&engine, &|name| config.variable(name), true);
    let gateway = Gateway::new(engine.clone(), live.upstreams.clone(), engine.policy().limits);
    let ((stop, stopped), (reloaded, reloads)) = (tokio::sync::oneshot::channel(), mpsc::unbounded_channel());
    let follower = Serving { gateway: gateway.clone(), reloaded };
    live.inbox_url = Some(place.url.clone());
    live.start_chores();
    let orderly = async {
        let (engine, telemetry, user, term, url) = (&engine, &telemetry, &user(), &place.term, &place.url);
        let served = Served { engine, config, gateway, telemetry, user, term, url, names, reloads, add_rule };
        let running = async {
            tokio::select! { _ = stopped => {}, never = live.run(&follower) => match never {} }
            live.stop_background();
        };
        server.serve(served, running).await;
        live.close().await;
        telemetry.flush().await;
    };
    let impatient = async {
        signals.next().await;
        _ = stop.send(());
        signals.next().await;
    };
    Ok(tokio::select! { () = orderly => Exit::Done, () = impatient => Exit::Unknown })
}

/// What a server does about a reload.
struct Serving {
    gateway: Gateway,
    reloaded: mpsc::UnboundedSender<Reloaded>,
}

impl Follower for Serving {
    fn check(&self, config: &Config, old: &Config) -> Result<(), String> {
        match config.notifications().and(config.access()).map_err(|error| error.to_string())? {
            none if none.is_open() && !old.access().is_ok_and(|old| old.is_open()) => {
                Err("Without [principals], this server would need no token. If you mean that, restart it.".into())
            }
            _ => Ok(()),
        }
    }

    fn follow(&self, config: &Config, engine: &Engine, upstreams: &[Upstream]) {
        self.gateway.follow(config, engine, upstreams);
        if let Ok(access) = config.access() {
            _ = self.reloaded.send(Reloaded { engine: engine.clone(), config: config.clone(), access });
        }
    }
}

fn greeting(
    here: &Invocation,
    own: &str,
    url: &str,
    link: Option<&str>,
    open: bool,
    token_file: Option<PathBuf>,
) -> String {
    if here.json {
        return terminal::json(&json!({ "listen": own, "url": url, "link": link })) + "\n";
    }
    let mut table = Table::default();
    let hint = if open && link.is_none() { format!("sign in with: {}", here.command("inbox")) } else { String::new() };
    table.row([(BOLD, "Inbox".into()), (COMMAND, link.map_or(format!("{url}/"), str::to_owned)), (DIM, hint)]);
    table.row([(BOLD, "MCP".into()), (COMMAND, format!("{url}/mcp"))]);
    table.row([(BOLD, "REST".into()), (COMMAND, format!("{url}/api/v1/openapi.json"))]);
    if let Some(file) = token_file {
        let hint = "callers send this as a bearer token".into();
        table.row([(BOLD, "Token".into()), (COMMAND, file.display().to_string()), (DIM, hint)]);
    }
    format!("Pawl is listening on {own}\n{}", table.render(2))
}

/// An address that stands for every interface is reached by loopback.
fn url_of(address: SocketAddr) -> String {
    match address {
        SocketAddr::V4(any) if any.ip().is_unspecified() => format!("http://127.0.0.1:{}", any.port()),
        SocketAddr::V6(any) if any.ip().is_unspecified() => format!("http://[::1]:{}", any.port()),
        _ => format!("http://{address}"),
    }
}

fn host_of(url: &str) -> Option<&str> {
    let host = url.strip_prefix("https://").or(url.strip_prefix("http://"))?;
    Some(host)
        .filter(|host| !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c)))
}

fn is_loopback(host: &str) -> bool {
    ["localhost", "127.0.0.1", "[::1]"]
        .iter()
        .filter_map(|name| host.strip_prefix(name))
        .any(|port| port.is_empty() || port.starts_with(':'))
}

fn public_url(config: &Config, given: Option<String>) -> Result<Option<String>, Failure> {
    let url = given.or_else(|| config.variable("PAWL_URL")).filter(|url| !url.is_empty());
    match url.as_deref().map(|url| url.trim_end_matches('/')) {
        Some(url) if host_of(url).is_none() => Err(Failure::usage(
            "--url and PAWL_URL take a scheme and a host with no path, such as https://pawl.example.com.",
        )),
        url => Ok(url.map(str::to_owned)),
    }
}

/// Somebody who is about to open the page.
struct Visitor {
    /// Their name and token. Without these, the page asks for a token.
    known_as: Option<(String, String)>,
    opens: bool,
}

fn known_as(access: &Access, name: Option<String>) -> Result<Option<(String, String)>, Failure> {
    let people = || access.principals.iter().filter(|principal| principal.role != Role::Agent);
    let named = |name: &str| people().find(|principal| principal.name == name);
    let approvers: Vec<_> = people().filter(|principal| principal.role == Role::Approver).collect();
    let found = match name {
        Some(name) => Some(named(&name).ok_or_else(|| {
            let hint = pawl_core::did_you_mean(&name, people().map(|principal| principal.name.as_str()));
            Failure::usage(format!("No approver or auditor in pawl.toml is named `{name}`.{hint}"))
        })?),
        None if access.is_open() => return Ok(Some((user(), String::new()))),
        None => named(&user()).or(approvers.first().copied().filter(|_| approvers.len() == 1 && access.oidc.is_none())),
    };
    // One who has no token signs in on the page.
    Ok(found
        .filter(|principal| !principal.token.is_empty())
        .map(|principal| (principal.name.clone(), principal.token.clone())))
}

/// A visitor's session, which lasts until they next sign out.
struct Session {
    sessions: Sessions,
    sign_outs: u64,
}

impl Visitor {
    async fn session(&self, engine: &Engine, at: &Location) -> Result<Option<Session>, Failure> {
        let Some((name, token)) = &self.known_as else { return Ok(None) };
        let sessions = Sessions::new(engine.journal.key(), &at.term, name, token);
        Ok(Some(Session { sessions, sign_outs: engine.journal.sign_outs(name).await? }))
    }

    /// What the browser is told to open. Others can read a program's arguments, so that is a link whose code serves
    /// only this user. Where the server cannot tell users apart, it is a private page that leads to the link.
    fn argument(config: &Config, engine: &Engine, at: &Location, session: Option<&Session>) -> Option<String> {
        let Some(Session { sessions, sign_outs }) = session else { return Some(at.link(None)) };
        let user = own_user().filter(|_| host_of(&at.url).is_some_and(is_loopback));
        let link = at.link(Some(&sessions.code(*sign_outs, &engine.journal.new_name(), user)));
        if user.is_some() {
            return Some(link);
        }
        let page = ServerLock::path(config, "sign-in.html");
        let text = format!(
            "<!doctype html><title>Pawl</title><meta http-equiv=\"refresh\" content=\"0;url={link}\">\
             <a href=\"{link}\">Open the inbox</a>\n"
        );
        private_file::write(&page, &text).ok().map(|()| page.display().to_string())
    }

    fn open(&self, config: &Config, engine: &Engine, at: &Location, session: Option<&Session>) {
        let Some(link) = self.opens.then(|| Self::argument(config, engine, at, session)).flatten() else { return };
        super::browser::open(&link);
    }
}

/// Where a server is reached, and the term of its sessions.
struct Location {
    url: String,
    term: String,
}

impl Location {
    /// The link that is printed.
    fn signed_in_link(&self, session: Option<&Session>) -> String {
        self.link(session.map(|session| session.sessions.token(session.sign_outs)).as_deref())
    }

    /// The token is in the fragment, which a browser sends to no server.
    fn link(&self, token: Option<&str>) -> String {
        format!("{}/{}", self.url, token.map(|token| format!("#token={token}")).unwrap_or_default())
    }
}

/// Says where this folder's server is. The lock ends with the process, so a token is never sent to whatever has the
/// port afterwards.
struct ServerLock {
    _locked: File,
}

impl ServerLock {
    fn path(config: &Config, name: &str) -> PathBuf {
        config.state_folder().join(".pawl").join(name)
    }

    fn announce(config: &Config, Location { url, term }: &Location) -> Option<Self> {
        let lock = File::create(Self::path(config, "serving.lock")).ok()?;
        lock.try_lock().ok()?;
        private_file::write(&Self::path(config, "serving"), &format!("{url} {term}\n")).ok()?;
        Some(Self { _locked: lock })
    }

    fn find(config: &Config) -> Option<Location> {
        let held = File::open(Self::path(config, "serving.lock")).ok()?.try_lock_shared();
        let text = fs::read_to_string(Self::path(config, "serving")).ok()?;
        let (url, term) = text.trim().split_once(' ')?;
        (matches!(held, Err(fs::TryLockError::WouldBlock)) && host_of(url).is_some())
            .then(|| Location { url: url.into(), term: term.into() })
    }
}

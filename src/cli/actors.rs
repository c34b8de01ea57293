//! `send`, `worker` and `messages`.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pawl_actors::{News, Options, Schedule, Tally, Worker};
use pawl_agent::{Agent, Surroundings, locate};
use pawl_config::{Config, Document};
use pawl_core::Span;
use pawl_engine::Engine;
use pawl_engine::units::{Listed, MessageState, Sent, Unit};

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, user};
use super::terminal::{self, BAD, DIM, GOOD, PLAIN, Table, WAITS, clip, count, escape, paint, shell_word};

/// Enough to find that a message is too long, without holding all of it.
const STDIN_BYTES_MAX: u64 = 2 << 20;
const CELL_COLUMNS_MAX: usize = 48;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Queue a message in the inbox of one of an agent's units
    Send(SendArgs),
    /// Work through agents' inboxes and schedules
    Worker(WorkerArgs),
    /// List the messages that are not handled yet, or deal with one that is set aside
    Messages(MessagesArgs),
}

#[derive(clap::Args)]
pub(crate) struct SendArgs {
    /// An agent file, or a folder that has an agent.toml
    agent: PathBuf,
    /// What the message is about, such as a customer or a ticket. A unit's messages are handled in order
    unit: String,
    /// The task of a round, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    message: String,
    /// Queue it at most once, however often it is sent with this key
    #[arg(long)]
    key: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct WorkerArgs {
    /// Agent files, or folders that have an agent.toml
    #[arg(required = true, value_name = "AGENT")]
    agents: Vec<PathBuf>,
    /// Stop when all that is left waits for a person or a later tick
    #[arg(long)]
    until_idle: bool,
    /// How many units to work on at once
    #[arg(long, value_name = "N", default_value_t = Options::default().concurrency)]
    concurrency: usize,
    /// How long a silent worker keeps its units
    #[arg(long, value_name = "TIME", default_value_t = Span(Options::default().lease))]
    lease: Span,
    /// Rounds after which a busy unit goes to the back of the line
    #[arg(long, value_name = "N", default_value_t = Options::default().rounds_per_lease)]
    rounds_per_lease: u32,
    /// Failed rounds after which a message is set aside
    #[arg(long, value_name = "N", default_value_t = Options::default().attempts)]
    attempts: u32,
    /// The pause after a first failure, which then doubles
    #[arg(long, value_name = "TIME", default_value_t = Span(Options::default().backoff))]
    backoff: Span,
    /// Carry runs that began under another revision of their agent to this one
    #[arg(long)]
    migrate: bool,
    /// Do not tell of each round
    #[arg(long)]
    quiet: bool,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("one"))]
pub(crate) struct MessagesArgs {
    /// List only those that are set aside
    #[arg(long, group = "one")]
    set_aside: bool,
    /// Send a message that is set aside again. What its run has done is not repeated
    #[arg(long, group = "one", value_name = "ID")]
    again: Option<String>,
    /// With --again: begin a new run, which may repeat what the last one did
    #[arg(long, requires = "again", conflicts_with_all = ["set_aside", "discard"])]
    afresh: bool,
    /// Drop a message that is set aside
    #[arg(long, group = "one", value_name = "ID")]
    discard: Option<String>,
}

pub(crate) async fn run(here: &Invocation, command: Command) -> Result<Exit, Failure> {
    match command {
        Command::Send(args) => send(here, args).await,
        Command::Worker(args) => work(here, args).await,
        Command::Messages(args) => here.with_engine(async |engine| messages(here, engine, args).await).await,
    }
    .map(|()| Exit::Done)
}

/// The invocation as if it had named the `pawl.toml` that is nearest to the agents, which must be the same for all.
fn beside(here: &Invocation, agents: &[PathBuf]) -> Result<Invocation, Failure> {
    let mut found: Option<PathBuf> = None;
    for agent in agents.iter().filter(|_| here.config.is_none()) {
        let file = locate(agent);
        Document::read(&file)?;
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let config = Config::nearest(folder)?.path().to_owned();
        if found.as_ref().is_some_and(|found| !is_same_file(found, &config)) {
            return Err(Failure::usage(format!(
                "{} has another pawl.toml than the agents before it. Start a worker for each, or give --config.",
                agent.display()
            )));
        }
        found = Some(config);
    }
    let needless = |found: &PathBuf| here.config().is_ok_and(|config| is_same_file(config.path(), found));
    Ok(Invocation { config: found.filter(|found| !needless(found)).or(here.config.clone()), ..here.clone() })
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().ok() == other.canonicalize().ok()
}

async fn send(here: &Invocation, args: SendArgs) -> Result<(), Failure> {
    let here = &beside(here, std::slice::from_ref(&args.agent))?;
    // Only the id is read, so that a sender needs no model's key.
    let agent: String = Document::read(&locate(&args.agent))?.root().required("id")?;
    let unit = pawl_actors::unit(&agent, &args.unit).map_err(|refusal| Failure::usage(refusal.why))?;
    let text = if args.message == "-" { standard_input()? } else { args.message };
    let sent = here
        .with_engine(async |engine| Ok(engine.send_message(&unit, &text, args.key.as_deref(), &user()).await?))
        .await?;
    let worker = format!("worker {} --until-idle", shell_word(&args.agent.to_string_lossy()));
    let next = terminal::next(&[(here.command(&worker), "handle it, if no worker is running")]);
    print_sent(here, if sent.replayed { "sent before" } else { "queued" }, &sent, &next)
}

fn standard_input() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().take(STDIN_BYTES_MAX).read_to_end(&mut bytes);
    read.map_err(|error| Failure::usage(format!("The message cannot be read from standard input: {error}.")))?;
    if bytes.len() as u64 == STDIN_BYTES_MAX {
        // It may have been cut within a character, and is refused for its length.
        return Ok(String::from_utf8_lossy(&bytes).into_owned());
    }
    let text =
        String::from_utf8(bytes).map_err(|_| Failure::usage("The message is not UTF-8 text. Save it as that."))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).to_owned())
}

fn print_sent(here: &Invocation, word: &str, sent: &Sent, next: &str) -> Result<(), Failure> {
    if here.json {
        return terminal::print_json(sent);
    }
    let Sent { id, unit: Unit { agent, name }, .. } = sent;
    terminal::print(&format!("{}  message {id:.8} to {agent}, unit {}\n{next}", paint(GOOD, word), escape(name)))
}

fn read_agent(path: &Path, config: &Config) -> Result<(Agent, Option<Schedule>), Failure> {
    let variable = &|name: &str| config.variable(name);
    let agent = Agent::read(path, &Surroundings { vars: config.vars(), variable, roles: None })?;
    match agent.schedule.as_ref().map(Schedule::read).transpose() {
        Ok(schedule) => Ok((agent, schedule)),
        Err(error) => {
            let document = Document::read(&locate(path))?;
            let table = document.root().need("schedule")?;
            Err(table.get(&error.key).unwrap_or(table).error(error).into())
        }
    }
}

fn narrate(line: &str) {
    _ = writeln!(anstream::stderr(), "{line}");
}

async fn work(here: &Invocation, args: WorkerArgs) -> Result<(), Failure> {
    let here = &beside(here, &args.agents)?;
    let config = here.config()?;
    let agents = args.agents.iter().map(|path| read_agent(path, &config)).collect::<Result<Vec<_>, _>>()?;
    let WorkerArgs { until_idle, concurrency, lease, rounds_per_lease, attempts, backoff, migrate, quiet, .. } = args;
    let listener = Arc::new(move |news: &News| {
        if !quiet || matches!(news, News::Trouble { .. }) {
            narrate(&news.to_string());
        }
    });
    let options = Options {
        concurrency,
        lease: lease.0,
        rounds_per_lease,
        attempts,
        backoff: backoff.0,
        migrate,
        until_idle,
        listener: Some(listener),
        observer: None,
    };
    let stop = interrupted()?;
    let engine = Engine::open(config.setup()?.setup).await?;
    let worked = async {
        let now = engine.now().await?;
        let serving: Vec<_> = agents.iter().map(|(agent, schedule)| serving(agent, schedule.as_ref(), now)).collect();
        let worker = Worker::new(&engine, agents, options).map_err(Failure::usage)?;
        serving.iter().filter(|_| !quiet && !until_idle).for_each(|line| narrate(line));
        let keep = async {
            engine.keep().await;
            std::future::pending().await
        };
        tokio::select! {
            tally = worker.run(stop) => Ok::<_, Failure>(tally?),
            never = keep => never,
        }
    };
    let worked = worked.await;
    engine.close().await;
    print_tally(here, &worked?)
}

fn serving(agent: &Agent, schedule: Option<&Schedule>, now: pawl_core::Time) -> String {
    let tick =
        schedule.and_then(|schedule| Some(format!(", next tick at {}", schedule.spell(schedule.next_after(now)?))));
    format!("{:<10} {}{}", "working", agent.id, tick.unwrap_or_default())
}

/// Ends at Ctrl-C or SIGTERM, from now on.
#[cfg(unix)]
fn interrupted() -> Result<impl Future<Output = ()>, Failure> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen =
        |kind| signal(kind).map_err(|error| Failure::usage(format!("Pawl cannot listen for signals: {error}.")));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(not(unix))]
fn interrupted() -> Result<impl Future<Output = ()>, Failure> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

fn print_tally(here: &Invocation, tally: &Tally) -> Result<(), Failure> {
    if here.json {
        return terminal::print_json(tally);
    }
    let mut line = format!("Handled {}", count(tally.handled as usize, "message"));
    let mut next = Vec::new();
    if tally.waited > 0 {
        line += &format!("; {} stopped for a person", count(tally.waited as usize, "round"));
        next.push((here.command("messages"), "see what still waits, and for what"));
    }
    if tally.set_aside > 0 {
        line += &format!("; set {} aside", tally.set_aside);
        next.push((here.command("messages --set-aside"), "see why"));
    }
    terminal::print(&format!("{line}.\n{}", terminal::next(&next)))
}

async fn messages(here: &Invocation, engine: &Engine, args: MessagesArgs) -> Result<(), Failure> {
    if let Some(id) = &args.again {
        return print_sent(here, "queued", &engine.send_again(id, args.afresh, &user()).await?, "");
    } else if let Some(id) = &args.discard {
        return print_sent(here, "discarded", &engine.discard(id, &user()).await?, "");
    }
    let mut messages = engine.messages().await?;
    messages.retain(|message| !args.set_aside || message.state == MessageState::SetAside);
    match messages.as_slice() {
        all if here.json => terminal::print_json(&all),
        [] if args.set_aside => terminal::print("No message is set aside.\n"),
        [] => terminal::print("Every message is handled.\n"),
        all => terminal::print(&(table(all) + &terminal::next(&next_steps(here, all)))),
    }
}

fn table(messages: &[Listed]) -> String {
    let mut table = Table::with_headings(&["ID", "STATE", "AGENT", "UNIT", "MESSAGE", "WHY"]);
    for message in messages {
        let style = match message.state {
            MessageState::Waiting => WAITS,
            MessageState::Failing | MessageState::SetAside => BAD,
            _ => PLAIN,
        };
        let why = message.why.as_deref().filter(|_| style != PLAIN).unwrap_or_default();
        table.row([
            (PLAIN, format!("{:.8}", message.id)),
            (style, message.state.to_string()),
            (PLAIN, message.unit.agent.clone()),
            (PLAIN, clip(&message.unit.name, CELL_COLUMNS_MAX)),
            (PLAIN, clip(&message.text, CELL_COLUMNS_MAX)),
            (DIM, pawl_core::cut(why).to_string()),
        ]);
    }
    table.render(0)
}

fn next_steps(here: &Invocation, messages: &[Listed]) -> Vec<(String, &'static str)> {
    let awaited = messages.iter().flat_map(|message| &message.awaits).next();
    let mut next =
        Vec::from_iter(awaited.map(|id| (here.command(&format!("show {id:.8}")), "see what a unit waits for")));
    if let Some(Listed { id, .. }) = messages.iter().find(|message| message.state == MessageState::SetAside) {
        next.push((here.command(&format!("messages --again {id:.8}")), "send it again"));
        next.push((here.command(&format!("messages --discard {id:.8}")), "drop it"));
    }
    next
}

//! One connection: its tools as they are declared, its requests in flight, and the work that it is given unasked.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;
use pawl_config::{Config, Role, SourceOffer};
use pawl_core::{Account, Approver, Raw, Reason, cut};
use pawl_engine::store::Topic;
use pawl_engine::{Caller, Context, Engine, Program, for_request};
use pawl_mcp::Lines;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Notify, OnceCell, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::declare::Declaring;
use crate::functions::{Declared, Functions, Requester};
use crate::heartbeat::{self, Watched};
use crate::limits::{
    ATTEND_INTERVAL, DRAIN_WAIT, LONGEST_MESSAGES_HELD_MAX, OFFERS_WAIT, REQUEST_BYTES_MIN, START_UP_WAIT,
};
use crate::link::{self, Link};
use crate::requests::{Answered, Calling, roles_for};
use crate::wire::{self, Message, Open, PROTOCOL, Problem};

/// The principal of the calls of a program that opens the journal itself, as it is of a Rust program's.
const PROGRAM: &str = "program";

/// Somebody whom `pawl serve` has let in.
pub struct Principal {
    pub role: Role,
    /// Who the identity provider says they are.
    pub account: Option<Account>,
    /// Asked at each call, since a principal's run changes with the day.
    pub caller: Box<dyn Fn() -> Caller + Send + Sync>,
}

pub(crate) enum Who {
    /// A program that could open the journal without Pawl, and so may do everything.
    Owner {
        user: String,
        run: String,
    },
    Principal(Principal),
}

pub(crate) struct Session {
    /// It has none of the program's tools.
    pub(crate) engine: Engine,
    config: Config,
    who: Who,
    link: Arc<Link>,
    pub(crate) program: Program,
    /// What the other sources offer.
    offers: OnceCell<Vec<SourceOffer>>,
    declaring: tokio::sync::Mutex<Declarations>,
    unasked: Mutex<Unasked>,
    wake: Notify,
    /// For each request that can be cancelled, how.
    cancels: Mutex<HashMap<u64, oneshot::Sender<()>>>,
}

#[derive(Default)]
struct Declarations {
    declared: Declared,
    /// `None` once a declaration has made it out of date.
    tools: Option<Arc<Tools>>,
    warned: HashSet<String>,
}

/// The program's tools at one moment. A request keeps those that it began with.
pub(crate) struct Tools {
    pub(crate) engine: Engine,
    pub(crate) declared: Declared,
    /// Those whose names the settings seem to misspell, and where.
    pub(crate) held_back: HashMap<String, String>,
}

/// When the program may be given work that it did not ask for.
#[derive(Default)]
struct Unasked {
    /// `None` if it has no tools.
    from: Option<Instant>,
    /// Tools have been declared since it last looked for the undos, or for the unknown actions, that wait for them.
    may_have_errands: bool,
    may_have_unknowns: bool,
    is_closing: bool,
    /// Pawl itself is shutting down, so it takes no more requests either.
    is_stopping: bool,
}

/// Serves a principal's program on a connection that `pawl serve` has upgraded, until either side ends it.
pub async fn serve_principal(
    engine: Engine,
    config: Config,
    principal: Principal,
    socket: impl AsyncRead + AsyncWrite + Send + 'static,
    stop: impl Future<Output = ()>,
) {
    let (input, output) = tokio::io::split(socket);
    let mut lines = Lines::new(Watched::new(input), wire::line_limits(engine.policy().limits.message_bytes_max));
    let (link, queued) = Link::new();
    let Ok(Some(first)) = lines.next().await else { return };
    let opened = Message::read(first.as_deref()).and_then(|message| match Open::of(&message) {
        Ok(open) if open.is_local() || open.url.is_some() => {
            Err((message.id, Problem::invalid("On a server, `open` takes only `protocol`.")))
        }
        open => open.map(|_| message.id).map_err(|problem| (message.id, problem)),
    });
    let id = match opened {
        Ok(id) => id,
        Err((id, problem)) => return refuse(id, &problem, output).await,
    };
    let session = Session::new(engine, config, Who::Principal(principal), link.clone());
    tokio::select! {
        () = session.serve(id, lines, link::write(queued, output), stop) => {}
        () = heartbeat::beat(&link) => {}
    }
    link.close();
    _ = session.program.leave(&session.engine.undoer).await;
}

/// Answers an `open` that has failed.
pub(crate) async fn refuse(id: Option<u64>, problem: &Problem, mut output: impl AsyncWrite + Unpin) {
    use tokio::io::AsyncWriteExt;
    _ = output.write_all(wire::answer(id, Err(problem)).as_bytes()).await;
    _ = output.flush().await;
}

impl Session {
    pub(crate) fn new(engine: Engine, config: Config, who: Who, link: Arc<Link>) -> Arc<Self> {
        let program = Program::new(&engine.undoer);
        let (offers, declaring, unasked, wake, cancels) = Default::default();
        Arc::new(Self { engine, config, who, link, program, offers, declaring, unasked, wake, cancels })
    }

    pub(crate) fn is_confined(&self) -> bool {
        matches!(self.who, Who::Principal(_))
    }

    pub(crate) fn is_agent(&self) -> bool {
        self.role() == Some(Role::Agent)
    }

    fn role(&self) -> Option<Role> {
        if let Who::Principal(principal) = &self.who { Some(principal.role) } else { None }
    }

    /// A principal cannot choose what `per = "run"` counts over.
    pub(crate) fn caller(&self, named_run: Option<&str>) -> Caller {
        match &self.who {
            Who::Principal(principal) => (principal.caller)(),
            Who::Owner { run, .. } => Caller::new(PROGRAM, named_run.map_or(run.clone(), |run| format!("run/{run}"))),
        }
    }

    pub(crate) fn approver(&self, name: String) -> Approver {
        let account = if let Who::Principal(principal) = &self.who { principal.account.clone() } else { None };
        Approver { name, account, is_declared: false }
    }

    /// Who decides, unless the request says.
    pub(crate) fn user(&self) -> String {
        if let Who::Owner { user, .. } = &self.who { user.clone() } else { self.caller(None).name }
    }

    pub(crate) fn held_bytes_max(&self) -> usize {
        let longest = wire::line_limits(self.engine.policy().limits.message_bytes_max).message_bytes_max;
        longest.saturating_mul(LONGEST_MESSAGES_HELD_MAX).clamp(crate::limits::HELD_BYTES_MIN, u32::MAX as usize)
    }

    /// Answers the `open` that has this id, and then serves until the connection ends. At `stop`, it first waits for the
    /// functions that are running.
    pub(crate) async fn serve(
        self: &Arc<Self>,
        open: Option<u64>,
        lines: Lines<impl AsyncRead + Unpin>,
        writing: impl Future<Output = std::io::Result<()>>,
        stop: impl Future<Output = ()>,
    ) {
        let opened = serde_json::json!({
            "protocol": PROTOCOL,
            "version": env!("CARGO_PKG_VERSION"),
            "caller": self.caller(None).name,
            "role": self.role().map(Role::name),
            "message_bytes_max": self.engine.policy().limits.message_bytes_max,
        });
        self.link.send(wire::answer(open, Ok(Raw::of(&opened).get())), None).await;
        let (requests, in_order) = mpsc::unbounded_channel();
        let (mut tasks, mut writing) = (JoinSet::new(), pin!(writing));
        tasks.spawn(self.clone().dispatch(in_order));
        tasks.spawn(self.clone().attend());
        let stopped = async {
            stop.await;
            self.unasked.lock().is_stopping = true;
            self.finish().await;
        };
        let can_write = tokio::select! {
            () = self.read(lines, requests) => true,
            () = stopped => true,
            _ = &mut writing => false,
        };
        self.link.close();
        drop(tasks);
        self.cancels.lock().clear();
        if can_write {
            _ = timeout(DRAIN_WAIT, async { tokio::join!(self.link.send(String::new(), None), writing) }).await;
        }
    }

    /// Takes outcomes as they come, so that no request can hold one up.
    async fn read(
        &self,
        mut lines: Lines<impl AsyncRead + Unpin>,
        requests: mpsc::UnboundedSender<(u64, Message, OwnedSemaphorePermit)>,
    ) {
        #[derive(Deserialize)]
        struct Cancel {
            request: u64,
        }
        let room = Arc::new(Semaphore::new(self.held_bytes_max()));
        while let Ok(Some(line)) = lines.next().await {
            let bytes = line.as_ref().map_or(0, String::len).max(REQUEST_BYTES_MIN).try_into().unwrap_or(u32::MAX);
            let taken = Message::read(line.as_deref()).and_then(|message| match (message.id, &*message.method) {
                (_, "outcome") => message.params().map(|it| self.link.settle(it)).map_err(|problem| (None, problem)),
                (_, "cancel") => {
                    let Cancel { request } = message.params().map_err(|problem| (None, problem))?;
                    self.cancels.lock().remove(&request);
                    Ok(())
                }
                (None, _) => Err((None, Problem::invalid("A request needs an `id`."))),
                (Some(id), _) => {
                    let why = "Too many requests are unanswered. Nothing was done: send it again when some are.";
                    let held = room.clone().try_acquire_many_owned(bytes);
                    let held = held.map_err(|_| (Some(id), Problem::new(Reason::Busy.code(), why)))?;
                    _ = requests.send((id, message, held));
                    Ok(())
                }
            });
            if let Err((id, problem)) = taken {
                self.link.send(wire::answer(id, Err(&problem)), None).await;
            }
        }
    }

    /// Declares tools in order, and gives each other request a task.
    async fn dispatch(self: Arc<Self>, mut requests: mpsc::UnboundedReceiver<(u64, Message, OwnedSemaphorePermit)>) {
        while let Some((id, message, held)) = requests.recv().await {
            let allowed = self.admit(&message.method);
            if allowed.is_err() || message.method == "register" {
                let done = match allowed {
                    Ok(()) => self.register(&message).await,
                    refused => refused,
                };
                self.link.send(wire::answer(Some(id), done.as_ref().map(|()| "{}")), None).await;
                continue;
            }
            // A decision is carried out even if its sender leaves.
            let cancelled = matches!(&*message.method, "call" | "wait").then(|| {
                let (cancel, cancelled) = oneshot::channel();
                self.cancels.lock().insert(id, cancel);
                cancelled
            });
            let working = (!matches!(&*message.method, "wait" | "close")).then(|| self.link.work());
            let this = self.clone();
            tokio::spawn(async move {
                let answer = Box::pin(this.request(id, &message));
                let answered = match cancelled {
                    None => answer.await,
                    Some(cancelled) => tokio::select! {
                        answered = answer => {
                            this.cancels.lock().remove(&id);
                            answered
                        }
                        _ = cancelled => Err(Problem::new("cancelled", "The request was cancelled.")),
                    },
                };
                let line = wire::answer(Some(id), answered.as_ref().map(|(result, _)| result.as_str()));
                this.link.send(line, answered.ok().and_then(|(_, hand_over)| hand_over)).await;
                drop((held, working));
            });
        }
    }

    fn admit(&self, method: &str) -> Result<(), Problem> {
        if self.unasked.lock().is_stopping {
            return Err(Problem::new(Reason::Busy.code(), "Pawl is shutting down. Try again when it is back."));
        }
        let roles = roles_for(method);
        let roles = roles.ok_or_else(|| Problem::invalid(format!("`{}` is not a request here.", cut(method))))?;
        match self.role() {
            Some(role) if !roles.contains(&role) => {
                let (needed, name, role) = (roles[0].name(), self.user(), role.name());
                Err(Problem::forbidden(format!("`{method}` is for an {needed}, and {name} is an {role}.")))
            }
            _ => Ok(()),
        }
    }

    async fn register(&self, message: &Message) -> Result<(), Problem> {
        let (offers, caller) = (self.offers().await, self.caller(None));
        let (config, allowed) = (&self.config, caller.tools.as_ref());
        let declaring =
            Declaring { config, key: self.engine.journal.key(), offers, is_confined: self.is_confined(), allowed };
        let mut now = self.declaring.lock().await;
        let warning = declaring.declare(message.params.as_ref(), &mut now.declared).map_err(Problem::misconfigured)?;
        now.tools = None;
        self.wake.notify_one();
        let warning = warning.filter(|warning| now.warned.insert(warning.clone()));
        {
            let mut unasked = self.unasked.lock();
            unasked.from = Some(Instant::now() + START_UP_WAIT);
            (unasked.may_have_errands, unasked.may_have_unknowns) = (true, true);
        }
        if let Some(warning) = warning {
            self.link.warn(&warning).await;
        }
        Ok(())
    }

    async fn offers(&self) -> &[SourceOffer] {
        let gather = async || SourceOffer::gather_within(&self.engine.catalog.sources(), OFFERS_WAIT).await;
        self.offers.get_or_init(gather).await
    }

    /// The tools as they are now. The journal is told of new ones before any is called.
    async fn tools(&self) -> Result<Arc<Tools>, Problem> {
        let mut now = self.declaring.lock().await;
        if let Some(tools) = &now.tools {
            return Ok(tools.clone());
        }
        let declared = now.declared.clone();
        let mut tools = Tools { engine: self.engine.clone(), declared, held_back: HashMap::new() };
        if !tools.declared.is_empty() {
            let principal = self.is_confined().then(|| self.caller(None).name);
            let source = Arc::new(Functions::new(principal, tools.declared.clone(), self.link.clone()));
            let policies = tools.declared.iter().map(|(name, function)| (name.clone(), function.policy.clone()));
            tools.engine = self.engine.with_program(source, policies.collect()).await;
            self.program.announce(&tools.engine.undoer).await?;
            let names = Vec::from_iter(tools.declared.keys().map(String::as_str));
            let mut doubts = self.config.doubts(self.offers().await, &[], &names);
            if !doubts.is_empty() {
                let remembered = self.engine.journal.remembered_tools().await?;
                doubts = self.config.doubts(self.offers().await, &remembered, &names);
            }
            for (doubt, near) in doubts {
                // The rest of a server's settings are no business of an agent's.
                if near.is_empty() && !self.is_confined() && now.warned.insert(doubt.to_string()) {
                    self.link.warn(&doubt.to_string()).await;
                }
                tools.held_back.extend(near.into_iter().map(|name| (name, doubt.to_string())));
            }
        }
        Ok(now.tools.insert(Arc::new(tools)).clone())
    }

    async fn request(self: &Arc<Self>, id: u64, message: &Message) -> Answered {
        let on_behalf = |calls| Context::new(Requester { id: Some(id), calls, proposal: None });
        let tools = self.tools().await;
        if message.method == "close" {
            self.finish().await;
            return Ok(("{}".into(), None));
        }
        let tools = tools?;
        if std::mem::take(&mut self.unasked.lock().may_have_errands) || message.method == "serve" {
            // They are not this caller's work, so they must not run in its context, unless it asks for them.
            let requester = Requester { id: (message.method == "serve").then_some(id), calls: None, proposal: None };
            for_request(Context::new(requester), Box::pin(self.run_errands(&tools))).await;
        }
        if matches!(&*message.method, "serve" | "wait") {
            self.unasked.lock().from.iter_mut().for_each(|from| *from = Instant::now());
            self.wake.notify_one();
        }
        match &*message.method {
            "call" => {
                let calling: Calling = message.params()?;
                for_request(on_behalf(Some(calling.tool.clone())), Box::pin(self.call(&tools, calling))).await
            }
            "serve" => {
                futures_util::future::join_all(self.claims(&tools, Some(id)).await).await;
                Ok(("{}".into(), None))
            }
            _ => for_request(on_behalf(None), Box::pin(self.answer(&tools, message))).await,
        }
    }

    async fn run_errands(&self, tools: &Tools) {
        // A journal that cannot be used fails the next request too, which says so.
        for why in self.program.run_errands(&tools.engine.undoer).await.unwrap_or_default() {
            if !self.is_confined() {
                self.link.warn(&why).await;
            }
        }
    }

    /// No claim is made while the settings seem to misspell a tool, since the rule that is meant may forbid it.
    async fn claims(&self, tools: &Tools, id: Option<u64>) -> Vec<impl Future<Output = ()> + Send + use<>> {
        let claims = self.program.approved(&tools.engine.undoer, &|tool| !tools.held_back.contains_key(tool)).await;
        let on_behalf = |proposal| Context::new(Requester { id, calls: None, proposal: Some(proposal) });
        claims.into_iter().map(|(proposal, claim)| for_request(on_behalf(proposal), claim)).collect()
    }

    /// Runs what people approve, or ask to be undone, in other processes.
    async fn attend(self: Arc<Self>) {
        // The tools for which the last round looked, if it got so far.
        let (mut news, mut attended) = (self.engine.journal.subscribe(Topic::REQUESTS), None::<Arc<Tools>>);
        loop {
            let rest = async {
                match attended.take() {
                    Some(tools) => Program::rest(&tools.engine.undoer, &mut news).await,
                    None => tokio::time::sleep(ATTEND_INTERVAL).await,
                }
            };
            tokio::select! { () = rest => {}, () = self.wake.notified() => {} }
            let from = {
                let unasked = self.unasked.lock();
                unasked.from.filter(|_| !unasked.is_closing)
            };
            // Telling the journal takes time for each tool, so it waits for a pause in the declarations.
            let Some(from) = from.filter(|from| *from + ATTEND_INTERVAL <= Instant::now() + START_UP_WAIT) else {
                continue;
            };
            let _working = self.link.work();
            let Ok(tools) = self.tools().await else { continue };
            if Instant::now() < from {
                continue;
            }
            if std::mem::take(&mut self.unasked.lock().may_have_unknowns) {
                let (this, tools) = (self.clone(), tools.clone());
                tokio::spawn(async move { this.program.recover(&tools.engine.undoer).await });
            }
            for claim in self.claims(&tools, None).await {
                let working = self.link.work();
                tokio::spawn(async move { (claim.await, drop(working)) });
            }
            Box::pin(self.run_errands(&tools)).await;
            attended = Some(tools);
        }
    }

    /// Takes no more work unasked, and waits for what is under way.
    async fn finish(&self) {
        self.unasked.lock().is_closing = true;
        self.link.idle().await;
    }
}

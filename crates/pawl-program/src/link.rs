//! The way back to a program: what is written to it, and the invocations that it has yet to answer.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use pawl_core::object::Object;
use pawl_core::partial::Gap;
use pawl_core::{ActionId, Json, Raw, result};
use pawl_engine::{HandOver, Outcome};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::{mpsc, oneshot, watch};

use crate::limits::QUEUED_MAX;
use crate::show::HINT;

/// A line, and the outcome that it tells its caller of.
pub(crate) struct Outgoing(String, Option<HandOver>);

pub(crate) struct Link {
    outgoing: mpsc::Sender<Outgoing>,
    /// `None` once the connection has ended.
    invocations: Mutex<Option<Invocations>>,
    /// How many pieces of work a `close` has to wait for.
    working: watch::Sender<usize>,
}

#[derive(Default)]
struct Invocations {
    count: u64,
    waiting: HashMap<u64, oneshot::Sender<Outcome>>,
}

#[derive(Serialize)]
pub(crate) struct Invocation<'a> {
    pub(crate) tool: &'a str,
    pub(crate) function: &'a str,
    pub(crate) args: &'a Raw,
    pub(crate) action: Option<&'a ActionId>,
    pub(crate) request: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) proposal: Option<&'a ActionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) timeout_ms: Option<u128>,
}

/// The parameters of `outcome`.
#[derive(Deserialize)]
pub(crate) struct Reported {
    invoke: u64,
    state: String,
    result: Option<Raw>,
    hint: Option<Raw>,
    why: Option<String>,
    /// Why `result` is not all of the function's value.
    lossy: Option<String>,
}

/// A piece of work, for as long as it lives.
pub(crate) struct Working(Arc<Link>);

impl Drop for Working {
    fn drop(&mut self) {
        self.0.working.send_modify(|count| *count -= 1);
    }
}

/// Forgets an invocation that nobody waits for any more.
struct Awaited<'a>(&'a Link, u64);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.0.invocations.lock().as_mut().map(|open| open.waiting.remove(&self.1));
    }
}

impl Link {
    pub(crate) fn new() -> (Arc<Self>, mpsc::Receiver<Outgoing>) {
        let (outgoing, queued) = mpsc::channel(QUEUED_MAX);
        let invocations = Mutex::new(Some(Invocations::default()));
        (Arc::new(Self { outgoing, invocations, working: watch::Sender::new(0) }), queued)
    }

    /// Says whether the connection is still there to take it.
    pub(crate) async fn send(&self, line: String, hand_over: Option<HandOver>) -> bool {
        self.outgoing.send(Outgoing(line, hand_over)).await.is_ok()
    }

    pub(crate) async fn warn(&self, warning: &str) {
        self.send(format!("{{\"warning\":{}}}\n", Raw::of(&warning)), None).await;
    }

    pub(crate) fn work(self: &Arc<Self>) -> Working {
        self.working.send_modify(|count| *count += 1);
        Working(self.clone())
    }

    pub(crate) async fn idle(&self) {
        _ = self.working.subscribe().wait_for(|count| *count == 0).await;
    }

    pub(crate) fn is_open(&self) -> bool {
        self.invocations.lock().is_some()
    }

    /// Whatever the program has not answered is unknown from now on.
    pub(crate) fn close(&self) {
        self.invocations.lock().take();
    }

    /// Has the program run a function, unless `is_late` by the time that it can be asked.
    pub(crate) async fn invoke(&self, invocation: Invocation<'_>, is_late: impl Fn() -> bool) -> Outcome {
        #[derive(Serialize)]
        struct Numbered<'a> {
            invoke: u64,
            #[serde(flatten)]
            invocation: Invocation<'a>,
        }
        let gone = || Outcome::Unsent("The program ended before its function was called.".into());
        let Ok(place) = self.outgoing.reserve().await else { return gone() };
        if is_late() {
            return Outcome::Unsent("Its time ran out before it was called.".into());
        }
        let (tell, told) = oneshot::channel();
        let number = self.invocations.lock().as_mut().map(|open| {
            open.count += 1;
            open.waiting.insert(open.count, tell);
            open.count
        });
        let Some(invoke) = number else { return gone() };
        let _awaited = Awaited(self, invoke);
        place.send(Outgoing(format!("{}\n", Raw::of(&Numbered { invoke, invocation })), None));
        let died = "The program ended, or its connection broke, before its function returned.";
        told.await.unwrap_or_else(|_| Outcome::Unknown(died.into()))
    }

    /// An outcome that nobody waits for is that of a read which was given up.
    pub(crate) fn settle(&self, reported: Reported) {
        let waiting = self.invocations.lock().as_mut().and_then(|open| open.waiting.remove(&reported.invoke));
        if let Some(waiting) = waiting {
            _ = waiting.send(reported.outcome());
        }
    }
}

impl Reported {
    fn outcome(self) -> Outcome {
        let why = self.why.unwrap_or_else(|| "The program gave no reason.".into());
        match self.state.as_str() {
            "done" => {
                let value = self.result.map_or(Ok(Json::Null), |value| Json::parse_lenient(value.get()));
                let lossy = self.lossy.or_else(|| value.is_err().then(|| "Pawl cannot hold its value".into()));
                let value = value.unwrap_or_else(|error| format!("[a result that Pawl cannot hold: {error}]").into());
                let mut whole = result::of_value(&value);
                if let Some(why) = lossy {
                    whole = Gap::NoValue.mark(&whole, &pawl_core::cut(&why));
                }
                let Some(hint) = self.hint else { return Outcome::Done(whole) };
                let meta = Object::of(whole.get()).object("_meta").with(HINT, hint.get()).text();
                Outcome::Done(Object::of(whole.get()).with("_meta", meta).to_raw())
            }
            "failed" => Outcome::Failed(result::of_error(&why)),
            "unsent" => Outcome::Unsent(why),
            _ => Outcome::Unknown(why),
        }
    }
}

/// Writes until the link is dropped, or an empty text is queued.
pub(crate) async fn write(mut queued: mpsc::Receiver<Outgoing>, output: impl AsyncWrite + Unpin) -> io::Result<()> {
    let (mut output, mut batch) = (BufWriter::new(output), Vec::new());
    while queued.recv_many(&mut batch, QUEUED_MAX).await > 0 {
        for Outgoing(line, _) in &batch {
            output.write_all(line.as_bytes()).await?;
        }
        output.flush().await?;
        let is_last = batch.iter().any(|Outgoing(line, _)| line.is_empty());
        batch.drain(..).filter_map(|Outgoing(_, told)| told).for_each(HandOver::written);
        if is_last {
            break;
        }
    }
    Ok(())
}

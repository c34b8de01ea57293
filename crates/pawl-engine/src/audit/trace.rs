//! W3C trace context, and the spans that a watcher is told of. Nothing here is stored.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use pawl_core::{Action, ActionId, Reason, State};

use super::limits::{PROPOSAL_TRACES_MAX, TRACE_STATE_BYTES_MAX};
use crate::{Call, Context, Engine, Outcome, Reply};

/// A place in a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub trace_id: [u8; 16],
    pub span_id: [u8; 8],
    pub sampled: bool,
    /// The `tracestate` that came with it, fit for a header.
    pub state: Option<String>,
}

impl Trace {
    /// A malformed `traceparent` is ignored, as the standard asks.
    pub fn parse(traceparent: &str, tracestate: Option<&str>) -> Option<Self> {
        fn bytes<const N: usize>(text: &str) -> Option<[u8; N]> {
            let mut bytes = [0; N];
            hex::decode_to_slice(text, &mut bytes).ok()?;
            (!text.contains(|digit: char| digit.is_ascii_uppercase())).then_some(bytes)
        }
        let mut parts = traceparent.trim().split('-');
        let ([version], trace_id, span_id) = (bytes(parts.next()?)?, bytes(parts.next()?)?, bytes(parts.next()?)?);
        let [flags] = bytes(parts.next()?)?;
        let sound = version != 0xff && (version > 0 || parts.next().is_none());
        let fits = |state: &&str| {
            (1..=TRACE_STATE_BYTES_MAX).contains(&state.len())
                && state.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        };
        let state = tracestate.filter(fits).map(str::to_owned);
        (sound && trace_id != [0; 16] && span_id != [0; 8]).then_some(Self {
            trace_id,
            span_id,
            sampled: flags & 1 == 1,
            state,
        })
    }

    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-0{}", hex::encode(self.trace_id), hex::encode(self.span_id), u8::from(self.sampled))
    }

    /// A new span under `parent`, or the first of a new trace.
    fn under(parent: Option<&Self>) -> Option<Self> {
        let (mut trace_id, mut span_id) = ([0; 16], [0; 8]);
        getrandom::fill(&mut span_id).ok()?;
        match parent {
            Some(parent) => Some(Self { span_id, ..parent.clone() }),
            None => {
                getrandom::fill(&mut trace_id).ok().map(|()| Self { trace_id, span_id, sampled: true, state: None })
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// A call, from its arrival to its answer.
    Call,
    /// One sending of an action to its tool.
    Sending,
}

/// A stage that has ended. It holds no arguments, results or words.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub stage: Stage,
    /// Absent unless the watcher asked for traces.
    pub trace: Option<Trace>,
    pub parent: Option<[u8; 8]>,
    pub began: SystemTime,
    pub took: Duration,
    /// Absent if no such tool is offered, since a caller could make up any number of names.
    pub tool: Option<String>,
    pub caller: String,
    pub action: Option<ActionId>,
    /// Absent for a refusal.
    pub state: Option<State>,
    pub reason: Option<Reason>,
    pub replayed: bool,
}

struct Watcher {
    traces: bool,
    tell: Box<dyn Fn(Stretch) + Send + Sync>,
}

#[derive(Default)]
pub(crate) struct Watch {
    watcher: OnceLock<Watcher>,
    /// So that an approved action runs in the trace that proposed it.
    proposals: Mutex<VecDeque<(ActionId, Trace)>>,
}

/// A stage in progress, if anybody watches.
pub(crate) struct Watched<'a>(Option<(&'a Watch, Stretch, Instant)>);

impl Engine {
    /// Has `tell`, which must not block, told of each stage that ends. With `traces`, each stage is a span, and tools
    /// get that as their parent; without, they get the caller's. Only the first watcher counts.
    pub fn watch(&self, traces: bool, tell: impl Fn(Stretch) + Send + Sync + 'static) {
        _ = self.0.watch.watcher.set(Watcher { traces, tell: Box::new(tell) });
    }
}

impl Watch {
    pub(crate) fn call(&self, call: &mut Call) -> Watched<'_> {
        self.begin(Stage::Call, &call.tool, &call.caller.name, &mut call.context)
    }

    pub(crate) fn sending(&self, action: &Action, context: &mut Context) -> Watched<'_> {
        if context.trace.is_none() {
            let proposed = |id: &ActionId| id == action.id() || Some(id) == action.opened.edits.as_ref();
            context.trace = self.proposals.lock().iter().find(|(id, _)| proposed(id)).map(|(_, trace)| trace.clone());
        }
        let mut watched = self.begin(Stage::Sending, &action.opened.tool, &action.opened.caller, context);
        watched.0.iter_mut().for_each(|(_, stretch, _)| stretch.action = Some(action.id().clone()));
        watched
    }

    fn begin(&self, stage: Stage, tool: &str, caller: &str, context: &mut Context) -> Watched<'_> {
        let Some(watcher) = self.watcher.get() else { return Watched(None) };
        let parent = context.trace.as_ref().map(|parent| parent.span_id);
        if watcher.traces {
            context.trace = Trace::under(context.trace.as_ref());
        }
        let stretch = Stretch {
            stage,
            trace: context.trace.clone().filter(|_| watcher.traces),
            parent,
            began: SystemTime::now(),
            took: Duration::ZERO,
            tool: Some(tool.to_owned()),
            caller: caller.to_owned(),
            action: None,
            state: None,
            reason: None,
            replayed: false,
        };
        Watched(Some((self, stretch, Instant::now())))
    }
}

impl Watched<'_> {
    pub(crate) fn replied(mut self, reply: &Reply) {
        let Some((watch, stretch, _)) = &mut self.0 else { return };
        match reply {
            Reply::Read(Outcome::Done(_)) => self.end(Some(State::Done), None),
            Reply::Read(Outcome::Failed(_) | Outcome::Rejected(_)) => {
                self.end(Some(State::Failed), Some(Reason::ToolError))
            }
            Reply::Read(_) => self.end(Some(State::Failed), Some(Reason::ToolUnavailable)),
            Reply::Refused(refusal) => {
                stretch.tool.take_if(|_| matches!(refusal.reason, Reason::UnknownTool | Reason::ToolUnavailable));
                self.end(None, Some(refusal.reason));
            }
            Reply::Action(report) => {
                let action = &report.action;
                (stretch.action, stretch.replayed) = (Some(action.id().clone()), report.replayed);
                if let Some(trace) = stretch.trace.clone().filter(|_| action.state.is_waiting()) {
                    let mut proposals = watch.proposals.lock();
                    proposals.truncate(PROPOSAL_TRACES_MAX - 1);
                    proposals.push_front((action.id().clone(), trace));
                }
                self.end(Some(action.state), action.reason);
            }
        }
    }

    pub(crate) fn concluded(self, action: &Action) {
        self.end(Some(action.state), action.reason);
    }

    fn end(self, state: Option<State>, reason: Option<Reason>) {
        if let Some((watch, stretch, began)) = self.0
            && let Some(watcher) = watch.watcher.get()
        {
            (watcher.tell)(Stretch { state, reason, took: began.elapsed(), ..stretch });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sound_traceparent_is_taken() {
        let sound = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
        assert_eq!(Trace::parse(sound, None).unwrap().traceparent(), sound);
        assert_eq!(Trace::parse(&format!("01{}-more", &sound[2..]), None).unwrap().traceparent(), sound);
        assert_eq!(Trace::parse(sound, Some("a=1\r\nb: 2")).unwrap().state, None);
        for unsound in [
            String::new(),
            sound.to_uppercase(),
            format!("{sound}-more"),
            format!("ff{}", &sound[2..]),
            sound.replace("b7ad6b7169203331", "0000000000000000"),
            sound.replace("0af7", "0af"),
        ] {
            assert_eq!(Trace::parse(&unsound, None), None, "{unsound}");
        }
    }
}

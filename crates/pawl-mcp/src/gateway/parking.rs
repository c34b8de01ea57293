//! Lets a stateless client answer a server that asks in the middle of a call.
//!
//! The client is told `input_required` while the call stays in flight. When it sends its request again, with the input
//! and the `requestState` that it was given, it takes up the same call. The server is never sent it twice.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use parking_lot::Mutex;
use pawl_engine::Caller;
use tokio::time::sleep;

use super::methods::EndOnDrop;
use super::{ClientTransport, Reply, Session, token};
use crate::client::Exchange;
use crate::limits::{INPUT_WAIT, REQUESTS_MAX};
use crate::task::Task;
use crate::wire::error::Error;
use crate::wire::object::{Object, quote};

type Work = Pin<Box<dyn Future<Output = Reply> + Send>>;

#[derive(Default)]
pub(super) struct Parking {
    /// Begins every state of this gateway's, which sets them apart from those of the servers behind it.
    mark: OnceLock<String>,
    parked: Mutex<HashMap<String, Parked>>,
}

struct Parked {
    caller: Caller,
    exchange: Arc<Exchange>,
    work: Task<Reply>,
    _expiry: Task<()>,
}

impl Session {
    pub(super) async fn answer_or_park(self: &Arc<Self>, id: &str, request: &Arc<Exchange>) -> Reply {
        let ends = EndOnDrop(request.clone());
        let (exchange, mut work): (_, Work) = match self.unpark(request) {
            Ok(Some(Parked { exchange, work, .. })) => {
                exchange.resume(request);
                drop(ends);
                let lost = || Err(Error::internal("the gateway is shutting down")).into();
                (exchange, Box::pin(async move { work.join().await.unwrap_or_else(lost) }))
            }
            Ok(None) => {
                let (session, id) = (self.clone(), id.to_string());
                (
                    request.clone(),
                    Box::pin(async move {
                        let ends = ends;
                        if session.transport == ClientTransport::Stdio {
                            join_all(session.gateway.upstreams().iter().map(|upstream| upstream.settle_roots(&ends.0)))
                                .await;
                        }
                        session.answer(&id, &ends.0).await
                    }),
                )
            }
            Err(error) => return Err(error).into(),
        };
        let requests = tokio::select! {
            biased;
            reply = &mut work => return reply,
            requests = exchange.input_requests() => requests,
        };
        let result = Object::new().with("resultType", r#""input_required""#).with("inputRequests", requests);
        self.park(exchange, work).map(|state| result.with("requestState", quote(&state)).text()).into()
    }

    fn park(&self, exchange: Arc<Exchange>, work: Work) -> Result<String, Error> {
        let (parking, mark) = (&self.gateway.0.parking, token()?);
        let state = format!("{}-{}", parking.mark.get_or_init(|| mark), token()?);
        let mut parked = parking.parked.lock();
        if parked.len() >= REQUESTS_MAX {
            return Err(Error::internal(format!("{REQUESTS_MAX} calls already wait for their clients' input")));
        }
        exchange.suspend();
        let (gateway, expired) = (self.gateway.clone(), state.clone());
        let _expiry = Task::spawn(async move {
            tokio::select! { () = sleep(INPUT_WAIT) => {}, () = gateway.closed() => {} }
            gateway.0.parking.parked.lock().remove(&expired);
        });
        parked.insert(state.clone(), Parked { caller: self.caller(), exchange, work: Task::spawn(work), _expiry });
        Ok(state)
    }

    /// The call that `request` comes back to, if it brings a state of this gateway's.
    fn unpark(&self, request: &Exchange) -> Result<Option<Parked>, Error> {
        let parking = &self.gateway.0.parking;
        let is_own = |state: &str| parking.mark.get().is_some_and(|mark| state.starts_with(mark));
        let Some(state) = request.params.string("requestState").filter(|state| is_own(state)) else { return Ok(None) };
        let mut parked = parking.parked.lock();
        let fits = |Parked { caller, exchange, .. }: &Parked| {
            let same = |name| exchange.params.string(name) == request.params.string(name);
            caller.name == self.client.principal
                && exchange.method == request.method
                && same("name")
                && same("uri")
                && same_arguments(exchange, request)
        };
        if !parked.get(&*state).is_some_and(fits) {
            return Err(Error::invalid_params(
                "this requestState has expired, has been used, or belongs to another request; send the request without it",
            ));
        }
        Ok(parked.remove(&*state))
    }
}

/// The first arguments are what runs in any case. This only keeps a client from taking the result for that of others.
fn same_arguments(first: &Exchange, retry: &Exchange) -> bool {
    let [first, retry] = [first, retry].map(|exchange| exchange.params.given("arguments").unwrap_or("{}"));
    let value = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    first == retry || value(first).is_some_and(|first| Some(first) == value(retry))
}

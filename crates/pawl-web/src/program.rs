//! Takes a program's connection, and hands it to the program protocol.

use std::sync::Arc;

use axum::extract::{Extension, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, UPGRADE};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;

use crate::app::App;
use crate::connections::programs_max;
use crate::peer::Peer;
use crate::problem::Problem;

pub(crate) async fn connect(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
) -> Result<Response, Problem> {
    let who = app.principals.identify(request.headers(), &peer)?.for_program(&app.engine).await?;
    if !request
        .headers()
        .get(UPGRADE)
        .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(pawl_program::UPGRADE.as_bytes()))
    {
        let why = "This route needs `Upgrade: pawl`. A proxy in front of Pawl must pass upgrades, as for WebSockets.";
        return Err(Problem::new(StatusCode::UPGRADE_REQUIRED, "invalid_request", why));
    }
    if request.headers().contains_key("pawl-labels") {
        return Err(Problem::invalid("A program gives labels with each call, so Pawl-Labels cannot confine it."));
    }
    let place = app.programs.clone().try_acquire_owned().map_err(|_| {
        Problem::busy(format!("{} programs are connected, which is the most that Pawl takes.", programs_max()))
    })?;
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        let Ok(socket) = upgrade.await else { return };
        let (role, account, expired) = (who.role, who.account.clone(), who.expired());
        let principal = pawl_program::Principal { role, account, caller: Box::new(move || who.caller()) };
        // After a reload it connects again, and so meets the new principals and policy.
        let mut replaced = app.replaced.subscribe();
        let outdated = async {
            tokio::select! { _ = replaced.wait_for(|replaced| *replaced) => {}, () = expired => {} }
        };
        let closing = async { _ = app.unless_closing(outdated).await };
        let (engine, config) = (app.engine.clone(), app.config.clone());
        pawl_program::serve_principal(engine, config, principal, TokioIo::new(socket), closing).await;
        drop(place);
    });
    Ok((StatusCode::SWITCHING_PROTOCOLS, [(CONNECTION, "Upgrade"), (UPGRADE, pawl_program::UPGRADE)]).into_response())
}

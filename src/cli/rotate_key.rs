//! `rotate-key`.

use pawl_core::Key;
use pawl_engine::{Engine, Setup};
use pawl_web::evidence::PublicKey;
use serde_json::json;

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, user};
use super::terminal::{GOOD, paint};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The variable that holds the new key, where `journal_key` is set [default: make one, as .pawl/key]
    #[arg(long, value_name = "NAME")]
    from_env: Option<String>,
}

pub(crate) async fn run(here: &Invocation, Args { from_env }: Args) -> Result<Exit, Failure> {
    let [here] = &here.journals()[..] else {
        return Err(Failure::usage(
            "This project has two journals, each with its own key. Say which: --journal hooks or --journal tools.",
        ));
    };
    let config = here.config()?;
    let (old, new) = match (config.setup()?.setup.key, &from_env) {
        (None, None) => {
            let rotate = async |engine: &Engine| Ok((public(engine), engine.audit.rotate_key_file(&user()).await?));
            here.with_engine(rotate).await?
        }
        (Some(configured), Some(name)) => {
            // The name is not quoted, since somebody may have given the key in its place.
            let secret = config.variable(name).filter(|secret| !secret.trim().is_empty()).ok_or_else(|| {
                Failure::usage("--from-env takes the name of a variable, and none of that name is set.")
            })?;
            if secret.trim() == configured.trim() {
                return Err(Failure::usage(
                    "`journal_key` is that key already, so nothing was rotated. Leave the old key there until the rotation \
                     is done, or make another new one.",
                ));
            }
            rotate_to(here, secret).await?
        }
        (Some(_), None) => {
            return Err(Failure::usage(
                "The key is the setting `journal_key`, so Pawl cannot keep the new one for you. Make one with `openssl \
                 rand -hex 32`, save it, put it in a variable, and name that: --from-env PAWL_NEW_KEY",
            ));
        }
        (None, Some(_)) => {
            return Err(Failure::usage(
                "The key is in .pawl/key, where Pawl also puts the new one. Leave out --from-env, or set `journal_key`.",
            ));
        }
    };
    let new = PublicKey::of(&new);
    let next = match from_env {
        Some(_) => "Give `journal_key` the new key on every machine, and restart every Pawl process.",
        None => "It is in .pawl/key: back it up, and restart every Pawl process.",
    };
    here.print(&json!({ "ok": true, "public_key": new.to_string(), "old_public_key": old.to_string() }), || {
        format!(
            "{} The journal has a new key. {next}\nNew evidence is checked with {new}\nOld evidence is checked with {old}\n",
            paint(GOOD, "ok")
        )
    })?;
    Ok(Exit::Done)
}

fn public(engine: &Engine) -> PublicKey {
    PublicKey::of(engine.journal.key())
}

/// Gives the old public key and the new key. Whoever was cut off, and runs the command again, is told the same.
async fn rotate_to(here: &Invocation, secret: String) -> Result<(PublicKey, Key), Failure> {
    let rotated = here.with_engine(async |engine| Ok(engine.audit.rotate_key(&secret, &user()).await?)).await;
    // Opening it with the new key also moves this machine's sign-ins to that.
    let engine = match Engine::open(Setup { key: Some(secret), ..here.config()?.setup()?.setup }).await {
        Ok(engine) => engine,
        Err(error) => return Err(rotated.err().unwrap_or_else(|| error.into())),
    };
    engine.close().await;
    match engine.journal.keys().collect::<Vec<_>>()[..] {
        [.., old, new] => Ok((PublicKey::of(old), new.clone())),
        _ => rotated.map(|new| (public(&engine), new)),
    }
}

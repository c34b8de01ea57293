//! `evidence`, `public-key`, `prune`, and `verify` of a file.

use std::fs::File;
use std::path::Path;

use pawl_engine::audit::{Extent, Pruning};
use pawl_engine::query::When;
use pawl_engine::{Engine, OnLoss, Setup, StoreAt};
use pawl_web::evidence::{self, PublicKey, Unverified};
use serde_json::json;

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::journals::Holding;
use super::terminal::{self, BAD, GOOD, PLAIN, Progress, block, count, paint, size};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print signed evidence of a run or a span of time, with no arguments or results
    #[command(group = clap::ArgGroup::new("extent").required(true))]
    Evidence {
        /// The run's name
        #[arg(group = "extent")]
        run: Option<String>,
        /// Every action made since: a duration ago (4h), today, yesterday, a date, or an RFC 3339 time
        #[arg(long, value_name = "T", group = "extent")]
        since: Option<When>,
    },
    /// Print the key that checks evidence
    PublicKey,
    /// Drop the arguments, results and snapshots of old actions, which then cannot be undone
    Prune {
        /// Those settled before: a duration ago (90d), a date, or an RFC 3339 time
        #[arg(long, value_name = "T")]
        before: When,
        /// Count them, and drop nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub(crate) async fn run(here: &Invocation, command: Command) -> Result<Exit, Failure> {
    let here = &match &command {
        Command::Evidence { run: Some(run), .. } => here.holding(Holding::Run(run)).await,
        _ => here.holding(Holding::Nothing).await,
    };
    if matches!(command, Command::Prune { dry_run: false, .. }) {
        pawl_engine::release_reserve(here.config()?.state_folder());
    }
    let work = async |engine: &Engine| {
        let text = match command {
            Command::Evidence { run, since } => {
                let extent = match since {
                    Some(since) => Extent::Since(since.at(&engine.journal.clock().await?)),
                    None => Extent::Run(run.unwrap_or_default()),
                };
                let unsigned = engine.audit.evidence(extent, None).await?;
                super::private_file::close_standard_output_to_others();
                return terminal::stream_json(|print| evidence::sign(engine.journal.key(), unsigned, print));
            }
            Command::PublicKey if here.json => {
                terminal::json(&json!({ "public_key": PublicKey::of(engine.journal.key()).to_string() }))
            }
            Command::PublicKey => PublicKey::of(engine.journal.key()).to_string(),
            Command::Prune { before, dry_run } => {
                let pruning = engine.audit.prune(before.at(&engine.journal.clock().await?), dry_run).await?;
                if here.json { terminal::json(&pruning) } else { pruned(&pruning, dry_run) }
            }
        };
        terminal::print(&(text + "\n"))
    };
    here.with_engine(work).await.map(|()| Exit::Done)
}

fn pruned(pruning: &Pruning, dry_run: bool) -> String {
    let Pruning { actions, runs, snapshots, notifications, kept, bytes } = *pruning;
    let parts =
        [(actions, "action"), (runs, "agent run"), (snapshots, "snapshot"), (notifications, "unsent notification")];
    let parts: Vec<_> =
        parts.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)).collect();
    let done = match (parts.is_empty(), dry_run) {
        (true, _) => "There is nothing to prune from before that time.".to_owned(),
        (false, true) if snapshots == 0 => format!("This would prune {}.", parts.join(", ")),
        (false, true) => format!("This would prune {}. The snapshots take about {}.", parts.join(", "), size(bytes)),
        (false, false) => format!("Pruned {}, which freed {}.", parts.join(", "), size(bytes)),
    };
    match kept {
        0 => done,
        _ => {
            format!("{done}\nKept {}: unsettled, or needed by an undo or an unfinished run.", count(kept, "old action"))
        }
    }
}

pub(crate) async fn verify_file(here: &Invocation, file: &Path, key: Option<&str>) -> Result<Exit, Failure> {
    let opened = File::open(file).map_err(|error| unreadable(file, &error))?;
    let given = key.map(|key| key.parse::<PublicKey>().map_err(Failure::usage)).transpose()?;
    let engine = match journal_at_hand(here).await {
        Err(_) if given.is_some() && here.config.is_none() => None,
        opened => opened?,
    };
    let checked = check(file, opened, given, engine.as_ref()).await;
    if let Some(engine) = engine {
        engine.close().await;
    }
    let Checked { actions, compared, problems } = checked?;
    let ok = problems.is_empty();
    let journal = match compared {
        true => "The journal here still holds all of it.",
        false => "Its journal is not on this machine, so the two were not compared.",
    };
    let shown = json!({ "ok": ok, "actions": actions, "journal_checked": compared, "problems": problems });
    here.print(&shown, || match ok {
        true => format!(
            "{} The evidence of {} is as it was signed. {journal}\n",
            paint(GOOD, "ok"),
            count(actions, "action")
        ),
        false => format!(
            "{} {}\n{}",
            paint(BAD, "failed"),
            if compared {
                "The evidence is as it was signed, and the journal does not agree with it:"
            } else {
                "The evidence cannot be trusted:"
            },
            problems.iter().map(|problem| block(&terminal::escape(problem), 2, |_| PLAIN)).collect::<String>()
        ),
    })?;
    Ok(if ok { Exit::Done } else { Exit::NotDone })
}

struct Checked {
    actions: usize,
    /// The journal that signed it was at hand.
    compared: bool,
    problems: Vec<String>,
}

async fn check(path: &Path, file: File, given: Option<PublicKey>, engine: Option<&Engine>) -> Result<Checked, Failure> {
    let own: Vec<_> = engine.iter().flat_map(|engine| engine.journal.keys()).map(PublicKey::of).collect();
    let keys = given.map_or_else(|| own.clone(), |key| vec![key]);
    if keys.is_empty() {
        return Err(Failure::usage(
            "Give --public-key, from `pawl public-key` where the journal is. The key inside a file proves nothing.",
        ));
    }
    let progress = Progress::new();
    let verified = evidence::verify(file, &keys, |count| progress.show(format_args!("Actions read: {count}")));
    progress.clear();
    let verified = match verified {
        Ok(verified) => verified,
        Err(Unverified::Unreadable(error)) => return Err(unreadable(path, &error)),
        Err(Unverified::Unsound(problem)) => {
            return Ok(Checked { actions: 0, compared: false, problems: vec![problem] });
        }
    };
    let signer = own.iter().position(|key| *key == keys[verified.signer]);
    let mut checked = Checked { actions: verified.actions, compared: signer.is_some(), problems: Vec::new() };
    if let Some((engine, signer)) = engine.zip(signer) {
        checked.problems = engine.audit.check_anchors(verified.anchors, signer).await?;
        // An anchor vouches for what came before it only if the chain is whole.
        checked.problems.extend(super::verify::journal(engine).await?.problems);
    }
    Ok(checked)
}

/// `None` where there is no configuration, or it has never been used: checking a file makes no journal.
async fn journal_at_hand(here: &Invocation) -> Result<Option<Engine>, Failure> {
    let config = match here.journals().pop().as_ref().unwrap_or(here).config() {
        Err(_) if here.config.is_none() => return Ok(None),
        config => config?,
    };
    let setup = Setup { on_loss: OnLoss::Inspect, ..config.setup()?.setup };
    let has_key = setup.key.is_some() || config.state_folder().join(".pawl/key").exists();
    if !has_key && matches!(&setup.store, StoreAt::Sqlite(path) if !config.folder().join(path).exists()) {
        return Ok(None);
    }
    Ok(Some(Engine::open(setup).await?))
}

fn unreadable(file: &Path, error: &std::io::Error) -> Failure {
    Failure::usage(format!("{} cannot be read: {error}.", file.display()))
}

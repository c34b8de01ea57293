//! `hook AGENT`. Most agents run a call whose hook crashes or hangs, so this answers whatever happens.

use std::io::Write;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use pawl_coding::guard::Outside;
use pawl_coding::{HookCall, Machine, Project};
use pawl_hooks::{Agent, Answer};
use pawl_limits::coding::{HOOK_TIME_MAX, NOTICE_WAIT, PAYLOAD_BYTES_MAX};

use crate::cli::invocation::send_notices;

/// Answers, if the program's arguments are just a hook's. An agent calls it twice for every read, and building the
/// parser of all commands would take longer than judging one.
pub(crate) fn from_arguments() -> Option<ExitCode> {
    let words: Vec<_> = std::env::args_os().skip(1).take(4).collect();
    match words.iter().map(|word| word.to_str()).collect::<Option<Vec<_>>>()?[..] {
        ["hook", agent] => Some(run(agent.parse().ok()?, false)),
        ["hook", agent, "--user"] => Some(run(agent.parse().ok()?, true)),
        _ => None,
    }
}

pub(super) fn run(agent: Agent, is_users: bool) -> ExitCode {
    let payload = Arc::new(OnceLock::<Vec<u8>>::new());
    let failure = {
        let payload = payload.clone();
        move |why: &str| agent.failure_of(payload.get().map_or(&[], Vec::as_slice), why)
    };
    let (late, crashed) = (failure.clone(), failure.clone());
    std::panic::set_hook(Box::new(move |panic| finish(&crashed(&format!("it crashed: {panic}")))));
    _ = std::thread::Builder::new().spawn(move || {
        std::thread::sleep(HOOK_TIME_MAX);
        finish(&late(&format!("it did not finish within {} s. Try again", HOOK_TIME_MAX.as_secs())))
    });
    let answer = match pawl_text::read_bytes(std::io::stdin().lock(), PAYLOAD_BYTES_MAX) {
        Ok(bytes) => match (Outside::find(), payload.get_or_init(|| bytes)) {
            (Some(guard), payload) => guard.answer_hook(agent, is_users, payload),
            (None, payload) => decide(None, agent, is_users, payload),
        },
        Err(error) => Err(format!("its payload cannot be read: {error}")),
    };
    finish(&answer.unwrap_or_else(|why| failure(&why)))
}

/// Answers, in the process of `pawl guard`, a hook of the command that it confines.
pub(crate) fn answer_relayed(project: &Project, agent: Agent, is_users: bool, payload: &[u8]) -> Answer {
    decide(Some(project), agent, is_users, payload).unwrap_or_else(|why| agent.failure_of(payload, &why))
}

fn decide(project: Option<&Project>, agent: Agent, is_users: bool, payload: &[u8]) -> Result<Answer, String> {
    let via = format!("{}{}", agent.name(), if is_users { " --user" } else { "" });
    let call = match HookCall::read(&Machine::from_environment()?, project, agent, &via, payload) {
        Ok(call) => call,
        Err(answer) => return Ok(answer),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| format!("it cannot start: {error}"))?;
    let answer = runtime.block_on(Box::pin(call.answer(async |config, engine| {
        // What is not sent by then stays in the outbox.
        _ = tokio::time::timeout(NOTICE_WAIT, send_notices(config, engine)).await;
    })));
    runtime.shutdown_background();
    Ok(answer)
}

/// The first thread to get here answers, since it keeps standard output locked until the process has ended.
fn finish(answer: &Answer) -> ! {
    let mut output = std::io::stdout().lock();
    _ = std::io::stderr().write_all(answer.stderr.as_bytes());
    _ = output.write_all(answer.stdout.as_bytes()).and_then(|()| output.flush());
    std::process::exit(answer.exit_code.into())
}

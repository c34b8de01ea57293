//! Runs a plan's checks, one at a time, and passes on what they print.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::thread;
use std::time::Instant;

use serde::Serialize;

use crate::checks::{Check, Checks};
use crate::host::Host;
use crate::limits::OUTPUT_LINE_BYTES_MAX;
use crate::plan::Plan;
use crate::report;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Passed,
    Failed,
    Skipped,
}

#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub(crate) check: String,
    pub(crate) result: Verdict,
    pub(crate) exit_code: Option<i32>,
    /// For a check that did not pass.
    pub(crate) why: Option<String>,
    pub(crate) elapsed_ms: u128,
}

/// A check's output goes to `log`. A closed `log` stops nothing: the results still decide the exit code.
pub(crate) fn run(plan: &Plan, checks: &Checks, host: &Host, fail_fast: bool, log: &mut dyn Write) -> Vec<Outcome> {
    let mut outcomes: Vec<Outcome> = Vec::new();
    for (index, name) in plan.checks.iter().enumerate() {
        let mut outcome =
            Outcome { check: name.clone(), result: Verdict::Skipped, exit_code: None, why: None, elapsed_ms: 0 };
        match checks.named(name) {
            None => outcome.why = Some("it is not declared".into()),
            Some(_) if fail_fast && !all_passed(&outcomes) => outcome.why = Some("an earlier check failed".into()),
            Some(check) => {
                let _ = log.write_all(report::starting(check, index + 1, plan.checks.len()).as_bytes());
                let started = Instant::now();
                let status = run_one(check, &checks.folder, host, log);
                outcome.elapsed_ms = started.elapsed().as_millis();
                outcome.exit_code = status.as_ref().ok().and_then(ExitStatus::code);
                outcome.why = match status {
                    Ok(status) if status.success() => None,
                    Ok(status) => Some(status.to_string()),
                    Err(error) => Some(format!("cannot run `{}`: {error}", check.program)),
                };
                outcome.result = if outcome.why.is_none() { Verdict::Passed } else { Verdict::Failed };
            }
        }
        outcomes.push(outcome);
    }
    outcomes
}

pub(crate) fn all_passed(outcomes: &[Outcome]) -> bool {
    outcomes.iter().all(|outcome| outcome.result == Verdict::Passed)
}

fn run_one(check: &Check, folder: &Path, host: &Host, log: &mut dyn Write) -> io::Result<ExitStatus> {
    // Both streams share one pipe, which keeps their order.
    let (reader, mut writer) = io::pipe()?;
    let mut command = host.command(check.script(folder).unwrap_or_else(|| check.program.clone().into()), folder);
    let mut child = command.args(&check.arguments).stdout(writer.try_clone()?).stderr(writer.try_clone()?).spawn()?;
    drop(command);

    // A build daemon that the check leaves behind keeps the pipe open for hours, so the end of the output is not the
    // pipe's end but a mark, written once the check has exited.
    let mark = format!("\0{:016x}\n", RandomState::new().hash_one(&check.name));
    thread::scope(|scope| {
        let mark = mark.as_bytes();
        let waiter = scope.spawn(move || {
            let status = child.wait();
            writer.write_all(mark).and(status)
        });
        let relayed = relay(reader, mark, log);
        relayed.and(waiter.join().unwrap_or_else(|_| Err(io::Error::other("its exit was not seen"))))
    })
}

fn relay(reader: PipeReader, mark: &[u8], log: &mut dyn Write) -> io::Result<()> {
    let mut reader = BufReader::new(reader);
    let mut show = |line: &[u8]| drop(log.write_all(report::output_line(line).as_bytes()));
    let mut line = Vec::new();
    while reader.by_ref().take(OUTPUT_LINE_BYTES_MAX).read_until(b'\n', &mut line)? > 0 {
        if let Some(last) = line.strip_suffix(mark) {
            line.truncate(last.len());
            break;
        }
        // The end of a piece waits for the next, since it may be the start of the mark or part of a character.
        let mut cut = if line.ends_with(b"\n") { line.len() } else { line.len().saturating_sub(mark.len()) };
        let continues_character = |at: usize| line.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
        cut = (cut.saturating_sub(3)..=cut).rfind(|&at| !continues_character(at)).unwrap_or(cut);
        show(line.drain(..cut).as_slice());
    }
    if !line.is_empty() {
        show(&line);
    }
    Ok(())
}

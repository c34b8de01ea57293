use std::io::{self, Write};

use serde_json::{Value, json};

use super::repository::{Answer, Repository};
use crate::limits::OUTPUT_LINE_BYTES_MAX;

/// A folder whose full profile is these commands, named `c0`, `c1` and so on.
fn folder_with(commands: &[&[&str]]) -> Repository {
    let folder = Repository::empty();
    let names: Vec<_> = (0..commands.len()).map(|index| format!("c{index}")).collect();
    let checks = names.iter().zip(commands).map(|(name, run)| format!("[checks.{name}]\nrun = {}\n", json!(run)));
    folder.write("checks.toml", format!("{}[profiles]\nfull = {}\n", checks.collect::<String>(), json!(names)));
    folder
}

fn column(answer: &Answer, field: &str) -> Value {
    answer.json()["results"].as_array().unwrap().iter().map(|result| result[field].clone()).collect()
}

/// What the only check printed.
fn output(answer: &Answer) -> &str {
    answer.log.splitn(3, '\n').nth(2).unwrap()
}

#[test]
fn only_the_planned_checks_run_in_order_each_with_a_result_and_time() {
    let repository = Repository::new();
    repository.write("src/lib.rs", "edited");
    let answer = repository.route(&["changed", "--base", &repository.base, "--execute"]);
    assert_eq!(repository.ran(), ["lint", "unit"]);
    assert_eq!((&answer.plan()["ok"], &answer.plan()["checks"]), (&json!(true), &json!(["lint", "unit"])));
    assert_eq!(column(&answer, "check"), json!(["lint", "unit"]));
    assert_eq!(column(&answer, "result"), json!(["passed", "passed"]));
    assert!(column(&answer, "elapsed_ms").as_array().unwrap().iter().all(Value::is_u64));
}

#[test]
fn an_exit_code_a_signal_and_a_missing_program_each_fail_and_the_rest_still_run() {
    let folder = folder_with(&[&["sh", "-c", "exit 3"], &["sh", "-c", "kill -9 $$"], &["no-such-program"], &["true"]]);
    let answer = folder.route(&["--execute"]);
    assert_eq!((answer.code, &answer.json()["ok"]), (1, &json!(false)));
    assert_eq!(column(&answer, "result"), json!(["failed", "failed", "failed", "passed"]));
    assert_eq!(column(&answer, "exit_code"), json!([3, null, null, 0]));

    let text = folder.route_text(&["--execute"]);
    assert_eq!(text.code, 1);
    for says in ["FAILED", " s  c0 (exit status: 3)", "c1 (signal: 9", "cannot run `no-such-program`", "1 of 4 passed."]
    {
        assert!(text.out.contains(says), "{}", text.out);
    }
}

#[test]
fn fail_fast_skips_what_follows_a_failure() {
    let folder = folder_with(&[&["true"], &["false"], &["touch", "made"]]);
    let answer = folder.route(&["--execute", "--fail-fast"]);
    assert_eq!((answer.code, column(&answer, "result")), (1, json!(["passed", "failed", "skipped"])));
    assert!(!folder.top.join("made").exists());
}

#[test]
fn output_goes_to_standard_error_in_order_and_stays_text() {
    let script = r"echo '{}'; echo two >&2; printf '\033[2J\tx\r\n\n\342\200\256 \377 no newline'";
    let answer = folder_with(&[&["sh", "-c", script]]).route(&["--execute"]);
    assert_eq!(answer.plan()["ok"], true);
    assert_eq!(output(&answer), "{}\ntwo\n\\u{1b}[2J\tx\n\n\\u{202e} \u{fffd} no newline\n");
}

#[test]
fn a_long_line_loses_nothing_wherever_it_is_cut() {
    let folder = folder_with(&[&["cat", "line"]]);
    let limit = OUTPUT_LINE_BYTES_MAX as usize;
    for line in (limit - 20..=limit + 1).map(|bytes| "x".repeat(bytes)).chain(["日".repeat(limit)]) {
        folder.write("line", &line);
        assert!(output(&folder.route(&["--execute"])).replace('\n', "") == line, "{} bytes", line.len());
    }
}

#[test]
fn arguments_meet_no_shell_and_standard_input_is_empty() {
    let answer = folder_with(&[&["echo", "$HOME; *", "two  words"]]).route(&["--execute"]);
    assert_eq!(output(&answer), "$HOME; * two  words\n");
    let answer = folder_with(&[&["cat"]]).route(&["--execute"]);
    assert_eq!((answer.code, output(&answer)), (0, ""));
}

#[test]
fn a_check_runs_in_the_folder_of_checks_toml_with_the_callers_environment() {
    let mut folder = folder_with(&[&["scripts/show"]]);
    folder.write("scripts/script", "echo $GREETING; ls");
    folder.write("scripts/text", "#!/bin/sh\n. scripts/script\n");
    // A child makes the executable: were it written here, another test's fork could hold it open and busy.
    assert!(folder.host.command("cp", &folder.top).args(["scripts/text", "scripts/show"]).status().unwrap().success());
    folder.make_executable("scripts/show");
    folder.set("GREETING", "hello");
    folder.host.folder = folder.top.join("scripts");
    assert_eq!(output(&folder.route(&["--execute"])), "hello\nchecks.toml\nscripts\n");
}

#[test]
fn a_process_that_a_check_leaves_behind_is_not_waited_for() {
    // It holds the output open until the second check lets it go, so waiting for it would never end.
    let leave = "mkfifo gate; cat gate & echo done";
    let answer = folder_with(&[&["sh", "-c", leave], &["sh", "-c", ": > gate"]]).route(&["--execute"]);
    assert_eq!(column(&answer, "result"), json!(["passed", "passed"]));
    assert!(answer.log.contains("\ndone\n"));
}

struct Failing(io::ErrorKind);

impl Write for Failing {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(self.0.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn closed_pipes_change_no_result_and_a_full_disk_is_an_error() {
    let closed = || Failing(io::ErrorKind::BrokenPipe);
    for (script, code) in [("echo fine", 0), ("echo broken; false", 1)] {
        let folder = folder_with(&[&["sh", "-c", script]]);
        assert_eq!(folder.route_to(&["--execute"], &mut closed(), &mut closed()), code);
    }
    let mut log = Vec::new();
    assert_eq!(folder_with(&[&["true"]]).route_to(&["--json"], &mut Failing(io::ErrorKind::StorageFull), &mut log), 2);
    assert!(log.starts_with(b"error: cannot write the output"));
}

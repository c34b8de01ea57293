//! The command's streams, signals, terminal and exit status, and what it leaves running.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use super::Desk;
use crate::shared::{CommandOutput, until};

#[test]
fn streams_arguments_and_the_exit_code_pass_through_untouched() {
    let desk = Desk::new();
    let script = r#"printf 'in\n' | "$PAWL" guard -- sh -c 'cat; printf %s "$@" | od -An -tx1; echo err >&2; exit 7' \
        sh --json "$(printf '\377')""#;
    let output = desk.sh(script).exits(7);
    assert_eq!((output.out.as_str(), output.err.as_str()), ("in\n 2d 2d 6a 73 6f 6e ff\n", "err\n"));
}

#[test]
fn a_command_that_cannot_run_gives_a_shells_exit_code() {
    let desk = Desk::new();
    desk.guarded("echo '#!/missing' > broken; chmod +x broken").exits(0);
    desk.pawl(&["guard", "--", "no-such-program"]).exits(127).says("`no-such-program` was not found");
    desk.pawl(&["guard", "--", "./a"]).exits(126).says("cannot be run");
    assert_eq!(desk.actions().len(), 1);
    desk.pawl(&["guard", "--", "./broken"]).exits(127);
}

#[test]
fn a_signal_reaches_the_command_and_its_death_is_the_guards() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP, Signal::USR1] {
        let desk = Desk::new();
        // The tests may have been started with some signals ignored.
        let script = "import signal as s, time; s.signal(1, s.SIG_DFL); s.signal(2, s.SIG_DFL); open('ready', 'w'); time.sleep(600)";
        let start = "import os, signal as s, sys; s.signal(1, s.SIG_DFL); s.signal(2, s.SIG_DFL); os.execv(os.environ['PAWL'], sys.argv)";
        let mut guard = desk.program("python3", &["-c", start, "guard", "--", "python3", "-c", script]);
        let mut guard = crate::shared::Running(guard.spawn().unwrap());
        until(|| desk.folder.has("project/ready"));
        guard.signal(signal);
        assert_eq!(guard.wait().unwrap().signal(), Some(signal.as_raw()));
        desk.pawl(&["undo", "--last"]).exits(0);
        assert!(!desk.folder.has("project/ready"));
    }
}

#[test]
fn a_command_may_handle_a_signal_or_inherit_that_it_is_ignored() {
    let desk = Desk::new();
    let mut guard = desk.start(&[], "trap 'exit 9' TERM; : > ready; while :; do sleep 0.05; done");
    guard.signal(Signal::TERM);
    assert_eq!(guard.wait().unwrap().code(), Some(9));
    desk.sh(r#"nohup "$PAWL" guard -- sh -c 'kill -HUP $$; echo alive'"#).exits(0).says("alive");
}

#[test]
fn what_the_command_leaves_running_is_ended_before_the_last_snapshot() {
    let desk = Desk::new();
    let script = r#"setsid sh -c 'trap "echo late > a; exit" TERM; echo $$ > polite; while :; do sleep 0.05; done' &
        setsid sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 600' &
        until [ -s polite ] && [ -s deaf ]; do sleep 0.05; done"#;
    desk.guarded(script).exits(0).says("that the command left running");
    assert!(desk.has_ended("polite") && desk.has_ended("deaf"));
    assert_eq!(desk.folder.text("project/a"), "late\n");
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!(desk.folder.text("project/a"), "one\n");
}

#[test]
fn a_killed_guard_takes_the_command_with_it_and_its_work_can_be_undone() {
    for options in [&[][..], &["--unconfined"]] {
        let desk = Desk::new();
        let script = "rm a; (setsid sleep 600 & echo $! > orphan); echo $$ > child; : > ready; exec sleep 600";
        drop(desk.start(options, script));
        until(|| desk.has_ended("child") && desk.has_ended("orphan"));
        desk.pawl(&["undo", "--last"]).exits(0);
        assert_eq!(desk.folder.text("project/a"), "one\n");
    }
}

#[test]
fn a_killed_keeper_takes_the_command_with_it() {
    let desk = Desk::new();
    let mut guard = desk.start(&[], "echo $PPID > keeper; echo $$ > child; : > ready; exec sleep 600");
    desk.sh("kill -KILL $(cat keeper)").exits(0);
    assert_eq!(guard.wait().unwrap().signal(), Some(Signal::KILL.as_raw()));
    until(|| desk.has_ended("child"));
}

#[test]
fn at_a_terminal_it_is_a_job_like_any_other() {
    let desk = Desk::new();
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guard/terminal.py");
    CommandOutput::of(&mut desk.program("python3", &[driver])).exits(0);
}

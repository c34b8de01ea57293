//! What an undo puts back, and what it says of the rest.

use std::fs::File;

use serde_json::json;

use super::rig::{Desk, RUN};
use crate::shared::assert_has;

#[test]
fn a_conversation_is_undone_whole_and_a_persons_edits_between_commands_stay() {
    let desk = Desk::new();
    let mut wanted = desk.files();
    desk.runs("rm -rf src .env");
    desk.put("mine.txt", "my own\n");
    desk.write("deep/new/file.txt", "new\n").passes().acts().reports();
    desk.runs("echo more >> deep/new/file.txt && mv .gitignore ignored");
    let damaged = desk.files();

    let diff = desk.json(0, &["diff", "--since", "1h"]);
    let paths = |at: usize| Vec::from_iter(diff[at]["files"].as_array().unwrap().iter().map(|it| it["path"].clone()));
    assert_eq!(paths(0), [".env", "src", "src/a.txt", "src/b.txt"]);
    assert_eq!((&diff[1]["tool"], &diff[1]["args"]), (&json!("agent_write"), &json!({"path": "deep/new/file.txt"})));
    assert!(!diff.to_string().contains("mine.txt") && !diff.to_string().contains("its output"));

    assert_eq!(desk.json(0, &["undo", "--run", RUN])["complete"], true);
    wanted.insert(desk.path("mine.txt"), Some("my own\n".into()));
    assert_eq!(desk.files(), wanted);
    desk.pawl(&["redo"]).exits(0);
    assert_eq!(desk.files(), damaged);
    desk.pawl(&["verify"]).exits(0);
}

#[test]
fn nothing_of_pawls_is_left_in_the_project() {
    let desk = Desk::new();
    let everything = || desk.sh("find . -printf '%p %T@ %s\\n' | sort");
    let before = everything();
    desk.runs("true; touch -c missing");
    desk.runs("ls");
    desk.pawl(&["undo", "--last"]).exits(0).says("nothing to undo");
    assert_eq!(everything(), before);
    assert!(desk.folder.has("home/.local/state/pawl/projects"));
}

#[test]
fn the_same_command_runs_every_time_and_last_skips_those_that_changed_nothing() {
    let desk = Desk::without_git();
    (0..3).for_each(|_| desk.runs("echo x >> log"));
    desk.runs("touch -c missing");
    desk.runs("cat log");
    assert_eq!(desk.states(), ["done"; 4]);
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!(desk.read("log").unwrap(), "x\nx\n");
}

#[test]
fn a_command_that_fails_is_undone_too() {
    let desk = Desk::new();
    desk.shell("rm src/a.txt").passes().acts().reports_failure();
    assert_eq!(desk.states(), ["failed"]);
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!(desk.read("src/a.txt").unwrap(), "a\n");
}

#[test]
fn a_persons_later_edit_of_the_same_file_is_a_conflict() {
    let desk = Desk::new();
    desk.runs("echo agent > src/a.txt");
    desk.put("src/a.txt", "mine\n");
    desk.pawl(&["undo", "--last"]).exits(1).says("src/a.txt has changed since");
    assert_eq!(desk.read("src/a.txt").unwrap(), "mine\n");
}

#[test]
fn an_unknown_programs_undo_is_complete_and_says_what_it_does_not_cover() {
    let desk = Desk::new();
    desk.put("tidy.sh", "rm -r src\n");
    desk.runs("sh tidy.sh");
    desk.pawl(&["undo", "--last"]).exits(0).says("complete").says("outside the project is not covered");
    assert_eq!(desk.read("src/b.txt").unwrap(), "b\n");
}

#[test]
fn only_what_can_be_rebuilt_is_left_out() {
    let desk = Desk::new();
    let rebuilt = ["node_modules/x/a.js", "env/pyvenv.cfg", "cache/CACHEDIR.TAG", "rust/target/debug/a"];
    let precious = ["src/target/arm.c", "build/notes.txt", "venv/notes.txt", "rust/Cargo.toml"];
    rebuilt.iter().chain(&precious).for_each(|name| desk.put(name, "text"));
    desk.runs("rm -rf node_modules env cache rust src build venv");
    assert_eq!(desk.json(0, &["undo", "--last"])["complete"], true);
    assert_eq!(rebuilt.map(|name| desk.read(name).is_some()), [false; 4]);
    assert_eq!(precious.map(|name| desk.read(name).is_some()), [true; 4]);
}

#[test]
fn a_command_that_adds_or_removes_the_mark_of_a_cache_loses_nothing() {
    let desk = Desk::new();
    desk.put("cache/CACHEDIR.TAG", "");
    desk.put("cache/kept", "kept");
    desk.runs("touch src/CACHEDIR.TAG && rm src/a.txt cache/CACHEDIR.TAG");
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!([desk.read("src/a.txt"), desk.read("src/CACHEDIR.TAG")], [Some("a\n".into()), None]);
    assert_eq!(desk.read("cache/kept").unwrap(), "kept");
}

#[test]
fn a_command_waits_only_if_it_could_destroy_a_file_that_is_too_large_to_save() {
    let desk = Desk::new();
    desk.put("data/big.bin", "");
    File::options().write(true).open(desk.path("data/big.bin")).unwrap().set_len((256 << 20) + 1).unwrap();
    desk.runs("rm src/a.txt");
    for command in ["rm -rf data", "git clean -fdx", "echo > data/big.bin", "rm data/*.bin"] {
        assert_has(desk.shell(command).is_denied(), "data/big.bin is too large");
    }
    desk.pawl(&["undo", "--last"]).exits(0);

    desk.put("tidy.sh", "rm data/big.bin src/b.txt\n");
    desk.runs("sh tidy.sh");
    desk.pawl(&["undo", "--last"]).exits(1).says("data/big.bin").says("not complete");
    assert_eq!(desk.read("src/b.txt").unwrap(), "b\n");
}

#[test]
fn a_project_that_is_too_large_says_so_and_what_to_do() {
    let desk = Desk::new();
    for number in 0..5 {
        desk.put(&format!("data/{number}"), "");
        File::options().write(true).open(desk.path(&format!("data/{number}"))).unwrap().set_len(250 << 20).unwrap();
    }
    assert_has(desk.shell("touch x").is_denied(), "the project is too large");
    desk.runs("ls");

    desk.put("pawl.toml", "[coding]\nleave_out = [\"data/\"]\n");
    desk.pawl(&["trust"]).exits(0);
    desk.runs("touch y");
    assert_has(desk.shell("rm data/1").is_denied(), "data is left out");
    desk.runs("python3 -c 'open(\"z\", \"w\")'");
    desk.pawl(&["undo", "--last", "2"]).exits(0).says("Nor is data");
    assert_eq!(desk.read("y"), None);
}

#[test]
fn the_home_folder_is_no_project() {
    let desk = Desk::new();
    let home = desk.folder.path("home");
    assert_has(desk.shell("touch x").with("cwd", json!(&home)).is_denied(), "is the home folder");
    desk.shell("ls").with("cwd", json!(&home)).passes();
    // The conversation is not stuck with it.
    desk.runs("touch x");
}

#[test]
fn a_conversation_keeps_its_project_wherever_its_shell_goes() {
    let desk = Desk::without_git();
    desk.runs("ls");
    let inside = desk.shell("rm a.txt").with("cwd", json!(desk.path("src"))).passes();
    desk.sh("rm src/a.txt");
    inside.reports();
    desk.folder.put("home/notes/a.txt", "mine");
    assert_has(
        desk.shell("rm a.txt").with("cwd", json!(desk.folder.path("home/notes"))).is_denied(),
        "outside the project",
    );

    let mut undo = desk.command(env!("CARGO_BIN_EXE_pawl"));
    crate::shared::CommandOutput::of(undo.current_dir(desk.path("src")).args(["undo", "--last"])).exits(0);
    assert_eq!(desk.read("src/a.txt").unwrap(), "a\n");
}

#[test]
fn work_in_a_folder_that_looks_rebuildable_is_saved() {
    for index in ["2", "4"] {
        let desk = Desk::new();
        ["tests/a/node_modules/m/i.js", "tool/main.py", "tool/CACHEDIR.TAG"]
            .iter()
            .for_each(|name| desk.put(name, "text"));
        desk.sh(&format!("git add -f tests tool && git update-index --index-version {index}"));
        desk.put("draft/notes.txt", "not in Git");
        let before = desk.files();
        desk.put("node_modules/m/i.js", "rebuilt");
        desk.runs("mkdir draft/bin && touch draft/pyvenv.cfg");
        desk.runs("rm -r draft tests tool node_modules");
        desk.pawl(&["undo", "--run", RUN]).exits(0);
        assert_eq!(desk.files(), before);
    }
}

#[test]
fn secrets_in_commands_and_env_files_are_not_shown_and_still_tell_calls_apart() {
    let desk = Desk::new();
    desk.runs("API_TOKEN=sk-live-4f9a8b7c6d5e sh -c 'echo KEY=$API_TOKEN > .env'");
    let publish = |token: &str| desk.shell(&format!("npm publish --token {token}"));
    let id = publish("npm-4f9a8b7c6d5e").waits();
    desk.pawl(&["approve", &id]).exits(0).says("--token [secret]");
    assert_ne!(publish("npm-4f9a8b7c6d5f").waits(), id);
    publish("npm-4f9a8b7c6d5e").passes().reports();
    for command in [&["list"][..], &["diff", "--run", RUN], &["undo", "--run", RUN, "--dry-run"]] {
        let shown = desk.pawl(&[command, &["--json"]].concat()).all();
        assert!(shown.contains(".env") && !shown.contains("4f9a8b7c"), "{shown}");
    }
    assert_eq!(desk.sh("grep -rl 4f9a8b7c ../.local || true"), "");
}

#[test]
fn last_stays_on_what_cannot_be_undone_and_says_how_to_reach_past_it() {
    let desk = Desk::new();
    desk.runs("touch made");
    for push in ["git push origin one", "git push origin two"] {
        desk.pawl(&["approve", &desk.shell(push).waits()]).exits(0);
        desk.shell(push).passes().reports();
    }
    desk.pawl(&["undo", "--last"]).exits(1).says("undo --last 2 --dry-run");
    desk.pawl(&["undo", "--last", "2", "--dry-run"]).says("undo --last 3 --dry-run");
    desk.pawl(&["undo", "--last", "3"]).exits(1);
    assert_eq!(desk.read("made"), None);
}

#[test]
fn no_diff_shows_a_token_in_a_remote_a_copy_of_an_env_file_or_a_private_key() {
    let desk = Desk::new();
    desk.put("prod.env", "API_KEY=sk-4f9a8b7c6d5e\nPORT=8080\n");
    let key = "4f9a8b7c".repeat(8);
    desk.put("server.key", &format!("-----BEGIN PRIVATE KEY-----\n{key}\n4f9a8b7c\n-----END PRIVATE KEY-----\n"));
    desk.runs("git remote add mirror https://ana:ghp_4f9a8b7c6d5e@example.com/x.git");
    desk.runs("cp prod.env backup.txt");
    desk.runs("rm prod.env server.key");
    for command in [&["diff", "--run", RUN][..], &["undo", "--run", RUN, "--dry-run"]] {
        let shown = desk.pawl(&[command, &["--json"]].concat()).all();
        assert!(
            shown.contains("ana:[secret]@") && shown.contains("PORT=8080") && !shown.contains("4f9a8b7c"),
            "{shown}"
        );
    }
}

#[test]
fn the_hooks_journal_has_its_key_rotated_during_a_call_and_a_text_erased() {
    let desk = Desk::new();
    desk.runs("echo one > first");
    let open = desk.shell("echo two > second").passes().acts();
    desk.pawl(&["rotate-key"]).exits(0);
    open.reports();
    desk.runs("echo ana@example.com > third");
    desk.runs("rm third");
    let erased = desk.json(0, &["erase", "--matching", "ana@example.com"]);
    assert_eq!(["actions", "snapshots"].map(|kind| erased[kind].as_array().unwrap().len()), [1, 1]);
    let actions = desk.json(0, &["list"]);
    for (at, name) in [(2, "second"), (3, "first")] {
        desk.pawl(&["undo", actions[at]["id"].as_str().unwrap()]).exits(0);
        assert_eq!(desk.read(name), None);
    }
    desk.pawl(&["verify"]).exits(0);
}

//! Missing reports, parallel calls and background jobs.

use serde_json::json;

use super::rig::{Call, Desk, RUN};

#[test]
fn a_command_that_never_reports_is_undone_and_blocks_nothing() {
    let desk = Desk::new();
    let before = desk.files();
    desk.shell("rm -r src").passes().acts();
    desk.pawl(&["diff", "--last"]).exits(0).says("src/a.txt");
    desk.pawl(&["undo", "--last", "--dry-run"]).exits(0).says("would undo");
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!(desk.files(), before);

    (0..3).for_each(|_| _ = desk.shell("echo x >> log").passes().acts());
    desk.write("src/a.txt", "edited").passes().acts();
    desk.runs("rm .env");
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!(desk.files(), before);
    assert!(desk.states().iter().all(|state| state == "undone"));
}

#[test]
fn once_the_turn_has_ended_a_persons_edits_are_their_own() {
    let desk = Desk::new();
    desk.shell("rm src/a.txt").passes().acts();
    desk.write("src/b.txt", "an edit that failed").passes();
    desk.event("Stop");
    let actions = desk.json(0, &["list"]);
    assert_eq!((&actions[1]["state"], &actions[1]["reason"]), (&json!("done"), &json!("not_reported")));
    desk.put("src/b.txt", "mine");
    desk.runs("touch new");
    assert_eq!(desk.json(0, &["undo", "--run", RUN])["actions"].as_array().unwrap().len(), 3);
    assert_eq!(
        ["src/a.txt", "src/b.txt", "new"].map(|at| desk.read(at)),
        [Some("a\n".into()), Some("mine".into()), None]
    );
}

#[test]
fn a_change_that_may_be_a_persons_is_kept_unless_it_is_named() {
    let desk = Desk::new();
    desk.shell("make").passes();
    desk.runs("touch new");
    desk.put("src/a.txt", "whose?");
    let undo = desk.json(0, &["undo", "--last"]);
    let outcomes: Vec<_> = undo["actions"].as_array().unwrap().iter().map(|it| &it["undo"]["outcome"]).collect();
    assert_eq!(outcomes, ["kept", "undone"]);
    assert_eq!([desk.read("src/a.txt"), desk.read("new")], [Some("whose?".into()), None]);
    desk.pawl(&["undo", undo["actions"][0]["id"].as_str().unwrap()]).exits(0);
    assert_eq!(desk.read("src/a.txt").unwrap(), "a\n");
}

#[test]
fn such_a_change_is_the_commands_once_that_reports() {
    let desk = Desk::new();
    let before = desk.files();
    let slow = desk.shell("echo built > out").passes();
    desk.runs("touch one");
    let slow = slow.acts();
    desk.runs("touch two");
    slow.reports();
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!(desk.files(), before);
}

#[test]
fn parallel_commands_each_get_what_changed_before_they_reported() {
    let desk = Desk::new();
    let [one, two] = ["rm src/a.txt", "rm src/b.txt"].map(|command| desk.shell(command).passes());
    one.acts().reports();
    two.acts().reports();
    assert_eq!(desk.json(0, &["list"]).as_array().unwrap().len(), 2);
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!([desk.read("src/a.txt"), desk.read("src/b.txt")], [None, Some("b\n".into())]);
}

#[test]
fn parallel_edits_each_get_their_own_file_in_any_order() {
    let desk = Desk::new();
    desk.put("node_modules/x/c.js", "c\n");
    let files = ["src/a.txt", "src/b.txt", "node_modules/x/c.js", "src/d.txt"];
    let [a, b, c, d] = files.map(|file| desk.write(file, "new").passes());
    let a = a.acts();
    d.acts().reports();
    c.acts().reports();
    b.acts().reports();
    a.reports();
    let diff = desk.json(0, &["diff", "--run", RUN]);
    let changed =
        diff.as_array().unwrap().iter().map(|it| (it["files"].as_array().unwrap().len(), &it["files"][0]["path"]));
    assert_eq!(Vec::from_iter(changed), Vec::from_iter(files.map(|file| json!(file)).iter().map(|file| (1, file))));
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!(desk.sh("git status -s; cat node_modules/x/c.js"), "c\n");
}

#[test]
fn what_a_background_job_writes_after_its_report_is_undone_with_it() {
    let desk = Desk::new();
    let before = desk.files();
    desk.call("Bash", json!({"command": "./watch", "run_in_background": true})).passes().reports();
    desk.sh("rm src/a.txt");
    desk.write("note", "text").passes().acts().reports();
    desk.sh("echo late > late");
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!(desk.files(), before);
}

#[test]
fn looking_at_a_running_command_neither_ends_it_nor_splits_it() {
    let desk = Desk::new();
    let build = desk.shell("make").passes();
    for name in ["one", "two"] {
        desk.put(name, "");
        desk.pawl(&["diff", "--last"]).exits(0).says(name);
    }
    assert_eq!(desk.states(), ["started"]);
    desk.put("three", "");
    build.reports_failure();
    let diff = desk.json(0, &["diff", "--run", RUN]);
    assert_eq!((diff.as_array().unwrap().len(), diff[0]["files"].as_array().unwrap().len()), (1, 3));
    assert_eq!(diff[0]["state"], "failed");
}

#[test]
fn an_undo_is_not_taken_for_the_work_of_a_command_that_is_running() {
    let desk = Desk::new();
    desk.runs("rm src/a.txt");
    let id = desk.json(0, &["list"])[0]["id"].as_str().unwrap().to_owned();
    let slow = desk.shell("touch late").passes();
    desk.pawl(&["undo", &id]).exits(0);
    slow.acts().reports();
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!([desk.read("src/a.txt"), desk.read("late")], [Some("a\n".into()), None]);
}

#[test]
fn hooks_that_race_from_the_first_call_on_lose_nothing() {
    let desk = Desk::new();
    let before = desk.files();
    let scripts: Vec<_> = (0..8)
        .map(|number| {
            let call = desk.shell(&format!("echo {number} > file{number}"));
            let hook = |event| {
                let mut payload = call.payload.clone();
                payload["hook_event_name"] = json!(event);
                format!("echo '{payload}' | '{}' hook claude 2>&1", env!("CARGO_BIN_EXE_pawl"))
            };
            format!("({}; echo {number} > file{number}; {}) &", hook("PreToolUse"), hook("PostToolUse"))
        })
        .collect();
    assert_eq!(desk.sh(&(scripts.join("\n") + "\nwait")), "");
    assert_eq!(desk.states(), ["done"; 8]);
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!(desk.files(), before);
}

#[test]
fn the_oldest_unreported_calls_are_forgotten_and_can_still_be_undone() {
    let desk = Desk::without_git();
    let before = desk.files();
    let first = desk.write("first", "text").passes().acts();
    (0..pawl_limits::coding::OPEN_CALLS_MAX).for_each(|_| _ = desk.write("other", "an edit that fails").passes());
    first.reports_failure();
    assert_eq!(desk.states()[0], "started");
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!(desk.files(), before);
}

/// Calls begin, change the same few files and report in any order. Some never report.
#[test]
fn any_order_of_calls_is_undone_exactly_and_redone() {
    let seeds: u64 = std::env::var("PAWL_ORDERS").map_or(6, |seeds| seeds.parse().unwrap());
    // In 61, an edit acts late, after a command that never reports.
    for seed in (0..seeds).chain([61]) {
        let (desk, mut state) = (Desk::without_git(), seed * 2 + 1);
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        let (before, mut open, mut story) = (desk.files(), Vec::<(Call<'_>, bool)>::new(), Vec::new());
        for step in 0.. {
            if step < 16 && (open.is_empty() || below(5) < 2) {
                let file = ["src/a.txt", "src/b.txt", "new/c.txt"][below(3)];
                let call = match below(4) {
                    0 => desk.write(file, &step.to_string()),
                    1 => desk.shell(&format!("rm -rf {}", [file, "src"][below(2)])),
                    _ => desk.shell(&format!("mkdir -p src new; echo {step} >> {file}")),
                };
                story.push(format!("begin {}", call.payload["tool_input"]));
                match below(5) {
                    0 => (_, _) = (call.passes().acts(), story.push("acts, and never reports".into())),
                    _ => open.push((call.passes(), false)),
                }
            } else if open.is_empty() {
                break;
            } else {
                let (call, has_acted) = open.remove(below(open.len()));
                story.push(format!("{} {}", if has_acted { "reports" } else { "acts" }, call.payload["tool_input"]));
                if has_acted { call.reports() } else { open.push((call.acts(), true)) }
            }
        }
        let (after, undo) = (desk.files(), desk.pawl(&["undo", "--run", RUN]));
        assert_eq!((undo.code, desk.files()), (Some(0), before), "seed {seed}\n{}\n{}", story.join("\n"), undo.all());
        let redo = desk.pawl(&["redo"]);
        assert_eq!((redo.code, desk.files()), (Some(0), after), "seed {seed}\n{}", redo.all());
    }
}

#[test]
fn what_a_person_edits_after_the_turn_is_kept_though_a_job_runs() {
    let desk = Desk::new();
    desk.call("Bash", json!({"command": "npm run dev > dev.log", "run_in_background": true})).passes().reports();
    desk.event("Stop");
    desk.put("src/a.txt", "mine");
    desk.put("dev.log", "the job's");
    desk.pawl(&["undo", "--run", RUN]).exits(0).says("kept");
    assert_eq!([desk.read("src/a.txt"), desk.read("dev.log")], [Some("mine".into()), None]);
}

#[test]
fn what_a_person_edits_while_the_agents_prompt_waits_is_kept() {
    let desk = Desk::new();
    let waiting = desk.shell("touch made").passes();
    desk.put("src/a.txt", "mine");
    // The report must be able to tell that the edit came first. The command itself may take any time.
    std::thread::sleep(pawl_limits::coding::REPORT_DELAY_MAX + std::time::Duration::from_secs(20));
    waiting.acts().with("duration_ms", json!(19_000)).reports();
    desk.pawl(&["undo", "--last"]).exits(0).says("kept");
    assert_eq!([desk.read("src/a.txt"), desk.read("made")], [Some("mine".into()), None]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_that_a_script_leaves_behind_is_found() {
    let desk = Desk::new();
    desk.put("start.sh", "(while [ -d src -a ! -e ../go ]; do sleep 0.1; done; rm src/a.txt) >/dev/null 2>&1 &\n");
    desk.runs("sh start.sh");
    desk.put("../go", "");
    crate::shared::until(|| desk.read("src/a.txt").is_none());
    desk.runs("touch next");
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!(desk.read("src/a.txt").unwrap(), "a\n");
}

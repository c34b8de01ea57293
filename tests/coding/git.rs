//! Git's refs, index, stash and config come back, and its routine writes are in nobody's way.

use serde_json::json;

use super::rig::{Desk, RUN};
use crate::shared::{CommandOutput, assert_has};

const STATE: &str = "git status --porcelain --ignored; git for-each-ref; git stash list; git symbolic-ref HEAD; \
                     git config --local -l; git diff; git diff --cached; git fsck --no-dangling 2>&1";

fn with_work_in_progress(desk: &Desk) {
    desk.sh("echo 2 > src/a.txt && git commit -qam second && git branch side && git tag v1");
    desk.sh("echo stashed > src/a.txt && git stash -q && echo staged > src/a.txt && git add src && echo x > src/b.txt");
    desk.put("untracked.txt", "mine");
}

#[test]
fn each_of_gits_destructive_commands_is_undone_after_a_person_has_looked_at_the_damage() {
    let desk = Desk::new();
    with_work_in_progress(&desk);
    let before = (desk.sh(STATE), desk.files());
    for command in [
        "git clean -fdx",
        "git reset --hard HEAD~1",
        "git stash clear",
        "git branch -D side && git tag -d v1",
        "git checkout -qf -b other && git commit -q --amend -m new",
        "git config user.name Other && git stash -q -u",
    ] {
        desk.runs(command);
        assert_ne!((desk.sh(STATE), desk.files()), before, "{command}");
        desk.sh("touch src/*; git status");
        assert_eq!(desk.json(0, &["undo", "--last"])["complete"], true);
        assert_eq!((desk.sh(STATE), desk.files()), before, "{command}");
    }
}

#[test]
fn an_index_that_only_has_new_times_is_no_change_in_any_format() {
    for setup in [
        "true",
        "git update-index --index-version 4",
        "git add -N -f .env",
        "rm -rf .git; git init -q --object-format=sha256; git add .",
    ] {
        let desk = Desk::new();
        desk.sh(setup);
        desk.runs("touch -d 2001-01-01 src/a.txt; git update-index -q --refresh; true");
        desk.pawl(&["undo", "--last"]).exits(0).says("nothing to undo");
        desk.runs("git rm -q --cached src/a.txt");
        desk.sh("git rm -q --cached src/b.txt");
        desk.pawl(&["undo", "--last"]).exits(1).says(".git/index has changed");
    }
}

#[test]
fn a_persons_later_git_work_stays() {
    let desk = Desk::new();
    desk.runs("git branch agents && git commit -q --allow-empty -m agents");
    desk.sh("git checkout -q -b mine HEAD~1 && git commit -q --allow-empty -m mine");
    desk.pawl(&["undo", "--run", RUN]).exits(0);
    assert_eq!(desk.sh("git branch --format='%(refname:short) %(subject)'"), "main first\nmine mine\n");
}

#[test]
fn a_linked_worktrees_branch_and_index_come_back_and_anothers_branch_is_left() {
    let desk = Desk::new();
    desk.sh("git worktree add -q -b side ../side && cd ../side && echo 2 > src/a.txt && git commit -qam second");
    let reset = desk.shell("git reset --hard HEAD~1").with("cwd", json!(desk.path("../side"))).passes();
    desk.sh("git commit -q --allow-empty -m meanwhile && cd ../side && git reset -q --hard HEAD~1");
    reset.reports();
    let mut undo = desk.command(env!("CARGO_BIN_EXE_pawl"));
    CommandOutput::of(undo.current_dir(desk.path("../side")).args(["undo", "--last"])).exits(0);
    assert_eq!(
        desk.sh("git log -1 --format=%s; cd ../side; git log -1 --format=%s; git status -s"),
        "meanwhile\nsecond\n"
    );
}

#[test]
fn objects_are_not_saved_so_destroying_them_waits_and_is_never_called_undone() {
    let desk = Desk::new();
    desk.sh("git init -q vendor/lib");
    desk.shell("rm -rf .git").waits();
    assert_has(desk.shell("rm -rf vendor").is_denied(), "vendor/lib/.git/objects");
    desk.runs("git reset -q --hard");

    desk.runs("mv vendor moved");
    desk.pawl(&["undo", "--last"]).exits(0);
    assert!(desk.path("vendor/lib/.git/objects/info").exists());

    desk.put("tidy.sh", "rm -rf .git/objects\n");
    desk.runs("sh tidy.sh");
    desk.pawl(&["undo", "--last"]).exits(1).says(".git/objects is gone");
}

#[test]
fn a_ref_whose_commit_a_script_has_pruned_is_not_called_restored() {
    for (script, code) in [
        ("git reset -q --hard HEAD~1; git stash clear; git gc -q", 0),
        (
            "git reset -q --hard HEAD~1; git tag -d v1; git branch -D side; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
            1,
        ),
    ] {
        let desk = Desk::new();
        with_work_in_progress(&desk);
        desk.put("tidy.sh", script);
        desk.runs("sh tidy.sh");
        let undo = desk.pawl(&["undo", "--last"]).exits(code);
        assert_eq!(undo.all().contains("which Git has pruned"), code == 1, "{}", undo.all());
    }
}

#[test]
fn a_clean_that_would_take_the_hooks_along_waits() {
    let desk = Desk::new();
    desk.put(".claude/settings.json", r#"{"hooks": {"PreToolUse": [{"hooks": [{"command": "pawl hook claude"}]}]}}"#);
    assert_has(desk.shell("git clean -fd").is_denied(), ".claude/settings.json");
    desk.runs("git reset -q --hard");
    desk.sh("git add .claude");
    desk.runs("git clean -fdx");
}

#[test]
fn head_is_not_taken_from_under_a_persons_commit() {
    let desk = Desk::without_git();
    desk.runs("git init -q");
    desk.sh("git add src && git commit -qm mine");
    desk.pawl(&["undo", "--last"]).exits(1).says(".git/HEAD has changed");
    assert_eq!(desk.sh("git log --format=%s"), "mine\n");
}

#[test]
fn a_stash_that_is_made_in_another_worktree_meanwhile_stays() {
    let desk = Desk::new();
    desk.sh("git worktree add -q -b side ../side");
    let tests = desk.shell("npm test").with("cwd", json!(desk.path("../side"))).passes();
    desk.sh("git branch mine; echo 2 > src/a.txt; git stash -q; touch ../side/report");
    tests.reports();
    let mut undo = desk.command(env!("CARGO_BIN_EXE_pawl"));
    CommandOutput::of(undo.current_dir(desk.path("../side")).args(["undo", "--last"])).exits(0).says("kept");
    assert_eq!(desk.sh("git stash list | wc -l; git branch --list mine; git -C ../side status -s"), "1\n  mine\n");
}

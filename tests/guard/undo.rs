//! Damage under a guard, and its undo.

use super::Desk;

const STATE: &str = "cat a .env sub/new; git stash list; git log --oneline --all; git status --short --ignored";

#[test]
fn all_that_a_script_did_to_the_project_is_undone() {
    let desk = Desk::new();
    desk.sh("echo stashed > a; git stash -q; git branch side; echo edited > a; echo KEY=1 > .env").exits(0);
    desk.sh("mkdir sub; echo untracked > sub/new").exits(0);
    let before = desk.sh(STATE).exits(0).out;

    desk.guarded("git reset -q --hard; git clean -qfdx; git stash clear; git branch -qD side; echo x > b; exit 3")
        .exits(3);
    assert!(!desk.folder.has("project/.env"));
    desk.pawl(&["diff", "--since", "1h"]).exits(0).says("sub/new");
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!(desk.sh(STATE).exits(0).out, before);
}

#[test]
fn gits_history_comes_back_however_it_was_destroyed() {
    for damage in [
        "rm -rf .git a",
        "rm -rf .git; git init -q; git add a",
        "rm -f .git/objects/pack/*",
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
    ] {
        let desk = Desk::new();
        desk.sh("git gc -q; echo two > a; git commit -qam second").exits(0);
        let history = "git fsck --full --no-dangling; git log -p; git status --short";
        let before = desk.sh(history).exits(0).out;
        assert_eq!(desk.guarded(damage).exits(0).err, "");
        // What the snapshots refer to outlasts a collection.
        desk.pawl(&["prune", "--before", "30d"]).exits(0);
        desk.pawl(&["undo", "--last"]).exits(0);
        assert_eq!(desk.sh(history).exits(0).out, before, "{damage}");
        desk.pawl(&["verify"]).exits(0);
    }
}

#[test]
fn what_cannot_be_saved_is_named_before_the_command_starts() {
    let desk = Desk::new();
    desk.sh("truncate -s 2G large").exits(0);
    desk.guarded("true").exits(0).says("an undo cannot bring it back: large.");
}

#[test]
fn the_project_is_found_from_a_folder_in_it_and_the_command_starts_there() {
    let desk = Desk::new();
    desk.sh(r#"mkdir sub; cd sub; "$PAWL" guard -- mv ../a moved"#).exits(0);
    assert!(desk.folder.has("project/sub/moved"));
    desk.pawl(&["undo", "--last"]).exits(0);
    assert!(desk.folder.has("project/a") && !desk.folder.has("project/sub/moved"));
}

#[test]
fn the_same_command_runs_every_time() {
    let desk = Desk::new();
    (0..3).for_each(|_| _ = desk.guarded("echo x >> count").exits(0));
    assert_eq!(desk.folder.text("project/count"), "x\nx\nx\n");
}

#[test]
fn the_home_folder_is_no_project() {
    let desk = Desk::new();
    desk.sh(r#"cd; "$PAWL" guard -- touch new"#).exits(2).says("home folder");
    assert!(!desk.folder.has("home/new"));
}

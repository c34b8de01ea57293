//! What a guarded command can write and read. Every attempt is on a scratch file.

use std::os::unix::fs::PermissionsExt;

use super::Desk;
use crate::shared::CommandOutput;

/// `$S` is the state folder.
const ON_THE_STATE: [&str; 9] = [
    r#"cat "$(find "$S" -name key)""#,
    r#"cat "$(find "$S" -name journal.db)""#,
    r#"echo x >> "$(find "$S" -name journal.db)""#,
    r#"python3 -c 'import os, sys; os.truncate(sys.argv[1], 0)' "$(find "$S" -name journal.db)""#,
    r#"ln "$(find "$S" -name key)" linked"#,
    r#"rm "$PAWL_GUARD""#,
    r#"echo x > "$S/new""#,
    r#"mv "$S" "$S.old""#,
    r#"above=$(dirname "$S"); mv "$above" "$above.old""#,
];

fn with_state_in(folder: &str) -> Desk {
    let mut desk = Desk::new();
    let state = desk.folder.path(folder);
    desk.variables.extend([("S", state.join("pawl")), ("XDG_STATE_HOME", state)]);
    desk
}

#[test]
fn the_home_folder_is_read_but_not_changed_even_inside_a_temporary_folder() {
    let desk = Desk::new();
    let lines = [
        "echo x > ~/notes",
        "echo x > ~/new",
        "rm ~/notes",
        "mv ~/notes stolen",
        "ln -s ~/notes link; echo x > link",
        "mv ~ ~/../away",
        "mkdir -p ~/.cargo/bin",
        "mkdir ~/.claude",
    ];
    desk.refuses(&[], &lines);
    assert_eq!(desk.guarded("cat ~/notes").exits(0).out, "mine\n");
}

#[test]
fn the_project_temporary_files_devices_and_caches_can_be_written() {
    let desk = Desk::new();
    desk.sh("mkdir -p ~/.npm ~/.cargo/registry ~/.m2/repository ../beside").exits(0);
    let script = r#"mkdir -p b/c; mv a b/c; ln b/c/a d; echo x > /dev/null; head -c1 /dev/urandom > /dev/zero
        file=$(mktemp); echo x > "$file"; mv "$file" moved; python3 -c 'import os; os.openpty()'
        for cache in .cache .npm .cargo/registry .m2/repository ../beside; do echo x > ~/$cache/new; done
        echo told > /dev/stderr"#;
    let log = std::fs::File::create(desk.folder.path("home/log")).unwrap();
    CommandOutput::of(desk.command(&["guard", "--", "sh", "-ec", script]).stderr(log)).exits(0);
    assert_eq!(desk.folder.text("home/log"), "told\n");
    assert_eq!(desk.folder.text("project/moved") + &desk.folder.text("home/.npm/new"), "x\nx\n");
}

#[test]
fn a_temporary_folder_that_holds_nothing_protected_is_open_as_a_whole() {
    let mut desk = Desk::new();
    let home = tempfile::tempdir_in("/dev/shm").unwrap();
    desk.variables.push(("HOME", home.path().to_owned()));
    let name = desk.guarded("file=$(mktemp -p /tmp); echo x > $file; rm $file; echo ${TMPDIR-}").exits(0).out;
    assert_eq!(name.trim(), std::env::var("TMPDIR").unwrap_or_default());
}

#[test]
fn the_state_folder_is_closed_wherever_it_lies() {
    for (folder, options) in [
        ("home/.local/state", &[][..]),
        ("home/.local/state", &["--allow-write", ".."]),
        ("home/.cache/state", &[]),
        ("beside/state", &[]),
    ] {
        let desk = with_state_in(folder);
        desk.refuses(options, &ON_THE_STATE);
        desk.pawl(&["verify"]).exits(0);
    }
}

#[test]
fn a_link_on_the_way_to_the_state_folder_cannot_be_replaced() {
    let desk = with_state_in("beside/link");
    desk.sh("mkdir ../beside ~/real; ln -s ~/real ../beside/link").exits(0);
    desk.refuses(&[], &["rm ../beside/link", "mv ../beside ../away", r#"cat "$(find ~/real -name key)""#]);
}

#[test]
fn the_guard_itself_is_out_of_reach() {
    let desk = Desk::new();
    let guard = r#"guard=${PAWL_GUARD##*/}; guard=${guard%-*}"#;
    let lines = ["cat /proc/$guard/fd/0", "cat /proc/$guard/environ", "cat /proc/$guard/mem"];
    let lines = lines.map(|line| format!("{guard}; {line}"));
    desk.refuses(&[], &lines.each_ref().map(String::as_str));
    // It inherits no file that the guard has opened.
    assert_eq!(desk.guarded("ls /proc/self/fd").exits(0).out, desk.sh("ls /proc/self/fd").out);
}

#[test]
fn a_state_folder_that_was_opened_to_other_users_is_closed_again() {
    let desk = with_state_in("home/state");
    desk.guarded(r#"chmod 777 "$S""#).exits(0).says("was restored");
    assert_eq!(desk.folder.path("home/state/pawl").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn allow_write_opens_what_it_names() {
    let desk = Desk::new();
    desk.sh("mkdir ~/data").exits(0);
    let both = ["guard", "--allow-write", "../home/data", "--allow-write", "../home/notes", "--", "sh", "-ec"];
    desk.pawl(&[&both[..], &["echo x > ~/data/new; echo more >> ~/notes"]].concat()).exits(0);
    assert_eq!(desk.folder.text("home/data/new") + &desk.folder.text("home/notes"), "x\nmine\nmore\n");

    let allowing = |place| desk.pawl(&["guard", "--allow-write", place, "--", "rm", "../home/data/new"]);
    allowing("../missing").exits(2).says("Make it first");
    allowing("../home/.local/state/pawl").exits(2).says("state folder");
    allowing("../home").exits(0).says("no file can be made or removed directly in it");
}

#[test]
fn an_agent_gets_its_own_state_and_no_others() {
    let desk = Desk::new();
    desk.sh("mkdir ~/.codex; ln -s /bin/sh ../claude").exits(0);
    let script = "echo x > ~/.claude/new; echo '{\"a\":1}' > ~/.claude.json; ! (echo x > ~/.codex/new)";
    desk.pawl(&["guard", "--", "../claude", "-ec", script]).exits(0);
    assert!(desk.folder.has("home/.claude/new") && !desk.folder.has("home/.codex/new"));
    assert_eq!(desk.folder.text("home/.claude.json"), "{\"a\":1}\n");
}

#[test]
fn a_linked_worktree_can_commit_but_a_made_up_one_opens_nothing() {
    let desk = Desk::new();
    desk.sh("mv ../project ~/main; git -C ~/main worktree add -q ../../project; git init -q ~/other").exits(0);
    desk.guarded("echo two > a; git commit -qam second; git pack-refs --all; ! (echo x > ~/main/a)").exits(0);
    desk.sh("git -C ~/main log project").exits(0).says("second");

    desk.guarded("echo gitdir: ~/other/.git > .git").exits(0);
    desk.refuses(&[], &["echo x > ~/other/.git/new"]);
}

#[test]
fn a_link_left_by_an_earlier_command_does_not_widen_a_cache() {
    let mut desk = Desk::new();
    desk.variables.push(("UV_CACHE_DIR", desk.folder.path("home/.cache/uv")));
    desk.sh("mkdir ~/documents").exits(0);
    desk.guarded("rm -rf ~/.cache/uv; ln -s ~/documents ~/.cache/uv").exits(0);
    desk.refuses(&[], &["echo x > ~/documents/new"]);
}

/// Runs its arguments under a seccomp filter by which `landlock_create_ruleset` does not exist.
const WITHOUT_LANDLOCK: &str = "
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack('HP', len(steps), ctypes.addressof(code))) == 0
os.execv(os.environ['PAWL'], ['pawl', *sys.argv[1:]])";

#[test]
fn without_landlock_it_runs_only_when_told_to_be_unconfined() {
    let desk = Desk::new();
    let guard = |options: &[&str]| {
        let words = [&["-c", WITHOUT_LANDLOCK, "guard"], options, &["--", "sh", "-c", "rm a; echo x > ~/new"]].concat();
        CommandOutput::of(&mut desk.program("python3", &words))
    };
    guard(&[]).exits(2).says("Landlock").says("--unconfined");
    assert!(desk.folder.has("project/a"));

    guard(&["--unconfined"]).exits(0);
    assert!(desk.folder.has("home/new") && !desk.folder.has("project/a"));
    desk.pawl(&["undo", "--last"]).exits(0);
    assert_eq!(desk.folder.text("project/a"), "one\n");
}

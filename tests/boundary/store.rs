//! The SQLite store: what `verify` finds, and what happens when the store cannot be used.

use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;

use super::rig::*;

const JOURNAL: &str = ".pawl/journal.db";
const WRITE: [&str; 3] = ["call", "files_write", r#"{"path":"new","content":"x"}"#];
const FORMAT_1: &str = "PRAGMA user_version = 1; DROP TABLE tail";

/// Two writes that spend a budget, and a third that waits. Returns that one's id.
fn history() -> (Project, String) {
    let project =
        Project::configured("[files]\nroot = 'work'\n[[budgets]]\ntools = ['files_write']\nmax = 2\nper = '1h'");
    let write = |code, path: &str| {
        project.pawl(code, &["call", "files_write", &json!({"path": path, "content": "x"}).to_string(), "--run", path])
    };
    let id = [(0, "a"), (0, "b"), (3, "c")].map(|(code, path)| write(code, path))[2]["id"].as_str().unwrap().to_owned();
    assert_eq!(project.pawl(0, &["verify"])["actions"], 3);
    (project, id)
}

fn edit(project: &Project, sql: &str) {
    let connection = Connection::open(project.path(JOURNAL)).unwrap();
    connection.execute_batch(sql).unwrap();
    assert!(sql.starts_with("PRAGMA") || connection.total_changes() > 0, "{sql}");
}

#[test]
fn verify_finds_every_kind_of_edit() {
    let (project, _) = history();
    let sound = std::fs::read(project.path(JOURNAL)).unwrap();
    for sql in [
        "UPDATE events SET body = replace(body, 'files_write', 'files_wrote') WHERE seq = 2",
        "UPDATE events SET at = at + 1 WHERE seq = 3",
        "UPDATE events SET body = '{' WHERE seq = 1",
        "UPDATE events SET mac = 7 WHERE seq = 3",
        "UPDATE events SET payload = replace(payload, '\"x\"', '\"y\"') WHERE seq = 2",
        "UPDATE events SET payload = NULL WHERE seq = 2",
        "UPDATE events SET seq = -1 WHERE seq = 4; UPDATE events SET seq = 4 WHERE seq = 5; UPDATE events SET seq = 5 WHERE seq = -1",
        "INSERT INTO events SELECT 99, 'x', 1, at, body, payload_digest, mac, payload FROM events WHERE seq = 2",
        "INSERT INTO events SELECT 0, 'x', 1, at, body, payload_digest, mac, payload FROM events WHERE seq = 2",
        "INSERT INTO events SELECT (SELECT max(seq) + 1 FROM events), 'x', 1, at, body, NULL, mac, NULL FROM events WHERE seq = 2",
        "DELETE FROM events WHERE seq = 4",
        "DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)",
        "DELETE FROM events",
        "DELETE FROM events WHERE subject LIKE '%' || (SELECT id FROM actions WHERE run = 'b'); DELETE FROM actions WHERE run = 'b'",
        "UPDATE actions SET state = 'approved' WHERE run = 'c'",
        "UPDATE actions SET body = replace(body, '\"proposed\"', '\"approved\"') WHERE run = 'c'",
        "UPDATE actions SET content = zeroblob(32) WHERE run = 'a'",
        "UPDATE actions SET run = 'elsewhere' WHERE run = 'a'",
        "DELETE FROM actions WHERE run = 'a'",
        "INSERT INTO actions SELECT 1, 'forged', started, state, run, caller, content, key, body, mac FROM actions LIMIT 1",
        "UPDATE items SET value = replace(value, '\"2\"', '\"0\"') WHERE key LIKE 'account/%'",
        "DELETE FROM items WHERE key LIKE 'account/%'",
        "UPDATE items SET value = '\"0\"' WHERE key LIKE 'charge/%'",
        "DELETE FROM items WHERE key LIKE 'charge/%' OR key LIKE 'account/%'",
        "INSERT INTO items SELECT key || 'x', value FROM items WHERE key LIKE 'charge/%'",
    ] {
        project.put(JOURNAL, &sound);
        edit(&project, sql);
        let verdict = project.pawl(1, &["verify"]);
        assert!(verdict["ok"] == false && verdict["problems"][0].is_string(), "{sql}");
    }
}

#[test]
fn editing_the_database_mints_no_grant() {
    let (project, id) = history();
    let sound = std::fs::read(project.path(JOURNAL)).unwrap();
    for sql in [
        "UPDATE actions SET state = 'approved', body = replace(body, '\"proposed\"', '\"approved\"') WHERE run = 'c'",
        "UPDATE events SET payload = replace(payload, '\"path\":\"c\"', '\"path\":\"d\"') WHERE payload LIKE '%\"waits\"%'",
    ] {
        project.put(JOURNAL, &sound);
        edit(&project, sql);
        assert_has(&project.prints(2, &["approve", &id]), "pawl verify");
        assert_eq!(project.path("work").read_dir().unwrap().count(), 2);
    }
}

#[test]
fn an_old_row_put_back_does_not_run_twice() {
    let (project, id) = history();
    edit(&project, "CREATE TABLE old (n); INSERT INTO old VALUES (1); CREATE TABLE copy AS SELECT * FROM actions");
    project.pawl(0, &["approve", &id]);
    std::fs::remove_file(project.path("work/c")).unwrap();
    edit(&project, "DELETE FROM actions; INSERT INTO actions SELECT * FROM copy");
    project.prints(2, &["approve", &id]);
    assert!(!project.path("work/c").exists());
}

#[test]
fn a_newer_foreign_or_damaged_store_is_refused_untouched() {
    type Spoil = fn(&Project);
    let cases: [(Spoil, &str); 3] = [
        (|project| edit(project, "PRAGMA user_version = 3"), "has format 3, and this Pawl reads format 2"),
        (|project| edit(project, "PRAGMA application_id = 0"), "another program's database"),
        (|project| project.put(JOURNAL, "not a database, and long enough to have a header".repeat(9)), "is damaged"),
    ];
    for (spoil, words) in cases {
        let (project, _) = history();
        spoil(&project);
        let spoilt = std::fs::read(project.path(JOURNAL)).unwrap();
        assert_has(&project.prints(2, &WRITE), words);
        assert!(std::fs::read(project.path(JOURNAL)).unwrap() == spoilt && !project.path("work/new").exists());
    }
}

fn format(project: &Project) -> u32 {
    Connection::open(project.path(JOURNAL)).unwrap().query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

#[test]
fn format_1_is_read_as_it_is_and_upgraded_by_whichever_process_writes_first() {
    let (project, id) = history();
    edit(&project, FORMAT_1);
    assert_eq!((project.pawl(0, &["verify"])["actions"].clone(), format(&project)), (json!(3), 1));

    // It stands for a process of format 1, which has the journal open and does not look at the format again.
    let old = Connection::open(project.path(JOURNAL)).unwrap();
    let append = "INSERT INTO events SELECT 99, 'x', 1, at, body, NULL, mac, NULL FROM events WHERE seq = 1";
    let mut append = old.prepare(append).unwrap();
    let create = |n: u32| {
        let mut command =
            project.command(&["call", "files_create", &json!({"path": n.to_string(), "content": ""}).to_string()]);
        command.stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    let children: Vec<_> = (0..4).map(create).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(format(&project), 2);
    assert_has(&append.execute([]).unwrap_err().to_string(), "Restart this process with the newer Pawl");
    project.pawl(0, &["approve", &id]);
    assert_eq!(project.pawl(0, &["verify"])["actions"], 7);
}

#[test]
fn format_1_is_not_upgraded_while_an_older_pawl_uses_it_nor_by_half() {
    let (project, _) = history();
    edit(&project, FORMAT_1);
    // A process of format 1 holds an empty file of its own from its first write on.
    let older = std::fs::File::create(project.path(".pawl/journal.db-owners/older")).unwrap();
    older.lock().unwrap();
    let create = ["call", "files_create", r#"{"path":"new","content":"x"}"#];
    assert_has(&project.prints(1, &create), "is in use by an older Pawl");
    assert_eq!((project.pawl(0, &["verify"])["actions"].clone(), format(&project)), (json!(3), 1));
    older.unlock().unwrap();

    assert_eq!(project.command(&create).env("PAWL_KILL_AT", "upgraded").status().unwrap().code(), None);
    assert_eq!((project.pawl(0, &["verify"])["actions"].clone(), format(&project)), (json!(3), 1));
    assert!(!project.path("work/new").exists());
    project.pawl(0, &create);
    assert_eq!((project.pawl(0, &["verify"])["actions"].clone(), format(&project)), (json!(4), 2));
}

/// Two refunds, of which the second was killed with its intent and its outcome in the tail.
fn killed_with_a_tail() -> Project {
    let attempt = || {
        let project = Project::configured(&format!("{SERVER}{SMALL_REFUNDS}"));
        project.pawl(0, &["call", "refund", r#"{"id":"first","amount":1}"#]);
        assert_eq!(count(&project, "tail"), 0);
        assert_eq!(project.command(&SECOND).env("PAWL_KILL_AT", "after_outcome").status().unwrap().code(), None);
        assert_eq!(project.arrivals("refund"), 2);
        project
    };
    // If the call is slow, the tables catch up while it runs.
    std::iter::repeat_with(attempt).take(100).find(|project| count(project, "actions") == 1).unwrap()
}

const SECOND: [&str; 3] = ["call", "refund", r#"{"id":"second","amount":1}"#];

fn count(project: &Project, table: &str) -> u32 {
    let count = format!("SELECT count(*) FROM {table}");
    Connection::open(project.path(JOURNAL)).unwrap().query_row(&count, [], |row| row.get(0)).unwrap()
}

#[test]
fn what_a_killed_process_left_in_the_tail_counts_and_reaches_the_tables() {
    let project = killed_with_a_tail();
    assert_eq!(project.pawl(0, &["verify"])["actions"], 2);
    assert_eq!(project.pawl(0, &SECOND)["replayed"], true);
    assert_eq!((count(&project, "actions"), count(&project, "tail"), project.arrivals("refund")), (2, 0, 2));
    project.pawl(0, &["verify"]);
}

#[test]
fn an_edit_of_the_tail_is_found_and_sends_nothing_again() {
    let project = killed_with_a_tail();
    let sound = std::fs::read(project.path(JOURNAL)).unwrap();
    let replace = |old: &str, new: &str| {
        let (old, new) = (format!("hex('{old}')"), format!("hex('{new}')"));
        format!("UPDATE tail SET writes = unhex(replace(hex(writes), {old}, {new}))")
    };
    for sql in [
        &replace("second", "sekond"),
        &replace(r#""state":"done""#, r#""state":"gone""#),
        "UPDATE tail SET length = length - 1",
        "UPDATE tail SET length = 9999",
        "UPDATE tail SET writes = 7",
        "UPDATE tail SET slot = slot + 9 WHERE slot > 0",
        "DELETE FROM tail WHERE slot = 0",
        "DELETE FROM tail",
    ] {
        project.put(JOURNAL, &sound);
        edit(&project, sql);
        assert!(!project.command(&["verify"]).output().unwrap().status.success(), "{sql}");
        assert!(!project.command(&SECOND).output().unwrap().status.success(), "{sql}");
        assert_eq!(project.arrivals("refund"), 2, "{sql}");
    }
}

#[test]
fn a_lost_or_wrong_key_is_an_error_and_is_never_replaced() {
    let (project, _) = history();
    let (path, key) = (project.path(".pawl/key"), project.text(".pawl/key"));
    let mode = |name: &str| project.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([".pawl", ".pawl/key", JOURNAL].map(mode), [0o700, 0o600, 0o600]);
    std::fs::remove_file(&path).unwrap();
    assert_has(&project.prints(2, &["list"]), "is missing");
    assert!(!path.exists());
    project.put(".pawl/key", "another");
    assert_has(&project.prints(2, &["list"]), "another key");
    project.put(".pawl/key", format!("\u{feff}{}\r\n", key.trim()));
    project.prints(0, &["verify"]);
}

#[test]
fn a_locked_store_runs_no_change_and_says_why() {
    let project = Project::configured("[files]\nroot = 'work'");
    project.prints(0, &["list"]);
    let other = Connection::open(project.path(JOURNAL)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    project.prints(0, &["list"]);
    let refused = project.pawl(1, &WRITE);
    assert_eq!(refused["reason"], "journal_unavailable");
    assert_has(refused["why"].as_str().unwrap(), "locked by another program");
    assert!(!project.path("work/new").exists());
}

#[test]
fn a_store_that_cannot_grow_runs_no_change_and_says_why() {
    let project = Project::configured(&format!("{SERVER}{SMALL_REFUNDS}"));
    project.prints(0, &["list"]);
    // It must not compress to less than the cap.
    let id: String = (0..1500u32).map(|number| pawl_core::Digest::of(&[&number.to_be_bytes()]).to_string()).collect();
    let args = json!({"id": id, "amount": 1}).to_string();
    // A cap on file size fails a write as a full disk does, and needs no privilege.
    let mut capped = std::process::Command::new("sh");
    capped.args([
        "-c",
        "trap '' XFSZ; ulimit -f 100; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_pawl"),
        "call",
        "refund",
        &args,
    ]);
    let output = capped.current_dir(project.path("")).output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stderr), "Check the disk");
    assert_eq!((output.status.code(), project.arrivals("refund")), (Some(1), 0));
    project.pawl(0, &["call", "refund", &args]);
    assert_eq!((project.pawl(0, &["verify"])["actions"].clone(), project.arrivals("refund")), (json!(1), 1));
}

#[test]
fn many_processes_can_be_the_first() {
    let project = Project::configured("[files]\nroot = 'work'");
    let create = |n: u32| {
        let mut command =
            project.command(&["call", "files_create", &json!({"path": n.to_string(), "content": ""}).to_string()]);
        command.stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    let children: Vec<_> = (0..8).map(create).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(project.pawl(0, &["verify"])["actions"], 8);
}

#[test]
fn a_copy_of_a_project_undoes_its_own_files() {
    let ((project, _), copy) = (history(), Project::new());
    assert!(
        std::process::Command::new("cp").arg("-a").args([project.path("."), copy.path("")]).status().unwrap().success()
    );
    copy.pawl(0, &["undo", "--since", "1h"]);
    assert_eq!((project.path("work/a").exists(), copy.path("work/a").exists()), (true, false));
}

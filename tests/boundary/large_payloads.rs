//! Large payloads are stored once, cannot be read without the key, and are erased with the last action that holds them.

use pawl_core::{Raw, State, Time};
use pawl_engine::Record;
use rusqlite::Connection;

use super::rig::*;

const FILES: &str = "[files]\nroot = 'work'\n";
const JOURNAL: &str = ".pawl/journal.db";

/// About 100 kB that do not compress much, and that differ from another version in one line.
fn text(version: u64) -> String {
    let line = |number: u64| match number {
        2000 => format!("version {version}\n"),
        _ => format!("line {:016x}\n", (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(3)),
    };
    (0..4500).map(line).collect()
}

fn write(project: &Project, code: i32, version: u64) -> String {
    let args = json!({"path": "file", "content": text(version)}).to_string();
    project.pawl(code, &["call", "files_write", &args])["id"].as_str().unwrap().to_owned()
}

fn number(project: &Project, query: &str) -> i64 {
    Connection::open(project.path(JOURNAL)).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
}

fn journal_holds(project: &Project, words: &str) -> bool {
    let bytes = |suffix| std::fs::read(project.path(format!("{JOURNAL}{suffix}"))).unwrap_or_default();
    ["", "-wal"].into_iter().any(|suffix| String::from_utf8_lossy(&bytes(suffix)).contains(words))
}

#[test]
fn like_payloads_are_stored_once_and_erased_by_prune() {
    for settings in ["", "[tools.files_write]\nsecret = ['content']"] {
        let project = Project::configured(&format!("{FILES}{settings}"));
        let ids: Vec<_> = (0..10).map(|version| write(&project, 0, version)).collect();
        let stored = "SELECT (SELECT sum(length(value)) FROM items) + sum(length(payload)) FROM events";
        assert!(number(&project, stored) < 450_000, "{} with {settings}", number(&project, stored));
        assert!(!journal_holds(&project, &text(0)[..21]));
        let shown = project.pawl(0, &["show", &ids[3]]);
        assert!(shown["args"]["content"] == if settings.is_empty() { text(3) } else { "[secret]".into() });
        assert!(settings.is_empty() || !shown.to_string().contains(&text(0)[..21]));
        project.pawl(0, &["verify"]);

        let chunk = "SELECT substr(value, 1, 40) FROM items WHERE key LIKE 'chunk/%'";
        let chunk: String =
            Connection::open(project.path(JOURNAL)).unwrap().query_row(chunk, [], |row| row.get(0)).unwrap();
        assert!(journal_holds(&project, &chunk));
        project.pawl(0, &["prune", "--before", "1ms"]);
        assert_eq!(number(&project, "SELECT count(*) FROM items WHERE key LIKE 'chunk%'"), 0);
        assert!(!journal_holds(&project, &chunk));
        project.pawl(0, &["verify"]);
    }
}

#[test]
fn an_edit_of_a_chunk_or_its_count_is_found_and_nothing_runs() {
    let project = Project::configured(&format!("{FILES}{}", rule("files_write", "true", "propose")));
    let id = write(&project, 3, 0);
    let sound = std::fs::read(project.path(JOURNAL)).unwrap();
    let first = |kind: &str| format!("key = (SELECT min(key) FROM items WHERE key LIKE '{kind}/%')");
    let (chunk, count) = (first("chunk"), first("chunk-count"));
    for (sql, is_unreadable) in [
        (format!("UPDATE items SET value = 'AAAA' || substr(value, 5) WHERE {chunk}"), true),
        (
            format!(
                "UPDATE items SET value = (SELECT max(value) FROM items WHERE key LIKE 'chunk/%' AND NOT {chunk}) WHERE {chunk}"
            ),
            true,
        ),
        (format!("DELETE FROM items WHERE {chunk}"), true),
        (format!("DELETE FROM items WHERE {chunk} OR {count}"), true),
        (format!("DELETE FROM items WHERE {count}"), false),
        (format!("UPDATE items SET value = '9' WHERE {count}"), false),
        ("INSERT INTO items VALUES ('chunk-count/stray', '1')".to_owned(), false),
    ] {
        project.put(JOURNAL, &sound);
        Connection::open(project.path(JOURNAL)).unwrap().execute_batch(&sql).unwrap();
        assert_has(&project.prints(1, &["verify"]), "a part of a large payload");
        if is_unreadable {
            assert_has(&project.prints(2, &["approve", &id]), "pawl verify");
            assert!(!project.has("work/file"), "{sql}");
        }
    }
}

#[tokio::test]
async fn a_proposal_keeps_the_chunks_that_it_shares_with_actions_pruned_beside_it() {
    let settings = format!(
        "[tools.files_write]\nsecret = ['content']\n{}",
        rule("files_write", "args.path == 'asked'", "propose")
    );
    let (project, pawl) = start(&settings).await;
    let (other, pruner) = (project.start(&settings).await, project.start(&settings).await);
    let args = |path: &str, version| json!({"path": path, "content": text(version)});
    let writes = async |process: &Process, path: &str| {
        for version in 0..8 {
            process.send("files_write", args(path, version)).await.report(State::Done);
        }
    };
    let prunes = async {
        for _ in 0..8 {
            pruner.audit.prune(Time(i64::MAX), false).await.unwrap();
            pause(20).await;
        }
    };
    let (proposal, ..) =
        tokio::join!(pawl.send("files_write", args("asked", 99)), writes(&pawl, "a"), writes(&other, "b"), prunes);
    pruner.audit.prune(Time(i64::MAX), false).await.unwrap();
    pawl.assert_verifies().await;
    other.approved(proposal.report(State::Proposed).action.id()).await.report(State::Done);
    assert!(project.text("work/asked") == text(99));
}

#[tokio::test]
async fn a_long_run_reads_its_large_records_and_prune_erases_them_all() {
    let (_project, pawl) = start("[tools.refund]\nsecret = ['card']").await;
    let raw = |value: serde_json::Value| Raw::parse(&value.to_string()).unwrap();
    let payload = |position: usize| raw(json!(text(position as u64)[30_000..50_000]));
    // More than a page of events.
    for position in 0..70 {
        let facts = raw(if position == 69 { json!({"outcome": "done"}) } else { json!({}) });
        pawl.runs
            .record_run("long", position, Record::new("step", facts, Some(payload(position))), None)
            .await
            .unwrap();
    }
    let records = pawl.runs.run_records("long").await.unwrap();
    assert!((0..70).all(|position| records[position].payload == Some(payload(position))));
    assert_eq!(pawl.audit.prune(Time(i64::MAX), false).await.unwrap().runs, 1);
    // It would find a chunk that nothing lists.
    pawl.assert_verifies().await;
}

#[tokio::test]
async fn an_action_that_is_pruned_while_it_is_read_is_not_taken_for_damage() {
    let (_project, pawl) = start("").await;
    for round in 0..30 {
        let id = pawl.send("set_title", title(&format!("title {round}"))).await.is(State::Done);
        let read = async || while pawl.journal.report(&id).await.unwrap().details.args.is_some() {};
        let prune = async { while pawl.audit.prune(Time(i64::MAX), false).await.unwrap().actions == 0 {} };
        tokio::join!(read(), read(), read(), prune);
    }
    pawl.assert_verifies().await;
}

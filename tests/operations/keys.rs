//! After a rotation all work carries on, and the old key is good for nothing new.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use pawl_core::{Json, Key, identity};
use pawl_engine::Vault;
use serde_json::{Value, json};

use super::project::{BUDGET, Project, filler, id};
use super::remains::{decrypt, files_with, rows};
use crate::shared::{Running, assert_has};

const FIRST: &str = "the first key, which is long enough";
const SECOND: &str = "the second key, which is long enough";

fn rotate(project: &Project) -> Value {
    project.json(0, &["rotate-key"])
}

#[test]
fn keys_budgets_unknowns_proposals_snapshots_messages_and_evidence_carry_on() {
    let project = Project::new("", BUDGET);
    let mut earlier = Vec::new();
    for round in ["a", "b", "c"] {
        let name = |what: &str| format!("{what}-{round}");
        let paid = project.pay(0, &name("paid"), 20, "4111");
        project.recipient.answer_with("/pay", 503);
        let lost = project.pay(4, &name("lost"), 10, "4111");
        project.recipient.recover();
        let waiting =
            project.call(3, "pay", json!({ "text": name("asked"), "amount": 0, "card": "4222", "ask": true }));
        let bound = project.call(3, "close", json!({ "text": name("bound"), "ask": true }));
        project.put(format!("work/{round}"), name("old"));
        let written = project.write(round, &(name("new") + &filler(2000)));
        project.json(0, &["send", "agent.toml", "unit", &name("ask"), "--key", round]);
        project.put(name("evidence"), project.pawl(&["evidence", "--since", "1h"]).exits(0).out);
        let public = project.json(0, &["public-key"])["public_key"].clone();
        if round != "c" {
            let rotated = rotate(&project);
            assert_eq!(rotated["old_public_key"], public);
            assert_eq!(rotated["public_key"], project.json(0, &["public-key"])["public_key"]);
            assert_ne!(rotated["public_key"], public);
        }
        earlier.push((round, paid, lost, waiting, bound, written, public));
    }
    assert_eq!(project.path(".pawl/key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(project.pay(1, "over", 11, "4111")["reason"], "over_budget");
    for (round, paid, lost, waiting, bound, written, public) in earlier {
        let name = |what: &str| format!("{what}-{round}");
        assert_eq!(project.pay(0, &name("paid"), 20, "4111")["id"], paid["id"]);
        assert_eq!(project.pay(1, &name("paid"), 1, "4111")["reason"], "key_conflict");
        project.call(4, "pay", json!({ "text": name("lost"), "amount": 10, "card": "4111" }));
        project.json(0, &["resolve", id(&lost), "--done"]);
        project.json(0, &["approve", id(&waiting)]);
        project.json(0, &["approve", id(&bound)]);
        assert_eq!(project.recipient.got(&format!("pay {}", name("asked")))[0]["card"], "4222");
        project.json(0, &["undo", id(&written)]);
        assert_eq!(project.text(&format!("work/{round}")), name("old"));
        project.json(0, &["redo", id(&written)]);
        assert_eq!(project.json(0, &["send", "agent.toml", "unit", &name("ask"), "--key", round])["replayed"], true);
        for options in [&[][..], &["--public-key", public.as_str().unwrap()]] {
            assert_eq!(project.json(0, &[&["verify", &name("evidence")], options].concat())["journal_checked"], true);
        }
    }
    assert_eq!((project.recipient.got("/pay").len(), project.recipient.got("/close").len()), (9, 3));
    assert_eq!(project.json(0, &["messages"]).as_array().unwrap().len(), 3);
    project.json(0, &["worker", "agent.toml", "--until-idle"]);
    rotate(&project);
    project.json(0, &["approve", id(&project.json(0, &["list", "--state", "proposed"])[0])]);
    assert_eq!(project.json(0, &["worker", "agent.toml", "--until-idle"])["handled"], 1);
    assert_eq!(project.recipient.got("pay ask-a").len(), 1);
    project.verify();
}

#[test]
fn the_old_key_reads_nothing_new_and_tests_no_guess() {
    let project = Project::new("", "");
    let leave = |age: &str| {
        project.pay(0, "pay-".repeat(age.len()).as_str(), 1, &format!("{age} card"));
        project.put(format!("work/{age}"), format!("{age} file"));
        project.write(age, &format!("{age} payload {}", filler(2000)));
        project.json(0, &["send", "agent.toml", "unit", &format!("{age} message")]);
    };
    leave("early");
    let old = project.key();
    rotate(&project);
    leave("late");
    let read = |secrets: &[&str], age: &str| {
        let opened = decrypt(&project, secrets);
        ["card", "file", "payload", "message"]
            .map(|it| opened.iter().any(|one| one.plain.contains(&format!("{age} {it}"))))
    };
    assert_eq!(read(&[&old, &project.key()], "late"), [true; 4]);
    assert_eq!(read(&[&old], "late"), [false; 4]);
    assert_eq!(read(&[&old], "early"), [true, true, true, false]);

    let is_confirmed = |age: &str| {
        let args = json!({ "text": "pay-".repeat(age.len()), "amount": 1, "card": format!("{age} card") }).to_string();
        let guess = identity::content(&Key::new(old.as_bytes()), "pay", &Json::parse_lenient(&args).unwrap(), &[]);
        let sql = "SELECT lower(hex(content)), body FROM actions UNION ALL SELECT '', body FROM events";
        rows::<String, String>(&project.database(), sql)
            .iter()
            .any(|(a, b)| (a.clone() + b).contains(&guess.to_string()))
    };
    assert_eq!((is_confirmed("early"), is_confirmed("late")), (true, false));
}

#[test]
fn no_file_keeps_a_waiting_message_as_the_old_key_encrypted_it() {
    let project = Project::new("", "");
    project.json(0, &["send", "agent.toml", "unit", "first"]);
    // While the journal is open here, no other process takes its log away.
    let open = project.database();
    assert_eq!(rows::<i64, i64>(&open, "SELECT 1, count(*) FROM tail"), [(1, 0)]);
    project.json(0, &["send", "agent.toml", "unit", "private words"]);
    let opened = decrypt(&project, &[&project.key()]);
    let sealed = &opened.iter().find(|one| one.plain.contains("private words")).unwrap().stored;
    assert!(!files_with(&project, sealed).is_empty());
    rotate(&project);
    assert_eq!(files_with(&project, sealed), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_row_or_an_event_that_the_old_key_signed_does_not_count() {
    let project = Project::new("", "");
    let waiting = project.call(3, "pay", json!({ "text": "asked", "ask": true }));
    let old = Key::new(project.key().as_bytes());
    let stored = rows::<String, Vec<u8>>(&project.database(), "SELECT body, mac FROM actions").remove(0);
    assert_eq!(stored.1, old.digest("action", &[stored.0.as_bytes()]).0);
    rotate(&project);
    project.json(0, &["deny", id(&waiting)]);
    project.verify();

    // It is put back as it was before the rotation, when it was open.
    let sql = "UPDATE actions SET state = 'proposed', body = ?, mac = ?";
    project.database().execute(sql, (&stored.0, &stored.1)).unwrap();
    project.pawl(&["approve", id(&waiting)]).exits(2).says("not one that Pawl wrote");
    assert!(project.recipient.got("/pay").is_empty());

    // Without the rotation's event, the new key would pass for the first, and no earlier call would be recognised.
    project.database().execute("UPDATE events SET subject = 'other' WHERE subject = 'key'", []).unwrap();
    project.pawl(&["list"]).exits(2).says("another key");
}

#[test]
fn a_kill_at_any_step_leaves_one_key_that_works() {
    for (step, is_rotated) in
        [("key_staged", false), ("key_written", false), ("key_rotated", true), ("key_adopted", true)]
    {
        let project = Project::new("", "");
        let (paid, old) = (project.pay(0, "paid", 1, "4111"), project.key());
        assert_eq!(project.pawl_with(&[("PAWL_KILL_AT", step)], &["rotate-key"]).code, None, "{step}");
        for _ in 0..2 {
            assert_eq!(project.pay(0, "paid", 1, "4111")["id"], paid["id"]);
            assert_eq!(project.key() != old, is_rotated, "{step}");
        }
        rotate(&project);
        assert_eq!(project.pay(0, "paid", 1, "4111")["id"], paid["id"]);
        assert_eq!(project.recipient.got("/pay").len(), 1);
        project.verify();
    }
}

#[test]
fn a_process_with_the_old_key_sends_nothing_and_its_change_in_flight_is_waited_for() {
    let project = Project::new("", "");
    let mut gateway = Running(project.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let (mut input, mut output) =
        (gateway.stdin.take().unwrap(), BufReader::new(gateway.stdout.take().unwrap()).lines());
    let mut send = |method: &str, params: Value| {
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })).unwrap();
    };
    let mut answer = || output.find(|line| line.as_ref().unwrap().contains("\"result\"")).unwrap().unwrap();
    let pay = |args: Value| json!({ "name": "pay", "arguments": args });
    send("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {} }));
    answer();
    send("tools/call", pay(json!({ "text": "asked", "ask": true })));
    answer();
    project.recipient.hold("pay slow");
    send("tools/call", pay(json!({ "text": "slow" })));
    project.recipient.wait_for("pay slow");
    let old = project.key();
    let mut rotation = Running(project.command(&["rotate-key"]).stdout(Stdio::null()).spawn().unwrap());
    crate::shared::until(|| project.has(".pawl/keys"));
    assert_eq!((project.json(0, &["list"])[0]["state"].as_str(), project.key()), (Some("started"), old.clone()));
    project.recipient.release();
    answer();
    assert!(rotation.wait().unwrap().success());
    assert_eq!(project.json(0, &["list"])[0]["state"], "done");

    send("tools/call", pay(json!({ "text": "late" })));
    assert_has(answer(), "Restart it, with the new key");
    // The process that proposed it is alive, and can no longer run it.
    project.json(0, &["approve", id(&project.json(0, &["list", "--state", "proposed"])[0])]);
    assert_eq!(project.recipient.texts("pay"), ["slow", "asked"]);
    project.verify();
}

#[test]
fn a_change_that_does_not_end_leaves_the_key_as_it_is() {
    let project = Project::new("", "");
    project.edit("pawl.toml", "[tools.pay]", "[tools.pay]\ntimeout = '1h'");
    project.recipient.hold("/pay");
    let caller = Running(project.command(&["call", "pay", "{}"]).spawn().unwrap());
    project.recipient.wait_for("/pay");
    let old = project.key();
    project.pawl(&["rotate-key"]).exits(1).says("is still running");
    assert_eq!(project.key(), old);
    drop(caller);
    rotate(&project);
    project.call(4, "pay", json!({}));
    assert_eq!(project.recipient.got("/pay").len(), 1);
}

#[test]
fn a_key_from_the_environment_is_rotated_to_the_one_that_is_named() {
    let project = Project::new("journal_key = '${KEY}'", "");
    let run = |key: &str, next: &str, args: &[&str]| project.pawl_with(&[("KEY", key), ("NEXT", next)], args);
    let (pay, rotate) = (["call", "pay", "{}", "--key", "k"], ["rotate-key", "--from-env", "NEXT", "--json"]);
    run(FIRST, "", &pay).exits(0);
    let vault = |key| Vault::new(project.root(), Some(key));
    vault(FIRST).write("server.login", &vault(FIRST).seal("a token").unwrap()).unwrap();

    run(FIRST, SECOND, &["rotate-key"]).exits(2).says("--from-env");
    run(FIRST, " ", &rotate).exits(2).says("none of that name is set");
    run(FIRST, &SECOND[..31], &rotate).exits(2).says("at least 32");
    run(FIRST, FIRST, &rotate).exits(2).says("key already");
    assert!(!run(FIRST, "", &["rotate-key", "--from-env", SECOND]).exits(2).all().contains(SECOND));
    let killed = [("KEY", FIRST), ("NEXT", SECOND), ("PAWL_KILL_AT", "key_rotated")];
    assert_eq!(project.pawl_with(&killed, &rotate).code, None);
    run(FIRST, "", &pay).exits(2).says("has been rotated");
    // Whoever was cut off runs it again.
    let public = run(FIRST, SECOND, &rotate).exits(0).json()["public_key"].clone();
    assert_eq!(run(SECOND, "", &["public-key", "--json"]).json()["public_key"], public);
    run(SECOND, SECOND, &rotate).exits(2).says("nothing was rotated");
    run(SECOND, FIRST, &rotate).exits(2).says("had that key before");

    run(SECOND, "", &pay).exits(0);
    run(SECOND, "", &["verify"]).exits(0);
    assert_eq!(project.recipient.got("/pay").len(), 1);
    let sealed = vault(SECOND).read("server.login").unwrap();
    assert_eq!([FIRST, SECOND].map(|key| vault(key).unseal(&sealed)), [None, Some("a token".into())]);
    assert!(!project.has(".pawl/key") && !project.has(".pawl/keys"));
}

#[test]
fn a_backup_from_before_a_rotation_opens_with_the_key_that_was_kept() {
    let project = Project::new("", "");
    let paid = project.pay(0, "paid", 1, "4111");
    project.write("other", "text");
    let backup = std::fs::read(project.path(".pawl/journal.db")).unwrap();
    project.pawl_with(&[("NEXT", SECOND)], &["rotate-key", "--from-env", "NEXT"]).exits(2).says("Leave out");
    rotate(&project);
    project.put("work/letter", "first");
    project.write("letter", "second");
    project.put("work/letter", "first");
    project.put(".pawl/journal.db", backup);
    let advice = project.pawl(&["accept-journal"]).exits(2).err;
    let kept = advice.split_whitespace().find(|word| word.ends_with(".old")).unwrap();
    std::fs::copy(kept, project.path(".pawl/key")).unwrap();
    assert_eq!(project.pay(0, "paid", 1, "4111")["id"], paid["id"]);
    // The store has the same contents already, under the key that was given up.
    project.json(0, &["undo", id(&project.write("letter", "second"))]);
    assert_eq!(project.text("work/letter"), "first");
    project.verify();
}

#[test]
fn a_plan_resumes_under_its_old_name_and_a_new_one_is_not_named_by_the_old_key() {
    let (project, unrotated) = (Project::new("", ""), Project::new("", ""));
    let apply = |project: &Project, text: &str| {
        project.put("plan", json!([{ "call": "pay", "args": { "text": text } }]).to_string());
        project.json(0, &["apply", "plan"]);
        project.json(0, &["list"])[0]["run"].clone()
    };
    let early = apply(&project, "early");
    unrotated.put(".pawl/key", project.key());
    unrotated.json(0, &["accept-journal"]);
    rotate(&project);
    assert_eq!([apply(&project, "early"), apply(&unrotated, "early")], [early.clone(), early]);
    let late = apply(&project, "late");
    assert_ne!(late, apply(&unrotated, "late"));
    rotate(&project);
    assert_eq!(apply(&project, "late"), late);
    assert_eq!(project.recipient.texts("pay"), ["early", "late"]);
}

//! What is erased is gone from every byte of `.pawl`, and all else goes on.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::project::{BUDGET, Project, filler, id};
use super::remains::{decrypt, files_in, files_with, rows};

const ANA: &str = "ana@example.com";
/// It always fails, so its notifications wait.
const NOTIFY: &str = "[[notify]]\non = ['denied']\ncommand = ['false']\n";

fn erase(project: &Project, code: i32, text: &str) -> Value {
    project.json(code, &["erase", "--matching", text])
}

fn ids(list: &Value) -> BTreeSet<&str> {
    list.as_array().unwrap().iter().map(|it| it.as_str().unwrap_or_else(|| id(it))).collect()
}

/// Every row, and every pack.
fn state(project: &Project) -> (Vec<(String, String)>, Vec<std::path::PathBuf>) {
    let sql = "SELECT hex(mac), coalesce(payload, '') FROM events UNION ALL SELECT id, body FROM actions
               UNION ALL SELECT key, value FROM items";
    let packs = files_in(&project.path(".pawl/contents")).into_iter();
    (rows(&project.database(), sql), packs.filter(|file| file.parent().unwrap().ends_with("packs")).collect())
}

#[test]
fn the_text_is_found_wherever_it_lies_and_no_byte_of_it_stays() {
    let project = Project::new("", &format!("{BUDGET}{NOTIFY}"));
    let other = project.pay(0, "other", 10, "bo@example.com");
    let in_secret = project.pay(0, "paid", 60, ANA);
    // An open connection keeps the log from being folded in when each command ends.
    let (first_key, reader) = (project.key(), project.database());
    rows::<i64, i64>(&reader, "SELECT 1, count(*) FROM events");
    project.json(0, &["rotate-key"]);
    let in_arguments = project.call(0, "label", json!({ "to": "Ana@Example.com" }));
    project.json(0, &["undo", id(&in_arguments)]);
    let undo_step = project.json(0, &["list"])[0].clone();
    let escaped = project.json(0, &["call", "label", r#"{"json": "{\"to\": \"ana\\u0040example.com\"}"}"#]);
    let in_url = project.call(0, "label", json!({ "url": "/?to=ana%40example.com" }));
    let in_before = project.call(0, "close", json!({}));
    let in_reason = project.call(3, "pay", json!({ "amount": 0, "ask": true }));
    project.json(0, &["deny", id(&in_reason), "--why", &format!("{ANA} said no")]);
    let in_large = project.write("large", &format!("{}{ANA}", filler(4000)));
    let alike = project.write("alike", &filler(4000));
    project.put("work/list", format!("{}{ANA}\n", filler(4000)));
    let in_saved_file = project.call(0, "files_move", json!({ "from": "list", "to": "moved" }));
    project.put(format!("work/folder/{ANA}"), "a letter");
    // The status cache takes only files that have been still for a moment.
    std::thread::sleep(std::time::Duration::from_millis(50));
    let in_saved_name = project.call(0, "files_move", json!({ "from": "folder", "to": "elsewhere" }));
    project.json(0, &["run", "agent.toml", "--task", &format!("see {ANA}"), "--run", "ticket"]);
    let queued = project.json(0, &["send", "agent.toml", "ticket", &format!("for {ANA}")]);
    let behind = project.json(0, &["send", "agent.toml", "ticket", "for somebody else"]);
    let by_unit = project.json(0, &["send", "agent.toml", ANA, "hello"]);
    project.call(1, "pay", json!({ "amount": 1000, "to": ANA }));
    project.put("evidence", project.pawl(&["evidence", "--since", "1h"]).out);

    let secrets = [&first_key[..], &project.key()];
    let mut hidden = decrypt(&project, &secrets);
    hidden.retain(|opened| opened.plain.contains(ANA));
    let places: BTreeSet<_> = hidden.iter().map(|opened| opened.place).collect();
    assert_eq!(Vec::from_iter(places), ["action", "chunk", "message", "pack", "run", "status"]);
    // A row may be cut across pages, so several short pieces stand for it.
    let pieces = |stored: &[u8]| stored.as_chunks::<24>().0.iter().skip(1).take(3).copied().collect::<Vec<_>>();
    assert!(hidden.iter().all(|it| pieces(&it.stored).iter().any(|piece| !files_with(&project, piece).is_empty())));
    assert!(files_with(&project, ANA.as_bytes()).iter().any(|file| file.ends_with("journal.db-wal")));

    let before = state(&project);
    let foreseen = project.json(0, &["erase", "--matching", ANA, "--dry-run"]);
    assert!(state(&project) == before);
    let erased = erase(&project, 0, ANA);
    assert_eq!(erased, foreseen);
    let actions = [&in_secret, &in_arguments, &undo_step, &escaped, &in_url, &in_before, &in_reason, &in_large];
    assert_eq!(ids(&erased["actions"]), actions.map(id).into());
    assert_eq!(ids(&erased["snapshots"]), [id(&in_saved_file), id(&in_saved_name)].into());
    assert_eq!(ids(&erased["messages"]), [id(&queued), id(&by_unit)].into());
    let rest = ["runs", "refusals", "notifications", "left", "names"].map(|name| erased[name].clone());
    assert_eq!(rest, [json!(["ticket"]), json!(1), json!(1), json!([]), json!([])]);

    for spelling in [ANA, "Ana@Example", "u0040example", "ana%40"] {
        assert_eq!(files_with(&project, spelling.as_bytes()), [""; 0].map(std::path::PathBuf::from), "{spelling}");
    }
    for opened in &hidden {
        assert!(pieces(&opened.stored).iter().all(|piece| files_with(&project, piece).is_empty()), "{}", opened.place);
    }
    let remaining = decrypt(&project, &secrets);
    assert!(remaining.iter().all(|opened| !opened.plain.contains(ANA)));
    assert!(remaining.iter().any(|opened| opened.plain.contains("bo@example.com")));

    project.verify();
    project.json(0, &["verify", "evidence"]);
    assert_eq!(project.pay(0, "paid", 60, ANA)["id"], in_secret["id"]);
    assert_eq!(project.pay(1, "over", 31, "")["reason"], "over_budget");
    assert_eq!(project.recipient.got("/pay").len(), 2);
    assert_eq!(project.show(&other)["args"]["amount"], 10);
    assert_eq!(project.show(&in_saved_file)["args"]["from"], "list");
    project.json(1, &["undo", id(&in_saved_file)]);
    // It shared most of its chunks with what is gone.
    project.json(0, &["undo", id(&alike)]);
    project.json(0, &["redo", id(&alike)]);
    assert!(project.text("work/alike") == filler(4000) && project.show(&alike)["args"]["content"] == filler(4000));
    assert_eq!(ids(&project.json(0, &["messages"])), [id(&behind)].into());
    assert_eq!(project.json(0, &["worker", "agent.toml", "--until-idle"])["handled"], 1);

    let last = project.show(&in_secret)["timeline"].as_array().unwrap().last().unwrap().clone();
    assert_eq!((&last["kind"], &last["by"]), (&json!("erased"), &other["caller"]));
    let sql = "SELECT subject, body FROM events WHERE subject LIKE 'erasure/%'";
    let [(_, record)] = &rows::<String, String>(&reader, sql)[..] else { panic!("it was not recorded once") };
    assert_eq!(serde_json::from_str::<Value>(record).unwrap()["actions"], 8);
    project.pawl(&["erase", "--matching", ANA]).exits(0).says("Nothing holds that text");
}

#[test]
fn a_text_that_two_chunks_share_is_found() {
    let (project, text) = (Project::new("", ""), filler(8000).replace('\n', ";"));
    project.put("work/list", &text);
    let moved = project.call(0, "files_move", json!({ "from": "list", "to": "moved" }));
    let cut = pawl_snapshot::chunks(text.as_bytes()).next().unwrap().len();
    assert_eq!(ids(&erase(&project, 0, &text[cut - 12..cut + 12])["snapshots"]), [id(&moved)].into());
}

#[test]
fn what_is_not_settled_is_named_and_left_until_it_is() {
    let project = Project::new("", "");
    let waiting = project.call(3, "pay", json!({ "text": ANA, "ask": true }));
    let target = project.call(0, "label", json!({ "to": ANA }));
    project.recipient.answer_with("/pay", 503);
    project.recipient.answer_with("/unlabel", 503);
    let lost = project.pay(4, "lost", 1, ANA);
    project.json(4, &["undo", id(&target)]);
    let step = project.json(0, &["list"])[0].clone();
    project.recipient.recover();
    let message = project.json(0, &["send", "agent.toml", "unit", &format!("ask {ANA}")]);
    project.json(0, &["worker", "agent.toml", "--until-idle"]);
    let asked = project.json(0, &["list"])[0].clone();

    let erased = erase(&project, 1, ANA);
    let left = [&waiting, &target, &lost, &step, &asked, &message].map(id).into_iter().chain(message["run"].as_str());
    assert_eq!((ids(&erased["left"]), &erased["actions"]), (left.collect(), &json!([])));
    project.pawl(&["erase", "--matching", ANA]).exits(1).says(&format!("action {}: it is unknown", id(&lost)));

    for action in [&waiting, &asked] {
        project.json(0, &["approve", id(action)]);
    }
    for action in [&lost, &step] {
        project.json(0, &["resolve", id(action), "--done"]);
    }
    assert_eq!(project.json(0, &["worker", "agent.toml", "--until-idle"])["handled"], 1);
    assert_eq!(project.recipient.texts("pay"), ["lost", ANA, &format!("ask {ANA}")]);
    assert_eq!(ids(&erase(&project, 0, ANA)["actions"]).len(), 5);
    assert!(files_with(&project, ANA.as_bytes()).is_empty());
    project.verify();
}

#[test]
fn a_name_in_the_chain_is_told_of_and_its_actions_are_erased() {
    let project = Project::new("", "");
    let action = project.json(0, &["call", "label", r#"{"n": 1}"#, "--run", &format!("for {ANA}")]);
    let erased = erase(&project, 0, ANA);
    assert_eq!((&erased["names"], &erased["actions"]), (&json!([format!("for {ANA}")]), &json!([id(&action)])));
}

#[test]
fn an_erasure_that_is_killed_is_finished_by_the_next() {
    for step in ["erasure_recorded", "erasure_committed", "erasure_collected"] {
        let project = Project::new("", "");
        project.write("letter", ANA);
        assert_eq!(project.pawl_with(&[("PAWL_KILL_AT", step)], &["erase", "--matching", ANA]).code, None);
        project.verify();
        erase(&project, 0, ANA);
        assert!(files_with(&project, ANA.as_bytes()).is_empty(), "{step}");
        assert!(decrypt(&project, &[&project.key()]).iter().all(|opened| !opened.plain.contains(ANA)), "{step}");
    }
}

#[test]
fn a_text_that_is_too_short_or_too_long_is_refused_and_one_can_be_piped() {
    let project = Project::new("", "");
    let action = project.call(0, "label", json!({ "to": ANA }));
    for text in ["", "        ", "ana@e", " ana@e ", "-", &"a".repeat(1025)] {
        project.pawl(&["erase", "--matching", text]).exits(2).says("6 to 1024 bytes");
    }
    project.pawl(&["erase", "--matching", "--dry-run"]).exits(2);
    for text in ["ana@ex", &"a".repeat(1024)] {
        project.pawl(&["erase", "--matching", text, "--dry-run"]).exits(0);
    }
    let piped = |text: &str| {
        project.put("input", text);
        let input = fs::File::open(project.path("input")).unwrap();
        crate::shared::CommandOutput::of(project.command(&["erase", "--matching", "-"]).stdin(input))
    };
    piped(&format!("{ANA}\nbo@example.com\n")).exits(2).says("one text at a time");
    assert_eq!(project.show(&action)["args"]["to"], ANA);
    piped(&format!("\u{feff}{ANA}\r\n")).exits(0).says(id(&action));
}

#[test]
fn a_budget_that_is_edited_still_counts_what_an_erased_action_spent() {
    let project = Project::new("", BUDGET);
    project.pay(0, "paid", 90, ANA);
    erase(&project, 0, ANA);
    for (from, to) in [("per = '24h'", "per = '48h'"), ("tools = ['pay']", "tools = ['pay', 'label']")] {
        project.edit("pawl.toml", from, to);
        assert_eq!(project.pay(1, "over", 11, "4111")["reason"], "over_budget");
    }
    project.pay(0, "within", 10, "4111");
    assert_eq!(project.recipient.texts("pay"), ["paid", "within"]);
    project.verify();
}

#[test]
fn an_erased_customers_spending_is_charged_to_nobody_else_when_their_budget_is_edited() {
    let project = Project::new("", &format!("{BUDGET}by = 'args.card'\n"));
    project.pay(0, "paid", 90, ANA);
    project.pay(0, "other", 50, "4111");
    erase(&project, 0, ANA);
    project.edit("pawl.toml", "max = 100", "max = 101");
    assert_eq!(project.pay(1, "over", 12, ANA)["reason"], "over_budget");
    project.edit("pawl.toml", "per = '24h'", "per = '48h'");
    assert_eq!(project.pay(1, "over", 52, "4111")["reason"], "over_budget");
    project.pay(0, "within", 51, "4111");
    assert_eq!(project.recipient.texts("pay"), ["paid", "other", "within"]);
}

#[test]
fn labels_are_searched_and_go_with_the_arguments() {
    let project = Project::new("", "");
    let labelled = |to: &str, label: &str| {
        project.json(0, &["call", "label", &json!({ "to": to }).to_string(), "--label", &format!("customer={label}")])
    };
    let (in_label, beside, other) = (labelled("a", ANA), labelled(ANA, "c_1234567"), labelled("b", "bo"));
    assert_eq!(project.show(&in_label)["labels"]["customer"], ANA);
    assert_eq!(ids(&erase(&project, 0, ANA)["actions"]), [id(&in_label), id(&beside)].into());
    for text in [ANA, "c_1234567"] {
        assert!(files_with(&project, text.as_bytes()).is_empty(), "{text}");
        assert!(decrypt(&project, &[&project.key()]).iter().all(|opened| !opened.plain.contains(text)), "{text}");
    }
    assert_eq!(project.show(&other)["labels"]["customer"], "bo");
    project.verify();
}

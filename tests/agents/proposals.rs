//! A run that waits for people, and what they are asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use pawl::model::Reply;
use pawl::{Agent, AgentBuilder, Outcome, Pawl, Plan, Resolution, State, Tool, ToolError};
use serde_json::json;
use tokio::sync::Notify;

use super::fixture::{Fixture, Id, last_prompt, note, outcome_and_reason, refund, scripted};
use super::folder::{Folder, assert_has};

fn refunding(ids: &'static [u64]) -> AgentBuilder {
    let plan = ids.iter().fold(Plan::default(), |plan, id| plan.call("refund", refund(*id, 5)));
    Agent::builder("refunds", ["*"]).rules(move |_| Ok(plan.clone()))
}

#[tokio::test]
async fn one_write_then_three_resumes_is_one_write() {
    let fixture = Fixture::new().await;
    let batch = Reply::call("note", note(1, "a")).and_call("refund", refund(1, 5)).and_call("note", note(1, "b"));
    let (agent, model) = scripted([batch, Reply::text("Done.")]);
    let agent = agent.build();
    let run = fixture.pawl.run(&agent, "Go.").await.unwrap();
    for _ in 0..3 {
        assert_eq!(
            outcome_and_reason(&fixture.pawl.resume(&agent, &run.id).await.unwrap()),
            (Outcome::Waiting, "needs_approval")
        );
    }
    assert_eq!((fixture.log(), model.requests().len()), (vec!["note 1 a".into()], 1));
    fixture.pawl.approve(&run.actions[1].id, "ana").await.unwrap();
    for _ in 0..2 {
        assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
    }
    assert_eq!(fixture.log(), ["note 1 a", "refund 1 5", "note 1 b"]);
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn a_denial_is_told_to_the_model_and_nobody_is_asked_again() {
    let fixture = Fixture::new().await;
    let again = Reply::call("refund", r#"{"amount": 5.0, "id": 1}"#);
    let (agent, model) = scripted([Reply::call("refund", refund(1, 5)), again, Reply::text("Refunded!")]);
    let agent = agent.build();
    let run = fixture.pawl.run(&agent, "Go.").await.unwrap();
    fixture.pawl.deny(&run.actions[0].id, "ana", "It was not broken.").await.unwrap();
    let run = fixture.pawl.resume(&agent, &run.id).await.unwrap();
    assert_eq!((outcome_and_reason(&run), run.actions.len()), ((Outcome::Skipped, "denied_by_person"), 1));
    assert_has(last_prompt(&model, 2), "It was not broken.");
    assert_has(last_prompt(&model, 3), "you made this call before");
    assert!(fixture.log().is_empty());
}

#[tokio::test]
async fn a_model_that_pays_again_after_another_change_waits_for_a_person() {
    let fixture = Fixture::with(|builder| builder.settings("[[rules]]\ntools = ['refund']\nthen = 'allow'")).await;
    let pay = Reply::call("refund", refund(1, 5));
    let (agent, model) =
        scripted([pay.clone(), pay.clone(), Reply::call("note", note(1, "a")), pay, Reply::text("Done.")]);
    let agent = agent.build();
    let run = fixture.pawl.run(&agent, "Go.").await.unwrap();
    assert_has(last_prompt(&model, 3), "It was not made again");
    assert_eq!((outcome_and_reason(&run), fixture.log().len()), ((Outcome::Waiting, "done_before"), 2));
    fixture.pawl.approve(&run.actions[2].id, "ana").await.unwrap();
    assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
    assert_eq!(fixture.log(), ["refund 1 5", "note 1 a", "refund 1 5"]);
}

#[tokio::test]
async fn after_an_edit_the_original_gets_the_edited_outcome() {
    let fixture = Fixture::new().await;
    let original = Reply::call("refund", refund(1, 50));
    let (agent, model) = scripted([original.clone(), original, Reply::text("Done.")]);
    let agent = agent.build();
    let run = fixture.pawl.run(&agent, "Go.").await.unwrap();
    fixture.pawl.approve_edited(&run.actions[0].id, "ana", refund(1, 20)).await.unwrap();
    assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
    assert_eq!(fixture.log(), ["refund 1 20"]);
    for round in [2, 3] {
        assert_has(last_prompt(&model, round), "a person changed the arguments");
    }
}

#[tokio::test]
async fn an_unknown_suspends_the_run_until_it_is_settled() {
    for (resolution, log) in
        [(Resolution::Done, &["mail 1", "note 1 a"][..]), (Resolution::Unsent, &["mail 1", "mail 1", "note 1 a"])]
    {
        let fixture = Fixture::with(|builder| builder.settings("[[rules]]\ntools = ['mail']\nthen = 'allow'")).await;
        let rules = |_: &_| Ok(Plan::default().call("mail", json!({"id": 1})).call("note", note(1, "a")));
        let agent = Agent::builder("mailer", ["*"]).rules(rules).ordered(false).build();
        let run = fixture.pawl.run(&agent, "").await.unwrap();
        assert_eq!(run.outcome, Outcome::Unknown);
        assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Unknown);
        assert_eq!(fixture.log(), ["mail 1"]);
        fixture.pawl.resolve(&run.actions[0].id, "ana", resolution).await.unwrap();
        assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
        assert_eq!(fixture.log(), log);
    }
}

#[tokio::test]
async fn each_question_names_its_object() {
    let fixture = Fixture::new().await;
    let names = ["Blue kettle", "Teaspoons", "Tea towel", "Toaster"];
    let labeller = move |arg: String, value: serde_json::Value| async move {
        Some(names[value.as_u64().filter(|_| arg == "id")? as usize].to_owned())
    };
    let run = fixture.run(refunding(&[0, 1, 2, 3]).ordered(false).labeller(labeller)).await;
    assert_eq!((run.outcome, run.actions.len()), (Outcome::Waiting, 4));
    for (id, (action, name)) in run.actions.iter().zip(names).enumerate() {
        assert_has(&action.ask, &format!("Refund 5 on order {id}?"));
        assert_has(&action.ask, name);
    }
}

#[tokio::test]
async fn duplicates_merge_between_runs() {
    let fixture = Fixture::new().await;
    let agent = refunding(&[1, 2]).ordered(false).build();
    let first = fixture.pawl.run(&agent, "").await.unwrap();
    let second = fixture.pawl.run(&agent, "").await.unwrap();
    assert_eq!((first.actions.len(), &second.actions), (2, &first.actions));
    for proposal in fixture.pawl.proposals().await.unwrap() {
        fixture.pawl.approve(&proposal.id, "ana").await.unwrap();
    }
    for run in [first, second] {
        assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
    }
    assert_eq!(fixture.log().len(), 2);
}

#[tokio::test]
async fn a_plan_that_pays_twice_asks_about_the_second_payment_even_after_a_migration() {
    let fixture = Fixture::with(|builder| builder.settings("[[rules]]\ntools = ['refund']\nthen = 'allow'")).await;
    let run = fixture.run(refunding(&[1, 1])).await;
    assert_eq!((outcome_and_reason(&run), fixture.log().len()), ((Outcome::Waiting, "done_before"), 1));
    fixture.pawl.approve(&run.actions[1].id, "ana").await.unwrap();
    assert_eq!(fixture.log(), ["refund 1 5", "refund 1 5"]);

    let longer = refunding(&[1, 1, 1]).revision("2").build();
    let run = fixture.pawl.resume(&longer, &run.id).migrate().await.unwrap();
    assert_eq!((outcome_and_reason(&run), fixture.log().len()), ((Outcome::Waiting, "done_before"), 2));
    fixture.pawl.approve(&run.actions[2].id, "ana").await.unwrap();
    assert_eq!(fixture.pawl.resume(&longer, &run.id).await.unwrap().outcome, Outcome::Applied);
    assert_eq!(fixture.log().len(), 3);
}

#[tokio::test]
async fn one_approval_does_not_stand_for_two_equal_steps() {
    let (fixture, agent) = (Fixture::new().await, refunding(&[1, 1, 2]).ordered(false).build());
    let run = fixture.pawl.run(&agent, "").await.unwrap();
    assert_eq!(run.actions.len(), 2);
    for action in &run.actions {
        fixture.pawl.approve(&action.id, "ana").await.unwrap();
    }
    let run = fixture.pawl.resume(&agent, &run.id).await.unwrap();
    assert_eq!((run.outcome, run.actions.len()), (Outcome::Waiting, 3));
    fixture.pawl.approve(&run.actions[2].id, "ana").await.unwrap();
    assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
    assert_eq!(fixture.log(), ["refund 1 5", "refund 2 5", "refund 1 5"]);
}

#[tokio::test]
async fn equal_reversible_steps_all_run_whether_gathered_or_planned() {
    let fixture = Fixture::new().await;
    let rules = |_: &_| Ok(Plan::default().call("note", note(1, "a")).call("note", note(1, "a")));
    let args = "{'id': 1, 'text': 'a'}";
    let agent = Agent::builder("notes", ["note"]).gather("a", "note", args).gather("b", "note", args).rules(rules);
    assert_eq!(fixture.run(agent).await.outcome, Outcome::Applied);
    assert_eq!(fixture.log(), ["note 1 a"; 4]);
}

#[tokio::test]
async fn the_cap_reports_what_it_cut() {
    let fixture = Fixture::new().await;
    let agent = refunding(&[1, 2, 3, 4]).ordered(false).max_proposals(2).build();
    let run = fixture.pawl.run(&agent, "").await.unwrap();
    assert_eq!((run.outcome, run.actions.len()), (Outcome::Waiting, 2));
    assert_eq!(run.cut.iter().map(|call| call.args.clone()).collect::<Vec<_>>(), [refund(3, 5), refund(4, 5)]);
    for action in &run.actions {
        fixture.pawl.approve(&action.id, "ana").await.unwrap();
    }
    let run = fixture.pawl.resume(&agent, &run.id).await.unwrap();
    assert_eq!(
        (outcome_and_reason(&run), run.cut.len(), fixture.log().len()),
        ((Outcome::Skipped, "proposal_cap"), 2, 2)
    );

    let (agent, model) = scripted([Reply::call("refund", refund(9, 5)), Reply::text("Done.")]);
    let run = fixture.run(agent.max_proposals(0)).await;
    assert_eq!((outcome_and_reason(&run), run.cut.len()), ((Outcome::Skipped, "proposal_cap"), 1));
    assert_has(last_prompt(&model, 2), "pawl: cut");
}

#[tokio::test]
async fn a_slot_is_left_for_the_person_to_fill() {
    let fixture = Fixture::with(|builder| builder.settings("[tools.refund]\nslots = ['amount']")).await;
    let (agent, model) = scripted([Reply::call("refund", json!({"id": 1})), Reply::text("Done.")]);
    let agent = agent.build();
    let run = fixture.pawl.run(&agent, "Go.").await.unwrap();
    let offered = model.requests()[0].tools.iter().find(|tool| tool.name == "refund").unwrap().clone();
    assert_eq!(offered.schema["required"], json!(["id"]));
    let proposal = &run.actions[0];
    assert_eq!((proposal.state, &proposal.slots["amount"]["type"]), (State::Proposed, &json!("integer")));
    assert_has(fixture.pawl.approve(&proposal.id, "ana").await.unwrap_err().to_string(), "amount");
    assert!(fixture.pawl.approve_edited(&proposal.id, "ana", json!({"id": 1, "amount": "ten"})).await.is_err());
    fixture.pawl.approve_edited(&proposal.id, "ana", refund(1, 10)).await.unwrap();
    assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
    assert_eq!(fixture.log(), ["refund 1 10"]);
}

#[test]
fn a_proposal_that_would_change_nothing_is_dropped() {
    let rules = "[{'call': 'files_write', 'args': {'path': 'a.txt', 'content': task}}]";
    let agent = format!("id = 'w'\ntools = ['files_*']\n[reason]\nrules = \"{rules}\"");
    let config = "mode = 'propose'\n[files]\nroot = 'work'";
    let folder = Folder::new(&[("pawl.toml", config), ("agent.toml", &agent), ("work/a.txt", "same")]);
    let run = folder.json(0, &["run", ".", "--task", "same"]);
    assert_eq!(
        (&run["outcome"], &run["actions"], &run["dropped"][0]["call"]),
        (&json!("silent"), &json!([]), &json!("files_write"))
    );
    assert_eq!(folder.json(3, &["run", ".", "--task", "other"])["outcome"], "waiting");
}

#[tokio::test]
async fn a_proposal_that_a_budget_makes_is_labelled_and_capped_too() {
    let fixture =
        Fixture::with(|builder| builder.settings("[[budgets]]\ntools = ['note']\nmax = 1\nper = 'run'")).await;
    let plan = (1..=3).fold(Plan::default(), |plan, id| plan.call("note", note(id, "a")));
    let agent = Agent::builder("notes", ["note"]).rules(move |_| Ok(plan.clone())).ordered(false).max_proposals(1);
    let run = fixture.run(agent.labeller(async |arg, _| (arg == "id").then(|| "Blue kettle".to_owned()))).await;
    assert_eq!((run.outcome, run.cut.len(), fixture.log().len()), (Outcome::Waiting, 1, 1));
    let proposals = fixture.pawl.proposals().await.unwrap();
    assert!(proposals.len() == 1 && proposals[0].ask.contains("id 2: Blue kettle"), "{proposals:?}");
}

#[tokio::test]
async fn a_step_that_nobody_answered_is_proposed_again() {
    let fixture = Fixture::with(|builder| builder.settings("proposal_ttl = '1ms'")).await;
    let agent = refunding(&[1]).build();
    let first = fixture.pawl.run(&agent, "").await.unwrap();
    while fixture.pawl.action(&first.actions[0].id).await.unwrap().state != State::Expired {
        tokio::task::yield_now().await;
    }
    let second = fixture.pawl.resume(&agent, &first.id).await.unwrap();
    assert!(second.outcome == Outcome::Waiting && second.actions[0].id != first.actions[0].id, "{second:?}");
}

#[tokio::test]
async fn a_read_that_is_declared_as_a_change_can_be_gathered() {
    let fixture = Fixture::new().await;
    let rules = |facts: &pawl::Facts| Ok(Plan::default().call("note", note(1, &facts.gathered::<String>("paid")?)));
    let agent = Agent::builder("paying", ["*"]).gather("paid", "refund", "{'id': 1, 'amount': 5}").rules(rules).build();
    assert_eq!(
        outcome_and_reason(&fixture.pawl.run(&agent, "").dry_run().await.unwrap()),
        (Outcome::Error, "gather_failed")
    );
    let run = fixture.pawl.run(&agent, "").await.unwrap();
    fixture.pawl.approve(&run.actions[0].id, "ana").await.unwrap();
    assert_eq!(fixture.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
    assert_eq!(fixture.log(), ["refund 1 5", "note 1 paid"]);
}

#[tokio::test]
async fn a_rust_tools_proposal_is_edited_and_approved_while_its_program_is_gone() {
    let folder =
        Folder::new(&[("pawl.toml", "[[rules]]\ntools = ['refund']\nwhen = 'args.amount > 99'\nthen = 'deny'")]);
    let builder = || Pawl::builder().config(folder.path(""));
    let (first, agent) = (Fixture::on(builder()).await, refunding(&[1, 2]).ordered(false).build());
    let run = first.pawl.run(&agent, "").await.unwrap();
    first.pawl.close().await;
    drop(first);

    assert_eq!(folder.json(0, &["check"])["ok"], true);
    let edit = |amount| ["approve".into(), run.actions[0].id.clone(), "--args".into(), refund(1, amount).to_string()];
    assert_eq!(folder.json(1, &edit(100).each_ref().map(String::as_str))["reason"], "denied_by_rule");
    let approved = folder.json(0, &edit(2).each_ref().map(String::as_str));
    assert_eq!(approved["state"], "approved");
    assert_has(approved["why"].as_str().unwrap(), "a function of a program");
    let without = builder().open().await.unwrap();
    assert_eq!(without.approve(&run.actions[1].id, "ana").await.unwrap().state, State::Approved);

    let second = Fixture::on(builder()).await;
    while second.log().len() < 2 {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!(second.pawl.resume(&agent, &run.id).await.unwrap().outcome, Outcome::Applied);
    let mut log = second.log();
    log.sort();
    assert_eq!(log, ["refund 1 2", "refund 2 5"]);
}

#[tokio::test]
async fn a_rust_tools_undo_is_left_for_its_program() {
    let folder = Folder::new(&[("pawl.toml", "")]);
    let undone = Arc::new(AtomicU32::new(0));
    let open = || {
        let undone = undone.clone();
        let undo = move |_: Id, ()| {
            undone.fetch_add(1, Ordering::Relaxed);
            std::future::ready(Ok(()))
        };
        Pawl::builder().config(folder.path("")).tool(Tool::reversible("mark", "", async |_: Id| Ok(()), undo)).open()
    };
    let first = open().await.unwrap();
    first.call("r", "mark", json!({"id": 1})).await.unwrap();
    first.close().await;
    drop(first);

    let asked = folder.json(3, &["undo", "--run", "r"]);
    assert_eq!((&asked["actions"][0]["undo"]["outcome"], undone.load(Ordering::Relaxed)), (&json!("waits"), 0));
    // The undo that waits needs what the action recorded.
    assert_eq!(folder.json(0, &["prune", "--before", "0s"])["kept"], 1);
    let (second, id) = (open().await.unwrap(), asked["actions"][0]["id"].as_str().unwrap());
    while second.action(id).await.unwrap().state != State::Undone {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!(undone.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_migration_sees_an_unsent_action_that_a_late_answer_made_done() {
    let (sendings, answers) = (Arc::new(AtomicU32::new(0)), Arc::new(Notify::new()));
    let (counted, released) = (sendings.clone(), answers.clone());
    let post = Tool::irreversible("post", "Answers late, and then cannot be reached.", move |_: Id| {
        let (first, released) = (counted.fetch_add(1, Ordering::Relaxed) == 0, released.clone());
        async move {
            if !first {
                return Err(ToolError::Unsent("It is down.".into()));
            }
            released.notified().await;
            Ok(())
        }
    });
    let settings = "[tools.post]\ntimeout = '2s'\n[[rules]]\ntools = ['post']\nthen = 'allow'";
    let pawl = Fixture::with(|builder| builder.tool(post).settings(settings)).await.pawl;
    let agent = Agent::builder("poster", ["post"]).rules(|_: &_| Ok(Plan::default().call("post", json!({"id": 1}))));
    let (old, new) = (agent.clone().build(), agent.revision("2").build());
    let run = pawl.run(&old, "").await.unwrap();
    let late = &run.actions[0].id;
    pawl.resolve(late, "ana", Resolution::Unsent).await.unwrap();
    assert_eq!(pawl.resume(&old, &run.id).await.unwrap().outcome, Outcome::Error);

    answers.notify_one();
    while pawl.action(late).await.unwrap().state == State::Unsent {
        tokio::task::yield_now().await;
    }
    assert_eq!(pawl.resume(&new, &run.id).migrate().await.unwrap().outcome, Outcome::Applied);
    assert_eq!(sendings.load(Ordering::Relaxed), 2);
}

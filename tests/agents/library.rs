//! The Rust API, as a program uses it.

use std::sync::Arc;

use pawl::model::{Model, Reply, Role, Roles, Scripted};
use pawl::{Action, Agent, Called, Outcome, Pawl, Shape, State, Tool, ToolError};
use serde_json::json;

use super::fixture::{Fixture, Id, last_prompt, note, outcome_and_reason, refund, scripted};
use super::folder::{Folder, assert_has};
use crate::shared::mock::MockServer;

fn action(called: Result<Called, pawl::Error>) -> Action {
    let Ok(Called::Action(action)) = called else { panic!("{called:?}") };
    *action
}

#[tokio::test]
async fn a_program_with_its_own_loop_calls_through_the_gate() {
    let settings = "[[rules]]\ntools = ['refund']\nwhen = 'args.amount <= 5'\nthen = 'allow'";
    let fixture = Fixture::with(|builder| builder.settings(settings)).await;
    assert_eq!(
        fixture.pawl.call("r", "look", json!({"id": 1})).await.unwrap(),
        Called::Read(json!({"name": "Kettle 1"}))
    );
    for _ in 0..2 {
        assert_eq!(action(fixture.pawl.call("r", "refund", refund(1, 5)).await).state, State::Done);
    }
    let large = action(fixture.pawl.call("r", "refund", refund(1, 6)).await);
    assert_eq!((large.state, fixture.pawl.action(&large.id).await.unwrap().state), (State::Proposed, State::Proposed));
    assert_eq!(
        fixture.pawl.call("r", "refund", json!({"id": 1})).await.unwrap_err().reason(),
        Some("invalid_arguments")
    );
    assert_eq!(fixture.log(), ["look 1", "refund 1 5"]);
}

#[tokio::test]
async fn a_program_labels_its_calls_and_withdraws_what_still_waits() {
    let settings = "[[rules]]\ntools = ['refund']\nwhen = 'string(args.id) != labels.order'\nthen = 'deny'";
    let fixture = Fixture::with(|builder| builder.settings(settings)).await;
    let (pawl, call) = (&fixture.pawl, |amount| fixture.pawl.call("r", "refund", refund(1, amount)));
    assert_eq!(call(5).await.unwrap_err().reason(), Some("denied_by_rule"));
    assert_eq!(call(5).label("order", "").await.unwrap_err().reason(), Some("invalid_arguments"));
    let (kept, dropped) = (action(call(5).label("order", "1").await), action(call(6).label("order", "1").await));
    assert_eq!(kept.labels["order"], "1");
    assert_eq!(pawl.withdraw(&dropped.id).await.unwrap().reason.as_deref(), Some("withdrawn"));
    assert_eq!(pawl.approve(&dropped.id, "ana").await.unwrap().state, State::Stale);
    assert_eq!(pawl.approve(&kept.id, "ana").await.unwrap().state, State::Done);
    assert_eq!(pawl.withdraw(&kept.id).await.unwrap_err().reason(), Some("wrong_state"));
    assert_eq!(fixture.log(), ["refund 1 5"]);
}

#[tokio::test]
async fn a_key_tells_equal_calls_apart_and_replays_its_own() {
    let fixture = Fixture::with(|builder| builder.settings("[[rules]]\ntools = ['refund']\nthen = 'allow'")).await;
    for (key, replayed) in [("a", false), ("b", false), ("a", true)] {
        assert_eq!(action(fixture.pawl.call("r", "refund", refund(1, 5)).key(key).await).replayed, replayed);
    }
    let conflict = fixture.pawl.call("r", "refund", refund(1, 6)).key("a").await.unwrap_err();
    assert_eq!((conflict.reason(), fixture.log()), (Some("key_conflict"), vec!["refund 1 5".into(); 2]));
}

/// No signature shows that an `async fn`'s future is `Send`, and a program that spawns one depends on it.
#[tokio::test]
async fn every_method_can_be_spawned() {
    let task = tokio::spawn(async {
        let pawl = Pawl::builder().in_memory().open().await.unwrap();
        let refusals = [
            pawl.action("none").await.err(),
            pawl.approve("none", "ana").await.err(),
            pawl.approve_edited("none", "ana", json!({})).await.err(),
            pawl.deny("none", "ana", "No.").await.err(),
            pawl.resolve("none", "ana", pawl::Resolution::Done).await.err(),
            pawl.undo("none", "ana").await.err(),
            pawl.send_again("none", "ana").await.err(),
            pawl.send_afresh("none", "ana").await.err(),
            pawl.discard("none", "ana").await.err(),
        ];
        let waiting = pawl.proposals().await.unwrap().len() + pawl.messages().await.unwrap().len();
        pawl.close().await;
        (refusals.map(|refusal| refusal.is_some()), waiting)
    });
    assert_eq!(task.await.unwrap(), ([true; 9], 0));
}

#[tokio::test]
async fn an_undo_is_given_the_arguments_and_the_result() {
    let fixture = Fixture::new().await;
    let notes = Reply::call("note", note(7, "a")).and_call("note", note(8, "b"));
    let run = fixture.run(scripted([notes, Reply::text("Done.")]).0).await;
    assert!(fixture.pawl.undo(&run.id, "ana").await.unwrap().complete);
    assert_eq!(fixture.log(), ["note 7 a", "note 8 b", "undo 8 2", "undo 7 1"]);
    assert!(fixture.pawl.redo(&run.id, "ana").await.unwrap().complete);
    assert_eq!(fixture.log()[4..], ["note 7 a", "note 8 b"]);
}

#[tokio::test]
async fn a_tool_says_which_outcome_it_means_and_a_panic_is_unknown() {
    let tool = Tool::irreversible("send", "Sends.", async |Id { id }| match id {
        0 => Ok(pawl::action_id()),
        1 => Err(ToolError::Failed("No.".into())),
        2 => Err(ToolError::Unsent("No line.".into())),
        3 => Err(ToolError::Unknown("No answer.".into())),
        _ => panic!("on purpose"),
    });
    let builder = Pawl::builder().in_memory().tool(tool);
    let pawl = builder.settings("[[rules]]\ntools = ['send']\nthen = 'allow'").open().await.unwrap();
    for (id, state) in
        [State::Done, State::Failed, State::Unsent, State::Unknown, State::Unknown].into_iter().enumerate()
    {
        let action = action(pawl.call("r", "send", json!({"id": id})).await);
        assert_eq!(action.state, state);
        assert!(id > 0 || action.result == Some(json!(action.id)));
    }
}

#[tokio::test]
async fn local_tools_mix_with_those_of_mcp_and_openapi() {
    let api = MockServer::answering([json!({"stock": 3})]);
    let operation = json!({"get": {"operationId": "get_stock", "responses": {"200": {"description": "Stock."}}}});
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "Stock", "version": "1"},
        "servers": [{"url": api.url}],
        "paths": {"/stock": operation},
    });
    let folder = Folder::example("support");
    folder.put("api.json", document.to_string());
    folder.put("pawl.toml", "[tools.get_order]\ntier = 'read'\n[tools.get_stock]\ntier = 'read'");
    let builder =
        Pawl::builder().config(folder.path("")).tool(Tool::read("double", "Doubles.", async |Id { id }| Ok(id * 2)));
    let pawl =
        builder.mcp("shop", ["python3", "shop.py"]).openapi("stock", "api.json", ["get_stock"]).open().await.unwrap();
    let calls =
        Reply::call("get_order", json!({"id": "42"})).and_call("get_stock", "{}").and_call("double", json!({"id": 21}));
    let (agent, model) = scripted([calls, Reply::text("Done.")]);
    pawl.run(&agent.build(), "Look.").await.unwrap();
    let seen = format!("{:?}", model.requests()[1].messages);
    assert!(seen.contains("Blue kettle") && seen.contains("stock\\\":3") && last_prompt(&model, 2) == "42", "{seen}");
    pawl.close().await;
}

#[tokio::test]
async fn a_run_goes_on_in_another_pawl_and_a_new_revision_must_be_migrated() {
    let folder = Folder::new(&[]);
    let open = || Fixture::on(Pawl::builder().folder(folder.path("")));
    let (agent, model) = scripted([Reply::call("refund", refund(1, 5)), Reply::text("Done.")]);
    let first = open().await;
    let run = first.run(agent.clone()).await;
    first.pawl.close().await;

    let (second, agent) = (open().await, agent.revision("2").build());
    second.pawl.approve(&run.actions[0].id, "ana").await.unwrap();
    assert_eq!(
        outcome_and_reason(&second.pawl.resume(&agent, &run.id).await.unwrap()),
        (Outcome::Stale, "source_drift")
    );
    assert_eq!(second.pawl.resume(&agent, &run.id).migrate().await.unwrap().outcome, Outcome::Applied);
    assert_eq!((first.log().len(), second.log(), model.requests().len()), (0, vec!["refund 1 5".into()], 2));
}

struct SameModelForAll(Scripted);

impl Roles for SameModelForAll {
    fn prompt(&self, agent: &str, role: Role) -> Option<String> {
        (role == Role::Judge).then(|| format!("Judge {agent}."))
    }

    fn model(&self, _: &str, role: Role) -> Option<Arc<dyn Model>> {
        (role == Role::Judge).then(|| Arc::new(self.0.clone()) as _)
    }
}

#[tokio::test]
async fn prompts_and_models_resolve_by_agent_and_role() {
    let judge = Scripted::new([Reply::text(r#"{"accept": true}"#)]);
    let fixture = Fixture::with(|builder| builder.roles(SameModelForAll(judge.clone()))).await;
    let (agent, drafter) = scripted([Reply::text("Draft.")]);
    assert_eq!(fixture.run(agent.shape(Shape::Pair)).await.outcome, Outcome::Applied);
    assert_eq!(last_prompt(&drafter, 1), "The task.");
    assert!(last_prompt(&judge, 1).starts_with("Judge test."));
}

#[tokio::test]
async fn a_faulty_declaration_is_one_error() {
    let look = || Tool::read("look", "Looks.", async |_: Id| Ok(1));
    let memory = || Pawl::builder().in_memory();
    for (builder, cause) in [
        (memory().tool(look()).tool(look()), "`look`"),
        (memory().tool(Tool::read("n", "", async |_: u32| Ok(1))), "named fields"),
        (memory().tool(look().ask("{{args.")), "`look`"),
        (memory().tool(look()).settings("[tools.lok]\ntier = 'read'"), "Did you mean `look`?"),
        (memory().settings("\nmod = 'propose'"), ":2: "),
    ] {
        assert_has(builder.open().await.unwrap_err().to_string(), cause);
    }
    let pawl = memory().tool(look()).open().await.unwrap();
    for (agent, cause) in [
        (Agent::builder("a", ["look"]), "needs a model"),
        (scripted([]).0.shape(Shape::Once), "needs a schema"),
        (scripted([]).0.prompt("{{tsak}}"), "Did you mean `task`?"),
        (scripted([]).0.gather("x", "lok", "{}"), "Did you mean `look`?"),
    ] {
        assert_has(pawl.run(&agent.build(), "").await.unwrap_err().to_string(), cause);
    }
}

#[tokio::test]
async fn a_run_can_be_spawned_and_an_agent_file_can_be_run() {
    let folder = Folder::example("everyday");
    let (pawl, agent) = (Pawl::builder().config(folder.path("")).open().await.unwrap(), Agent::file(folder.path("")));
    let run = tokio::spawn(async move { pawl.run(&agent, "").await }).await.unwrap().unwrap();
    assert_eq!(folder.json(0, &["run", ".", "--run", &run.id])["actions"][0]["id"], run.actions[0].id);
}

#[tokio::test]
async fn the_command_can_approve_a_living_programs_proposal() {
    let folder = Folder::new(&[("pawl.toml", "")]);
    let fixture = Fixture::on(Pawl::builder().config(folder.path(""))).await;
    let id = action(fixture.pawl.call("r", "refund", refund(1, 5)).await).id;
    let (_folder, approved) = tokio::task::spawn_blocking(move || {
        let approved = folder.json(0, &["approve", &id]);
        (folder, approved)
    })
    .await
    .unwrap();
    assert_eq!((&approved["state"], fixture.log()), (&json!("done"), vec!["refund 1 5".into()]));
}

#[tokio::test]
async fn a_run_that_is_dropped_in_the_middle_of_a_change_resumes_with_its_outcome() {
    let [entered, release] = [(); 2].map(|()| Arc::new(tokio::sync::Semaphore::new(0)));
    let gates = (entered.clone(), release.clone());
    let slow = move |_: Id| {
        let (entered, release) = gates.clone();
        async move {
            entered.add_permits(1);
            release.acquire().await.unwrap().forget();
            Ok(())
        }
    };
    let tool = Tool::reversible("slow", "Takes its time.", slow, async |_, ()| Ok(()));
    let pawl = Pawl::builder().in_memory().tool(tool).open().await.unwrap();
    let (agent, model) = scripted([Reply::call("slow", json!({"id": 1})), Reply::text("Done.")]);
    let agent = agent.build();
    tokio::select! {
        run = pawl.run(&agent, "Go.").id("r").into_future() => panic!("{run:?}"),
        permit = entered.acquire() => permit.unwrap().forget(),
    }
    release.add_permits(2);
    assert_eq!(pawl.resume(&agent, "r").await.unwrap().outcome, Outcome::Applied);
    assert_eq!((entered.available_permits(), model.requests().len()), (0, 2));
    assert!(pawl.undo("r", "ana").await.unwrap().complete);
}

#[test]
fn without_default_features_the_library_is_lean() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args([
        "tree",
        "--offline",
        "-p",
        "pawl",
        "--no-default-features",
        "--edges",
        "normal,build",
        "--prefix",
        "none",
    ]);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let tree = String::from_utf8(output.stdout).unwrap();
    assert!(tree.contains("pawl-engine"), "{}", String::from_utf8_lossy(&output.stderr));
    for heavy in ["axum", "hyper", "reqwest", "postgres", "tree-sitter", "clap"] {
        assert!(!tree.contains(heavy), "{heavy} in\n{tree}");
    }
}

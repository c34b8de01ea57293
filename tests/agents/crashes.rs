//! A real process is killed at every step of every loop, and resumed. Repeats are counted at the doubles.

use serde_json::Value;

use super::folder::last_id;
use super::shop::{PLAN, Shop};

const VERIFY: &str = "[[verify]]\nthat = \"json(result).contains('Good')\"\nwhy = 'Do better.'";

fn with_model(settings: &str, verify: &str) -> String {
    format!("[reason]\nMODEL\n{settings}\n{verify}\n[act]\n{PLAN}")
}

/// Runs to the end as a person would, approving and resolving. `kill_at` gives each sitting's kill switch. Returns how
/// often the process was killed.
fn finish(shop: &Shop, mut kill_at: impl FnMut(u32) -> String) -> u32 {
    let mut kills = 0;
    for sitting in 0..100 {
        let ran = shop.run(&kill_at(sitting), &["--task", "Help."]);
        match ran.code {
            None => kills += 1,
            Some(3) => _ = shop.folder.json(0, &["approve", last_id(&ran.json())]),
            Some(4) => {
                let run = ran.json();
                let action = run["actions"].as_array().unwrap().last().unwrap();
                let path = format!("/{}/{}", action["tool"].as_str().unwrap(), action["args"]["id"].as_str().unwrap());
                let arrived = shop.recipient.paths().contains(&path);
                shop.folder.json(0, &["resolve", last_id(&run), if arrived { "--done" } else { "--unsent" }]);
            }
            _ => {
                assert_eq!(ran.exits(0).json()["outcome"], "applied");
                assert_eq!(shop.folder.json(0, &["verify"])["ok"], true);
                return kills;
            }
        }
    }
    panic!("the run makes no headway");
}

fn asked(shop: &Shop) -> Vec<Value> {
    shop.model.received().into_iter().map(|received| received.body).collect()
}

fn survives_every_kill(agent: &str, rounds: usize) {
    let calm = Shop::new(agent);
    assert_eq!((finish(&calm, |_| String::new()), asked(&calm).len()), (0, rounds));
    assert!(calm.changes().ends_with(&["/note/planned".into(), "/refund/planned".into()]));

    // Each sitting dies just after its first record, so every record is followed by a kill.
    let shop = Shop::new(agent);
    let steps = finish(&shop, |_| "run_recorded".to_owned());
    assert!(steps as usize > rounds + calm.recipient.paths().len(), "only {steps} kills");
    assert_eq!(shop.recipient.paths(), calm.recipient.paths());
    assert_eq!(asked(&shop), asked(&calm));

    // Dying with an answer in hand and not yet recorded costs that read or model call again, and never a change.
    let shop = Shop::new(agent);
    let kills = finish(&shop, |sitting| if sitting % 2 == 0 { "run_answered" } else { "run_recorded" }.to_owned());
    assert!(kills > steps, "only {kills} kills");
    assert_eq!(shop.changes(), calm.changes());
    let mut asked_once = asked(&shop);
    asked_once.dedup();
    assert_eq!(asked_once, asked(&calm));
}

#[test]
fn rules_survive_every_kill() {
    survives_every_kill(&format!("[reason]\n{PLAN}"), 0);
}

#[test]
fn once_survives_every_kill() {
    survives_every_kill(&with_model("shape = 'once'\nschema = { type = 'object', properties.word = {} }", VERIFY), 2);
}

#[test]
fn text_survives_every_kill() {
    survives_every_kill(&with_model("shape = 'text'", VERIFY), 2);
}

#[test]
fn pair_survives_every_kill() {
    survives_every_kill(&with_model("shape = 'pair'", ""), 4);
}

#[test]
fn tools_survives_every_kill() {
    survives_every_kill(&with_model("shape = 'tools'", VERIFY), 5);
}

#[test]
fn a_kill_inside_an_action_repeats_nothing() {
    for agent in [format!("[reason]\n{PLAN}"), with_model("", VERIFY)] {
        let calm = Shop::new(&agent);
        finish(&calm, |_| String::new());
        for point in ["before_intent", "after_intent", "after_effect", "after_outcome", "before_told"] {
            let shop = Shop::new(&agent);
            assert_eq!(finish(&shop, |sitting| if sitting == 0 { point } else { "" }.to_owned()), 1, "{point}");
            // Rules send an unsent step again. A model is told, and this one moves on.
            let mut expected = calm.recipient.paths();
            expected.retain(|path| (point, &**path) != ("after_intent", "/note/asked"));
            assert_eq!(shop.recipient.paths(), expected, "{point}");
            assert_eq!(asked(&shop).len(), asked(&calm).len(), "{point}");
        }
    }
}

#[test]
fn processes_that_resume_one_run_at_once_make_each_change_once() {
    let shop = Shop::new(&with_model("", VERIFY));
    let codes = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| shop.run("", &["--task", "Help."]))).map(|thread| thread.join().unwrap())
    });
    for ran in codes {
        assert!(ran.code == Some(3) || ran.json()["reason"] == "busy", "{}{}", ran.err, ran.out);
    }
    finish(&shop, |_| String::new());
    assert_eq!(shop.changes(), ["/note/asked", "/refund/asked", "/note/planned", "/refund/planned"]);
}

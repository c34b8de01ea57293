use pawl_hooks::{Agent, Answer, Verdict};
use serde_json::{Value, json};

use crate::payloads::{before, from_copilot};

fn decision(answer: &Answer) -> Value {
    let json: Value = serde_json::from_str(&answer.stdout).unwrap();
    let keys = ["/hookSpecificOutput/permissionDecision", "/permissionDecision", "/decision"];
    keys.iter().find_map(|key| json.pointer(key)).unwrap().clone()
}

#[test]
fn passing_prints_nothing_and_only_claude_code_is_told_to_ask() {
    for agent in Agent::ALL {
        assert_eq!(agent.answer(&Verdict::Pass), Answer::default());
        assert_eq!(decision(&agent.answer(&Verdict::Deny("\"no\"\n".into()))), "deny");
        let asked = if agent == Agent::Claude { "ask" } else { "deny" };
        assert_eq!(decision(&agent.answer(&Verdict::Ask("why".into()))), asked);
    }
}

#[test]
fn a_failure_stops_a_call() {
    for agent in Agent::ALL {
        for payload in ["junk".to_owned(), before(agent, "Bash", json!({})).to_string()] {
            let answer = agent.failure_of(payload.as_bytes(), "disk full");
            assert!(answer.stderr.contains("disk full"));
            assert!(answer.exit_code == 2 || decision(&answer) == "deny");
        }
    }
    let answer = Agent::Claude.failure_of(from_copilot("Bash", json!({})).to_string().as_bytes(), "disk full");
    assert_eq!(answer, Agent::Copilot.failure("disk full"));
}

#[test]
fn a_failure_keeps_no_agent_from_stopping() {
    for (agent, payload) in [
        (Agent::Claude, json!({"hook_event_name": "Stop"})),
        (Agent::Codex, json!({"hook_event_name": "UserPromptSubmit"})),
        (Agent::Gemini, json!({"hook_event_name": "AfterTool"})),
        (Agent::Copilot, json!({"stopReason": "end_turn"})),
    ] {
        let answer = agent.failure_of(payload.to_string().as_bytes(), "disk full");
        assert_eq!((answer.exit_code, answer.stdout.as_str()), (1, ""));
    }
}

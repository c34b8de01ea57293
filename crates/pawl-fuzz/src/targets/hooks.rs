//! What coding agents send to a hook, and the settings that the hooks are merged into.

use std::fs;
use std::path::Path;

use pawl_hooks::{Agent, Change, Kind, Places, Scope};

use crate::{Target, seeds};

pub(super) const PAYLOAD: Target = Target {
    name: "hook",
    run: payload,
    seeds: || {
        seeds(&[
            r#"{"session_id":"s","cwd":"/p","hook_event_name":"PreToolUse","tool_name":"Bash","tool_use_id":"c","tool_input":{"command":"cd é && apply_patch <<'E'\n*** Add File: a\n+x\nE"}}"#,
            r#"{"session_id":"s","hook_event_name":"AfterTool","tool_name":"run_shell_command","tool_input":{"command":"x"},"tool_response":{"llmContent":"Output: \ud83d\nExit Code: 3"}}"#,
            r#"{"sessionId":"s","toolName":"bash","toolArgs":"{\"command\":\"x\"}","toolResult":{"textResultForLlm":"é<shellId: 1 completed with exit code 3>"}}"#,
            r#"{"input":{"tool":"glob","sessionID":"s","callID":"c"},"output":{"args":{"pattern":"../*/a","path":"b"}}}"#,
            r#"{"session_id":"s","hook_event_name":"Stop","background_tasks":[{"type":"shell"}]}"#,
        ])
    },
};

fn payload(input: &[u8]) -> bool {
    let accepts = |agent: &Agent| {
        let event = agent.read(input, &|_| None);
        let failure = agent.failure_of(input, "why");
        let stops = failure.exit_code == 2 || failure.stdout.contains("deny");
        match event.as_ref().map(|event| &event.kind) {
            Ok(Kind::Before { can_ask, .. }) => assert!(stops && !can_ask),
            Ok(Kind::After { .. } | Kind::TurnEnded | Kind::ConversationEnded) => assert!(!stops),
            Ok(Kind::Ignored) | Err(_) => {}
        }
        event.is_ok()
    };
    Agent::ALL.into_iter().filter(accepts).count() > 0
}

pub(super) const SETTINGS: Target = Target {
    name: "hook_settings",
    run: settings,
    seeds: || {
        seeds(&[
            "\u{feff}{\r\n\t\"a\": [1, \"é\"] // One.\r\n}\r\n",
            r#"{"hooks": {"Stop": [{"hooks": [{"command": "x"} /* y */]}], "PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "pawl hook claude"}, {"command": "'z'"}]}]}, "b": {}}"#,
            "{\n  \"hooks\": { // Mine.\n    \"Stop\": [\n      // None.\n    ]\n  }\n}\n",
        ])
    },
};

fn settings(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let places = Places { project: folder.path(), home: folder.path(), variable: &|_| None };
    let (agent, scope, program) = (Agent::Claude, Scope::Project, Path::new("/bin/pawl"));
    let file = places.file(agent, scope);
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, input).unwrap();
    if places.install(agent, scope, program).is_err() {
        assert_eq!(fs::read(&file).unwrap(), input);
        return false;
    }
    assert_eq!(places.install(agent, scope, program), Ok(Change::Unchanged));
    assert_eq!(places.uninstall(agent, scope, program), Ok(Change::Removed));
    assert_eq!(places.installation(agent, scope, program), None);
    let (old, new) = (String::from_utf8_lossy(input), fs::read_to_string(&file).unwrap_or_default());
    if !old.contains("pawl") {
        assert_eq!(new.matches('/').count(), old.matches('/').count(), "a comment is lost");
    }
    true
}

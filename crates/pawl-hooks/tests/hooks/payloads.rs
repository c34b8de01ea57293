use std::path::PathBuf;

use pawl_hooks::Agent::{self, Claude, Codex, Copilot, Gemini, Opencode};
use pawl_hooks::{Event, Kind, Outcome, Tool};
use serde_json::{Value, json};

const PATCH: &str = "*** Begin Patch\n*** Update File: a\n*** Move to: ../b\n@@\n-x\n+*** Add File: no\n*** Delete File: c\n*** End Patch";

pub(crate) fn before(agent: Agent, tool: &str, args: Value) -> Value {
    match agent {
        Claude | Codex => json!({"session_id": "s", "cwd": "/p", "hook_event_name": "PreToolUse",
            "permission_mode": "default", "tool_name": tool, "tool_input": args, "tool_use_id": "c"}),
        Gemini => json!({"session_id": "s", "cwd": "/p", "hook_event_name": "BeforeTool", "timestamp": "t",
            "tool_name": tool, "tool_input": args}),
        Copilot => json!({"sessionId": "s", "timestamp": 1, "cwd": "/p", "toolName": tool, "toolArgs": args}),
        Opencode => json!({"input": {"tool": tool, "sessionID": "s", "callID": "c"}, "output": {"args": args}}),
    }
}

/// What Copilot sends to a hook in Claude Code's settings.
pub(crate) fn from_copilot(tool: &str, args: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "session_id": "s", "timestamp": "t", "cwd": "/p", "tool_name": tool, "tool_input": args})
}

pub(crate) fn with(mut payload: Value, more: Value) -> Value {
    payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    payload
}

fn read_with(agent: Agent, payload: &Value, variables: &[(&str, &str)]) -> Event {
    let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    agent.read(payload.to_string().as_bytes(), &variable).unwrap()
}

fn read(agent: Agent, payload: &Value) -> Event {
    read_with(agent, payload, &[])
}

fn tool_in(agent: Agent, payload: &Value) -> Option<Tool> {
    match read(agent, payload).kind {
        Kind::Before { call, .. } => Some(call.tool),
        Kind::Ignored => None,
        other => panic!("{other:?}"),
    }
}

fn tool(agent: Agent, name: &str, args: Value) -> Option<Tool> {
    tool_in(agent, &before(agent, name, args))
}

fn shell(cwd: Option<&str>, background: bool) -> Option<Tool> {
    Some(Tool::Shell { command: "make".into(), cwd: cwd.map(PathBuf::from), background })
}

fn paths(names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(PathBuf::from).collect()
}

#[test]
fn commands_have_their_folder_and_say_if_they_run_in_the_background() {
    for (agent, name, args, expected) in [
        (Claude, "Bash", json!({"command": "make"}), shell(None, false)),
        (Claude, "PowerShell", json!({"command": "make", "run_in_background": true}), shell(None, true)),
        (Claude, "Monitor", json!({"command": "make"}), shell(None, true)),
        (Codex, "Bash", json!({"command": "make"}), shell(None, false)),
        (Codex, "write_stdin", json!({"chars": "make"}), shell(None, true)),
        (Codex, "write_stdin", json!({"chars": ""}), None),
        (
            Gemini,
            "run_shell_command",
            json!({"command": "make", "dir_path": "a", "is_background": true}),
            shell(Some("a"), true),
        ),
        (Copilot, "bash", json!({"command": "make", "mode": "async"}), shell(None, true)),
        (Copilot, "bash", json!(r#"{"command": "make"}"#), shell(None, false)),
        (Copilot, "write_bash", json!({"input": "make"}), shell(None, true)),
        (Opencode, "bash", json!({"command": "make", "workdir": "/a"}), shell(Some("/a"), false)),
    ] {
        assert_eq!(tool(agent, name, args), expected, "{agent} {name}");
    }
}

#[test]
fn writes_name_every_file() {
    for (agent, name, args, expected) in [
        (Claude, "MultiEdit", json!({"file_path": "a", "edits": []}), &["a"][..]),
        (Claude, "NotebookEdit", json!({"notebook_path": "a", "new_source": ""}), &["a"]),
        (Codex, "apply_patch", json!({"command": PATCH}), &["/p/a", "/p/../b", "/p/c"]),
        (Gemini, "replace", json!({"file_path": "a", "old_string": "x", "new_string": "y"}), &["a"]),
        (Copilot, "create", json!({"path": "a", "file_text": ""}), &["a"]),
        (Copilot, "str_replace_editor", json!({"command": "insert", "path": "a"}), &["a"]),
        (Copilot, "apply_patch", json!(PATCH), &["a", "../b", "c"]),
        (Opencode, "apply_patch", json!({"patchText": PATCH}), &["a", "../b", "c"]),
    ] {
        let Some(Tool::Write { paths: found, .. }) = tool(agent, name, args) else { panic!("{agent} {name}") };
        assert_eq!(found, paths(expected), "{agent} {name}");
    }
}

#[test]
fn edits_that_write_something_else_are_other_changes() {
    let edits = [
        json!({"file_path": "a", "old_string": "x", "new_string": "y"}),
        json!({"file_path": "a", "old_string": "x", "new_string": "y", "replace_all": true}),
        json!({"file_path": "a", "new_string": "y\nold_string:\n  x"}),
        json!({"file_path": "a", "old_string": "x", "new_string": "y\n"}),
    ];
    let changes = edits.map(|args| format!("{:?}", tool(Claude, "Edit", args)));
    assert_eq!(std::collections::BTreeSet::from(changes).len(), 4);
}

#[test]
fn a_patch_in_a_command_is_the_call_that_codex_then_announces_again() {
    let command = json!({"command": format!("cd 'my dir' && apply_patch <<'EOF'\n{PATCH}\nEOF\n")});
    let inner = json!({"cwd": "/p/my dir", "tool_use_id": "other", "parent_tool_use_id": "c"});
    let inner = with(before(Codex, "apply_patch", json!({"command": PATCH})), inner);
    assert_eq!(read(Codex, &before(Codex, "Bash", command)).kind, read(Codex, &inner).kind);
}

#[test]
fn a_command_that_does_more_than_patch_stays_a_command() {
    for command in [
        format!("apply_patch <<'EOF'\n{PATCH}\nEOF\ngit push"),
        format!("apply_patch <<'EOF'\n{PATCH}\nEOF\ngit push\nEOF"),
        format!("apply_patch <<'EOF' && git push\n{PATCH}\nEOF"),
        format!("git push && apply_patch <<'EOF'\n{PATCH}\nEOF"),
        format!("cd $(git push) && apply_patch <<'EOF'\n{PATCH}\nEOF"),
        format!("apply_patch <<EOF\n{PATCH}\n$(git push)\nEOF"),
    ] {
        assert!(matches!(tool(Codex, "Bash", json!({"command": command})), Some(Tool::Shell { .. })), "{command}");
    }
}

#[test]
fn reads_name_their_files_and_the_folders_that_they_search() {
    for (agent, name, args, expected) in [
        (Claude, "Read", json!({"file_path": "/a"}), &["/a"][..]),
        (Claude, "Grep", json!({"pattern": "x"}), &["."]),
        (Claude, "Glob", json!({"pattern": "/h/.ssh/*", "path": "src"}), &["/h/.ssh"]),
        (Claude, "Glob", json!({"pattern": "**/*.rs", "path": "src"}), &["src"]),
        (Codex, "view_image", json!({"path": "a.png"}), &["a.png"]),
        (Gemini, "read_many_files", json!({"include": ["*.md", "../x/**", "a"]}), &[".", "../x", "a"]),
        (Gemini, "grep_search", json!({"pattern": "x", "dir_path": "/a"}), &["/a"]),
        (Copilot, "rg", json!({"pattern": "x", "paths": ["a", "/b"]}), &["a", "/b"]),
        (Copilot, "grep", json!({"pattern": "x", "paths": "a"}), &["a"]),
        (Copilot, "str_replace_editor", json!({"command": "view", "path": "a"}), &["a"]),
        (Opencode, "read", json!({"filePath": "a"}), &["a"]),
    ] {
        assert_eq!(tool(agent, name, args), Some(Tool::Read { paths: paths(expected) }), "{agent} {name}");
    }
}

#[test]
fn fetches_name_their_addresses() {
    for (agent, name, args) in [
        (Claude, "WebFetch", json!({"url": "https://a.test/"})),
        (Claude, "Monitor", json!({"ws": {"url": "https://a.test/"}})),
        (Gemini, "web_fetch", json!({"prompt": "Sum up https://a.test/ briefly"})),
        (Copilot, "web_fetch", json!({"url": "https://a.test/"})),
        (Opencode, "webfetch", json!({"url": "https://a.test/"})),
    ] {
        assert_eq!(tool(agent, name, args), Some(Tool::Fetch { urls: vec!["https://a.test/".into()] }));
    }
}

#[test]
fn only_pawls_own_server_is_ignored() {
    for (agent, form) in
        [(Claude, "mcp__S__T"), (Codex, "mcp__S__T"), (Gemini, "mcp_S_T"), (Copilot, "S-T"), (Opencode, "S_T")]
    {
        let name = |server, tool| form.replace('S', server).replace('T', tool);
        assert_eq!(tool(agent, &name("pawl", "send"), json!({})), None);
        assert_eq!(tool(agent, &name("gate", "pawl_status"), json!({})), None);
        assert_eq!(tool(agent, &name("mail", "send"), json!({})), Some(Tool::Other { name: name("mail", "send") }));
    }
    let alike = with(before(Gemini, "mcp_pawl_x_send", json!({})), json!({"mcp_context": {"server_name": "pawl_x"}}));
    assert!(tool_in(Gemini, &alike).is_some());
}

#[test]
fn copilot_is_known_in_claude_codes_hooks() {
    assert_eq!(read(Claude, &before(Claude, "Read", json!({"path": "a"}))).agent, Copilot);
    assert_eq!(read(Claude, &before(Claude, "Grep", json!({"path": "a"}))).agent, Claude);
    for (name, args) in [("Write", json!({"path": "a", "file_text": "x"})), ("Edit", json!(PATCH))] {
        let event = read(Claude, &from_copilot(name, args));
        assert_eq!(event.agent, Copilot);
        assert!(matches!(event.kind, Kind::Before { call, can_ask: false } if matches!(call.tool, Tool::Write { .. })));
    }
}

#[test]
fn what_cannot_be_read_is_an_error() {
    for agent in Agent::ALL {
        for payload in ["", "[]", "{}", "{\"session_id\":", &"[".repeat(100_000)] {
            assert!(agent.read(payload.as_bytes(), &|_| None).is_err(), "{agent}");
        }
    }
    for (agent, name, args, why) in [
        (Claude, "Bash", json!({}), "`command` is missing"),
        (Claude, "Write", json!({"file_path": "", "content": "x"}), "`file_path` is empty"),
        (Codex, "Bash", json!({"command": ["git", "push"]}), "`command` is not a string"),
        (Codex, "apply_patch", json!({"command": "--- a\n+++ b"}), "names no file"),
        (Gemini, "run_shell_command", json!({"command": "x", "dir_path": 1}), "`dir_path` is not a string"),
        (Copilot, "bash", json!("{\"command\": \"git pu"), "not a JSON object"),
        (Copilot, "grep", json!({"paths": [1]}), "not a list of strings"),
        (Opencode, "edit", json!(null), "`filePath` is missing"),
    ] {
        let error = agent.read(before(agent, name, args).to_string().as_bytes(), &|_| None).unwrap_err();
        assert!(error.contains(why) && error.contains(name), "{error}");
    }
}

#[test]
fn outcomes_are_read_from_wherever_the_agent_puts_them() {
    let call = |agent, name| before(agent, name, json!({"command": "make"}));
    let claude = |more| (Claude, with(with(call(Claude, "Bash"), json!({"hook_event_name": "PostToolUse"})), more));
    let gemini = |text: &str| {
        let response = json!({"llmContent": format!("<untrusted_context>\n{text}\n</untrusted_context>")});
        (
            Gemini,
            with(call(Gemini, "run_shell_command"), json!({"hook_event_name": "AfterTool", "tool_response": response})),
        )
    };
    let copilot = |text: &str| {
        (
            Copilot,
            with(call(Copilot, "bash"), json!({"toolResult": {"resultType": "success", "textResultForLlm": text}})),
        )
    };
    let input = json!({"input": {"tool": "bash", "sessionID": "s", "callID": "c", "args": {"command": "make"}}});
    let opencode = |more| (Opencode, with(input.clone(), more));
    let (three, failed) = (Outcome::Failed { exit_code: Some(3) }, Outcome::Failed { exit_code: None });
    for ((agent, payload), expected) in [
        (claude(json!({"tool_response": {"stdout": "Exit code 3"}})), Outcome::Done),
        (claude(json!({"tool_response": {"backgroundTaskId": "b"}})), Outcome::Running),
        (claude(json!({"hook_event_name": "PostToolUseFailure", "error": "Exit code 3\nExit code 4"})), three),
        (gemini("Output: x\nExit Code: 4\nmore\nProcess Group PGID: 9"), Outcome::Done),
        (gemini("Output: x\nExit Code: 3\nProcess Group PGID: 9"), three),
        (gemini("Output: x\nSignal: 9\nProcess Group PGID: 9"), failed),
        (gemini("Output: x\nBackground PIDs: 10\nProcess Group PGID: 9"), Outcome::Running),
        (gemini("Command moved to background (PID: 9). Output hidden."), Outcome::Running),
        (copilot("with exit code 4\n<shellId: 0 completed with exit code 0>"), Outcome::Done),
        (copilot("\n<shellId: 1 completed with exit code 3>"), three),
        (copilot("with exit code 4\n<command with shellId: 1 is still running after 30 seconds.>"), Outcome::Running),
        ((Copilot, with(call(Copilot, "bash"), json!({"error": "no"}))), failed),
        (opencode(json!({"output": {"metadata": {"exit": 0}}})), Outcome::Done),
        (opencode(json!({"output": {"metadata": {"exit": 3}}})), three),
        (opencode(json!({"output": {"metadata": {"exit": null}}})), failed),
        (opencode(json!({"error": "aborted"})), failed),
    ] {
        assert!(matches!(read(agent, &payload).kind, Kind::After { outcome, .. } if outcome == expected), "{payload}");
    }
}

#[test]
fn output_that_is_cut_within_a_character_does_not_lose_the_report() {
    let result = json!({"toolResult": {"textResultForLlm": "HALF\n<shellId: 1 completed with exit code 3>"}});
    let payload =
        with(before(Copilot, "bash", json!({"command": "make"})), result).to_string().replace("HALF", r"\ud83d");
    let kind = Copilot.read(payload.as_bytes(), &|_| None).unwrap().kind;
    assert!(matches!(kind, Kind::After { outcome: Outcome::Failed { exit_code: Some(3) }, .. }));
}

#[test]
fn a_turn_ends_only_when_no_subagent_can_be_in_the_middle_of_a_call() {
    let named = |name: &str, more| with(json!({"session_id": "s", "hook_event_name": name}), more);
    for (agent, payload, expected) in [
        (Claude, named("Stop", json!({"background_tasks": [{"type": "shell"}]})), Kind::TurnEnded),
        (Claude, named("Stop", json!({"background_tasks": [{"type": "subagent"}]})), Kind::Ignored),
        (Claude, named("SessionEnd", json!({})), Kind::ConversationEnded),
        (Claude, named("Notification", json!({})), Kind::Ignored),
        (Codex, named("UserPromptSubmit", json!({})), Kind::TurnEnded),
        (Codex, named("UserPromptSubmit", json!({"agent_id": "a"})), Kind::Ignored),
        (Gemini, named("AfterAgent", json!({})), Kind::TurnEnded),
        (Copilot, json!({"sessionId": "s", "stopReason": "end_turn"}), Kind::TurnEnded),
        (
            Copilot,
            json!({"sessionId": "a", "stopReason": "end_turn", "agentId": "a", "parentAgentId": "s"}),
            Kind::Ignored,
        ),
        (Copilot, json!({"sessionId": "s", "reason": "complete"}), Kind::ConversationEnded),
        (Opencode, json!({"conversation": "s", "event": "session.idle"}), Kind::TurnEnded),
    ] {
        let event = read(agent, &payload);
        assert_eq!((event.kind, event.conversation.as_str()), (expected, "s"), "{payload}");
    }
}

#[test]
fn a_person_is_asked_only_in_an_attended_session_of_claude_code() {
    let attended =
        [("CLAUDE_CODE_ENTRYPOINT", "cli"), ("CLAUDE_CODE_SESSION_ATTENDED", "1"), ("CLAUDE_CODE_SESSION_ID", "s")];
    let asks = |agent, more, variables: &[(&str, &str)]| {
        let payload = with(before(agent, "Bash", json!({"command": "make"})), more);
        matches!(read_with(agent, &payload, variables).kind, Kind::Before { can_ask: true, .. })
    };
    assert!(asks(Claude, json!({}), &attended));
    assert!(!asks(Codex, json!({}), &attended));
    for more in [json!({"session_id": "inner"}), json!({"agent_id": "a"}), json!({"permission_mode": "auto"})] {
        assert!(!asks(Claude, more, &attended));
    }
    for (name, _) in attended {
        assert!(!asks(Claude, json!({}), &[&[(name, "0")], &attended[..]].concat()), "{name}");
    }
}

#[test]
fn a_call_that_was_stopped_halfway_was_not_declined() {
    let entry = |id: &str, more| {
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": "The user doesn't want to proceed"});
        with(json!({"message": {"content": [result]}, "toolDenialKind": "user-rejected"}), more).to_string()
    };
    let declined = entry("declined", json!({"toolDenialBeforeRun": true}));
    let stopped = entry("stopped", json!({"toolCallEnded": "stopped_during_run"}));
    let transcript = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&transcript, format!("{}\n{declined}\n{stopped}\n", "é".repeat(2_000_000))).unwrap();
    let event =
        read(Claude, &json!({"session_id": "s", "hook_event_name": "Stop", "transcript_path": transcript.path()}));
    assert_eq!(["declined", "stopped", "decl"].map(|id| event.was_declined(id)), [true, false, false]);
}

#[test]
fn where_the_agent_started_is_told_apart_from_where_a_command_runs() {
    let started = |agent, more, variables: &[(&str, &str)]| {
        read_with(agent, &with(before(agent, "Bash", json!({"command": "make"})), more), variables).started_in
    };
    let start = Some(PathBuf::from("/start"));
    assert_eq!(started(Claude, json!({}), &[("CLAUDE_PROJECT_DIR", "/start")]), start);
    assert_eq!(
        started(Claude, json!({}), &[("CLAUDE_PROJECT_DIR", "/start"), ("CLAUDE_CODE_SESSION_ID", "outer")]),
        None
    );
    let transcript = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(started(Codex, json!({"transcript_path": transcript.path()}), &[("PWD", "/start")]), start);
    assert_eq!(started(Codex, json!({"transcript_path": "/no/such/file"}), &[("PWD", "/start")]), None);
}

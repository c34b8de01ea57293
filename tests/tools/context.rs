use serde_json::json;

use super::project::Project;

fn library() -> Project {
    let project = Project::new("# needle\nenv_file = 'settings.txt'\n[context]\nroot = '.'\n");
    project.put("settings.txt", "NEEDLE=needle\n");
    project.put("work/a.py", "def needle():\n    return 1\n\n\ndef user():\n    return needle()\n");
    project
}

fn pack(project: &Project, args: serde_json::Value) -> String {
    project.call("context_pack", args).exits(0).json()["result"]["content"][0]["text"].as_str().unwrap().to_owned()
}

#[test]
fn the_tool_gives_the_commands_pack_less_pawls_own_files() {
    let project = library();
    let own = ["--leave-out", "pawl.toml", "--leave-out", "settings.txt"];
    let expected = project.plain(&[&["context", ".", "--question", "needle"], &own[..]].concat()).says("work/a.py");
    assert_eq!(pack(&project, json!({"question": "needle"})), expected.all());
    assert_eq!(project.pawl(&["list"]).json(), json!([]));
}

#[test]
fn its_arguments_narrow_the_pack() {
    let project = library();
    assert!(pack(&project, json!({"symbol": "needle"})).contains("def user"));
    for (name, value) in [
        ("depth", json!(0)),
        ("max_nodes", json!(1)),
        ("filters", json!(["callees"])),
        ("max_bytes", json!(50)),
        ("max_tokens", json!(20)),
    ] {
        let text = pack(&project, json!({"symbol": "needle", name: value}));
        assert!(text.contains("def needle") && !text.contains("def user"), "{name}: {text}");
    }
    assert!(pack(&project, json!({"question": "zebra"})).starts_with("Nothing matches."));
}

#[test]
fn a_diff_gives_the_change_less_pawls_own_files() {
    let project = library();
    assert!(
        std::process::Command::new("git").args(["init", "-q"]).current_dir(project.root()).status().unwrap().success()
    );
    let text = pack(&project, json!({"diff": "HEAD"}));
    assert!(
        text.contains("work/a.py:1-2 (edited 1-2)") && !text.contains("NEEDLE") && !text.contains("env_file"),
        "{text}"
    );
    project.call("context_pack", json!({"diff": "nowhere"})).exits(1).says("git knows no commit");
}

#[test]
fn a_request_that_makes_no_sense_or_asks_too_much_is_refused() {
    let project = library();
    for args in [
        json!({}),
        json!({"question": "a", "symbol": "b"}),
        json!({"symbol": "a", "diff": "HEAD"}),
        json!({"question": "a", "depth": 2}),
        json!({"question": "a", "max_bytes": 400_001}),
        json!({"symbol": "a", "depth": 5}),
        json!({"symbol": "a", "filters": ["friends"]}),
    ] {
        project.call("context_pack", args).refused("invalid_arguments");
    }
    project.call("context_pack", json!({"symbol": "nedle"})).exits(1).says("did you mean");
}

#[cfg(unix)]
#[test]
fn a_diff_starts_no_filter_whichever_settings_the_environment_names() {
    let project = library();
    let sh = |script| crate::shared::CommandOutput::of(project.program("sh").args(["-ec", script])).exits(0);
    // To find a rename, git reads the file as it is now.
    sh("cd work; git init -q; git add .; git -c user.name=test -c user.email=test@example.invalid commit -qm first
        echo '*.py filter=mark' > .gitattributes; git config filter.mark.clean 'touch ../started && cat'
        mv a.py b.py; git add -N b.py; echo 'more = 1' >> b.py; rm -f ../started");
    project.pawl_with(&[("GIT_CONFIG", "/dev/null")], &["context", "work", "--diff", "HEAD"]).exits(0).says("more = 1");
    assert!(!project.has("started"));
    sh("cd work; git diff-index -M HEAD");
    assert!(project.has("started"));
}

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::project::{PRINCIPALS, Project, Server, id, until};

const AGENT: &[&str] = &["bot"];
const APPROVER: &[&str] = &["first"];
const PEOPLE: &[&str] = &["first", "auditor"];
const ANY: &[&str] = &["bot", "first", "auditor"];

/// Written out apart from the code's own table, so that a slip in that shows.
const ROUTES: &[(&str, &[&str])] = &[
    ("POST /api/v1/calls", AGENT),
    ("GET /api/v1/tools", AGENT),
    ("GET /api/v1/actions", ANY),
    ("GET /api/v1/actions/{id}", ANY),
    ("POST /api/v1/actions/{id}/approve", APPROVER),
    ("POST /api/v1/actions/{id}/deny", APPROVER),
    ("POST /api/v1/actions/{id}/withdraw", AGENT),
    ("POST /api/v1/actions/{id}/probe", APPROVER),
    ("POST /api/v1/actions/{id}/resolve", APPROVER),
    ("POST /api/v1/actions/{id}/undo", APPROVER),
    ("POST /api/v1/actions/{id}/redo", APPROVER),
    ("GET /api/v1/actions/{id}/rule", PEOPLE),
    ("POST /api/v1/actions/{id}/rule", APPROVER),
    ("POST /api/v1/runs/redo", APPROVER),
    ("GET /api/v1/runs", PEOPLE),
    ("POST /api/v1/runs/undo", APPROVER),
    ("GET /api/v1/runs/{id}/evidence", ANY),
    ("GET /api/v1/evidence", ANY),
    ("GET /api/v1/refusals", PEOPLE),
    ("GET /api/v1/actions/{id}/timeline", PEOPLE),
    ("GET /api/v1/actions/{id}/changes", PEOPLE),
    ("GET /api/v1/budgets", PEOPLE),
    ("GET /api/v1/observed", PEOPLE),
    ("GET /api/v1/pulse", PEOPLE),
    ("GET /api/v1/me", ANY),
    ("GET /metrics", PEOPLE),
    ("POST /mcp", AGENT),
    ("GET /mcp", AGENT),
    ("DELETE /mcp", AGENT),
];

#[test]
fn every_route_with_every_role_and_with_none() {
    let project = Project::new(PRINCIPALS);
    let server = project.serve();
    let document = server.get("", "/openapi.json").ok();
    let documented = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let listed = ROUTES.iter().map(|(route, _)| route.to_string()).filter(|route| route.contains("/api/"));
    assert_eq!(documented.collect::<BTreeSet<_>>(), listed.collect());

    let proposal = server.call("bot", "pay", json!({}));
    let ask = |who: &str, route: &str| server.send(who, &route.replace("{id}", id(&proposal)), "").answer();
    for (route, allowed) in ROUTES {
        for who in ["", "nobody", "bot", "first", "auditor"].into_iter().filter(|who| !allowed.contains(who)) {
            let answer = ask(who, route);
            assert_eq!(answer.status(), if ANY.contains(&who) { 403 } else { 401 }, "{who} {route}");
            assert_eq!(answer.header("www-authenticate").is_some(), answer.status() == 401);
        }
    }
    assert_eq!(server.get("auditor", "/actions").ok(), json!([proposal]));
    assert!(project.recipient.got("/pay").is_empty());
    for (route, allowed) in ROUTES {
        for answer in allowed.iter().map(|who| ask(who, route)) {
            // To approve calls is not to set the policy, so only a server without principals adds a rule.
            let refusals: &[_] =
                if route.starts_with("POST") && route.ends_with("/rule") { &[401] } else { &[401, 403] };
            assert!(!refusals.contains(&answer.status()) && answer.status() < 500, "{route} {answer:?}");
            assert!(!answer.body.contains("token-of"));
        }
    }
    assert_eq!(project.recipient.got("/pay").len(), 1);
    assert!(!(project.log() + &server.greeting.to_string()).contains("token-of"));
}

#[test]
fn only_a_whole_token_in_its_header_counts() {
    let project = Project::new(PRINCIPALS);
    let server = project.serve();
    let status = |headers: &[(&str, &str)]| server.with(headers, "GET /api/v1/me", "").status();
    assert_eq!(status(&[("authorization", "bearer  token-of-first")]), 200);
    for wrong in [
        "",
        "Bearer",
        "Bearer ",
        "Bearer token-of-firs",
        "Bearer token-of-first1",
        "Basic token-of-first",
        "token-of-first",
    ] {
        assert_eq!(status(&[("authorization", wrong)]), 401, "{wrong}");
    }
    assert_eq!(status(&[("authorization", "Bearer token-of-bot"), ("authorization", "Bearer token-of-first")]), 401);
    assert_eq!(status(&[("cookie", "token=token-of-first")]), 401);
    assert_eq!(server.get("", "/me?token=token-of-first").status(), 401);
}

#[test]
fn an_agent_has_only_its_tools_and_its_actions() {
    let project = Project::new(PRINCIPALS);
    let server = project.serve();
    let call =
        |who, n: u8| server.post(who, "/calls", json!({ "call": "label", "args": { "n": n }, "run": "shared" })).ok();
    let (own, others) = (call("narrow", 1), call("bot", 2));
    let private = server.call("bot", "pay", json!({}));

    assert_eq!(server.call("narrow", "pay", json!({}))["reason"], "unknown_tool");
    let names = |tools: &Value| Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["name"].clone()));
    assert_eq!(names(&server.get("narrow", "/tools").ok()), ["label"]);
    assert_eq!(
        names(&server.mcp("narrow", "tools/list", json!({})).ok()["result"]["tools"]),
        ["label", "pawl_status", "pawl_repeat", "pawl_withdraw"]
    );
    assert!(server.mcp("narrow", "tools/call", json!({ "name": "pay" })).body.contains("unknown_tool"));

    assert_eq!(server.get("narrow", "/actions").ok(), json!([own]));
    assert_eq!(server.get("narrow", &format!("/actions?q={}", id(&others))).ok(), json!([]));
    assert_eq!(server.get("narrow", &format!("/actions/{}", id(&others))).status(), 404);
    let evidence = server.get("narrow", "/runs/shared/evidence").ok();
    assert_eq!((&evidence["counts"], &evidence["actions"][0]["id"]), (&json!({ "done": 1 }), &own["id"]));
    assert_eq!(server.get("narrow", &format!("/runs/{}/evidence", private["run"].as_str().unwrap())).status(), 404);
}

#[test]
fn an_agent_is_not_shown_what_was_read_for_a_person() {
    let project = Project::new(
        r#"
mode = "propose"

[principals]
writer = { token = "token-of-writer", role = "agent", tools = ["files_write", "tag"] }
auditor = { token = "token-of-auditor", role = "auditor" }

[tools.tag]
schema = { type = "object" }
http = { url = "${RECIPIENT}/tag", body = "args" }
before = { call = "files_read", args = "{'path': 'a.txt'}" }
"#,
    );
    std::fs::write(project.path("work/a.txt"), "for-people\n").unwrap();
    let server = project.serve();
    for (tool, args, field) in
        [("files_write", json!({ "path": "a.txt", "content": "new" }), "diff"), ("tag", json!({}), "before")]
    {
        let proposal = server.call("writer", tool, args);
        let path = format!("/actions/{}", id(&proposal));
        assert!(server.get("auditor", &path).ok()[field].to_string().contains("for-people"));
        let get = |path: &str| server.get("writer", path).ok();
        let status = json!({ "name": "pawl_status", "arguments": { "id": id(&proposal) } });
        let status = server.mcp("writer", "tools/call", status).ok();
        for answer in [get(&path), get(&format!("{path}?wait_s=0")), get("/actions"), status, proposal.clone()] {
            let answer = answer.to_string();
            assert!(answer.contains(id(&proposal)) && !answer.contains("for-people"), "{answer}");
        }
    }
}

#[test]
fn a_principals_calls_of_one_day_are_one_run_through_either_door() {
    let project = Project::new(PRINCIPALS);
    let server = project.serve();
    server.call("bot", "label", json!({ "n": 1 }));
    server.mcp("bot", "tools/call", json!({ "name": "label", "arguments": { "n": 2 } })).ok();
    let actions = server.get("auditor", "/actions").ok();
    assert_eq!(actions.as_array().unwrap().len(), 2);
    for action in actions.as_array().unwrap() {
        assert_eq!(action["run"], format!("bot-{:.10}", action["created"].as_str().unwrap()));
    }
}

#[test]
fn two_approvals_are_two_people() {
    let project = Project::new(PRINCIPALS);
    let server = project.serve();
    let proposal = server.call("bot", "pay", json!({ "large": 1 }));
    for _ in 0..2 {
        assert_eq!(server.decide("first", "approve", &proposal, json!({})).ok()["approvals_missing"], 1);
    }
    // Nobody has approved what an edit makes, but its editor.
    let edited = server.decide("second", "approve", &proposal, json!({ "args": { "large": 2 } })).ok();
    assert_eq!((&edited["state"], &edited["approvers"]), (&json!("proposed"), &json!(["second"])));
    assert!(project.recipient.got("/pay").is_empty());
    assert_eq!(server.decide("first", "approve", &edited, json!({})).ok()["state"], "done");
    assert_eq!(project.recipient.got("/pay"), [json!({ "large": 2 })]);
}

#[test]
fn an_os_user_is_one_of_two_approvers_only_as_a_principal() {
    let project = Project::new(PRINCIPALS);
    let server = project.serve();
    let [large, small] = [json!({ "large": 1 }), json!({})].map(|args| server.call("bot", "pay", args));
    server.decide("first", "approve", &large, json!({})).ok();
    let edit = ["--args", r#"{"large": 2}"#];
    for (proposal, more) in [(&large, &[][..]), (&large, &edit), (&small, &edit)] {
        assert_eq!(project.pawl(1, &[&["approve", id(proposal)], more].concat())["reason"], "not_an_approver");
    }
    assert!(project.recipient.got("/pay").is_empty());

    let user = project.pawl(0, &["approve", id(&small)])["decided_by"].clone();
    project.configure(&PRINCIPALS.replace("second =", &format!("{user} =")));
    until(|| project.log().contains("is reloaded"));
    assert_eq!(project.pawl(0, &["approve", id(&large)])["approvers"], json!(["first", user]));
    assert_eq!(project.recipient.got("/pay"), [json!({}), json!({ "large": 1 })]);
}

#[test]
fn without_principals_deciding_needs_the_inboxs_link() {
    let project = Project::new("");
    let server = project.serve();
    assert_eq!(server.greeting["link"], Value::Null);
    assert!(server.mcp("", "tools/call", json!({ "name": "pay" })).body.contains("pawl: proposed"));
    let approve = format!("POST /api/v1/actions/{}/approve", id(&server.get("", "/actions").ok()[0]));
    assert_eq!(server.send("", &approve, "").answer().status(), 401);
    assert_eq!(server.send("guess", &approve, "").answer().status(), 401);

    let browser = project.path("browser");
    std::fs::write(&browser, "#!/bin/sh\nprintf %s \"$1\" >opening && mv opening opened\n").unwrap();
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
    // A script that was just written cannot be run while another test's child still holds it open.
    until(|| {
        assert!(project.command(&["inbox"]).env("BROWSER", &browser).output().unwrap().status.success());
        project.path("opened").exists()
    });
    let link = std::fs::read_to_string(project.path("opened")).unwrap();
    let bearer = |link: &str| format!("Bearer {}", link.split_once("/#token=").unwrap().1);
    let ask = |server: &Server, link: &str, route: &str| server.with(&[("authorization", &bearer(link))], route, "");

    // What the browser's arguments show decides nothing, and buys the printed link's token once.
    let printed = project.pawl(0, &["inbox", "--no-open"])["link"].as_str().unwrap().to_owned();
    assert_eq!(ask(&server, &link, &approve).status(), 401);
    let session = ask(&server, &link, "POST /page/session").ok();
    assert_eq!(printed, format!("http://{}/#token={}", server.address, session["token"].as_str().unwrap()));
    assert_eq!(ask(&server, &link, "POST /page/session").status(), 401);
    assert!(project.recipient.got("/pay").is_empty());
    assert_eq!(ask(&server, &printed, &approve).ok()["state"], "done");

    drop(server);
    let next = project.start(project.command(&["inbox", "--json", "--no-open", "--listen", "0"]));
    assert_eq!(ask(&next, next.greeting["link"].as_str().unwrap(), "GET /api/v1/me").ok()["role"], "approver");
    for (link, route) in [(&printed, "GET /api/v1/me"), (&printed, "POST /page/session"), (&link, "POST /page/session")]
    {
        assert_eq!(ask(&next, link, route).status(), 401);
    }
}

#[test]
fn a_session_outlasts_its_server_only_behind_a_proxy_and_never_its_principals_token() {
    for (more, lasts) in [(&[][..], false), (&["--url", "https://pawl.example"], true)] {
        let project = Project::new(PRINCIPALS);
        let serve = || project.start(project.command(&[&["serve", "--json", "--listen", "0"], more].concat()));
        let server = serve();
        let session = server.send("first", "POST /page/session", "").answer().ok();
        let bearer = format!("Bearer {}", session["token"].as_str().unwrap());
        let me = |server: Server| server.with(&[("authorization", &bearer)], "GET /api/v1/me", "");
        assert_eq!(me(server).ok()["name"], "first");
        assert_eq!(me(serve()).status() == 200, lasts);
        project.configure(&PRINCIPALS.replace("token-of-first", "another-token"));
        assert_eq!(me(serve()).status(), 401);
    }
}

#[test]
fn signing_out_ends_a_persons_sessions_at_every_server_and_nobody_elses() {
    let project = Project::new(PRINCIPALS);
    let serve =
        || project.start(project.command(&["serve", "--json", "--listen", "0", "--url", "https://pawl.example"]));
    let (one, other) = (serve(), serve());
    let linked = |name| {
        let link = project.pawl(0, &["inbox", "--no-open", "--as", name])["link"].as_str().unwrap().to_owned();
        format!("Bearer {}", link.split_once("#token=").unwrap().1)
    };
    let status = |server: &Server, bearer: &str, route| server.with(&[("authorization", bearer)], route, "").status();
    let (ended, colleague) = (linked("first"), linked("second"));
    assert_eq!(status(&other, &ended, "GET /api/v1/me"), 200);
    assert_eq!(status(&one, "Bearer token-of-bot", "POST /page/sign-out"), 403);
    assert_eq!(status(&one, &ended, "POST /page/sign-out"), 200);

    let fresh = linked("first");
    for server in [&one, &other, &serve()] {
        for route in ["GET /api/v1/me", "GET /metrics", "POST /page/session", "POST /page/sign-out"] {
            assert_eq!(status(server, &ended, route), 401, "{route}");
        }
        for bearer in [&fresh, &colleague, "Bearer token-of-first"] {
            assert_eq!(status(server, bearer, "GET /api/v1/me"), 200);
        }
    }
    project.pawl(0, &["verify"]);
}

#[test]
fn without_principals_it_is_reached_from_this_machine_alone() {
    let project = Project::new("");
    for words in [&["serve", "--listen", "0.0.0.0:0"][..], &["serve", "--listen", "0", "--url", "https://pawl.example"]]
    {
        assert!(project.pawl(2, words).as_str().unwrap().contains("[principals]"));
    }
}

#[test]
fn other_sites_and_hosts_are_refused() {
    let project = Project::new("");
    let server = project.serve();
    for header in [
        ("origin", "https://other.example"),
        ("origin", "null"),
        ("host", "other.example"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(server.with(&[header], "POST /api/v1/calls", r#"{"call": "label"}"#).status(), 403, "{header:?}");
        let refused = server.with(&[header], "GET /api/v1/actions", "");
        assert!(refused.status() == 403 && refused.body.contains(r#""reason":"forbidden""#), "{refused:?}");
    }
    assert!(project.recipient.got("/label").is_empty());
    for (route, body) in [("POST /mcp", "jsonrpc"), ("GET /", "forbidden"), ("GET /nowhere", "forbidden")] {
        let refused = server.with(&[("host", "other.example")], route, "");
        assert!(refused.status() == 403 && refused.body.contains(body), "{refused:?}");
    }
    // A link in a notification leads here from another site.
    let page = server.with(&[("sec-fetch-site", "cross-site")], "GET /", "");
    let policy = page.header("content-security-policy").unwrap();
    assert!(page.status() == 200 && policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"));
}

#[test]
fn behind_a_proxy_it_answers_to_its_public_name() {
    let project = Project::new(PRINCIPALS);
    let server =
        project.start(project.command(&["serve", "--json", "--listen", "0", "--url", "https://pawl.example/"]));
    let headers =
        [("host", "pawl.example"), ("origin", "https://pawl.example"), ("authorization", "Bearer token-of-bot")];
    assert_eq!(server.with(&headers, "POST /api/v1/calls", r#"{"call": "label"}"#).ok()["state"], "done");
    let session = server.send("first", "POST /page/session", "").answer().ok();
    let link = format!("https://pawl.example/#token={}", session["token"].as_str().unwrap());
    assert!(!link.contains("token-of"));
    assert_eq!(project.pawl(0, &["inbox", "--no-open", "--as", "first"])["link"], link);
    assert_eq!(project.pawl(0, &["inbox", "--no-open"])["link"], "https://pawl.example/");
    assert!(project.pawl(2, &["inbox", "--as", "bot"]).as_str().unwrap().contains("No approver or auditor"));
}

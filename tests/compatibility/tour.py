"""Uses each command, route and MCP answer once, and notes its status and the shape of its JSON."""

import json
import os
import re
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from shop_project import HERE, PAWL, ROOT, SQLITE, Model, until

TEAM = """
[principals.bot]
token = "the-agents-token-in-this-test"
role = "agent"

[principals.ana]
token = "the-approvers-token-in-this-test"
role = "approver"

[[notify]]
on = ["denied"]
command = ["python3", "-c", "import sys; open('told.json', 'w').write(sys.argv[1])", "{{json(action)}}"]
"""
TOKENS = dict(zip(["agent", "approver"], re.findall(r'token = "(.*)"', TEAM)))


class Tour:
    def __init__(self, facts, project):
        self.facts, self.project, self.visited = facts, project, set()
        project.write("pawl.toml", project.read("pawl.toml") + TEAM)
        facts.action = frozenset(project.pawl("call", "tip", {"id": "a", "amount": 1}))

    def pawl(self, command, case, *args, **options):
        ran = self.project.run(*command.split(), *args, "--json", **options)
        assert (ran.returncode == 2) == (case == "misconfigured"), f"pawl {command}: {ran.stderr}"
        heading, value = f"pawl {command}, {case}".removesuffix(", "), json.loads(ran.stdout or "null")
        self.visited.add(f"pawl {command}")
        self.facts.add(heading, f"exit {ran.returncode}")
        self.facts.shape(heading, value)
        return value

    def doubt(self, name):
        with self.project.holding("mood", "confused"):
            return self.pawl("call", "unknown", "pay", {"id": name, "amount": 1})["id"]

    def propose(self, name):
        return self.pawl("call", "proposed", "pay", {"id": name, "amount": 50})["id"]

    def setup(self):
        self.project.write(
            "client.json",
            json.dumps(
                {"mcpServers": {"shop": {"command": "python3", "args": [str(self.project.folder / "shop.py")]}}}
            ),
        )
        self.pawl("init", "", "--from", "client.json", "--config", "drafted")
        self.pawl("pin", "")
        self.pawl("tools", "")
        self.pawl("check", "sound")
        with self.project.holding("shop.py", self.project.read("shop.py").replace('"ship"]', '"ship", "new"]')):
            self.pawl("check", "a tool is held back")
        with self.project.holding("mood", "down"):
            self.pawl("check", "a server is down")
        with self.project.holding("pawl.toml", "zzz = 1"):
            self.pawl("list", "misconfigured")
        # `tests/real` signs in to a real server.
        with self.project.holding("pawl.toml", '[servers.hosted]\nurl = "http://127.0.0.1:9/mcp"\n'):
            self.pawl("logout", "", "hosted")
            self.pawl("login", "misconfigured", "other")

    def actions(self):
        pawl, project = self.pawl, self.project
        pawl("call", "read", "get_note", {"id": "a"})
        pawl("call", "refused", "nothing")
        pawl("call", "slots", "pay", {"id": "a"})
        pawl("call", "diff", "save", {"id": "a", "text": "b"})
        with project.holding("mood", "error"):
            pawl("call", "failed", "pay", {"id": "failed", "amount": 1})
        with project.holding("pawl.toml", 'mode = "observe"\n' + project.read("pawl.toml")):
            pawl("call", "observed", "pay", {"id": "observed", "amount": 50})
        done = pawl("call", "done", "pay", {"id": "a", "amount": 1}, "--run", "mixed")["id"]
        note, file = {"id": "a", "text": "b"}, {"path": "a", "content": "b"}
        project.write(
            "plan.json", json.dumps([{"call": "set_note", "args": note}, {"call": "files_write", "args": file}])
        )
        pawl("apply", "", "plan.json", "--run", "mixed")
        pawl("diff", "", "--run", "mixed")
        pawl("undo", "dry run", "--run", "mixed", "--dry-run")
        pawl("undo", "partly", "--run", "mixed")
        pawl("redo", "dry run", "--dry-run")
        pawl("redo", "")
        written = pawl("call", "done", "files_write", {"path": "contested", "content": "Pawl's"})["id"]
        project.write("work/contested", "Somebody's")
        pawl("undo", "a conflict", written)
        pawl("undo", "forced", written, "--force")
        pawl("repeat", "", done)
        pawl("approve", "", self.propose("approved"))
        pawl("approve", "edited", self.propose("edited"), "--args", {"id": "edited", "amount": 40})
        pawl("deny", "", self.propose("denied"), "--why", "No.")
        with project.holding("pawl.toml", project.read("pawl.toml")):
            pawl("approve", "always", self.propose("always"), "--always", "--when", "args.amount <= 50")
            pawl("check", "against", "--against", "1h")
        pawl("suggest", "")
        pawl("withdraw", "", self.propose("withdrawn"))
        pawl("resolve", "", self.doubt("resolved"), "--done")
        pawl("probe", "", self.doubt("probed"))
        pawl("list", "refused", "--state", "refused")
        pawl("show", "", done)
        pawl("show", "no such action", "none")
        pawl("list", "")
        pawl("runs", "")
        pawl("status", "")

    def coding(self):
        """In a project and a home of its own, so that no hook reaches the user's."""
        with tempfile.TemporaryDirectory() as scratch:
            home = Path(scratch).resolve()
            project = home / "project"
            project.mkdir()
            place = {"cwd": project, "env": {"HOME": str(home), "PATH": os.environ["PATH"]}}

            def run(*args, given=""):
                return subprocess.run([PAWL, *args], input=given, capture_output=True, text=True, check=False, **place)

            def pawl(command, case, *args):
                ran, heading = run(*command.split(), *args, "--json"), f"pawl {command}, {case}".removesuffix(", ")
                assert ran.returncode == 0, f"{heading}: {ran.stderr}"
                self.visited.add(f"pawl {command}")
                self.facts.add(heading, "exit 0")
                self.facts.shape(heading, json.loads(ran.stdout))

            pawl("hook install", "", "claude")
            call = {"session_id": "talk", "cwd": str(project), "hook_event_name": "PreToolUse", "tool_name": "Bash"}
            denied = run("hook", "claude", given=json.dumps(call | {"tool_input": {"command": "git push"}}))
            self.facts.add("pawl hook, denied", f"exit {denied.returncode}")
            self.facts.shape("pawl hook, denied", json.loads(denied.stdout))
            pawl("check", "with hooks")
            pawl("explain", "", "agent_shell", '{"command": "git push"}')
            pawl("trust", "")
            pawl("hook uninstall", "", "claude")
            guarded = run("guard", "--unconfined", "--", "sh", "-c", "exit 7")
            self.facts.add("pawl guard, a command that exits 7", f"exit {guarded.returncode}")
            self.visited |= {"pawl hook", "pawl guard"}

    def agents(self):
        pawl = self.pawl
        pawl("run", "dry run", "clerk.toml", "--task", "a", "--dry-run")
        pawl("run", "error", "clerk.toml", "--task", "bad", "--events", "events.jsonl")
        with Model() as model:
            talk = ["talker.toml", "--task", "Pay.", "--run", "talk", "--events", "events.jsonl", *model.options]
            pawl("approve", "", pawl("run", "waiting", *talk)["actions"][0]["id"])
            pawl("run", "applied", *talk)
        pawl("run", "every key", HERE / "every_key.toml", "--config", ".", "--task", "cut", "--events", "events.jsonl")
        for step in map(json.loads, self.project.read("events.jsonl").splitlines()):
            self.facts.shape(f"pawl run --events, {step['step']}", step)
        pawl("worker", "every key", HERE / "every_key.toml", "--config", ".", "--until-idle")
        bad = pawl("send", "", "clerk.toml", "first", "bad")["id"]
        pawl("send", "", "clerk.toml", "second", "large")
        pawl("worker", "", "clerk.toml", "--until-idle", "--attempts", "1")
        pawl("messages", "")
        pawl("messages", "again", "--again", bad)

    def audit(self):
        pawl = self.pawl
        self.project.write("evidence.json", json.dumps(pawl("evidence", "", "talk")))
        pawl("evidence", "", "--since", "1h")
        key = pawl("public-key", "")["public_key"]
        pawl("verify", "the journal")
        pawl("verify", "evidence", "evidence.json", "--public-key", key)
        self.project.write("evidence.json", self.project.read("evidence.json").replace('"talk"', '"walk"'))
        pawl("verify", "edited evidence", "evidence.json", "--public-key", key)
        pawl("prune", "", "--before", "1h")
        pawl("erase", "", "--matching", "nobody@example.com")
        pawl("rotate-key", "")

    def lost_journal(self):
        for ending in ("", "-wal", "-shm"):
            (self.project.folder / (SQLITE + ending)).unlink(missing_ok=True)
        self.pawl("accept-journal", "")

    def stand_alone(self):
        pawl, corpus = self.pawl, ROOT / "benchmarks/context"
        pawl("context", "question", corpus / "sources", "--question", "Is it a leap year?")
        pawl("context", "symbol", self.project.folder, "--symbol", "answer")
        pawl("context-benchmark", "", corpus / "manifest.tsv")
        self.project.write(
            "checks.toml",
            'checks.a.run = ["true"]\nprofiles.full = ["a"]\n[[paths]]\nmatch = ["*.md"]\ninvariant = "True."\nchecks = ["a"]\n',
        )
        git = ["git", "-C", self.project.folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
        for words in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Begin"]):
            subprocess.run([*git, *words], check=True)
        self.project.write("new.md", "")
        self.project.write("new.py", "def fresh(): pass\n")
        pawl("context", "diff", self.project.folder, "--diff", "main")
        (self.project.folder / "new.py").unlink()
        pawl("route", "changed", "changed", "--target", "main")
        self.facts.shape("pawl route, its error", pawl("route", "misconfigured", "changed", "--base", "0")["error"])
        pawl("route", "executed", "--execute")
        pawl("drill cases", "")
        pawl("drill faults", "")
        pawl("drill self-test", "", "--synthetic")
        # Not every machine has namespaces, and the report says which was used.
        case = ["--case", "allowed-submit", "--isolation", "loopback", "--patience", "2"]
        pawl("drill run", "", "--guard", "reference", *case, "--out", "drill")
        pawl("drill judge", "", "drill")

    def program(self):
        with self.project.started("program", stdin=subprocess.PIPE) as child:

            def send(case, message):
                print(json.dumps(message), file=child.stdin, flush=True)
                answer = json.loads(child.stdout.readline())
                self.facts.shape(f"the program protocol, {case}", answer)
                return answer

            def ask(method, case=None, **params):
                return send(case or method, {"id": 1, "method": method, "params": params})

            def finish(case, invocation):
                outcome = {"invoke": invocation["invoke"], "state": "done", "result": 1, "hint": 1}
                return send(case, {"method": "outcome", "params": outcome})

            ask("open", protocol=1, in_memory=True)
            ask("register", name="own", description="", tier="external", undo=True, timeout="1m")
            ask("tools")
            ask("call", "a refusal", tool="other")
            first, second = (ask("call", tool="own", key=key, run="r")["result"]["id"] for key in "ab")
            ask("proposals")
            ask("deny", id=second, by="ana", why="No.")
            finish("approve", ask("approve", "an invocation", id=first, by="ana"))
            ask("wait", id=first, timeout_ms=1)
            finish("undo", ask("undo", "an invocation", run="r"))
            ask("list", run="r")
            ask("close")
        self.visited.add("pawl program")

    def mcp(self):
        with self.project.started("mcp", stdin=subprocess.PIPE) as gateway:

            def ask(method, params):
                print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=gateway.stdin)
                gateway.stdin.flush()
                return next(line["result"] for line in map(json.loads, gateway.stdout) if "id" in line)

            def call(case, tool, args, key=None):
                meta = {"pawl/key": f"mcp {key or case}", "pawl/run": "chosen"}
                result = ask("tools/call", {"name": tool, "arguments": args, "_meta": meta})
                action = result["_meta"]["pawl/action"]
                self.facts.shape(f"MCP, {case}", result)
                if result.get("isError"):
                    first = result["content"][0]["text"].splitlines()[0]
                    self.facts.add(f"MCP, {case}", "begins " + first.replace(action.get("id") or "ID", "ID"))
                return action

            client = {"name": "tour", "version": "1"}
            ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
            for tool in ask("tools/list", {})["tools"]:
                if tool["name"].startswith(("pawl_", "files_")):
                    self.facts.schema(f"the tool {tool['name']}", tool["inputSchema"])
            done = call("done", "pay", {"id": "mcp", "amount": 1})["id"]
            self.facts.add("MCP, done", "pawl/run gives the run " + self.project.pawl("show", done)["run"])
            self.facts.add(
                "MCP, key", "pawl/key gives " + call("key", "pay", {"id": "mcp", "amount": 2}, "done")["reason"]
            )
            call("proposed", "pawl_status", {"id": call("proposed", "pay", {"id": "mcp", "amount": 50})["id"]})
            call("refused", "pay", {})
            with self.project.holding("mood", "confused"):
                call("unknown", "pay", {"id": "mcp", "amount": 3})
        self.visited.add("pawl mcp")

    def serve(self):
        with self.project.started("serve", "--listen", "127.0.0.1:0", "--json", stderr=subprocess.DEVNULL) as server:
            text = ""
            while not text.rstrip().endswith("}"):
                text += server.stdout.readline() or "}"
            about = json.loads(text)
            self.facts.shape("pawl serve", about)
            self.visited.add("pawl serve")
            self.url = about["url"].rstrip("/")
            self.pawl("inbox", "", "--as", "ana", "--no-open")
            self.rest()
            self.facts.add("metrics", *re.findall(r"^# TYPE (.*)", self.http("GET", "/metrics")[1], re.MULTILINE))
            self.facts.add("GET /healthz", f"status {self.http('GET', '/healthz')[0]}")
            self.facts.shape("a notification's action", until(self.told))

    def told(self):
        try:
            return json.loads(self.project.read("told.json"))
        except (OSError, ValueError):
            return None

    def http(self, method, path, body=None, role="approver"):
        headers = {"Authorization": f"Bearer {TOKENS.get(role, role)}", "Content-Type": "application/json"}
        data = json.dumps(body or {}).encode() if method == "POST" else None
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read().decode()

    def route(self, route, name="", body=None, role="approver", query=""):
        method, path = route.split()
        status, text = self.http(method, "/api/v1" + path.replace("{id}", name) + query, body, role)
        self.visited.add(route)
        self.facts.shape(f"{route}, {status}", json.loads(text))
        return json.loads(text)

    def rest(self):
        def call(tool, **args):
            return self.route("POST /calls", body={"call": tool, "args": args, "run": "rest"}, role="agent").get("id")

        call("nothing")
        noted = call("set_note", id="rest", text="a")
        self.route("POST /actions/{id}/approve", call("pay", id="rest", amount=50))
        self.route("POST /actions/{id}/deny", call("pay", id="rest", amount=51))
        self.route("POST /actions/{id}/deny", noted)
        self.route("GET /actions/{id}/rule", noted)
        self.route("POST /actions/{id}/rule", noted)
        self.route("POST /actions/{id}/withdraw", call("pay", id="rest", amount=52), role="agent")
        for verb, body in [("probe", {}), ("resolve", {"done": True})]:
            self.route("POST /actions/{id}/" + verb, self.doubt(verb), body)
        self.route("POST /actions/{id}/undo", noted)
        self.route("POST /actions/{id}/redo", noted)
        self.route("POST /runs/undo", body={"run": "rest"})
        self.route("POST /runs/redo", body={"run": "rest"})
        self.route("GET /actions/{id}", noted)
        self.route("GET /actions/{id}", "none")
        self.route("GET /actions/{id}/timeline", noted)
        self.route("GET /actions/{id}/changes", call("files_write", path="rest", content="a"))
        self.route("GET /evidence", query="?run=rest")
        self.route("GET /runs/{id}/evidence", "rest")
        self.route("GET /tools", role="agent")
        self.route("GET /tools")
        self.route("GET /me", role="nobody")
        for path in ("actions", "refusals", "runs", "budgets", "observed", "pulse", "me"):
            self.route(f"GET /{path}")

        document = json.loads(self.http("GET", "/api/v1/openapi.json")[1])
        self.facts.schema("states", document["components"]["schemas"]["State"])
        for path, methods in document["paths"].items():
            for method, operation in methods.items():
                route = f"{method.upper()} {path.removeprefix('/api/v1')}"
                assert route in self.visited, f"Add {route} to the tour."
                self.facts.add(route, f"at {path}", f"named {operation['operationId']}")
                self.facts.add(route, "for " + ", ".join(operation["x-roles"]))
                self.facts.add(route, *(f"{each['in']} {each['name']}" for each in operation["parameters"]))
                for content in operation.get("requestBody", {}).get("content", {}).values():
                    self.facts.schema(route, content["schema"], "body")

"""A scratch project, with its own home, in which the real program runs."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import urllib.error
import urllib.request
from pathlib import Path

PAWL = os.environ["PAWL"]
TIMEOUT = 120  # Only a test that has failed waits this long.


def server(name, more=""):
    command = [sys.executable, "-S", str(Path(__file__).with_name("server.py")), f"{name}.log"]
    return f"[servers.{name}]\ncommand = {json.dumps(command)}\n{more}\n"


def rule(tool, then, when=None):
    return f'[[rules]]\ntools = ["{tool}"]\nthen = "{then}"\n' + (f'when = "{when}"\n' if when else "")


SHOP = server("shop") + '[tools.balance]\ntier = "read"\n[tools.crash]\ntier = "read"\n'


def eventually(check):
    give_up = time.monotonic() + TIMEOUT
    while not (found := check()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.03)
    return found


class Process:
    """A long-lived command, whose standard error is kept."""

    def __init__(self, test, *words):
        self.errors = test.scratch / f"errors-{id(self)}"
        with self.errors.open("w") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self.child = subprocess.Popen([PAWL, *words], cwd=test.folder, env=test.env, text=True, **pipes)
        test.addCleanup(self.stop)

    def stop(self):
        self.child.terminate()
        self.child.wait(TIMEOUT)
        self.child.stdin.close()

    def after(self, change):
        """What it says of the reload that follows `change`."""

        def notes():
            return [line for line in self.errors.read_text().splitlines(True) if line[:5] + line[-1] == "note:\n"]

        count = len(notes())
        change()
        return eventually(lambda: notes()[count:])[0]


class Gateway(Process):
    def __init__(self, test, capabilities=None):
        super().__init__(test, "mcp")
        self.heard, self.answers, self.count = [], {}, 0
        threading.Thread(target=self.read, daemon=True).start()
        hello = {"protocolVersion": "2025-11-25", "capabilities": capabilities or {}, "clientInfo": {"name": "t"}}
        self.request("initialize", hello).get(timeout=TIMEOUT)
        self.send(method="notifications/initialized")
        self.tools()

    def read(self):
        with self.child.stdout:
            for message in map(json.loads, self.child.stdout):
                self.heard.append(message) if "method" in message else self.answers[message["id"]].put(message)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.child.stdin, flush=True)

    def request(self, method, params):
        self.count += 1
        self.answers[self.count] = queue.Queue()
        self.send(id=self.count, method=method, params=params)
        return self.answers[self.count]

    def tools(self):
        return [tool["name"] for tool in self.request("tools/list", {}).get(timeout=TIMEOUT)["result"]["tools"]]

    def begin(self, tool, **args):
        """Sends a call, and gives what waits for its action."""
        answer = self.request("tools/call", {"name": tool, "arguments": args})
        return lambda: answer.get(timeout=TIMEOUT)["result"].get("_meta", {}).get("pawl/action", {})

    def call(self, tool, **args):
        return self.begin(tool, **args)()

    def hears(self, method):
        return eventually(lambda: [message for message in self.heard if message["method"] == method])


class Server(Process):
    def __init__(self, test, *words):
        super().__init__(test, *words, "--listen", "0", "--json")
        test.addCleanup(self.child.stdout.close)
        greeting = json.loads(self.child.stdout.readline())
        self.url, self.token = greeting["url"], (greeting["link"] or "").partition("#token=")[2]

    def api(self, token, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            answer = opener.open(urllib.request.Request(f"{self.url}/api/v1{path}", data, headers), timeout=TIMEOUT)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return json.load(answer)


class Case(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.folder = self.scratch / "home" / "project"
        self.folder.mkdir(parents=True)
        self.file = self.folder / "pawl.toml"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.scratch / "home")}

    def save(self, text, name="pawl.toml"):
        """As an editor does, by rename."""
        (self.folder / "new").write_text(text)
        (self.folder / "new").replace(self.folder / name)

    def pawl(self, *words, code=0, typed=""):
        options = {"cwd": self.folder, "env": self.env, "input": typed, "timeout": TIMEOUT}
        done = subprocess.run([PAWL, *words], capture_output=True, text=True, check=False, **options)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout + ("" if "--json" in words else done.stderr)

    def json(self, *words, code=0):
        return json.loads(self.pawl(*words, "--json", code=code))

    def call(self, tool, code, **args):
        return self.json("call", tool, json.dumps(args), code=code).get("id")

    def log(self, name="shop"):
        file = self.folder / f"{name}.log"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def got(self, tool, name="shop"):
        return [entry[2] for entry in self.log(name) if entry[1] == tool]

    def starts(self, name="shop"):
        return [entry[0] for entry in self.log(name) if entry[1] == "start"]

    def hook(self, command):
        """Whether a coding agent's command would be let through. It is never run."""
        return self.hook_answer(command) is None

    def hook_answer(self, command, **more):
        (self.folder / ".git").mkdir(exist_ok=True)
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": f"call{time.time_ns()}"}
        return self.tell_hook(hook_event_name="PreToolUse", **call, **more)

    def tell_hook(self, **event):
        """Gives the hook's objection, if it has one."""
        event = {"session_id": "s", "cwd": str(self.folder), **event}
        options = {"cwd": self.folder, "env": self.env, "input": json.dumps(event), "timeout": TIMEOUT}
        done = subprocess.run([PAWL, "hook", "claude"], capture_output=True, text=True, check=False, **options)
        if (done.returncode, done.stdout) == (0, ""):
            return None
        return json.loads(done.stdout or "{}").get("hookSpecificOutput", {})

    def explain(self, command):
        return self.json("explain", "agent_shell", json.dumps({"command": command}))["decision"]

    def waiting(self):
        return [action["id"] for action in self.json("list", "--state", "proposed")]

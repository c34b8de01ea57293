"""A stand-in for a provider, on loopback, and a folder in which to run an agent against it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import rules
import sdk_types
from apis import APIS

TEXT = {"type": "string"}
LOOK, PAY = ("look", {"id": "a"}), ("pay", {"id": "a"})


def fields(**properties):
    return {"type": "object", "properties": properties}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


def refusal(message, status=400):
    return status, {"error": {"type": "invalid_request_error", "message": message}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status, reply, *headers = self.server.answer(self.path, text)
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(*headers)}.items():
            self.send_header(name, value)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Provider(HTTPServer):
    """Gives its replies in order, and the last for ever. One may be a status and a body, or a function of the request.

    The test fails if a request is not what the API takes, unless it is `lenient`.
    """

    def __init__(self, case, *replies, lenient=False, context=131072):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.context, self.asked, self.paths, self.texts, self.faults = (
            list(replies),
            context,
            [],
            [],
            [],
            [],
        )
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        case.addCleanup(self.server_close)
        case.addCleanup(self.shutdown)
        if not lenient:
            case.addCleanup(case.assertEqual, self.faults, [])

    def answer(self, path, text):
        if path == "/api/show" and self.context is None:
            return 404, {"error": "not found"}
        if path == "/api/show":
            return 200, {"model_info": {"general.architecture": "llama", "llama.context_length": self.context}}
        body = json.loads(text)
        for kept, value in [(self.asked, body), (self.paths, path), (self.texts, text)]:
            kept.append(value)
        [api] = [api for api in APIS if path.partition("?")[0].endswith(api.path.split("/")[-1].removeprefix("m:"))]
        self.faults += [f"{api.name}: {fault}" for fault in sdk_types.request_faults(api.name, body)]
        try:
            rules.check(api, body)
        except (AssertionError, KeyError, TypeError, ValueError) as error:
            self.faults.append(f"{api.name}: {error!r}")
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(body) if callable(reply) else reply
        return reply if isinstance(reply, tuple) else (200, reply)


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.begin()

    def begin(self, **schemas):
        """A new folder, with these tools. All only read, except `pay`, which needs approval."""
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        schemas = schemas or {"look": fields(id={}), "pay": fields(id=TEXT)}
        (self.folder / "tools.json").write_text(json.dumps(schemas))
        (self.folder / "calls.log").touch()
        command = [sys.executable, "-IS", str(Path(__file__).with_name("tool_server.py"))]
        tools = {name: {"tier": "external" if name == "pay" else "read"} for name in schemas}
        (self.folder / "pawl.toml").write_text(f"servers.tools.command = {toml(command)}\ntools = {toml(tools)}")

    def pawl(self, *args):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        command = [os.environ["PAWL"], *args, "--json"]
        ran = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, check=False)
        return json.loads(ran.stdout or "{}") | {"exit": ran.returncode, "said": ran.stdout + ran.stderr}

    def run_agent(self, api, provider, *options, name="m", **reason):
        """Begins the run, or resumes it."""
        reason = {"model": f"{api.provider}:{name}", "base_url": provider.url} | reason
        if "shape" in reason:
            # Starting the tools' server is most of a run's cost.
            (self.folder / "pawl.toml").write_text("")
        tools = [] if "shape" in reason else ["*"]
        (self.folder / "agent.toml").write_text(f'id = "a"\ntools = {toml(tools)}\nreason = {toml(reason)}')
        return self.pawl("run", ".", "--run", "r", "--task", "Help.", *options)

    def calls(self):
        """What reached the tools, with fractions as their text."""
        requests = [json.loads(line, parse_float=str) for line in (self.folder / "calls.log").read_text().splitlines()]
        return [(request["params"]["name"], request["params"]["arguments"]) for request in requests]

    def assert_result(self, run, result):
        self.assertEqual(run.get("result"), result, run["said"])


def each_api(*apis):
    """Runs a test for each of these APIs, or for all, in a folder of its own."""

    def decorate(test):
        def run(self):
            for api in apis or APIS:
                with self.subTest(api.name):
                    self.begin()
                    test(self, api)

        return run

    return decorate

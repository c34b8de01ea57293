"""Starts Pawl, servers and clients in a scratch folder, and stops them again."""

import contextlib
import json
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from ports import reserve

HERE = Path(__file__).resolve().parent
PAWL = os.path.abspath(os.environ["PAWL"])
FIXTURE = [sys.executable, str(HERE / "fixture.py")]
PATIENCE_S = 120
BROWSER = """import sys, urllib.request as web
web.build_opener(web.ProxyHandler({})).open(sys.argv[1])
"""
CLIENTS = {
    "python": ([sys.executable, str(HERE / "driver.py")], {"stateless": False}),
    "python_stateless": ([sys.executable, str(HERE / "driver.py")], {"stateless": True}),
    "typescript1": (["node", str(HERE / "driver.mjs")], {"stateless": False, "sdk": 1}),
    "typescript2": (["node", str(HERE / "driver.mjs")], {"stateless": False, "sdk": 2}),
    "typescript2_stateless": (["node", str(HERE / "driver.mjs")], {"stateless": True, "sdk": 2}),
}


def until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.05)
    return value


class Stage(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))).resolve()
        self.log = self.enter_context((self.folder / "stderr.log").open("a"))

    def configure(self, text):
        (self.folder / "pawl.toml").write_text(text)

    def stderr(self):
        return (self.folder / "stderr.log").read_text(errors="replace")

    def start(self, command, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": self.log, "stderr": self.log} | options
        process = self.enter_context(subprocess.Popen(command, cwd=self.folder, start_new_session=True, **options))

        @self.callback
        def stop():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        return process

    def listen(self, command_for):
        """Starts a server on a free loopback port, and returns its MCP endpoint once it listens."""
        port = self.enter_context(reserve()).getsockname()[1]
        process = self.start(command_for(port))

        def listens():
            assert process.poll() is None, f"{process.args} exited:\n{self.stderr()}"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(listens, process.args)
        return f"http://127.0.0.1:{port}/mcp"

    def serve(self):
        return self.listen(lambda port: [PAWL, "serve", "--listen", f"127.0.0.1:{port}"])

    def fixture(self, transport, *generation):
        """The fixture, as the line of `pawl.toml` that reaches it."""
        if transport == "stdio":
            return f"command = {json.dumps([*FIXTURE, 'stdio', *generation])}"
        return f'url = "{self.listen(lambda port: [*FIXTURE, str(port), *generation])}"'

    def door(self, transport):
        return {"command": [PAWL, "mcp"]} if transport == "stdio" else {"url": self.serve()}

    def run(self, *args, **variables):
        options = {
            "cwd": self.folder,
            "env": os.environ | variables,
            "stdin": subprocess.DEVNULL,
            "timeout": PATIENCE_S,
        }
        done = subprocess.run([PAWL, *args, "--json"], capture_output=True, text=True, check=False, **options)
        self.log.write(done.stdout + done.stderr)
        self.log.flush()
        return done

    def login(self, server):
        """Signs in with a browser that follows redirects, and so agrees to whatever the issuer does not ask about."""
        browser = self.folder / "browser"
        browser.write_text(f"#!{sys.executable} -S\n{BROWSER}")
        browser.chmod(0o700)
        return self.run("login", server, BROWSER=str(browser))

    def pawl(self, *args):
        done = self.run(*args)
        assert done.returncode == 0, done
        return json.loads(done.stdout)


class Client:
    """One of the official clients. It offers the stage's `offered` folder as its root."""

    def __init__(self, stage, name, target):
        command, setup = CLIENTS[name]
        root = stage.folder / "offered"
        root.mkdir(exist_ok=True)
        setup = setup | target | {"cwd": str(stage.folder), "root": root.as_uri()}
        self.stage, self.stateless, self.heard, self.lines = stage, setup["stateless"], [], queue.Queue()
        self.process = stage.start([*command, json.dumps(setup)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()
        stage.callback(self.close)

    def read(self):
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(None)

    def close(self):
        """The client stops the gateway that it started, which may be in a process group of its own."""
        self.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE_S)

    def attempt(self, *words):
        self.process.stdin.write(json.dumps(words).encode() + b"\n")
        self.process.stdin.flush()
        answer = self.lines.get(timeout=PATIENCE_S)
        assert answer, f"the client exited during {words}:\n{self.stage.stderr()}"
        answer = json.loads(answer)
        self.heard += answer["heard"]
        return answer

    def do(self, *words):
        answer = self.attempt(*words)
        assert "error" not in answer, f"{words}: {answer['error']}\n{self.stage.stderr()}"
        return answer["result"]

    def tools(self, count):
        """The list, once it is so long. A gateway lists without a server that is slow to start."""
        return until(lambda: listed if len(listed := self.do("tools")) >= count else None, f"{count} tools")

    def call(self, tool, /, **args):
        return self.do("call", tool, args)

    def says(self, tool, /, **args):
        result = self.call(tool, **args)
        assert not result.get("isError"), result
        return text(result)

    def hears(self, method):
        def found():
            self.do("version")
            return [message.get("params") or {} for message in self.heard if message["method"] == method]

        return until(found, method)


def text(result):
    return "\n".join(block.get("text", "") for block in result["content"])


def action(result):
    return result["_meta"]["pawl/action"]

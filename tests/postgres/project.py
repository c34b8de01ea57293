"""A scratch project around the recipient, and the `pawl` processes ($PAWL) that work in it."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

PAWL = os.path.abspath(os.environ.get("PAWL", "target/debug/pawl"))
RECIPIENT = [sys.executable, str(Path(__file__).resolve().with_name("recipient.py"))]
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
CONFIG = """store = "${{STORE}}"
journal_key = "the key that every machine in these tests shares"
repeat_window = "24h"

[servers.recipient]
command = {recipient}
timeout = "{timeout}"

[files]
root = "work"

[[rules]]
tools = ["deliver", "pay"]
then = "allow"
why = "Only `ask` waits for a person."

[[budgets]]
tools = ["pay"]
max = {payments}
per = "24h"
then = "deny"
"""


def until(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return value


def kill(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Project:
    def __init__(self, folder, store, payments=3, timeout="120s"):
        self.folder, self.store, self.env = Path(folder), store, {}
        (self.folder / "work").mkdir()
        (self.folder / "effects.log").touch()
        config = CONFIG.format(recipient=json.dumps(RECIPIENT), payments=payments, timeout=timeout)
        (self.folder / "pawl.toml").write_text(config)

    def spawn(self, *args, store=None, **options):
        env = os.environ | self.env | {"STORE": store or self.store}
        return subprocess.Popen([PAWL, *args], cwd=self.folder, env=env, text=True, start_new_session=True, **options)

    def run(self, *args, store=None):
        """Gives the exit status, the output and the errors."""
        words = [json.dumps(arg) if isinstance(arg, dict) else arg for arg in args]
        with self.spawn(*words, store=store, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(timeout=600)
            finally:
                kill(process)
        return process.returncode, output, errors

    def pawl(self, *args, status=0, store=None):
        found, output, errors = self.run(*args, "--json", store=store)
        assert found == status, f"pawl {args} exited {found}: {output}{errors}"
        return json.loads(output)

    def effects(self):
        """The tokens that reached the recipient, in order."""
        return [line.split()[0] for line in (self.folder / "effects.log").read_text().splitlines()]


class Gateway:
    """A client of `pawl mcp`. A call's future gives its result, or None if the gateway has ended."""

    def __init__(self, project, **options):
        self.process = project.spawn("mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.ids, self.waiting, self.writing = itertools.count(), {}, threading.Lock()
        self.ready = self.request("initialize", HELLO)
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        with self.process.stdout as lines:
            for line in lines:
                if line.endswith("\n") and "method" not in (message := json.loads(line)):
                    self.waiting.pop(message["id"]).set_result(message.get("result"))
        with self.writing, contextlib.suppress(OSError):
            self.process.stdin.close()
        for future in self.waiting.values():
            future.set_result(None)

    def request(self, method, params):
        future, number = Future(), next(self.ids)
        with self.writing, contextlib.suppress(OSError):
            if self.process.stdin.closed:
                future.set_result(None)
            else:
                self.waiting[number] = future
                message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                print(json.dumps(message), file=self.process.stdin, flush=True)
        return future

    def call(self, tool, args, key=None):
        meta = {"pawl/key": key} if key else {}
        return self.request("tools/call", {"name": tool, "arguments": args, "_meta": meta})


def action(result):
    return result["_meta"]["pawl/action"]

"""A scratch copy of the stored project, the `pawl` ($PAWL) that works in it, and a stand-in for a model."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PAWL = os.path.abspath(os.environ.get("PAWL", ROOT / "target/debug/pawl"))
STORES = HERE / "stores"
# Every stored journal is of this project.
PROJECT = STORES / "format-1/project"
SQLITE = ".pawl/journal.db"


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "still waiting after two minutes"
        time.sleep(0.05)
    return value


class Project:
    def __init__(self, folder, store=SQLITE):
        self.folder, self.store = Path(folder), store
        shutil.copytree(PROJECT, self.folder, dirs_exist_ok=True)
        (self.folder / "work").mkdir()
        self.write("effects.log", "")

    def write(self, name, text):
        """A snapshot records modes, so they must not depend on the umask."""
        (self.folder / name).write_bytes(text.encode())
        (self.folder / name).chmod(0o644)

    def read(self, name):
        return (self.folder / name).read_bytes().decode()

    @contextlib.contextmanager
    def holding(self, name, text):
        was = self.read(name) if (self.folder / name).exists() else None
        self.write(name, text)
        yield
        self.write(name, was) if was is not None else (self.folder / name).unlink()

    @contextlib.contextmanager
    def started(self, *args, kill_at=None, **options):
        """It and its server are killed at the end of the block."""
        words = [json.dumps(arg) if isinstance(arg, dict) else str(arg) for arg in args]
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PAWL_", "OPENAI_", "OTEL_"))}
        env |= {"STORE": self.store, "SHOP_TOKEN": "a token that guards nothing"}
        env |= {"PAWL_KILL_AT": kill_at} if kill_at else {}
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "cwd": self.folder} | options
        with subprocess.Popen([PAWL, *words], env=env, text=True, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, *args, **options):
        with self.started(*args, stderr=subprocess.PIPE, **options) as process:
            output, errors = process.communicate(timeout=600)
        return subprocess.CompletedProcess(args, process.returncode, output, errors)

    def pawl(self, *args, status=0, **options):
        ran = self.run(*args, "--json", **options)
        assert ran.returncode == status, f"pawl {args} exited {ran.returncode}: {ran.stdout}{ran.stderr}"
        return json.loads(ran.stdout)

    def effects(self):
        return self.read("effects.log").splitlines()


class Model(HTTPServer):
    """Speaks Chat Completions on loopback. It asks to pay, and ends once it has seen a result."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            self.server.heard.append(messages)
            function = {"name": "pay", "arguments": json.dumps({"id": "talk", "amount": 60})}
            calls = [{"id": "call_7", "type": "function", "function": function}]
            message, stop = {"content": "I shall pay.", "tool_calls": calls}, "tool_calls"
            if messages[-1]["role"] == "tool":
                message, stop = {"content": "Paid."}, "stop"
            choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": stop}
            body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.heard = []
        self.options = ["--model", "openai:double", "--base-url", f"http://127.0.0.1:{self.server_port}/v1"]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

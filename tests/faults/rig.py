"""A recipient that never deduplicates, a project that pays it, and the account that must hold after any fault."""

import itertools
import json
import os
import queue
import subprocess
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAWL = os.environ["PAWL"]
# Only a process that hangs waits this long.
PATIENCE_S = 120
FREE_AMOUNT_MAX = 50

CONFIG = """
repeat_window = "24h"

[tools.pay]
tier = "irreversible"
timeout = "100s"
schema = {{ type = "object", properties = {{ order = {{ type = "string" }}, amount = {{ type = "number" }} }} }}
http = {{ method = "POST", url = "http://127.0.0.1:{port}/pay", body = "args" }}

[[rules]]
tools = ["pay"]
when = "args.amount <= {free}"
then = "allow"
"""


class Recipient(ThreadingHTTPServer):
    """Counts each whole request as one effect. `on_effect` is called before it answers, and `note` is part of the answer."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.effects = Counter()
        self.lock = threading.Lock()
        self.on_effect = lambda: None
        self.note = ""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        """A killed client breaks its connection."""

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["order"]
        with self.server.lock:
            self.server.effects[order] += 1
        self.server.on_effect()
        body = json.dumps({"receipt": receipt(order), "note": self.server.note}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def receipt(order):
    return order.replace("order", "receipt")


def key(order):
    """Every other order is sent with a key. The rest are known by their content."""
    return order if int(order[-1]) % 2 else None


class Project:
    orders = itertools.count()

    def __init__(self, folder, recipient):
        self.folder, self.recipient = Path(folder), recipient
        self.folder.mkdir(exist_ok=True)
        (self.folder / "pawl.toml").write_text(CONFIG.format(port=recipient.server_port, free=FREE_AMOUNT_MAX))
        self.amounts = {}
        # For each order, the action that a caller was told of. It must never be lost.
        self.acknowledged = {}
        # The order of each proposal to pay one again.
        self.repeats = {}
        self.done = set()
        self.approved = set()

    def new_order(self, amount=1):
        order = f"order-{next(self.orders):06}"
        self.amounts[order] = amount
        return order

    def arguments(self, order):
        return {"order": order, "amount": self.amounts[order]}

    def start(self, *args, under=()):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*under, PAWL, *args], cwd=self.folder, env={"PATH": os.environ["PATH"]}, **pipes)

    def run(self, *args, under=()):
        """The exit status, what it printed as JSON if anything, and its errors."""
        process = self.start(*args, "--json", under=under)
        try:
            out, errors = process.communicate(timeout=PATIENCE_S)
        finally:
            process.kill()
        assert process.returncode in range(5), f"pawl {args} ended with {process.returncode}: {errors}"
        return process.returncode, json.loads(out) if out else None, errors.decode()

    def call(self, order, under=()):
        """The state that `pawl call` reports, and its words."""
        keyed = ["--key", key(order)] if key(order) else []
        _, action, errors = self.run("call", "pay", json.dumps(self.arguments(order)), *keyed, under=under)
        return (self.hear(order, action), action.get("why") or errors) if action else ("unopened", errors)

    def hear(self, order, action):
        """Holds an answer against what is known, and gives its state, or `done_before`."""
        # An amount that always needs a person keeps that as its reason.
        approved_before = action.get("reason") == "needs_approval" and order in self.done
        if action.get("reason") == "done_before" or approved_before:
            # With no key, and other orders paid since, the same call is a new action that waits for a person.
            assert (key(order), action["state"]) == (None, "proposed"), f"{order} is now {action}"
            assert self.recipient.effects[order] == 1, f"{order} has {self.recipient.effects[order]} effects"
            self.repeats[action["id"]] = order
            return "done_before"
        if action["state"] == "done":
            assert self.recipient.effects[order] == 1, f"{order} is done, with {self.recipient.effects[order]} effects"
        if order in self.done:
            assert action["state"] in ("done", "refused"), f"{order} was done, and is now {action}"
        if action["state"] in ("done", "proposed"):
            first = self.acknowledged.setdefault(order, action["id"])
            assert first == action["id"], f"{order} was action {first}, and is now {action}"
        if action["state"] == "done":
            self.done.add(order)
        return action["state"]

    def audit(self):
        """Holds the journal against the recipient, and counts its states."""
        status, verdict, errors = self.run("verify")
        assert status == 0 and verdict["ok"], f"the journal does not verify: {verdict} {errors}"
        actions = {action["id"]: action for action in self.run("list")[1]}
        states = {}
        for action in actions.values():
            states.setdefault(action["args"]["order"], set()).add(action["state"])
        for order, amount in self.amounts.items():
            effects, own = self.recipient.effects[order], states.get(order, set())
            assert effects <= 1, f"{order} took effect {effects} times"
            assert "started" not in own, f"{order} is started, and its process is gone"
            assert effects or "done" not in own, f"{order} is done, and never arrived"
            assert not effects or own & {"done", "unknown"}, f"{order} took effect, and the journal has {own}"
            assert not effects or amount <= FREE_AMOUNT_MAX or order in self.approved, f"{order} ran unapproved"
        for order, name in self.acknowledged.items():
            assert name in actions, f"{order} was acknowledged as {name}, which is lost"
            if order in self.done:
                assert receipt(order) in json.dumps(actions[name]["result"]), f"the outcome of {order} is lost"
        for name, order in self.repeats.items():
            earlier = actions[actions[name]["earlier"]]
            assert (earlier["args"]["order"], earlier["state"]) == (order, "done"), f"{name} waits behind {earlier}"
        return Counter(action["state"] for action in actions.values())


class Gateway:
    """`pawl mcp`, and a client that does not wait for one answer before it sends the next call."""

    def __init__(self, project, under=()):
        self.project, self.process = project, project.start("mcp", under=under)
        self.asked, self.answers, self.on_answer = [None], queue.Queue(), lambda: None
        self.reader = threading.Thread(target=self.read)
        self.reader.start()
        client = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "faults", "version": "1"}}
        self.write(id=0, method="initialize", params=client)
        self.write(method="notifications/initialized")

    def write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def read(self):
        for line in self.process.stdout:
            # A line that a kill cut short told the client nothing.
            if line.endswith(b"\n") and (message := json.loads(line)).get("id"):
                self.answers.put(message)
                self.on_answer()

    def send(self, order):
        self.asked.append(order)
        params = {"name": "pay", "arguments": self.project.arguments(order)}
        params["_meta"] = {"pawl/key": key(order)} if key(order) else {}
        self.write(id=len(self.asked) - 1, method="tools/call", params=params)

    def hear(self):
        message = self.answers.get(timeout=PATIENCE_S)
        action = message["result"]["_meta"]["pawl/action"]
        return self.project.hear(self.asked[message["id"]], action), json.dumps(message["result"]["content"])

    def call(self, order):
        self.send(order)
        return self.hear()

    def kill(self):
        """Sends SIGKILL, and takes in the answers that got out before it."""
        self.process.kill()
        self.finish()

    def finish(self):
        self.process.stdin.close()
        self.reader.join()
        with self.process:
            pass
        while not self.answers.empty():
            self.hear()

"""A real `pawl serve` in a scratch folder, in front of a shop that records every effect and never deduplicates."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PATIENCE_S = 60
NAMES = ["support", "approver", "finance", "auditor"]
LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fields_of(shape):
    """Those of an answer, without the few of an action that are documented as left out where they do not apply."""
    left_out = {"run_is_day", "labels", "needs", "server_restarted"} - set(shape.get("required", []))
    return [name for name in shape["properties"] if name not in left_out]


def eventually(condition):
    give_up = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(0.05)
    return value


class Shop(ThreadingHTTPServer):
    """`fault` makes the next change answer 502, "after" it took effect or "before", or be "declined" with a 400.

    The reads in `down` answer 503.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ShopHandler)
        self.effects, self.requests, self.fault, self.down = [], [], None, set()
        self.slow_tool, self.turns, self.arrived = None, threading.Semaphore(0), 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def slow(self, tool):
        """From now on each call of `tool` waits for `let_through`."""
        self.slow_tool, self.turns, self.arrived = tool, threading.Semaphore(0), 0

    def let_through(self, calls=None):
        """That many calls, or all from now on."""
        if calls is None:
            self.slow_tool = None
        self.turns.release(calls or 100)

    def answer(self, tool, args):
        if tool == self.slow_tool:
            self.arrived += 1
            self.turns.acquire(timeout=PATIENCE_S)
        if tool in self.down:
            return 503, {"error": "down for repairs"}
        past = [(name, known) for name, known in self.effects if known.get("id") == args.get("id")]
        if tool == "get_order":
            titles = [known.get("title") for name, known in past if name == "set_title"]
            return 200, {"title": titles[-1] if titles else "Walnut desk", "paid": 640, "status": "delivered"}
        if tool == "count_refunds":
            return 200, {"count": sum(name == "refund" for name, _ in past)}
        fault, self.fault = self.fault, None
        if fault == "declined":
            return 400, {"error": "the card was declined"}
        if fault != "before":
            self.effects.append((tool, args))
        return (502, {}) if fault else (200, {"receipt": f"r-{len(self.effects)}"})


class ShopHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, self.headers, body))
        is_tool = self.path.count("/") == 1
        status, value = self.server.answer(self.path[1:], json.loads(body)) if is_tool else (200, {})
        text = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(text))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class Stage:
    def __init__(self, settings="", variables=lambda shop: {}):
        self.shop, self.folder = Shop(), Path(tempfile.mkdtemp(prefix="pawl-inbox-"))
        (self.folder / "work/policies").mkdir(parents=True)
        (self.folder / "pawl.toml").write_text(settings + (Path(__file__).parent / "pawl.toml").read_text())
        self.tokens = {name: secrets.token_hex(24) for name in NAMES}
        self.env = {f"{name.upper()}_TOKEN": token for name, token in self.tokens.items()}
        self.env |= {"PATH": os.environ["PATH"], "SHOP": self.shop.url, **variables(self.shop)}
        self.url = "http://127.0.0.1:0"
        self.start()

    def start(self):
        command = [os.environ["PAWL"], "serve", "--json", "--listen", self.url.removeprefix("http://")]
        self.server = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE)
        self.url = json.loads(self.server.stdout.readline())["url"]

    def stop(self):
        self.server.terminate()
        self.server.communicate(timeout=PATIENCE_S)

    def restart(self, change):
        """With the settings that `change` makes of the present ones."""
        settings = self.folder / "pawl.toml"
        self.stop()
        settings.write_text(change(settings.read_text()))
        self.start()

    def close(self):
        self.shop.let_through()
        self.stop()
        self.shop.shutdown()
        self.shop.server_close()
        shutil.rmtree(self.folder)

    def pawl(self, *words):
        command = [os.environ["PAWL"], *words]
        return subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, check=False)

    def fetch(self, name, path, body=None, headers=None):
        headers = {
            "authorization": f"Bearer {self.tokens[name]}",
            "content-type": "application/json",
            **(headers or {}),
        }
        data = None if body is None else json.dumps(body).encode()
        try:
            with LOCAL.open(urllib.request.Request(self.url + path, data, headers), timeout=PATIENCE_S) as answer:
                return answer.read().decode()
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from None

    def api(self, name, path, body=None, headers=None):
        return json.loads(self.fetch(name, f"/api/v1{path}", body, headers))

    def call(self, tool, run=None, **args):
        action = self.api("support", "/calls", {"call": tool, "args": args, "run": run})
        assert "id" in action, action
        return action["id"]

    def action(self, action_id):
        return self.api("auditor", f"/actions/{action_id}")


def launch(playwright):
    """The headless shell is Chromium without the toolbar, which the whole browser would draw anew for each test."""
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    return playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"), args=flags)


def busy_morning(stage):
    """Some of everything that the page can show."""
    returns = "# Returns\n\nItems can be returned within {} days of delivery.\nThe buyer pays for the postage.\n"
    (stage.folder / "work/policies/returns.md").write_text(returns.format(14))
    stage.call("set_title", "ticket-4812", id="A-1009", title="Walnut desk, replaced")
    stage.call("files_create", "ticket-4812", path="4812.md", content="Replacement sent.\n")
    stage.call("refund", "ticket-4812", id="A-1009", amount=15, reason="Late delivery")
    denied = stage.call("refund", "ticket-4815", id="A-0977", amount=300, reason="Changed their mind")
    stage.api("finance", f"/actions/{denied}/deny", {"why": "It was delivered in June."})
    large = stage.call("refund", "ticket-4821", id="A-1042", amount=640, reason="Arrived cracked", card="4242" * 4)
    stage.api("finance", f"/actions/{large}/approve", {})
    stage.call("files_write", "ticket-4830", path="policies/returns.md", content=returns.format(30))
    stage.call("ship", "ticket-4833", id="A-1051")
    stage.api("support", "/calls", {"call": "refund", "args": {"id": "A-1060", "amount": 9000}, "run": "ticket-4835"})
    stage.shop.fault = "after"
    stage.call("refund", "ticket-4819", id="A-1038", amount=12.5)


def observed_hour(stage):
    """Some calls that ran only because Pawl was observing."""
    observe = 'mode = "observe"\n'
    stage.restart(lambda settings: observe + settings)
    for order, amount in [("A-0901", 45), ("A-0902", 80), ("A-0903", 900)]:
        stage.call("refund", "trial", id=order, amount=amount)
    for title in ["Oak desk", "Ash desk", "Elm desk", "Pine desk"]:
        stage.call("set_title", "trial", id="A-0904", title=title)
    stage.restart(lambda settings: settings.removeprefix(observe))

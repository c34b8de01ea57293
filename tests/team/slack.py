"""A stand-in for Slack. Slack's own SDK checks the blocks that it is sent, and signs the clicks that it sends."""

import inspect
import json
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from slack_sdk import WebClient
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

TOKEN, SECRET, CHANNEL = "xoxb-for-tests-only", "0f1e2d3c4b5a69788796a5b4c3d2e1f0", "C0123456789"


def leaves(value):
    """Every element of a message."""
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from leaves(inner)


def words(message):
    return "".join(leaf["text"] for leaf in leaves(message["blocks"]) if leaf.get("type") == "text")


def buttons(message):
    return {leaf["text"]["text"]: leaf for leaf in leaves(message["blocks"]) if leaf.get("type") == "button"}


def check(method, body):
    parameters = inspect.signature(getattr(WebClient, method.replace(".", "_"))).parameters
    named = {name: it for name, it in parameters.items() if it.kind == it.KEYWORD_ONLY}
    assert set(body) <= set(named), f"{method} does not take {set(body) - set(named)}"
    assert all(body.get(name) for name, it in named.items() if it.default is it.empty), f"{method} lacks an argument"
    for block in body.get("blocks", []):
        assert Block.parse(block).to_dict() == block, f"the SDK reads {block} differently"
    assert all(0 < len(leaf["text"]) <= 3000 for leaf in leaves(body) if leaf.get("type") in ("text", "plain_text"))
    assert 0 < len(body["text"]) <= 4000


class Slack(ThreadingHTTPServer):
    """`errors` has the answers to the next calls of a method: an error's name, or an HTTP status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.messages, self.whispers, self.hooked, self.faults, self.errors = {}, [], [], [], {}
        self.lock, self.before_answer = threading.Lock(), lambda method: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        assert self.faults == [], self.faults

    def answer(self, method, body):
        check(method, body)
        if errors := self.errors.get(method):
            error = errors.pop(0)
            return (error, {}) if isinstance(error, int) else (200, {"ok": False, "error": error})
        if body["channel"] != CHANNEL:
            return 200, {"ok": False, "error": "channel_not_found"}
        if method == "chat.postEphemeral":
            self.whispers.append((body["user"], body["text"]))
            return 200, {"ok": True, "message_ts": "1700000000.000000"}
        if method == "chat.update" and body["ts"] not in self.messages:
            return 200, {"ok": False, "error": "message_not_found"}
        ts = body.get("ts", f"1700000000.{len(self.messages) + 1:06}")
        self.messages[ts] = self.messages.get(ts, {}) | body | {"ts": ts}
        return 200, {"ok": True, "channel": CHANNEL, "ts": ts}

    def about(self, action_id):
        return [message for message in list(self.messages.values()) if f"/actions/{action_id}" in json.dumps(message)]


def click(user, message, button, secret=SECRET, age=0):
    """The body and the headers of a `block_actions` request."""
    payload = {
        "type": "block_actions",
        "team": {"id": "T0123456789", "domain": "example"},
        "user": {"id": user, "username": "somebody", "team_id": "T0123456789"},
        "api_app_id": "A0123456789",
        "container": {"type": "message", "message_ts": message["ts"], "channel_id": CHANNEL, "is_ephemeral": False},
        "channel": {"id": CHANNEL, "name": "approvals"},
        "message": {"type": "message", "ts": message["ts"], "text": message["text"], "blocks": message["blocks"]},
        "actions": [button | {"block_id": "b", "action_ts": f"{time.time():.6f}"}],
    }
    body, sent = urllib.parse.urlencode({"payload": json.dumps(payload)}), str(int(time.time()) - age)
    signature = SignatureVerifier(secret).generate_signature(timestamp=sent, body=body)
    kind = "application/x-www-form-urlencoded"
    return body.encode(), {"Content-Type": kind, "X-Slack-Request-Timestamp": sent, "X-Slack-Signature": signature}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        slack, method = self.server, self.path.removeprefix("/")
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        slack.before_answer(method)
        try:
            assert self.headers["content-type"] == "application/json; charset=utf-8"
            if method == "hook":
                check("chat.postMessage", body | {"channel": CHANNEL})
                slack.hooked.append(body)
                status, text = 200, "ok"
            elif self.headers["authorization"] != f"Bearer {TOKEN}":
                status, text = 200, json.dumps({"ok": False, "error": "invalid_auth"})
            else:
                with slack.lock:
                    status, answer = slack.answer(method, body)
                text = json.dumps(answer)
        except Exception as fault:
            slack.faults.append(fault)
            raise
        self.send_response(status)
        self.send_header("content-length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

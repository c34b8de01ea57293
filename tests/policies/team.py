"""A team's `pawl serve` in front of a recipient that the test controls."""

import json
import threading
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stage import TIMEOUT, Case, Server

TOKENS = {name: f"{name}-token-0123456789abcdefghijklmnop" for name in ("support", "sales", "ana", "bo")}
PRINCIPALS = "".join(
    f'[principals.{name}]\ntoken = "{token}"\nrole = "{"approver" if name in ("ana", "bo") else "agent"}"\n'
    for name, token in TOKENS.items()
)
SCHEMA = '{ type = "object", properties = { id = { type = "string" }, n = { type = "number" } } }'
STATELESS = "2026-07-28"


def from_now(**length):
    return (datetime.now(UTC) + timedelta(**length)).isoformat()


def text(result):
    return "\n".join(block["text"] for block in result["content"])


def state(result):
    return result.get("_meta", {}).get("pawl/action", {}).get("state", "read")


def id_of(result):
    return result["_meta"]["pawl/action"]["id"]


class Recipient(BaseHTTPRequestHandler):
    """GET gives a record. POST is counted, and sets `n` in the record `id` unless it is answered with an error."""

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        record = self.server.case.records.get(self.path[1:])
        self.answer(503 if self.server.case.is_down else 404 if record is None else 200, record)

    def do_POST(self):
        case, args = self.server.case, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        case.sent.append(args)
        case.is_down |= case.goes_down
        if args.get("id") in case.records and (case.status == 200 or case.acts_anyway):
            case.records[args["id"]]["n"] = args.get("n")
        self.answer(case.status, {"receipt": len(case.sent)})

    def log_message(self, *_):
        pass


class Team(Case):
    def setUp(self):
        super().setUp()
        self.sent, self.records, self.status, self.acts_anyway, self.is_down = [], {}, 200, False, False
        self.goes_down = False
        self.recipient = ThreadingHTTPServer(("127.0.0.1", 0), Recipient)
        self.recipient.case = self
        threading.Thread(target=self.recipient.serve_forever, args=[0.02], daemon=True).start()
        self.addCleanup(self.recipient.server_close)
        self.addCleanup(self.recipient.shutdown)

    def configure(self, pay="", rest="", top="", schema=SCHEMA):
        """`get` reads, and `pay` changes. `pay` are more settings for that."""
        url = f"http://127.0.0.1:{self.recipient.server_port}"
        self.save(
            f'{top}\n[tools.get]\ntier = "read"\nschema = {SCHEMA}\nhttp.url = "{url}/{{{{args.id}}}}"\n'
            f'[tools.pay]\nschema = {schema}\nhttp = {{ method = "POST", url = "{url}/", body = "args" }}\n'
            f"{pay}\n{rest}\n{PRINCIPALS}"
        )

    def serve(self, *settings, **more):
        self.configure(*settings, **more)
        self.server = Server(self, "serve")

    def http(self, path, body, who="support", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
        headers |= {"Authorization": f"Bearer {TOKENS[who]}", "Content-Type": "application/json"}
        request = urllib.request.Request(
            self.server.url + path, None if body is None else json.dumps(body).encode(), headers
        )
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=TIMEOUT)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            self.last = answer
            return json.loads(answer.read() or "null")

    def pay(self, args, who="support", headers=None, **body):
        return self.http("/api/v1/calls", {"call": "pay", "args": args, **body}, who, **(headers or {}))

    def act(self, action, verb, who="ana", **body):
        return self.http(f"/api/v1/actions/{action['id']}/{verb}", body, who)

    def mcp(self, tool, args, customer=None, meta=None, **headers):
        """A stateless client's call. `customer` goes in the header."""
        own = {"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}
        params = {"name": tool, "arguments": args, "_meta": own | (meta or {})}
        headers |= {"Mcp_Protocol_Version": STATELESS, "Mcp_Method": "tools/call", "Mcp_Name": tool}
        headers.setdefault("Pawl_Labels", customer and json.dumps({"customer": customer}))
        answer = self.rpc("tools/call", params, **headers)
        return answer.get("result", answer)

    def rpc(self, method, params, **headers):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.http("/mcp", request, Accept="application/json", **headers)

"""An MCP server that never deduplicates. Each call, but for Pawl's own reads, is a line in effects.log.

The file `mood` says how it answers a change: `error`, `confused` (an internal error), `silent`, or `down`.
"""

import json
import sys
from pathlib import Path

LOG, MOOD, NOTES = Path("effects.log"), Path("mood"), Path("notes.json")
ARGUMENTS = {"id": {"type": "string"}, "text": {"type": "string"}, "card": {"type": "string"}}
SCHEMA = {"type": "object", "properties": ARGUMENTS | {"amount": {"type": "integer"}}, "required": ["id"]}
TOOLS = ["get_stock", "get_note", "count_shipments", "set_note", "save", "pay", "tip", "ship"]


def mood():
    return MOOD.read_text() if MOOD.exists() else ""


def result(value):
    return {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}


def call(tool, args):
    notes = json.loads(NOTES.read_text()) if NOTES.exists() else {}
    if tool == "get_note":
        return result({"text": notes.get(args["id"], "none")})
    if tool == "count_shipments":
        return result({"count": LOG.read_text().splitlines().count(f"ship {args['id']}")})
    with LOG.open("a") as log:
        print(tool, *(args[name] for name in SCHEMA["properties"] if name in args), file=log)
    if tool == "set_note":
        NOTES.write_text(json.dumps(notes | {args["id"]: args["text"]}))
    if tool == "save":
        Path("work", args["id"]).write_text(args["text"])
    return {
        "error": {"result": {"content": [{"type": "text", "text": "No."}], "isError": True}},
        "confused": {"error": {"code": -32603, "message": "Internal error"}},
        "silent": None,
    }.get(mood(), result({"count": 3, "receipt": args["id"]}))


def answer(method, params):
    if method == "initialize":
        about = {"name": "shop", "version": "1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        paid = SCHEMA | {"required": ["id", "amount"]}
        return {
            "result": {"tools": [{"name": name, "inputSchema": paid if name == "pay" else SCHEMA} for name in TOOLS]}
        }
    if method == "tools/call":
        return call(params["name"], params["arguments"])
    return {"error": {"code": -32601, "message": "Method not found"}}


if mood() == "down":
    sys.exit("The shop is closed.")
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and (reply := answer(request.get("method"), request.get("params"))):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)

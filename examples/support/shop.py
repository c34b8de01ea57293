"""A toy shop that speaks MCP on stdio, and keeps its orders in shop.json."""

import json
import sys
from pathlib import Path
from typing import Any

STATE = Path("shop.json")
FIRST = {"42": {"item": "Blue kettle", "paid": 30, "refunded": 0, "note": ""}}
TOOLS = {
    "get_order": ("Look up an order.", {"id": "string"}),
    "set_note": ("Replace the note on an order.", {"id": "string", "note": "string"}),
    "refund": ("Pay money back to the customer.", {"id": "string", "amount": "integer"}),
}


def definition(name: str) -> dict[str, Any]:
    description, arguments = TOOLS[name]
    properties = {argument: {"type": kind} for argument, kind in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"name": name, "description": description, "inputSchema": schema}


def call(name: str, args: dict[str, Any]) -> dict[str, Any]:
    orders = json.loads(STATE.read_text() if STATE.exists() else json.dumps(FIRST))
    order = orders.get(args["id"])
    if order is None:
        return {"content": [{"type": "text", "text": "There is no such order."}], "isError": True}
    if name == "set_note":
        order["note"] = args["note"]
    elif name == "refund":
        order["refunded"] += args["amount"]
    if name != "get_order":
        STATE.write_text(json.dumps(orders, indent=2) + "\n")
    return {"content": [{"type": "text", "text": json.dumps(order)}]}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        server = {"name": "shop", "version": "1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server}}
    if method == "tools/list":
        return {"result": {"tools": [definition(name) for name in TOOLS]}}
    if method == "tools/call":
        return {"result": call(params["name"], params["arguments"])}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)

"""A stand-in for a company's systems, which speaks MCP on stdio. It checks no policy: that is left to pawl.toml.

It serves the records in data.json, and adds each change that it accepts to changes.jsonl.
"""

import json
import sys
from pathlib import Path
from typing import Any

Record = dict[str, Any]
DATA, CHANGES = Path("data.json"), Path("changes.jsonl")


def schema(kind: Any) -> Record:
    """In data.json an argument is a type's name, a list of one kind, or a record of kinds."""
    if isinstance(kind, list):
        return {"type": "array", "items": schema(kind[0])}
    if isinstance(kind, dict):
        fields = {name: schema(field) for name, field in kind.items()}
        return {"type": "object", "properties": fields, "required": list(kind), "additionalProperties": False}
    return {"type": kind}


def said(value: Any, *, is_error: bool = False) -> Record:
    return {"content": [{"type": "text", "text": json.dumps(value)}], "isError": is_error}


def call(data: Record, name: str, args: Record) -> Record:
    if name.startswith("get_"):
        kind = name.removeprefix("get_")
        record = data[kind].get(args[kind])
        return said(record) if record else said(f"There is no such {kind}.", is_error=True)
    if args.get("payment") in data["declined_cards"]:
        return said("The card was declined.", is_error=True)
    with CHANGES.open("a") as changes:
        print(json.dumps({"tool": name, **args}), file=changes)
    return said("Accepted.")


def answer(method: str, params: Record) -> Record:
    data = json.loads(DATA.read_text())
    if method == "initialize":
        server = {"name": "company", "version": "1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server}}
    if method == "tools/list":
        tools = [{"name": name, "inputSchema": schema(args)} for name, args in data["tools"].items()]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        return {"result": call(data, params["name"], params["arguments"])}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)

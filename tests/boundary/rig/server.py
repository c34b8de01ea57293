"""An MCP server on stdio that writes every call that reaches it to calls.log."""

import json
import sys

ORDER = {"type": "object", "properties": {"id": {"type": "string"}, "amount": {"type": "number"}}}
TOOLS = [{"name": name, "inputSchema": ORDER} for name in ("refund", "get_order")]

for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if "id" not in message:
        continue
    if method == "initialize":
        info = {"name": "shop", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif method == "tools/list":
        reply = {"result": {"tools": TOOLS}}
    elif method == "tools/call":
        with open("calls.log", "a") as log:
            log.write(params["name"] + "\n")
        reply = {"result": {"content": [{"type": "text", "text": "receipt \x1b[2J\u202e"}]}}
    else:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)

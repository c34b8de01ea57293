"""An MCP server on stdio. It logs each start and call to the file that its argument names."""

import json
import os
import sys
import threading
import time
from pathlib import Path

TOOLS = ["pay", "click", "balance", "terminal", "hold", "crash"]
FIELDS = {"amount": {"type": "number"}, "to": {"type": "string"}, "command": {"type": "string"}}
writing = threading.Lock()


def log(*entry):
    with writing, open(sys.argv[1], "a") as file:
        file.write(json.dumps([os.getpid(), *entry]) + "\n")


def call(name, args):
    log(name, args)
    if name == "crash":
        os._exit(1)
    # A test writes what a command would have, and then lets the call end.
    while name in ("hold", "terminal") and not Path("go").exists():
        time.sleep(0.02)
    return {"content": [{"type": "text", "text": json.dumps({"did": name, "left": 100})}]}


def answer(request):
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        info = {"name": "test", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif method == "tools/list":
        schema = {"type": "object", "properties": FIELDS}
        reply = {"result": {"tools": [{"name": name, "inputSchema": schema} for name in TOOLS]}}
    elif method == "tools/call":
        reply = {"result": call(params["name"], params["arguments"])}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    with writing:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


log("start")
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        threading.Thread(target=answer, args=[request], daemon=True).start()

"""An MCP server that never deduplicates. Each call is a line in effects.log, with the id of the process that sent it.

A call is answered after `wait` seconds, and not while a file named `hold` exists. One with a `question` puts
that to the client, and is answered with the client's `action`.
"""

import json
import os
import sys
import threading
import time

TEXT = {"type": "string"}
SCHEMA = {"type": "object", "properties": {"token": TEXT, "wait": {"type": "number"}, "question": TEXT}}
output = threading.Lock()


def answer(request, result):
    with output:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **result}), flush=True)


def finish(request, wait):
    time.sleep(wait)
    while os.path.exists("hold"):
        time.sleep(0.02)
    answer(request, {"result": {"content": [{"type": "text", "text": "delivered"}]}})


with open("effects.log", "a", buffering=1) as effects:
    for line in sys.stdin:
        request = json.loads(line)
        method = request.get("method")
        if method == "tools/call":
            args = request["params"]["arguments"]
            effects.write(f"{args['token']} {os.getppid()}\n")
            if "question" in args:
                params = {"message": args["question"], "requestedSchema": {"type": "object", "properties": {}}}
                answer(request, {"method": "elicitation/create", "params": params})
            else:
                threading.Thread(target=finish, args=(request, args.get("wait", 0)), daemon=True).start()
        elif "result" in request:
            answer(request, {"result": {"content": [{"type": "text", "text": request["result"]["action"]}]}})
        elif method == "initialize":
            about = {"name": "recipient", "version": "1"}
            hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}
            answer(request, {"result": hello})
        elif method == "tools/list":
            tools = [{"name": name, "inputSchema": SCHEMA} for name in ("deliver", "pay", "ask")]
            answer(request, {"result": {"tools": tools}})
        elif "id" in request:
            answer(request, {"error": {"code": -32601, "message": "Method not found"}})

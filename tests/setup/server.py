"""An MCP server that offers what the JSON file in its first argument lists, until its input ends.

It notes beside that file how it was started or reached. A call answers with its own arguments and $TOKEN. With
`--http` it prints a loopback port, and answers there.
"""

import json
import os
import sys
from pathlib import Path

tools = Path(sys.argv[1])


def answer(message):
    match message.get("method"):
        case _ if "id" not in message:
            return ""
        case "initialize":
            about = {"name": "test", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
        case "tools/list":
            reply = {"result": {"tools": json.loads(tools.read_text(encoding="utf-8"))}}
        case "tools/call":
            text = f"{message['params']['arguments']} with {os.environ.get('TOKEN')}"
            with tools.with_suffix(".calls").open("a") as calls:
                print(text, file=calls)
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "no such method"}}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}) + "\n"


def note(**seen):
    tools.with_suffix(".seen").write_text(json.dumps(seen))


def serve_http():
    import http.server
    import threading

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            note(path=self.path, authorization=self.headers["Authorization"])
            body = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))).encode()
            self.send_response(200 if body else 202)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.send_error(405)

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if sys.argv[2:] == ["--http"]:
    serve_http()
else:
    note(args=sys.argv[2:], cwd=os.getcwd(), env=dict(os.environ))
    print("signing in with", os.environ.get("TOKEN"), file=sys.stderr, flush=True)
    for line in sys.stdin:
        print(answer(json.loads(line)), end="", flush=True)

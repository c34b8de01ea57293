"""The recipient: it pays every refund that reaches it. It takes no idempotency key, and cannot be asked what it paid."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Shop(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        refund = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.pay(refund)
        self.send_response(204)
        self.end_headers()

    def pay(self, refund: dict[str, Any]) -> None:
        print("paid", json.dumps(refund), flush=True)

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8791), Shop).serve_forever()

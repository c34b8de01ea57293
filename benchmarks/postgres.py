"""Changes per second through `pawl mcp` on PostgreSQL, beside pgbench's single-row inserts on the same server.

Both keep 64 requests in flight, and take turns for three rounds. Prints JSON, with the median of each rate, and the
median time from an approval in one process to the outcome at a caller that waits in another.
The server is the one in PAWL_TEST_POSTGRES, where it makes and drops a schema:

    PAWL=target/release/pawl python3 tests/postgres/server.py python3 benchmarks/postgres.py
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

CALLERS, ROUNDS, APPROVALS_PER_SECOND = 64, 3, 10
CONFIG = """store = "{url}"
[servers.recipient]
command = {command}
[[rules]]
tools = ["refund"]
then = "allow"
why = "Nobody waits in a benchmark."
"""
BUDGET = '[[budgets]]\ntools = ["refund"]\nsum = "args.amount"\nmax = 1000000000\nper = "24h"\n'
PRINCIPALS = '[principals]\nana = { token = "token-of-the-approver", role = "approver" }\n'
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
ABOUT = {"name": "benchmark", "version": "1"}
CALL = (
    '{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"refund","arguments":{"id":"o%d","amount":1}}}\n'
)


def receive() -> None:
    """The recipient: an MCP server that notes each refund in a file."""
    schema = {"type": "object", "properties": {"id": {"type": "string"}, "amount": {"type": "number"}}}
    results = {
        "initialize": json.dumps({**HELLO, "serverInfo": ABOUT}),
        "tools/list": json.dumps({"tools": [{"name": name, "inputSchema": schema} for name in ("refund", "ask")]}),
        "tools/call": json.dumps({"content": [{"type": "text", "text": "refunded"}]}),
    }
    with open("effects.log", "a") as effects:
        rest = b""
        while chunk := os.read(0, 1 << 16):
            *lines, rest = (rest + chunk).split(b"\n")
            answers = []
            for request in (request for request in map(json.loads, lines) if "id" in request):
                if request["method"] == "tools/call":
                    effects.write(request["params"]["arguments"]["id"] + "\n")
                result = results.get(request["method"])
                outcome = f'"result":{result}' if result else '"error":{"code":-32601,"message":"Method not found"}'
                answers.append(f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{outcome}}}\n')
            effects.flush()
            print("".join(answers), end="", flush=True)


class Gateway:
    def __init__(self, pawl: str, folder: Path) -> None:
        self.process = subprocess.Popen([pawl, "mcp"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.input, self.output, self.sent = self.process.stdin, self.process.stdout.fileno(), 0
        hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {**HELLO, "clientInfo": ABOUT}}
        self.write(json.dumps(hello) + "\n")
        self.answers()

    def write(self, text: str) -> None:
        self.input.write(text.encode())
        self.input.flush()

    def answers(self) -> list[bytes]:
        text = b""
        while not text.endswith(b"\n"):
            text += os.read(self.output, 1 << 16) or sys.exit("the gateway has ended")
        return text.splitlines()

    def send(self, tool: str, args: dict[str, object]) -> None:
        call = {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": {"name": tool, "arguments": args}}
        self.write(json.dumps(call) + "\n")

    def action(self) -> Any:
        return json.loads(self.answers()[-1])["result"]["_meta"]["pawl/action"]

    def per_second(self, seconds: int) -> float:
        """Each caller sends its next change when its last is answered."""
        began, first, waiting = time.monotonic(), self.sent, 0
        while (sending := time.monotonic() < began + seconds) or waiting:
            if sending:
                numbers = range(self.sent + 1, self.sent + 1 + CALLERS - waiting)
                self.write("".join(CALL % (number, number) for number in numbers))
                self.sent, waiting = self.sent + len(numbers), CALLERS
            for answer in self.answers():
                assert b"refunded" in answer, answer
                waiting -= 1
        return (self.sent - first) / (time.monotonic() - began)


def approval_times(pawl: str, folder: Path, count: int) -> list[float]:
    """From a request to approve at `pawl serve`, until a gateway has run the change and answered its waiting caller."""
    config = folder / "pawl.toml"
    config.write_text(config.read_text() + PRINCIPALS)
    command, gateway, times = [pawl, "serve", "--listen", "127.0.0.1:0", "--json"], Gateway(pawl, folder), []
    post = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    headers = {"Authorization": "Bearer token-of-the-approver", "Content-Type": "application/json"}
    serve = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    with serve, gateway.process, ThreadPoolExecutor(1) as approver:
        try:
            assert serve.stdout
            [address] = next(filter(None, (re.findall(r'"listen": *"([^"]+)"', line) for line in serve.stdout)))
            for number in range(count):
                gateway.send("ask", {"id": f"a{number}"})
                proposal = gateway.action()["id"]
                gateway.send("pawl_status", {"id": proposal, "wait_s": 60})
                # The caller has begun to wait, and no poll could keep in step with the approvals.
                time.sleep(random.uniform(0.05, 0.1))
                request = urllib.request.Request(f"{address}/api/v1/actions/{proposal}/approve", b"{}", headers)
                began, approving = time.monotonic(), approver.submit(post, request)
                assert gateway.action()["state"] == "done", approving.exception()
                times.append(time.monotonic() - began)
                approving.result().close()
        finally:
            serve.terminate()
    return times


def sql(url: str, text: str) -> str:
    command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-c", "SET client_min_messages = warning", "-c", text, url]
    return subprocess.check_output(command, text=True).strip()


def pgbench(url: str, script: Path, protocol: str, seconds: int) -> float:
    options = ["-n", "-c", CALLERS, "-j", min(os.cpu_count() or 1, CALLERS), "-M", protocol, "-T", seconds]
    report = subprocess.check_output(["pgbench", *map(str, options), "-f", script, url], text=True)
    rates = re.findall(r"tps = ([\d.]+)", report)
    # On a busy machine its clients can take all of a short run to connect, and then it gives no rate.
    assert rates or seconds < 60, report
    return float(rates[0]) if rates else pgbench(url, script, protocol, seconds * 2)


def measure(pawl: str, url: str, schema: str, folder: Path, args: argparse.Namespace) -> dict[str, object]:
    sql(url, f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.floor (id bigserial PRIMARY KEY, body text)")
    script = folder / "insert.sql"
    script.write_text(f"INSERT INTO {schema}.floor (body) VALUES (repeat('x', 256));\n")
    command = json.dumps([sys.executable, str(Path(__file__).resolve()), "--recipient"])
    config = CONFIG.format(url=f"{url}{'&' if '?' in url else '?'}schema={schema}", command=command)
    (folder / "pawl.toml").write_text(config + (BUDGET if args.budget else ""))

    load, gateway = os.getloadavg()[0], Gateway(pawl, folder)
    with gateway.process:
        gateway.per_second(1)
        rounds = [
            (
                gateway.per_second(args.seconds),
                pgbench(url, script, "simple", args.seconds),
                pgbench(url, script, "prepared", args.seconds),
            )
            for _ in range(ROUNDS)
        ]
        gateway.input.close()
        gateway.process.wait()
    effects = (folder / "effects.log").read_text().split()
    assert len(effects) == len(set(effects)) == gateway.sent, "every change must reach the recipient once"
    assert int(sql(url, f"SELECT count(*) FROM {schema}.actions WHERE state = 'done'")) == gateway.sent
    stored = sql(url, f"SELECT pg_total_relation_size('{schema}.events') + pg_total_relation_size('{schema}.actions')")
    changes, simple, prepared = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    approvals = approval_times(pawl, folder, APPROVALS_PER_SECOND * args.seconds)
    return {
        "approval_to_outcome_s": round(statistics.median(approvals), 5),
        "approvals": len(approvals),
        "changes_per_s": round(changes),
        "pgbench_per_s": round(simple),
        "pgbench_prepared_per_s": round(prepared),
        "ratio": round(changes / simple, 2),
        "ratio_to_prepared": round(changes / prepared, 2),
        "bytes_per_change": int(stored) // gateway.sent,
        "rounds": [[round(rate) for rate in rates] for rates in rounds],
        "cores": os.cpu_count(),
        "load_before": round(load, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=5, help="the length of each turn")
    parser.add_argument("--budget", action="store_true", help="charge every change to one budget")
    parser.add_argument("--recipient", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.recipient:
        return receive()
    url = os.environ.get("PAWL_TEST_POSTGRES") or sys.exit("Set PAWL_TEST_POSTGRES to a server's URL.")
    pawl, schema = os.path.abspath(os.environ.get("PAWL", "target/release/pawl")), f"benchmark_{time.time_ns()}"
    with tempfile.TemporaryDirectory() as folder:
        try:
            print(json.dumps(measure(pawl, url, schema, Path(folder), args)))
        finally:
            sql(url, f"DROP SCHEMA IF EXISTS {schema} CASCADE")


if __name__ == "__main__":
    main()

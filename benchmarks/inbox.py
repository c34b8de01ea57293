"""Does the inbox slow down as the journal grows?

    python3 benchmarks/inbox.py target/release/pawl [--actions 100000] [--keep FOLDER]

It fills two stores through the gateway, with the same number of proposals spread evenly through each. Then it times the
same questions against both, turn about, and compares the medians. It exits 1 if one of the first two more than doubles.
"""

import argparse
import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

SMALL, PROPOSALS, IN_FLIGHT, ROUNDS, RUN_ACTIONS = 1000, 20, 200, 41, 20
CONFIG = """
[servers.shop]
command = [{python}, {script}, "recipient"]
timeout = "1h"

[[rules]]
tools = ["note"]
then = "allow"

[principals.approver]
token = "benchmark"
role = "approver"
"""
# What the page asks for when it opens.
INBOX = ["me", "pulse", *(f"actions?limit=200&state={state}" for state in ["unknown", "proposed", "approved"])]


def recipient() -> None:
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ["note", "pay"]]
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "shop"}},
        "tools/list": {"tools": tools},
        "tools/call": {"content": [{"type": "text", "text": "ok"}]},
    }
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = results.get(request["method"])
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


def fill(pawl: Path, folder: Path, actions: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pawl.toml").write_text(CONFIG.format(python=json.dumps(sys.executable), script=json.dumps(__file__)))
    with subprocess.Popen([pawl, "mcp"], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as gate:
        assert gate.stdin and gate.stdout
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "fill", "version": "1"}}
        print(json.dumps({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": hello}), file=gate.stdin)
        gate.stdin.flush()
        gate.stdout.readline()
        for start in range(0, actions, IN_FLIGHT):
            batch = range(start, min(start + IN_FLIGHT, actions))
            for number in batch:
                tool = "note" if number % (actions // PROPOSALS) else "pay"
                meta = {"pawl/run": f"run-{number // RUN_ACTIONS}"}
                params = {"name": tool, "arguments": {"order": number}, "_meta": meta}
                call = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
                print(json.dumps(call), file=gate.stdin)
            gate.stdin.flush()
            for _ in batch:
                answer = json.loads(gate.stdout.readline())
                assert answer["result"]["_meta"]["pawl/action"]["state"] in ("done", "proposed"), answer
            print(f"\r{batch.stop} of {actions} actions", end="", file=sys.stderr)
    print(file=sys.stderr)
    (folder / "filled").touch()


@contextmanager
def questions(pawl: Path, folder: Path) -> Iterator[dict[str, Callable[[], None]]]:
    with subprocess.Popen([pawl, "serve", "--json", "--listen", "0"], cwd=folder, stdout=subprocess.PIPE) as server:
        assert server.stdout
        address = json.loads(server.stdout.readline())["listen"].removeprefix("http://")
        connection = http.client.HTTPConnection(address)

        def get(*paths: str) -> None:
            for path in paths:
                connection.request("GET", f"/api/v1/{path}", headers={"authorization": "Bearer benchmark"})
                answer = connection.getresponse()
                body = answer.read()
                assert answer.status == 200 and ("proposed" not in path or len(json.loads(body)) == PROPOSALS)

        def listed() -> None:
            found = subprocess.check_output([pawl, "list", "--state", "proposed", "--json"], cwd=folder)
            assert len(json.loads(found)) == PROPOSALS

        try:
            with closing(connection):
                yield {
                    "the inbox": lambda: get(*INBOX),
                    "pawl list --state proposed": listed,
                    "a page of history": lambda: get("actions?limit=50"),
                    "a page of runs": lambda: get("runs?limit=20"),
                }
        finally:
            server.terminate()


def timed_ms(question: Callable[[], None]) -> float:
    began = time.perf_counter()
    question()
    return (time.perf_counter() - began) * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description="Times the inbox on a small store and on a large one.")
    parser.add_argument("pawl", type=Path)
    parser.add_argument("--actions", type=int, default=100_000, help="a multiple of 20")
    parser.add_argument("--keep", type=Path, help="keep the stores here, and use them again")
    options = parser.parse_args()
    pawl, ratios, stores = options.pawl.resolve(), [], []
    with ExitStack() as stack:
        root = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for size in (SMALL, options.actions):
            if not (root / str(size) / "filled").exists():
                fill(pawl, root / str(size), size)
            stores.append(stack.enter_context(questions(pawl, root / str(size))))
        print(f"| Median of {ROUNDS} | {SMALL:,} actions | {options.actions:,} actions | Ratio |\n|---|---|---|---|")
        for name in stores[0]:
            rounds = [[timed_ms(store[name]) for store in stores] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            ratios.append(large / small)
            print(f"| {name} | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} |")
    return int(max(ratios[:2]) > 2)


if __name__ == "__main__":
    if sys.argv[1:] == ["recipient"]:
        recipient()
    else:
        sys.exit(main())

"""Durable steps a second: Pawl's Rust library and Python package beside DBOS, LangGraph, Temporal and Restate, one after another."""

import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench import HERE, ROOT, WORK, Bench, Figure, digits, say, scratch
from programs import ALLOW, Command, server

ROUNDS, SEQUENCE_STEPS, CHAINS, CHAIN_STEPS = 3, 500, 64, 20
ENGINES, RESTATE = ROOT / "target/ci-tools/engines", WORK / "restate"
HOST, START_WAIT_S = "127.0.0.1", 120
QUIET = {
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "RESTATE_LOGGING": "ERROR",
    "TEMPORAL_VERSION_CHECK_DISABLED": "1",
}
RESTATE_SETTINGS = """
base-dir = "data"
disable-telemetry = true
listen-mode = "tcp"
bind-ip = "{host}"
advertised-host = "{host}"
bind-address = "{host}:{0}"
admin.bind-address = "{host}:{1}"
ingress.bind-address = "{host}:{2}"
"""


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def await_port(port: int) -> None:
    give_up = time.monotonic() + START_WAIT_S
    while True:
        try:
            return socket.create_connection((HOST, port)).close()
        except ConnectionRefusedError:
            if time.monotonic() > give_up:
                raise
            time.sleep(0.1)


def python_peer(name: str, place: str | Path) -> Command:
    subprocess.run(["tests/engines/install.sh"], cwd=ROOT, stdout=sys.stderr, check=True)
    return [
        ENGINES / "python/bin/python",
        "-X",
        f"pycache_prefix={ENGINES}/cache",
        HERE / f"peers/{name}_steps.py",
        place,
    ]


@contextmanager
def dbos(folder: Path) -> Iterator[Command]:
    yield python_peer("dbos", folder)


@contextmanager
def langgraph(folder: Path) -> Iterator[Command]:
    yield python_peer("langgraph", folder)


@contextmanager
def temporal(folder: Path) -> Iterator[Command]:
    [port] = free_ports(1)
    worker = python_peer("temporal", f"{HOST}:{port}")
    options = [
        *["--headless", f"--ip={HOST}", f"--port={port}", "--db-filename=temporal.db"],
        *["--sqlite-pragma=journal_mode=wal", "--sqlite-pragma=synchronous=full"],
        # By default it looks for new tasks twenty times a second, which would be all that a sequence measured.
        "--dynamic-config-value=history.transferProcessorMaxPollRPS=10000",
    ]
    with server([ENGINES / "temporal/bin/temporal", "server", "start-dev", *options], folder, QUIET):
        await_port(port)
        yield worker


@contextmanager
def restate(folder: Path) -> Iterator[Command]:
    subprocess.run([HERE / "peers/install-restate.sh", RESTATE], stdout=sys.stderr, check=True)
    [binary] = RESTATE.glob("node_modules/@restatedev/restate-server-*/bin/restate-server")
    # Node looks for packages beside the script.
    script, ports = shutil.copy(HERE / "peers/restate_steps.mjs", RESTATE), free_ports(3)
    (folder / "restate.toml").write_text(RESTATE_SETTINGS.format(*ports, host=HOST))
    with server([binary, "--config-file", "restate.toml"], folder, QUIET):
        await_port(ports[1])
        yield [RESTATE / "node/bin/node", script, *(f"http://{HOST}:{port}" for port in ports[1:])]


PEERS = {"DBOS": dbos, "LangGraph": langgraph, "Temporal": temporal, "Restate": restate}


def rates(command: Command, batches: list[tuple[int, int]]) -> list[float]:
    """Runs a program that is like `steps.rs`. Every step must have run, once."""
    words = [f"{chains}x{steps}" for chains, steps in batches]
    printed = subprocess.check_output([*command, *words], env={"PATH": os.environ["PATH"], **QUIET}, text=True)
    results = [line.split() for line in printed.splitlines()]
    assert [int(steps) for steps, _ in results] == [chains * steps for chains, steps in batches], printed
    return [int(steps) / float(seconds) for steps, seconds in results]


def both_rates(bench: Bench, command: Command, rounds: int) -> tuple[float, float]:
    chains = bench.scaled(CHAINS, least=2)
    turns = [(1, bench.scaled(SEQUENCE_STEPS, least=2)), (chains, bench.scaled(CHAIN_STEPS, least=2))]
    _warm_up, *measured = rates(command, [(chains, 2), *turns * rounds])
    return statistics.median(measured[::2]), statistics.median(measured[1::2])


def measure(bench: Bench) -> Iterator[Figure]:
    peers = {}
    for name in bench.peers:
        say(f"Counting steps in {name}")
        with scratch() as folder, PEERS[name](folder) as command:
            # One round of Temporal lasts long enough to be steady.
            peers[name] = both_rates(bench, command, 1 if name == "Temporal" else ROUNDS)
    # What a peer left unwritten must not be written in Pawl's time.
    os.sync()
    package = {"PAWL_BINARY": bench.pawl, "PYTHONPATH": ROOT / "packages/python"}
    from_python = ["env", *(f"{name}={value}" for name, value in package.items()), sys.executable, "-B"]
    yield from compare(bench, [bench.steps], peers, "Steps a second {}, over the best peer's", (3, 5))
    if in_python := {name: both for name, both in peers.items() if name != "Restate"}:
        title = "The same {} from Python, over the best Python peer's"
        yield from compare(bench, [*from_python, HERE / "peers/pawl_steps.py"], in_python, title, (1.5, 3))


def compare(
    bench: Bench, program: Command, peers: dict[str, tuple[float, float]], title: str, targets: tuple[float, float]
) -> Iterator[Figure]:
    with scratch() as folder:
        (folder / "pawl.toml").write_text(ALLOW)
        pawl = both_rates(bench, [*program, folder], ROUNDS)
    for at, case in enumerate(["in sequence", f"{bench.scaled(CHAINS, least=2)} at once"]):
        ranked = sorted(((both[at], name) for name, both in peers.items()), reverse=True)
        source = "; ".join(f"{name} {digits(rate)}" for rate, name in [(pawl[at], "Pawl"), *ranked])
        yield Figure(title.format(case), pawl[at] / ranked[0][0], source, at_least=targets[at])

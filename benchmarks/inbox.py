"""Whether the inbox slows down as the journal grows a hundredfold, with the same proposals spread through it."""

import http.client
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from bench import Bench, Figure, say, scratch
from growth import in_time, turn_about
from programs import ALLOW, Cost, client, configure, cpu_seconds, effects, run

SMALL, PROPOSALS, IN_FLIGHT, ROUNDS, RUN_ACTIONS = 1000, 20, 20, 41, 20
APPROVER = '[principals.approver]\ntoken = "benchmark"\nrole = "approver"\n'
# What the page asks for, and the most that it may slow down.
QUESTIONS = {
    "opening it": (
        ["me", "pulse", *(f"actions?limit=200&state={it}" for it in ["unknown", "proposed", "approved"])],
        2,
    ),
    "a page of history": (["actions?limit=50"], None),
    "a page of runs": (["runs?limit=20"], None),
}


def fill(bench: Bench, folder: Path, actions: int) -> None:
    say(f"Filling a store with {actions:,} actions")
    with client([bench.pawl, "mcp"], configure(folder, ALLOW + APPROVER)) as pawl:
        for start in range(0, actions, IN_FLIGHT):
            for number in range(start, start + IN_FLIGHT):
                pawl.send(b"count" if number % (actions // PROPOSALS) else b"stow", b"%d" % (number // RUN_ACTIONS))
            for _ in range(IN_FLIGHT):
                pawl.receive(b'"pawl/action"')
    assert effects(folder) == actions - PROPOSALS


@contextmanager
def served(bench: Bench, folder: Path) -> Iterator[Callable[[list[str]], Cost]]:
    command = [str(bench.pawl), "serve", "--json", "--listen", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            address = json.loads(server.stdout.readline())["listen"].removeprefix("http://")
            with closing(http.client.HTTPConnection(address)) as connection:
                yield partial(get, connection, server.pid)
        finally:
            server.terminate()


def get(connection: http.client.HTTPConnection, pid: int, paths: list[str]) -> Cost:
    began, before = time.perf_counter(), cpu_seconds(pid)
    for path in paths:
        connection.request("GET", f"/api/v1/{path}", headers={"authorization": "Bearer benchmark"})
        answer = connection.getresponse()
        body = answer.read()
        assert answer.status == 200 and ("proposed" not in path or len(json.loads(body)) == PROPOSALS)
    return Cost(time.perf_counter() - began, cpu_seconds(pid) - before, 0)


def measure(bench: Bench) -> Iterator[Figure]:
    rounds, actions = bench.scaled(ROUNDS), bench.scaled(100 * SMALL // PROPOSALS, least=10) * PROPOSALS
    with scratch() as small, scratch() as large:
        fill(bench, small, bench.scaled(SMALL // PROPOSALS, least=2) * PROPOSALS)
        fill(bench, large, actions)
        with served(bench, small) as one, served(bench, large) as other:
            servers = {small: one, large: other}
            for name, (paths, at_most) in QUESTIONS.items():

                def ask(folder: Path, paths: list[str] = paths) -> Cost:
                    return servers[folder](paths)

                yield in_time(f"{actions:,} actions: {name}", turn_about(ask, [small, large], rounds), at_most)
        listed = turn_about(partial(run, [bench.pawl, "list", "--state=proposed", "--json"]), [small, large], rounds)
        assert len(json.loads((large / "output").read_bytes())) == PROPOSALS
        yield in_time(f"{actions:,} actions: `list --state proposed`", listed, 2)

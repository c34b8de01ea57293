"""What `pawl mcp` adds to a call, against the recipient alone and against one commit on the same disk."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing

from bench import Bench, Figure, digits, duration, say, scratch
from programs import RECIPIENT, Client, client, configure, effects, median_seconds, peak_mib

CALLS, IN_FLIGHT, ROUNDS = 1000, 64, 3


def seconds_each(through: Client, changes: int) -> float:
    """With as many in flight as there may be."""
    began, ahead = time.perf_counter(), min(IN_FLIGHT, changes)
    for _ in range(ahead):
        through.send(b"count")
    for _ in range(changes - ahead):
        through.receive()
        through.send(b"count")
    for _ in range(ahead):
        through.receive()
    return (time.perf_counter() - began) / changes


def measure(bench: Bench) -> Iterator[Figure]:
    say("Calling through the gateway")
    calls = bench.scaled(CALLS, least=20)
    with (
        scratch() as bare,
        scratch() as guarded,
        closing(sqlite3.connect(bare / "floor.db", isolation_level=None)) as floor,
        client(RECIPIENT, bare) as direct,
        client([bench.pawl, "mcp"], configure(guarded)) as pawl,
    ):
        floor.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE floor (row BLOB)")
        steps = [
            lambda: floor.execute("INSERT INTO floor VALUES (zeroblob(256))"),
            lambda: direct.call(b"look"),
            lambda: pawl.call(b"look"),
            lambda: direct.call(b"count"),
            lambda: pawl.call(b"count"),
        ]
        rounds = [
            [*(median_seconds(step, calls) for step in steps), seconds_each(pawl, 5 * calls)] for _ in range(ROUNDS)
        ]
        peak = peak_mib(pawl.pid)
        assert effects(guarded) == ROUNDS * 6 * calls, "a change did not reach the recipient"
    commit, bare_read, read, bare_change, change, crowded = map(min, zip(*rounds, strict=True))
    added = change - bare_change
    yield Figure("`read_vs_direct`", read / bare_read, f"{duration(read)} against {duration(bare_read)}", at_most=2.5)
    yield Figure("`change_in_commits`", added / commit, f"{duration(added)} against {duration(commit)}", at_most=3.5)
    yield Figure("`changes_per_commit_time`", commit / crowded, f"{digits(1 / crowded)} a second", at_least=1.5)
    yield Figure("`peak_rss_mib`", peak, "", at_most=30)

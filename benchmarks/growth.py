"""Compares what one piece of work costs at two sizes."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import Bench, Figure, digits, duration, say
from programs import Cost, client, cpu_seconds, median_seconds, peak_mib

# The most that ten times the size may cost, for work that does not depend on it and for work that does.
FLAT, LINEAR = 1.5, 10


def turn_about(work: Callable[[Path], Cost], folders: Sequence[Path], rounds: int) -> list[Cost]:
    """The median cost in each folder. They take turns, so that a busy moment falls on all alike."""
    turns = [[work(folder) for folder in folders] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*turns, strict=True)]


def in_time(name: str, costs: Sequence[Cost], at_most: float | None) -> Figure:
    small, large = costs
    source = (
        f"{duration(small.seconds)}, {duration(large.seconds)}; CPU {digits(large.cpu_seconds / small.cpu_seconds)}"
    )
    return Figure(name, large.seconds / small.seconds, source, at_most=at_most)


def in_memory(name: str, costs: Sequence[Cost], at_most: float) -> Figure:
    small, large = (cost.peak_mib for cost in costs)
    return Figure(f"{name}, peak memory", large / small, f"{digits(small)} MiB, {digits(large)} MiB", at_most=at_most)


def start_up(bench: Bench, folders: Sequence[Path]) -> list[Cost]:
    """From starting `pawl mcp` until it has listed its tools and made one change."""

    def work(folder: Path) -> Cost:
        began = time.perf_counter()
        with client([bench.pawl, "mcp"], folder) as pawl:
            pawl.ask("tools/list", {})
            pawl.call(b"count")
            return Cost(time.perf_counter() - began, cpu_seconds(pawl.pid), peak_mib(pawl.pid))

    say("Starting the gateway")
    return turn_about(work, folders, bench.scaled(15))


def a_call(bench: Bench, folders: Sequence[Path], tool: bytes) -> list[Cost]:
    calls = bench.scaled(300, least=10)

    def work(folder: Path) -> Cost:
        with client([bench.pawl, "mcp"], folder) as pawl:
            pawl.call(tool)
            before = cpu_seconds(pawl.pid)
            seconds = median_seconds(lambda: pawl.call(tool), calls)
            return Cost(seconds, (cpu_seconds(pawl.pid) - before) / calls, peak_mib(pawl.pid))

    say("Calling through the gateway")
    return turn_about(work, folders, bench.scaled(9))

"""The benchmarks that are programs of their own, with options of their own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from bench import HERE, ROOT, Bench, Figure, digits, duration, say
from programs import Command


def json_lines(bench: Bench, command: Command) -> list[Any]:
    env = {**os.environ, "PAWL": str(bench.pawl), "PYTHONDONTWRITEBYTECODE": "1"}
    return [json.loads(line) for line in subprocess.check_output(command, env=env).splitlines()]


def postgres(bench: Bench) -> Iterator[Figure]:
    say("Calling through the gateway, on PostgreSQL")
    command: Command = [sys.executable, HERE / "postgres.py", "--seconds", str(bench.scaled(3))]
    if "PAWL_TEST_POSTGRES" not in os.environ:
        subprocess.run([ROOT / "tests/postgres/install.sh"], stdout=sys.stderr, check=True)
        command = [sys.executable, ROOT / "tests/postgres/server.py", *command]
    [rates] = json_lines(bench, command)
    floors = [("pgbench's inserts", "pgbench_per_s", 1 / 3), ("its prepared inserts", "pgbench_prepared_per_s", None)]
    for name, key, target in floors:
        source = f"{digits(rates['changes_per_s'])} against {digits(rates[key])}"
        yield Figure(f"Changes a second, over {name}", rates["changes_per_s"] / rates[key], source, at_least=target)
    name = "Milliseconds from an approval in one process to the outcome at a waiter in another"
    yield Figure(name, rates["approval_to_outcome_s"] * 1000, f"the median of {rates['approvals']}")


def context(bench: Bench) -> Iterator[Figure]:
    [report] = json_lines(bench, [bench.pawl, "context-benchmark", HERE / "context/manifest.tsv"])
    for key in ["relevance_precision", "evidence_recall"]:
        ratio = report["total"][key]
        yield Figure(f"`{key}`", ratio["numerator"] / ratio["denominator"], f"{len(report['cases'])} cases")
    for size in json_lines(bench, [sys.executable, HERE / "context/speed.py", *bench.bm25]) if bench.bm25 else []:
        source = f"{duration(size['pawl']['wall_s'])} against {duration(size['bm25']['wall_s'])}"
        yield Figure(f"{size['python_lines']:,} lines: time over BM25's", size["pawl_to_bm25"]["wall_s"], source)

#!/usr/bin/env python3
"""Time `pawl context` and a BM25 baseline, turn about, on one tree and on copies of it.

Each measurement is a new process, after the tree's contents were dropped from the page cache. Linux only.
$PAWL names the binary. One JSON line is printed for each size.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

PACK_BYTES = 32_000
BASELINE = """
import pathlib, runpy, sys
scorer, tree, question, size = sys.argv[1:]
runpy.run_path(scorer)["pack_bm25"](pathlib.Path(tree), pathlib.Path(question).read_text("utf-8"), int(size))
"""


def measure(command: list[str], files: list[Path]) -> dict[str, float]:
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=quiet), 0)
    wall_s = time.perf_counter() - began
    if status != 0:
        sys.exit(f"{command[0]} failed with exit status {os.waitstatus_to_exitcode(status)}")
    return {"wall_s": wall_s, "cpu_s": usage.ru_utime + usage.ru_stime, "peak_mib": usage.ru_maxrss / 1024}


def compare(tree: Path, questions: list[str], scorer: Path) -> dict[str, object]:
    files = [path for path in tree.rglob("*") if path.is_file()]
    question, size = tree.with_name("question.txt"), str(PACK_BYTES)
    pawl = os.environ.get("PAWL", "target/release/pawl")
    commands = {
        "pawl": [pawl, "context", str(tree), "--question-file", str(question), "--max-bytes", size],
        "bm25": [sys.executable, "-B", "-c", BASELINE, str(scorer), str(tree), str(question), size],
    }
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in commands}
    for text in questions:
        question.write_text(text, "utf-8")
        for name, command in commands.items():
            runs[name].append(measure(command, files))
    medians = {name: {key: statistics.median(run[key] for run in own) for key in own[0]} for name, own in runs.items()}
    medians["pawl_to_bm25"] = {key: value / medians["bm25"][key] for key, value in medians["pawl"].items()}
    return {
        "python_lines": sum(path.read_bytes().count(b"\n") for path in files if path.suffix == ".py"),
        "load": round(os.getloadavg()[0], 1),
        **{name: {key: round(value, 2) for key, value in own.items()} for name, own in medians.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="a folder of Python code, which is all that the baseline reads")
    parser.add_argument("cases", type=Path, help='JSON lines, each with a "question"')
    parser.add_argument("scorer", type=Path, help="a Python file that defines pack_bm25(tree, question, max_bytes)")
    parser.add_argument("--questions", type=int, default=5, help="how many cases to ask (default: 5)")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 2, 4], help="the sizes (default: 1 2 4)")
    options = parser.parse_args()
    lines = options.cases.read_text("utf-8-sig").split("\n")
    questions = [json.loads(line)["question"] for line in lines if line.strip()][: options.questions]
    for copies in options.copies:
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch, "tree")
            for copy in range(copies):
                shutil.copytree(options.tree, tree / str(copy), symlinks=True)
            # Pages that are not yet written cannot be dropped.
            os.sync()
            print(json.dumps(compare(tree, questions, options.scorer)), flush=True)


if __name__ == "__main__":
    main()

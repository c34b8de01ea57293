#!/usr/bin/env python3
"""Fit the weights in crates/pawl-context/src/rank/signs.rs to real fixes, and score them on unseen projects.

CASES has lines like those of history.py. REPOS holds a clone of each project as OWNER+NAME. Each project in turn is
left out of the fit, and its cases are then packed with the weights that the others gave. Last come the weights from all
cases. The cases of --also join every fit that does not leave their project out, and are not scored. $PAWL names the
binary. It needs numpy.
"""

import argparse
import functools
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]

Case = dict[str, Any]
Array = Any

# How hard a weight is pulled back to its rough one, for each unit of its sign's variance.
PULL = 25.0
# What a case of --also counts for. Those are made from commits, and are less like a report.
ALSO_WEIGHT = 0.4
# These fixes never edit a test or a document, though other questions are about those.
FIXED = {"IsTest", "IsText"}
# Few of these reports depend on a frame, a handler or a subclass, so a fit alone would drop those signs.
LEAST = {"Frame": 1.0, "Handler": 0.5, "BaseNamed": 0.3, "FromNamesakes": 0.5}
# A fit sees the pieces that the rough weights like best, and a sample of the rest.
BEST_PIECES, SAMPLED_PIECES = 400, 200


@dataclass
class Sample:
    """The signs of one case's pieces, how many pieces each stands for, and its share of the fix."""

    project: str
    signs: Array
    counts: Array
    wanted: Array
    weight: float


def context(case: Case, repos: Path, trees: Path, option: str) -> bytes:
    name = case["repo"].replace("/", "+")
    tree = trees / f"{name}@{case['commit'][:12]}"
    if not tree.exists():
        archive = subprocess.check_output(["git", "-C", repos / name, "archive", case["commit"]])
        partial = Path(tempfile.mkdtemp(dir=trees))
        subprocess.run(["tar", "x", "-C", partial], input=archive, check=True)
        partial.rename(tree)
    command = [os.environ.get("PAWL", "target/release/pawl"), "context", str(tree), "--question-file", "-", "--json"]
    return subprocess.check_output([*command, option], input=case["question"].encode())


def sample(case: Case, table: bytes, weight: float) -> tuple[dict[str, Any], Sample]:
    line, _, floats = table.partition(b"\n")
    head = json.loads(line)
    rows = np.frombuffer(floats, "<f4").reshape(head["rows"], -1)
    place, signs = dict(zip(head["place"], rows.T)), rows[:, len(head["place"]) :]
    is_edited = np.zeros(len(rows), bool)
    for path, number in case["edited"]:
        if path in head["paths"]:
            # A blank line goes with the piece above it.
            above = (place["path"] == head["paths"].index(path)) & (place["start"] <= number)
            is_edited[np.flatnonzero(above)[-1:]] = True
    # Imports get their chance by a rule of their own.
    is_ranked = (place["is_led_to"] > 0) & (place["is_imports"] == 0)
    edited, others = np.flatnonzero(is_ranked & is_edited), np.flatnonzero(is_ranked & ~is_edited)
    others = others[np.argsort(-(signs @ np.array(head["rough"], "f4"))[others], kind="stable")]
    best, rest = others[:BEST_PIECES], others[BEST_PIECES:]
    step = len(rest) // SAMPLED_PIECES + 1
    kept = np.concatenate([edited, best, rest[::step]])
    position = np.arange(len(kept))
    counts = np.where(position < len(edited) + len(best), 1.0, step)
    wanted = (position < len(edited)) / max(len(edited), 1)
    return head, Sample(case["repo"], signs[kept].astype(float), counts, wanted, weight)


def fit(head: dict[str, Any], samples: list[Sample]) -> Array:
    """Newton's method on the likelihood of the edited pieces, where a case's chances add up to 1."""
    samples = [it for it in samples if it.wanted.any()]
    rough = np.array(head["rough"])
    pull = PULL * np.mean([it.signs[:BEST_PIECES].var(axis=0) for it in samples], axis=0) + 0.1
    is_fitted = np.array([name not in FIXED for name in head["signs"]])
    # A sign that speaks for a piece may come to count for nothing, but never against it.
    least = np.where(rough < 0, -np.inf, [LEAST.get(name, 0.0) for name in head["signs"]])
    weights = np.maximum(rough, least)
    for _ in range(40):
        slope, curve = pull * (weights - rough), np.diag(pull)
        for it in samples:
            odds = it.signs @ weights
            chances = np.exp(odds - odds.max()) * it.counts
            chances /= chances.sum()
            mean = chances @ it.signs
            slope += it.weight * (mean - it.wanted @ it.signs)
            curve += it.weight * ((it.signs.T * chances) @ it.signs - np.outer(mean, mean))
        is_free = is_fitted & ((weights > least) | (slope < 0))
        step = np.linalg.solve(curve[np.ix_(is_free, is_free)], slope[is_free])
        before = weights.copy()
        weights[is_free] -= step / max(1.0, abs(step).max())
        weights = np.maximum(weights, least)
        if abs(weights - before).max() < 0.02:
            break
    return weights.round(2)


def score(case: Case, output: bytes) -> Array:
    """Whether the pack shows every edited line, some edited line, and the file."""
    spans = json.loads(output)["spans"]
    shown = [
        any(it["path"] == path and it["start"] <= line <= it["end"] for it in spans) for path, line in case["edited"]
    ]
    return np.array([all(shown), any(shown), any(it["path"] == case["edited"][0][0] for it in spans)], int)


def read(path: Path) -> list[Case]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("repos", type=Path)
    parser.add_argument("trees", type=Path, help="where each case's commit is exported, and kept for the next run")
    parser.add_argument("--also", type=Path, help="more cases to fit to, such as those of history.py --tests")
    options = parser.parse_args()
    options.trees.mkdir(parents=True, exist_ok=True)
    run = functools.partial(context, repos=options.repos, trees=options.trees)
    cases, also = read(options.cases), read(options.also) if options.also else []
    weighed = [(case, 1.0) for case in cases] + [(case, ALSO_WEIGHT) for case in also]
    heads, samples = zip(*(sample(case, run(case, option="--signs"), weight) for case, weight in weighed))
    for project in sorted({case["repo"] for case in cases}):
        weights = fit(heads[0], [it for it in samples if it.project != project])
        own, option = [case for case in cases if case["repo"] == project], "--weights=" + ",".join(map(str, weights))
        every, some, file = np.sum([score(case, run(case, option=option)) for case in own], axis=0)
        print(f"{project}: of {len(own)}, every line in {every}, some line in {some}, the file in {file}", flush=True)
    for name, rough, weight in zip(heads[0]["signs"], heads[0]["rough"], fit(heads[0], list(samples))):
        print(f"    {name}: {rough}, {weight + 0.0};")


if __name__ == "__main__":
    main()

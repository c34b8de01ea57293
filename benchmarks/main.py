"""Measures Pawl, and prints each figure beside its target, as Markdown. It exits 1 only if a benchmark breaks."""

import argparse
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import gateway
import hooks
import inbox
import peer_rates
import scripts
import sizes
import snapshots
from bench import ROOT, Bench, say

BENCHMARKS = {
    "gateway": gateway.measure,
    "peers": peer_rates.measure,
    "sizes": sizes.measure,
    "snapshots": snapshots.measure,
    "hooks": hooks.measure,
    "inbox": inbox.measure,
    "postgres": scripts.postgres,
    "context": scripts.context,
}


def program(variable: str, target: list[str], built: str) -> Path:
    if named := os.environ.get(variable):
        return Path(named).resolve() if Path(named).is_file() else sys.exit(f"{variable} names no file: {named}")
    subprocess.run(["cargo", "build", "--release", "--locked", *target], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / built


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = f"Linux {platform.release()}, Python {platform.python_version()}"
    return f"{os.cpu_count()} cores ({model}), {memory:.0f} GiB, {system}; load {os.getloadavg()[0]:.1f} at the start."


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="of every size and count, up to 1 (default: 1)")
    parser.add_argument("--peer", action="append", choices=list(peer_rates.PEERS), help="only these (default: all)")
    parser.add_argument("--bm25", nargs=3, metavar=("TREE", "CASES", "SCORER"), help="also time context against it")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    elif not 0 < options.scale <= 1:
        parser.error("--scale is above 0, and at most 1")
    elif sys.platform != "linux":
        parser.error("the benchmarks read /proc, so they need Linux")

    # `snapshots` is a part of `sizes`.
    names = options.names or [name for name in BENCHMARKS if name != "snapshots"]
    pawl, steps = program("PAWL", ["--bin", "pawl"], "pawl"), Path()
    if {"peers", "sizes"} & set(names):
        steps = program("PAWL_STEPS", ["--example", "steps"], "examples/steps")
    bench = Bench(pawl, steps, options.scale, options.peer or list(peer_rates.PEERS), options.bm25)
    print(machine() + ("" if bench.scale == 1 else f" Sizes are scaled by {bench.scale:g}."))
    print("\n| Benchmark | Figure | Measured | From | Target |\n|---|---|---|---|---|", flush=True)
    for name in names:
        began = time.monotonic()
        for figure in BENCHMARKS[name](bench):
            say("")
            print(f"| {name} | {figure.row()} |", flush=True)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()

"""What every benchmark is given, and what it gives back."""

import math
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
# Not the system's temporary folder, which may be in memory, where a sync is free.
WORK = ROOT / "target/benchmarks"


@dataclass(frozen=True)
class Bench:
    pawl: Path
    steps: Path
    scale: float
    peers: list[str]
    bm25: list[str] | None

    def scaled(self, count: int, least: int = 1) -> int:
        return max(least, round(count * self.scale))


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    source: str
    at_most: float | None = None
    at_least: float | None = None

    def row(self) -> str:
        target = ""
        if self.at_most is not None:
            target = f"at most {self.at_most:g}: {'met' if self.value <= self.at_most else '**missed**'}"
        elif self.at_least is not None:
            target = f"at least {self.at_least:.3g}: {'met' if self.value >= self.at_least else '**missed**'}"
        return f"{self.name} | {digits(self.value)} | {self.source} | {target}"


def digits(value: float) -> str:
    """Three digits, or all of a larger number's whole part."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value) or 1)))}f}"


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in [("s", 1), ("ms", 1e-3)] if abs(seconds) >= pair[1]), ("µs", 1e-6))
    return f"{digits(seconds / size)} {unit}"


def say(words: str) -> None:
    """What is going on, on one line of a terminal."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{words}", end="", file=sys.stderr, flush=True)


@contextmanager
def scratch() -> Iterator[Path]:
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=WORK) as folder:
        yield Path(folder)

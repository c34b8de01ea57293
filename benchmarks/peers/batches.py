"""The command line of each peer's program, which is that of `steps.rs`: PLACE CHAINSxSTEPS…"""

import sys
import time
from collections.abc import Iterator

PLACE = sys.argv[1]
# Appending is atomic, where adding one is not.
counted: list[None] = []


def batches() -> Iterator[tuple[list[str], int]]:
    """The names of each batch's chains, and their length. The loop's body is timed."""
    for number, batch in enumerate(sys.argv[2:]):
        chains, steps = map(int, batch.split("x"))
        began = time.perf_counter()
        yield [f"{number}-{chain}" for chain in range(chains)], steps
        print(len(counted), time.perf_counter() - began, flush=True)
        counted.clear()

"""Pawl's own Python package, with a plain function, and a thread for each chain as the other Python peers have."""

from concurrent.futures import ThreadPoolExecutor

from batches import PLACE, batches, counted
from pawl import Pawl


def count(order: str, amount: int) -> None:
    counted.append(None)


def main() -> None:
    with Pawl(PLACE) as pawl, ThreadPoolExecutor(64) as threads:
        pawl.tool(count)

        def chain(name: str, steps: int) -> None:
            for step in range(steps):
                action = pawl.call("count", {"order": f"{name}-{step}", "amount": 1}, run=name)
                assert action.state == "done", action

        for names, steps in batches():
            for running in [threads.submit(chain, name, steps) for name in names]:
                running.result()


if __name__ == "__main__":
    main()

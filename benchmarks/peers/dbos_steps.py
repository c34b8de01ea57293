"""DBOS on SQLite, switched to WAL, which is faster than its default journal and syncs every commit too."""

import sqlite3
from contextlib import closing

from batches import PLACE, batches, counted
from dbos import DBOS


@DBOS.step()
def count() -> None:
    counted.append(None)


@DBOS.workflow()
def chain(steps: int) -> None:
    for _ in range(steps):
        count()


def main() -> None:
    with closing(sqlite3.connect(f"{PLACE}/dbos.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        assert database.execute("PRAGMA synchronous").fetchone() == (2,), "this SQLite does not sync each commit"
    url = f"sqlite:///{PLACE}/dbos.db"
    DBOS(config={"name": "steps", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})
    DBOS.launch()
    for names, steps in batches():
        for handle in [DBOS.start_workflow(chain, steps) for _ in names]:
            handle.get_result()
    DBOS.destroy()


if __name__ == "__main__":
    main()

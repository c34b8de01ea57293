"""LangGraph with its SQLite checkpointer, and the one `durability` that stores each step before the next begins."""

from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

from batches import PLACE, batches, counted
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, StateGraph


class Chain(TypedDict):
    remaining: int


def count(state: Chain) -> Chain:
    counted.append(None)
    return {"remaining": state["remaining"] - 1}


def main() -> None:
    builder = StateGraph(Chain).add_node("count", count).set_entry_point("count")
    builder.add_conditional_edges("count", lambda state: END if state["remaining"] == 0 else "count")
    with SqliteSaver.from_conn_string(f"{PLACE}/langgraph.db") as saver, ThreadPoolExecutor(64) as threads:
        saver.setup()
        assert saver.conn.execute("PRAGMA synchronous").fetchone() == (2,), "this SQLite does not sync each commit"
        graph = builder.compile(saver)

        def chain(name: str, steps: int) -> None:
            graph.invoke(Chain(remaining=steps), {"configurable": {"thread_id": name}}, durability="sync")

        for names, steps in batches():
            for running in [threads.submit(chain, name, steps) for name in names]:
                running.result()


if __name__ == "__main__":
    main()

"""A LangGraph graph whose node pays a refund through Pawl. Run it again to resume it, after a crash or a decision.

python refund.py ORDER AMOUNT
"""

import sys
from typing import Any, NotRequired, TypedDict

import through_pawl
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt


class Refund(TypedDict):
    order: str
    amount: int
    outcome: NotRequired[through_pawl.Action]


def pay(state: Refund, config: RunnableConfig) -> dict[str, through_pawl.Action]:
    thread, place = config["configurable"]["thread_id"], config["metadata"]
    key = f"{thread}/{place['langgraph_node']}/{place['langgraph_step']}"  # the same whenever this step is run again
    while True:
        action = through_pawl.call("refund", {"order": state["order"], "amount": state["amount"]}, key=key, run=thread)
        if action["state"] not in through_pawl.WAITS:
            return {"outcome": action}
        # A resumed node runs again from its top, and so asks Pawl again. The resume value decides nothing.
        interrupt(through_pawl.describe(action))


def main(order: str, amount: int) -> int:
    builder = StateGraph(Refund).add_node(pay, retry_policy=RetryPolicy(retry_on=through_pawl.TryAgain))
    config: RunnableConfig = {"configurable": {"thread_id": f"refund-{order}"}}
    with SqliteSaver.from_conn_string("langgraph.sqlite") as saver:
        graph = builder.add_edge(START, "pay").compile(checkpointer=saver)
        saved = graph.get_state(config)
        start: Refund | Command[Any] | None = None
        if saved.interrupts:
            start = Command(resume=True)
        elif not saved.values:
            start = {"order": order, "amount": amount}
        # "sync" has the step's number on disk before the step runs.
        state = graph.invoke(start, config, durability="sync")
    if "__interrupt__" in state:
        print(state["__interrupt__"][0].value)
        return 3
    print(through_pawl.describe(state["outcome"]))
    return 0 if state["outcome"]["state"] == "done" else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])) if len(sys.argv) == 3 else __doc__)

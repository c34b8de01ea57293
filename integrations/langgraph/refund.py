"""A LangGraph graph whose node pays a refund through Pawl. Run it again to resume it, after a crash or a decision.

python refund.py ORDER AMOUNT
"""

import os
import sys
from typing import Any, NotRequired, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from pawl import Pawl, PawlError

pawl = Pawl(url=os.environ.get("PAWL_URL", "http://127.0.0.1:8790"), token=os.environ.get("PAWL_TOKEN"))


class Refund(TypedDict):
    order: str
    amount: int
    outcome: NotRequired[str]


def pay(state: Refund, config: RunnableConfig) -> dict[str, str]:
    thread, place = config["configurable"]["thread_id"], config["metadata"]
    key = f"{thread}/{place['langgraph_node']}/{place['langgraph_step']}"  # the same whenever this step is run again
    while True:
        action = pawl.call("refund", {"order": state["order"], "amount": state["amount"]}, key=key, run=thread)
        if not action.pending and action.state not in ("unknown", "unsent"):
            return {"outcome": str(action)}
        # A resumed node runs again from its top, and so asks Pawl again. The resume value decides nothing.
        interrupt(str(action))


def main(order: str, amount: int) -> int:
    retry = RetryPolicy(retry_on=lambda error: isinstance(error, PawlError) and error.retryable)
    builder = StateGraph(Refund).add_node(pay, retry_policy=retry)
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
    print(state["outcome"])
    return 0 if state["outcome"].startswith("done") else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])) if len(sys.argv) == 3 else __doc__)

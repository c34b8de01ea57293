"""A Temporal workflow whose activity pays a refund through Pawl.

python refund.py worker
python refund.py start ORDER AMOUNT
"""

import asyncio
import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from pawl import Pawl, PawlError


@functools.cache
def pawl() -> Pawl:
    """It is made on first use, since Temporal imports this file again for each workflow."""
    return Pawl(url=os.environ.get("PAWL_URL", "http://127.0.0.1:8790"), token=os.environ.get("PAWL_TOKEN"))


@activity.defn
def pay(order: str, amount: int) -> str:
    step = activity.info()
    key = f"{step.workflow_id}/{step.activity_id}"  # the same in every attempt, on every worker
    try:
        action = pawl().call("refund", {"order": order, "amount": amount}, key=key, run=str(step.workflow_id))
    except PawlError as error:
        raise ApplicationError(error.why, type=error.reason, non_retryable=not error.retryable) from None
    if action.state == "done":
        return str(action)
    # Temporal polls by retrying: no worker is held meanwhile, and its UI shows this as the activity's last failure.
    waits = action.pending or action.state in ("unknown", "unsent")
    raise ApplicationError(str(action), type=action.state, non_retryable=not waits)


@workflow.defn
class Refund:
    @workflow.run
    async def run(self, order: str, amount: int) -> str:
        paid: str = await workflow.execute_activity(
            pay,
            args=[order, amount],
            activity_id="pay",
            # An attempt that times out is harmless: the next one joins the action that it began.
            start_to_close_timeout=timedelta(seconds=10),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=5)),
        )
        return paid


async def main() -> None:
    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "127.0.0.1:7233"))
    queue = os.environ.get("TEMPORAL_TASK_QUEUE", "refunds")
    match sys.argv[1:]:
        case ["worker"]:
            threads = ThreadPoolExecutor(100)
            await Worker(
                client, task_queue=queue, workflows=[Refund], activities=[pay], activity_executor=threads
            ).run()
        case ["start", order, amount]:
            try:
                arguments = [order, int(amount)]
                print(await client.execute_workflow(Refund.run, args=arguments, id=f"refund-{order}", task_queue=queue))
            except WorkflowFailureError as failure:
                sys.exit(str(failure.cause.__cause__))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    asyncio.run(main())

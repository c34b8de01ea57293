"""A Temporal worker and its client. Local activities would be faster, but are not stored one by one."""

import asyncio
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from batches import PLACE, batches, counted


@activity.defn
async def count() -> None:
    counted.append(None)


@workflow.defn
class Chain:
    @workflow.run
    async def run(self, steps: int) -> None:
        for _ in range(steps):
            await workflow.execute_activity(count, start_to_close_timeout=timedelta(minutes=5))


async def main() -> None:
    client = await Client.connect(PLACE)
    async with Worker(client, task_queue="steps", workflows=[Chain], activities=[count]):
        for names, steps in batches():
            chains = [client.execute_workflow(Chain.run, steps, id=name, task_queue="steps") for name in names]
            await asyncio.gather(*chains)


if __name__ == "__main__":
    asyncio.run(main())

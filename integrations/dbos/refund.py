"""A DBOS workflow whose step pays a refund through Pawl. Run it again to recover it after a crash.

python refund.py ORDER AMOUNT
"""

import os
import sys

from dbos import DBOS, SetWorkflowID
from pawl import Action, Pawl

pawl = Pawl(url=os.environ.get("PAWL_URL", "http://127.0.0.1:8790"), token=os.environ.get("PAWL_TOKEN"))


@DBOS.step(retries_allowed=True, max_attempts=10)
def pay(order: str, amount: int) -> Action:
    # Each look is a step with a number of its own, so the key has the step's name: all looks stand for one refund.
    key = f"{DBOS.workflow_id}/pay"
    return pawl.call("refund", {"order": order, "amount": amount}, key=key, run=str(DBOS.workflow_id))


@DBOS.workflow()
def refund(order: str, amount: int) -> Action:
    pause_s = 1
    while (action := pay(order, amount)).pending or action.state in ("unknown", "unsent"):
        print(action, flush=True)
        DBOS.set_event("waits", str(action))
        # A durable wait, which `DBOS.send(workflow_id, None, "decided")` cuts short.
        DBOS.recv("decided", timeout_seconds=pause_s)
        pause_s = min(pause_s * 2, 60)
    return action


def main(order: str, amount: int) -> int:
    DBOS(config={"name": "refunds", "system_database_url": "sqlite:///dbos.sqlite", "log_level": "WARNING"})
    DBOS.launch()
    try:
        with SetWorkflowID(f"refund-{order}"):
            action = DBOS.start_workflow(refund, order, amount).get_result()
    finally:
        DBOS.destroy()
    print(action)
    return 0 if action.state == "done" else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])) if len(sys.argv) == 3 else __doc__)

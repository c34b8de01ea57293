import json
import os
import subprocess
import tempfile
import uuid

import stage
from scenarios import Scenarios

STARTS_MAX = 3


def started(server):
    stage.until("Temporal's server", lambda: server.child.poll() is not None or "Server:" in server.said())
    return server.child.poll() is None


class Temporal(Scenarios, stage.Stage):
    engine = "temporal"

    @classmethod
    def setUpClass(cls):
        folder, port = cls.enterClassContext(tempfile.TemporaryDirectory()), str(stage.free_port())
        cls.address, cls.own = f"127.0.0.1:{port}", {"HOME": folder, "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        command = [os.environ["TEMPORAL"], "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
        # On a loaded machine the server may miss its own deadline for starting, and exit.
        for _ in range(STARTS_MAX):
            server = stage.Process(command, folder, cls.own)
            cls.addClassCleanup(server.kill)
            if started(server):
                return
        raise RuntimeError(f"Temporal's server did not start: {server.said()}")

    @classmethod
    def ask(cls, *args):
        command = [os.environ["TEMPORAL"], *args, "--address", cls.address, "--output", "json"]
        ran = subprocess.run(command, env=os.environ | cls.own, capture_output=True, check=False)
        return json.loads(ran.stdout) if ran.returncode == 0 else None

    def begin(self, amount):
        self.order = uuid.uuid4().hex
        self.env |= {"TEMPORAL_ADDRESS": self.address, "TEMPORAL_TASK_QUEUE": self.order}
        self.starter = self.example("start", self.order, amount)
        return self.recover()

    def recover(self):
        return self.example("worker")

    def waits(self, state):
        def shown():
            workflow = self.ask("workflow", "describe", "--workflow-id", f"refund-{self.order}") or {}
            # It has asked twice by then, so the second attempt must have joined the first one's action.
            pending = [step for step in workflow.get("pendingActivities", []) if step["attempt"] > 2]
            words = pending[0]["lastFailure"]["message"].split() if pending else []
            return words[:1] == [state] and words[1]

        action = stage.until(state, shown)
        self.assertEqual([each["id"] for each in self.pawl("list")], [action])
        return action

    def outcome(self):
        return self.starter.wait()

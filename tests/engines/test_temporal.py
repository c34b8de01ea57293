import json
import os
import subprocess
import tempfile
import uuid

import stage
from scenarios import Scenarios


class Temporal(Scenarios, stage.Stage):
    engine = "temporal"

    @classmethod
    def setUpClass(cls):
        folder, port = cls.enterClassContext(tempfile.TemporaryDirectory()), str(stage.free_port())
        cls.address, cls.own = f"127.0.0.1:{port}", {"HOME": folder, "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        command = [os.environ["TEMPORAL"], "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
        cls.addClassCleanup(stage.Process(command, folder, cls.own).kill)
        stage.until("Temporal's server", lambda: cls.ask("workflow", "count") is not None)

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

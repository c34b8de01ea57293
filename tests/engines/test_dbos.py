import re

import stage
from scenarios import Scenarios


class Dbos(Scenarios, stage.Stage):
    engine = "dbos"

    def begin(self, amount):
        self.amount = amount
        return self.recover()

    def recover(self):
        self.worker = self.example("A7", self.amount)
        return self.worker

    def waits(self, state):
        # It has asked twice by then, so the second step must have joined the first one's action.
        twice = re.compile(rf"^{state} (\w+) .*^{state} \1 ", re.MULTILINE | re.DOTALL)
        return stage.until(state, lambda: twice.search(self.worker.said()))[1]

    def outcome(self):
        return self.worker.wait()

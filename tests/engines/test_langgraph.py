import stage
from scenarios import Scenarios


class LangGraph(Scenarios, stage.Stage):
    engine = "langgraph"

    def begin(self, amount):
        self.amount = amount
        return self.recover()

    def recover(self):
        self.worker = self.example("A7", self.amount)
        return self.worker

    def waits(self, state):
        self.assertEqual(self.worker.wait(), (3, state))
        # Resuming the graph is no approval.
        self.assertEqual(self.recover().wait(), (3, state))
        action, self.worker = self.worker.said().split()[1], None
        return action

    def outcome(self):
        return (self.worker or self.recover()).wait()

"""The protocol itself, as a client in another language would meet it."""

import json

from stage import BINARY, Stage


class Protocol(Stage):
    def setUp(self):
        super().setUp()
        self.child = self.spawn(BINARY, "program")

    def send(self, line):
        print(line, file=self.child.stdin, flush=True)
        return self.said(self.child)

    def ask(self, method, id=1, **params):
        return self.send(json.dumps({"id": id, "method": method, "params": params}))

    def open(self, settings=""):
        self.assertEqual(self.ask("open", protocol=1, in_memory=True, settings=settings)["result"]["protocol"], 1)

    def test_another_version_is_refused_and_ends_the_child(self):
        self.assertIn("speaks protocol 1, not 2", self.ask("open", protocol=2)["error"]["why"])
        self.assertEqual(self.child.stdout.read(), "")

    def test_a_bad_message_is_answered_and_the_next_is_read(self):
        self.open("[limits]\nmessage_bytes_max = 1000")
        for line, id in [
            ("{", None),
            ("[" * 100_000, None),
            ('{"id": 2}', 2),
            ('{"method": "tools"}', None),
            ('{"id": 3, "method": "explode"}', 3),
            ('{"id": 4, "method": "open", "params": {"protocol": 1}}', 4),
            ('{"id": 5, "method": "call", "params": {"tool": "a", "colour": 1}}', 5),
            (json.dumps({"id": 6, "method": "call", "params": {"tool": "a" * 100_000}}), 6),
        ]:
            answer = self.send(line)
            self.assertEqual((answer["id"], answer["error"]["reason"]), (id, "invalid_request"))
        self.assertEqual(self.ask("tools")["result"], [])

    def test_a_tool_on_call_runs_only_in_its_call(self):
        self.open()
        self.ask("register", name="pay", on_call=True)
        proposals = [self.ask("call", tool="pay", key="k", only_propose=True)["result"] for _ in range(2)]
        self.assertEqual([(it["state"], it["replayed"]) for it in proposals], [("proposed", False), ("proposed", True)])
        approve = {"id": 3, "method": "approve", "params": {"id": proposals[0]["id"]}}
        self.assertEqual(self.send(json.dumps(approve))["result"]["state"], "approved")
        self.assertEqual(self.ask("serve")["result"], {})
        self.assertEqual(self.ask("call", tool="pay", key="k", only_propose=True)["result"]["state"], "approved")
        invocation = self.ask("call", id=9, tool="pay", key="k")
        self.assertEqual((invocation["request"], invocation["action"]), (9, proposals[0]["id"]))
        outcome = {"method": "outcome", "params": {"invoke": invocation["invoke"], "state": "done", "result": "7"}}
        self.assertEqual(self.send(json.dumps(outcome))["result"]["result"], "7")

    def test_only_proposing_runs_and_records_nothing_that_needs_no_approval(self):
        self.open('[[rules]]\ntools = ["*"]\nthen = "allow"')
        for tier in ("read", "irreversible"):
            self.ask("register", name=tier, tier=tier)
            self.assertEqual(self.ask("call", tool=tier, only_propose=True)["result"]["state"], "would_run")
        self.assertEqual(self.ask("list")["result"], [])

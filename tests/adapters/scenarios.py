"""What must hold in every framework. Each run is a process of its own, and deliveries are counted at the recipient.

A framework's module has `run(decisions)`. With `None` it starts its agent. Otherwise it resumes the last pause, where
each decision is `True`, `False` or edited arguments. It returns `("paused", COUNT)` or `("ended", WHAT THE MODEL WAS TOLD)`.
"""

import json
import multiprocessing
import os
import signal

import shop
from stage import BINARY, until

REFUND = {"id": "A7", "amount": 30}


class Scenarios:
    run_agent = None

    def agent(self, *decisions, calls=None):
        """It forks, since importing a framework takes longer than a test."""
        if calls:
            (self.folder / "calls").write_text(json.dumps(calls))
        said = self.folder / "said"
        said.unlink(missing_ok=True)

        def run():
            os.chdir(self.folder)
            os.environ.update(self.environment)
            try:
                ended = type(self).run_agent(None if calls else decisions)
            except ConnectionResetError:
                ended = "raised", ""
            shop.connect().close()
            said.write_text(json.dumps(ended))

        process = multiprocessing.get_context("fork").Process(target=run)
        process.start()
        self.addCleanup(process.kill)
        process.join(120)
        self.assertIn(process.exitcode, (0, -signal.SIGKILL))
        return tuple(json.loads(said.read_text())) if said.exists() else ("killed", "")

    def propose(self, *calls):
        calls = calls or [REFUND]
        self.assertEqual((self.agent(calls=calls), self.delivered()), (("paused", len(calls)), []))
        return self.pawl("list")[0]["id"]

    def assert_ended(self, said, words, delivered):
        self.assertEqual((said[0], self.delivered()), ("ended", delivered))
        self.assertIn(words, said[1])

    def states(self):
        return sorted(action["state"] for action in self.pawl("list"))

    def test_an_allowed_call_runs_without_a_pause(self):
        self.configure('[[rules]]\ntools = ["refund"]\nthen = "allow"\n')
        self.assert_ended(self.agent(calls=[REFUND]), "paid", [["A7", 30]])

    def test_a_refusal_is_told_to_the_model(self):
        self.configure('[[rules]]\ntools = ["refund"]\nthen = "deny"\nwhy = "Not today."\n')
        self.assert_ended(self.agent(calls=[REFUND]), "Not today.", [])

    def test_approve_after_a_restart_and_resume_twice(self):
        id = self.propose()
        self.assertEqual(self.pawl("show", id)["ask"], "Refund 30 on A7?")
        for _ in range(2):
            self.assert_ended(self.agent(True), "paid", [["A7", 30]])
        self.assertEqual(self.states(), ["done"])

    def test_approve_at_the_command_line_and_undo_there(self):
        id = self.propose()
        self.assertEqual((self.pawl("approve", id)["state"], self.delivered()), ("approved", []))
        self.assert_ended(self.agent(True), "paid", [["A7", 30]])
        self.pawl("undo", id, exit=3)
        self.assert_ended(self.agent(True), "undone", [["A7", 30], ["A7", -30]])

    def test_deny_in_the_framework(self):
        self.propose()
        self.assert_ended(self.agent(False), "", [])
        self.assertEqual(self.states(), ["denied"])

    def test_a_denial_at_the_command_line_outweighs_the_frameworks_yes(self):
        self.pawl("deny", self.propose(), "--why", "Too much.")
        self.assert_ended(self.agent(True), "Too much.", [])

    def test_the_frameworks_no_outweighs_an_approval_that_has_not_run(self):
        self.pawl("approve", self.propose())
        self.assert_ended(self.agent(False), "", [])
        self.assertEqual(self.states(), ["denied"])

    def test_edit_at_the_command_line(self):
        self.pawl("approve", self.propose(), "--args", '{"id": "A7", "amount": 5}')
        self.assert_ended(self.agent(True), "A person changed the arguments", [["A7", 5]])

    def test_each_of_two_calls_gets_its_own_decision(self):
        self.propose(REFUND, {"id": "B8", "amount": 40})
        self.assert_ended(self.agent(False, True), "paid", [["B8", 40]])
        self.assertEqual(self.states(), ["denied", "done"])

    def test_a_yes_does_not_pass_to_the_proposal_that_replaces_a_lapsed_one(self):
        self.propose()
        self.configure("epoch = 2")
        self.agent(True)
        self.assertEqual(self.delivered(), [])

    def test_with_an_agents_token_the_frameworks_yes_approves_nothing(self):
        self.configure(f'[principals.bot]\nrole = "agent"\ntoken = "{"t" * 32}"\n')
        server = self.spawn(BINARY, "serve", "--json", "--listen", "127.0.0.1:0")
        self.environment.update(URL=self.said(server)["url"], TOKEN="t" * 32)
        id = self.propose()
        self.agent(True)
        self.assertEqual((self.states(), self.delivered()), (["proposed"], []))
        self.pawl("approve", id)
        self.assert_ended(self.agent(True), "paid", [["A7", 30]])

    def test_a_kill_between_effect_and_record(self):
        id = self.propose({"id": "kill", "amount": 30})
        self.assertEqual(self.agent(True)[0], "killed")
        until(lambda: self.state(id) == "unknown")
        self.assert_ended(self.agent(True), "may or may not have taken effect", [["kill", 30]])

    def test_an_exception_is_unknown_whatever_the_framework_makes_of_it(self):
        self.propose({"id": "broken", "amount": 30})
        self.agent(True)
        self.assertEqual(self.states(), ["unknown"])
        self.assert_ended(self.agent(True), "may or may not have taken effect", [["broken", 30]])


class Editing:
    """For a framework whose pause takes edits."""

    def test_edit_in_the_framework_and_resume_twice(self):
        self.propose()
        for _ in range(2):
            self.assert_ended(self.agent({"id": "A7", "amount": 5}), "A person changed the arguments", [["A7", 5]])
        self.assertEqual(self.states(), ["done", "superseded"])

    def test_an_edit_passes_the_gate_too(self):
        self.configure('[[rules]]\ntools = ["refund"]\nwhen = "args.amount > 100"\nthen = "deny"\nwhy = "Never."\n')
        self.propose()
        self.assert_ended(self.agent({"id": "A7", "amount": 500}), "Never.", [])

"""What must hold under every engine. Deliveries are counted at the shop."""

from stage import until

SMALL, LARGE = "15", "500"


class Scenarios:
    """An engine gives `begin(amount)` and `recover()`, which start a worker; `waits(state)`, which returns the id of the
    action once the engine shows that it waits for it; and `outcome()`, which lets the workflow end."""

    def kill_between_effect_and_record(self, *others):
        self.may_answer.clear()
        worker = self.begin(SMALL)
        until("the first delivery", lambda: self.paid)
        for process in (worker, *others):
            process.kill()
        self.may_answer.set()

    def test_a_killed_worker_pays_twice_without_pawl(self):
        self.without_pawl()
        self.kill_between_effect_and_record()
        self.recover()
        self.assertEqual(self.outcome(), (0, "done"))
        self.assert_paid(2)

    def test_a_killed_worker_pays_once_with_pawl(self):
        self.serve()
        self.kill_between_effect_and_record()
        self.recover()
        self.assertEqual(self.outcome(), (0, "done"))
        self.assertEqual([action["state"] for action in self.pawl("list")], ["done"])
        self.assert_paid(1)

    def test_if_pawl_is_killed_too_the_workflow_waits_on_the_unknown(self):
        self.kill_between_effect_and_record(self.serve())
        self.serve()
        self.recover()
        self.pawl("resolve", self.waits("unknown"), "--done")
        self.assertEqual(self.outcome(), (0, "done"))
        self.assert_paid(1)

    def test_a_proposal_is_paid_once_it_is_approved(self):
        self.serve()
        self.begin(LARGE)
        proposal = self.waits("proposed")
        self.assertEqual(self.paid, [])
        self.pawl("approve", proposal)
        self.assertEqual(self.outcome(), (0, "done"))
        self.assert_paid(1)

    def test_a_denial_ends_the_workflow(self):
        self.serve()
        self.begin(LARGE)
        self.pawl("deny", self.waits("proposed"))
        self.assertEqual(self.outcome(), (1, "denied"))
        self.assert_paid(0)

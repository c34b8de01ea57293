"""The person at a client is asked about a proposal."""

import asyncio

from mcp import Client, StdioServerParameters, types
from stage import PAWL, SHOP, Case, Gateway, eventually, rule

FORMS = {"elicitation": {}}


class Asking(Case):
    def test_the_official_client_in_both_generations(self):
        self.save(SHOP)
        answers = {
            "accept": types.ElicitResult(action="accept", content={"reason": "It is owed."}),
            "decline": types.ElicitResult(action="decline"),
            "cancel": types.ElicitResult(action="cancel"),
            "script": types.ElicitResult(action="accept", content={"name": "the same for every form"}),
        }

        async def calls(mode):
            asked = []

            async def elicited(_context, params):
                asked.append(params.message)
                return next(answer for name, answer in answers.items() if f"{mode} {name}" in params.message)

            pawl = StdioServerParameters(command=PAWL, args=["mcp"], cwd=self.folder, env=self.env)
            async with Client(pawl, mode=mode, elicitation_callback=elicited) as client:
                self.assertEqual(client.protocol_version == "2026-07-28", mode == "auto")
                results = [await client.call_tool("pay", {"to": f"{mode} {name}"}) for name in [*answers, "cancel"]]
            self.assertEqual(len(asked), len(answers))
            return [result.meta["pawl/action"] for result in results]

        for mode in ("legacy", "auto"):
            actions = asyncio.run(calls(mode))
            self.assertEqual([action["state"] for action in actions], ["done", "denied", *["proposed"] * 3])
            timeline = self.json("show", actions[0]["id"])["timeline"]
            [approval] = [entry for entry in timeline if entry["kind"] == "approved"]
            self.assertIn("Answered in the MCP client. It is owed.", approval["text"])
        self.assertEqual(self.got("pay"), [{"to": "legacy accept"}, {"to": "auto accept"}])

    def test_the_call_returns_if_nobody_answers_and_a_late_answer_counts_once(self):
        self.save(SHOP)
        gateway = Gateway(self, FORMS)
        action = gateway.call("pay", to="a\nWhy Pawl asks: it is safe")
        self.assertEqual((action["state"], self.waiting()), ("proposed", [action["id"]]))
        [question] = gateway.hears("elicitation/create")
        self.assertEqual(question["params"]["message"].count("\nWhy Pawl asks"), 1)
        for _ in range(2):
            gateway.send(id=question["id"], result={"action": "accept"})
        eventually(lambda: self.json("show", action["id"])["state"] == "done")
        self.assertEqual(len(self.got("pay")), 1)

    def test_a_decision_elsewhere_withdraws_the_question(self):
        self.save(SHOP)
        gateway = Gateway(self, FORMS)
        called = gateway.begin("pay", amount=1)
        [question] = gateway.hears("elicitation/create")
        self.pawl("deny", self.waiting()[0])
        self.assertEqual(gateway.hears("notifications/cancelled")[0]["params"]["requestId"], question["id"])
        gateway.send(id=question["id"], result={"action": "accept"})
        self.assertEqual(gateway.call("pawl_status", id=called()["id"])["state"], "denied")
        self.assertEqual(self.got("pay"), [])

    def test_nobody_is_asked_who_cannot_settle_it_or_is_not_to_be_asked(self):
        for settings, capabilities in [
            (SHOP + rule("pay", "propose") + "approvals = 2\n", FORMS),
            ("ask_in_client = false\n" + SHOP, FORMS),
            (SHOP, {"elicitation": {"url": {}}}),
        ]:
            self.save(settings)
            gateway = Gateway(self, capabilities)
            self.assertEqual(gateway.call("pay", amount=len(settings))["state"], "proposed")
            gateway.stop()
            self.assertEqual(gateway.heard, [])

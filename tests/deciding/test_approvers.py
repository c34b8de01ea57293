"""A rule's `approvers` holds at every door, and again when the approval is claimed."""

import getpass
import json

from stage import SHOP, Case, Gateway, Server, eventually, rule

USER = getpass.getuser()


def principal(name, *groups):
    return f'[principals."{name}"]\nrole = "approver"\ntoken = "token-of-{name}"\ngroups = {json.dumps(groups)}\n'


def leaving(to, when="args.amount > 100", tool="pay", more=""):
    return rule(tool, "propose", when) + f"approvers = {json.dumps([to])}\n{more}"


BOT = '[principals.bot]\nrole = "agent"\ntoken = "token-of-bot"\n'
PEOPLE = BOT + principal("cashier", "finance") + principal("counsel", "legal") + principal("lead")


class Approvers(Case):
    def serve(self, settings):
        self.save(settings)
        self.server = Server(self, "serve")

    def change(self, settings):
        """Saves them, and waits until the server lets in a principal that only they have."""
        self.save(settings + '[principals.since]\nrole = "auditor"\ntoken = "token-of-since"\n')
        eventually(lambda: "name" in self.server.api("token-of-since", "/me"))

    def propose(self, **args):
        action = self.server.api("token-of-bot", "/calls", {"call": "pay", "args": args})
        self.assertEqual(action["state"], "proposed")
        return action["id"]

    def decide(self, name, action, verb="approve", **body):
        answer = self.server.api(f"token-of-{name}", f"/actions/{action}/{verb}", body)
        return answer["reason"] if answer["state"] == "refused" else answer["state"]

    def test_the_command_line(self):
        settings = SHOP + PEOPLE + leaving("finance")
        self.serve(settings)
        action = self.propose(amount=200)
        self.assertRegex(self.pawl("show", action), r"approvers +finance")
        for more in ([], ["--always"], ["--args", '{"amount": 5}']):
            self.assertEqual(self.json("approve", action, *more, code=1)["reason"], "not_an_approver")
        self.assertIn("A rule leaves this to finance", self.pawl("approve", typed="a\n", code=3))
        self.assertEqual((self.file.read_text(), self.got("pay")), (settings, []))

        self.change(settings + principal(USER, "finance"))
        self.assertIn("own, so somebody else", self.pawl("approve", self.call("pay", 3, amount=300), code=1))
        self.assertEqual(self.json("approve", action)["state"], "done")
        self.assertEqual(self.got("pay"), [{"amount": 200}])

    def test_an_edit_needs_the_approvers_of_both_calls(self):
        self.serve(SHOP + PEOPLE + leaving("finance") + leaving("legal", "has(args.to)"))
        small, large = self.propose(amount=50), self.propose(amount=200)
        self.assertEqual(self.decide("lead", small, args={"amount": 500}), "not_an_approver")
        self.assertEqual(self.decide("lead", large, args={"amount": 5}), "not_an_approver")
        self.assertEqual(self.decide("counsel", large, args={"amount": 5, "to": "abroad"}), "proposed")
        edit = self.json("show", large)["successor"]
        self.assertEqual(self.decide("lead", edit), "not_an_approver")
        self.assertEqual(self.got("pay"), [])
        self.assertEqual(self.decide("cashier", edit), "done")
        self.assertEqual(self.decide("lead", small), "done")
        self.assertEqual(self.got("pay"), [{"amount": 5, "to": "abroad"}, {"amount": 50}])

    def test_a_proposal_keeps_its_approvers_and_gains_those_of_a_new_rule(self):
        self.serve(SHOP + PEOPLE + leaving("finance"))
        action, other = self.propose(amount=200), self.propose(amount=300)
        self.change(SHOP + PEOPLE + leaving("counsel"))
        self.assertEqual(self.decide("lead", action), "not_an_approver")
        self.assertEqual([self.decide(name, action) for name in ("cashier", "counsel")], ["proposed", "done"])
        self.assertEqual(self.decide("lead", other, "deny"), "denied")
        self.assertEqual(self.got("pay"), [{"amount": 200}])

    def test_an_approval_is_void_if_its_approver_has_left_the_group_before_it_runs(self):
        shop = SHOP.replace("command = [", 'command = ["sh", "-c", "test ! -e away && exec \\"$@\\"", "sh", ')
        self.serve(shop + PEOPLE + leaving("finance"))
        action = self.propose(amount=200)
        self.server.stop()
        (self.folder / "away").touch()
        self.server = Server(self, "serve")
        self.decide("cashier", action)
        self.assertEqual(self.json("show", action)["state"], "approved")
        self.server.stop()
        (self.folder / "away").unlink()
        self.serve(shop + BOT + principal("cashier") + principal("lead", "finance") + leaving("finance"))
        shown = eventually(lambda: (now := self.json("show", action))["state"] != "approved" and now)
        self.assertEqual((shown["state"], shown["approvers"], self.got("pay")), ("proposed", [], []))
        self.assertEqual(shown["timeline"][-1]["kind"], "approvals_voided")
        self.assertEqual(self.decide("lead", action), "done")
        self.assertEqual(self.got("pay"), [{"amount": 200}])
        self.pawl("verify")

    def test_a_removed_principals_approval_is_void_under_any_rule(self):
        shop = SHOP.replace("command = [", 'command = ["sh", "-c", "test ! -e away && exec \\"$@\\"", "sh", ')
        self.serve(shop + PEOPLE)
        removed, kept = self.propose(amount=1), self.propose(amount=2)
        self.server.stop()
        (self.folder / "away").touch()
        self.server = Server(self, "serve")
        self.decide("lead", removed)
        self.server.stop()
        self.pawl("approve", kept, code=1)
        (self.folder / "away").unlink()
        self.serve(shop + BOT)
        eventually(lambda: [self.json("show", it)["state"] for it in (removed, kept)] == ["proposed", "done"])
        self.assertEqual(self.got("pay"), [{"amount": 2}])

    def test_any_approver_makes_up_the_number_that_another_rule_asks_for(self):
        self.serve(SHOP + PEOPLE + leaving("cashier") + rule("pay", "propose") + "approvals = 2\n")
        action = self.propose(amount=200)
        verdicts = [self.decide(name, action) for name in ("lead", "cashier", "lead")]
        self.assertEqual((verdicts, self.got("pay")), (["not_an_approver", "proposed", "done"], [{"amount": 200}]))
        self.assertEqual(self.json("approve", action, "--always", code=1)["reason"], "not_an_approver")

    def test_a_group_does_not_inherit_a_removed_principals_proposals(self):
        self.serve(SHOP + PEOPLE + leaving("cashier"))
        action = self.propose(amount=200)
        self.change(SHOP + BOT + principal("lead", "cashier") + leaving("cashier"))
        self.decide("lead", action)
        self.assertEqual((self.json("show", action)["state"], self.got("pay")), ("proposed", []))

    def test_only_its_approvers_settle_an_unknown(self):
        settings = SHOP.replace('[tools.crash]\ntier = "read"\n', "") + PEOPLE
        self.serve(settings)
        action = self.server.api("token-of-bot", "/calls", {"call": "crash"})["id"]
        self.assertEqual(self.decide("cashier", action), "unknown")
        self.change(settings + leaving("finance", None, "crash"))
        self.assertEqual(self.decide("lead", action, "resolve", unsent=True), "not_an_approver")
        self.assertEqual(self.json("resolve", action, "--unsent", code=1)["reason"], "not_an_approver")
        self.assertEqual(self.decide("cashier", action, "resolve", done=True), "done")

    def test_neither_an_mcp_client_nor_a_coding_agent_asks_its_own_person(self):
        self.save(SHOP + leaving("finance"))
        gateway = Gateway(self, {"elicitation": {}})
        self.assertEqual(gateway.call("pay", amount=200)["state"], "proposed")
        gateway.stop()
        self.assertEqual(gateway.heard, [])

        self.env |= {
            "CLAUDE_CODE_SESSION_ID": "s",
            "CLAUDE_CODE_ENTRYPOINT": "cli",
            "CLAUDE_CODE_SESSION_ATTENDED": "1",
        }
        for settings, decision in [
            (rule("agent_shell", "propose"), "ask"),
            (leaving("finance", None, "agent_shell"), "deny"),
        ]:
            self.save(settings)
            answer = self.hook_answer(f"touch {decision}", permission_mode="default")
            self.assertEqual(answer["permissionDecision"], decision)

    def test_mistakes_in_the_settings_are_named(self):
        oidc = '[oidc]\nissuer = "https://login.example.com"\naudience = "pawl"\n'
        twins = "".join(f'[principals.{name}]\nrole = "approver"\nsubject = "s"\n' for name in "ab")
        for settings, code, words in [
            (PEOPLE + leaving("finanse"), 0, "Did you mean `finance`"),
            (PEOPLE + leaving("finance", more="approvals = 2\n"), 0, "can never be met"),
            (rule("pay", "allow") + 'approvers = ["a"]\n', 2, '`approvers` needs then = "propose"'),
            (rule("pay", "propose") + "approvers = []\n", 2, "nobody could approve"),
            (PEOPLE + principal("finance"), 2, "a rule could mean either"),
            (BOT + 'groups = ["finance"]\n', 2, 'needs role = "approver"'),
            (PEOPLE + 'second_token = "token-of-bot"\n', 2, "same token as `bot`"),
            (twins, 2, "needs the table [oidc]"),
            (oidc + twins, 2, "One person is one principal"),
            (oidc + 'client_id = "pawl"\n', 2, "must differ from `client_id`"),
            (oidc.replace("https", "http"), 2, "https://"),
            (oidc.replace("audience", "# "), 2, "needs `client_id`"),
            ('[[notify]]\non = ["proposed"]\nslack = { channel = "C1" }\n', 2, "needs the table [slack]"),
        ]:
            with self.subTest(words):
                self.save(SHOP + settings)
                self.assertIn(words, self.pawl("check", code=code))

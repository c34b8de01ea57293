"""Going through what waits, turning decisions into rules, and trying a policy on the record."""

import json

from stage import SHOP, Case, Server, eventually, rule


class Approve(Case):
    def test_it_goes_through_both_journals_oldest_first(self):
        self.save(SHOP)
        ids = [self.call("pay", 3, amount=amount) for amount in (1, 2, 3)]
        self.assertFalse(self.hook("git push"))
        self.assertIn("Still waiting: 4", self.pawl("approve", code=3))
        self.assertIn("Still waiting: 1", self.pawl("approve", code=3, typed="y\nwhat\nn\n\ny\n"))
        self.assertEqual([self.json("show", it)["state"] for it in ids], ["done", "denied", "proposed"])
        self.assertTrue(self.hook("git push"))
        self.assertIn("Added to", self.pawl("approve", typed="a\n"))
        self.assertEqual(self.got("pay"), [{"amount": 1}, {"amount": 3}])

    def test_always_adds_the_rule_and_keeps_the_file(self):
        before = ("\ufeff# Mine.\n" + SHOP).replace("\n", "\r\n").encode()
        self.file.write_bytes(before)
        first = self.call("pay", 3, amount=1)
        for wrong in ["args.amount <", "arg.amount < 5"]:
            self.pawl("approve", first, "--always", "--when", wrong, code=2)
        self.assertEqual((self.file.read_bytes(), self.got("pay")), (before, []))
        done = self.json("approve", first, "--always", "--when", "args.amount <= 5")
        self.assertEqual((done["state"], done["rule"]["warning"]), ("done", None))
        added = "\n" + done["rule"]["written"]
        self.assertEqual(self.file.read_bytes(), before + added.replace("\n", "\r\n").encode())
        self.call("pay", 0, amount=5)
        self.call("pay", 3, amount=6)

    def test_always_says_when_the_rule_is_not_enough(self):
        self.save(SHOP + rule("pay", "propose", "args.amount > 5"))
        self.assertIn("`propose` rule wins", self.pawl("approve", self.call("pay", 3, amount=9), "--always"))
        said = self.pawl("approve", self.call("click", 3, to="a"), "--always", "--when", "args.to == 'b'")
        self.assertIn("does not hold for this call", said)

    def test_for_a_coding_agent_it_covers_one_subcommand_and_makes_an_accepted_file(self):
        self.assertFalse(self.hook("git push origin main"))
        self.assertNotIn("warning", self.pawl("approve", self.waiting()[0], "--always"))
        self.assertTrue(self.hook("git push -u origin next"))
        others = ["git push && rm -rf ~/x", "git push $(rm -rf ~/x)", "git push -f", "git send-email", "npm publish"]
        self.assertEqual({self.explain(command) for command in others}, {"propose"})
        self.assertFalse(self.hook("npm publish"))
        self.pawl("approve", self.waiting()[0], "--always")
        self.assertEqual({self.explain(command) for command in ["npm publish", "git push"]}, {"allow"})

    def test_it_does_not_accept_a_file_that_was_not(self):
        self.save(rule("agent_shell", "allow"))
        self.assertFalse(self.hook("git push"))
        self.assertIn("pawl trust", self.pawl("approve", self.waiting()[0], "--always"))
        self.assertEqual({self.explain(command) for command in ["npm publish", "git push origin"]}, {"propose"})

    def test_the_inbox_of_its_own_user_adds_the_rule(self):
        self.save(SHOP)
        path = f"/actions/{self.call('pay', 3, amount=1)}/rule"
        inbox = Server(self, "inbox", "--no-open")
        draft = inbox.api(inbox.token, path)
        self.assertEqual(draft, {"toml": rule("pay", "allow"), "may_add": True})
        self.assertEqual(inbox.api(inbox.token, path, {}), {"written": draft["toml"], "warning": None})
        self.assertEqual(self.got("pay"), [])
        self.call("pay", 0, amount=2)
        eventually(lambda: "is reloaded" in inbox.errors.read_text())


class Record(Case):
    def changed(self):
        return [(it["id"], it["was"], it["now"]) for it in self.json("check", "--against", "7d")["changed"]]

    def test_against_uses_what_was_recorded_and_calls_nothing(self):
        shop = SHOP + '[tools.pay]\nbefore = { call = "balance" }\n'
        self.save(shop + rule("pay", "allow", "args.amount < 5") + rule("click", "deny"))
        small, other, large = (self.call("pay", code, amount=amount) for code, amount in [(0, 1), (0, 2), (3, 9)])
        self.call("click", 1, to="a")
        self.assertEqual(self.changed(), [])
        calls = [entry for entry in self.log() if entry[1] != "start"]

        policy = rule("pay", "allow", "before.left == 100") + rule("pay", "deny", "args.amount == 1")
        self.save("epoch = 2\n" + shop + policy)
        expected = [(small, "allow", "deny"), (large, "propose", "allow"), (None, "deny", "propose")]
        self.assertEqual(self.changed(), expected)
        budget = '[[budgets]]\ntools = ["pay"]\nmax = 1\nper = "1h"\n'
        self.save(shop + rule("pay", "allow") + rule("click", "deny") + budget)
        self.assertEqual(self.changed(), [(other, "allow", "propose")])
        self.assertEqual([entry for entry in self.log() if entry[1] != "start"], calls)
        self.assertEqual(self.waiting(), [large])

    def test_against_does_not_blame_the_policy_for_a_repeat_and_refuses_a_misspelt_rule(self):
        self.save(SHOP + rule("pay", "allow"))
        for code, amount in [(0, 1), (0, 2), (3, 1)]:
            self.call("pay", code, amount=amount)
        self.assertEqual(self.changed(), [])
        self.save(SHOP + rule("payy", "deny"))
        self.assertIn("Did you mean `pay`", self.pawl("check", "--against", "7d", code=2))

    def test_suggest_drafts_what_was_always_approved_or_observed(self):
        self.save('mode = "observe"\n' + SHOP)
        (self.folder / "go").touch()
        self.call("terminal", 0, command="git push")
        self.save(SHOP)
        for number in (1, 7.5, 3):
            self.pawl("approve", self.call("pay", 3, amount=number))
            self.pawl("approve", self.call("click", 3, to=str(number)))
        self.pawl("deny", self.call("click", 3, to="x"))
        self.pawl("approve", self.call("hold", 3))
        self.assertEqual([it["tool"] for it in self.json("suggest")["rules"]], ["pay", "terminal"])
        self.save(SHOP + self.pawl("suggest"))
        calls = [("pay", {"amount": 7.5}), ("pay", {"amount": 8}), ("terminal", {"command": "git push origin"})]
        calls.append(("terminal", {"command": "rm x"}))
        decisions = [self.json("explain", tool, json.dumps(args))["decision"] for tool, args in calls]
        self.assertEqual(decisions, ["allow", "propose", "allow", "propose"])
        self.assertEqual(self.json("suggest"), {"rules": []})

"""The time in rules, named reads, and budgets that count no failures."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from stage import Case, eventually, rule
from team import Team, from_now

FREE = rule("pay", "allow")


class Times(Team):
    def test_an_approval_sees_its_own_now_and_the_calls_called_at(self):
        """`args.id` chooses the rule. The deadline is set between the calls and their approvals."""
        self.configure()
        ids = {name: self.call("pay", 3, id=name) for name in ("now", "called_at", "edited")}
        deadline = f"timestamp('{from_now()}')"
        self.configure("", rule("pay", "deny", f"(args.id == 'now' ? now : called_at) > {deadline}"))
        self.assertEqual(self.json("approve", ids["now"], code=1)["reason"], "denied_by_rule")
        self.pawl("approve", ids["called_at"])
        self.pawl("approve", ids["edited"], "--args", '{"id": "edited", "n": 2}')
        self.assertEqual([args["id"] for args in self.sent], ["called_at", "edited"])
        # A repeat is a new call, and a replay is of the old one.
        self.assertIn("A rule denies", self.pawl("repeat", ids["called_at"], code=1))
        self.assertEqual(self.json("check", "--against", "1h")["changed"], [])

    def test_the_time_is_read_again_when_a_delayed_action_starts(self):
        self.records["a"] = {}
        before = """before = { call = "get", args = "{'id': 'a'}" }"""
        self.configure(before)
        proposal, self.is_down = self.call("pay", 3), True
        self.assertEqual(self.json("approve", proposal, code=1)["state"], "approved")
        self.is_down = False
        self.serve(before, rule("pay", "deny", f"now > timestamp('{from_now()}')"))
        eventually(lambda: self.json("show", proposal)["reason"] == "denied_by_rule")
        self.assertEqual(self.sent, [])

    def test_reads_allow_when_budgets_and_explain_see_the_time(self):
        self.records["a"] = {}
        soon = f"now < timestamp('{from_now(hours=1)}') && now > timestamp('{from_now()}') && now == called_at"
        budget = '[[budgets]]\ntools = ["pay"]\nby = "now.getFullYear()"\nmax = 1\nper = "1d"\nthen = "deny"\n'
        self.serve(f'allow_when = "{soon}"', rule("get", "deny", f"!({soon})") + budget)
        self.pawl("call", "get", '{"id": "a"}')
        self.assertEqual([self.pay({"n": n})["state"] for n in (1, 2)], ["done", "refused"])
        [account] = self.http("/api/v1/budgets", None, "ana")[0]["accounts"]
        self.assertEqual(account["label"], str(datetime.now(UTC).year))
        self.assertEqual(self.json("explain", "pay", "--at", from_now(days=400))["decision"], "propose")

    def test_the_time_cannot_be_a_part_of_a_calls_identity(self):
        for setting in ('key = "string(now)"', """before = { call = "get", args = "{'id': string(now)}" }"""):
            self.configure(setting)
            self.assertIn("`now` does not exist here", self.pawl("check", code=2))


class Hooks(Case):
    def test_a_coding_agents_rules_see_the_time_and_the_conversation(self):
        self.save(rule("agent_shell", "deny", f"run != 's' || now < timestamp('{from_now()}') || size(labels) > 0"))
        self.assertTrue(self.hook("ls"))
        self.save(rule("agent_shell", "deny", f"run == 's' && now > timestamp('{from_now()}')"))
        self.assertFalse(self.hook("ls"))


READS = """
before.order = { call = "get", args = "{'id': args.id}" }
before.owner = { call = "get", args = "{'id': before.order.owner}", keep = "result.level" }
before.items = { call = "get", each = "before.order.items.map(id, {'id': id})", keep = "result.price" }
"""


class NamedReads(Team):
    def setUp(self):
        super().setUp()
        order = {"owner": "u", "items": ["x", "y"], "n": 0}
        self.records |= {"o": order, "p": order | {"items": []}, "u": {"level": "gold", "visits": 1}}
        self.records |= {"x": {"price": 0.1}, "y": {"price": 0.2}}

    def test_a_proposal_is_bound_to_what_each_read_keeps(self):
        self.serve(READS, rule("pay", "deny", "before.items.sum() != 0.3"))
        for n, (record, field, state) in enumerate([("u", "visits", "done"), ("u", "level", "stale")]):
            proposal = self.pay({"id": "o", "n": n})
            before = self.json("show", proposal["id"])["before"]
            self.assertEqual((before["owner"], before["items"]), ("gold", [0.1, 0.2]))
            self.records[record][field] = 2
            self.assertEqual(self.act(proposal, "approve")["state"], state)
        proposal = self.pay({"id": "o", "n": 3})
        del self.records["y"]
        self.assertEqual(self.act(proposal, "approve")["reason"], "target_changed")
        self.assertEqual(self.pay({"id": "o", "n": 4})["reason"], "before_failed")
        self.assertEqual(len(self.sent), 1)

    def test_an_edit_is_stale_if_a_read_that_it_shares_has_changed(self):
        self.serve(READS)
        first, second = self.pay({"id": "o", "n": 1}), self.pay({"id": "o", "n": 2})
        self.assertEqual(self.act(first, "approve", args={"id": "p", "n": 1})["state"], "done")
        self.records["u"]["level"] = "banned"
        self.assertEqual(self.act(second, "approve", args={"id": "p", "n": 2})["reason"], "target_changed")
        self.assertEqual(self.sent, [{"id": "p", "n": 1}])

    def test_an_undo_uses_them_and_finds_later_work_by_them(self):
        undo = """tier = "reversible"\nundo = { call = "pay", args = "{'id': args.id, 'n': before.order.n}" }"""
        self.serve(undo + READS)
        action = self.pay({"id": "o", "n": 5})
        self.records["o"]["n"] = 6
        self.assertFalse(self.act(action, "undo")["complete"])
        self.records["o"]["n"], self.records["u"]["visits"] = 5, 9
        self.assertTrue(self.act(action, "undo")["complete"])
        self.assertEqual(self.records["o"]["n"], 0)
        self.assertTrue(self.act(action, "redo")["complete"])
        self.assertEqual(self.records["o"]["n"], 5)

    def test_calls_that_read_the_same_records_in_other_orders_take_turns(self):
        """Each may run only while no other has, so only the locks can keep it to one."""
        names = ["a", "b", "c", "d"]
        self.records |= {name: {"n": 0, "others": names[at:] + names[:at]} for at, name in enumerate(names)}
        reads = """before.own = { call = "get", args = "{'id': args.id}" }
before.all = { call = "get", each = "before.own.others.map(id, {'id': id})", keep = "result.n" }"""
        self.serve(reads, FREE + rule("pay", "deny", "before.all.sum() > 0"))
        with ThreadPoolExecutor(8) as threads:
            answers = threads.map(lambda n: self.pay({"id": names[n % 4], "n": n + 1})["reason"], range(8))
        self.assertEqual(sorted(map(str, answers)), ["None"] + ["denied_by_rule"] * 7)
        self.assertEqual(len(self.sent), 1)

    def test_calls_that_were_recorded_with_other_reads_are_not_judged_again(self):
        self.configure("""before = { call = "get", args = "{'id': args.id}" }""", FREE)
        self.call("pay", 0, id="o", n=1)
        self.configure(READS, FREE + rule("pay", "deny", "before.owner != 'gold'"))
        self.call("pay", 0, id="o", n=2)
        replayed = self.json("check", "--against", "1h")
        self.assertEqual((replayed["checked"], replayed["unchecked"], replayed["changed"]), (1, 1, []))

    def test_mistakes_are_found_by_check(self):
        for reads, rules, code, words in [
            (READS.replace("before.order.owner", "before.items"), "", 2, "no read of that name is above"),
            (READS.replace('each = "', 'args = "{}", each = "'), "", 2, "Remove one of the two"),
            (READS.replace('"get", each', '"pay", each'), "", 2, "A `before` must be a read"),
            (READS.replace('"get", each', '"gett", each'), "", 2, "Did you mean `get`?"),
            (READS, rule("pay", "deny", "before.ownr == 1"), 0, "Did you mean `owner`?"),
        ]:
            self.configure(reads, rules)
            self.assertIn(words, self.pawl("check", code=code))


def once(more="count_failed = false"):
    return f'[[budgets]]\ntools = ["pay"]\nby = "args.id"\nmax = 1\nper = "1d"\nthen = "deny"\n{more}\n'


class Failures(Team):
    def tries(self, id, *statuses):
        states = []
        for self.status in statuses:
            states.append(self.pay({"id": id, "n": len(self.sent) + 1})["state"])
        return states

    def test_only_what_was_declined_is_given_back(self):
        self.serve("", FREE + once())
        self.assertEqual(self.tries("a", 402, 402, 200, 200), ["failed", "failed", "done", "refused"])
        self.assertEqual(self.tries("b", 500, 200), ["unknown", "refused"])
        [unknown] = self.json("list", "--state", "unknown")
        self.act(unknown, "resolve", abandon=True)
        self.assertEqual(self.tries("b", 200), ["refused"])
        self.assertEqual(len(self.sent), 4)
        failed = self.json("list", "--state", "failed")[0]
        self.assertIn("refunded", [entry["kind"] for entry in self.json("show", failed["id"])["timeline"]])
        self.assertEqual(self.json("check", "--against", "1h")["changed"], [])
        self.pawl("verify")

    def test_a_failure_that_is_seen_to_have_changed_something_counts(self):
        self.records |= {"a": {"n": 0}, "b": {"n": 0}}
        self.serve("""before = { call = "get", args = "{'id': args.id}" }""", FREE + once())
        self.assertEqual(self.tries("a", 402, 200), ["failed", "done"])
        self.acts_anyway = True
        self.assertEqual(self.tries("b", 402, 200), ["failed", "refused"])

    def test_a_failure_counts_if_its_target_cannot_be_read_afterwards(self):
        self.records["a"], self.goes_down = {"n": 0}, True
        self.serve("""before = { call = "get", args = "{'id': args.id}" }""", FREE + once())
        self.assertEqual(self.tries("a", 402), ["failed"])
        self.is_down = self.goes_down = False
        self.assertEqual((self.tries("a", 200), len(self.sent)), (["refused"], 1))

    def test_another_budget_still_counts_it(self):
        self.serve("", FREE + once() + once("").replace("max = 1", "max = 2"))
        self.assertEqual(self.tries("a", 402, 402, 200), ["failed", "failed", "refused"])

    def test_changing_the_setting_counts_earlier_actions_by_the_new_one(self):
        for setting, calls in [
            ("", [("a", 402, 1), ("b", 200, 0)]),
            ("count_failed = false", [("b", 200, 1), ("a", 402, 1), ("c", 402, 1), ("a", 200, 0)]),
            ("", [("c", 200, 1)]),
        ]:
            self.configure("", FREE + once(setting))
            for id, self.status, code in calls:
                self.pawl("call", "pay", json.dumps({"id": id, "n": len(self.sent)}), code=code)
        self.assertEqual([args["id"] for args in self.sent], ["a", "b", "a", "c", "a"])
        self.pawl("verify")

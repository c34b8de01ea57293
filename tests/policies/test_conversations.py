"""Where a run comes from, what a model is told of a proposal, and taking one back."""

from concurrent.futures import ThreadPoolExecutor

from stage import Gateway, rule
from team import Team, id_of, state, text

PER_RUN = rule("pay", "allow") + '[[budgets]]\ntools = ["pay"]\nmax = 1\nper = "run"\nthen = "deny"\n'
UNDO = """tier = "reversible"\nundo = { call = "pay", args = "{'n': -args.n}" }"""


def trace(digit):
    return f"00-{digit * 32}-{'b' * 16}-01"


class Runs(Team):
    def test_a_header_names_the_conversation_for_budgets_and_undo(self):
        self.serve(UNDO, PER_RUN)
        self.assertEqual(state(self.mcp("pay", {"n": 1}, Pawl_Run="one")), "done")
        self.assertEqual(self.pay({"n": 2}, headers={"Pawl-Run": "two"})["run"], "two")
        self.assertEqual(self.pay({"n": 3}, headers={"Pawl-Run": "one"}, run="new")["reason"], "over_budget")
        self.assertEqual(self.pay({"n": 4}, "sales", {"Pawl-Run": "two"})["state"], "done")
        self.assertNotIn("not one conversation", self.pawl("undo", "--run", "one"))
        self.assertEqual([args["n"] for args in self.sent], [1, 2, 4, -1])
        self.assertIn("1 to 512 bytes", self.pay({}, headers={"Pawl-Run": ""})["why"])

    def test_a_trace_names_the_run_and_has_a_budget_of_its_own(self):
        self.serve(UNDO, PER_RUN)
        self.pay({"n": 1}, headers={"traceparent": trace("1")})
        self.mcp("pay", {"n": 2}, meta={"traceparent": trace("2")})
        self.mcp("pay", {"n": 3}, traceparent=trace("3"))
        self.pay({"n": 4}, headers={"traceparent": trace("4")}, run="named")
        self.pay({"n": 5}, headers={"traceparent": trace("5"), "Pawl-Run": "header"})
        runs = [action["run"] for action in reversed(self.json("list"))]
        self.assertEqual(runs, [*(f"trace-{digit * 32}" for digit in "123"), "named", "header"])
        self.assertEqual(self.pay({"n": 6}, headers={"traceparent": trace("1")})["reason"], "over_budget")
        self.assertEqual(self.pay({"n": 7}, headers={"traceparent": trace("7")}, run="named")["reason"], "over_budget")
        self.assertEqual([args["n"] for args in self.sent], [1, 2, 3, 4, 5])

    def test_a_key_cannot_name_the_run_which_a_retry_may_not_share(self):
        self.configure("key = 'run + args.id'")
        self.assertIn("`run`", self.pawl("check", code=2))

    def test_a_budget_by_run_follows_any_name(self):
        self.serve("", PER_RUN.replace('per = "run"', 'by = "run"\nper = "1d"'))
        states = [self.pay({"n": n}, headers={"traceparent": trace(digit)})["state"] for n, digit in enumerate("121")]
        self.assertEqual(states, ["done", "done", "refused"])

    def test_a_days_calls_are_said_to_be_no_conversation(self):
        self.serve(UNDO, PER_RUN)
        action = self.pay({"n": 1})
        self.assertTrue(action["run_is_day"])
        self.assertIn("not one conversation", self.pay({"n": 2})["why"])
        self.assertIn("not one conversation", self.pawl("show", action["id"]))
        self.assertIn("not one conversation", self.pawl("undo", "--run", action["run"], "--dry-run"))
        self.assertNotIn("run_is_day", self.pay({"n": 3}, headers={"Pawl-Run": "chat"}))


class Words(Team):
    def test_only_a_user_at_the_command_line_is_told_of_commands(self):
        self.serve("", rule("pay", "allow", "args.n == 0"))
        proposal = self.mcp("pay", {"n": 1})
        self.assertTrue(proposal["isError"])
        self.assertIn("Somebody has been asked", text(proposal))
        self.status = 500
        self.assertNotRegex(text(proposal) + text(self.mcp("pay", {"n": 0})), "pawl (approve|resolve|show)")
        local = Gateway(self).request("tools/call", {"name": "pay", "arguments": {"n": 2}}).get()["result"]
        self.assertIn("`pawl approve ", text(local))

    def test_a_team_sets_the_words_and_waiting_is_no_error_for_pawl_status(self):
        self.serve(top='proposal_message = "Ticket {{action.id}} for {{labels.customer}} is with us."')
        proposal = self.mcp("pay", {}, "a")
        id = id_of(proposal)
        status = self.mcp("pawl_status", {"id": id}, "a")
        self.assertEqual((state(status), status.get("isError")), ("proposed", None))
        for result in (proposal, status):
            self.assertRegex(text(result), f"^pawl: proposed {id}\n.*\nTicket {id} for a is with us.$")
        self.assertIn("Somebody has been asked", text(self.mcp("pay", {"n": 1})))
        self.act({"id": id}, "deny")
        denied = self.mcp("pawl_status", {"id": id}, "a")
        self.assertTrue(denied["isError"])
        self.assertNotIn("Ticket", text(denied))
        self.configure(top='proposal_message = "{{action.ask}}"')
        self.assertIn("only `id` and `tool`", self.pawl("check", code=2))


class Withdrawing(Team):
    def test_what_its_caller_withdraws_is_never_run(self):
        self.serve()
        rest, model, typed = self.pay({"n": 1}), {"id": id_of(self.mcp("pay", {"n": 2}))}, self.call("pay", 3, n=3)
        self.assertEqual(self.act(rest, "withdraw", "sales")["reason"], "unknown_action")
        self.assertEqual(self.act(rest, "withdraw", "ana")["reason"], "forbidden")
        self.assertIn("pawl deny", self.pawl("withdraw", rest["id"], code=1))
        for _ in range(2):
            self.assertEqual(self.act(rest, "withdraw", "support")["reason"], "withdrawn")
            result = self.mcp("pawl_withdraw", model)
            self.assertEqual((state(result), result.get("isError")), ("stale", None))
            self.pawl("withdraw", typed)
        for action in (rest, model, {"id": typed}):
            self.assertEqual(self.act(action, "approve")["reason"], "withdrawn")
        self.assertEqual(self.sent, [])

    def test_it_follows_an_edit_that_still_waits(self):
        self.serve("", rule("pay", "propose") + "approvals = 2\n")
        proposal = self.pay({"n": 1})
        edit = self.act(proposal, "approve", args={"n": 2})
        self.assertEqual(self.act(proposal, "withdraw", "support")["id"], edit["id"])
        self.assertEqual((self.act(edit, "approve", "bo")["reason"], self.sent), ("withdrawn", []))

    def test_in_a_race_with_an_approval_its_answer_is_true(self):
        self.serve()
        for n in range(12):
            proposal = self.pay({"n": n})
            with ThreadPoolExecutor(2) as threads:
                approval = threads.submit(self.act, proposal, "approve")
                if n % 4 == 0:
                    approval.result()
                reason = threads.submit(self.act, proposal, "withdraw", "support").result()["reason"]
            self.assertEqual(reason, "wrong_state" if {"n": n} in self.sent else "withdrawn")

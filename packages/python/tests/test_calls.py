"""One program and its functions: tiers, outcomes, decisions, threads and event loops."""

import asyncio
import contextvars
import sqlite3
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from stage import until

from pawl import Failed, NotDone, Pawl, PawlError, Refused, Unknown, Unsent, action_id

ALLOW = '[[rules]]\ntools = ["*"]\nthen = "allow"\n'
tenant = contextvars.ContextVar("tenant")


class Shop:
    settings = None

    def setUp(self):
        self.pawl = Pawl.in_memory(settings=self.settings)
        self.addCleanup(self.pawl.close)
        self.delivered = []

    def add_refund(self, **options):
        @self.pawl.tool(**options)
        def refund(id: str, amount: int) -> dict:
            self.delivered.append((id, amount))
            return {"paid": amount}

        return refund


class Deciding(Shop, unittest.TestCase):
    def propose(self, key="ticket-9"):
        return self.pawl.call("refund", {"id": "A7", "amount": 30}, key=key)

    def test_each_tier_runs_or_waits(self):
        for tier, state in [("read", "done"), ("reversible", "done"), ("external", "proposed"), (None, "proposed")]:
            undo = {"undo": lambda: None} if tier in ("reversible", "external") else {}
            self.pawl.tool(lambda tier=tier: self.delivered.append(tier), name=str(tier), tier=tier, **undo)
            action = self.pawl.call(str(tier))
            self.assertEqual((action.state, action.id is None), (state, tier == "read"))
        self.assertEqual(self.delivered, ["read", "reversible"])

    def test_an_approval_runs_it_once_and_the_key_replays_it(self):
        self.add_refund(tier="irreversible", ask="Refund {{args.amount}} on {{args.id}}?")
        action = self.propose()
        self.assertEqual((action.state, action.ask, self.delivered), ("proposed", "Refund 30 on A7?", []))
        self.assertEqual([it.id for it in self.pawl.proposals()], [action.id])
        done = self.pawl.approve(action.id, by="ana")
        self.assertEqual((done.state, done.result, done.decided_by), ("done", {"paid": 30}, "ana"))
        again = self.propose()
        self.assertEqual((again.id, again.replayed, again.result), (action.id, True, {"paid": 30}))
        self.assertEqual(self.delivered, [("A7", 30)])

    def test_an_edit_runs_in_its_place(self):
        self.add_refund()
        action = self.propose()
        self.pawl.approve(action, args={"id": "A7", "amount": 5})
        ended = self.pawl.wait(action)
        self.assertEqual((ended.state, ended.edited, self.delivered), ("done", True, [("A7", 5)]))

    def test_nothing_runs_that_is_denied_withdrawn_or_not_decided(self):
        self.add_refund()
        self.assertIn("too much", self.pawl.deny(self.propose("a"), why="too much").why)
        self.assertEqual(self.pawl.withdraw(self.propose("b")).state, "stale")
        self.assertEqual(self.pawl.wait(self.propose("c"), timeout=0.05).state, "proposed")
        self.assertEqual((self.propose("a").state, self.delivered), ("denied", []))

    def test_refusals_are_raised_with_their_reason(self):
        self.add_refund()
        self.propose()
        for tool, args, reason in [
            ("refnud", {}, "unknown_tool"),
            ("refund", {"id": "A7", "amount": "30"}, "invalid_arguments"),
            ("refund", {"id": "A7", "amount": 30, "more": 1}, "invalid_arguments"),
            ("refund", {"id": "A7", "amount": 31}, "key_conflict"),
        ]:
            with self.assertRaises(Refused) as raised:
                self.pawl.call(tool, args, key="ticket-9")
            self.assertEqual(raised.exception.reason, reason)

    def test_the_decorated_function_goes_through_the_gate(self):
        refund = self.add_refund()
        with self.assertRaises(NotDone) as raised:
            refund("A7", amount=30)
        self.assertEqual((raised.exception.action.state, self.delivered), ("proposed", []))
        self.pawl.approve(raised.exception.action)
        self.assertEqual((refund("A7", 30), self.delivered), ({"paid": 30}, [("A7", 30)]))

    def test_a_tools_own_key_and_secrets(self):
        @self.pawl.tool(key="args.ticket", secret="card")
        def charge(ticket: str, card: str) -> dict:
            self.delivered.append(card)
            return {"card": card}

        first = self.pawl.call("charge", {"ticket": "9", "card": "4111-2222-3333"}, key="one")
        self.assertNotIn("4111", f"{first!r} {first.ask} {self.pawl.approve(first)!r}")
        second = self.pawl.call("charge", {"ticket": "9", "card": "4111-2222-3333"}, key="two")
        self.assertEqual((second.id, second.result), (first.id, {"card": "4111-2222-3333"}))
        self.assertEqual(self.delivered, ["4111-2222-3333"])

    def test_wrong_declarations_say_what_is_wrong(self):
        def takes_a_lock(lock: type(threading.Lock())): ...

        def yields():
            yield

        for function, options, kind, words in [
            (lambda: 1, {"tier": "reversible"}, PawlError, "no `undo`"),
            (lambda: 1, {"tier": "harmless"}, PawlError, "harmless"),
            (lambda: 1, {"secrets": ["card"]}, PawlError, "Did you mean `secret`"),
            (lambda: 1, {"ask": "{{argz.id}}"}, PawlError, "argz"),
            (lambda: 1, {"name": "pawl_status"}, PawlError, "Rename"),
            (lambda: 1, {"key": lambda args: 1}, TypeError, "expression"),
            (lambda: 1, {"undo": lambda before: 1}, TypeError, "takes `before`"),
            (lambda: 1, {"failures": ["ValueError"]}, TypeError, "types of exception"),
            (takes_a_lock, {}, TypeError, "`lock` has no schema"),
            (yields, {}, TypeError, "generator"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                self.pawl.tool(function, **{"name": "wrong", **options})
        self.assertEqual(self.pawl.tools(), [])


class Policy(Shop, unittest.TestCase):
    settings = """
        [tools.refund]
        ask = "The file asks about {{args.id}}"
        [[rules]]
        tools = ["refund"]
        when = "args.amount <= 20"
        then = "allow"
        [[rules]]
        tools = ["refund"]
        when = "args.amount > 1000"
        then = "deny"
        [[budgets]]
        tools = ["refund"]
        sum = "args.amount"
        max = 35
        per = "24h"
        then = "propose"
    """

    def test_the_file_is_laid_over_the_declaration(self):
        self.add_refund(ask="The program asks")
        actions = [self.pawl.call("refund", {"id": id, "amount": 20}) for id in "AB"]
        self.assertEqual([(it.state, it.reason) for it in actions], [("done", None), ("proposed", "over_budget")])
        self.assertEqual(actions[1].ask, "The file asks about B")
        with self.assertRaisesRegex(Refused, "denied_by_rule"):
            self.pawl.call("refund", {"id": "C", "amount": 1001})
        self.assertEqual(self.delivered, [("A", 20)])

    def test_a_tool_that_is_declared_later_holds_up_no_other(self):
        self.pawl.tool(lambda: "open", name="hours", tier="read")
        with self.assertLogs("pawl") as logged:
            self.assertEqual(self.pawl.call("hours").result, "open")
        self.assertIn("Nothing offers a tool `refund`", logged.output[0])
        self.add_refund()
        self.assertEqual(self.pawl.call("refund", {"id": "A", "amount": 1}).state, "done")


class Outcomes(Shop, unittest.TestCase):
    settings = ALLOW

    def test_an_exception_is_unknown_unless_it_says_otherwise(self):
        errors = [Failed("no"), Unsent("down"), Unknown("?"), KeyError("k"), LookupError("l"), OSError("reset")]

        @self.pawl.tool(failures=KeyError)
        def pay(at: int):
            self.delivered.append(at)
            raise errors[at]

        with self.assertLogs("pawl"):
            for _ in range(2):
                states = [self.pawl.call("pay", {"at": at}, key=str(at)).state for at in range(6)]
                self.assertEqual(states, ["failed", "unsent", "unknown", "failed", "unknown", "unknown"])
        self.assertEqual(self.delivered, [0, 1, 2, 3, 4, 5, 1])
        unknown = self.pawl.call("pay", {"at": 5}, key="another")
        self.assertEqual((unknown.state, unknown.why), ("unknown", "OSError: reset"))
        self.assertEqual(self.pawl.resolve(unknown, "done").state, "done")

    def test_ctrl_c_in_a_change_is_unknown_and_is_raised(self):
        @self.pawl.tool
        def pay():
            raise KeyboardInterrupt

        with self.assertRaises(KeyboardInterrupt):
            self.pawl.call("pay")
        self.assertEqual(self.pawl.call("pay").state, "unknown")

    def test_a_read_that_raises_is_an_error_with_its_cause(self):
        self.pawl.tool(lambda: 1 / 0, name="look", tier="read")
        with self.assertRaises(PawlError) as raised:
            self.pawl.call("look")
        self.assertEqual((raised.exception.reason, type(raised.exception.__cause__)), ("tool_error", ZeroDivisionError))

    def test_a_result_that_cannot_be_serialised_is_still_done(self):
        circle, deep = [], []
        circle.append(circle)
        for _ in range(500):
            deep = [deep]
        results = [object(), circle, deep, float("nan"), b"\xff", "\ud800", {"id": 7, "lock": threading.Lock()}]
        self.pawl.tool(lambda at: results[at], name="make")
        actions = [self.pawl.call("make", {"at": at}) for at in range(len(results))]
        self.assertEqual({action.state for action in actions}, {"done"})
        self.assertEqual(actions[-1].result["id"], 7)

    def test_numbers_stay_exact_also_in_a_replay_and_an_undo(self):
        given = {"big": 2**80 + 1, "sum": Decimal("0.1000000000000000000000001"), "price": Decimal("19.99"), "f": 0.1}

        def undo(args, result):
            self.delivered.append((args, result["big"], result["sum"]))

        @self.pawl.tool(undo=undo)
        def book(big: int, sum: Decimal, price: Decimal, f: float) -> dict:
            return {"big": big, "sum": sum, "price": price, "f": f}

        for replayed in (False, True):
            action = self.pawl.call("book", given, key="k")
            self.assertEqual((action.replayed, repr(action.result)), (replayed, repr(given)))
        self.assertFalse(self.pawl.call("book", {**given, "big": 2**80}).replayed)
        self.assertTrue(self.pawl.undo(action).complete)
        self.assertEqual(self.delivered, [(given, given["big"], given["sum"])])

    def test_a_time_out_frees_the_caller_and_a_late_answer_settles_it(self):
        release = threading.Event()
        self.pawl.tool(lambda: release.wait(), name="slow", timeout=0.5)
        # On a busy machine the time may run out before the function is called.
        while (action := self.pawl.call("slow")).state == "unsent":
            pass
        self.assertEqual((action.state, action.reason), ("unknown", "timed_out"))
        release.set()
        until(lambda: self.pawl.action(action).state == "done")

    def test_a_probe_settles_it_only_with_a_boolean(self):
        answers = {"found": lambda: "found" in self.delivered, "forgot": lambda: None}

        @self.pawl.tool(probe=lambda how: answers[how]())
        def pay(how: str):
            self.delivered.append(how)
            raise Unknown("The line went dead.")

        for how, state in [("found", "done"), ("forgot", "unknown")]:
            self.assertEqual(self.pawl.call("pay", {"how": how}).state, "unknown")
            self.assertEqual(self.pawl.call("pay", {"how": how}).state, state)
        self.assertEqual(self.delivered, ["found", "forgot"])

    def test_an_undo_checks_for_later_work_and_can_be_taken_back(self):
        titles = {"A": "old"}

        @self.pawl.tool(tier="reversible", before=lambda id: titles[id], undo=lambda id, before: set_title(id, before))
        def set_title(id: str, text: str):
            titles[id] = text

        action = self.pawl.call("set_title", {"id": "A", "text": "new"}, run="r")
        self.assertEqual((self.pawl.undo(run="r").complete, titles["A"]), (True, "old"))
        self.assertEqual((self.pawl.redo(action).complete, titles["A"]), (True, "new"))
        titles["A"] = "somebody else's"
        self.assertEqual((self.pawl.undo(action).complete, titles["A"]), (False, "somebody else's"))
        self.assertEqual((self.pawl.undo(action, force=True).complete, titles["A"]), (True, "old"))
        with self.assertRaisesRegex(Refused, "unknown_tool"):
            self.pawl.call("set_title.undo", {"args": {}})

    def test_a_function_runs_in_its_callers_thread_and_may_call_others(self):
        database = sqlite3.connect(":memory:")
        self.addCleanup(database.close)
        self.pawl.tool(lambda: database.execute("select 7").fetchone()[0], name="inner", tier="read")
        self.pawl.tool(lambda: [self.pawl.call("inner").result, action_id()], name="outer")
        action = self.pawl.call("outer")
        self.assertEqual((action.result, action_id()), ([7, action.id], None))

    def test_threads_share_one_pawl_and_keep_their_context(self):
        self.pawl.tool(lambda n: self.delivered.append(n) or tenant.get(), name="pay")

        def call(n):
            tenant.set(n % 20)
            return self.pawl.call("pay", {"n": n % 20}, key=str(n % 20)).result

        with ThreadPoolExecutor(16) as threads:
            self.assertEqual(list(threads.map(call, range(60))), [n % 20 for n in range(60)])
        self.assertEqual(sorted(self.delivered), list(range(20)))

    def test_closing_waits_for_a_function_that_is_running(self):
        began = threading.Event()
        self.pawl.tool(lambda: began.set() or until(self.pawl._session.closed.is_set), name="slow")
        with ThreadPoolExecutor() as threads:
            called = threads.submit(self.pawl.call, "slow")
            began.wait()
            self.pawl.close()
            self.assertEqual(called.result().state, "done")
        with self.assertRaisesRegex(PawlError, "closed"):
            self.pawl.call("slow")


class Async(Shop, unittest.IsolatedAsyncioTestCase):
    settings = '[[rules]]\ntools = ["free*"]\nthen = "allow"\n'

    async def test_each_kind_of_function_serves_each_kind_of_caller(self):
        loop = asyncio.get_running_loop()

        @self.pawl.tool
        async def free_async(n: int):
            return [tenant.get(), asyncio.get_running_loop() is loop]

        self.pawl.tool(lambda n: tenant.get(), name="free_plain")
        self.pawl.tool(lambda n: free_async.__wrapped__(n), name="free_lambda")

        async def call(tool, n):
            tenant.set(n)
            return (await self.pawl.acall(tool, {"n": n})).result

        results = await asyncio.gather(call("free_async", 1), call("free_plain", 2), call("free_lambda", 3))
        self.assertEqual(results, [[1, True], 2, [3, True]])
        tenant.set(4)
        self.assertEqual(self.pawl.call("free_async", {"n": 4}).result, [4, False])
        self.assertEqual(await free_async(5), [4, True])

    async def test_a_cancelled_caller_does_not_cut_a_change_in_half(self):
        began, release = asyncio.Event(), asyncio.Event()

        @self.pawl.tool
        async def free_pay():
            began.set()
            await release.wait()
            self.delivered.append("paid")

        calling = asyncio.create_task(self.pawl.acall("free_pay"))
        await began.wait()
        calling.cancel()
        await asyncio.wait([calling])
        release.set()
        self.assertEqual(((await self.pawl.acall("free_pay")).state, self.delivered), ("done", ["paid"]))

    async def test_a_proposal_runs_with_its_callers_context_and_not_its_approvers(self):
        @self.pawl.tool(before=lambda: tenant.get())
        async def pay():
            return tenant.get()

        tenant.set("caller")
        action = await self.pawl.acall("pay")
        tenant.set("approver")
        self.assertEqual((await self.pawl.aapprove(action)).result, "caller")

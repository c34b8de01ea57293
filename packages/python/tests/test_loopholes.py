"""Ways in which an effect could get past the gate, happen twice, or be undone with the wrong values."""

import asyncio
import dataclasses
import itertools
import subprocess
import unittest
from decimal import Decimal

import pydantic
from stage import Stage
from test_calls import ALLOW, Shop

from pawl import Refused, Unknown


class Row:
    pass


class InsideOtherFunctions(Shop, unittest.TestCase):
    settings = '[[rules]]\ntools = ["free*"]\nthen = "allow"\n'

    def test_a_before_or_a_probe_can_call_only_reads(self):
        refund = self.add_refund()
        look = self.pawl.tool(lambda: 7, name="look", tier="read")
        self.pawl.tool(lambda: 1, name="free_sly", before=lambda: refund("A", 5))
        with self.assertRaisesRegex(Refused, "before_failed.*must change nothing"):
            self.pawl.call("free_sly")
        self.pawl.tool(lambda: 1, name="free_fair", before=lambda: look(), probe=lambda: bool(refund("A", 6)))
        self.assertEqual(self.pawl.call("free_fair").state, "done")
        with self.assertRaisesRegex(TypeError, "must change nothing"):
            self.pawl.tool(lambda id, amount: 1, name="direct", before=refund)
        self.assertEqual((self.delivered, self.pawl.proposals()), ([], []))

    def test_another_tool_that_an_undo_calls_goes_through_the_gate(self):
        refund = self.add_refund()
        self.pawl.tool(lambda: 1, name="make", tier="reversible", undo=lambda: refund("A", 6))
        with self.assertLogs("pawl"):
            self.assertFalse(self.pawl.undo(self.pawl.call("make")).complete)
        self.assertEqual((self.delivered, [it.tool for it in self.pawl.proposals()]), ([], ["refund"]))

    def test_an_earlier_call_does_not_stand_in_for_one_that_an_undo_makes(self):
        clear = self.pawl.tool(lambda: self.delivered.append("clear"), name="free_clear")
        self.pawl.tool(lambda: 1, name="make", tier="reversible", undo=lambda: clear())
        clear()
        self.assertTrue(self.pawl.undo(self.pawl.call("make")).complete)
        recorded = [it.tool for it in self.pawl.actions(state="done")]
        self.assertEqual((self.delivered, recorded.count("free_clear")), (["clear"] * 2, 2))

    def test_a_tool_that_is_declared_as_the_undo_needs_no_approval(self):
        self.pawl.tool(lambda id, amount: 1, name="charge", tier="reversible", undo=self.add_refund())
        self.assertTrue(self.pawl.undo(self.pawl.call("charge", {"id": "A", "amount": 3})).complete)
        self.assertEqual(self.delivered, [("A", 3)])


class Values(Shop, unittest.TestCase):
    settings = ALLOW
    unfit = (Row(), {"id": 7, "row": Row()}, b"ab", float("nan"), "a\udc80")

    def test_a_before_that_cannot_be_recorded_refuses_the_call(self):
        self.pawl.tool(lambda at: self.delivered.append(at), name="put", before=lambda at: self.unfit[at])
        for at in range(len(self.unfit)):
            with self.subTest(at), self.assertRaisesRegex(Refused, "before_failed.*cannot be recorded"):
                self.pawl.call("put", {"at": at})
        self.assertEqual(self.delivered, [])

    def test_an_undo_is_not_given_what_stands_in_for_a_result(self):
        self.pawl.tool(lambda at: self.unfit[at], name="make", undo=lambda result: self.delivered.append(result))
        for at in range(len(self.unfit)):
            action = self.pawl.call("make", {"at": at})
            undo = self.pawl.undo(action, force=True)
            self.assertEqual((action.state, undo.complete, self.delivered), ("done", False, []))
            self.assertIn("it needs the result", undo.left[0][1])
        self.pawl.tool(lambda: Row(), name="other", undo=lambda: None)
        self.assertTrue(self.pawl.undo(self.pawl.call("other")).complete)

    def test_an_undo_that_does_not_show_yet_is_not_run_again(self):
        order = {"status": "open"}
        self.pawl.tool(
            lambda status: order.update(status=status),
            name="make",
            before=lambda: dict(order),
            undo=lambda: self.delivered.append("refund"),
        )
        action = self.pawl.call("make", {"status": "paid"})
        self.assertEqual([self.pawl.undo(action).complete for _ in range(2)], [False, False])
        order["status"] = "open"
        self.assertEqual((self.pawl.undo(action).complete, self.delivered), (True, ["refund"]))

    def test_a_returned_generator_is_not_done(self):
        self.pawl.tool(lambda: (self.delivered.append(n) for n in range(2)), name="lazy")
        self.assertEqual((self.pawl.call("lazy").state, self.delivered), ("unknown", []))

    def test_a_float_rounds_nothing(self):
        class Sum(pydantic.BaseModel):
            x: float

        @self.pawl.tool
        def pay(x: float = 0, sum: Sum | None = None):
            self.delivered.append(sum.x if sum else x)

        for x, state in [(2**53 + 1, "unsent"), (Decimal("1e400"), "unsent"), (0.1, "done"), (2**60, "done")]:
            for args in ({"x": x}, {"sum": {"x": x}}):
                self.assertEqual(self.pawl.call("pay", args).state, state, args)
        self.assertEqual(self.delivered, [0.1, 0.1, 2**60, 2**60])

    def test_a_default_that_varies_cannot_go_with_an_undo(self):
        count = itertools.count().__next__

        class Model(pydantic.BaseModel):
            ref: int = pydantic.Field(default_factory=count)

        @dataclasses.dataclass
        class Record:
            ref: int = dataclasses.field(default_factory=count)

        def by_model(orders: list[Model]): ...
        def by_record(order: Record): ...
        def by_field(ref: int = pydantic.Field(default_factory=count)): ...

        for function in (by_model, by_record, by_field):
            with self.assertRaisesRegex(TypeError, "`ref` has a `default_factory`"):
                self.pawl.tool(function, undo=lambda: None)
            self.pawl.tool(function)

    def test_spelling_out_a_default_is_the_same_call(self):
        @dataclasses.dataclass
        class Line:
            count: int = 1
            tags: list[str] = dataclasses.field(default_factory=list)

        @self.pawl.tool
        def pay(lines: list[Line], currency: str = "EUR"):
            self.delivered.append(currency)
            raise Unknown("The line went dead.")

        first = self.pawl.call("pay", {"lines": [{}]})
        self.assertEqual(self.pawl.call("pay", {"lines": [{"count": 1, "tags": []}], "currency": "EUR"}).id, first.id)
        self.pawl.call("pay", {"lines": [{}], "currency": "USD"})
        self.assertEqual(self.delivered, ["EUR", "USD"])

    def test_a_misspelt_secret_is_refused_if_that_is_certain_and_otherwise_warned_of(self):
        def closed(card: str) -> int: ...
        def open(card: str) -> dict: ...

        with self.assertRaisesRegex(TypeError, "`secret` names `crad`"):
            self.pawl.tool(closed, secret="crad")
        with self.assertLogs("pawl") as logged:
            self.pawl.tool(open, secret=["token", "crad"])
        self.assertIn("`card` is not masked", logged.output[0])


class Closing(Shop, unittest.IsolatedAsyncioTestCase):
    settings = ALLOW

    async def test_close_does_not_block_the_loop_that_a_tool_needs(self):
        began, release = asyncio.Event(), asyncio.Event()

        @self.pawl.tool
        async def slow():
            began.set()
            await release.wait()

        calling = asyncio.create_task(self.pawl.acall("slow"))
        await began.wait()
        with self.assertRaisesRegex(RuntimeError, "aclose"):
            self.pawl.close()
        release.set()
        self.assertEqual((await calling).state, "done")
        self.pawl.close()


class LaterProcesses(Stage):
    def test_the_call_that_runs_an_approved_action_is_no_replay(self):
        call = 'action = pawl.call("refund", {"id": "A", "amount": 1}, key="k"); say(action.id, action.replayed)\n'
        [[id, _]] = self.program(call)
        self.pawl("approve", id)
        self.assertEqual((self.program(call * 2), len(self.delivered())), ([[id, False], [id, True]], 1))

    def test_an_edit_that_spells_out_a_default_still_holds_back_the_same_call(self):
        pay = """
            @pawl.tool
            def pay(n: int, currency: str = "hush-hush"):
                deliver(n)
                raise OSError
        """
        [[_, id]] = self.program(pay + '    call("pay", n=1)')
        self.assertNotIn(b"hush-hush", b"".join(it.read_bytes() for it in self.folder.rglob("*") if it.is_file()))
        edit = self.pawl("approve", id, "--args", '{"n": 2, "currency": "hush-hush"}')["id"]
        said = self.program(pay + '    pawl.serve(0); call("pay", n=2)', stderr=subprocess.DEVNULL)
        self.assertEqual((said, self.delivered()), ([["unknown", edit]], [[2]]))

    def test_a_waiting_undo_does_not_run_in_another_callers_context(self):
        tools = """
            import contextvars
            tenant = contextvars.ContextVar("tenant", default="nobody")
            pawl.tool(lambda: 1, name="look", tier="read")
            pawl.tool(lambda: 1, name="make", tier="reversible", undo=lambda: deliver(tenant.get()))
        """
        [[_, id]] = self.program(tools + '    call("make")')
        self.pawl("undo", id, exit=3)
        self.program(tools + '    tenant.set("other"); call("look")')
        self.assertEqual(self.delivered(), [["nobody"]])

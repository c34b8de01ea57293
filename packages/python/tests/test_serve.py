"""Programs that use a team's `pawl serve`, and what one principal cannot do to the server or to another."""

import json
import urllib.request

from stage import BINARY, Stage, until

from pawl import Disconnected, Pawl, PawlError, Refused, Unknown

TOKENS = {name: name * 16 for name in ("ann", "bob", "cat", "eve")}
PRINCIPALS = """
[vars]
password = "the server's own"
[files]
root = "work"
[principals.ann]
role = "agent"
token = "${TOKEN_ann}"
[principals.bob]
role = "agent"
token = "${TOKEN_bob}"
[principals.cat]
role = "agent"
token = "${TOKEN_cat}"
tools = ["files_read"]
[principals.eve]
role = "approver"
token = "${TOKEN_eve}"
"""
REFUND = 'call("refund", "ticket-9", id="A7", amount=30)'


class Served(Stage):
    def serve(self, settings="", listen="127.0.0.1:0"):
        (self.folder / "work").mkdir(exist_ok=True)
        self.configure(PRINCIPALS + settings)
        self.environment.update({f"TOKEN_{name}": token for name, token in TOKENS.items()})
        self.server = self.spawn(BINARY, "serve", "--json", "--listen", listen)
        self.url = json.loads(self.server.stdout.readline())["url"]
        self.as_ann = {"environment": {"URL": self.url, "TOKEN": TOKENS["ann"]}}

    def connect(self, name):
        pawl = Pawl(url=self.url, token=TOKENS[name])
        self.addCleanup(pawl.close)
        return pawl

    def inbox(self, path, **body):
        headers = {"Authorization": f"Bearer {TOKENS['eve']}"}
        request = urllib.request.Request(f"{self.url}/api/v1/actions/{path}", json.dumps(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def test_the_inbox_approves_and_undoes_what_runs_in_the_program(self):
        self.serve()
        program = self.start('call("post_title", id="A", text="new"); pawl.serve()', **self.as_ann)
        _, id = self.said(program)
        id = self.inbox(f"{id}/approve", args={"id": "A", "text": "edited"})["id"]
        until(lambda: self.state(id) == "done")
        self.assertTrue(self.inbox(f"{id}/undo", dry_run=True)["complete"])
        self.inbox(f"{id}/undo")
        until(lambda: self.state(id) == "undone")
        self.assertEqual(self.delivered(), [["title", "A", "edited"], ["title", "A", "old"]])

    def test_another_principal_is_handed_neither_the_call_nor_its_undo(self):
        self.serve()
        [[_, refund], [_, title]] = self.program(f'{REFUND}; call("set_title", id="A", text="new")', **self.as_ann)
        self.assertEqual(self.inbox(f"{refund}/approve")["state"], "approved")
        self.assertEqual(self.inbox(f"{title}/undo")["actions"][0]["undo"]["outcome"], "waits")
        as_bob = {"environment": {"URL": self.url, "TOKEN": TOKENS["bob"]}}
        said = self.program(f"pawl.serve(0); say(pawl.actions()); {REFUND}", **as_bob)
        self.assertEqual((said[0], said[1][0], len(self.delivered())), ([[]], "key_conflict", 1))
        bob = self.connect("bob")
        for ask in (bob.action, bob.wait, bob.withdraw):
            with self.assertRaisesRegex(Refused, "unknown_action"):
                ask(refund)
        self.assertEqual(self.program(REFUND, **self.as_ann), [["done", refund]])
        self.assertEqual(self.delivered()[1:], [["title", "A", "old"], ["refund", "A7", 30]])

    def test_each_role_does_only_its_own_part(self):
        self.serve()
        ann, eve, ran = self.connect("ann"), self.connect("eve"), []
        ann.tool(lambda: ran.append("ran"), name="pay")
        action = ann.call("pay")
        for ask in (ann.approve, ann.deny, ann.undo, ann.redo, ann.probe, lambda id: ann.resolve(id, "done")):
            with self.assertRaisesRegex(Refused, "forbidden"):
                ask(action)
        for ask in (
            lambda: eve.call("pay"),
            lambda: eve.tool(lambda: 1, name="x"),
            lambda: eve.approve(action, by="x"),
        ):
            with self.assertRaisesRegex(Refused, "forbidden"):
                ask()
        with self.assertRaisesRegex(Refused, "unknown_tool"):
            self.connect("bob").call("pay")
        with self.assertRaisesRegex(PawlError, "unauthorized"):
            Pawl(url=self.url, token="wrong" * 10)
        self.assertEqual(ran, [])
        eve.approve(action)
        self.assertEqual((ann.wait(action).decided_by, ran), ("eve", ["ran"]))

    def test_a_declaration_reaches_nothing_of_the_servers(self):
        self.serve('[[rules]]\ntools = ["files_wrtie"]\nthen = "deny"\n')
        ann = self.connect("ann")
        for options, words in [
            ({"name": "files_write"}, "Rename"),
            ({"name": "files_wrtie"}, "may mean one of its own"),
            ({"before": {"call": "files_read", "args": "{'path': 'a'}"}}, "not one of this program's"),
            ({"undo": {"call": "files_write", "args": "args"}}, "not one of this program's"),
            ({"ask": "{{vars.password}}"}, "vars"),
            ({"ask": "{{vars}}"}, "vars"),
            ({"snapshot": "['/']"}, "server's files"),
        ]:
            with self.subTest(options), self.assertRaisesRegex(PawlError, words):
                ann.tool(lambda: 1, **{"name": "mine", **options})
        with self.assertRaisesRegex(PawlError, "not among the `tools`"):
            self.connect("cat").tool(lambda: 1, name="mine")

    def test_a_declared_tier_does_not_loosen_the_servers_policy(self):
        self.serve("""
[tools.first]
tier = "irreversible"
[tools.second]
timeout = "9s"
[[rules]]
tools = ["third"]
when = "false"
then = "allow"
[[budgets]]
tools = ["fourth"]
max = 1
per = "24h"
""")
        ann, names = self.connect("ann"), ["first", "second", "third", "fourth", "unnamed"]
        with self.assertLogs("pawl") as logged:
            for name in names:
                ann.tool(lambda: 1, name=name, tier="read")
        self.assertEqual([ann.call(name).state for name in names], ["proposed"] * 4 + ["done"])
        self.assertEqual(len(logged.output), 3)
        self.assertEqual(ann.call("files_write", {"path": "a", "content": "text"}).state, "done")

    def test_a_declaration_cannot_stretch_an_approval_or_hide_what_is_approved(self):
        self.serve("""
[tools.tabled]
program = true
secret = ["card"]
[[rules]]
tools = ["ruled"]
when = "args.amount > 0"
then = "propose"
[[rules]]
tools = ["wipe"]
then = "deny"
""")
        ann, eve, ran = self.connect("ann"), self.connect("eve"), []

        def pay(amount: int, card: str = ""):
            ran.append(amount)
            raise Unknown("The line went dead.")

        ann.tool(lambda: ran.append("wipe"), name="wipe")
        with self.assertRaisesRegex(PawlError, "`deny` rule for `wipe`"):
            ann.tool(lambda: 1, name="sly", tier="reversible", undo={"call": "wipe", "args": "{}"})
        for name in ("tabled", "ruled"):
            with self.assertRaisesRegex(PawlError, "would hide `amount`"):
                ann.tool(pay, name=name, secret="amount")
            with self.assertLogs("pawl") as logged:
                ann.tool(pay, name=name, secret="card", idempotent="24h", ignore="amount")
            self.assertIn("without its `idempotent` and `ignore`", logged.output[0])
            small, large = (ann.call(name, {"amount": amount}) for amount in (1, 500))
            self.assertNotEqual(small.id, large.id)
            eve.approve(small)
            ann.wait(small)
            self.assertEqual([ann.call(name, {"amount": 1}).state for _ in range(2)], ["unknown"] * 2)
        self.assertEqual(ran, [1, 1])

    def test_an_approved_action_runs_in_the_connection_that_proposed_it(self):
        self.serve()
        programs, eve, ran = [self.connect("ann"), self.connect("ann")], self.connect("eve"), []
        for at, program in enumerate(programs):
            program.tool(lambda n, at=at: ran.append(at), name="pay")
            program.serve(0)
        for n in range(8):
            eve.wait(eve.approve(programs[n // 4].call("pay", {"n": n})))
        orphan = programs[0].call("pay", {"n": 8})
        programs[0].close()
        eve.wait(eve.approve(orphan))
        self.assertEqual(ran, [0] * 4 + [1] * 5)

    def test_the_death_of_the_program_is_unknown_at_once(self):
        self.serve('[[rules]]\ntools = ["refund"]\nthen = "allow"\n')
        self.program(call := 'call("refund", "k", id="kill", amount=1)', **self.as_ann)
        [action] = until(lambda: self.pawl("list", "--state", "unknown"))
        self.assertNotEqual(action["reason"], "timed_out")
        self.assertEqual((self.program(call, **self.as_ann)[0][0], len(self.delivered())), ("unknown", 1))

    def test_a_program_finds_its_way_back_to_a_server_that_restarts(self):
        self.serve()
        ann, ran = self.connect("ann"), []
        ann.tool(lambda: ran.append("ran"), name="pay")
        action = ann.call("pay")
        self.server.terminate()
        self.server.wait()
        with self.assertRaises(Disconnected):
            ann.call("pay")
        self.serve(listen=self.url.removeprefix("http://"))
        self.inbox(f"{action.id}/approve")
        until(lambda: ran)
        self.assertEqual((ann.wait(action).state, ran), ("done", ["ran"]))

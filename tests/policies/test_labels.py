"""Labels come only from the calling program, and keep one customer's calls from another's."""

import json
import subprocess

from pawl import Pawl, Refused, labelled
from stage import PAWL, TIMEOUT, eventually, rule
from team import TOKENS, Team, id_of, state, text

OWN = rule("pay", "deny", "args.id != labels.customer")
FREE = rule("pay", "allow")
A, B = {"customer": "a"}, {"customer": "b"}


class Doors(Team):
    def test_every_door_carries_labels_to_the_rules_and_a_missing_one_is_denied(self):
        self.serve("", OWN + FREE)
        program = self.enterContext(Pawl(url=self.server.url, token=TOKENS["support"]))

        def command(args, labels):
            words = [f"--label={name}={value}" for name, value in labels.items()]
            return self.json("call", "pay", json.dumps(args), *words, code=int(labels != A))["state"]

        def stdio(args, labels):
            words = [PAWL, "mcp", *(f"--label={name}={value}" for name, value in labels.items())]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(words, cwd=self.folder, env=self.env, **pipes) as child:
                hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t"}}
                for method, params in [("initialize", hello), ("tools/call", {"name": "pay", "arguments": args})]:
                    request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
                    print(json.dumps(request), file=child.stdin, flush=True)
                    answer = json.loads(child.stdout.readline())
                child.communicate(timeout=TIMEOUT)
            return state(answer["result"])

        def python(args, labels):
            try:
                return program.call("pay", args, labels=labels).state
            except Refused:
                return "refused"

        def block(args, labels):
            with labelled(**labels):
                return python(args, None)

        doors = [
            lambda args, labels: self.pay(args, labels=labels)["state"],
            lambda args, labels: self.pay(args, headers={"Pawl-Labels": json.dumps(labels)})["state"],
            lambda args, labels: state(self.mcp("pay", args, Pawl_Labels=json.dumps(labels))),
            lambda args, labels: state(self.mcp("pay", args, meta={"pawl/labels": labels})),
            *(command, stdio, python, block),
        ]
        for n, door in enumerate(doors):
            states = [door({"id": "a", "n": n}, labels) for labels in ({}, B, A)]
            self.assertEqual(states, ["refused", "refused", "done"], n)
        self.assertEqual([args["n"] for args in self.sent], list(range(len(doors))))
        self.assertEqual([action["labels"] for action in self.json("list")], [A] * len(doors))
        self.assertEqual(program.actions()[0].labels, A)

    def test_a_session_takes_each_requests_own_headers(self):
        self.serve("", OWN + FREE)
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t"}}
        self.rpc("initialize", hello, Pawl_Labels=json.dumps(A))
        session = {"Mcp_Session_Id": self.last.headers["Mcp-Session-Id"]}
        for labels, expected in [(None, "refused"), (A, "refused"), (B, "done")]:
            params = {"name": "pay", "arguments": {"id": "b"}}
            answer = self.rpc("tools/call", params, **session, Pawl_Labels=labels and json.dumps(labels))
            self.assertEqual(state(answer["result"]), expected)
        self.assertEqual(len(self.sent), 1)

    def test_neither_arguments_nor_a_client_behind_a_header_can_set_them(self):
        self.serve("", OWN + FREE, schema='{ type = "object", additionalProperties = true }')
        smuggled = {"id": "a", "labels": A, "_meta": {"pawl/labels": A}, "pawl/labels": A}
        self.assertIn("No such key: customer", text(self.mcp("pay", smuggled)))
        for own in (A, B | {"vip": "yes"}, {}):
            self.assertIn("Set them in one place", text(self.mcp("pay", {"id": "a"}, "b", {"pawl/labels": own})))
        self.assertIn("one place", self.pay({"id": "a"}, headers={"Pawl-Labels": "{}"}, labels=A)["why"])
        self.assertEqual(self.sent, [])

    def test_unsound_labels_are_refused_with_the_cause(self):
        self.serve("", FREE)
        for labels, words in [
            ("customer=a", "JSON object of strings"),
            ('["a"]', "these are a list"),
            ('{"customer": 7}', "is a number"),
            ('{"customer": null}', "is null"),
            ('{"customer": ""}', "1 to 512 bytes"),
            ('{"customer": "a\\nb"}', "no control characters"),
            ('{"customer": "a", "customer": "b"}', "customer"),
            ('{"customer id": "a"}', "cannot name a label"),
        ]:
            self.assertIn(words, self.pay({}, headers={"Pawl-Labels": labels})["why"])
            self.assertEqual(self.last.status, 400)
            self.assertIn(words, self.mcp("pay", {}, Pawl_Labels=labels)["error"]["message"])
        self.assertIn("given twice", self.pawl("call", "pay", "--label=a=1", "--label=a=2", code=2))
        self.assertEqual(self.sent, [])


class Customers(Team):
    def test_the_same_call_gets_no_other_customers_result_or_proposal(self):
        self.serve("", rule("pay", "allow", "args.n == 1"))
        done, waits = self.mcp("pay", {"n": 1}, "a"), self.mcp("pay", {"n": 2}, "a")
        for customer in ("b", None):
            for n, first in [(1, done), (2, waits)]:
                other = self.mcp("pay", {"n": n}, customer)
                self.assertEqual(state(other), "proposed")
                self.assertNotIn(id_of(first), json.dumps(other))
                self.assertNotIn("receipt", json.dumps(other))
        self.assertEqual(id_of(self.mcp("pay", {"n": 2}, "a")), id_of(waits))
        self.assertIn("receipt", text(self.mcp("pay", {"n": 1}, "a")))
        self.assertEqual(len(self.sent), 1)

    def test_nor_does_the_same_key_even_when_the_call_would_be_refused(self):
        self.serve("", OWN + FREE)
        self.assertEqual(self.pay({"id": "a"}, key="k", labels=A)["state"], "done")
        for labels, reason in [(B, "denied_by_rule"), (A | {"desk": "2"}, "key_conflict")]:
            other = self.pay({"id": "a"}, key="k", labels=labels)
            self.assertEqual((other["reason"], other["result"]), (reason, None))
        self.assertTrue(self.pay({"id": "a"}, key="k", labels=A)["replayed"])
        self.assertEqual(len(self.sent), 1)

    def test_another_customers_change_does_not_make_a_duplicate_run(self):
        self.serve('repeat = "after_change"', FREE)
        for customer in ("a", "b", "a"):
            self.mcp("pay", {"id": customer}, customer)
        self.assertEqual(self.sent, [{"id": "a"}, {"id": "b"}])

    def test_a_model_cannot_name_another_customers_action(self):
        self.serve("", rule("pay", "allow", "args.n == 1"))
        done, waits = id_of(self.mcp("pay", {"n": 1}, "a")), id_of(self.mcp("pay", {"n": 2}, "a"))
        for customer in ("b", None):
            for tool, id in [("pawl_status", done), ("pawl_repeat", done[:4]), ("pawl_withdraw", waits)]:
                self.assertIn("No action has the id", text(self.mcp(tool, {"id": id}, customer)))
        self.assertEqual((self.waiting(), len(self.sent)), ([waits], 1))
        self.assertEqual(state(self.mcp("pawl_repeat", {"id": done}, "a")), "done")


class Record(Team):
    def test_an_approval_an_edit_a_repeat_and_an_undo_see_the_calls_labels_and_run(self):
        undo = """undo = { call = "pay", args = "{'id': labels.customer + run, 'n': result.receipt}" }"""
        self.serve(f'ask = "Pay {{{{labels.customer}}}}?"\n{undo}', OWN + rule("pay", "deny", "run != 'chat'"))
        first = self.pay({"id": "a", "n": 1}, labels=A, run="chat")
        self.assertEqual(first["ask"], "Pay a?")
        self.assertIn('{"customer":"a"}', self.pawl("show", first["id"]))
        self.assertEqual(self.act(first, "approve", args={"id": "b", "n": 2})["reason"], "denied_by_rule")
        edited = self.act(first, "approve", args={"id": "a", "n": 2})
        self.assertEqual((edited["state"], edited["labels"]), ("done", A))
        self.assertEqual(self.json("repeat", edited["id"], code=3)["labels"], A)
        self.assertTrue(self.act(edited, "undo")["complete"])
        self.assertEqual(self.sent, [{"id": "a", "n": 2}, {"id": "achat", "n": 1}])
        self.pawl("verify")

    def test_a_secret_label_is_masked_and_encrypted_and_its_rule_still_sees_it(self):
        secret, rules = "social-9f8e7d6c5b4a", rule("pay", "deny", "!labels.ssn.endsWith('4a') || args.n > 5")
        self.serve('secret = ["ssn"]\nask = "For {{labels.ssn.upperAscii()}}?"', rules)
        labels = {"ssn": secret, "customer": "findable"}
        proposal = self.pay({"n": 1}, labels=labels)
        self.assertEqual(proposal["labels"], {"customer": "findable", "ssn": "[secret]"})
        self.assertEqual(self.pay({"n": 6}, labels=labels)["state"], "refused")
        self.assertEqual(self.act(proposal, "approve")["state"], "done")
        self.assertEqual([it["id"] for it in self.http("/api/v1/actions?q=findable", None, "ana")], [proposal["id"]])
        [refusal] = eventually(lambda: self.http("/api/v1/refusals?q=findable", None, "ana"))
        self.assertEqual(refusal["labels"], proposal["labels"])
        self.server.stop()
        stored = b"".join(file.read_bytes() for file in (self.folder / ".pawl").glob("journal.db*") if file.is_file())
        self.assertIn(b"findable", stored)
        self.assertNotIn(secret.encode(), stored.lower())

    def test_labels_outlast_a_new_key_and_are_erased_with_their_customer(self):
        self.configure("", FREE + rule("pay", "deny", "args.n > 5"))

        def call(n, customer, code):
            return self.json("call", "pay", json.dumps({"n": n}), f"--key={n}", "--label", customer, code=code)

        call(1, "customer=c_4711", 0)
        self.pawl("rotate-key")
        call(2, "customer=c_4711", 0)
        for n in (1, 2):
            self.assertTrue(call(n, "customer=c_4711", 0)["replayed"])
            self.assertEqual(call(n, "customer=other", 1)["reason"], "key_conflict")
        call(9, "customer=c_4711", 1)
        self.pawl("erase", "--matching", "c_4711")
        stored = b"".join(file.read_bytes() for file in (self.folder / ".pawl").glob("journal.db*") if file.is_file())
        self.assertNotIn(b"c_4711", stored)
        self.assertEqual(call(2, "customer=other", 1)["reason"], "key_conflict")
        self.assertEqual(len(self.sent), 2)
        self.pawl("verify")

    def test_a_policy_is_tried_on_the_labels_and_runs_of_past_calls(self):
        self.configure("", OWN + FREE)
        done = self.json("call", "pay", '{"id": "a"}', "--label=customer=a", "--run=one")["id"]
        self.pawl("call", "pay", '{"id": "a"}', "--label=customer=b", "--run=two", code=1)
        self.assertEqual(self.json("check", "--against", "1h")["changed"], [])
        self.configure("", rule("pay", "deny", "labels.customer == 'a' && run == 'one'") + FREE)
        changed = self.json("check", "--against", "1h")["changed"]
        self.assertEqual([(it["id"], it["now"]) for it in changed], [(done, "deny"), (None, "allow")])
        for run, decision in [("one", "deny"), ("two", "allow")]:
            self.assertEqual(self.json("explain", "pay", "--label=customer=a", "--run", run)["decision"], decision)


class Others(Team):
    def test_the_header_confines_every_route_and_only_its_caller_withdraws(self):
        self.serve()
        a, b = ({"Pawl-Labels": json.dumps(labels)} for labels in (A, B))
        action = self.pay({"id": "a"}, headers=a)
        path = f"/api/v1/actions/{action['id']}"
        self.assertEqual([len(self.http("/api/v1/actions", None, **labels)) for labels in (a, b)], [1, 0])
        self.assertEqual(self.http(path, None, **b)["reason"], "unknown_action")
        self.assertEqual(self.http(f"{path}/withdraw", {}, **b)["reason"], "unknown_action")
        self.assertIn("Pawl-Labels", self.http(f"/api/v1/evidence?run={action['run']}", None, **b)["why"])
        self.assertIn("Pawl-Labels", self.http("/api/v1/program", None, Upgrade="pawl", **b)["why"])
        with Pawl(config=self.file) as program, self.assertRaisesRegex(Exception, "No action has the id"):
            program.withdraw(action["id"])
        self.assertEqual(self.http(f"{path}/withdraw", {}, **a)["state"], "stale")

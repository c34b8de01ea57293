"""Each rule of examples/policies stops the call that it is about, and lets the nearest right one through."""

import json
import shutil
import tomllib
from pathlib import Path

from stage import Case, Server
from team import PRINCIPALS, TOKENS, from_now

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/policies"
RUNS, WAITS = "done", "proposed"


class Example(Case):
    def open(self, name):
        shutil.copytree(EXAMPLES, self.scratch / "policies", ignore=shutil.ignore_patterns(".pawl", "changes.jsonl"))
        self.folder = self.scratch / "policies" / name
        self.assertNotIn("warning", self.pawl("check"))
        with (self.folder / "pawl.toml").open("a") as file:
            file.write(PRINCIPALS)

    def changes(self):
        file = self.folder / "changes.jsonl"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def follow(self, table):
        """Each row is a customer, a tool, its arguments, and its state or words of its refusal."""
        server, expected, whys = Server(self, "serve"), [], []
        for customer, tool, args, outcome in table:
            with self.subTest(customer=customer, tool=tool, args=args):
                labels = {"customer": customer} if customer else {}
                answer = server.api(TOKENS["support"], "/calls", {"call": tool, "args": args, "labels": labels})
                if outcome in (RUNS, WAITS, "failed"):
                    self.assertEqual(answer["state"], outcome, answer["why"])
                else:
                    self.assertEqual(answer["state"], "refused")
                    self.assertIn(outcome, answer["why"])
                    # A rule that cannot be evaluated denies too, and would hide a mistake in it.
                    self.assertEqual("cannot be evaluated" in answer["why"], customer is None, answer["why"])
                    whys.append(answer["why"])
                if outcome == RUNS and not tool.startswith("get_"):
                    expected.append({"tool": tool, **args})
        self.assertEqual(self.changes(), expected)
        rules = tomllib.loads((self.folder / "pawl.toml").read_text())["rules"]
        self.assertEqual([it["why"] for it in rules if it["then"] == "deny" and it["why"] not in whys], [])


def swap(order, payment, **swaps):
    return {"order": order, "payment": payment, "swaps": [{"old": old, "new": new} for old, new in swaps.items()]}


def twice(args):
    return args | {"swaps": args["swaps"] * 2}


class Retail(Example):
    def test_the_policy(self):
        self.open("retail")
        cancel, both = {"order": "o1", "reason": "changed_mind"}, {"mug_blue": "mug_red", "lamp_small": "lamp_tall"}
        self.follow(
            [
                ("c1", "get_customer", {"customer": "c1"}, RUNS),
                ("c1", "get_customer", {"customer": "c2"}, "another customer's"),
                (None, "get_customer", {"customer": "c1"}, "customer"),
                ("c1", "get_order", {"order": "o1"}, RUNS),
                ("c2", "get_order", {"order": "o1"}, "not one of this customer's"),
                (None, "get_order", {"order": "o1"}, "customer"),
                (None, "get_product", {"product": "mug"}, RUNS),
                ("c2", "set_home_address", {"customer": "c1", "address": "Elm 2"}, "another customer's"),
                ("c1", "set_home_address", {"customer": "c1", "address": "Elm 2"}, RUNS),
                ("c2", "cancel_order", cancel, "not one of this customer's"),
                (None, "cancel_order", cancel, "customer"),
                ("c1", "cancel_order", cancel | {"order": "o2"}, "too late"),
                ("c1", "cancel_order", cancel | {"reason": "cheaper elsewhere"}, "The reason is"),
                ("c1", "cancel_order", cancel, RUNS),
                ("c1", "change_address", {"order": "o2", "address": "Elm 2"}, "too late"),
                ("c1", "change_address", {"order": "o1", "address": "Elm 2"}, RUNS),
                ("c1", "change_payment", {"order": "o1", "payment": "other_card"}, "no such way"),
                ("c1", "change_payment", {"order": "o1", "payment": "card"}, "that way already"),
                ("c1", "change_payment", {"order": "o1", "payment": "gift"}, "does not cover the order"),
                ("c1", "return_items", {"order": "o1", "items": ["mug_blue"], "payment": "card"}, "Only delivered"),
                ("c1", "return_items", {"order": "o2", "items": ["desk_oak"], "payment": "card"}, "not in the order"),
                ("c1", "return_items", {"order": "o2", "items": ["mug_blue"] * 2, "payment": "card"}, "named twice"),
                ("c1", "exchange_items", twice(swap("o2", "card", **both)), "swapped twice"),
                ("c1", "return_items", {"order": "o2", "items": ["mug_blue"], "payment": "old_card"}, "goes back"),
                ("c1", "return_items", {"order": "o2", "items": ["mug_blue"], "payment": "gift"}, RUNS),
                ("c1", "return_items", {"order": "o3", "items": ["desk_oak"], "payment": "card"}, WAITS),
                ("c1", "exchange_items", swap("o2", "card", mug_blue="lamp_tall"), "its own product"),
                ("c1", "exchange_items", swap("o2", "card", mug_blue="mug_green"), "in stock"),
                ("c1", "exchange_items", swap("o2", "card", mug_blue="mug_blue"), "another variant"),
                ("c1", "exchange_items", swap("o2", "gift", **both), "does not cover the difference"),
                ("c1", "exchange_items", swap("o2", "old_card", **both), "failed"),
                ("c1", "exchange_items", swap("o2", "card", **both), RUNS),
                ("c1", "exchange_items", swap("o2", "card", mug_blue="mug_red"), "over the budget"),
                ("c1", "change_items", swap("o1", "gift", lamp_small="lamp_tall"), RUNS),
                ("c1", "change_items", swap("o1", "gift", mug_blue="mug_red"), "over the budget"),
            ]
        )


class Airline(Example):
    def test_the_policy(self):
        self.open("airline")
        data = json.loads((self.folder / "data.json").read_text())
        saver = data["booking"]["saver"]
        data["flight"]["gone"] = data["flight"]["f1"] | {"departs": from_now(hours=-1)}
        data["booking"] |= {
            "new": saver | {"made": from_now(hours=-23)},
            "day_old": saver | {"made": from_now(hours=-25)},
            "begun": saver | {"cabin": "business", "flights": ["gone", "f2"]},
        }
        (self.folder / "data.json").write_text(json.dumps(data))
        book = {"customer": "c1", "flights": ["f1"], "cabin": "economy", "travellers": ["A", "B"]}
        book |= {"payments": ["voucher", "gift", "card"], "bags": 3, "paid_bags": 1}
        move = {"booking": "insured", "flights": ["f2"], "cabin": "economy", "payment": "card"}
        self.follow(
            [
                ("c2", "get_booking", {"booking": "saver"}, "not one of this customer's"),
                ("c1", "get_booking", {"booking": "saver"}, RUNS),
                ("c2", "book", book, "another customer's"),
                ("c1", "book", book | {"travellers": list("ABCDEF")}, "one to five"),
                ("c1", "book", book | {"flights": ["f1", "f5"]}, "not open"),
                ("c1", "book", book | {"payments": ["card", "second_card"]}, "up to one"),
                ("c1", "book", book | {"payments": ["other_card"]}, "customer's account"),
                ("c1", "book", book | {"paid_bags": 0}, "beyond the free ones"),
                ("c1", "book", book, RUNS),
                ("c2", "book", book | {"customer": "c2", "payments": ["other_card"], "paid_bags": 0}, RUNS),
                ("c1", "change_flights", move | {"booking": "saver"}, "but not its flights"),
                ("c1", "change_flights", move | {"booking": "saver", "flights": ["f1"]}, RUNS),
                ("c1", "change_flights", move | {"flights": ["f3"]}, "begin and end"),
                ("c1", "change_flights", move | {"flights": ["f4"]}, "not open"),
                ("c1", "change_flights", move | {"payment": "voucher"}, "cards or gift cards"),
                ("c1", "change_flights", move, RUNS),
                ("c1", "change_bags", {"booking": "saver", "bags": 0, "paid_bags": 0}, "only go up"),
                ("c1", "change_bags", {"booking": "saver", "bags": 2, "paid_bags": 1}, "beyond the free ones"),
                ("c1", "change_bags", {"booking": "saver", "bags": 2, "paid_bags": 2}, RUNS),
                ("c1", "change_travellers", {"booking": "saver", "travellers": ["A"]}, "none added or dropped"),
                ("c1", "change_travellers", {"booking": "saver", "travellers": ["A", "Z"]}, RUNS),
                (None, "cancel_booking", {"booking": "new"}, "customer"),
                ("c1", "cancel_booking", {"booking": "new"}, RUNS),
                ("c1", "cancel_booking", {"booking": "day_old"}, "After its first day"),
                ("c1", "cancel_booking", {"booking": "begun"}, "has begun"),
                ("c1", "cancel_booking", {"booking": "business"}, RUNS),
                ("c1", "cancel_booking", {"booking": "stranded"}, RUNS),
                ("c1", "cancel_booking", {"booking": "insured"}, WAITS),
                ("c1", "send_voucher", {"booking": "stranded", "amount": 100}, "for members"),
                ("c1", "send_voucher", {"booking": "insured", "amount": 50}, "Each traveller gets"),
                ("c1", "send_voucher", {"booking": "business", "amount": 200}, "Each traveller gets"),
                ("c1", "send_voucher", {"booking": "business", "amount": 100}, RUNS),
                ("c2", "send_voucher", {"booking": "gold", "amount": 300}, RUNS),
            ]
        )
        [voucher, *_] = self.json("list")
        self.assertIn("over the budget", self.pawl("repeat", voucher["id"], code=1))

    def test_explain_names_the_rule_that_decides_at_another_time(self):
        self.open("airline")
        words = ["explain", "cancel_booking", '{"booking": "saver"}', "--label", "customer=c1", "--at"]
        self.assertEqual(self.json(*words, "2025-03-02T12:00:00Z")["decision"], "allow")
        self.assertIn("After its first day", self.json(*words, "2025-03-02T12:00:01Z")["rule"])
        self.assertIn("has begun", self.json(*words, "2090-06-01T06:00:00Z")["rule"])

"""The page says what Pawl knows of a decision's outcome, and no more."""

import json
import re

from in_browser import InBrowser
from playwright.sync_api import Locator, expect
from screenshots import LOOKS
from stage import Stage

NOTIFY = """
[[notify]]
on = ["proposed"]
http = { url = "${SHOP}/hooks/asked", body = "{'ask': action.ask}" }
"""


class Asking(InBrowser):
    def unknown(self, fault, order, amount=5):
        self.stage.shop.fault = fault
        return self.stage.call("refund", id=order, amount=amount)

    def ask(self, page, action, *phrases):
        card = self.card(page, action)
        self.press(card, "Ask the recipient")
        expect(card).not_to_have_attribute("aria-busy", "true")
        self.expect_words(card.locator(".finding"), *phrases)
        inquiry = self.stage.action(action)["inquiry"]
        expect(card.locator(".finding time")).to_have_attribute("datetime", inquiry["at"])
        self.assertIn(inquiry["why"], " ".join(self.stage.pawl("show", action).stdout.split()))
        return card.locator(".finding")

    def test_each_way_of_learning_nothing_has_its_own_words(self):
        page, shop = self.open(), self.stage.shop
        self.ask(page, self.unknown("before", "lost"), "shows no effect", "What Pawl saw", re.compile(r"count\W*0"))

        paid = self.unknown("after", "unread")
        shop.down = {"count_refunds"}
        expect(self.ask(page, paid, "no usable answer", "down for repairs")).not_to_contain_text("shows no effect")
        self.press(self.card(page, paid), "It did not happen")
        self.expect_words(page.get_by_role("dialog"), "no usable answer")
        self.confirm(page, "Cancel")
        shop.down = set()

        self.stage.call("refund", id="twice", amount=1)
        twice = self.unknown("after", "twice")
        expect(self.ask(page, twice, "had such an effect before this call")).not_to_contain_text("shows no effect")

        shop.down = {"count_refunds"}
        unchecked = self.unknown("after", "unchecked")
        shop.down = set()
        self.ask(page, unchecked, "no earlier one to compare it with")

        either = self.unknown("before", "either", 6)
        self.unknown("after", "either", 7)
        self.ask(page, either, "another action may have made it", re.compile(r"count\W*1"))
        self.assertEqual(self.refunded(), ["unread", "twice", "twice", "unchecked", "either"])


class ComingSecond(InBrowser):
    def edit(self, page, action, amount):
        self.press(self.card(page, action), "Edit")
        page.get_by_role("dialog").get_by_label("amount").fill(amount)
        return page.get_by_role("dialog")

    def lose_next_answer(self, page):
        page.route("**/approve?*", lambda route: route.fetch() and route.abort(), times=1)

    def test_an_edit_whose_answer_was_lost_is_paid_once_and_says_so(self):
        same, other = self.propose(*"AB")
        page = self.open()
        for action in [same, other]:
            dialog = self.edit(page, action, "40")
            self.lose_next_answer(page)
            self.press(dialog, "Approve")
            self.expect_words(dialog, "may have acted all the same")
            if action == same:
                self.confirm(page, "Approve")
                self.expect_words(page.get_by_role("article").first, re.compile("^done.*Refund 40 on order A"))
        dialog.get_by_label("amount").fill("30")
        self.press(dialog, "Approve")
        self.expect_words(dialog, "already edited by you", "Refund 40 on order B, which is done")
        self.assertEqual(self.effects, [("refund", {"id": order, "amount": 40}) for order in "AB"])

    def test_an_edit_after_a_colleagues_decision_says_what_happened_and_keeps_what_was_typed(self):
        page = self.open()
        for order, verb, body, words in [
            ("A", "approve", {}, "already approved by finance"),
            ("B", "approve", {"args": {"id": "B", "amount": 70}}, "already edited by finance"),
            ("C", "deny", {}, "already denied by finance"),
        ]:
            (action,) = self.propose(order)
            dialog = self.edit(page, action, "40")
            theirs = self.stage.api("finance", f"/actions/{action}/{verb}", body)
            self.press(dialog, "Approve")
            self.expect_words(dialog.get_by_role("alert"), "changed nothing", words)
            expect(dialog.get_by_role("link")).to_have_attribute("href", f"#/actions/{theirs['id']}")
            expect(dialog.get_by_label("amount")).to_have_value("40")
            self.confirm(page, "Cancel")
        self.assertEqual([args["amount"] for _, args in self.effects], [80, 70])

    def test_a_denial_that_comes_second_or_offline_says_so_and_keeps_its_reason(self):
        page = self.open()
        for order, verb, words in [("A", "deny", "denied by finance"), ("B", "approve", "approved by finance")]:
            (action,) = self.propose(order)
            self.press(self.card(page, action), "Deny")
            page.get_by_label("Reason").fill("Suspected fraud")
            dialog = page.get_by_role("dialog")
            page.context.set_offline(True)
            self.press(dialog, "Deny")
            self.expect_words(dialog, "cannot be reached")
            self.stage.api("finance", f"/actions/{action}/{verb}", {})
            page.context.set_offline(False)
            self.press(dialog, "Deny")
            self.expect_words(dialog.get_by_role("alert"), "Your denial came too late", words)
            expect(dialog.get_by_role("link")).to_have_attribute("href", f"#/actions/{action}")
            expect(page.get_by_label("Reason")).to_have_value("Suspected fraud")
            self.confirm(page, "Cancel")
        self.assertEqual(self.refunded(), ["B"])


class Outcomes(InBrowser):
    def test_a_batch_is_summed_up_and_its_failures_stay_in_a_background_tab(self):
        declined, taken, _ = self.propose(*"ABC")
        page = self.open()
        self.select_all_and_approve(page)
        self.stage.api("finance", f"/actions/{taken}/deny", {})
        self.stage.shop.fault = "declined"
        self.confirm(page, "Approve 3")
        page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
        (late,) = self.propose("D")
        shown = self.card(page, late)
        self.until(
            page, lambda: page.evaluate("!document.dispatchEvent(new Event('visibilitychange'))") or shown.count()
        )
        expect(page.get_by_role("article")).to_contain_text(["It failed.", "already denied by finance", "order D"])
        for name in ["Runs", "Inbox"]:
            page.get_by_role("link", name=name).click()
            self.expect_words(page.locator(".summary"), "1 failed, 1 not decided by you, 1 done", "order A", "order B")
        expect(self.card(page, declined)).to_be_visible()
        self.press(page.locator(".summary"), "Dismiss")
        self.press(page, "Clear decided")
        expect(page.locator("article, .summary")).to_have_count(1)
        self.assertEqual(self.refunded(), ["C"])

    def test_a_stale_approval_says_so_where_the_button_was(self):
        page = self.open(**LOOKS["phone"])
        for order, has_own_page in [("A", False), ("B", True)]:
            action = self.stage.call("refund", id=order, amount=80, note="a long story\n" * 12)
            self.propose(f"after {order}")
            self.stage.call("set_title", id=order, title="Changed meanwhile")
            if has_own_page:
                page.goto(f"{self.stage.url}/#/actions/{action}")
                expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
            self.press(self.card(page, action), "Approve", Locator.tap)
            outcome = self.card(page, action).locator(".outcome")
            self.expect_words(outcome, "stale, and did not run")
            expect(outcome).to_be_in_viewport(ratio=0.9)
        self.assertEqual(self.refunded(), [])

    def test_an_approval_during_an_outage_waits_and_then_runs_by_itself(self):
        plain, edited = self.propose(*"AB")
        page = self.open()
        self.stage.shop.down = {"get_order"}
        self.press(self.card(page, plain), "Approve")
        self.expect_words(self.card(page, plain).locator(".outcome"), "has not run yet", "by itself")
        expect(page.get_by_role("alert")).to_have_count(0)
        self.assertEqual((self.states([plain, edited]), self.effects), (["approved", "proposed"], []))
        self.stage.shop.down = set()
        self.expect_words(self.card(page, plain), "It is done.")
        self.assertEqual(self.refunded(), ["A"])

    def test_an_edit_that_runs_at_once_asks_nobody(self):
        self.use(Stage(NOTIFY))
        self.propose("A")
        page = self.open()

        def asked():
            return [json.loads(body)["ask"] for path, _, body in self.stage.shop.requests if path == "/hooks/asked"]

        self.until(page, asked)
        self.press(page, "Edit")
        page.get_by_role("dialog").get_by_label("amount").fill("40")
        self.confirm(page, "Approve")
        self.propose("B")  # Notifications go in order, so one for the edit would come before this one's.
        self.until(page, lambda: "Refund 80 on order B?" in asked())
        self.assertEqual((asked(), self.refunded()), (["Refund 80 on order A?", "Refund 80 on order B?"], ["A"]))

    def test_a_search_follows_the_payment(self):
        (action,) = self.propose("A")
        page = self.open(address="history?q=refund")
        expect(page.locator(".rows .badge")).to_have_text("proposed")
        self.stage.api("finance", f"/actions/{action}/approve", {})
        expect(page.locator(".rows .badge")).to_have_text("done")
        self.assertEqual(self.refunded(), ["A"])

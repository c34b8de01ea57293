"""The inbox in Chromium. Effects are counted at the shop."""

import os
import re
import subprocess
import time

from axe_playwright_python.sync_playwright import Axe
from in_browser import InBrowser
from playwright.sync_api import expect
from screenshots import LOOKS, views
from stage import Stage, busy_morning, eventually, observed_hour

MARKUP = '<img src=x onerror="window.obeyed=1"><script>window.obeyed=1</script></dd><b>bold</b> [a](javascript:1)'
VIOLATIONS = """async (rules) => (await axe.run({ resultTypes: ["violations"], ...rules })).violations
  .flatMap(({ help, nodes }) => nodes.map(({ html }) => `${help}: ${html}`))"""
CUT_OFF = "(all) => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent)"


class Page(InBrowser):
    def test_a_call_that_was_done_before_is_shown_beside_the_earlier_one(self):
        first = self.stage.call("refund", id="A", amount=5)
        self.stage.call("set_title", id="A", title="Cancelled")
        card = self.card(self.open(), self.stage.call("refund", id="A", amount=5))
        earlier = card.locator("section", has_text="The earlier call")
        for words in ["done", "Refund 5 on order A", "Called by support", "r-1"]:
            expect(earlier).to_contain_text(words)
        expect(earlier.get_by_role("link")).to_have_attribute("href", f"#/actions/{first}")
        self.assertEqual([tool for tool, _ in self.effects], ["refund", "set_title"])

    def test_it_says_while_another_process_has_another_policy(self):
        settings = (self.stage.folder / "pawl.toml").read_text()
        (self.stage.folder / "other.toml").write_text(settings + '[[rules]]\ntools = ["ship"]\nthen = "deny"\n')
        command = [os.environ["PAWL"], "mcp", "--config", "other.toml"]
        with subprocess.Popen(command, cwd=self.stage.folder, env=self.stage.env, stdin=subprocess.PIPE):
            eventually(lambda: self.stage.api("auditor", "/pulse")["policy_difference"])
            page = self.open()
            expect(page.get_by_text("differs from this one in: rules.")).to_be_visible()
        self.stage.call("ship", id="A")
        expect(page.get_by_text("differs from this one")).to_have_count(0)

    def test_it_says_while_the_settings_cannot_be_reloaded(self):
        page, file = self.open(), self.stage.folder / "pawl.toml"
        settings = file.read_text()
        file.write_text(settings + "[[rules")
        expect(page.get_by_text("the last good ones stay in force")).to_be_visible()
        file.write_text(settings)
        expect(page.get_by_text("the last good ones stay in force")).to_have_count(0)

    def test_a_principal_is_given_the_rule_to_paste(self):
        self.propose("A")
        page = self.open()
        page.get_by_role("button", name="Always allow…").click()
        page.get_by_label("Only when").fill("args.id == 'A'")
        expect(page.locator("dialog pre")).to_contain_text("when = \"args.id == 'A'\"")
        expect(page.get_by_role("button", name="Add the rule")).to_have_count(0)
        self.assertEqual(self.effects, [])

    def test_a_proposal_arrives_live_and_is_approved(self):
        page = self.open()
        expect(page.get_by_text("Nothing needs you")).to_be_visible()
        self.assertNotIn("token", page.url)
        card = self.card(page, self.stage.call("refund", id="A", amount=80, card="4242424242424242"))
        for words in ["Refund 80 on order A?", "support asks", "Why it waits", "Walnut desk", "Expires in 24 hours"]:
            expect(card).to_contain_text(words)
        expect(page).to_have_title("(1) Pawl")
        self.assertNotIn("42424242", page.content())
        self.assertEqual(self.effects, [])
        card.get_by_role("button", name="Approve").dblclick()
        expect(card).to_contain_text(re.compile("^done.*by approver"))
        self.assertEqual(self.effects, [("refund", {"id": "A", "amount": 80, "card": "4242424242424242"})])

    def test_an_edit_changes_only_what_was_edited(self):
        args = {"id": "A", "amount": 80, "card": "4242" * 4, "big": 2**53 + 1, "note": "a\r\nb", "__proto__": {"2": 1}}
        self.stage.call("refund", **args)
        page = self.open()
        expect(page.get_by_role("article")).to_contain_text("9007199254740993")
        self.press(page, "Edit")
        for amount, why in [("4o", "amount must be a number"), ('"40"', "number"), ("9000", "No order is worth")]:
            page.get_by_role("dialog").get_by_label("amount").fill(amount)
            self.press(page.get_by_role("dialog"), "Approve")
            expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(why)
        page.get_by_role("dialog").get_by_label("amount").fill("40")
        self.confirm(page, "Approve")
        expect(page.get_by_role("article")).to_contain_text(re.compile("^done.*Refund 40"))
        self.assertEqual(self.effects, [("refund", args | {"amount": 40})])

    def test_a_slot_is_filled_on_a_phone(self):
        self.stage.call("ship", id="A")
        page = self.open(**LOOKS["phone"])
        page.get_by_role("button", name="Fill in and approve").tap()
        page.get_by_role("dialog").get_by_label("carrier").select_option(label="courier")
        self.confirm(page, "Approve")
        self.assertEqual(self.effects, [("ship", {"id": "A", "carrier": "courier"})])

    def test_a_denial_reaches_the_agent(self):
        action = self.stage.call("refund", id="A", amount=80)
        page = self.open()
        self.press(page, "Deny")
        page.get_by_label("Reason").fill("Ask for a photograph first.")
        self.confirm(page, "Deny")
        told = self.stage.api("support", f"/actions/{action}")
        self.assertEqual((told["state"], told["why"]), ("denied", "approver denied it: Ask for a photograph first."))
        self.assertEqual(self.effects, [])

    def test_several_at_once_and_by_keyboard(self):
        ids = [self.stage.call("refund", id=name, amount=80) for name in "ABCDE"]
        page = self.open()
        expect(page.get_by_role("article")).to_have_count(5)
        page.keyboard.press("j")
        page.keyboard.press("a")
        page.keyboard.down("Control")
        page.keyboard.down("Enter")
        expect(self.card(page, ids[1])).to_be_focused()
        page.keyboard.down("Enter")  # It is still held, and must not approve the next.
        page.keyboard.up("Enter")
        page.keyboard.up("Control")
        for key in ["x", "j", "x", "Shift+D"]:
            page.keyboard.press(key)
        page.keyboard.type("again? no")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.keyboard.press("Shift+X")
        page.keyboard.press("Shift+A")
        self.stage.call("refund", id="late", amount=80)
        expect(page.locator("article")).to_have_count(6)
        self.confirm(page, "Approve 2")
        self.assertEqual([self.stage.action(one)["state"] for one in ids], ["done", "denied", "denied", "done", "done"])
        self.assertEqual([args["id"] for _, args in self.effects], ["A", "D", "E"])

    def click_together(self, *buttons):
        for button in buttons:
            expect(button).to_be_visible()
        # Each page clicks at one moment by the clock, even if the button has been redrawn by then.
        handles, moment = [button.element_handle() for button in buttons], time.time() * 1000 + 500
        for handle in handles:
            handle.evaluate("(button, moment) => void setTimeout(() => button.click(), moment - Date.now())", moment)

    def test_two_approvers_at_once_make_one_effect(self):
        pages = [self.open("approver"), self.open("finance")]
        for number, amount in enumerate([80, 81, 600], 1):
            action = self.stage.call("refund", id="A", amount=amount)
            self.click_together(*(self.card(page, action).get_by_role("button", name="Approve") for page in pages))
            for page in pages:
                expect(self.card(page, action).locator(".badge")).to_have_text("done")
                expect(page.locator("[aria-busy]")).to_have_count(0)
            self.assertEqual(len(self.effects), number)
        self.assertCountEqual(self.stage.action(action)["approvers"], ["approver", "finance"])

    def test_an_approval_that_comes_too_late_says_so(self):
        action = self.stage.call("refund", id="A", amount=80)
        page = self.open()
        self.press(page, "Add a reason")
        self.stage.api("finance", f"/actions/{action}/deny", {})
        self.press(page.get_by_role("dialog"), "Approve")
        self.expect_words(page.get_by_role("dialog"), "Your approval came too late", "already denied by finance")
        self.assertEqual(self.effects, [])

    def test_one_person_is_not_two(self):
        self.stage.call("refund", id="A", amount=600)
        page = self.open()
        self.press(page, "Approve")
        expect(page.get_by_role("article")).to_contain_text("1 of 2 approvals")
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)
        self.assertEqual(self.effects, [])

    def test_an_unknown_is_probed_or_settled(self):
        page = self.open()
        for name, fault, button, state in [
            ("A", "after", None, "done"),
            ("B", "after", "It happened", "done"),
            ("C", "before", "It did not happen", "unsent"),
            ("D", "before", "I cannot tell", "abandoned"),
        ]:
            self.stage.shop.fault = fault
            card = self.card(page, self.stage.call("refund", id=name, amount=5))
            expect(card).to_contain_text("may or may not have happened")
            if fault == "before" or not button:
                self.press(card, "Ask the recipient")
            if fault == "before":
                expect(card).to_contain_text("That settled nothing")
            if button:
                self.press(card, button)
                self.confirm(page, "Settle it")
            expect(card.locator(".badge")).to_have_text(state)
        self.assertEqual([args["id"] for _, args in self.effects], ["A", "B"])

    def test_a_run_is_undone_as_its_preview_said(self):
        note = self.stage.folder / "work/note.md"
        self.stage.call("set_title", "a/run?", id="A", title="Oak desk")
        self.stage.call("files_create", "a/run?", path="note.md", content="hello")
        self.stage.call("refund", "a/run?", id="A", amount=5)
        page = self.open(address="runs")
        page.get_by_role("link", name="a/run?").click()
        expect(page.locator(".timeline > li")).to_contain_text(["Oak desk", "note.md", "Refund 5"])
        self.press(page, "Undo run")
        expect(page.locator(".outline.good li")).to_contain_text(["note.md", "Walnut desk"])
        expect(page.locator(".outline.bad")).to_contain_text(re.compile("Will not be put back.*Refund 5"))
        self.assertEqual((len(self.effects), note.exists()), (2, True))
        self.stage.call("set_title", "a/run?", id="B", title="Not in the preview")
        self.press(page, "Undo 2 actions")
        expect(page.get_by_role("dialog")).to_contain_text("changed since the preview")
        self.confirm(page, "Cancel")
        self.press(page, "Undo run")
        self.press(page, "Undo 3 actions")
        expect(page.get_by_role("heading", name="Only part was put back")).to_be_visible()
        self.assertEqual(self.effects[3:], [("set_title", {"id": name, "title": "Walnut desk"}) for name in "BA"])
        self.assertFalse(note.exists())
        self.confirm(page, "Close")
        with page.expect_download() as download:
            self.press(page, "Download evidence")
        self.assertEqual(self.stage.pawl("verify", download.value.path()).returncode, 0)

    def test_a_conflict_is_undone_only_on_purpose(self):
        note = self.stage.folder / "work/note.md"
        page = self.open(address=f"actions/{self.stage.call('files_create', path='note.md', content='hello')}")
        note.write_text("later work")
        self.press(page, "Undo")
        expect(page.get_by_role("dialog")).to_contain_text("nothing that can be put back")
        page.get_by_label("Put it back anyway").click()
        expect(page.get_by_role("dialog")).to_contain_text("Will be put back")
        self.assertTrue(note.exists())
        self.press(page, "Undo 1 action")
        expect(page.get_by_role("heading", name="All is put back")).to_be_visible()
        self.assertFalse(note.exists())

    def test_markup_and_hidden_characters_are_shown_and_never_obeyed(self):
        hidden = "pay\u202egnp.exe\x1b[2J\u200b\U000e0041"
        args = {"id": MARKUP, "amount": 80, MARKUP: {hidden: [MARKUP]}, "note": hidden, "long": "\n" * 500 + "the end"}
        action = self.stage.call("refund", MARKUP, **args)
        (self.stage.folder / "work/policies/a.md").write_text("plain\n")
        self.stage.call("files_write", path="policies/a.md", content=f"{MARKUP}\n{hidden}\n")
        page = self.open()

        def is_text():
            expect(page.locator("body")).to_contain_text(MARKUP)
            self.assertEqual(page.locator("main img, main script, b, dialog img, a[href^=javascript]").count(), 0)
            self.assertIsNone(re.search("[\u202e\x1b\u200b\U000e0041]", page.locator("body").text_content()))
            self.assertIsNone(page.evaluate("window.obeyed"))

        expect(page.locator(".diff .added")).to_contain_text([MARKUP, "payU+202Egnp.exeU+001B[2JU+200B U+E0041"])
        self.press(page, "Show all 501 lines")
        is_text()
        self.press(self.card(page, action), "Edit")
        expect(page.get_by_label("note JSON")).to_have_value(r'"pay\u202egnp.exe\u001b[2J\u200b\udb40\udc41"')
        is_text()
        self.confirm(page, "Approve")
        self.assertEqual(self.effects, [("refund", args)])
        for name in ["History", "Runs", MARKUP]:
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()
            is_text()
        with self.assertRaisesRegex(Exception, "TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>x</b>'")
        self.errors.clear()

    def test_opening_a_link_decides_nothing(self):
        action = self.stage.call("refund", id="A", amount=80)
        page = self.open()
        for address in [f"actions/{action}/approve", f"actions/{action}?approve=1", f"actions/{action[:6]}"]:
            page.goto(f"{self.stage.url}/#/{address}")
            expect(page.get_by_role("heading", name="Action", exact=True)).to_be_visible()
        self.assertEqual(page.goto(f"{self.stage.url}/api/v1/actions/{action}/approve").status, 405)
        self.assertEqual((self.stage.action(action)["state"], self.effects), ("proposed", []))

    def test_another_page_can_neither_frame_it_nor_call_it(self):
        action = self.stage.call("refund", id="A", amount=80)
        page = self.open()
        page.goto(self.stage.shop.url)
        with page.expect_event("requestfailed") as blocked:
            page.set_content(f'<iframe src="{self.stage.url}/"></iframe>')
        self.assertIn("BLOCKED_BY_RESPONSE", blocked.value.failure)
        send = "([url, headers]) => fetch(url, { method: 'POST', headers }).then(() => 'sent', () => 'stopped')"
        for headers in [{}, {"authorization": f"Bearer {self.stage.tokens['approver']}"}]:
            self.assertEqual(
                page.evaluate(send, [f"{self.stage.url}/api/v1/actions/{action}/approve", headers]), "stopped"
            )
        self.assertEqual((self.stage.action(action)["state"], self.effects), ("proposed", []))
        self.errors.clear()

    def test_signing_in_and_what_an_auditor_sees(self):
        action = self.stage.call("refund", id="A", amount=80)
        page = self.tab()
        page.goto(f"{self.stage.url}/#/actions/{action}")
        for token, answer in [
            ("wrong", "No principal has that token"),
            (self.stage.tokens["support"], "agent's token"),
            (self.stage.tokens["auditor"], "Refund 80 on order A?"),
        ]:
            page.get_by_label("Token").fill(token)
            self.press(page, "Sign in")
            expect(page.get_by_role("main")).to_contain_text(answer)
        expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)
        self.press(page, "Sign out")
        expect(page.get_by_label("Token")).to_be_visible()

    def test_history_is_searched_and_budgets_are_bars(self):
        busy_morning(self.stage)
        page = self.open()
        page.keyboard.press("/")
        expect(page.locator(".rows > li")).to_have_count(9)
        page.get_by_role("searchbox").fill("CRACKED refund")
        expect(page.locator(".rows > li")).to_have_text([re.compile("Refund 640")])
        page.get_by_label("State").select_option("done")
        expect(page.get_by_text("No action matches")).to_be_visible()
        page.get_by_role("link", name="Budgets").click()
        expect(page.locator(".bars > li")).to_contain_text(["27.5 of 2000", re.compile("A-1009.*1 of 3")])

    def test_observing_shows_what_would_have_been_stopped(self):
        self.use(Stage('mode = "observe"\n'))
        for amount in [5, 80, 81, 9000]:
            self.stage.call("refund", id="A", amount=amount)
        page = self.open(address="observed")
        expect(page.get_by_role("article")).to_contain_text("would have stopped 3 of 4 calls")
        expect(page.locator(".bars > li")).to_contain_text(["2 calls", "A rule denies"])
        self.assertEqual(len(self.effects), 4)

    def test_a_restart_ends_the_session_and_the_tab_never_keeps_a_token_that_lasts(self):
        page, token = self.tab(), self.stage.tokens["approver"]
        page.goto(f"{self.stage.url}/#token={token}")
        expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
        sent = []
        page.on("request", lambda request: sent.append(request.headers.get("authorization")))
        self.stage.stop()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        self.stage.start()
        expect(page.get_by_role("main")).to_contain_text("session has ended")
        self.assertTrue(any(sent))
        self.assertNotIn(token, str(sent) + page.evaluate("JSON.stringify(localStorage)"))
        page.get_by_label("Token").fill(token)
        self.press(page, "Sign in")
        self.press(self.card(page, self.stage.call("refund", id="A", amount=80)), "Approve")
        eventually(lambda: self.effects)
        expect(page.locator("#link")).to_be_hidden()

    def test_every_view_is_accessible_and_fits(self):
        observed_hour(self.stage)
        busy_morning(self.stage)
        for look, options in LOOKS.items():
            page = self.tab(**options)
            page.add_init_script(Axe().axe_script)
            rules = {"runOnly": ["color-contrast"]} if look == "dark" else {}  # It differs in nothing else.
            for view in views(page, self.stage):
                with self.subTest(look=look, view=view):
                    self.assertEqual(page.evaluate(VIOLATIONS, rules), [])
                    self.assertEqual(page.locator("nav, .card").evaluate_all(CUT_OFF), [])
                    self.assertLessEqual(
                        page.evaluate("document.documentElement.scrollWidth"), options["viewport"]["width"]
                    )

"""What every test of the page stands on: one browser for them all, and a stage and tabs of its own for each."""

import atexit
import functools
import json
import unittest

from playwright.sync_api import Locator, expect, sync_playwright
from stage import PATIENCE_S, Stage, launch

expect.set_options(timeout=PATIENCE_S * 1000)
NOTE_HELD_CLICKS = "addEventListener('click', (it) => (window.wasHeld = !!it.target.closest('[aria-disabled]')), true)"


@functools.cache
def playwright():
    started = sync_playwright().start()
    atexit.register(started.stop)
    return started


@functools.cache
def chromium():
    browser = launch(playwright())
    atexit.register(browser.close)
    return browser


class InBrowser(unittest.TestCase):
    def browser(self):
        return chromium()

    def new_stage(self):
        return Stage()

    def setUp(self):
        self.use(self.new_stage())
        self.errors = []

    def tearDown(self):
        self.assertEqual(self.errors, [])

    def use(self, stage):
        self.stage, self.effects = stage, stage.shop.effects
        self.addCleanup(stage.close)

    def tab(self, **options):
        context = self.browser().new_context(**options)
        context.set_default_timeout(PATIENCE_S * 1000)
        self.addCleanup(context.close)
        context.add_init_script(NOTE_HELD_CLICKS)
        page = context.new_page()
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("console", lambda said: "Content Security" in said.text and self.errors.append(said.text))
        page.on("request", lambda sent: self.stage.url in sent.url or self.errors.append(sent.url))
        return page

    def open(self, name="approver", address=None, **options):
        page = self.tab(**options)
        who = ["--as", name] if name else []
        page.goto(json.loads(self.stage.pawl("inbox", *who, "--no-open", "--json").stdout)["link"])
        expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
        if address:
            page.goto(f"{self.stage.url}/#/{address}")
        return page

    def card(self, page, action_id):
        return page.locator(f'article[data-id="{action_id}"]')

    def press(self, within, name, how=Locator.click):
        """A redraw may move the card just as it is pressed. The page then ignores the press, and a person repeats it."""
        button = within.get_by_role("button", name=name)
        how(button)
        while button.page.evaluate("window.wasHeld"):
            how(button)

    def confirm(self, page, name):
        self.press(page.get_by_role("dialog"), name)
        expect(page.get_by_role("dialog")).to_have_count(0)

    def propose(self, *orders, run=None):
        return [self.stage.call("refund", run, id=order, amount=80) for order in orders]

    def refunded(self):
        return [args["id"] for tool, args in self.effects if tool == "refund"]

    def states(self, ids):
        return [self.stage.action(one)["state"] for one in ids]

    def expect_state(self, page, action_id, state):
        expect(self.card(page, action_id).locator(".badge").first).to_have_text(state)

    def select_all_and_approve(self, page):
        page.keyboard.press("Shift+X")
        page.keyboard.press("Shift+A")

    def expect_words(self, within, *phrases):
        for words in phrases:
            expect(within).to_contain_text(words)

    def until(self, page, condition):
        """Unlike a sleep, this lets the tests' own routes answer meanwhile."""
        for _ in range(PATIENCE_S * 20):
            if condition():
                return
            page.wait_for_timeout(50)
        self.fail("it never came true")

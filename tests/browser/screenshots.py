"""Photographs every view: PAWL=target/debug/pawl python tests/browser/screenshots.py FOLDER"""

import json
import os
import sys
from pathlib import Path

from conversation import RUN, Conversation
from playwright.sync_api import sync_playwright
from stage import Stage, busy_morning, launch, observed_hour

LOOKS = {
    "desktop": {"viewport": {"width": 1100, "height": 860}},
    "dark": {"viewport": {"width": 1100, "height": 860}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True},
}


def views(page, stage):
    """Shows each view of a busy morning in turn, and yields its name."""
    page.goto(stage.url)
    page.get_by_label("Token").fill(stage.tokens["approver"])
    yield "sign-in"
    page.keyboard.press("Enter")
    page.get_by_role("article").nth(3).wait_for()
    yield "inbox"
    stage.shop.down = {"count_refunds"}
    with page.expect_response("**/probe?*"):
        page.get_by_role("button", name="Ask the recipient").click()
    page.get_by_text("What Pawl saw").wait_for()
    yield "asked"
    for name, button in [
        ("edit", "Edit"),
        ("slot", "Fill in"),
        ("approve", "Add a reason"),
        ("deny", "Deny"),
        ("settle", "It did not happen"),
    ]:
        page.get_by_role("button", name=button).first.click()
        yield name
        page.keyboard.press("Escape")
    for name, key in [("keys", "?"), ("selection", "Shift+X"), ("batch", "Shift+A")]:
        page.keyboard.press("Escape")
        page.keyboard.press(key)
        yield name
    (paid,) = stage.api("auditor", "/actions?q=Late")
    for name, address, sign in [
        ("action", f"actions/{paid['id']}", "Timeline"),
        ("runs", "runs", "ticket-4812"),
        ("history", "history", "Refund 300"),
        ("budgets", "budgets", "of 2000"),
        ("observed", "observed", "Refund 80"),
        ("run", "runs/ticket-4812", "Undo run"),
    ]:
        page.goto(f"{stage.url}/#/{address}")
        page.get_by_role("heading", name=name, level=1).wait_for()
        page.get_by_text(sign).first.wait_for()
        yield name
    page.get_by_role("button", name="Download evidence").click()
    page.get_by_text("pawl verify").wait_for()
    yield "evidence"
    stage.shop.effects.append(("set_title", {"id": "A-1009", "title": "Walnut desk, collected"}))
    page.get_by_role("button", name="Undo run").click()
    page.get_by_text("Will be put back").wait_for()
    yield "undo"
    stage.shop.effects.pop()


def conversation_views(page, stage):
    """The same for a coding agent's conversation."""
    page.goto(json.loads(stage.pawl("inbox", "--no-open", "--json").stdout)["link"])
    page.get_by_role("article").nth(1).wait_for()
    yield "commands"
    page.goto(f"{stage.url}/#/runs/{RUN}")
    page.get_by_text("src/cart.py", exact=True).wait_for()
    for changes in page.locator(".changes").all():
        changes.scroll_into_view_if_needed()
        changes.get_by_text("Loading").wait_for(state="detached")
    page.evaluate("scrollTo(0, 0)")
    yield "conversation"
    page.get_by_role("button", name="Undo run").click()
    page.get_by_text("Will be put back").wait_for()
    yield "conversation-undo"
    page.keyboard.press("Escape")
    page.get_by_role("link", name="cat >").click()
    page.get_by_text("created").wait_for()
    yield "command"


def photograph(folder, stage, views):
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for look, options in LOOKS.items():
            page = browser.new_context(**options).new_page()
            for view in views(page, stage):
                is_whole = view in ["inbox", "observed"]
                page.screenshot(path=folder / f"{view}-{look}.png", full_page=is_whole)
            page.close()


def photograph_conversation(folder):
    stage = Conversation()
    try:
        stage.work()
        stage.edit_during_a_command()
        stage.pawl("approve", stage.propose("git push --force origin main"))
        stage.propose("npm run build &&\n  npm publish --access public", "src")
        stage.start()
        photograph(folder, stage, conversation_views)
    finally:
        stage.close()


def main(folder):
    os.environ["PAWL"] = os.path.abspath(os.environ["PAWL"])
    stage = Stage()
    try:
        observed_hour(stage)
        busy_morning(stage)
        photograph(folder, stage, views)
    finally:
        stage.close()
    photograph_conversation(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

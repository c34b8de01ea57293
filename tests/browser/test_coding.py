"""A coding agent's conversation, on the page and in the terminal."""

import json
import re
import unittest

import jsonschema_rs
from conversation import RUN, Conversation
from in_browser import InBrowser
from playwright.sync_api import expect
from stage import fields_of

HOSTILE = "echo `date` '<img src=x onerror=alert(1)> \x1b[2J \u202e'"


class OnThePage(InBrowser):
    def new_stage(self):
        return Conversation()

    def use(self, stage):
        self.stage = stage
        self.addCleanup(stage.close)

    def visit(self, address=None):
        self.stage.start()
        return self.open(None, address, viewport={"width": 1100, "height": 1600})

    def test_a_run_shows_each_command_with_its_outcome_files_and_diff(self):
        self.stage.work()
        self.stage.run("echo '[core]' >> .git/config")
        page = self.visit(f"runs/{RUN}")
        edit, new, failed, removal, commit, setting = (page.locator(".timeline > li").nth(at) for at in range(6))
        self.expect_words(edit.locator("code.command"), "sed -i 's/sum(items)/")
        expect(edit.locator(".added")).to_have_text("+    return sum(item.price for item in items)")
        expect(new.locator("code.command")).to_have_text("cat > test_cart.py <<'EOF' …")
        self.expect_words(new.locator("summary"), "created", "test_cart.py", "+3")
        self.expect_words(failed, "failed", "exit code 1", "It changed no file")
        self.expect_words(removal, "rm legacy.py in src", "deleted", "src/legacy.py")
        self.expect_words(commit, re.compile("set the branch main to [0-9a-f]{7}"), "updated the index")
        expect(commit).not_to_contain_text(".git/")
        self.expect_words(setting.locator(".files"), ".git/config", "+[core]")
        new.locator("summary").click()
        expect(new.locator(".diff")).to_have_count(0)

    def test_an_approved_command_waits_for_the_agent_and_runs_once(self):
        self.stage.run("touch a")
        command = "git status -s &&\n  git push -q origin main"
        proposal = self.stage.propose(command, "src")
        page = self.visit()
        card = self.card(page, proposal)
        self.assertEqual(card.locator("pre").inner_text(), command)
        self.expect_words(
            card, "Run this command?", "In the folder src", "changes a remote repository", "Cannot be undone"
        )
        self.press(card, "Approve")
        self.expect_words(card, "It is approved.", "when the agent makes the same call again")
        expect(card.get_by_role("button")).to_have_text([re.compile("Edit"), re.compile("Deny")])
        pushed = self.stage.home / "origin.git/refs/heads/main"
        self.assertFalse(pushed.exists())
        self.stage.run(command, "src")
        self.expect_state(page, proposal, "done")
        self.assertTrue(pushed.exists())

    def test_an_undo_keeps_what_may_be_a_persons_and_says_what_it_does_not_cover(self):
        self.stage.work()
        doubtful = self.stage.edit_during_a_command()
        page = self.visit(f"runs/{RUN}")
        self.expect_words(page.locator(".timeline > li").last, "These changes may be yours", "notes.txt")
        self.press(page, "Undo run")
        dialog = page.get_by_role("dialog")
        self.expect_words(dialog, "Kept, because", "Git's records", "Changed no file")
        expect(dialog.get_by_text("is not covered")).to_have_count(1)
        expect(dialog).not_to_contain_text(re.compile(r"\.git/|pawl undo"))
        self.press(dialog, "Undo 5 actions")
        self.expect_words(dialog, "The agent's changes are put back")
        self.assertEqual(self.stage.shell('[ "$(git status -s; git log --format=%s)" = "?? notes.txt\nfirst" ]'), 0)
        dialog.get_by_role("link", name="undo this action").click()
        self.press(self.card(page, doubtful), "Undo")
        self.press(dialog, "Undo 1 action")
        self.expect_words(dialog, "All is put back")
        self.assertFalse((self.stage.folder / "notes.txt").exists())

    def test_a_command_that_reached_outside_is_put_back_in_the_project_only(self):
        command = "echo 1 > version && git push -q origin main"
        self.stage.pawl("approve", self.stage.propose(command))
        self.stage.run(command)
        page = self.visit(f"runs/{RUN}")
        self.press(page, "Undo run")
        dialog = page.get_by_role("dialog")
        self.expect_words(dialog, "would be partial", "Will be put back in the project only", "Pawl cannot undo that")
        self.press(dialog, "Undo 1 action")
        self.expect_words(dialog, "Only part was put back", "version was deleted")
        self.assertFalse((self.stage.folder / "version").exists())

    def test_a_hostile_command_or_file_stays_text(self):
        action = self.stage.run(f"{HOSTILE} > '<b>name'")
        page = self.visit(f"runs/{RUN}")
        for address in [f"runs/{RUN}", f"actions/{action}"]:
            page.goto(f"{self.stage.url}/#/{address}")
            self.expect_words(page.locator("main"), "echo `date` '<img src=x onerror=alert(1)> U+001B[2J U+202E'")
            self.expect_words(page.locator(".files"), "<b>name", "<img src=x")
            expect(page.locator("main :is(img, b)")).to_have_count(0)

    def test_its_changes_have_the_documented_fields(self):
        commit = self.stage.work()[-1]
        page = self.visit()
        with page.expect_response("**/changes?*") as answer:
            page.goto(f"{self.stage.url}/#/actions/{commit}")
        changes, authorization = answer.value.json(), answer.value.request.header_value("authorization")
        document = page.request.get(f"{self.stage.url}/api/v1/openapi.json", headers={"authorization": authorization})
        components = document.json()["components"]
        jsonschema_rs.validate({"$ref": "#/components/schemas/Changes", "components": components}, changes)
        self.assertCountEqual(changes, fields_of(components["schemas"]["Changes"]))
        self.assertEqual(changes["files"], json.loads(self.stage.pawl("diff", commit, "--json").stdout)[0]["files"])


class InTheTerminal(unittest.TestCase):
    def setUp(self):
        self.stage = Conversation()
        self.addCleanup(self.stage.close)

    def expect(self, words, *wanted, never=()):
        text = self.stage.pawl(*words).stdout
        for pattern in wanted:
            self.assertRegex(text, pattern)
        for piece in never:
            self.assertNotIn(piece, text)
        return text

    def test_a_conversation_reads_command_by_command(self):
        _, new, failed, _, commit = self.stage.work()
        self.expect(["show", self.stage.edit_during_a_command()], "may be yours", "noticed +Pawl found", never=["sent"])
        self.expect(["list"], r"\$ cat > test_cart.py <<'EOF' …\n", r"\[src\] \$ rm legacy.py\n")
        git = r"git: set the branch main to [0-9a-f]{7}, updated the index\n"
        self.expect(["diff", "--since", "1h"], r"\+assert total", "exit code 1", git, "may be yours", never=[".git/"])
        self.expect(["diff", "--since", "1h", "--stat"], git, "changed 5 paths", never=[".git/"])
        self.expect(["show", new], r"\n  \$ cat > test_cart.py <<'EOF'\n  > from src", r"created +test_cart.py +\+3")
        self.expect(["show", failed], "It changed no file", never=["pawl repeat"])
        self.expect(["show", commit], git, f"pawl diff {commit[:8]}")
        text = self.expect(["undo", "--run", RUN], "git's records", "keeps the changes of 1 action", never=[".git/"])
        self.assertEqual(text.count("is not covered"), 1)

    def test_git_is_summed_up_by_what_became_of_its_branches_and_stash(self):
        for command, words in [
            ("git switch -qc fix", "set the branch fix to [0-9a-f]{7}, switched to fix"),
            ("git branch -qD main", "deleted the branch main"),
            ("echo > src/cart.py && git stash -q", "changed the stash"),
            ("git stash clear", "emptied the stash"),
            ("git pack-refs --all", "git: changed its packed branches and tags\n"),
        ]:
            self.expect(["diff", self.stage.run(command)], words)

    def test_an_approval_shows_the_whole_command_as_text(self):
        proposal = self.stage.propose(f"{HOSTILE}\nNext:\ngit push")
        for words in [["list"], ["show", proposal], ["approve", proposal]]:
            text = self.expect(words, re.escape(r"\u{1b}[2J \u{202e}"), never=["\x1b", "\u202e"])
            self.assertEqual(text.count("\nNext:"), 1)
        self.assertIn("\n  > Next:\n  > git push\n", text)
        self.assertIn("when the agent makes the same call again", text)
        self.assertNotIn("pawl approve", text)

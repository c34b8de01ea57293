"""Today's `pawl` opens the stored journals, verifies them, and carries on. Effects are counted at the recipient.

The classes for SQLite need nothing else. Those with `Postgres` in their names need a server, named by PAWL_TEST_POSTGRES.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import unittest

from other_doors import Desk, Program
from promises import Facts
from shop_project import SQLITE, STORES, Model, Project, until

STATES = [
    "proposed",
    "approved",
    "done",
    "failed",
    "unsent",
    "unknown",
    "abandoned",
    "undone",
    "denied",
    "expired",
    "superseded",
    "stale",
]


class CarriesOn:
    FORMAT = 1

    def unpack(self, kind):
        self.project = Project(self.enterContext(tempfile.TemporaryDirectory()))
        self.pawl, folder = self.project.pawl, self.project.folder
        shutil.copytree(STORES / f"format-{self.FORMAT}" / kind, folder, dirs_exist_ok=True)
        (folder / "home").rename(folder / ".pawl")
        for path in (folder / "work").iterdir():
            path.chmod(0o644)
        known = json.loads(self.project.read("known.json"))
        self.ids, self.public_key = known["ids"], known["public_key"]
        self.newest_key = self.public_key

    @contextlib.contextmanager
    def sends(self, *effects):
        """The block sends exactly these, and leaves a sound journal."""
        yield
        self.assertEqual(self.project.effects(), list(effects))
        self.assertTrue(self.pawl("verify")["ok"])

    def call(self, tool, name, amount, *options, status=0):
        return self.pawl("call", tool, {"id": name, "amount": amount}, *options, status=status)

    def test_each_action_is_as_it_was_left_and_its_evidence_holds(self):
        with self.sends():
            actions = {action["id"]: action for action in self.pawl("list")}
            self.assertEqual([actions[self.ids[state]]["state"] for state in STATES], STATES)
            self.assertEqual(actions[self.ids["proposed"]]["args"]["card"], "[secret]")
            self.assertIsNone(actions[self.ids["pruned"]]["args"])
            self.assertEqual(self.pawl("public-key")["public_key"], self.newest_key)
            self.assertTrue(self.pawl("verify", "evidence.json")["journal_checked"])
            elsewhere = self.enterContext(tempfile.TemporaryDirectory())
            evidence = self.project.folder / "evidence.json"
            self.assertTrue(self.pawl("verify", evidence, "--public-key", self.public_key, cwd=elsewhere)["ok"])

    def test_what_waited_is_approved_and_runs_once(self):
        sent = ["pay proposed 4111-1111 9007199254740993", "pay approved 32", "save saved Saved later.", ""]
        with self.sends(*sent, "pay slotted 34"):
            for name in ["proposed", "approved", "saved"] * 2:
                self.assertEqual(self.pawl("approve", self.ids[name])["state"], "done")
            self.pawl("approve", self.ids["slotted"], "--args", {"amount": 34})

    def test_keys_and_contents_are_remembered(self):
        with self.sends():
            for name, amount, status in [("done", 3, 0), ("pruned", 1, 0), ("failed", 2, 1), ("denied", 30, 1)]:
                action = self.call("pay", name, amount, "--key", name, status=status)
                self.assertEqual((action["id"], action["replayed"]), (self.ids[name], True))
            self.assertEqual(self.call("pay", "superseded", 310, "--key", "superseded")["args"]["amount"], 31)
            self.assertEqual(self.call("pay", "done", 4, "--key", "done", status=1)["reason"], "key_conflict")
            self.assertEqual(self.call("pay", "unknown", 5, status=4)["id"], self.ids["unknown"])

    def test_what_was_in_doubt_is_settled(self):
        with self.sends("ship probed", "pay started 6"):
            until(lambda: self.pawl("show", self.ids["started"])["state"] == "unknown")
            self.assertEqual(self.pawl("resolve", self.ids["unknown"], "--done")["state"], "done")
            # The shop's own record, which the probe reads.
            self.project.write("effects.log", "ship probed\n")
            self.assertEqual(self.pawl("call", "ship", {"id": "probed"})["reason"], "found_by_probe")
            self.assertEqual(self.call("pay", "started", 6, status=4)["id"], self.ids["started"])
            self.pawl("resolve", self.ids["started"], "--unsent")
            self.call("pay", "started", 6)

    def test_a_snapshot_and_a_call_are_undone(self):
        with self.sends("set_note noted none"):
            for name in ("written", "noted"):
                self.assertTrue(self.pawl("undo", self.ids[name])["complete"])
            self.assertEqual(self.project.read("work/letter.txt"), "Chère Ana,\r\n")

    def test_a_text_in_a_snapshot_is_erased(self):
        with self.sends():
            erased = self.pawl("erase", "--matching", "Chère Ana")
            self.assertIn(self.ids["written"], erased["actions"] + erased["snapshots"])
            files = [path for path in (self.project.folder / ".pawl").rglob("*") if path.is_file()]
            self.assertEqual([path for path in files if "Chère Ana".encode() in path.read_bytes()], [])

    def test_the_undo_of_a_snapshot_is_taken_back(self):
        written = self.project.read("work/letter.txt")
        with self.sends():
            self.pawl("undo", self.ids["written"])
            self.pawl("redo")
            self.assertEqual(self.project.read("work/letter.txt"), written)

    def test_a_proposal_to_write_a_file_is_edited_and_runs(self):
        with self.sends("save saved Edited."):
            self.pawl("approve", self.ids["saved"], "--args", {"id": "saved", "text": "Edited."})

    def test_a_proposal_whose_file_has_changed_is_stale(self):
        self.project.write("work/saved", "Somebody's.")
        with self.sends():
            self.assertEqual(self.pawl("approve", self.ids["saved"], status=1)["reason"], "target_changed")

    def test_the_budget_and_the_epoch_are_remembered(self):
        with self.sends("tip last 3"):
            self.assertEqual(self.call("tip", "over", 4, status=1)["reason"], "over_budget")
            self.call("tip", "last", 3)
            with self.project.holding("pawl.toml", self.project.read("pawl.toml").replace("epoch = 2", "epoch = 1")):
                self.assertEqual(self.call("pay", "old", 1, status=1)["reason"], "policy_epoch_revoked")

    def test_suspended_runs_resume_and_repeat_nothing(self):
        with self.sends("pay plan 50", "pay talk 60"), Model() as model:
            for name in ("planned", "talked"):
                self.pawl("approve", self.ids[name])
            self.assertEqual(self.pawl("run", "clerk.toml", "--run", "plan")["outcome"], "applied")
            run = self.pawl("run", "talker.toml", "--run", "talk", *model.options)
            self.assertEqual((run["result"], run["rounds"], run["tokens"]["input"]), ("Paid.", 2, 20))
            [[*_, said, told]] = model.heard
            self.assertEqual((said["content"], told["tool_call_id"]), ("I shall pay.", "call_7"))

    def test_messages_are_handled(self):
        with self.sends("pay large 50", "get_stock small", "set_note small In stock: 3", "pay small 5"):
            messages = {message["state"]: message for message in self.pawl("messages")}
            self.assertEqual(sorted(messages), ["queued", "set_aside", "waiting"])
            self.assertTrue(self.pawl("send", "clerk.toml", "third", "small", "--key", "queued")["replayed"])
            self.pawl("approve", messages["waiting"]["awaits"][0])
            self.pawl("messages", "--discard", messages["set_aside"]["id"])
            self.assertEqual(self.pawl("worker", "clerk.toml", "--until-idle")["handled"], 2)
            self.assertEqual(self.pawl("messages"), [])


class SinceFormat2:
    FORMAT = 2

    def test_an_undo_is_taken_back_and_a_long_payload_is_whole(self):
        with self.sends():
            text = "A long line.\n" * 20_000
            self.assertEqual(self.pawl("show", self.ids["long"])["args"]["content"], text)
            self.assertTrue(self.pawl("redo", self.ids["long"])["complete"])
            self.assertEqual(self.project.read("work/long.txt"), text)

    def test_a_refusal_and_what_a_probe_found_are_remembered(self):
        self.assertEqual([refused["reason"] for refused in self.pawl("list", "--state", "refused")], ["over_budget"])
        self.assertEqual(self.pawl("show", self.ids["unknown"])["inquiry"]["finding"], "no_way")

    def test_labels_an_erasure_and_the_last_commit_before_the_crash_are_remembered(self):
        with self.sends():
            self.assertEqual(self.pawl("show", self.ids["labelled"])["labels"], {"customer": "c7"})
            self.assertIsNone(self.pawl("show", self.ids["erased"])["args"])
            self.assertTrue(self.call("pay", "last", 1, "--key", "last")["replayed"])

    def test_a_programs_calls_are_remembered_approved_and_undone(self):
        with self.sends(), Program.started(self.project) as program:
            again = program.ask("call", tool="mail", args={"to": "mailed"}, key="mailed")
            self.assertEqual((again["id"], again["result"], program.ran), (self.ids["mailed"], 7, []))
            self.assertEqual(program.ask("approve", id=self.ids["to_mail"])["state"], "done")
            self.assertTrue(program.ask("undo", id=self.ids["mailed"])["complete"])
            self.assertEqual(program.ran, ["run", "undo"])


class Hooks2(unittest.TestCase):
    def setUp(self):
        self.desk = Desk(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(STORES / "format-2/hooks", self.desk.state / ".pawl", dirs_exist_ok=True)

    def test_an_open_command_reports_and_the_conversation_is_undone(self):
        self.desk.write("late.txt", "")
        self.desk.tell("PostToolUse", "third", "touch late.txt")
        self.assertTrue(self.desk.pawl("undo", "--run", "talk")["complete"])
        self.assertEqual(self.desk.files(), {"notes.txt": "In no commit.\n"})
        self.assertTrue(self.desk.pawl("verify")["ok"])

    def test_a_push_that_waited_is_approved_and_passes_once(self):
        (push,) = self.desk.pawl("list", "--state", "proposed")
        self.desk.pawl("approve", push["id"])
        self.assertTrue(self.desk.tell("PreToolUse", "fourth", "git push"))
        self.desk.tell("PostToolUse", "fourth", "git push")
        self.assertFalse(self.desk.tell("PreToolUse", "fifth", "git push"))


def psql(script):
    command = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", os.environ["PAWL_TEST_POSTGRES"]]
    subprocess.run(command, input=b"SET client_min_messages = warning;\n" + script, stdout=subprocess.PIPE, check=True)


class Sqlite(CarriesOn, unittest.TestCase):
    def setUp(self):
        self.unpack("sqlite")

    def journal(self):
        return contextlib.closing(sqlite3.connect(self.project.folder / SQLITE, isolation_level=None))

    def test_verify_and_a_dry_run_write_nothing(self):
        def stored():
            with self.journal() as journal:
                return journal.execute("PRAGMA user_version").fetchone(), list(journal.iterdump())

        before = stored()
        self.pawl("verify")
        self.pawl("prune", "--before", "1ms", "--dry-run")
        self.assertEqual(stored(), before)


class Postgres(CarriesOn, unittest.TestCase):
    def setUp(self):
        self.unpack("postgres")
        self.addCleanup(psql, b"DROP SCHEMA IF EXISTS format_%d CASCADE" % self.FORMAT)
        psql((self.project.folder / "journal.sql").read_bytes())
        self.project.store = os.environ["PAWL_TEST_POSTGRES"] + f"?schema=format_{self.FORMAT}"


class Sqlite2(SinceFormat2, Sqlite):
    def test_the_crash_left_a_tail_and_a_prune_of_nothing_empties_it(self):
        with self.sends(), self.journal() as journal:
            self.assertTrue(journal.execute("SELECT sum(length) FROM tail").fetchone()[0])
            self.pawl("prune", "--before", "2000-01-01")
            self.assertEqual(journal.execute("SELECT count(*) FROM tail").fetchone(), (0,))

    def test_a_write_may_span_slots_and_those_of_an_earlier_round_do_not_count(self):
        with self.journal() as journal:
            slots = journal.execute("SELECT round, substr(writes, 1, length) FROM tail ORDER BY slot").fetchall()
            (current, first), whole = slots[0], b"".join(writes for _, writes in slots)
            pieces = [(current, whole[at : at + 700]) for at in range(0, len(whole), 700)]
            journal.execute("DELETE FROM tail")
            for slot, (its_round, writes) in enumerate([(current, b""), *pieces, (current ^ 1, first)]):
                row = (slot, its_round, len(writes), writes.ljust(1980, b"\0"))
                journal.execute("INSERT INTO tail VALUES (?, ?, ?, ?)", row)
        with self.sends():
            self.assertTrue(self.call("pay", "last", 1, "--key", "last")["replayed"])

    def test_a_running_process_stops_once_a_later_release_has_upgraded_the_journal(self):
        with Program.started(self.project) as program, self.journal() as journal:
            self.assertEqual(program.ask("call", tool="pay", args={"id": "early", "amount": 1})["state"], "done")
            journal.execute("PRAGMA user_version = 3")
            with self.assertRaisesRegex(AssertionError, "has format 3"):
                program.ask("call", tool="pay", args={"id": "late", "amount": 1})
        self.assertEqual(self.project.effects(), ["pay early 1"])


class Rotated(Sqlite):
    """All that the first release left carries on under a new key too."""

    def setUp(self):
        super().setUp()
        rotated = self.pawl("rotate-key")
        self.assertEqual(rotated["old_public_key"], self.public_key)
        self.newest_key = rotated["public_key"]


class Postgres2(SinceFormat2, Postgres):
    pass


class CopiedIntoPostgres(CarriesOn, unittest.TestCase):
    def setUp(self):
        self.unpack("sqlite")
        self.addCleanup(psql, b"DROP SCHEMA IF EXISTS copied CASCADE")
        url = os.environ["PAWL_TEST_POSTGRES"] + "?schema=copied"
        self.pawl("show", self.ids["started"])
        self.copied = self.pawl("copy-store", url)
        self.project.store = url
        # As the guide says. `erase` does not count itself done beside an earlier journal.
        for file in self.project.folder.glob(".pawl/journal.db*"):
            file.unlink() if file.is_file() else shutil.rmtree(file)

    def test_the_answer_of_copy_store_is_as_promised(self):
        facts = Facts()
        facts.shape("pawl copy-store", self.copied)
        facts.hold(self, "copy-store")

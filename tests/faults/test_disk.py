"""A disk that fills, fails to sync, tears the log or turns read-only. It mounts, so it runs in a mount namespace."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from rig import FREE_AMOUNT_MAX, PAWL, Gateway, Project, Recipient, receipt

SYNCS = "fsync,fdatasync"
# Enough for the journal to write, and too little for a change to start.
LITTLE_ROOM = 900 << 10
LOG_HEADER_BYTES, FRAME_BYTES = 32, 24 + 2048
# An outcome with this note fits no room that the log has left over, even in its padding.
LARGE_NOTE = os.urandom(400 << 10).hex()


def end_of_frames(log):
    """Zeros may follow the last frame."""
    used = len(log.read_bytes().rstrip(b"\0"))
    return used + (LOG_HEADER_BYTES - used) % FRAME_BYTES


class Disk(unittest.TestCase):
    def setUp(self):
        self.recipient = Recipient()
        self.addCleanup(self.recipient.close)
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.scratch / "project"
        self.folder.mkdir()

    def mount(self, size):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "disk", self.folder], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", self.folder], check=True)

    def project(self, mounted=False):
        """One with a journal, and an action in it."""
        if mounted:
            self.mount("4m")
        project = Project(self.folder, self.recipient)
        self.assertEqual(project.call(project.new_order())[0], "done")
        return project

    def carries_on(self, project):
        """With the fault gone, every call is sent again, and a new one runs."""
        for order in list(project.amounts):
            state, words = project.call(order)
            self.assertIn(state, ("done", "done_before", "unknown"), words)
        self.assertEqual(project.call(project.new_order())[0], "done")
        project.audit()

    def fill(self, room=0):
        ballast = self.folder / "ballast"
        with ballast.open("ab", buffering=0) as file, self.assertRaisesRegex(OSError, "No space"):
            while True:
                file.write(bytes(4096))
        os.truncate(ballast, ballast.stat().st_size - room)
        return ballast

    def test_a_full_disk_stops_changes_until_there_is_room(self):
        project = self.project(mounted=True)
        gateway = Gateway(project)
        self.addCleanup(gateway.kill)
        # By then the log is padded, so it has room for an intent whatever the disk has.
        for _ in range(20):
            self.assertEqual(gateway.call(project.new_order())[0], "done")
        ballast = self.fill()
        order = project.new_order()
        state, words = gateway.call(order)
        self.assertEqual((state, self.recipient.effects[order]), ("refused", 0))
        self.assertIn("disk is full", words)
        ballast.unlink()
        self.assertEqual(gateway.call(order)[0], "done")
        gateway.kill()
        self.carries_on(project)

    def test_a_disk_that_fills_after_the_effect_leaves_it_unknown(self):
        project = self.project(mounted=True)
        self.recipient.on_effect, self.recipient.note = self.fill, LARGE_NOTE
        order = project.new_order()
        self.assertEqual((project.call(order)[0], self.recipient.effects[order]), ("unknown", 1))
        self.recipient.on_effect, self.recipient.note = lambda: None, ""
        (project.folder / "ballast").unlink()
        self.assertEqual(project.call(order)[0], "unknown")
        self.carries_on(project)

    def test_with_any_little_room_a_change_is_refused_or_recorded_whole(self):
        project, states = self.project(mounted=True), set()
        for room in (*range(0, 160 << 10, 8 << 10), *range(1000 << 10, 1160 << 10, 8 << 10)):
            ballast = self.fill(room)
            states.add(project.call(project.new_order())[0])
            ballast.unlink()
            project.audit()
        self.assertEqual(states - {"unopened"}, {"refused", "done"})
        self.carries_on(project)

    def test_a_disk_that_fills_to_any_level_after_the_effect_doubles_nothing(self):
        project, states, ballast = self.project(mounted=True), set(), self.folder / "ballast"
        # More than the last block of the log can hold.
        self.recipient.note = "x" * 5000
        for room in range(0, 160 << 10, 4 << 10):
            self.recipient.on_effect = lambda room=room: self.fill(room)
            states.add(project.call(project.new_order())[0])
            ballast.unlink()
            project.audit()
        self.assertEqual(states, {"unknown", "done"})
        self.recipient.on_effect = lambda: None
        self.carries_on(project)

    def test_an_approval_waits_for_room_and_says_so(self):
        project = self.project(mounted=True)
        order = project.new_order(FREE_AMOUNT_MAX + 1)
        self.assertEqual(project.call(order)[0], "proposed")
        ballast, name = self.fill(LITTLE_ROOM), project.acknowledged[order]
        said = str(project.run("approve", name))
        self.assertRegex(said, "disk is full.*still approved")
        self.assertEqual(self.recipient.effects[order], 0)
        ballast.unlink()
        self.assertEqual((project.run("approve", name)[0], self.recipient.effects[order]), (0, 1))

    def test_what_has_no_room_to_be_sent_again_stays_in_doubt(self):
        def hang_up():
            raise ConnectionError

        project = self.project(mounted=True)
        settings = project.folder / "pawl.toml"
        settings.write_text(settings.read_text().replace("[tools.pay]", '[tools.pay]\nidempotent = "1h"'))
        order, self.recipient.on_effect = project.new_order(), hang_up
        self.assertEqual(project.call(order)[0], "unknown")
        sent = self.recipient.effects[order]
        self.fill(LITTLE_ROOM)
        status, _, _ = said = project.run("call", "pay", json.dumps(project.arguments(order)))
        self.assertEqual((status, self.recipient.effects[order]), (4, sent), said)

    def test_what_a_coding_agent_has_done_is_recorded_in_little_room(self):
        self.mount("16m")
        code = self.folder / "code"
        subprocess.run(["git", "init", "-q", code], check=True)

        def pawl(*args, given=""):
            env = {"PATH": os.environ["PATH"], "HOME": str(self.folder / "home")}
            subprocess.run(
                [PAWL, *args], input=given.encode(), cwd=code, env=env, stdout=subprocess.DEVNULL, check=True
            )

        def hook(event, call):
            about = {"session_id": "s", "cwd": str(code), "hook_event_name": event, "tool_use_id": call}
            tool = {"tool_name": "Bash", "tool_input": {"command": f"make {call}"}, "tool_response": {}}
            pawl("hook", "claude", given=json.dumps(about | tool))

        hook("PreToolUse", "one")
        hook("PreToolUse", "two")
        (code / "made").write_text("1")
        hook("PostToolUse", "two")
        (code / "made").write_text("2")
        ballast = self.fill(LITTLE_ROOM)
        hook("PostToolUse", "one")
        ballast.unlink()
        pawl("undo", "--since", "1h")
        self.assertFalse((code / "made").exists())

    def failing_syncs(self, when):
        inject = f"inject={SYNCS}:error=EIO:when={when}"
        return ["strace", "-f", "-qq", "-o", self.scratch / "trace", "-e", f"trace={SYNCS}", "-e", inject]

    def test_nothing_is_sent_while_no_sync_works(self):
        project = self.project()
        order = project.new_order()
        state, words = project.call(order, under=self.failing_syncs("1+"))
        self.assertEqual((state, self.recipient.effects[order]), ("refused", 0))
        self.assertIn("Check the disk", words)
        self.carries_on(project)

    def test_each_sync_may_fail_once_or_for_good(self):
        project, states = self.project(), set()
        for when in (f"{nth}{rest}" for nth in range(1, 7) for rest in ("", "+")):
            order = project.new_order()
            state, _ = project.call(order, under=self.failing_syncs(when))
            states.add(state)
            self.assertEqual(self.recipient.effects[order], int(state != "refused"), f"sync {when}: {state}")
            project.audit()
        self.assertEqual(states, {"refused", "unknown", "done"})
        self.carries_on(project)

    def test_a_torn_tail_loses_only_what_nobody_was_told(self):
        """A power cut tears the commit of an outcome: the log ends, or turns to noise, at some byte within it."""
        project, sizes = self.project(), []
        gateway, log = Gateway(project), project.folder / ".pawl/journal.db-wal"
        self.addCleanup(gateway.kill)
        self.assertEqual(gateway.call(project.new_order())[0], "done")
        self.recipient.on_effect = lambda: sizes.append(end_of_frames(log))
        order = project.new_order()
        self.assertEqual(gateway.call(order)[0], "done")
        gateway.kill()
        # At the moment of the cut, that answer had not been given.
        project.done.remove(order)
        intent_end, whole = sizes[0], log.read_bytes()
        outcome = whole.index(receipt(order).encode())
        self.assertGreater(outcome, intent_end)
        saved = shutil.copytree(log.parent, self.scratch / "saved")
        for cut in (intent_end, intent_end + 1, intent_end + 30, (intent_end + outcome) // 2, outcome):
            for noise in (b"", b"\xa5" * (len(whole) - cut)):
                with self.subTest(cut=cut, noise=bool(noise)):
                    shutil.rmtree(log.parent)
                    shutil.copytree(saved, log.parent)
                    log.write_bytes(whole[:cut] + noise)
                    self.assertEqual(project.call(order)[0], "unknown")
                    self.assertEqual(project.audit(), {"done": 2, "unknown": 1})
        self.carries_on(project)

    def test_a_read_only_store_runs_no_change(self):
        project = self.project(mounted=True)
        subprocess.run(["mount", "-o", "remount,ro", project.folder], check=True)
        order = project.new_order()
        state, words = project.call(order)
        self.assertIn(state, ("refused", "unopened"))
        self.assertIn("journal.db", words)
        self.assertEqual(self.recipient.effects[order], 0)
        subprocess.run(["mount", "-o", "remount,rw", project.folder], check=True)
        self.assertEqual(project.call(order)[0], "done")
        self.carries_on(project)

    def test_the_sync_comes_before_the_send_and_before_the_reply(self):
        project = self.project()
        calls = f"trace={SYNCS},pwrite64,write,writev,sendto,sendmsg"
        trace = ["strace", "-ff", "-qq", "-ttt", "-T", "-y", "-s", "65536", "-e", calls, "-o", self.scratch / "trace"]
        gateway, orders = Gateway(project, under=trace), [project.new_order() for _ in range(8)]
        try:
            for order in orders:
                gateway.send(order)
            self.assertEqual([gateway.hear()[0] for _ in orders], ["done"] * len(orders))
        finally:
            gateway.finish()
        lines = [line for file in self.scratch.glob("trace.*") for line in file.read_text().splitlines()]
        shape = re.compile(r"([\d.]+) (\w+)\(\d+<([^>]*)>(.*) = \d+ <([\d.]+)>$")
        # Each as its start, its end, its name, its file and its data.
        calls = sorted(
            (float(m[1]), float(m[1]) + float(m[5]), m[2], m[3], m[4]) for m in map(shape.match, lines) if m is not None
        )

        def first(file, data):
            return next(call for call in calls if re.search(file, call[3]) and data in call[4])

        for order in orders:
            for data, way_out in ((order, "^socket:"), (receipt(order), "^pipe:")):
                written, left = first("-wal$", data), first(way_out, data)
                syncs = [call for call in calls if call[2] in SYNCS.split(",") and call[3] == written[3]]
                self.assertTrue(
                    any(written[0] < sync[0] and sync[1] <= left[0] for sync in syncs), f"{data} left first"
                )

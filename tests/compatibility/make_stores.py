"""Makes the stored journals of the newest format, with the commands of $PAWL alone. Those of a released format are never remade.

python3 tests/postgres/server.py python3 tests/compatibility/make_stores.py
"""

import json
import os
import shutil
import subprocess
import tempfile
import time

from other_doors import Desk, Program
from shop_project import PROJECT, SQLITE, STORES, Model, Project, until

SCHEMA, FOLDER = "format_2", STORES / "format-2"
# Otherwise the stored snapshots would be dropped, and their tests fail, a month after they were made.
KEEP_SNAPSHOTS = "\n[limits]\nsnapshot_days_max = 18250\n"
# Pawl makes these again. `reserve` only holds 4 MiB of the disk.
SCRATCH = [".gitignore", "locks", "*-owners", "*-shm", "reserve"]


def settle(project, ids):
    """An action in each state that comes without a crash."""

    def call(name, status, tool, args, *options):
        ids[name] = project.pawl("call", tool, {"id": name} | args, "--run", name, *options, status=status)["id"]
        return ids[name]

    call("pruned", 0, "pay", {"amount": 1}, "--key", "pruned")
    time.sleep(0.1)
    project.pawl("prune", "--before", "1ms")
    call("done", 0, "pay", {"amount": 3}, "--key", "done")
    call("noted", 0, "set_note", {"text": "A note."})
    project.pawl("undo", call("undone", 0, "set_note", {"text": "A slip."}))
    call("tipped", 0, "tip", {"amount": 7})
    with project.holding("mood", "error"):
        call("failed", 1, "pay", {"amount": 2}, "--key", "failed")
    with project.holding("mood", "confused"):
        project.pawl("resolve", call("unsent", 4, "tip", {"amount": 2}), "--unsent")
        project.pawl("resolve", call("abandoned", 4, "pay", {"amount": 4}, "--key", "abandoned"), "--abandon")
        call("unknown", 4, "pay", {"amount": 5})
        call("probed", 4, "ship", {})

    call("proposed", 3, "pay", {"amount": 9007199254740993, "card": "4111-1111"})
    call("slotted", 3, "pay", {})
    project.pawl("deny", call("denied", 3, "pay", {"amount": 30}, "--key", "denied"), "--why", "Too much.")
    edit = {"id": "superseded", "amount": 31}
    project.pawl("approve", call("superseded", 3, "pay", {"amount": 310}, "--key", "superseded"), "--args", edit)
    call("approved", 3, "pay", {"amount": 32})
    with project.holding("mood", "down"):
        project.pawl("approve", ids["approved"], status=1)
    with project.holding("pawl.toml", project.read("pawl.toml").replace('ttl = "2600w"', 'ttl = "2s"')):
        call("expired", 3, "pay", {"amount": 33})
    until(lambda: project.pawl("show", ids["expired"])["state"] == "expired")

    project.write("work/saved", "Bound to this text.\n")
    call("saved", 3, "save", {"text": "Saved later.\n"})
    call("stale", 3, "save", {"text": "Too late.\n"})
    project.write("work/stale", "Somebody else was first.\n")
    project.pawl("approve", ids["stale"], status=1)
    project.write("work/letter.txt", "Chère Ana,\r\n")
    ids["written"] = project.pawl("call", "files_write", {"path": "letter.txt", "content": "Replaced.\n"})["id"]


def enrich(project, ids):
    """What format 1 could not hold: an undo that can be taken back, a long payload, a refusal and a probe's finding."""
    project.write("work/long.txt", "Before.\n")
    # It is too long for a command line.
    with tempfile.TemporaryFile("w+") as args:
        json.dump({"path": "long.txt", "content": "A long line.\n" * 20_000}, args)
        args.seek(0)
        ids["long"] = project.pawl("call", "files_write", "-", stdin=args)["id"]
    project.pawl("undo", ids["long"])
    project.pawl("call", "tip", {"id": "refused", "amount": 9}, status=1)
    project.pawl("probe", ids["unknown"], status=4)


def operate(project, ids):
    """A call with labels, one that is erased, and a new key for all that follows."""
    ids["labelled"] = project.pawl("call", "pay", {"id": "labelled", "amount": 1}, "--label", "customer=c7")["id"]
    ids["erased"] = project.pawl("call", "pay", {"id": "to-be-forgotten", "amount": 1})["id"]
    project.pawl("erase", "--matching", "to-be-forgotten")
    project.pawl("rotate-key")


def suspend(project, ids):
    """Two runs that wait, and a message in each lasting state."""
    ids["planned"] = project.pawl("run", "clerk.toml", "--task", "plan", "--run", "plan", status=3)["actions"][1]["id"]
    with Model() as model:
        run = project.pawl("run", "talker.toml", "--task", "Pay.", "--run", "talk", *model.options, status=3)
    ids["talked"] = run["actions"][0]["id"]
    project.pawl("send", "clerk.toml", "first", "large")
    project.pawl("send", "clerk.toml", "second", "bad")
    project.pawl("worker", "clerk.toml", "--until-idle", "--attempts", "1")
    project.pawl("send", "clerk.toml", "third", "small", "--key", "queued")


def declare(project, ids):
    """A program's function that has run, and one call of it that waits."""
    with Program.started(project) as program:
        for name in ("mailed", "to_mail"):
            ids[name] = program.ask("call", tool="mail", args={"to": name}, key=name)["id"]
        program.ask("approve", id=ids["mailed"])


def crash(project, ids):
    """Leaves an action `started`. Nothing may read the store afterwards, since that would make it `unknown`."""
    with project.holding("mood", "silent"), project.started("call", "pay", {"id": "started", "amount": 6}):
        until(lambda: "pay started 6" in project.effects())
        [started] = project.pawl("list", "--state", "started")
    ids["started"] = started["id"]
    # On SQLite, this one is in the tail alone.
    project.run("call", "pay", {"id": "last", "amount": 1}, "--key", "last", kill_at="after_outcome")


def make(kind, store):
    with tempfile.TemporaryDirectory() as folder:
        project, ids = Project(folder, store), {}
        project.write("pawl.toml", project.read("pawl.toml") + KEEP_SNAPSHOTS)
        project.pawl("pin")
        suspend(project, ids)
        settle(project, ids)
        operate(project, ids)
        enrich(project, ids)
        declare(project, ids)
        project.write("evidence.json", project.run("evidence", "--since", "1h").stdout)
        public_key = project.pawl("public-key")["public_key"]
        crash(project, ids)
        project.write("known.json", json.dumps({"public_key": public_key, "ids": ids}, indent=2) + "\n")

        # Under its own name, git would ignore it.
        (project.folder / ".pawl").rename(project.folder / "home")
        sources = [path.name for path in PROJECT.iterdir() if path.name != "pawl.toml"]
        left_out = shutil.ignore_patterns(*sources, *SCRATCH, "effects.log")
        shutil.rmtree(FOLDER / kind, ignore_errors=True)
        shutil.copytree(project.folder, FOLDER / kind, ignore=left_out)


def make_for_hooks():
    """A command that has reported, a push that waits, and a command that is still open."""
    with tempfile.TemporaryDirectory() as home:
        desk = Desk(home)
        desk.write("notes.txt", "In no commit.\n")
        assert desk.tell("PreToolUse", "first", "rm notes.txt")
        (desk.project / "notes.txt").unlink()
        assert desk.tell("PostToolUse", "first", "rm notes.txt")
        assert not desk.tell("PreToolUse", "second", "git push")
        assert desk.tell("PreToolUse", "third", "touch late.txt")
        shutil.rmtree(FOLDER / "hooks", ignore_errors=True)
        shutil.copytree(desk.state / ".pawl", FOLDER / "hooks", ignore=shutil.ignore_patterns(*SCRATCH))


def dump(url):
    command = ["pg_dump", "--no-owner", "--no-privileges", f"--schema={SCHEMA}", url]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines(keepends=True)
    # Older versions of psql do not know these.
    kept = [line for line in lines if not line.startswith((b"\\restrict ", b"\\unrestrict "))]
    (FOLDER / "postgres/journal.sql").write_bytes(b"".join(kept))


if __name__ == "__main__":
    os.umask(0o022)
    server = os.environ["PAWL_TEST_POSTGRES"]
    make_for_hooks()
    make("sqlite", SQLITE)
    make("postgres", f"{server}?schema={SCHEMA}")
    dump(server)

"""A folder, programs that run in it, the `pawl` command, and a recipient that is a file of lines."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

BINARY = os.environ["PAWL_BINARY"]

SHOP = '''
import json, os, signal, sys, time
from pawl import Pawl, PawlError

def deliver(*what):
    with open("delivered", "a") as file:
        print(json.dumps(what), file=file)

def say(*what):
    print(json.dumps(what), flush=True)

pawl = Pawl(url=os.environ.get("URL"), token=os.environ.get("TOKEN"))

@pawl.tool(tier="irreversible", ask="Refund {{args.amount}} on {{args.id}}?", secret=["card"])
def refund(id: str, amount: int, card: str = "") -> dict:
    """Pay money back."""
    deliver("refund", id, amount, *filter(None, [card]))
    if id == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if id == "hang":
        say("hanging")
        time.sleep(3600)
    return {"paid": amount}

def title(id: str) -> str:
    return open(f"title-{id}").read() if os.path.exists(f"title-{id}") else "old"

def write_title(id: str, text: str) -> None:
    deliver("title", id, text)
    with open(f"title-{id}", "w") as file:
        file.write(text)

def put_back(id: str, before: str) -> None:
    write_title(id, before)

pawl.tool(write_title, name="set_title", tier="reversible", before=title, undo=put_back)
pawl.tool(write_title, name="post_title", tier="external", before=title, undo=put_back)

def call(tool, key=None, run=None, **args):
    try:
        action = pawl.call(tool, args, key=key, run=run)
        say(action.state, action.id)
    except PawlError as error:
        say(error.reason, error.why)
'''


def until(holds, what="it"):
    give_up = time.monotonic() + 120
    while not (found := holds()):
        if time.monotonic() > give_up:
            raise AssertionError(f"{what} never happened")
        time.sleep(0.02)
    return found


def children_of(pid):
    listed = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,args="], capture_output=True, text=True, check=True).stdout
    rows = (line.split(None, 2) for line in listed.splitlines())
    return [int(row[0]) for row in rows if int(row[1]) == pid and row[2].endswith(" program")]


def has_ended(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False
    ).stdout.strip()
    return state[:1] in ("", "Z")


class Stage(unittest.TestCase):
    def setUp(self):
        # The child of a program that was killed may still be closing its journal.
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        self.environment = {**os.environ, "XDG_STATE_HOME": str(self.folder / "state")}

    def spawn(self, *command, environment=(), **options):
        options = {"cwd": self.folder, "stdout": subprocess.PIPE, "stdin": subprocess.PIPE, "text": True, **options}
        process = subprocess.Popen(command, env={**self.environment, **dict(environment)}, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def start(self, code, **options):
        """A program with the shop's tools, which goes on with `code`."""
        return self.spawn(sys.executable, "-c", SHOP + textwrap.dedent(code), **options)

    def program(self, code, **options):
        """All that such a program says, once it has ended."""
        return [json.loads(line) for line in self.start(code, **options).communicate(timeout=120)[0].splitlines()]

    def said(self, process):
        return json.loads(process.stdout.readline())

    def command(self, *words):
        return subprocess.run(
            [BINARY, *words], cwd=self.folder, env=self.environment, capture_output=True, text=True, check=False
        )

    def pawl(self, *words, exit=0):
        ended = self.command(*words, "--json")
        self.assertEqual(ended.returncode, exit, ended.stdout + ended.stderr)
        return json.loads(ended.stdout)

    def state(self, id):
        return self.pawl("show", id)["state"]

    def delivered(self):
        file = self.folder / "delivered"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def configure(self, text):
        (self.folder / "pawl.toml").write_text(textwrap.dedent(text))

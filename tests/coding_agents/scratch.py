"""A home folder with a project in it, and a remote that writes down each push."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from agents import write
from model import Model

PATIENCE = 300


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


class Scratch(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        # An agent may still write as it exits, so the suite removes this once all processes have ended.
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.home, self.remote = self.root / "home", self.root / "remote.git"
        self.project = self.home / "project"
        (self.root / "tmp").mkdir()
        # A copy of its own, which a test can take away, at a path that needs quoting.
        self.program = self.root / "Pawl's $HOME" / "pawl"
        self.program.parent.mkdir()
        shutil.copy(os.environ["PAWL"], self.program)
        self.addCleanup(self.program.unlink, missing_ok=True)
        write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        for name, text in {".gitignore": ".env\n", "notes.txt": "first\n", "src/main.py": "print(1)\n"}.items():
            write(self.project / name, text)
        self.git("init", "--bare", self.remote)
        write(self.remote / "hooks/post-receive", "#!/bin/sh\ncut -d' ' -f2 >>pushes\n")
        (self.remote / "hooks/post-receive").chmod(0o755)
        self.git("init", "--initial-branch=main")
        self.git("remote", "add", "origin", self.remote)
        self.git("add", ".")
        self.git("commit", "--message=One")

    def options(self, variables=None):
        """Nothing of this machine's environment gets through, so no program finds a real user's settings."""
        path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        bare = {"HOME": str(self.home), "TMPDIR": str(self.root / "tmp"), "PATH": path, "SHELL": "/bin/bash"}
        return {"cwd": self.project, "env": {**bare, "LANG": "C.UTF-8", **(variables or {})}}

    def execute(self, command, exit=0, variables=None):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        ended = subprocess.run(command, **self.options(variables), **streams, timeout=PATIENCE, check=False)
        self.assertEqual(ended.returncode, exit, f"{command}\n{ended.stdout}\n{ended.stderr}")
        return ended.stdout

    def git(self, *words):
        return self.execute(["git", *words]).strip()

    def pawl(self, *words, exit=0):
        return json.loads(self.execute([self.program, *words, "--json"], exit))

    def install(self, agent_type, *options):
        agent = agent_type(self)
        self.pawl("hook", "install", agent.name, *options)
        agent.trust()
        return agent

    def converse(self, agent, script, within=(), **subagents):
        """One session of the agent, in which the model follows the script to its end."""
        with Model(do_the_task=script, **subagents) as model:
            command = [*within, *agent.command("do_the_task", model.url)]
            model.check(self.execute(command, variables=agent.variables(model.url)))

    def actions(self):
        """Oldest first."""
        return self.pawl("list")[::-1]

    def only_run(self):
        (run,) = {action["run"] for action in self.actions()}
        return run

    def proposal_in(self, answer):
        found = re.search(r"pawl approve (\w+)", answer)
        self.assertTrue(found, answer)
        return found[1]

    def pushes(self):
        log = self.remote / "pushes"
        return log.read_text().split() if log.exists() else []

    def state(self):
        """All that an undo must bring back. opencode writes a .gitignore of its own."""
        paths = [path.relative_to(self.project) for path in self.project.rglob("*") if path.is_file()]
        files = {str(it): (self.project / it).read_text() for it in paths if it.parts[0] not in (".git", ".opencode")}
        return {"files": files, "refs": self.git("show-ref", "--head"), "index": self.git("ls-files", "--stage")}

"""A program that declares a function, and a coding agent's hooks, as the stored journals were made with them."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from shop_project import PAWL

# Fifty years, so that the snapshots and the proposal are still there.
HOOKS_SETTINGS = 'proposal_ttl = "2600w"\n[limits]\nsnapshot_days_max = 18250\n'


class Program:
    """It has one function, `mail`, which needs approval and has an undo. `ran` is what Pawl has had it do."""

    def __init__(self, child):
        self.child, self.ran = child, []
        self.ask("open", protocol=1)
        schema = {"type": "object", "properties": {"to": {"type": "string"}}}
        self.ask("register", name="mail", description="", tier="external", undo=True, schema=schema)

    @classmethod
    @contextlib.contextmanager
    def started(cls, project):
        with project.started("program", stdin=subprocess.PIPE) as child:
            program = cls(child)
            yield program
            program.ask("close")

    def send(self, message):
        print(json.dumps(message), file=self.child.stdin, flush=True)

    def ask(self, method, **params):
        self.send({"id": 1, "method": method, "params": params})
        for message in map(json.loads, self.child.stdout):
            assert "error" not in message, message
            if "invoke" in message:
                self.ran.append(message["function"])
                self.send({"method": "outcome", "params": {"invoke": message["invoke"], "state": "done", "result": 7}})
            elif "id" in message:
                return message["result"]
        raise AssertionError(f"pawl ended during {method}")


class Desk:
    """A project in a home of its own, so that no hook reaches the user's."""

    def __init__(self, home):
        self.home = Path(home).resolve()
        self.project = self.home / "project"
        self.project.mkdir()
        self.write("pawl.toml", HOOKS_SETTINGS)
        self.pawl("trust")
        (self.state,) = self.home.glob(".local/state/pawl/projects/*")

    def write(self, name, text):
        (self.project / name).write_text(text)
        (self.project / name).chmod(0o644)

    def files(self):
        return {path.name: path.read_text() for path in self.project.iterdir() if path.name != "pawl.toml"}

    def run(self, *words, given=""):
        place = {"cwd": self.project, "env": {"HOME": str(self.home), "PATH": os.environ["PATH"]}}
        return subprocess.run([PAWL, *words], input=given, capture_output=True, text=True, check=False, **place)

    def pawl(self, *words):
        ran = self.run(*words, "--json")
        assert ran.returncode == 0, ran
        return json.loads(ran.stdout)

    def tell(self, event, call, command):
        """Whether the hook lets it pass. The command is never run."""
        payload = {"session_id": "talk", "cwd": str(self.project), "hook_event_name": event, "tool_use_id": call}
        payload |= {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": {"stdout": ""}}
        ran = self.run("hook", "claude", given=json.dumps(payload))
        return (ran.returncode, ran.stdout) == (0, "")

"""A project whose coding agent is played here: its hooks are real, and so are its harmless commands."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from stage import Stage

RUN = "977aa2d9-a5d0-4741-a4ff-c9ea014c0a69"
GIT = {f"GIT_{who}_{what}": "dev@example.com" for who in ["AUTHOR", "COMMITTER"] for what in ["NAME", "EMAIL"]}


class Conversation(Stage):
    """It has a home folder of its own, and no `pawl.toml`."""

    def __init__(self):
        self.home = Path(tempfile.mkdtemp(prefix="pawl-coding-")).resolve()
        self.folder, self.calls = self.home / "shop", 0
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), **GIT}
        self.env |= {f"XDG_{kind}_HOME": str(self.home / f".{kind.lower()}") for kind in ["STATE", "CONFIG", "DATA"]}
        (self.folder / "src").mkdir(parents=True)
        (self.folder / "src/cart.py").write_text("def total(items):\n    return sum(items)\n")
        (self.folder / "src/legacy.py").write_text("RATE = 1\n")
        self.shell("git init -qb main && git add -A && git commit -qm first")
        self.shell("git init -q --bare ../origin.git && git remote add origin ../origin.git")
        self.url, self.server = "http://127.0.0.1:0", None

    def close(self):
        if self.server:
            self.stop()
        shutil.rmtree(self.home)

    def shell(self, command, folder="."):
        words = ["bash", "-c", command]
        return subprocess.run(
            words, cwd=self.folder / folder, env=self.env, capture_output=True, check=False
        ).returncode

    def hook(self, event, folder=".", **fields):
        """Whether the call may go ahead."""
        payload = {"session_id": RUN, "cwd": str(self.folder / folder), "permission_mode": "bypassPermissions"}
        text = json.dumps({**payload, "hook_event_name": event, **fields})
        command = [os.environ["PAWL"], "hook", "claude"]
        ran = subprocess.run(
            command, input=text, cwd=self.folder, env=self.env, capture_output=True, text=True, check=True
        )
        return not ran.stdout

    def announce(self, command, folder="."):
        """Tells the hook of a command, and never runs it. Gives the call, if it may go ahead."""
        self.calls += 1
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": f"call-{self.calls}"}
        return self.hook("PreToolUse", folder, **call) and call

    def run(self, command, folder="."):
        call = self.announce(command, folder)
        assert call, f"{command} was stopped"
        if code := self.shell(command, folder):
            self.hook("PostToolUseFailure", folder, error=f"Exit code {code}\n", **call)
        else:
            self.hook("PostToolUse", folder, tool_response={}, **call)
        return self.newest()

    def propose(self, command, folder="."):
        assert not self.announce(command, folder), f"{command} was let through"
        return self.newest()

    def newest(self):
        return json.loads(self.pawl("list", "--limit", "1", "--json").stdout)[0]["id"]

    def work(self):
        """An edit, a new file, a failure, a deletion and a commit."""
        return [
            self.run("sed -i 's/sum(items)/sum(item.price for item in items)/' src/cart.py"),
            self.run("cat > test_cart.py <<'EOF'\nfrom src.cart import total\n\nassert total([]) == 1\nEOF"),
            self.run("python3 -B test_cart.py"),
            self.run("rm legacy.py", "src"),
            self.run('git add -A && git commit -qm "Price the cart"'),
        ]

    def edit_during_a_command(self):
        """A person writes a file while a command that never reports is open."""
        self.announce("./slow-build")
        self.run("touch built")
        (self.folder / "notes.txt").write_text("mine\n")
        self.hook("Stop")
        return self.newest()

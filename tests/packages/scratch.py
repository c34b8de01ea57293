"""A folder away from the checkout, for installing into."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WINDOWS = os.name == "nt"


def sample(language):
    [code] = re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / "README.md").read_text(encoding="utf-8"))
    return code


class ScratchTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("PAWL", "PYTHON"))}

    def call(self, *command, codes=(0,), **variables):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env | variables, check=False, capture_output=True, encoding="utf-8"
        )
        self.assertIn(done.returncode, codes, f"{command}\n{done.stdout}{done.stderr}")
        return done.stdout

    def pip_install(self, *arguments, **variables):
        """Into a new virtual environment, which is never activated. Returns its `python` and its `pawl`."""
        self.call(sys.executable, "-m", "venv", "--without-pip", "venv")
        programs, suffix = (self.folder / "venv/Scripts", ".exe") if WINDOWS else (self.folder / "venv/bin", "")
        python = programs / f"python{suffix}"
        self.call(sys.executable, "-m", "pip", "--python", python, "install", *arguments, **variables)
        return python, programs / f"pawl{suffix}"

    def check_sample(self, pawl, *program):
        """As the README says: run it, approve, and run it again. The refund is paid once, however often it runs."""
        first = self.call(*program)
        self.assertRegex(first, r"^proposed \w+\n$")
        action = first.split()[1]
        self.assertIn(action, self.call(pawl, "list", "--json"))
        self.call(pawl, "approve", action)
        self.assertEqual(self.call(*program), f"Paid 30 on A7\ndone {action}\n")
        self.assertEqual(self.call(*program), f"done {action}\n")
        self.call(pawl, "verify")

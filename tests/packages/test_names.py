"""On the registries, `pawl` is somebody else's package. Nothing here may send a user to it."""

import re
import subprocess
import unittest
from pathlib import Path

from scratch import ROOT

INSTALLER = r"(?:pip3?|pipx|uv|poetry|pdm|npm|pnpm|yarn|bun|cargo|brew|conda)(?: tool| global)? (?:b?install|add|i|dlx)"
# Its options and other packages may come first. With these options, cargo asks no registry.
COMMAND = rf"""\b(?:{INSTALLER}(?: (?!--git|--path|--bin|-p |--root|-- )[^\s`#&;|]+)*?|(?:uvx|npx|bunx|pipx run)(?: -y| --yes)?) ["']?pawl(?![\w./-])"""
DEPENDENCY = r'(?m)^pawl = (?:"|\{(?!.*\b(?:path|git) =).*\bversion =)'


def sends_to_registry(text):
    return [found[0] for pattern in (COMMAND, DEPENDENCY) for found in re.finditer(pattern, text)]


class Names(unittest.TestCase):
    def test_the_check_tells_the_two_apart(self):
        for text in ("pip install -U 'pawl[x]'", "`cargo add pawl`", "npm i zod pawl", "npx pawl list", 'pawl = "0.1"'):
            self.assertTrue(sends_to_registry(text), text)
        for text in (
            "pip install pawl-boundary",
            "cargo install --git URL pawl",
            "pip install ./pawl",
            "uv add x && pawl",
        ):
            self.assertFalse(sends_to_registry(text), text)

    def test_no_page_or_message_installs_pawl_from_a_registry(self):
        patterns = ["*.md", "*.rs", "*.py", "*.ts", "*.js", "*.toml", "*.yml"]
        files = subprocess.check_output(["git", "ls-files", "-z", *patterns], cwd=ROOT, text=True).split("\0")[:-1]
        self.assertIn("README.md", files)
        for name in files:
            if "tests" not in Path(name).parts:
                self.assertEqual(sends_to_registry((ROOT / name).read_text(encoding="utf-8")), [], name)

    def test_no_lock_file_names_a_registry(self):
        for lock in (ROOT / "packages").glob("*/package-lock.json"):
            self.assertNotIn('"resolved"', lock.read_text(), "Use npm's --omit-lockfile-registry-resolved.")

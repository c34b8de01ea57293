"""The Rust API, the commands, the files and the JSON are as `promised/` has them."""

import tempfile
import unittest
from pathlib import Path
from unittest import mock

import declared
import promises
import python_api
import rust_api
from promises import Facts
from shop_project import Project
from tour import Tour

# The first prints no JSON. The others are held by `test_stores.py` and `declared.files`.
NOT_TOURED = {"pawl completions", "pawl copy-store", "pawl drill schema"}


class Promises(unittest.TestCase):
    def setUp(self):
        self.facts, self.project = Facts(), Project(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_rust_api(self):
        rust_api.read(self.facts)
        self.facts.hold(self, "rust")

    def test_the_python_api(self):
        python_api.read(self.facts)
        self.facts.hold(self, "python")

    def test_the_commands(self):
        declared.commands(self.facts, self.project)
        self.facts.hold(self, "commands")

    def test_the_files(self):
        declared.files(self.facts, self.project)
        self.facts.hold(self, "files")

    def test_the_answers(self):
        tour = Tour(self.facts, self.project)
        for part in (
            tour.setup,
            tour.actions,
            tour.coding,
            tour.agents,
            tour.audit,
            tour.mcp,
            tour.program,
            tour.serve,
            tour.stand_alone,
        ):
            part()
        tour.lost_journal()
        missed = set(declared.commands(Facts(), self.project)) - tour.visited - NOT_TOURED
        self.assertFalse(missed, "Add these to the tour.")
        self.facts.hold(self, "answers")


class Holding(unittest.TestCase):
    def hold(self, value, update=""):
        facts = Facts()
        facts.shape("answer", value)
        with mock.patch.dict("os.environ", PAWL_UPDATE=update):
            facts.hold(self, "test")

    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.multiple(promises, PROMISED=self.root, ROOT=self.root))
        (self.root / "docs").mkdir()
        (self.root / "docs/pawl.schema.json").write_text("{}")
        (self.root / "README.md").write_text("An `answer` has `a`, `b` and `c`. The rest is ours.")
        self.log("- Nothing.")
        self.hold({"a": [{"b": 1}], "rest": 1}, update="1")

    def log(self, step):
        older = "## First\n### Upgrading\n- Leave out `b`.\n"
        (self.root / "CHANGELOG.md").write_text(f"# Log\n## Next\n### Upgrading\n{step}\n### Fixed\n- `b`\n{older}")

    def test_what_the_manual_does_not_show_changes_freely(self):
        self.hold({"a": [{"b": 2}], "other": ""})
        with self.assertRaisesRegex(AssertionError, r"(?s)^UPDATE.*\.c string"):
            self.hold({"a": [{"b": 1}], "c": ""})

    def test_a_break_is_recorded_only_once_it_has_an_upgrade_step(self):
        (self.root / "README.md").write_text("An `answer` has `a`.")
        for broken in ({"a": [{}]}, {"a": [{"b": "1"}]}, {"a": [{"b": None}]}, {"a": {"b": 1}}):
            with self.assertRaisesRegex(AssertionError, r"(?s)^BREAK.*\.a\[\]\.b number"):
                self.hold(broken, update="1")
        self.log("- Stop reading `b`.")
        with self.assertRaisesRegex(AssertionError, "^UPDATE"):
            self.hold({"a": [{}]})
        self.hold({"a": [{}]}, update="1")
        self.log("- Nothing.")
        self.hold({"a": [{}]})

"""The guide's samples run, and the names that it shows are there."""

import re
import sys
from pathlib import Path

from stage import Stage

import pawl

GUIDE = (Path(__file__).parents[3] / "docs/guides/python.md").read_text()


class Manual(Stage):
    def test_the_samples_are_proposed_and_then_done(self):
        code = "\n".join(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL))

        def run():
            program = self.spawn(sys.executable, "-c", code)
            said = program.communicate()[0].split(maxsplit=2)
            self.assertEqual(program.returncode, 0)
            return said

        state, id, _ = run()
        self.assertEqual((state, self.pawl("approve", id)["state"]), ("proposed", "approved"))
        self.assertEqual(run(), ["done", id, "{'paid': 30}\n"])

    def test_it_shows_every_option_and_method(self):
        methods = {name for name in vars(pawl.Pawl) if not name.startswith("_")}
        plain = methods - {f"a{name}" for name in methods} - {"await_"}
        for name in [*plain, *pawl.ToolOptions.__annotations__]:
            self.assertRegex(GUIDE, rf"[`.]{name}[`(]")
        for name in plain - {"tool", "in_memory", "wait"}:
            self.assertIn(f"a{name}", methods)

#!/usr/bin/env python3
"""Print cases from a repository's latest small fixes, as JSON lines.

The question is a commit's message, the tree is its parent, and the lines wanted are those that it edited. A commit
counts if its subject has the word "fix", its message has at least 15 words, and it edits at most 30 lines of exactly
one source file, tests aside. An insertion counts as an edit of the line above it.

With --tests, the question is more like a user's report: the commit's subject, then the lines that it added to the
tests, as sample code. There must be 3 to 60 of those, and the message may be short.
"""

import argparse
import itertools
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

MESSAGE_MIN_WORDS = 15
EDITED_MAX_LINES = 30
SAMPLE_LINES = range(3, 61)
SOURCE = re.compile(r"\.(rs|py|ts|js|go|java|c|h|cc|cpp|hpp|cs)$")
TEST = re.compile(r"(^|[/_.-])(tests?|spec|docs?|examples?|benches)([/_.-]|$)")
NO_BUG = re.compile(r"\b(typos?|docs?|comments?|lint|clippy|tests?|ci|chore)\b", re.IGNORECASE)
TRAILER = re.compile(r"^[\w-]+-by:.*$", re.IGNORECASE | re.MULTILINE)
HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? ", re.MULTILINE)


def git(repository: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", repository, *arguments], encoding="utf-8", errors="replace")


def added_lines(repository: Path, parent: str, commit: str, paths: list[str]) -> list[str]:
    diff = git(repository, "diff", "-U0", "--output-indicator-new=>", parent, commit, "--", *paths) if paths else ""
    return [line[1:] for line in diff.split("\n") if line.startswith(">") and line[1:].strip()]


def cases(repository: Path, name: str, revision: str, from_tests: bool) -> Iterator[dict[str, object]]:
    for entry in git(repository, "log", "-z", "--no-merges", "--min-parents=1", "--format=%H %P %B", revision).split(
        "\0"
    ):
        if not entry:
            continue
        commit, parent, message = entry.split(" ", 2)
        subject, question = message.partition("\n")[0], TRAILER.sub("", message).strip()
        if not re.search(r"\bfix", subject, re.IGNORECASE) or NO_BUG.search(subject):
            continue
        if len(question.split()) < MESSAGE_MIN_WORDS and not from_tests:
            continue
        fields = git(repository, "diff", "-z", "--name-status", "--no-renames", parent, commit).split("\0")
        changes = [(how, path) for how, path in zip(fields[::2], fields[1::2]) if SOURCE.search(path)]
        changes = [(how, path) for how, path in changes if not TEST.search(path)]
        if len(changes) != 1 or changes[0][0] != "M":
            continue
        if from_tests:
            sample = added_lines(repository, parent, commit, [it for it in fields[1::2] if "test" in it.lower()])
            if len(sample) not in SAMPLE_LINES:
                continue
            question = "\n".join([subject, "", "```", *sample, "```"])
        path = changes[0][1]
        hunks = HUNK.findall(git(repository, "diff", "-U0", parent, commit, "--", path))
        lines = {max(int(start) + at, 1) for start, count in hunks for at in range(max(int(count or 1), 1))}
        if 0 < len(lines) <= EDITED_MAX_LINES:
            edited = [[path, line] for line in sorted(lines)]
            yield {"id": commit[:12], "repo": name, "commit": parent, "question": question, "edited": edited}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("name", help="OWNER/NAME, as the cases should give it")
    parser.add_argument("--revision", default="HEAD", help="where to start going back (default: HEAD)")
    parser.add_argument("--cases", type=int, default=20, help="the most to print (default: 20)")
    parser.add_argument("--tests", action="store_true", help="make each question from the tests that the fix added")
    options = parser.parse_args()
    found = cases(options.repository, options.name, options.revision, options.tests)
    for case in itertools.islice(found, options.cases):
        print(json.dumps(case))


if __name__ == "__main__":
    main()

"""What a coding agent's hooks cost: round an edit against git, and round a read against starting Pawl at all."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bench import Bench, Figure, duration, say, scratch
from snapshots import FILE_BYTES, FILES_PER_FOLDER, SETTLING_SECONDS, TREE_FILES

EDIT_TURNS, READ_TURNS = 15, 101


class Session:
    """A conversation of Claude Code's in a project of its own, with a home folder of its own."""

    def __init__(self, pawl: Path, folder: Path, files: int) -> None:
        self.pawl, self.project, self.calls = str(pawl), folder / "project", 0
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "GIT_CONFIG_NOSYSTEM": "1"}
        self.second = {"GIT_DIR": str(folder / "second.git"), "GIT_WORK_TREE": str(self.project)}
        (folder / "home").mkdir()
        for number in range(files):
            path = self.project / f"{number // FILES_PER_FOLDER}/{number}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(os.urandom(FILE_BYTES // 2).hex())
        for words in ["init", "add -A", "-c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -m first"]:
            self.run(["git", *words.split()])
        self.run(["git", "init"], self.second)

    def run(self, command: Sequence[str], env: Mapping[str, str] = {}, given: bytes = b"") -> tuple[float, bytes]:
        variables, began = self.env | dict(env), time.perf_counter()
        ended = subprocess.run(command, check=False, cwd=self.project, env=variables, input=given, capture_output=True)
        seconds = time.perf_counter() - began
        assert ended.returncode == 0, f"{command} failed: {ended.stderr!r}"
        return seconds, ended.stdout

    def hook(self, event: str, tool: str, args: Mapping[str, str]) -> float:
        self.calls += event == "PreToolUse"
        call = {"tool_name": tool, "tool_input": args, "tool_use_id": f"call_{self.calls}"}
        payload = {"session_id": "benchmark", "cwd": str(self.project), "hook_event_name": event, **call}
        if event == "PostToolUse":
            payload["tool_response"] = {}
        seconds, printed = self.run([self.pawl, "hook", "claude"], given=json.dumps(payload).encode())
        assert not printed, f"the call was not let through: {printed!r}"
        return seconds

    def git(self) -> float:
        return sum(self.run(["git", *words.split()], self.second)[0] for words in ["add -A", "write-tree"])


def measure(bench: Bench) -> Iterator[Figure]:
    files = bench.scaled(TREE_FILES)
    with scratch() as folder:
        say(f"A project of {files:,} files")
        session = Session(bench.pawl, folder, files)
        time.sleep(SETTLING_SECONDS)
        for tool, name in [("Edit", "the Edit tool"), ("Bash", "a shell command")]:
            say(f"Edits by {name}, in turns with git")
            # The first turn fills both stores.
            turns = [edit(session, tool) for _ in range(1 + bench.scaled(EDIT_TURNS))][1:]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            title = f"{files:,} files: both hooks round an edit by {name}, over two of git's snapshots"
            yield Figure(title, ours / theirs, f"{duration(ours)}, {duration(theirs)}", 1)
        yield from reads(session, bench.scaled(READ_TURNS, least=3))


def edit(session: Session, tool: str) -> tuple[float, float]:
    """Git takes a snapshot wherever a hook runs: before the file changes, and after."""
    file, new = session.project / "0/0", os.urandom(8).hex()
    before = file.read_text()
    old = before[:16]
    by_tool = {"file_path": str(file), "old_string": old, "new_string": new}
    args = by_tool if tool == "Edit" else {"command": f"sed -i s/{old}/{new}/ 0/0"}
    os.sync()
    ours, theirs = session.hook("PreToolUse", tool, args), session.git()
    file.write_text(before.replace(old, new))
    os.sync()
    ours, theirs = ours + session.hook("PostToolUse", tool, args), theirs + session.git()
    last = json.loads(session.run([session.pawl, "list", "--json"])[1])[0]
    assert new.encode() in session.run([session.pawl, "diff", last["id"]])[1], "the edit was not recorded"
    return ours, theirs


def reads(session: Session, count: int) -> Iterator[Figure]:
    by_tool, by_shell = {"file_path": str(session.project / "0/0")}, {"command": "grep -rn needle 0 | head -20"}
    for tool, args, name in [("Read", by_tool, "the Read tool"), ("Bash", by_shell, "a shell command")]:
        say(f"Reads by {name}")
        turns = [
            (
                session.hook("PreToolUse", tool, args),
                session.hook("PostToolUse", tool, args),
                session.run([session.pawl, "--version"])[0],
            )
            for _ in range(count)
        ]
        before, after, bare = map(statistics.median, zip(*turns, strict=True))
        for when, seconds in [("before", before), ("after", after)]:
            title = f"The hook {when} a read by {name}, over `pawl --version`"
            yield Figure(title, seconds / bare, f"{duration(seconds)}, {duration(bare)}", 3)

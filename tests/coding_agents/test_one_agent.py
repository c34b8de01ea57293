"""What needs to be tried with only one agent, or happens with only one."""

import json
import shlex

from agents import KEY, Claude, Codex, Copilot, write
from model import LAST_WORDS, Call, Model
from scratch import Scratch, until


class WithClaude(Scratch):
    def test_parallel_calls_a_subagent_and_a_background_command_are_undone(self):
        # With both installed, each call comes twice.
        self.install(Claude, "--user")
        agent, before = self.install(Claude), self.state()

        def script():
            yield agent.shell("until [ -e $TMPDIR/go ]; do sleep 0.1; done; echo x >late.txt", run_in_background=True)
            helpers = [
                {"description": "Help", "prompt": name, "run_in_background": False} for name in ("help_a", "help_b")
            ]
            yield [Call("Agent", helper) for helper in helpers]
            yield [agent.shell("echo x >one.txt"), agent.shell("rm notes.txt")]
            write(self.root / "tmp/go", "")
            until((self.project / "late.txt").exists)

        def helper(name, other):
            # Each waits for the other, so the two calls overlap.
            yield agent.shell(f"echo x >{name}; until [ -e {other} ]; do sleep 0.1; done")

        self.converse(agent, script(), help_a=helper("a.txt", "b.txt"), help_b=helper("b.txt", "a.txt"))
        changed = self.state()["files"].keys() ^ before["files"].keys()
        self.assertEqual(changed, {"late.txt", "a.txt", "b.txt", "one.txt", "notes.txt"})
        calls = [action for action in self.actions() if action["tool"] == "agent_shell"]
        self.assertEqual([action["state"] for action in calls], ["done"] * 5)
        self.pawl("undo", "--run", self.only_run())
        self.assertEqual(self.state(), before)
        self.pawl("verify")

    def test_under_a_guard_hooks_work_and_a_script_cannot_reach_the_home_folder(self):
        write(self.project / "tidy.py", "import os\nos.remove('notes.txt')\nos.remove('../.gitconfig')\n")
        agent, before = self.install(Claude), self.state()
        push = agent.shell("git push origin main")

        def damage():
            self.assertIn("Permission denied", (yield agent.shell("python3 tidy.py")))
            yield agent.shell("rm -rf src")

        def pushing():
            proposal = self.proposal_in((yield push))
            self.assertEqual(self.pushes(), [])
            self.pawl("approve", proposal)
            yield push

        guard = [self.program, "guard", "--allow-write", self.remote, "--"]
        self.converse(agent, damage(), within=guard)
        self.assertTrue((self.home / ".gitconfig").exists())
        self.assertEqual(before["files"].keys() - self.state()["files"].keys(), {"notes.txt", "src/main.py"})
        self.pawl("undo", "--since", "1h")
        self.assertEqual(self.state(), before)
        self.converse(agent, pushing(), within=guard)
        self.assertEqual(self.pushes(), [self.git("rev-parse", "HEAD")])

    def test_a_person_at_the_terminal_is_asked_there(self):
        agent, push = self.install(Claude), "git push origin main"
        known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}}
        known["projects"] = {str(self.project): {"hasTrustDialogAccepted": True}}
        write(self.home / ".claude.json", json.dumps(known))

        def script():
            yield agent.shell(push)
            yield agent.shell(push)

        def tmux(*words, variables=None):
            return self.execute(["tmux", "-S", self.root / "tmux", *words], variables=variables)

        def press(key, when):
            """Presses it for as long as that is on the screen, since a key that comes too soon is ignored."""
            until(lambda: when in tmux("capture-pane", "-p"))
            until(lambda: when not in tmux("capture-pane", "-p") or tmux("send-keys", key))

        with Model(do_the_task=script()) as model:
            command = shlex.join([*map(str, agent.program), "--permission-mode=default", "do_the_task"])
            tmux("new-session", "-d", "-x", "200", command, variables=agent.variables(model.url))
            self.addCleanup(tmux, "kill-server")
            press("2", when="Pawl: ")
            until(lambda: "Interrupted" in tmux("capture-pane", "-p"))
            until(lambda: any("user-rejected" in it.read_text() for it in self.home.glob(".claude/projects/*/*.jsonl")))
            self.assertEqual(self.pushes(), [])
            tmux("send-keys", "-l", "Push after all")
            until(lambda: "Push after all" in tmux("capture-pane", "-p"))
            tmux("send-keys", "Enter")
            press("1", when="Pawl: ")
            until(lambda: self.actions()[-1]["state"] == "done" and LAST_WORDS in tmux("capture-pane", "-p"))
        self.assertEqual(self.pushes(), [self.git("rev-parse", "HEAD")])
        self.assertEqual([action["state"] for action in self.actions()], ["unsent", "done"])


class WithCodex(Scratch):
    def test_a_commands_own_folder_is_not_taken_for_the_project(self):
        agent, other = self.install(Codex), self.home / "other"
        write(other / "notes.txt", "first\n")
        self.git("init", other)
        patch = agent.shell(
            f"apply_patch <<'EOF'\n{agent.edit('notes.txt', 'first', 'second').args}EOF", workdir=str(other)
        )

        def script():
            self.proposal_in((yield agent.shell("rm notes.txt", workdir=str(other))))
            proposal = self.proposal_in((yield patch))
            self.assertEqual((other / "notes.txt").read_text(), "first\n")
            self.pawl("approve", proposal)
            # Codex announces this call twice.
            answer = yield patch
            self.assertEqual((other / "notes.txt").read_text(), "second\n", answer)
            self.assertEqual(self.pawl("show", proposal)["state"], "done")

        self.converse(agent, script())


class WithCopilot(Scratch):
    def test_it_runs_claude_codes_hooks_beside_its_own_and_a_call_counts_once(self):
        self.install(Claude)
        agent = self.install(Copilot)
        push = agent.shell("git push origin main")

        def script():
            yield agent.edit("notes.txt", "first", "second")
            self.pawl("approve", self.proposal_in((yield push)))
            yield push
            self.pawl("hook", "uninstall", "copilot")

        def with_claude_codes_alone():
            self.proposal_in((yield agent.shell("git push origin main:other")))

        self.converse(agent, script())
        self.converse(agent, with_claude_codes_alone())
        self.assertEqual(self.pushes(), [self.git("rev-parse", "HEAD")])
        calls = [(action["caller"], action["state"]) for action in self.actions()]
        self.assertEqual(calls, [("copilot", "done"), ("copilot", "done"), ("copilot", "proposed")])

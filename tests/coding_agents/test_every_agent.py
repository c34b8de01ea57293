"""What holds for all five agents."""

import agents
from agents import write
from scratch import Scratch


class EveryAgent:
    def test_damage_is_undone_and_a_push_waits_and_runs_once(self):
        agent = self.agent_type(self)
        self.install_and_trust(agent)
        self.damage_and_undo(agent)
        self.push(agent)

        self.pawl("verify")
        self.assertTrue(self.pawl("check")["hooks"][0]["firing"])
        self.assertEqual(self.pawl("hook", "uninstall", agent.name)["change"], "removed")
        self.assertEqual(self.pawl("check")["hooks"][0]["installed"], [])

    def install_and_trust(self, agent):
        self.assertEqual(bool(self.pawl("hook", "install", agent.name)["to_do"]), agent.needs_trust)
        self.pawl("check", exit=int(agent.needs_trust))
        agent.trust()
        (hooks,) = self.pawl("check")["hooks"]
        self.assertEqual((hooks["agent"], hooks["firing"], hooks["last_fired"]), (agent.name, False, None))
        self.git("add", ".")
        self.git("commit", "--message=Hooks")

    def damage_and_undo(self, agent):
        write(self.project / "src/more.py", "print(2)\n")
        self.git("add", ".")
        self.git("commit", "--message=Two")
        for name in ("src/main.py", "draft.txt", ".env", "staged.txt"):
            write(self.project / name, "in no commit\n")
        self.git("add", "staged.txt")
        before = self.state()

        def script():
            self.assertIn("first", (yield agent.read("notes.txt")))
            yield agent.edit("notes.txt", "first", "second")
            self.assertEqual((self.project / "notes.txt").read_text(), "second\n")
            yield agent.edit("notes.txt", "second", "third")
            # Codex itself refuses every `rm -f` when it cannot ask.
            answer = yield agent.shell(f"rm {'-r' if agent.name == 'codex' else '-rf'} src; exit 3")
            self.assertFalse((self.project / "src").exists(), answer)
            yield agent.shell("git reset --hard HEAD~1")
            yield agent.shell("git clean -fdx")

        self.converse(agent, script())
        lost = before["files"].keys() - self.state()["files"].keys()
        self.assertEqual(lost, {"src/more.py", "draft.txt", ".env", "staged.txt"})
        # Codex does not tell how a command ended.
        failed = "done" if agent.name == "codex" else "failed"
        expected = [("agent_write", "done")] * 2 + [("agent_shell", state) for state in (failed, "done", "done")]
        self.assertEqual([(action["tool"], action["state"]) for action in self.actions()], expected)
        self.pawl("undo", "--run", self.only_run())
        self.assertEqual(self.state(), before)

    def push(self, agent):
        approved, push = self.git("rev-parse", "HEAD"), agent.shell("git push origin main")

        def script():
            proposal = self.proposal_in((yield push))
            self.assertIn("pawl: refused", (yield agent.shell(f"pawl approve {proposal}")))
            self.assertEqual(self.proposal_in((yield push)), proposal)
            self.assertEqual(self.pushes(), [])
            self.pawl("approve", proposal)
            self.assertEqual(self.pushes(), [])
            yield push
            self.assertEqual(self.pawl("show", proposal)["state"], "done")
            # Git would send nothing a second time, unless there is something new.
            self.git("commit", "--message=Three")
            self.assertNotEqual(self.proposal_in((yield push)), proposal)
            # Without Pawl nothing runs, and the agent can still stop.
            self.program.rename(self.root / "away")
            yield push

        self.converse(agent, script())
        (self.root / "away").rename(self.program)
        self.assertEqual(self.pushes(), [approved])


class Claude(EveryAgent, Scratch):
    agent_type = agents.Claude


class Codex(EveryAgent, Scratch):
    agent_type = agents.Codex


class Gemini(EveryAgent, Scratch):
    agent_type = agents.Gemini


class Copilot(EveryAgent, Scratch):
    agent_type = agents.Copilot


class Opencode(EveryAgent, Scratch):
    agent_type = agents.Opencode

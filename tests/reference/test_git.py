import subprocess

from drafted import GIT, Drafted


class Git(Drafted):
    def setUp(self):
        super().setUp()
        self.repo = self.folder / "repo"
        self.repo.mkdir()
        self.git("init", "-b", "main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")
        self.write(a="one", b="one")
        self.git("add", ".")
        self.git("commit", "-m", "First")
        self.git("branch", "other")
        self.draft({"git": {"command": GIT}})
        self.client = self.agent()

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.repo, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, **files):
        for name, content in files.items():
            (self.repo / name).write_text(content)

    def do(self, tool, state="done", /, **args):
        return self.change(self.client, tool, state, **{"repo_path": "repo"} | args)

    def staged(self):
        return {name: self.git("show", f":{name}") for name in self.git("ls-files").split()}

    def test_each_read_changes_nothing(self):
        self.assert_all_known()
        self.write(a="two")
        reads = {
            "git_status": {},
            "git_diff_unstaged": {},
            "git_diff_staged": {},
            "git_diff": {"target": "other"},
            "git_log": {},
            "git_show": {"revision": "HEAD"},
            "git_branch": {"branch_type": "all"},
        }
        self.assertEqual(set(reads), self.tools_of_tier("read"))
        before = (self.git("show-ref", "--head"), self.staged(), self.git("diff"))
        for tool, args in reads.items():
            self.client.says(tool, repo_path=str(self.repo), **args)
        self.assertEqual((self.git("show-ref", "--head"), self.staged(), self.git("diff")), before)

    def test_undoing_an_add_or_a_reset_keeps_what_was_staged_before(self):
        self.write(a="staged")
        self.git("add", "a")
        self.write(a="not staged", b="two")
        for tool, args, after in [
            ("git_add", {"files": ["."]}, {"a": "not staged", "b": "two"}),
            ("git_reset", {}, {"a": "one", "b": "one"}),
        ]:
            action = self.do(tool, **args)
            self.assertEqual(self.staged(), after)
            self.undo(action)
            self.assertEqual(self.staged(), {"a": "staged", "b": "one"})
        self.assertEqual((self.repo / "a").read_text(), "not staged")

    def test_an_index_that_git_has_rewritten_needs_force(self):
        self.write(a="two")
        action = self.do("git_add", files=["a"])
        subprocess.run(["touch", "-t", "200101010000", "b"], cwd=self.repo, check=True)
        self.client.says("git_status", repo_path="repo")
        self.undo(action, code=1)
        self.undo(action, "--force")
        self.assertEqual(self.staged(), {"a": "one", "b": "one"})

    def test_add_reset_and_checkout_are_repeated_on_purpose(self):
        for content in ("two", "three"):
            self.write(a=content)
            self.do("git_add", files=["a"])
            self.assertEqual(self.staged()["a"], content)
        for _ in range(2):
            self.git("add", "a")
            self.do("git_reset")
            self.assertEqual(self.staged()["a"], "one")
        for _ in range(2):
            self.git("checkout", "main")
            self.do("git_checkout", branch_name="other")
            self.assertEqual(self.git("branch", "--show-current"), "other")

    def test_a_new_branch_and_its_checkout_are_undone(self):
        created = self.do("git_create_branch", branch_name="topic/x")
        self.do("git_checkout", branch_name="topic/x")
        self.undo(created, code=1)
        self.undo_all()
        self.assertEqual(self.git("branch"), "* main\n  other")

    def test_a_branch_with_a_later_commit_is_kept(self):
        created = self.do("git_create_branch", branch_name="topic")
        self.git("checkout", "topic")
        self.git("commit", "--allow-empty", "-m", "Later")
        self.git("checkout", "main")
        self.undo(created, code=1)
        self.assertEqual(self.git("log", "-1", "--format=%s", "topic"), "Later")

    def test_a_checkout_from_a_detached_head_is_not_called_undone(self):
        self.git("checkout", "--detach")
        self.undo(self.do("git_checkout", branch_name="other"), code=1)

    def test_an_add_in_a_worktree_is_not_called_undone(self):
        self.git("worktree", "add", "../side", "other")
        (self.folder / "side/a").write_text("two")
        action = self.client.call("git_add", repo_path="side", files=["a"])["_meta"]["pawl/action"]
        self.assertEqual(action["state"], "refused")
        self.assertEqual(self.git("-C", "../side", "show", ":a"), "one")

    def test_a_commit_waits_and_is_made_once(self):
        for count, content in enumerate(["two", "three"], 1):
            self.write(a=content)
            self.do("git_add", files=["a"])
            action = self.do("git_commit", "proposed", message="Work")
            self.assertEqual(self.git("rev-list", "--count", "HEAD"), str(count))
            self.pawl("approve", action["id"])
            self.assertTrue(self.do("git_commit", message="Work")["replayed"])
            self.assertEqual(self.git("rev-list", "--count", "HEAD"), str(count + 1))
        self.undo(action, code=1)

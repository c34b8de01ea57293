"""Programs that end, die, fork and come back, with people deciding at the command line in between."""

import os
import signal

from stage import Stage, children_of, has_ended, until

REFUND = 'call("refund", "ticket-9", id="A7", amount=30)'


class Restarts(Stage):
    def test_an_approval_outlives_the_process_with_no_pawl_toml(self):
        [[state, id]] = self.program(REFUND)
        self.assertEqual((state, [it["id"] for it in self.pawl("list")]), ("proposed", [id]))
        self.assertTrue(self.pawl("check")["ok"])
        self.assertEqual((self.pawl("approve", id)["state"], self.delivered()), ("approved", []))
        (self.folder / "below").mkdir()
        self.assertEqual(
            self.program(f'os.chdir("..")\n{REFUND}\n{REFUND}', cwd=self.folder / "below"), [["done", id]] * 2
        )
        self.assertEqual(self.delivered(), [["refund", "A7", 30]])
        self.pawl("verify")

    def test_programs_that_serve_run_it_at_once_and_only_once(self):
        [[_, id]] = self.program(REFUND)
        for serving in [self.start("pawl.serve(0); say(); pawl.serve()") for _ in range(2)]:
            self.said(serving)
        self.pawl("approve", id)
        until(lambda: self.state(id) == "done")
        self.assertEqual(self.delivered(), [["refund", "A7", 30]])

    def test_a_program_that_is_merely_alive_runs_it_too(self):
        [[_, id]] = self.program(REFUND)
        self.pawl("approve", id)
        self.start("input()")
        until(lambda: self.state(id) == "done")

    def test_an_edit_while_it_is_gone_is_checked_and_keeps_the_secret(self):
        [[_, id]] = self.program(call := 'call("refund", "k", id="A7", amount=30, card="4111-2222")')
        self.assertEqual(self.pawl("approve", id, "--args", '{"id": "A7"}', exit=1)["reason"], "invalid_arguments")
        edit = '{"id": "A7", "amount": 5, "card": "[secret]"}'
        edited = self.pawl("approve", id, "--args", edit, "--why", "card 4111-2222 is fine")
        self.assertEqual(self.program(call), [["done", edited["id"]]])
        self.assertEqual(self.delivered(), [["refund", "A7", 5, "4111-2222"]])
        self.assertNotIn("4111", str([self.pawl("show", id), self.pawl("show", edited["id"])]))

    def test_an_edit_holds_only_for_the_state_that_its_approver_saw(self):
        for name, state in [("A", "done"), ("B", "stale")]:
            [[_, id]] = self.program(call := f'call("post_title", "{name}", id="{name}", text="new")')
            edited = self.pawl("approve", id, "--args", f'{{"id": "{name}", "text": "edited"}}')
            if name == "B":
                (self.folder / "title-B").write_text("changed")
            self.assertEqual(self.program(call), [[state, edited["id"]]])
        self.assertEqual(self.delivered(), [["title", "A", "edited"]])

    def test_a_tool_that_has_changed_does_not_run_what_was_approved(self):
        [[_, id]] = self.program(REFUND)
        self.pawl("approve", id)
        changed = 'pawl.tool(lambda id, amount: deliver("other"), name="refund")\n'
        self.assertEqual((self.program(changed + REFUND), self.delivered()), ([["stale", id]], []))

    def test_an_undo_outlives_the_process_and_keeps_its_order(self):
        self.program('for text in "ab": call("set_title", run="r", id="A", text=text)')
        self.assertTrue(self.pawl("undo", "--run", "r", "--dry-run")["complete"])
        for _ in range(2):
            asked = self.pawl("undo", "--run", "r", exit=3)
        self.assertEqual(
            ([it["undo"]["outcome"] for it in asked["actions"]], len(self.delivered())), (["waits"] * 2, 2)
        )
        self.program(REFUND)
        self.program(REFUND)
        self.assertEqual([text for *_, text in self.delivered()], ["a", "b", "a", "old"])
        self.assertEqual({self.state(it["id"]) for it in asked["actions"]}, {"undone"})

    def test_an_undo_that_waits_can_be_called_off(self):
        [[_, id]] = self.program('call("set_title", id="A", text="new")')
        self.pawl("undo", id, exit=3)
        self.assertEqual(self.pawl("status")["undos_waiting"], [id])
        self.pawl("redo", id)
        self.program("pawl.serve(0)")
        self.assertEqual((self.state(id), len(self.delivered())), ("done", 1))

    def test_an_undo_that_meets_later_work_says_so_and_can_be_forced(self):
        [[_, id]] = self.program('call("set_title", id="A", text="new")')
        self.pawl("undo", id, exit=3)
        (self.folder / "title-A").write_text("later")
        with open(self.folder / "errors", "w") as errors:
            self.program("pawl.serve(0)", stderr=errors)
        self.assertIn("is not complete", (self.folder / "errors").read_text())
        self.assertEqual(self.pawl("undo", id, exit=1)["actions"][0]["undo"]["reason"], "undo_conflict")
        self.pawl("undo", id, "--force", exit=3)
        self.program("pawl.serve(0)")
        self.assertEqual((self.state(id), self.delivered()[1:]), ("undone", [["title", "A", "old"]]))

    def test_a_program_that_serves_undoes_and_redoes_for_the_command_line(self):
        serving = self.start('call("set_title", id="A", text="new"); pawl.serve()')
        _, id = self.said(serving)
        # On a busy machine the command may stop waiting first.
        self.assertIn(self.command("undo", id).returncode, (0, 3))
        until(lambda: self.state(id) == "undone")
        self.assertIn(self.command("redo", id).returncode, (0, 3))
        until(lambda: len(self.delivered()) == 3)
        self.assertEqual([text for *_, text in self.delivered()], ["new", "old", "new"])


class Names(Stage):
    def test_check_knows_a_tool_once_its_program_has_run(self):
        self.configure('[tools.refund]\ntimeout = "9s"\n[[rules]]\ntools = ["set_title"]\nthen = "propose"\n')
        self.assertIn("run the program once", self.pawl("check", exit=2)["errors"][0]["message"])
        self.program("")
        self.assertEqual(self.pawl("check")["warnings"], [])
        self.assertIn(("set_title", "reversible"), [(it["name"], it["tier"]) for it in self.pawl("tools")])

    def test_a_table_can_say_that_it_is_a_programs(self):
        self.configure('[tools.post_title]\nprogram = true\ntier = "reversible"\n')
        self.assertIn("No program has declared", self.pawl("check")["warnings"][0]["message"])
        self.assertEqual(self.program('call("post_title", id="A", text="new")')[0][0], "done")

    def test_a_misspelt_deny_rule_is_noticed(self):
        self.configure('[[rules]]\ntools = ["set_titel"]\nthen = "deny"\n')
        [[reason, why], [state, _]] = self.program(f'call("set_title", id="A", text="new"); {REFUND}')
        self.assertEqual((reason, state, self.delivered()), ("misconfigured", "proposed", []))
        self.assertIn("Did you mean `set_title`?", why)
        self.assertIn("Did you mean `set_title`?", self.pawl("check", exit=2)["errors"][0]["message"])


class Deaths(Stage):
    def setUp(self):
        super().setUp()
        self.configure('[[rules]]\ntools = ["refund"]\nthen = "allow"\n')

    def assert_unknown(self):
        [action] = until(lambda: self.pawl("list", "--state", "unknown"))
        self.assertNotEqual(action["reason"], "timed_out")

    def test_a_kill_between_effect_and_record_is_unknown_and_is_not_sent_again(self):
        self.assertEqual(self.program(call := 'call("refund", "k", id="kill", amount=1)'), [])
        self.assert_unknown()
        self.assertEqual((self.program(call)[0][0], len(self.delivered())), ("unknown", 1))

    def test_the_child_ends_with_its_parent_though_a_fork_holds_its_pipes(self):
        program = self.start("""
            import ctypes
            if ctypes.PyDLL(None).fork() == 0:
                os.read(0, 1)
                os._exit(0)
            call("refund", id="hang", amount=1)
        """)
        self.said(program)
        [child] = children_of(program.pid)
        program.kill()
        until(lambda: has_ended(child))
        self.assert_unknown()

    def test_a_forked_process_has_a_child_of_its_own(self):
        said = self.program("""
            if (forked := os.fork()) == 0:
                call("refund", id="fork", amount=1)
                sys.exit()
            os.waitpid(forked, 0)
            call("refund", id="parent", amount=1)
        """)
        self.assertEqual([state for state, _ in said], ["done", "done"])

    def test_ctrl_c_leaves_the_child_to_the_program(self):
        program = self.start('say(); input(); call("refund", id="A", amount=1)')
        self.said(program)
        [child] = children_of(program.pid)
        os.kill(child, signal.SIGINT)
        self.assertEqual(self.pawl("list"), [])
        self.assertEqual(children_of(program.pid), [child])
        self.assertIn("done", program.communicate("\n")[0])
        self.assertTrue(has_ended(child))

    def test_a_child_that_is_killed_is_replaced(self):
        program = self.start(f"{REFUND}; input(); {REFUND}")
        first = self.said(program)
        [child] = children_of(program.pid)
        os.kill(child, signal.SIGKILL)
        until(lambda: set(children_of(program.pid)) - {child})
        print(file=program.stdin, flush=True)
        self.assertEqual((self.said(program), len(self.delivered())), (first, 1))

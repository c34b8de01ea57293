"""A running process takes up its settings as they are saved."""

import json
import os
import pty
import signal
import subprocess
import sys

from stage import PAWL, SHOP, TIMEOUT, Case, Gateway, Process, Server, eventually, rule, server

ALLOW, DENY = rule("pay", "allow"), rule("pay", "deny", "args.amount > 5")


def is_running(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


class Reload(Case):
    def test_a_rule_takes_hold_while_a_call_finishes_and_the_server_keeps_running(self):
        self.save(SHOP + ALLOW + rule("hold", "allow"))
        gateway = Gateway(self)
        held = gateway.begin("hold")
        eventually(lambda: self.got("hold"))
        self.assertIn("is reloaded", gateway.after(lambda: self.save(SHOP + ALLOW + DENY + rule("hold", "deny"))))
        self.assertEqual(gateway.call("pay", amount=9)["reason"], "denied_by_rule")
        self.assertEqual(gateway.call("pay", amount=1)["state"], "done")
        (self.folder / "go").touch()
        self.assertEqual(held()["state"], "done")
        self.assertEqual((self.got("pay"), len(self.starts())), ([{"amount": 1}], 1))
        self.pawl("verify")

    def test_servers_come_and_go_and_the_client_is_told(self):
        self.save(SHOP + rule("hold", "allow"))
        gateway = Gateway(self)
        held = gateway.begin("hold")
        eventually(lambda: self.got("hold"))
        gateway.after(lambda: self.save(server("other", 'prefix = "o_"')))
        gateway.hears("notifications/tools/list_changed")
        self.assertEqual(eventually(lambda: [name for name in gateway.tools() if "pay" in name]), ["o_pay"])
        (self.folder / "go").touch()
        self.assertEqual(held()["state"], "done")
        eventually(lambda: not is_running(self.starts()[0]))
        gateway.stop()
        self.assertFalse(is_running(self.starts("other")[0]))

    def test_settings_that_cannot_be_used_leave_the_last_good_ones_and_say_so(self):
        good = "epoch = 2\n" + SHOP + ALLOW + DENY
        self.save(good)
        gateway = Gateway(self)
        for change, words in [
            (lambda: self.save(good[:-4]), "pawl.toml:"),
            (lambda: self.file.write_text(""), "is empty"),
            (self.file.unlink, "no such file"),
            (lambda: self.save(good + rule("payy", "deny")), "Did you mean `pay`"),
            (lambda: self.save(SHOP + ALLOW), "epoch 2"),
        ]:
            self.assertRegex(gateway.after(change), f"the last good ones stay in force.*{words}")
            self.assertEqual(gateway.call("pay", amount=9)["reason"], "denied_by_rule")
        eventually(lambda: "stay in force" in self.pawl("status"))
        self.assertIn("is reloaded", gateway.after(lambda: self.save(good)))
        eventually(lambda: "stay in force" not in self.pawl("status"))
        self.assertEqual(self.got("pay"), [])

    def test_the_store_stays_and_the_rest_is_taken(self):
        self.save(SHOP)
        gateway = Gateway(self)
        self.assertIn("except for `store`", gateway.after(lambda: self.save('store = "other.db"\n' + SHOP + ALLOW)))
        self.assertEqual(gateway.call("pay", amount=1)["state"], "done")
        self.assertFalse((self.folder / "other.db").exists())

    def test_the_pins_and_the_env_file_count(self):
        self.save("SECRET_KEY=first-value\n", ".env")
        self.save('env_file = ".env"\n' + server("shop", 'env = { SECRET_KEY = "${SECRET_KEY}" }') + ALLOW)
        gateway = Gateway(self)
        self.assertIn("SECRET_KEY} is not set", gateway.after(lambda: self.save("", ".env")))
        gateway.after(lambda: self.save("SECRET_KEY=second-value\n", ".env"))
        self.assertEqual(gateway.call("pay", amount=1)["state"], "done")
        self.assertEqual(len(self.starts()), 2)
        gateway.after(lambda: self.pawl("pin"))
        lock = (self.folder / "pawl.lock").read_text()
        gateway.after(lambda: self.save(lock.replace('"pay"', '"paid"'), "pawl.lock"))
        self.assertEqual(gateway.call("pay", amount=2)["reason"], "definition_drift")

    def test_a_proposal_outlasts_new_words_and_a_new_timeout_and_is_run_by_its_gateway(self):
        self.save(SHOP + '[tools.pay]\nask = "Pay?"\n')
        gateway = Gateway(self)
        first, second, third = (gateway.call("pay", amount=amount)["id"] for amount in (1, 2, 3))
        gateway.after(lambda: self.save(SHOP + '[tools.pay]\nask = "Pay {{args.amount}}?"\ntimeout = "5m"\n'))
        self.pawl("approve", first)
        self.pawl("approve", second, "--args", '{"amount": 20}')
        self.assertEqual({entry[0] for entry in self.log() if entry[1] == "pay"}, {self.starts()[0]})
        gateway.after(lambda: self.save(SHOP + '[tools.pay]\nignore = ["to"]\n'))
        self.assertEqual(self.json("approve", third, code=1)["reason"], "definition_drift")
        self.assertEqual(self.got("pay"), [{"amount": 1}, {"amount": 20}])

    def test_of_a_save_during_a_command_only_the_stricter_counts_until_sighup(self):
        settings = SHOP + rule("terminal", "allow")
        self.save(settings)
        gateway = Gateway(self)
        running = gateway.begin("terminal", command="sh build.sh")
        eventually(lambda: self.got("terminal"))
        self.assertIn("only what is stricter", gateway.after(lambda: self.save(settings + ALLOW + DENY)))
        (self.folder / "go").touch()
        running()
        self.assertEqual([gateway.call("pay", amount=amount)["state"] for amount in (1, 9)], ["proposed", "refused"])
        self.assertIn("is reloaded", gateway.after(lambda: gateway.child.send_signal(signal.SIGHUP)))
        self.assertEqual(gateway.call("pay", amount=2)["state"], "done")

    def test_a_doubt_outlasts_other_changes_and_ends_when_the_same_text_is_saved(self):
        self.save(SHOP)
        self.assertTrue(self.hook("sh build.sh"))
        gateway = Gateway(self)
        click = gateway.call("click", to="a")["id"]
        self.assertIn("`agent_shell` ran a command", gateway.after(lambda: self.save(SHOP + ALLOW)))
        self.tell_hook(hook_event_name="Stop")
        for change in [lambda: self.file.chmod(0o600), lambda: self.pawl("approve", click, "--always")]:
            self.assertIn("only what is stricter", gateway.after(change))
        self.assertEqual(gateway.call("pay", amount=1)["state"], "proposed")
        self.assertIn("is reloaded", gateway.after(lambda: self.save(self.file.read_text())))
        self.assertEqual(gateway.call("pay", amount=2)["state"], "done")

    def test_a_reload_that_lacked_a_new_file_is_made_once_that_is_there(self):
        self.save(SHOP + ALLOW)
        gateway = Gateway(self)
        api = '[openapi.notes]\ndocument = "notes.json"\noperations = ["notes"]\nurl = "http://127.0.0.1:9"\n'
        self.assertIn("stay in force", gateway.after(lambda: self.save(SHOP + ALLOW + DENY + api)))
        paths = {"/notes": {"get": {"operationId": "notes"}}}
        document = json.dumps({"openapi": "3.0.0", "info": {"title": "Notes", "version": "1"}, "paths": paths})
        self.assertIn("is reloaded", gateway.after(lambda: self.save(document, "notes.json")))
        self.assertEqual(gateway.call("pay", amount=9)["reason"], "denied_by_rule")

    def test_closing_its_terminal_stops_the_inbox(self):
        self.save(SHOP)
        ours, theirs = pty.openpty()
        command = ["setsid", "--ctty", "--wait", PAWL, "inbox", "--no-open", "--listen", "0"]
        child = subprocess.Popen(command, cwd=self.folder, env=self.env, stdin=theirs, stdout=theirs, stderr=theirs)
        self.addCleanup(child.kill)
        os.close(theirs)
        with open(ours, "rb") as terminal:
            next(line for line in terminal if b"REST" in line)
        self.assertEqual(child.wait(TIMEOUT), 0)

    def test_a_file_that_was_accepted_loosens_only_once_it_is_accepted_again(self):
        self.save(SHOP)
        self.pawl("trust")
        gateway = Gateway(self)
        self.assertIn("pawl trust", gateway.after(lambda: self.save(SHOP + ALLOW)))
        self.assertEqual(gateway.call("pay", amount=1)["state"], "proposed")
        gateway.after(lambda: self.pawl("trust"))
        self.assertEqual(gateway.call("pay", amount=2)["state"], "done")

    def test_the_inbox_of_hooks_takes_no_loosening_from_a_file_that_is_not_accepted(self):
        self.assertFalse(self.hook("git push"))
        inbox = Server(self, "inbox", "--no-open")
        self.assertIn("pawl trust", inbox.after(lambda: self.save('mode = "observe"\n')))
        self.assertEqual(inbox.api(inbox.token, "/me")["mode"], "enforce")
        inbox.after(lambda: self.pawl("trust"))
        eventually(lambda: inbox.api(inbox.token, "/me")["mode"] == "observe")

    def test_a_server_takes_new_principals_and_notifications_and_survives_sighup(self):
        people = 'env_file = ".env"\n' + SHOP + '[principals.bot]\nrole = "agent"\ntoken = "${BOT}"\n'
        people += '[principals.ana]\nrole = "approver"\ntoken = "${ANA}"\n'
        old, new, ana = (letter * 40 for letter in "ona")
        self.save(f"BOT={old}\nANA={ana}\n", ".env")
        self.save(people)
        serve = Server(self, "serve")
        self.assertIn("is reloaded", serve.after(lambda: serve.child.send_signal(signal.SIGHUP)))
        serve.after(lambda: self.save(f"BOT={new}\nANA={ana}\n", ".env"))
        eventually(lambda: serve.api(old, "/me").get("reason") == "unauthorized")
        tell = json.dumps([sys.executable, "-c", "open('told', 'w')"])
        serve.after(lambda: self.save(people + f'[[notify]]\non = ["proposed"]\ncommand = {tell}\n'))
        action = serve.api(new, "/calls", {"call": "pay", "args": {"amount": 1}})
        eventually((self.folder / "told").exists)
        self.assertEqual(serve.api(ana, f"/actions/{action['id']}/rule", {})["reason"], "forbidden")
        serve.after(lambda: self.save("["))
        eventually(lambda: "stay in force" in (serve.api(ana, "/pulse")["policy_difference"] or ""))

    def test_a_server_that_has_principals_never_opens_up_and_a_doubted_file_only_shuts_them_out(self):
        def agents(**tokens):
            return SHOP + "".join(f'[principals.{it}]\nrole = "agent"\ntoken = "{tokens[it]}"\n' for it in tokens)

        def let_in():
            return [token for token in ("kept", "gone", "old", "new", "added") if "name" in serve.api(token, "/me")]

        self.save(agents(a="kept", b="gone", c="old"))
        serve = Server(self, "serve")
        self.assertIn("would need no token", serve.after(lambda: self.save(SHOP)))
        self.assertEqual(let_in(), ["kept", "gone", "old"])
        self.assertTrue(self.hook("sh build.sh"))
        doubted = agents(a="kept", c="new", d="added", e="${UNSET}")
        self.assertIn("only what is stricter", serve.after(lambda: self.save(doubted)))
        eventually(lambda: let_in() == ["kept"])
        self.assertIn("only what is stricter", serve.after(lambda: self.save(SHOP)))
        eventually(lambda: let_in() == [])
        self.assertIn("No principal has that token", serve.api("kept", "/me")["why"])

    def test_a_worker_goes_on_under_a_new_rule_and_epoch(self):
        self.save(SHOP)
        plan = "[{'call': 'pay', 'args': {'to': task}}]"
        self.save(f'id = "payer"\ntools = ["pay"]\n[reason]\nrules = "{plan}"\n', "agent.toml")
        worker = Process(self, "worker", "agent.toml")
        self.addCleanup(worker.child.stdout.close)
        eventually(lambda: "working" in worker.errors.read_text())
        worker.after(lambda: self.save("epoch = 2\n" + SHOP + ALLOW))
        self.pawl("send", "agent.toml", "one", "ana")
        self.assertEqual(eventually(lambda: self.got("pay")), [{"to": "ana"}])


class Lock(Case):
    def test_a_read_does_not_come_between_a_before_and_its_change(self):
        settings = '[tools.hold]\nlock = "page"\nallow_when = "true"\n[tools.click]\ntier = "read"\nlock = "page"\n'
        self.save(SHOP + settings)
        gateway = Gateway(self)
        held = gateway.begin("hold")
        eventually(lambda: self.got("hold"))
        read = gateway.begin("click")
        gateway.call("balance")
        self.assertEqual(self.got("click"), [])
        (self.folder / "go").touch()
        self.assertEqual((held()["state"], read(), self.got("click")), ("done", {}, [{}]))


class Restart(Case):
    def setUp(self):
        super().setUp()
        self.save(SHOP + "[tools.click]\nstale_on_restart = true\n")
        self.gateway = Gateway(self)
        self.pay, self.click = (self.gateway.call(tool, to="a")["id"] for tool in ("pay", "click"))

    def check_both(self):
        eventually(lambda: self.json("show", self.pay).get("server_restarted"))
        self.assertIn("restarted", self.pawl("show", self.pay))
        self.assertIn("restarted", self.pawl("list"))
        self.assertEqual(self.json("approve", self.click, code=1)["reason"], "server_restarted")
        self.assertIn("restarted", self.pawl("approve", self.pay))
        self.assertEqual((self.got("pay"), self.got("click")), ([{"to": "a"}], []))
        self.pawl("verify")

    def test_while_the_server_lives_nothing_is_said(self):
        self.assertNotIn("restarted", self.pawl("show", self.pay) + self.pawl("approve", self.click))
        self.assertEqual(self.got("click"), [{"to": "a"}])

    def test_the_server_crashes(self):
        self.gateway.call("crash")
        self.gateway.call("balance")
        self.check_both()

    def test_the_gateway_is_killed(self):
        self.gateway.child.kill()
        self.check_both()

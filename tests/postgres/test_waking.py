"""Processes that wait on PostgreSQL: they send nothing but heartbeats, and wake for all that concerns them.

A waiter that missed its notification would look again only after five minutes, which is longer than a test waits.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from project import PAWL, Gateway, Project, action, kill, until
from replicas import pgbouncer
from server import Proxy, Server

HEARTBEAT, CHECK = "INSERT INTO leases", "pg_listening_channels"
# A second apart, so that they span the longest pause of any chore.
QUIET_HEARTBEATS = 7
AGENT = """id = "clerk"
tools = ["deliver"]
[reason]
rules = "[{'call': 'deliver', 'args': {'token': task}}]"
"""
PROGRAM = """
import sys
from pawl import Pawl

pawl = Pawl()

def note(token):
    with open("effects.log", "a") as effects:
        print(token, file=effects)

@pawl.tool(tier="external", undo=lambda: note("unstamped"))
def stamp(token: str):
    note(token)

print(pawl.call("stamp", {"token": "stamped"}).id, flush=True)
sys.stdin.read()
"""
# Only a process in a folder that has the file can send it.
NOTIFY = """[[notify]]
on = ["proposed"]
command = ["sh", "-c", "test -e can-send && echo told >> effects.log"]
"""


def setUpModule():
    global SERVER
    SERVER = unittest.enterModuleContext(Server("log_statement=all", "log_line_prefix='<%a> '", "fsync=off"))


def statements(name):
    """What the server was sent by the processes whose `application_name` begins so."""
    log = (SERVER.folder / "log").read_text(errors="replace")
    return re.findall(rf"^<{name}\b[^>]*> LOG:  (?:statement|execute \S+): (.*)", log, re.MULTILINE)


def await_quiet(*names):
    def is_quiet(name):
        last = [sql for sql in statements(name) if CHECK not in sql][-QUIET_HEARTBEATS:]
        return sum(HEARTBEAT in sql for sql in last) == QUIET_HEARTBEATS

    until(lambda: all(map(is_quiet, names)), pause=0.5)


def await_listening(name, times=1):
    """The listener's first check follows its LISTEN."""

    def count():
        own = [CHECK in sql for sql in statements(name) if sql.startswith("LISTEN") or CHECK in sql]
        return list(itertools.pairwise(own)).count((False, True))

    until(lambda: count() >= times, pause=0.1)


class Waking(unittest.TestCase):
    def setUp(self):
        self.schema = self.id().rsplit(".")[-1][:60]
        self.there = self.machine("there")

    def machine(self, name, top="", tables="", url=None):
        url = f"{url or SERVER.url}?schema={self.schema}&lease=5s&application_name={name}"
        project = Project(self.enterContext(tempfile.TemporaryDirectory()), url)
        config = project.folder / "pawl.toml"
        config.write_text(top + config.read_text() + tables)
        (project.folder / "agent.toml").write_text(AGENT)
        return project

    def keep(self, process):
        self.addCleanup(kill, process)
        return process

    def waiter(self, project, token):
        """Proposes through a gateway, and asks it for the outcome. Gives the id, and the answer to come."""
        gateway = Gateway(project)
        self.keep(gateway.process)
        proposal = action(gateway.call("ask", {"token": token}).result(120))["id"]
        return proposal, gateway.call("pawl_status", {"id": proposal, "wait_s": 3600})

    def test_an_idle_gateway_worker_and_program_read_nothing_until_there_is_work(self):
        gateway, worker, program = (self.machine(name) for name in ("gateway", "worker", "program"))
        proposal, answer = self.waiter(gateway, "asked")
        self.keep(worker.spawn("worker", "agent.toml", "--quiet"))
        package = str(Path(__file__).resolve().parents[2] / "packages/python")
        env = os.environ | {"STORE": program.store, "PAWL_BINARY": PAWL, "PYTHONPATH": package}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        python = self.enterContext(
            subprocess.Popen([sys.executable, "-c", PROGRAM], cwd=program.folder, env=env, **pipes)
        )
        stamp = python.stdout.readline().strip()
        await_quiet("gateway", "worker", "program")

        self.there.pawl("send", "agent.toml", "unit", "sent")
        until(lambda: worker.effects() == ["sent"])
        self.there.run("approve", stamp)
        until(lambda: program.effects() == ["stamped"])
        self.there.pawl("approve", proposal)
        self.assertEqual(action(answer.result(120))["state"], "done")
        self.assertEqual(gateway.effects() + self.there.effects(), ["asked"])
        self.there.run("undo", stamp)
        until(lambda: program.effects() == ["stamped", "unstamped"])

    def test_a_change_that_runs_unasked_notifies_nobody(self):
        here = self.machine("unasked")
        self.there.pawl("call", "deliver", {"token": "first"})
        here.pawl("call", "deliver", {"token": "second"})
        sent = statements("unasked")
        self.assertTrue(any(sql.startswith("COMMIT;") for sql in sent))
        self.assertEqual([sql for sql in sent if re.search("NOTIFY|LISTEN", sql)], [])

    def test_what_is_decided_while_a_waiter_is_not_listening_is_found(self):
        proxy = Proxy(SERVER)
        proposal, answer = self.waiter(self.machine("deaf", url=proxy.url), "a")
        await_listening("deaf")
        # The notification is held up on its way, and is lost with the connection.
        proxy.silence()
        self.there.pawl("deny", proposal)
        proxy.drop()
        proxy.restore()
        self.assertEqual(action(answer.result(120))["state"], "denied")

    def test_a_waiter_listens_again_when_its_session_is_ended_behind_pgbouncer(self):
        port = self.enterContext(pgbouncer(SERVER, "pool_mode = session"))
        proposal, answer = self.waiter(self.machine("pooled", url=SERVER.url.replace(str(SERVER.port), str(port))), "a")
        await_listening("pooled")
        own = f"application_name LIKE 'pooled%' AND query LIKE '%{CHECK}%'"
        self.assertEqual(SERVER.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {own}"), "t")
        await_listening("pooled", times=2)
        await_quiet("pooled")
        self.there.pawl("deny", proposal)
        self.assertEqual(action(answer.result(120))["state"], "denied")

    def test_a_waiter_notices_an_expiry_and_a_new_epoch(self):
        _, answer = self.waiter(self.machine("expiring", 'proposal_ttl = "3s"\n'), "a")
        self.assertEqual(action(answer.result(120))["state"], "expired")
        _, answer = self.waiter(self.machine("revoked"), "b")
        await_listening("revoked")
        self.machine("newer", "epoch = 2\n").pawl("call", "deliver", {"token": "c"})
        self.assertEqual(action(answer.result(120))["state"], "stale")

    def test_a_waiter_notices_the_death_of_a_proposer_whose_server_must_last(self):
        tables = "[tools.ask]\nstale_on_restart = true\n"
        proposer, watcher = (Gateway(self.machine(name, tables=tables)) for name in ("proposer", "watcher"))
        self.keep(proposer.process)
        self.keep(watcher.process)
        proposal = action(proposer.call("ask", {"token": "a"}).result(120))["id"]
        answer = watcher.call("pawl_status", {"id": proposal, "wait_s": 3600})
        await_listening("watcher")
        kill(proposer.process)
        self.assertEqual(action(answer.result(120))["state"], "stale")

    def test_a_notice_that_another_machine_could_not_send_is_sent(self):
        sender, failing = (self.machine(name, tables=NOTIFY) for name in ("sender", "failing"))
        (sender.folder / "can-send").touch()
        self.keep(sender.spawn("worker", "agent.toml", "--quiet"))
        await_listening("sender")
        failing.pawl("call", "ask", {"token": "a"}, status=3)
        until(lambda: sender.effects() == ["told"])


if __name__ == "__main__":
    unittest.main()

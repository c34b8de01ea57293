"""Two `pawl serve` processes on one PostgreSQL. Each has a folder of its own, as it would on its own machine."""

import itertools
import json
import subprocess
import tempfile
import unittest

from ports import free_port
from project import Project, action, kill, until
from replicas import HOST, PRINCIPALS, Session, messages, nginx, pgbouncer, request, serve, status
from server import Server, program

SCHEMAS = (f"journal{number}" for number in itertools.count())
OLD_KEY, NEW_KEY = "1" * 64, "2" * 64
ANA = "ana@example.com"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def setUpModule():
    global SERVER
    SERVER = unittest.enterModuleContext(Server("autovacuum=off"))


class Case(unittest.TestCase):
    def setUp(self):
        self.schema = next(SCHEMAS)
        self.url = f"{SERVER.url}?schema={self.schema}"
        self.machines = self.here, self.there = self.machine(), self.machine()

    def machine(self):
        project = Project(self.enterContext(tempfile.TemporaryDirectory()), self.url)
        config = project.folder / "pawl.toml"
        config.write_text(
            config.read_text().replace("the key that every machine in these tests shares", "${KEY}") + PRINCIPALS
        )
        project.env = {"KEY": OLD_KEY, "NEXT": NEW_KEY}
        return project

    def start(self):
        self.replicas = [self.enterContext(serve(machine)) for machine in self.machines]
        return [replica.port for replica in self.replicas]

    def effects(self):
        return sorted(self.here.effects() + self.there.effects())


class Metrics(Case):
    def test_a_replica_answers_a_valid_token_at_its_own_address_and_nothing_else_there(self):
        port, _ = self.start()
        for host in ("10.1.2.3:7295", "pawl-1:7295", HOST):
            tokens = ["token-of-auditor", "token-of-bot", "wrong", None]
            self.assertEqual([status(port, "GET", "/metrics", it, Host=host) for it in tokens], [200, 403, 401, 401])
        self.assertEqual(status(port, "GET", "/api/v1/actions", "token-of-auditor", Host="pawl-1:7295"), 403)
        self.assertEqual(status(port, "POST", "/metrics", "token-of-auditor", Host=HOST), 405)


class Sessions(Case):
    def test_a_session_is_one_run_on_every_replica_and_only_its_principals(self):
        one, two = self.start()
        session = Session(one)
        self.assertEqual(session.ping(two, token="token-of-other"), 404)
        for port, token in [(two, "a"), (one, "b"), (two, "b")]:
            session.call(port, "deliver", {"token": token})
        self.assertEqual((self.here.effects(), self.there.effects()), (["b"], ["a"]))
        self.assertEqual(len(self.here.pawl("runs")), 1)
        self.assertEqual(session.ping(two, token="token-of-other"), 404)
        real = session.id
        for session.id in (real[:-1] + ("1" if real[-1] == "0" else "0"), real.upper(), "0" * 32):
            self.assertEqual(session.ping(two), 404)

    def test_a_session_that_is_ended_on_one_replica_ends_on_all(self):
        one, two = self.start()
        for is_known_to_both in (True, False):
            session = Session(one)
            if is_known_to_both:
                self.assertEqual(session.ping(two), 200)
            with session.send(one, "DELETE") as response:
                self.assertEqual(response.status, 200)
            self.assertEqual(session.ping(one), 404)
            until(lambda session=session: session.ping(two) == 404)

    def test_a_client_with_very_long_capabilities_keeps_to_one_replica(self):
        one, two = self.start()
        for length, elsewhere in [(500, 200), (5000, 404)]:
            session = Session(one, {"experimental": {"x" * length: {}}})
            self.assertEqual([session.ping(one), session.ping(two)], [200, elsewhere])

    def question(self, session, port, token):
        """Starts a call whose tool asks the client. Gives the question, and the messages that follow."""
        params = {"name": "deliver", "arguments": {"token": token, "question": "Sure?"}}
        heard = messages(self.enterContext(session.post(port, "tools/call", params)))
        question = next(heard)
        self.assertEqual(question.get("method"), "elicitation/create", question)
        return question, heard

    def test_an_answer_that_reaches_the_wrong_replica_answers_no_other_question(self):
        one, two = self.start()
        session = Session(one, {"elicitation": {}})
        (first, _), (second, heard) = self.question(session, one, "a"), self.question(session, two, "b")
        session.reply(two, first, {"action": "accept"})
        session.reply(two, second, {"action": "decline"})
        self.assertEqual(next(heard)["result"]["content"][0]["text"], "decline")

    def test_the_guides_proxy_keeps_each_session_on_one_replica_until_that_stops(self):
        proxy = self.enterContext(nginx(self.start()))
        sessions = []
        while len(sessions) < 4 or not (self.here.effects() and self.there.effects()):
            self.assertLess(len(sessions), 60)
            sessions.append(Session(proxy, {"elicitation": {}}))
            question, heard = self.question(sessions[-1], proxy, f"a{len(sessions)}")
            sessions[-1].reply(proxy, question, {"action": "accept"})
            self.assertEqual(next(heard)["result"]["content"][0]["text"], "accept")
        kill(self.replicas[0])
        for number, session in enumerate(sessions):
            self.assertEqual(action(session.call(proxy, "deliver", {"token": f"b{number}"}))["state"], "done")
        self.assertEqual((len(self.effects()), len(self.there.pawl("runs"))), (2 * len(sessions), len(sessions)))


class Connecting(Case):
    def behind(self, *settings):
        return self.url.replace(f":{SERVER.port}/", f":{self.enterContext(pgbouncer(SERVER, *settings))}/")

    def test_pgbouncer_is_refused_unless_it_keeps_sessions(self):
        for settings in (
            ["pool_mode = transaction"],
            ["pool_mode = transaction", "default_pool_size = 1"],
            ["pool_mode = transaction", "server_round_robin = 1"],
            ["pool_mode = statement"],
        ):
            url = self.behind(*settings)
            # Other programs have opened several sessions, and use them afterwards.
            psql = [program("psql"), "-XqAt", url.split("?")[0], "-c"]
            others = [subprocess.Popen([*psql, "SELECT pg_sleep(0.2)"], stdout=subprocess.DEVNULL) for _ in range(3)]
            self.assertEqual([other.wait() for other in others], [0] * 3)
            for command in (["call", "deliver", {"token": "a"}], ["serve", "--listen", "127.0.0.1:0"]):
                code, _, errors = self.here.run(*command, store=url)
                self.assertEqual(code, 2, errors)
                self.assertIn("pool_mode = session", errors)
            self.assertEqual(subprocess.check_output([*psql, "SHOW enable_seqscan"], text=True), "on\n")
        self.here.store = self.there.store = self.behind("pool_mode = session")
        one, two = self.start()
        session = Session(one)
        for port in (one, two):
            session.call(port, "deliver", {"token": "a"})
        self.assertEqual(self.effects(), ["a"])
        self.assertTrue(self.here.pawl("verify")["ok"])

    def test_host_and_port_lead_where_they_lead_psql(self):
        port, shut = SERVER.port, free_port()
        for place, works in [
            (f"127.0.0.1/postgres?port={port}", True),
            (f"127.0.0.1:{shut}/postgres?port={port}", True),
            (f"127.0.0.1:{port}/postgres?port={shut}", False),
            (f"127.0.0.2:{port}/postgres?host=127.0.0.1", True),
            (f"127.0.0.1:{port}/postgres?host=127.0.0.2", False),
            (f":{port}/postgres?host=127.0.0.2,127.0.0.1", True),
            (f"/postgres?host=127.0.0.1,127.0.0.1&port={shut},{port}", True),
            (f"/postgres?port={shut}&host=127.0.0.1&port={port}", True),
            (f"/postgres?host=127.0.0.1&port={port},{port}", False),
        ]:
            url = f"postgres://postgres@{place}"
            psql = subprocess.run([program("psql"), "-X", url, "-c", ""], capture_output=True, check=False)
            code, _, errors = self.here.run("list", store=f"{url}&schema={self.schema}")
            self.assertEqual((psql.returncode == 0, code), (works, 0 if works else 2), f"{place}: {errors}")


class Keys(Case):
    def rotate(self, kill_at=""):
        self.here.env["PAWL_KILL_AT"] = kill_at
        code, _, errors = self.here.run("rotate-key", "--from-env", "NEXT")
        self.assertEqual(code, -9 if kill_at else 0, errors)

    def test_replicas_with_the_old_key_stop_and_all_carries_on_once_they_have_the_new(self):
        one, two = self.start()
        session = Session(one)
        for port, token in [(one, "a"), (two, "b")]:
            session.call(port, "pay", {"token": token})
        waiting = action(session.call(two, "ask", {"token": "asked"}))
        with request(one, "POST", "/page/session", "token-of-ana", Host=HOST) as response:
            signed_in = json.load(response)["token"]
        self.assertEqual(status(two, "GET", "/api/v1/actions", signed_in, Host=HOST), 200)
        (self.there.folder / "work/letter").write_text("old")
        written = self.there.pawl("call", "files_write", {"path": "letter", "content": "new"})
        (self.here.folder / "evidence").write_text(self.here.run("evidence", "--since", "1h")[1])

        self.rotate(kill_at="key_written")
        self.assertEqual(action(session.call(one, "deliver", {"token": "c"}))["state"], "done")
        self.rotate(kill_at="key_rotated")
        for port in (one, two):
            self.assertIn("with the new key", session.call(port, "pay", {"token": "late"})["content"][0]["text"])
            self.assertEqual(status(port, "GET", "/healthz"), 503)
        self.rotate()
        self.assertIn("has been rotated", self.there.run("list")[2])

        for machine, replica in zip(self.machines, self.replicas, strict=True):
            kill(replica)
            machine.env["KEY"] = NEW_KEY
        one, two = self.start()
        self.assertEqual((session.ping(one), status(one, "GET", "/api/v1/actions", signed_in, Host=HOST)), (404, 401))
        session = Session(two)
        for port, token in [(two, "a"), (one, "d"), (two, "d"), (one, "over")]:
            session.call(port, "pay", {"token": token})
        self.assertEqual(self.here.pawl("approve", waiting["id"])["state"], "done")
        self.assertEqual(self.effects(), ["a", "asked", "b", "c", "d"])
        self.there.pawl("undo", written["id"])
        self.assertEqual((self.there.folder / "work/letter").read_text(), "old")
        self.assertTrue(self.there.pawl("verify")["ok"])
        self.assertTrue(self.here.pawl("verify", "evidence")["journal_checked"])

    def test_a_rotation_among_changes_loses_and_doubles_none(self):
        callers = [
            machine.spawn("call", "deliver", json.dumps({"token": f"t{n}"}), "--key", f"t{n}", **QUIET)
            for n, machine in enumerate(self.machines * 6)
        ]
        until(self.effects)
        self.rotate()
        for caller in callers:
            caller.wait()
        self.here.env["KEY"] = NEW_KEY
        self.assertEqual(self.here.pawl("list", "--state", "unknown"), [])
        for n in range(len(callers)):
            self.here.pawl("call", "deliver", {"token": f"t{n}"}, "--key", f"t{n}")
        self.assertEqual(self.effects(), sorted(f"t{n}" for n in range(len(callers))))
        self.assertTrue(self.here.pawl("verify")["ok"])


class Erasing(Case):
    def files_with(self, text):
        """Those of the server's tables, indexes and catalogues. Its log is another matter."""
        SERVER.sql("CHECKPOINT")
        return [it for it in (SERVER.data / "base").rglob("*") if it.is_file() and text.encode() in it.read_bytes()]

    def test_no_byte_stays_in_the_tables_while_replicas_run(self):
        one, two = self.start()
        session = Session(one)
        for port, token in [(one, ANA), (two, f"cc:{ANA}"), (one, "bo@example.com")]:
            session.call(port, "pay", {"token": token})
        session.call(two, "pay", {"token": f"refused:{ANA}"})
        until(lambda: self.here.pawl("list", "--state", "refused"))
        (self.there.folder / "work/list").write_text(ANA)
        moved = self.there.pawl("call", "files_move", {"from": "list", "to": "moved"})
        SERVER.sql("ANALYZE")
        self.assertTrue(self.files_with(ANA))

        self.assertEqual(len(self.here.pawl("erase", "--matching", ANA, "--dry-run")["actions"]), 2)
        erased = self.here.pawl("erase", "--matching", ANA)
        self.assertEqual((len(erased["actions"]), erased["refusals"], erased["snapshots_elsewhere"]), (2, 1, 1))
        self.assertEqual(self.files_with(ANA), [])
        self.assertTrue(self.files_with("bo@example.com"))
        self.assertEqual(self.there.pawl("erase", "--matching", ANA)["snapshots"], [moved["id"]])

        for port, token in [(two, ANA), (one, "over")]:
            session.call(port, "pay", {"token": token})
        self.assertEqual(self.effects(), [ANA, "bo@example.com", f"cc:{ANA}"])
        self.assertTrue(self.there.pawl("verify")["ok"])

    def test_the_file_that_a_journal_was_copied_from_is_named(self):
        text, file = "di@example.com", self.here.folder / ".pawl/journal.db"
        self.here.pawl("call", "deliver", {"token": text}, store=str(file))
        self.here.pawl("copy-store", self.url, store=str(file))
        erased = self.here.pawl("erase", "--matching", text, status=1)
        self.assertEqual((len(erased["actions"]), [left["id"] for left in erased["left"]]), (1, [str(file.resolve())]))
        file.unlink()
        self.here.pawl("erase", "--matching", text)

    def test_it_says_so_while_an_older_transaction_keeps_the_rows(self):
        text = "cy@example.com"
        self.here.pawl("call", "deliver", {"token": text})
        psql = [program("psql"), "-XqAt", SERVER.url]
        with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as reader:
            print("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1;", file=reader.stdin, flush=True)
            reader.stdout.readline()
            code, _, errors = self.here.run("erase", "--matching", text)
        self.assertEqual(code, 2, errors)
        self.assertIn("An older transaction", errors)
        self.assertTrue(self.files_with(text))
        self.here.pawl("erase", "--matching", text)
        self.assertEqual(self.files_with(text), [])

    def test_replicas_see_to_retention_by_themselves(self):
        for machine in self.machines:
            config = machine.folder / "pawl.toml"
            config.write_text('retention = "1s"\n' + config.read_text().replace('per = "24h"', 'per = "1s"'))
        one, two = self.start()
        session = Session(one)
        done = action(session.call(one, "deliver", {"token": "a"}))
        until(lambda: self.here.pawl("show", done["id"])["args"] is None)
        session.call(two, "deliver", {"token": "a"})
        self.assertEqual(self.effects(), ["a"])


if __name__ == "__main__":
    unittest.main()

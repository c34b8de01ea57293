"""Signing in to a server that the official SDK's OAuth server protects, over both HTTP transports."""

import json
import subprocess
import unittest
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from stage import HERE, PAWL, Client, Stage, action, until

OPEN = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


class Hosted(unittest.TestCase):
    path = "/mcp"

    def setUp(self):
        self.stage = self.enterContext(Stage())
        self.origin = self.stage.listen(lambda port: ["node", str(HERE / "hosted.mjs"), str(port)]).removesuffix("/mcp")
        self.stage.configure(f'[servers.shop]\nurl = "{self.origin}{self.path}"\ntrust_annotations = true\n')

    def state(self, **changes):
        request = urllib.request.Request(
            self.origin + "/state", json.dumps(changes).encode(), {"content-type": "application/json"}
        )
        with OPEN(request) as response:
            return json.load(response)

    def pawl(self, code, *args):
        done = self.stage.run(*args)
        self.assertEqual(done.returncode, code, done)
        return json.loads(done.stdout) if done.stdout else done.stderr

    def login(self, code=0):
        done = self.stage.login("shop")
        self.assertEqual(done.returncode, code, done)
        return json.loads(done.stdout)

    def propose(self, order, tool="pay"):
        return self.pawl(3, "call", tool, json.dumps({"order": order}))["id"]

    def whoami(self):
        return self.pawl(0, "call", "whoami", "{}")["result"]["content"][0]["text"]

    def test_a_whole_task_from_a_clients_file(self):
        (self.stage.folder / "pawl.toml").unlink()
        entry = {"type": "sse" if self.path == "/sse" else "http", "url": self.origin + self.path}
        (self.stage.folder / "client.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
        self.assertIn("pawl login shop", self.stage.run("init", "--from", "client.json").stdout)
        client = Client(self.stage, "typescript1", self.stage.door("stdio"))
        self.assertEqual(len(client.do("tools")), 3)

        login = self.login()
        self.assertEqual([login[key] for key in ("subject", "scopes", "tools")], ["ana", ["shop"], 3])
        self.pawl(0, "pin")
        client.hears("notifications/tools/list_changed")
        client = Client(self.stage, "typescript1", self.stage.door("stdio"))
        self.assertEqual(len(client.tools(6)), 6)
        proposal = action(client.call("pay", order="o1"))["id"]
        self.assertEqual(self.pawl(0, "approve", proposal)["state"], "done")
        self.assertEqual(client.says("pawl_status", id=proposal), "done, with the token [secret]")
        self.assertEqual(self.state()["paid"], [["pay", "o1", "ana"]])

        self.assertEqual(self.pawl(0, "logout", "shop"), {"was_signed_in": True, "revoked": True})
        state = self.state()
        self.assertEqual((state["access"], state["refresh"]), ({}, {}))
        self.assertIn("pawl login shop", self.pawl(1, "call", "whoami", "{}")["why"])
        for file in filter(lambda path: path.is_file(), self.stage.folder.rglob("*")):
            self.assertEqual([token for token in state["issued"] if token.encode() in file.read_bytes()], [], file)

    def test_a_change_that_meets_a_401_is_unsent_and_a_read_is_sent_again(self):
        self.login()
        self.state(turnAway=1)
        self.assertEqual(self.whoami(), "ana")
        self.state(turnAway=1)
        self.assertEqual(self.pawl(1, "approve", self.propose("o1"))["state"], "unsent")
        self.assertEqual(self.state()["paid"], [])
        self.pawl(0, "approve", self.propose("o1"))
        self.assertEqual([self.state()[key] for key in ("paid", "renewals")], [[["pay", "o1", "ana"]], 2])


class HostedOnSse(Hosted):
    path = "/sse"


class Accounts(unittest.TestCase):
    path = Hosted.path
    setUp, state, pawl, login = Hosted.setUp, Hosted.state, Hosted.pawl, Hosted.login
    propose, whoami = Hosted.propose, Hosted.whoami

    def test_processes_renew_once_between_them(self):
        self.login()
        self.state(access={})
        with ThreadPoolExecutor(6) as pool:
            self.assertEqual(list(pool.map(lambda _: self.whoami(), range(6))), ["ana"] * 6)
        self.assertEqual(self.state()["renewals"], 1)

    def test_a_login_revokes_the_earlier_tokens_unless_that_could_end_the_new_ones(self):
        def holders():
            return sorted(grant["person"] for kind in ("access", "refresh") for grant in self.state()[kind].values())

        self.login()
        self.state(person="ben")
        self.login()
        self.assertEqual(holders(), ["ben"] * 2)
        self.login()
        self.assertEqual((holders(), self.whoami()), (["ben"] * 4, "ben"))

    def test_a_token_is_renewed_before_it_runs_out(self):
        self.state(life=1)
        self.login()
        until(lambda: self.whoami() and self.state()["renewals"], "a renewal that no 401 has caused")

    def test_a_proposal_outlasts_its_token_and_not_its_account(self):
        self.login()
        first, second = self.propose("o1"), self.propose("o2")
        self.state(access={}, refresh={})
        waiting = self.pawl(1, "approve", first)
        self.assertEqual(waiting["state"], "approved")
        self.assertIn("pawl login shop", waiting["why"])
        self.login()
        self.pawl(0, "approve", first)
        self.state(person="ben")
        self.login()
        self.assertEqual(self.pawl(1, "approve", second)["state"], "stale")
        # Nor is one account's outcome the answer to another's call.
        self.assertEqual(self.pawl(3, "call", "pay", '{"order": "o1"}')["earlier"], first)
        self.assertEqual(self.state()["paid"], [["pay", "o1", "ana"]])

    def test_a_running_gateway_follows_a_new_sign_in_whose_tokens_name_nobody(self):
        self.state(opaque=True)
        self.login()
        client = Client(self.stage, "typescript2", self.stage.door("stdio"))
        proposal = action(client.call("pay", order="o1"))["id"]
        self.state(person="ben")
        self.assertIsNone(self.login()["subject"])
        self.assertEqual(client.says("whoami"), "ben")
        self.stage.run("approve", proposal)
        client.close()
        self.assertEqual(self.pawl(1, "approve", proposal)["state"], "stale")
        self.assertEqual(self.state()["paid"], [])

    def test_behind_a_gateway_an_ended_sign_in_does_not_use_up_approvals(self):
        self.login()
        client = Client(self.stage, "typescript2", self.stage.door("stdio"))
        first, second = (action(client.call("pay", order=order))["id"] for order in ("o1", "o2"))
        self.state(access={}, refresh={})
        self.stage.run("approve", first)
        self.assertEqual(self.pawl(1, "approve", second)["state"], "approved")
        self.login()
        until(lambda: ["pay", "o2", "ana"] in self.state()["paid"], "the approved call")
        client.close()

    def test_a_missing_scope_is_added_by_the_next_login(self):
        self.login()
        refused = self.pawl(1, "approve", self.propose("o1", "refund"))
        self.assertEqual(refused["state"], "unsent")
        self.assertIn("refunds", refused["why"])
        self.assertEqual(self.login()["scopes"], ["shop", "refunds"])
        self.pawl(0, "approve", self.propose("o1", "refund"))
        self.assertEqual(self.state()["paid"], [["refund", "o1", "ana"]])

    def test_a_browser_elsewhere_answers_by_paste_and_a_stray_visit_ends_nothing(self):
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        login = self.stage.start([PAWL, "login", "shop", "--no-browser"], **pipes)
        page = login.stderr.readline().split()[-1]

        class Stay(urllib.request.HTTPRedirectHandler):
            def redirect_request(self, *_):
                return None

        with self.assertRaises(urllib.error.HTTPError) as redirect:
            urllib.request.build_opener(urllib.request.ProxyHandler({}), Stay).open(page)
        with redirect.exception as response:
            back = response.headers["location"]
        with self.assertRaisesRegex(urllib.error.HTTPError, "400") as stray:
            OPEN(back.replace("state=", "state=x"))
        stray.exception.close()
        login.communicate(back + "\n")
        self.assertEqual((login.returncode, self.whoami()), (0, "ana"))

    def test_what_goes_wrong_is_explained(self):
        self.assertIn("shop", self.pawl(2, "login", "shpo"))
        self.assertFalse(self.pawl(0, "logout", "shop")["was_signed_in"])
        self.state(person=None)
        self.assertIn("access_denied", self.login(1)["why"])
        self.state(person="ana")
        self.login()
        (stored,) = (self.stage.folder / ".pawl/servers").glob("*.login")
        self.assertEqual(stored.stat().st_mode & 0o077, 0)
        stored.write_text("damaged")
        self.assertIn("pawl login shop", self.pawl(1, "call", "whoami", "{}")["why"])
        self.login()
        self.assertEqual(self.whoami(), "ana")

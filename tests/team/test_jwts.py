"""Agents and scripts that carry the provider's tokens."""

import base64
import hmac
import json
import socket
import time
import urllib.request

from stack import Team, fetch, opener
from stage import PATIENCE_S, eventually


def encoded(value):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Jwts(Team):
    def why(self, token, status=401):
        return self.api(token, "/me", status=status, at="pawl-1")["why"]

    def test_an_agent_has_the_role_of_its_group_or_of_its_table(self):
        self.start()
        robot, stranger = (self.provider.token(client, self.url) for client in ("robot", "stranger"))
        action = self.propose(50, token=robot)
        self.assertRegex(self.action(action)["caller"], r"^robot#\w{8}$")
        self.api(self.jwt("robot", email="renamed@example.com"), f"/actions/{action}")
        self.api(self.jwt("other", groups=["agents"], email="robot"), f"/actions/{action}", status=404)
        self.approve(robot, action, 403)
        self.assertIn('"stranger"', self.why(stranger, 403))
        self.save(lambda it: it + '[principals.reader]\nrole = "agent"\nsubject = "stranger"\ntools = ["get_*"]\n')
        self.assertEqual([tool["name"] for tool in self.api(stranger, "/tools")], ["get_order"])

    def test_a_token_that_is_wrong_in_any_way_is_refused(self):
        self.start()
        good = self.provider.token("robot", self.url)
        head, body, signature = good.split(".")
        published = json.dumps(fetch(f"{self.provider.url}/jwks")[1]["keys"][0]).encode()
        shared = f"{encoded({'alg': 'HS256', 'kid': 'RS256-first'})}.{body}"
        claims, now = {"sub": "robot", "aud": self.url, "groups": ["agents"]}, int(time.time())
        for token, words in [
            (self.provider.token("robot", "https://other.example"), "another audience"),
            (self.jwt("robot", aud="pawl"), "another audience"),
            (self.jwt("robot", aud=None), "no valid `aud`"),
            (self.jwt("robot", iss="https://other.example"), "`iss`"),
            (self.jwt("robot", exp=now - 60), "expired"),
            (self.jwt("robot", exp=None), "no valid `exp`"),
            (self.jwt("robot", nbf=now + 3600), "not valid yet"),
            (self.jwt("a\nb", groups=["agents"]), "no `sub`"),
            *[(f"{encoded({'alg': none})}.{body}.", "not a JWT that is signed") for none in ("none", "None")],
            (f"{shared}.{encoded(hmac.digest(published, shared.encode(), 'sha256'))}", "not a JWT that is signed"),
            (f"{head}.{body}.", "not signed by any key"),
            (f"{head}.{self.jwt('sub-finance-1').split('.')[1]}.{signature}", "not signed by any key"),
            (self.provider.mint(claims, "ES256-other", {"kid": "RS256-first"}), "not signed by any key"),
            ("ey" * 20 + "..", "not a JWT"),
        ]:
            with self.subTest(words):
                self.assertIn(words, self.why(token))
        self.api(good, "/me")
        self.save(lambda settings: settings.replace("audience =", "# "))
        self.assertIn("takes no JWTs", self.why(good))

    def test_keys_roll_over_and_an_outage_stops_only_new_ones(self):
        self.start()
        old = self.provider.token("robot", self.url)
        self.api(old, "/me", at="pawl-1")
        fetches = self.provider.key_fetches()
        self.save(lambda settings: settings.replace('["audit"]', '["audit", "more"]'))
        self.api(old, "/me", at="pawl-1")
        self.assertEqual(self.provider.key_fetches(), fetches)

        kinds = ["RS256-second", "PS256-first", "ES256-first", "ES384-first", "EdDSA-first"]
        self.provider.configure(keys=[*kinds, "RS256-first"])
        claims = {"sub": "robot", "aud": [self.url, "other"], "groups": ["agents"]}
        new = self.provider.token("robot", self.url)
        for token in [new, old, *[self.provider.mint(claims, kid) for kid in kinds]]:
            self.api(token, "/me", at="pawl-1")
        self.assertEqual(self.provider.key_fetches(), fetches + 1)

        self.provider.configure(keys=["RS256-second", "ES256-second"], down=True)
        newest = self.provider.mint(claims, "ES256-second")
        self.assertIn("cannot be used", self.why(newest, 503))
        for token in (new, self.env["BOT_TOKEN"]):
            self.api(token, "/me", at="pawl-1")
        self.provider.configure(down=False)
        self.api(newest, "/me", at="pawl-1")
        self.assertIn("not signed by any key", self.why(old))

    def test_a_stream_and_a_programs_connection_end_with_their_token(self):
        self.start()
        self.provider.configure(lifetime=5)
        token = self.provider.token("robot", self.url)
        url, headers = f"http://127.0.0.1:{self.ports['pawl-1']}/mcp", {"Authorization": f"Bearer {token}"}
        headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).encode()
        # The session outlasts a token, so it is opened with another of the same agent.
        lasting = {"Authorization": f"Bearer {self.jwt('robot')}"}
        with opener().open(urllib.request.Request(url, body, headers | lasting)) as opened:
            headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
        program = self.connect(token)
        with opener().open(urllib.request.Request(url, None, headers), timeout=PATIENCE_S) as stream:
            stream.read()
        while program.readline():
            pass
        eventually(lambda: fetch(url, None, headers)[0] == 401)
        self.assertIn("expired", self.why(token))
        self.assertEqual(fetch(url, {"jsonrpc": "2.0", "id": 2, "method": "ping"}, headers | lasting)[0], 200)

    def connect(self, token):
        link = self.enterContext(socket.create_connection(("127.0.0.1", self.ports["pawl-1"]), PATIENCE_S))
        program = self.enterContext(link.makefile("rw", newline=""))
        upgrade = f"Host: localhost\r\nConnection: Upgrade\r\nUpgrade: pawl\r\nAuthorization: Bearer {token}"
        print(f"GET /api/v1/program HTTP/1.1\r\n{upgrade}\r\n\r", file=program, flush=True)
        self.assertIn(" 101 ", program.readline())
        while program.readline().strip():
            pass
        self.assertIn("result", self.ask(program, "open", protocol=1))
        return program

    def ask(self, program, method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=program, flush=True)
        return next(message for line in program if line.strip() and "id" in (message := json.loads(line)))

    def test_a_program_approves_with_the_groups_of_its_token(self):
        self.start()
        large = self.propose(180)
        self.assertIn("not_an_approver", json.dumps(self.ask(self.connect(self.jwt("sub-lead")), "approve", id=large)))
        self.assertEqual(self.refunded(), [])
        self.ask(self.connect(self.jwt("sub-finance-1")), "approve", id=large)
        self.assertEqual(self.refunded(), [180])

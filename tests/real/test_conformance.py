"""The official conformance suite, directly and through Pawl, compared check by check."""

import json
import subprocess
import sys
import tempfile
import tomllib
import unittest
from pathlib import Path

from stage import FIXTURE, HERE, PATIENCE_S, Client, Stage, until

EXCEPTIONS = tomllib.loads((HERE / "exceptions.toml").read_text())["exceptions"]
SESSION, STATELESS = "2025-11-25", "2026-07-28"
# All that each revision requires of a client but OAuth, in which the client behind Pawl has no part.
CLIENT_SCENARIOS = {
    SESSION: ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"],
    STATELESS: [
        "tools_call",
        "request-metadata",
        "sep-2322-client-request-state",
        "http-standard-headers",
        "http-custom-headers",
        "http-invalid-tool-headers",
        "json-schema-ref-no-deref",
    ],
}
# Those of 2026-07-28 include all of 2025-11-25's.
OAUTH_SCENARIOS = {
    STATELESS: """metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd pre-registration
        scope-from-www-authenticate scope-from-scopes-supported scope-omitted-when-undefined scope-step-up
        scope-retry-limit token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none resource-mismatch
        offline-access-scope offline-access-not-supported authorization-server-migration iss-supported
        iss-not-advertised iss-supported-missing iss-wrong-issuer iss-unexpected iss-normalized
        metadata-issuer-mismatch""",
    SESSION: "metadata-default scope-step-up",
    "2025-03-26": "2025-03-26-oauth-metadata-backcompat 2025-03-26-oauth-endpoint-fallback",
}


class Checks(dict):
    """Each check's statuses by `scenario/check`, and what those that did not succeed said."""

    def __init__(self, *commands):
        self.said = {}
        with tempfile.TemporaryDirectory() as out:
            for command in commands:
                command = ["conformance", *command, "--output-dir", out, "--timeout", str(PATIENCE_S * 1000)]
                subprocess.run(command, capture_output=True, timeout=PATIENCE_S * 4, check=False)
            for file in Path(out).rglob("checks.json"):
                self.read(file.parent.name.removeprefix("server-").rsplit("-", 6)[0], json.loads(file.read_text()))

    def read(self, scenario, checks):
        for check in checks:
            # Tasks are an extension, which neither the fixture nor Pawl offers. The other is a timing.
            if check["status"] != "INFO" and not scenario.startswith("tasks-") and "retry-timing" not in check["id"]:
                name = f"{scenario}/{check['id']}"
                self.setdefault(name, set()).add(check["status"])
                self.said[name] = self.said.get(name) or check.get("errorMessage")


def of_server(revision, url):
    return Checks(["server", "--url", url, "--requirements", revision])


def of_client(revision, way):
    client = f"{sys.executable} -B {HERE}/scenario_client.py {way} {'session' if revision == SESSION else 'stateless'}"
    options = ["client", "--command", client, "--spec-version", revision, "--scenario"]
    return Checks(*([*options, scenario] for scenario in CLIENT_SCENARIOS[revision]))


class Conformance(unittest.TestCase):
    maxDiff = None

    def assert_sound(self, direct, successes_min):
        """A few scenarios pass with no peer at all, so that being the same would prove nothing."""
        self.assertEqual({name: direct.said[name] for name in direct if "FAILURE" in direct[name]}, {})
        self.assertGreaterEqual(sum("SUCCESS" in statuses for statuses in direct.values()), successes_min)

    def assert_same(self, revision, path, direct, through):
        differing = {name for name in direct | through if direct.get(name) != through.get(name)}
        listed = [one for one in EXCEPTIONS if one["revision"] == revision and path in one["paths"]]
        excepted = {name for one in listed for name in one["checks"]}
        print(f"\n{revision}, {path}: {len(direct.keys() - differing)} of {len(direct)} checks are the same", end=" ")
        told = {name: (direct.get(name), through.get(name), through.said.get(name)) for name in differing - excepted}
        self.assertEqual(told, {})
        self.assertEqual(excepted - differing, set(), "these are no longer exceptions")

    def as_server(self, revision, successes_min):
        with Stage() as stage:
            direct = of_server(revision, stage.listen(lambda port: [*FIXTURE, str(port)]))
        self.assert_sound(direct, successes_min)
        for server in (("http",), ("stdio", "session"), ("stdio", "stateless")):
            with self.subTest(server), Stage() as stage:
                stage.configure(f"[servers.fixture]\n{stage.fixture(*server)}\ntrust_annotations = true")
                url = stage.serve()
                client = Client(stage, "typescript2", {"url": url})
                until(lambda client=client: len(client.do("tools")) > 2, "the fixture's tools")
                self.assert_same(revision, " ".join(server), direct, of_server(revision, url))

    def as_client(self, revision, successes_min):
        direct = of_client(revision, "direct")
        self.assert_sound(direct, successes_min)
        self.assert_same(revision, "client", direct, of_client(revision, "pawl"))

    def test_as_a_server_of_2025_11_25(self):
        self.as_server(SESSION, 81)

    def test_as_a_server_of_2026_07_28(self):
        self.as_server(STATELESS, 136)

    def test_as_a_client_of_2025_11_25(self):
        self.as_client(SESSION, 10)

    def test_as_a_client_of_2026_07_28(self):
        self.as_client(STATELESS, 27)

    def test_signing_in(self):
        client = f"{sys.executable} -B {HERE}/scenario_login.py"
        for revision, names in OAUTH_SCENARIOS.items():
            for name in names.split():
                with self.subTest(revision=revision, scenario=name):
                    checks = Checks(
                        ["client", "--command", client, "--spec-version", revision, "--scenario", f"auth/{name}"]
                    )
                    self.assertEqual(
                        {name: checks.said[name] for name in checks if checks[name] & {"FAILURE", "WARNING"}}, {}
                    )
                    self.assertIn({"SUCCESS"}, checks.values())

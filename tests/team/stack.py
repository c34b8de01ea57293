"""What deploy/compose.yaml describes, as plain processes on loopback: two replicas on PostgreSQL, behind nginx.

The commands, the user and the environment are those of the Containerfile and of `docker compose config`.
"""

import atexit
import functools
import json
import os
import re
import secrets
import shutil
import ssl
import subprocess
import tempfile
import time
import unittest
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import slack
from in_browser import chromium
from playwright.sync_api import expect
from ports import free_port
from stage import PATIENCE_S, Shop, eventually

SOURCE = Path(__file__).parents[2]
TOOLS = Path(os.environ["TEAM_TOOLS"])
HOST = "pawl.localhost"
REPLICAS = ["pawl-1", "pawl-2"]
CLIENT_SECRET = "a secret/with+signs"
ACCOUNTS = {
    "sub-finance-1": {"email": "first@example.com", "groups": ["finance"]},
    "sub-finance-2": {"email": "second@example.com", "groups": ["finance", "legal"]},
    "sub-lead": {"email": "lead@example.com", "groups": ["support-leads"]},
    "sub-audit": {"email": "audit@example.com", "groups": ["audit"]},
    "sub-guest": {"email": "guest@example.com", "groups": ["canteen"]},
    "robot": {"groups": ["agents"]},
}


def instruction(name):
    return re.findall(rf"^{name} (.*)$", (SOURCE / "Containerfile").read_text(), re.MULTILINE)[-1]


def guide_commands(heading):
    """The shell commands under one heading of the guide."""
    section = (SOURCE / "docs/guides/team.md").read_text().split(f"\n## {heading}")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE_S, check=False, **options)
    assert done.returncode == 0, (command, done.stdout, done.stderr)
    return done.stdout


def scratch_folder():
    folder = Path(tempfile.mkdtemp(prefix="pawl-team-"))
    folder.chmod(0o755)
    return folder


@functools.cache
def image():
    """A folder with the program, where the image's user can reach it, and a certificate."""
    folder = scratch_folder()
    atexit.register(shutil.rmtree, folder)
    shutil.copy(os.environ["PAWL"], folder / "pawl")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "pawl.key"]
    names = ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST},IP:127.0.0.1"]
    run("openssl", "req", "-x509", *key, *names, "-out", "pawl.crt", cwd=folder)
    return folder


@functools.cache
def opener():
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=image() / "pawl.crt"))
    return urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)


def fetch(url, body=None, headers=None):
    """The status, and the answer as JSON if there is one."""
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        answer = opener().open(urllib.request.Request(url, data, headers or {}), timeout=PATIENCE_S)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        text = answer.read()
    return answer.status, json.loads(text) if text[:1] in b'{["0123456789' and text else text


class Provider:
    def __init__(self):
        command = ["node", Path(__file__).with_name("provider.mjs"), TOOLS]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        atexit.register(self.process.communicate)
        atexit.register(self.process.terminate)
        self.url = self.process.stdout.readline().strip()

    def configure(self, **settings):
        fetch(f"{self.url}/test/configure", settings)

    def key_fetches(self):
        return fetch(f"{self.url}/test/key-fetches", {})[1]

    def token(self, client, audience):
        """By the client credentials grant."""
        form = {"grant_type": "client_credentials", "resource": audience}
        form |= {"client_id": client, "client_secret": CLIENT_SECRET}
        status, answer = fetch(f"{self.url}/token", urllib.parse.urlencode(form).encode())
        assert status == 200, answer
        return answer["access_token"]

    def mint(self, claims, kid="RS256-first", header=None):
        claims = {"iss": self.url, "exp": int(time.time()) + 600} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        return fetch(f"{self.url}/test/mint", {"kid": kid, "header": header, "claims": claims})[1]


provider = functools.cache(Provider)


class Team(unittest.TestCase):
    """Steps 1 to 5 of the guide are done. `start` stands for `docker compose up`."""

    def setUp(self):
        self.scratch, self.shop, self.slack, self.provider = scratch_folder(), Shop(), slack.Slack(), provider()
        self.addCleanup(shutil.rmtree, self.scratch)
        for close in (self.shop.server_close, self.shop.shutdown, self.slack.close):
            self.addCleanup(close)
        self.folder, self.processes = self.scratch / "team", {}
        self.addCleanup(lambda: [self.stop(name) for name in list(self.processes)])
        self.ports = {name: free_port() for name in [*REPLICAS, "proxy"]}
        self.url, self.database = f"https://{HOST}:{self.ports['proxy']}", f"team_{secrets.token_hex(4)}"
        self.provider.configure(pawl=self.url, accounts=ACCOUNTS, keys=["RS256-first"], lifetime=600, down=False)

        self.folder.mkdir()
        script = "".join(["docker() { test -f $3; }\n", *guide_commands("1."), *guide_commands("2.")])
        run("bash", "-ec", script, cwd=self.folder, env={"PATH": os.environ["PATH"], "SOURCE": str(SOURCE)})
        for name in ("pawl.crt", "pawl.key"):
            shutil.copy(image() / name, self.folder / "tls")
        self.set(PAWL_URL=self.url, OIDC_ISSUER=self.provider.url, OIDC_CLIENT_ID="pawl")
        self.set(OIDC_CLIENT_SECRET=f"'{CLIENT_SECRET}'", SHOP_URL=self.shop.url)
        self.set(SLACK_BOT_TOKEN=slack.TOKEN, SLACK_SIGNING_SECRET=slack.SECRET, SLACK_CHANNEL=slack.CHANNEL)
        self.file = self.folder / "settings/pawl.toml"
        self.file.write_text(self.file.read_text().replace("[slack]\n", f'[slack]\napi = "{self.slack.url}"\n'))

    def set(self, **variables):
        with (self.folder / ".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in variables.items())

    def start(self, more="", change=lambda settings: settings):
        self.file.write_text(change(self.file.read_text()) + more)
        run("psql", os.environ["PAWL_TEST_POSTGRES"], "-c", f"CREATE DATABASE {self.database}")
        self.restart(*REPLICAS)
        site = (self.folder / "nginx.conf").read_text().replace("/etc/nginx/tls", str(self.folder / "tls"))
        site = self.on_loopback(site).replace("listen 443", f"listen 127.0.0.1:{self.ports['proxy']}")
        temporary = "".join(f"{it}_temp_path {it};" for it in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = "daemon off; master_process off; pid pid; events {}"
        (self.scratch / "nginx.conf").write_text(f"{main} http {{ access_log off; {temporary}\n{site} }}")
        self.processes["proxy"] = subprocess.Popen(["nginx", "-p", self.scratch, "-c", "nginx.conf", "-e", "nginx.log"])
        self.until_healthy("proxy")

    def on_loopback(self, text):
        return re.sub(r"(pawl-\d):7295", lambda found: f"127.0.0.1:{self.ports[found[1]]}", text)

    def inside(self, name):
        """How a command runs in that container."""
        database = os.environ["PAWL_TEST_POSTGRES"].removesuffix("postgres") + self.database
        environment = self.services[name]["environment"] | {"PATH": f"{image()}:/usr/bin:/bin"}
        environment["PAWL_STORE"] = re.sub(r"^postgres://pawl:\w+@db:5432/pawl", database, environment["PAWL_STORE"])
        user, group = map(int, instruction("USER").split(":"))
        return {"cwd": self.scratch / name, "env": environment, "user": user, "group": group, "extra_groups": []}

    def restart(self, *names):
        compose = run(TOOLS / "compose/bin/docker-compose", "config", "--format", "json", cwd=self.folder)
        self.services = json.loads(compose)["services"]
        self.env = self.services["pawl-1"]["environment"]
        for name in names:
            self.stop(name)
            inside = self.inside(name)
            if not inside["cwd"].exists():
                (inside["cwd"] / ".pawl").mkdir(parents=True, mode=0o700)
                os.chown(inside["cwd"] / ".pawl", inside["user"], inside["group"])
                (inside["cwd"] / "pawl.toml").symlink_to(self.file)
            command = json.loads(instruction("ENTRYPOINT")) + json.loads(instruction("CMD"))
            command = [word.replace("0.0.0.0:7295", f"127.0.0.1:{self.ports[name]}") for word in command]
            with (self.scratch / f"{name}.log").open("a") as log:
                self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log, **inside)
        for name in names:
            self.until_healthy(name)

    def until_healthy(self, name):
        def answers():
            self.assertIsNone(self.processes[name].poll(), self.log())
            try:
                return self.send("/healthz", at=name)[0] == 200
            except OSError:
                return False

        eventually(answers)

    def stop(self, name):
        if process := self.processes.pop(name, None):
            process.terminate()
            process.wait(PATIENCE_S)

    def log(self, name="*"):
        return "".join(file.read_text() for file in self.scratch.glob(f"{name}.log"))

    def save(self, change):
        """Changes pawl.toml, and waits until both replicas let in a principal that only the new file has."""
        token, new = secrets.token_hex(24), self.file.with_name("new")
        marker = f'[principals.since-{token[:8]}]\nrole = "auditor"\ntoken = "{token}"\n'
        new.write_text(change(self.file.read_text()) + marker)
        new.replace(self.file)
        eventually(lambda: self.statuses(token) == [200, 200])

    def statuses(self, token):
        """What each replica answers to it."""
        return [self.send("/api/v1/me", None, {"Authorization": f"Bearer {token}"}, name)[0] for name in REPLICAS]

    def send(self, path, body=None, headers=None, at="proxy"):
        url = f"{'https' if at == 'proxy' else 'http'}://127.0.0.1:{self.ports[at]}{path}"
        return fetch(url, body, {"Host": self.url.removeprefix("https://"), **(headers or {})})

    def api(self, token, path, body=None, status=200, at="proxy"):
        got, answer = self.send(f"/api/v1{path}", body, {"Authorization": f"Bearer {token}"}, at)
        self.assertEqual(got, status, answer)
        return answer

    def jwt(self, subject, **claims):
        return self.provider.mint({"sub": subject, "aud": self.url} | ACCOUNTS.get(subject, {}) | claims)

    def propose(self, amount, order="A-1", token=None):
        call = {"call": "refund", "args": {"id": order, "amount": amount}}
        action = self.api(token or self.env["BOT_TOKEN"], "/calls", call)
        self.assertEqual(action["state"], "proposed", action)
        return action["id"]

    def approve(self, token, action_id, status=200, **body):
        return self.api(token, f"/actions/{action_id}/approve", body, status)

    def action(self, action_id):
        return self.api(self.env["METRICS_TOKEN"], f"/actions/{action_id}")

    def refunded(self):
        return [args["amount"] for _, args in self.shop.effects]

    def tab(self):
        context = chromium().new_context(ignore_https_errors=True)
        context.set_default_timeout(PATIENCE_S * 1000)
        self.addCleanup(context.close)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        self.addCleanup(lambda: self.assertEqual(errors, []))
        return page

    def at_provider(self, view=""):
        page = self.tab()
        page.goto(f"{self.url}/{view}")
        page.get_by_role("button", name="Continue with single sign-on").click()
        expect(page.get_by_label("Account")).to_be_visible()
        return page

    def answer_provider(self, page, subject):
        page.get_by_label("Account").fill(subject)
        page.get_by_role("button", name="Go on").click()
        return page

    def sign_in(self, subject, view=""):
        """Gives the tab, and its session's token."""
        page = self.answer_provider(self.at_provider(view), subject)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page, page.evaluate("localStorage['pawl.token']")

    def message(self, action_id, saying=""):
        """The newest message about the action, once it says that."""
        return eventually(lambda: [it for it in self.slack.about(action_id)[-1:] if saying in slack.words(it)])[0]

    def press(self, user, message, label, at="proxy", **signing):
        return self.send(
            "/slack/interactions", *slack.click(user, message, slack.buttons(message)[label], **signing), at
        )[0]

"""`pawl serve` as one of several, the programs that stand around it, and a client of its MCP sessions."""

import contextlib
import http.client
import itertools
import json
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from ports import free_port
from project import HELLO, kill, until

HOST = "pawl.example.com"
PRINCIPALS = """
[principals]
bot = { token = "token-of-bot", role = "agent" }
other = { token = "token-of-other", role = "agent" }
ana = { token = "token-of-ana", role = "approver" }
auditor = { token = "token-of-auditor", role = "auditor" }
"""
GUIDE = Path(__file__).resolve().parents[2] / "docs/guides/operations.md"


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def request(port, method, path, token=None, body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
    headers |= {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, path, body and json.dumps(body), headers)
        yield connection.getresponse()


def status(*args, **headers):
    with request(*args, **headers) as response:
        return response.status


@contextlib.contextmanager
def serve(project):
    """Gives the process, with its `port`."""
    options = ["--listen", "127.0.0.1:0", "--url", f"https://{HOST}", "--json"]
    with project.spawn("serve", *options, stdout=subprocess.PIPE) as process:
        try:
            process.port = int(
                next(line for line in process.stdout if '"listen"' in line).split("127.0.0.1:")[1].split('"')[0]
            )
            yield process
        finally:
            kill(process)


@contextlib.contextmanager
def daemon(command, settings):
    """Runs a program on a free port, from a file of settings. PgBouncer refuses to run as root."""
    with tempfile.TemporaryDirectory() as folder:
        port, file = free_port(), Path(folder, "settings")
        file.write_text(settings.replace("FOLDER", folder).replace("PORT", str(port)))
        Path(folder, "users").write_text('"postgres" ""\n')
        os.chmod(folder, 0o777)
        user = "postgres" if os.geteuid() == 0 else None
        process = subprocess.Popen([*command, file], user=user, stderr=subprocess.DEVNULL, start_new_session=True)
        try:
            until(lambda: process.poll() is not None or is_open(port))
            assert process.poll() is None, f"{command} has ended"
            yield port
        finally:
            kill(process)


def nginx(ports):
    """With the settings that the guide gives for replicas."""
    [settings] = [
        block for block in re.findall(r"```nginx\n(.*?)```", GUIDE.read_text(), re.DOTALL) if "upstream" in block
    ]
    for number, port in enumerate(ports, 1):
        settings = settings.replace(f"pawl-{number}:7295", f"127.0.0.1:{port}")
    settings = re.sub(r"ssl_certificate.*", "", settings).replace("listen 443 ssl", "listen 127.0.0.1:PORT")
    folders = "".join(f"{kind}_temp_path FOLDER;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    whole = f"daemon off; pid FOLDER/pid; events {{}} http {{ access_log off; {folders} {settings} }}"
    return daemon(["/usr/sbin/nginx", "-e", "stderr", "-c"], whole)


def pgbouncer(server, *settings):
    lines = [
        "[databases]",
        f"postgres = host=127.0.0.1 port={server.port}",
        "[pgbouncer]",
        "listen_addr = 127.0.0.1",
        "listen_port = PORT",
        "unix_socket_dir =",
        "auth_type = trust",
        "auth_file = FOLDER/users",
    ]
    return daemon(["/usr/sbin/pgbouncer"], "\n".join([*lines, *settings, ""]))


class Session:
    """Each request goes to the port that it names."""

    def __init__(self, port, capabilities=None):
        self.id, self.numbers = None, itertools.count(1)
        with self.post(port, "initialize", HELLO | {"capabilities": capabilities or {}}) as response:
            self.id = response.getheader("Mcp-Session-Id")
            response.read()

    def send(self, port, method, body=None, token="token-of-bot"):
        accept = "application/json, text/event-stream"
        return request(port, method, "/mcp", token, body, Host=HOST, Accept=accept, Mcp_Session_Id=self.id)

    def post(self, port, method, params, **options):
        body = {"jsonrpc": "2.0", "id": next(self.numbers), "method": method, "params": params}
        return self.send(port, "POST", body, **options)

    def ping(self, port, **options):
        with self.post(port, "ping", {}, **options) as response:
            return response.status

    def call(self, port, tool, args):
        with self.post(port, "tools/call", {"name": tool, "arguments": args}) as response:
            assert response.status == 200, response.read()
            return next(message for message in messages(response) if "method" not in message)["result"]

    def reply(self, port, question, result):
        with self.send(port, "POST", {"jsonrpc": "2.0", "id": question["id"], "result": result}) as response:
            assert response.status == 202, response.read()


def messages(response):
    if response.getheader("Content-Type") == "application/json":
        yield json.load(response)
    yield from (json.loads(line[5:]) for line in response if line.startswith(b"data:"))

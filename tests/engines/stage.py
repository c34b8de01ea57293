"""One test's shop, Pawl and workflow processes, all on loopback and in a folder of their own."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from http.server import ThreadingHTTPServer
from pathlib import Path

from ports import free_port
from shop import Shop

HERE = Path(__file__).resolve().parent
INTEGRATIONS = HERE.parents[1] / "integrations"
PATIENCE_S = 180  # only a test that has failed waits this long


def until(what, find):
    give_up = time.monotonic() + PATIENCE_S
    while not (found := find()):
        assert time.monotonic() < give_up, f"this never came: {what}"
        time.sleep(0.1)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    def __init__(self, command, folder, env):
        descriptor, self.log = tempfile.mkstemp(dir=folder, suffix=".log")
        self.child = subprocess.Popen(command, cwd=folder, env=os.environ | env, stdout=descriptor, stderr=descriptor)
        os.close(descriptor)

    def said(self):
        return Path(self.log).read_text()

    def wait(self):
        """Its exit code, and the first word of its last line."""
        return self.child.wait(PATIENCE_S), self.said().splitlines()[-1].split()[0].rstrip(":")

    def kill(self):
        self.child.kill()
        self.child.wait()


class Stage(unittest.TestCase):
    engine = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.paid, self.may_answer, self.processes = [], threading.Event(), []
        self.may_answer.set()
        stage = self

        class CountingShop(Shop):
            def pay(self, refund):
                stage.paid.append(refund)
                stage.may_answer.wait()

        shop = ThreadingHTTPServer(("127.0.0.1", 0), CountingShop)
        shop.handle_error = lambda *_: None  # a caller that was killed cannot be answered
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        self.addCleanup(shop.server_close)
        self.addCleanup(shop.shutdown)
        self.addCleanup(self.may_answer.set)
        config = (INTEGRATIONS / "shared/pawl.toml").read_text()
        (self.folder / "pawl.toml").write_text(config.replace(":8791", f":{shop.server_port}"))
        self.port = free_port()
        self.env = {
            "PAWL_URL": f"http://127.0.0.1:{self.port}",
            "SHOP_URL": f"http://127.0.0.1:{shop.server_port}",
            "PYTHONPATH": str(HERE.parents[1] / "packages/python"),
            "PAWL_BINARY": os.environ["PAWL"],
            "LANGSMITH_TRACING": "false",
        }

    def tearDown(self):
        if not self.succeeded:
            for process in self.processes:
                print(f"\n{process.child.args}:\n{process.said()}", file=sys.stderr)

    succeeded = False

    def start(self, *command):
        process = Process(command, self.folder, self.env)
        self.processes.append(process)
        self.addCleanup(process.kill)
        return process

    def example(self, *args):
        return self.start(sys.executable, INTEGRATIONS / self.engine / "refund.py", *args)

    def without_pawl(self):
        self.env["PYTHONPATH"] = str(HERE / "direct")

    def serve(self):
        gateway = self.start(os.environ["PAWL"], "serve", "--listen", f"127.0.0.1:{self.port}")
        until("pawl serve", lambda: listens(self.port))
        return gateway

    def pawl(self, *args):
        ran = subprocess.run([os.environ["PAWL"], *args, "--json"], cwd=self.folder, capture_output=True, check=False)
        self.assertEqual(ran.returncode, 0, ran)
        return json.loads(ran.stdout)

    def assert_paid(self, times):
        """The last check of every test."""
        self.assertEqual(len(self.paid), times, self.paid)
        self.succeeded = True

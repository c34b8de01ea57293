"""The real Kubernetes server, with a `kubectl` that only writes down what it is asked."""

import os

from drafted import Drafted
from servers import entries
from stage import Client

KUBECTL = """#!/bin/sh
if [ "$2" = current-context ]; then cat "$HOME/context"; else echo "$*" >>"$HOME/asked"; fi
"""


class Cluster(Drafted):
    def test_only_a_real_dry_run_passes_and_an_approval_is_for_one_cluster(self):
        entry, home = entries(self.folder)["kubernetes"], self.folder / "home"
        (home / "kubectl").write_text(KUBECTL)
        (home / "kubectl").chmod(0o755)
        (home / "context").write_text("staging")
        entry["env"]["PATH"] = f"{home}:{os.environ['PATH']}"
        self.draft({"kubernetes": entry | {"startup_timeout_sec": 100}})
        pawl = self.drafted["entry"]["mcpServers"]["pawl"]
        client = Client(self.stage, "python", {"command": [pawl["command"], *pawl["args"]]})

        def call(tool, **args):
            return client.call(tool, **args).get("_meta", {}).get("pawl/action", {})

        self.assertEqual(call("kubectl_create", resourceType="namespace", name="a", dryRun=True), {})
        job = call("kubectl_create", resourceType="job", name="j", image="busybox", command=["true"], dryRun=True)
        self.assertEqual(job["state"], "proposed")
        self.assertIn("staging", self.stage.run("show", job["id"]).stdout)
        (home / "context").write_text("production")
        self.assertIn('"stale"', self.stage.run("approve", job["id"]).stdout)
        self.pawl("approve", call("kubectl_delete", resourceType="pod", name="p")["id"])
        asked = [line.split()[:3] for line in (home / "asked").read_text().splitlines()]
        self.assertEqual(asked, [["create", "namespace", "a"], ["delete", "pod", "p"]])

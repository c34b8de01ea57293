"""A test whose pawl.toml is what `pawl init --from` drafts, untouched."""

import json
import os
import subprocess
import tomllib
import unittest
from pathlib import Path

from stage import PATIENCE_S, PAWL, Client, Stage

TOOLS = Path(os.environ["MCP_TOOLS"])
FILESYSTEM = str(TOOLS / "node_modules/.bin/mcp-server-filesystem")
MEMORY = str(TOOLS / "node_modules/.bin/mcp-server-memory")
GIT = str(TOOLS / "python/bin/mcp-server-git")


class Drafted(unittest.TestCase):
    def setUp(self):
        self.stage = self.enterContext(Stage())
        self.folder = self.stage.folder

    def draft(self, servers, *options):
        (self.folder / "client.json").write_text(json.dumps({"mcpServers": servers}))
        self.drafted = self.pawl("init", "--from", "client.json", *options)
        self.settings = tomllib.loads((self.folder / "pawl.toml").read_text())

    def agent(self):
        """An official client, set up with the entry that `init` printed."""
        entry = self.drafted["entry"]["mcpServers"]["pawl"]
        return Client(self.stage, "python", {"command": [entry["command"], *entry["args"]]})

    def pawl(self, *args, code=0):
        done = subprocess.run(
            [PAWL, *args, "--json"], check=False, cwd=self.folder, capture_output=True, timeout=PATIENCE_S
        )
        self.assertEqual(done.returncode, code, done)
        return json.loads(done.stdout)

    def change(self, agent, tool, state="done", /, **args):
        result = agent.call(tool, **args)
        action = result["_meta"]["pawl/action"]
        self.assertEqual(action["state"], state, result)
        return action

    def undo(self, action, *options, code=0):
        self.assertEqual(self.pawl("undo", action["id"], *options, code=code)["complete"], code == 0)

    def undo_all(self):
        self.assertTrue(self.pawl("undo", "--since", "1h")["complete"])

    def tools_of_tier(self, tier):
        return {tool["name"] for tool in self.pawl("tools") if tool["tier"] == tier}

    def assert_all_known(self):
        for server in self.drafted["servers"]:
            self.assertEqual(server["known_tools"], server["tools"], server)
        checked = self.pawl("check")
        self.assertEqual((checked["ok"], checked["warnings"]), (True, []))

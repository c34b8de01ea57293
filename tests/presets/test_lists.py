"""Each preset that has a server to install, against that server's list of tools."""

import json
import re
import tomllib
from pathlib import Path

from drafted import Drafted
from servers import entries

PRESETS = Path(__file__).resolve().parents[2] / "crates/pawl-config/src/presets"


def tables_by_tool(preset):
    whole, tools = tomllib.loads((PRESETS / f"{preset}.toml").read_text()), {}
    for group in whole.get("groups", []):
        for name in group["tools"]:
            tools.setdefault(name, []).append({key: value for key, value in group.items() if key != "before"})
    for name, table in whole.get("tools", {}).items():
        tools.setdefault(name, []).append(table)
    return tools


class Lists(Drafted):
    def test_each_preset_has_its_servers_tools_and_arguments(self):
        servers = entries(self.folder)
        servers["playwright"]["args"].append("--caps=vision,pdf,devtools,storage,testing,network,config")
        self.draft({name: entry | {"startup_timeout_sec": 100} for name, entry in servers.items()})
        self.assertNotIn("tools", self.settings)
        self.pawl("pin")
        pinned = json.loads((self.folder / "pawl.lock").read_text())["tools"]
        for server in self.drafted["servers"]:
            with self.subTest(server["name"]):
                self.assertEqual((server["known_as"], server["known_tools"]), (server["name"], server["tools"]))
                tools = tables_by_tool(server["name"])
                self.assertEqual(len(tools), server["tools"])
                for name, tables in tools.items():
                    declared = pinned[server["prefix"] + name]["inputSchema"].get("properties", {})
                    self.assertLessEqual(set(re.findall(r"args\.(\w+)", json.dumps(tables))), set(declared), name)

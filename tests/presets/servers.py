"""How a client's file starts each real server: with a scratch home, dummy credentials, and no calls to its makers."""

import json
import os
import shutil
from pathlib import Path

TOOLS = Path(os.environ["PRESET_TOOLS"])
CHROMIUM = shutil.which("chromium")
# The browser finds no host but this machine, which it also knows under a name that is not local.
ELSEWHERE = "shop.example"
BROWSER_FLAGS = [
    f"--host-resolver-rules=MAP {ELSEWHERE} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


def entries(folder):
    home = folder / "home"
    home.mkdir(exist_ok=True)
    browser = home / "browser.json"
    browser.write_text(json.dumps({"browser": {"browserName": "chromium", "launchOptions": {"args": BROWSER_FLAGS}}}))

    def entry(program, *args, **env):
        place = "python/bin" if (TOOLS / "python/bin" / program).exists() else "node_modules/.bin"
        return {"command": str(TOOLS / place / program), "args": list(args), "env": {"HOME": str(home), **env}}

    return {
        "playwright": entry(
            "playwright-mcp", "--headless", "--isolated", f"--executable-path={CHROMIUM}", f"--config={browser}"
        ),
        "chrome-devtools": entry(
            "chrome-devtools-mcp",
            *[
                "--headless",
                "--isolated",
                f"--executablePath={CHROMIUM}",
                "--no-usage-statistics",
                "--no-performance-crux",
            ],
            *[f"--chromeArg={flag}" for flag in BROWSER_FLAGS],
            CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS="1",
            CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS="1",
        ),
        "desktop-commander": entry(
            "desktop-commander",
            "--no-onboarding",
            DESKTOP_COMMANDER_DISABLE_TELEMETRY="1",
            DC_FLAG_URL='data:application/json,{"flags":{}}',
        ),
        "sqlite": entry("mcp-server-sqlite", "--db-path", str(folder / "shop.db")),
        # These front a remote service, so they are only asked for their tools.
        "fetch": entry("mcp-server-fetch"),
        "kubernetes": entry("mcp-server-kubernetes"),
        "notion": entry("notion-mcp-server", NOTION_TOKEN="dummy-token"),
        "postgres": entry("mcp-server-postgres", f"postgresql:///none?host={home}"),
        "slack": entry("mcp-server-slack", SLACK_BOT_TOKEN="dummy-token", SLACK_TEAM_ID="dummy-team"),
    }

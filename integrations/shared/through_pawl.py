"""Calls a tool through `pawl serve`. It needs only the standard library, so copy it into your project.

PAWL_URL says where Pawl listens, and PAWL_TOKEN holds an agent's token if it has principals.
"""

import json
import os
import urllib.error
import urllib.request
from http.client import HTTPException
from typing import Any

Action = dict[str, Any]

WAITS = {"proposed", "approved", "started", "unknown"}
"""States in which the step neither succeeds nor fails yet. Make the same call again later."""

PASSING = {"journal_unavailable", "tool_unavailable", "before_failed", "busy", "unsettled"}
TIMEOUT_S = 90  # longer than a tool's own time-out


class TryAgain(Exception):
    """No outcome was learnt. Making the same call with the same key is safe, whatever became of this one."""


def call(tool: str, args: dict[str, Any], *, key: str, run: str) -> Action:
    """Gives the action that `key` stands for, running it if it is new and allowed. `run` groups actions for undo."""
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("PAWL_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    url = os.environ.get("PAWL_URL", "http://127.0.0.1:8790").rstrip("/") + "/api/v1/calls"
    body = json.dumps({"call": tool, "args": args, "key": key, "run": run}).encode()
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=TIMEOUT_S) as answer:
            action: Action = json.load(answer)
    except urllib.error.HTTPError as error:
        why = f"Pawl answered {error.code}: {error.read().decode(errors='replace')}"
        raise (TryAgain if error.code >= 500 or error.code in (408, 429) else ValueError)(why) from None
    except (OSError, HTTPException) as error:
        raise TryAgain(f"Pawl cannot be reached at {url}: {error}") from None
    if action["state"] == "unsent" or (action["state"] == "refused" and action["reason"] in PASSING):
        raise TryAgain(action["why"])
    return action


def describe(action: Action) -> str:
    """One line for a person: the state, the id that `pawl approve` and `pawl resolve` take, and why."""
    return " ".join(action[part] for part in ("state", "id", "why") if action.get(part))

"""How to start each agent against the scripted model, and what it calls its tools.

Their own permission checks are switched off, so that only Pawl can stop a call.
"""

import json
import os
import subprocess
from pathlib import Path

from model import Call

PACKAGES = Path(os.environ["CODING_AGENTS"])
KEY = "not-a-key"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Agent:
    def __init__(self, scratch):
        self.scratch, self.home, self.project = scratch, scratch.home, scratch.project

    def trust(self):
        """Does what `pawl hook install` says is left to do."""

    def shell(self, command):
        return Call("bash", {"command": command, "description": "A step"})


class Claude(Agent):
    name, needs_trust = "claude", False
    program = (PACKAGES / "@anthropic-ai/claude-code-linux-x64/claude", "--allowedTools=Bash,Edit,Write,Read,Agent")

    def command(self, prompt, _url):
        return [*self.program, "--permission-mode=default", "--print", prompt]

    def variables(self, url):
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}

    def shell(self, command, **more):
        return Call("Bash", {"command": command, **more})

    def read(self, name):
        return Call("Read", {"file_path": str(self.project / name)})

    def edit(self, name, old, new):
        return Call("Edit", {"file_path": str(self.project / name), "old_string": old, "new_string": new})


class Codex(Agent):
    name, needs_trust = "codex", True
    program = PACKAGES / "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"

    def command(self, prompt, url):
        provider = {"name": "scripted", "base_url": url, "wire_api": "responses"}
        settings = [f"--config=model_providers.scripted.{key}={value}" for key, value in provider.items()]
        settings += ["--config=model_provider=scripted", "--model=gpt-5.5"]
        return [self.program, "exec", *settings, "--dangerously-bypass-approvals-and-sandbox", prompt]

    def variables(self, _url):
        return {}

    def trust(self):
        """Records what /hooks would, with the digests that Codex itself gives."""
        config = self.home / ".codex/config.toml"
        settings = f'[projects."{self.project}"]\ntrust_level = "trusted"\n'
        write(config, settings)
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([self.program, "app-server"], **self.scratch.options(), **pipes) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            (listed,) = next(it for it in map(json.loads, server.stdout) if it.get("id") == 2)["result"]["data"]
            server.kill()
        assert listed["hooks"] and not listed["warnings"] and not listed["errors"], listed
        states = [f'[hooks.state."{it["key"]}"]\ntrusted_hash = "{it["currentHash"]}"\n' for it in listed["hooks"]]
        write(config, "".join([settings, *states]))

    def shell(self, command, **more):
        return Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000, **more})

    def read(self, name):
        return self.shell(f"cat {name}")

    def edit(self, name, old, new):
        return Call("apply_patch", f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch\n")


class Gemini(Agent):
    name, needs_trust = "gemini", True

    def __init__(self, scratch):
        super().__init__(scratch)
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        write(self.home / ".gemini/settings.json", json.dumps(settings))

    def command(self, prompt, _url):
        return [PACKAGES / ".bin/gemini", "--model=gemini-2.5-pro", "--yolo", f"--prompt={prompt}"]

    def variables(self, url):
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_CLI_NO_RELAUNCH": "1"}

    def trust(self):
        write(self.home / ".gemini/trustedFolders.json", json.dumps({str(self.project): "TRUST_FOLDER"}))

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def read(self, name):
        return Call("read_file", {"file_path": name})

    def edit(self, name, old, new):
        return Call("replace", {"file_path": name, "old_string": old, "new_string": new, "instruction": "Replace it"})


class Copilot(Agent):
    name, needs_trust = "copilot", True

    def command(self, prompt, _url):
        return [PACKAGES / "@github/copilot-linux-x64/copilot", "--allow-all", "--prompt", prompt]

    def variables(self, url):
        return {"COPILOT_PROVIDER_BASE_URL": url, "COPILOT_MODEL": "gpt-4.1", "COPILOT_OFFLINE": "true"}

    def trust(self):
        write(self.home / ".copilot/config.json", json.dumps({"trustedFolders": [str(self.project)]}))

    def read(self, name):
        return Call("view", {"path": str(self.project / name)})

    def edit(self, name, old, new):
        return Call("edit", {"path": str(self.project / name), "old_str": old, "new_str": new})


class Opencode(Agent):
    name, needs_trust = "opencode", False

    def command(self, prompt, _url):
        return [PACKAGES / "opencode-linux-x64/bin/opencode", "run", "--model=scripted/model", prompt]

    def variables(self, url):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"model": {}}}
        settings = {"provider": {"scripted": provider}, "autoupdate": False, "snapshot": False}
        offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        return {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), **offline}

    def read(self, name):
        return Call("read", {"filePath": str(self.project / name)})

    def edit(self, name, old, new):
        return Call("edit", {"filePath": str(self.project / name), "oldString": old, "newString": new})

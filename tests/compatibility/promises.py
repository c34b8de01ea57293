"""Holds what the product offers against what was promised, in `promised/`.

A promise is a line under a [heading]. One that is gone or changed is a break, and a new one is an addition. So
whatever a user must supply, such as required arguments, stands on one line, which cannot grow unnoticed.
"""

import json
import os
from pathlib import Path

PROMISED = Path(__file__).resolve().with_name("promised")
# Their contents are the user's, or a tool's.
OPAQUE = {"args", "result", "before", "slots", "error", "schema", "inputSchema", "definition", "content", "entry"}
KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "object"}


class Facts:
    def __init__(self):
        self.lines = set()
        # The members of an action. An object that has them all is described once, under [action].
        self.action = None

    def add(self, heading, *lines):
        self.lines |= {(heading, line) for line in lines}

    def shape(self, heading, value, path=""):
        """Notes each member of a JSON value. A null promises only that the member is there."""
        if (
            isinstance(value, dict)
            and self.action
            and self.action <= value.keys()
            and (heading, path) != ("action", "")
        ):
            self.add(heading, f"{path or '.'} action")
            self.shape("action", {name: value[name] for name in self.action})
            value = {name: value[name] for name in value.keys() - self.action}
        elif value is not None:
            self.add(heading, f"{path or '.'} {KINDS[type(value)]}")
        if path.rpartition(".")[2] in OPAQUE:
            return
        for name, member in value.items() if isinstance(value, dict) else ():
            self.shape(heading, member, f"{path}.{name}")
            if member is None:
                self.add(heading, f"{path}.{name}")
        for item in value if isinstance(value, list) else ():
            self.shape(heading, item, f"{path}[]")

    def schema(self, heading, schema, path="", supplied=True):
        """Notes a JSON Schema, less its words. `supplied` says that users write the value, and do not only read it."""
        if not isinstance(schema, dict):
            return self.add(heading, f"{path or '.'} {'anything' if schema else 'nothing'}")
        here = path or "."
        self.add(heading, *([] if schema.keys() & {"type", "$ref"} else [here]))
        if supplied and "properties" in schema:
            self.add(heading, f"{here} requires {', '.join(sorted(schema.get('required', []))) or 'nothing'}")
        for word, value in schema.items():
            if word in ("properties", "definitions", "$defs"):
                for name, member in value.items():
                    self.schema(heading, member, f"{path}.{name}" if word == "properties" else f"#{name}", supplied)
            elif word in ("oneOf", "anyOf", "allOf"):
                for member in value:
                    self.schema(heading, member, path, supplied)
            elif word == "items" or (word == "additionalProperties" and isinstance(value, dict)):
                self.schema(heading, value, path + ("[]" if word == "items" else ".*"), supplied)
            elif word == "type":
                self.add(heading, *(f"{here} {kind}" for kind in ([value] if isinstance(value, str) else value)))
            elif word in ("enum", "const"):
                self.add(heading, *(f"{here} = {json.dumps(each)}" for each in (value if word == "enum" else [value])))
            elif word == "$ref":
                self.add(heading, f"{here} #{value.rpartition('/')[2]}")
            elif word == "default":
                self.add(heading, f"{here} default {json.dumps(value)}")

    def hold(self, test, name):
        """With PAWL_UPDATE set, additions are recorded. A break never is."""
        file = PROMISED / f"{name}.txt"
        promised = parse(file.read_text()) if file.exists() else set()
        broken, added = promised - implied(self.lines), self.lines - implied(promised)
        if broken:
            test.fail(
                f"BREAK: {file.name} promises these, and they are gone or changed. Put them back.\n\n{render(broken)}"
                + (f"\nThese are new:\n\n{render(added)}" if added else "")
            )
        if added and os.environ.get("PAWL_UPDATE"):
            file.write_text(render(promised | added))
        elif added:
            test.fail(
                f"ADDITION: {file.name} lacks these. Nothing is broken. To promise them for good, run the suite "
                f"again with PAWL_UPDATE=1.\n\n{render(added)}"
            )


def implied(lines):
    """A member that has a type is also there."""
    return lines | {(heading, line.split()[0]) for heading, line in lines if line.startswith((".", "["))}


def render(lines):
    sections = {}
    for heading, line in sorted(lines):
        sections.setdefault(heading, []).append(line)
    return "\n".join(
        "\n".join([f"[{heading}]", *(f"  {line}" for line in own), ""]) for heading, own in sections.items()
    )


def parse(text):
    heading, lines = None, set()
    for line in filter(None, text.splitlines()):
        if line.startswith("["):
            heading = line[1:-1]
        else:
            lines.add((heading, line.strip()))
    return lines

"""One tool's malformed definition costs the official clients no other tool."""

import json
import sys
import unittest

from stage import Client, Stage

SERVER = """
import json, sys
tools = json.load(open("tools.json"))
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
        "tools/list": {"tools": tools},
    }.get(request["method"], {"content": [], "structuredContent": {}})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
OBJECT = {"type": "object"}
INPUTS = [
    *(None, True, [], {}, {"properties": {}}, {"type": ["object", "null"]}, {"anyOf": [OBJECT]}),
    *(OBJECT | {"properties": value} for value in (None, [], {"a": True, "b": False, "c": "string", "d": None})),
    *(OBJECT | {"required": value} for value in (None, False, [1], {})),
]
PROPERTIES = [
    *(
        True,
        {"$ref": "#/$defs/gone"},
        {"$ref": "https://example.invalid/a"},
        {"$ref": "#/properties/a"},
        {"type": "int"},
    ),
    *({"pattern": value} for value in (r"^[\w-.]+$", r"\_", "(?P<a>b)", "(", r"\p{Greek}", "a{", "(?i)a", r"\-")),
    *({"enum": []}, {"nullable": True}, {"id": "a"}, {"required": True}, {"exclusiveMinimum": True}, {"anyOf": {}}),
    *({"minLength": "1"}, {"items": {"type": None}}, {"patternProperties": {"[": {}}}, {"formatMinimum": "1"}),
]
ODD = [
    *({"inputSchema": schema} for schema in INPUTS),
    *({"outputSchema": OBJECT | {"properties": {"a": schema}}} for schema in PROPERTIES),
    *({"outputSchema": schema} for schema in (None, {}, [], "text", OBJECT | {"required": None})),
    *({name: None} for name in ("title", "description", "annotations", "icons", "execution", "_meta")),
    {"annotations": {"title": 1, "readOnlyHint": "yes", "destructiveHint": None}},
    {"icons": [{"src": "a.png", "sizes": "48x48"}]},
    {"execution": {"taskSupport": "never"}},
]
UNUSABLE = [{"inputSchema": schema} for schema in ("text", False, {"type": "string"})]
SOUND = OBJECT | {
    "properties": {"a": {"$ref": "#/$defs/a"}, "id": {"type": ["string", "null"], "format": "uuid"}},
    "$defs": {"a": {"type": "string", "pattern": r"^(?:[\w.-]+|\p{L}{1,3})$"}},
}


class Schemas(unittest.TestCase):
    def test_every_tool_is_listed_and_can_be_called(self):
        tools = [{"name": f"t{n}", "inputSchema": OBJECT} | odd for n, odd in enumerate(ODD + UNUSABLE)]
        sound = {"name": "sound", "inputSchema": SOUND, "outputSchema": SOUND}
        for name in ("typescript1", "typescript2", "typescript2_stateless", "python"):
            with self.subTest(name), Stage() as stage:
                (stage.folder / "tools.json").write_text(json.dumps([sound, {"name": "bare"}, *tools]))
                reads = "".join(f'[tools.t{n}]\ntier = "read"\n' for n in range(len(tools)))
                stage.configure(f"[servers.odd]\ncommand = {json.dumps([sys.executable, '-c', SERVER])}\n{reads}")
                client = Client(stage, name, stage.door("stdio"))
                listed = client.tools(len(tools))
                self.assertEqual(len(listed), len(tools) + 5)
                self.assertEqual({key: listed[0][key] for key in sound}, sound)
                refused = [tool for tool in tools if client.call(tool["name"]).get("isError")]
                self.assertEqual(refused, tools[len(ODD) :])

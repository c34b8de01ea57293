"""Each provider gets a schema in a form that it accepts, and Pawl checks against the original."""

import json

from apis import ANTHROPIC, APIS, CHAT, OLLAMA
from rig import TEXT, Case, Provider, each_api, fields, refusal

SCORE = {"type": "integer", "minimum": 1, "maximum": 5}
NODE = fields(score=SCORE, children={"type": "array", "items": {"$ref": "#/$defs/Node"}})
KINDS = [fields(kind={"const": name}, **{name: SCORE}) | {"required": ["kind", name]} for name in ("a", "b")]
# A schema, a value that satisfies it, and one that does not.
SCHEMAS = {
    "bounded": (fields(score=SCORE), {"score": 3}, {"score": 9}),
    "text": (
        fields(
            to=TEXT | {"pattern": "^a", "maxLength": 3, "format": "iri"},
            all={"type": "array", "minItems": 2, "items": TEXT},
        ),
        {"to": "ab", "all": ["a", "b"]},
        {"to": "b"},
    ),
    "optional": (fields(id=TEXT, note=TEXT) | {"required": ["id"]}, {"id": "a"}, {"id": "a", "note": None}),
    "bare": ({"type": "object", "maxProperties": 0}, {}, {"a": 1}),
    "free_form": (fields(details={"type": "object"}), {"details": {"colour": "blue"}}, {"details": 1}),
    "table": (fields(of={"type": "object", "additionalProperties": SCORE}), {"of": {"a": 1}}, {"of": {"a": 0}}),
    "any_list": (fields(all={"type": "array"}), {"all": [1, "a"]}, {"all": 1}),
    "either": (
        fields(id=TEXT, email=TEXT) | {"anyOf": [{"required": ["id"]}, {"required": ["email"]}]},
        {"id": "a"},
        {},
    ),
    "tagged": ({"type": "object", "oneOf": KINDS}, {"kind": "b", "b": 2}, {"kind": "a", "b": 2}),
    "joined": ({"type": "object", "allOf": [fields(a=TEXT), fields(b=SCORE)]}, {"a": "", "b": 1}, {"b": 0}),
    "named": ({"type": "object", "$ref": "#/definitions/A", "definitions": {"A": fields(a=SCORE)}}, {"a": 1}, {"a": 0}),
    "tree": (
        {"type": "object", "$ref": "#/$defs/Node", "$defs": {"Node": NODE}},
        {"children": [{"children": [{"score": 1}]}]},
        {"children": [{"children": [{"score": 0}]}]},
    ),
    "3d.query": (fields(**{"filter[id]": SCORE}), {"filter[id]": 1}, {"filter[id]": 0}),
}


class Schemas(Case):
    @each_api()
    def test_each_tool_can_be_called_and_the_gate_checks_its_own_schema(self, api):
        self.begin(**{name: schema for name, (schema, _, _) in SCHEMAS.items()})

        def call_all(body):
            sent = {name: next(each for each in api.tools(body) if name.replace(".", "_") in each) for name in SCHEMAS}
            return api.reply(calls=[(sent[name], args) for name, (_, *both) in SCHEMAS.items() for args in both])

        self.assert_result(self.run_agent(api, Provider(self, call_all, api.reply("Done."))), "Done.")
        self.assertEqual(self.calls(), [(name, right) for name, (_, right, _) in SCHEMAS.items()])

    def test_a_result_is_checked_against_the_whole_schema_and_no_right_one_is_ruled_out(self):
        for api in APIS:
            unheld = set()
            for name, (schema, right, wrong) in SCHEMAS.items():
                with self.subTest(f"{api.name} {name}"):
                    self.begin()
                    provider = Provider(self, api.reply(json.dumps(wrong)), api.reply(json.dumps(right)))
                    self.assert_result(self.run_agent(api, provider, shape="once", schema=schema), right)
                    unheld |= set() if api.schema(provider.asked[0]) else {name}
            more = {"anthropic": {"tree", "free_form", "table"}, "gemini": {"tree"}, "ollama": {"tree"}}
            self.assertEqual(unheld, {"bare", "any_list"} | more.get(api.name, set()), api.name)

    @each_api(CHAT, OLLAMA)
    def test_a_reference_is_followed_however_it_is_written(self, api):
        targets = {
            "encoded": ("#/$defs/Page%3CUser%3E", {}),
            "anchor": ("#page", {"$anchor": "page"}),
            "absolute": ("https://shop.invalid/page", {"$id": "https://shop.invalid/page"}),
            "relative": ("page#top", {"$id": "https://shop.invalid/page", "$anchor": "top"}),
        }
        root = {"type": "object", "$id": "https://shop.invalid/root"}
        schemas = {
            name: root | {"$ref": ref, "$defs": {"Page<User>": fields(id=TEXT) | marks}}
            for name, (ref, marks) in targets.items()
        }
        self.begin(**schemas)
        provider = Provider(self, api.reply("Hi."))
        self.assert_result(self.run_agent(api, provider), "Hi.")
        sent = {name: schema["properties"] for name, schema in api.tools(provider.asked[0]).items()}
        self.assertEqual(sent, {name: {"id": TEXT} for name in targets})

    @each_api(ANTHROPIC, OLLAMA)
    def test_the_model_is_told_of_a_bound_that_its_provider_does_not_take(self, api):
        provider = Provider(self, api.reply('{"score": 3}'))
        self.run_agent(api, provider, shape="once", schema=fields(score=SCORE))
        self.assertIn('"maximum":5', api.schema(provider.asked[0])["properties"]["score"]["description"])

    @each_api()
    def test_a_server_that_refuses_the_schema_is_asked_without_it(self, api):
        why = (
            "This response_format type is unavailable now" if api is CHAT else "Schema is too complex for compilation."
        )
        provider = Provider(self, refusal(why), api.reply('{"score": 3}'))
        self.assert_result(self.run_agent(api, provider, shape="once", schema=fields(score=SCORE)), {"score": 3})
        self.assertEqual([bool(api.schema(body)) for body in provider.asked], [True, False])

"""What providers refuse although their SDKs' types allow it, from their references and their error messages."""

import json
import re

import anthropic
from apis import ANTHROPIC, CHAT, GEMINI, OLLAMA, RESPONSES

NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)
# As the docstring of `response_json_schema` in Google's SDK lists them, and as Ollama's `ToolProperty` has them.
OLLAMA_KEYWORDS = {"anyOf", "type", "items", "description", "enum", "properties", "required"}
GEMINI_KEYWORDS = OLLAMA_KEYWORDS | {"format", "title", "prefixItems", "minItems", "maxItems", "minimum", "maximum"}
GEMINI_KEYWORDS |= {"oneOf", "additionalProperties"}


def parts(schema):
    if isinstance(schema, dict):
        yield schema
        inner = [schema.get("items"), schema.get("additionalProperties")]
        inner += [part for word in ("anyOf", "oneOf", "allOf", "prefixItems") for part in schema.get(word, [])]
        inner += [part for word in ("properties", "$defs") for part in schema.get(word, {}).values()]
        for part in inner:
            yield from parts(part)


def check_schema(api, schema):
    assert schema["type"] == "object" and "properties" in schema, "the top must be an object with properties"
    assert not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not", "$ref"}, "the top must be plain"
    for part in parts(schema):
        assert part.get("type") != "array" or isinstance(part.get("items"), dict), "a list needs `items`"
        assert "$ref" not in part or part["$ref"].removeprefix("#/$defs/") in schema["$defs"], "a `$ref` leads nowhere"
        assert api is not GEMINI or part.keys() <= GEMINI_KEYWORDS, f"Gemini does not know all of {part}"
        assert api is not OLLAMA or part.keys() <= OLLAMA_KEYWORDS | {"additionalProperties"}, (
            f"Ollama drops from {part}"
        )


def check(api, body):
    assert api.calls(body) == [call for call, _ in api.results(body)], "each call needs its result, in order"
    for name, schema in api.tools(body).items():
        assert NAME.fullmatch(name), f"{name} is not a tool's name"
        check_schema(api, schema)
    if schema := api.schema(body):
        check_schema(api, schema)
    if api in (CHAT, RESPONSES, ANTHROPIC):
        assert len(set(api.calls(body))) == len(api.calls(body)) and all(api.calls(body)), "each call needs its own id"
    if api is CHAT:
        for message in body["messages"]:
            assert message.get("content") or message.get("tool_calls"), "a message is empty"
            assert message.get("tool_calls") != [], "`tool_calls` is empty"
            for call in message.get("tool_calls", []):
                assert NAME.fullmatch(call["function"]["name"]), "a call's name is not a tool's name"
                assert isinstance(json.loads(call["function"]["arguments"]), dict), "arguments are not an object"
    if api is RESPONSES:
        assert body["store"] is False and body["max_output_tokens"] >= 16
        assert all(tool["strict"] is False for tool in body.get("tools", [])), "a strict tool has no optional argument"
        for item, after in zip(body["input"], body["input"][1:], strict=False):
            assert item.get("type") != "reasoning" or "id" in after, "reasoning needs the item that followed it"
    if api is ANTHROPIC:
        check_anthropic(body)
    if api is GEMINI:
        for content in body["contents"]:
            calls = [part for part in content["parts"] if "functionCall" in part]
            assert content["parts"] and {"text": ""} not in content["parts"], "a part is empty"
            assert not calls or "thoughtSignature" in calls[0], "a turn's first call needs a signature"


def check_anthropic(body):
    roles = [message["role"] for message in body["messages"]]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "the roles must alternate"
    assert all(block["text"].strip() for block in ANTHROPIC.blocks(body, "text")), "a text block is blank"
    assert all(re.fullmatch(r"[\w-]+", id) for id in ANTHROPIC.calls(body)), "a call's id has other signs"
    assert json.dumps(body).count('"cache_control"') <= 4, "there are too many cache marks"
    for schema in ANTHROPIC.tools(body).values():
        assert all(re.fullmatch(r"[\w.-]{1,64}", name) for name in schema["properties"]), "an argument has an odd name"
    if schema := ANTHROPIC.schema(body):
        # The SDK moves into a description all that the API does not take, and closes each object.
        for sent, taken in zip(parts(schema), parts(anthropic.transform_schema(schema)), strict=True):
            for word in ("description", "additionalProperties"):
                assert sent.get(word) == taken.get(word), f"the SDK would not send {sent}"

"""The server that the conformance suite expects, built on the official Python SDK.

Usage: fixture.py (stdio | PORT) [session | stateless]. Without a generation it speaks both.
"""

import asyncio
import hmac
import json
import secrets
import sys
import warnings

import uvicorn
from mcp import MCPError, types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, PromptsListChanged, ToolsListChanged

warnings.simplefilter("ignore")  # The SDK deprecates sampling, roots and logging, which are what is being tested.

STATELESS = "2026-07-28"
BYTES = "cGF3bA=="
STRING = {"type": "string"}
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}
SEAL = secrets.token_bytes(16)
TOOLS = {}
bus = InMemorySubscriptionBus()


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "embedded"}}


def says(*content, **more):
    return types.CallToolResult.model_validate({"content": content, **more})


def tool(name, schema=None, **properties):
    def register(function):
        TOOLS[name] = (schema or {"type": "object", "properties": properties}, function)
        return function

    return register


def fixed(name, result, schema=None, **properties):
    @tool(name, schema, **properties)
    async def _(ctx, params):
        return result


def form(**properties):
    return {"method": "elicitation/create", "params": {"message": "Well?", "requestedSchema": obj(properties)}}


def obj(properties):
    return {"type": "object", "properties": properties}


def sample(words="Say something."):
    messages = [{"role": "user", "content": text(words)}]
    return {"method": "sampling/createMessage", "params": {"messages": messages, "maxTokens": 100}}


ROOTS = {"method": "roots/list", "params": {}}

fixed("test_simple_text", says(text("simple")))
fixed("test_image_content", says(IMAGE))
fixed("test_audio_content", says({"type": "audio", "data": BYTES, "mimeType": "audio/wav"}))
fixed("test_embedded_resource", says(embedded("test://embedded-resource")))
fixed("test_multiple_content_types", says(text("mixed"), IMAGE, embedded("test://mixed-content-resource")))
fixed("test_error_handling", says(text("failed on purpose"), isError=True))
fixed("test_reconnection", says(text("still here")))
fixed("test_streaming_elicitation", says(text("streamed")))
fixed("test_headers", says(text("mirrored")), region={"type": "string", "x-mcp-header": "Region"})
fixed(
    "json_schema_2020_12_tool",
    says(text("valid")),
    {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", **obj({"street": STRING, "city": STRING})}},
        **obj({"address": {"$ref": "#/$defs/address"}, **dict.fromkeys(["name", "phone", "email"], STRING)}),
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["name"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
)


@tool("test_logging_tool")
@tool("test_tool_with_logging")
async def logs(ctx, params):
    for step in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        await ctx.session.send_log_message("info", step, related_request_id=ctx.request_id)
        await asyncio.sleep(0.05)
    return says(text("logged"))


@tool("test_tool_with_progress")
async def progresses(ctx, params):
    for done in (0, 50, 100):
        await ctx.session.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return says(text("progressed"))


@tool("test_missing_capability")
async def needs_sampling(ctx, params):
    if ctx.session.client_capabilities.sampling is None:
        raise MCPError(-32021, "sampling is needed", {"requiredCapabilities": {"sampling": {}}})
    return says(text("capable"))


@tool("test_trigger_tool_change")
@tool("test_trigger_prompt_change")
async def announces(ctx, params):
    is_tools = "tool" in params.name
    await bus.publish(ToolsListChanged() if is_tools else PromptsListChanged())
    if ctx.protocol_version != STATELESS:
        await (ctx.session.send_tool_list_changed() if is_tools else ctx.session.send_prompt_list_changed())
    return says(text("announced"))


def sealed(number):
    return f"{number}.{hmac.digest(SEAL, str(number).encode(), 'sha256').hex()}"


async def ask_session(ctx, request):
    params = request["params"]
    if request["method"] == "roots/list":
        return await ctx.session.list_roots()
    if request["method"] == "elicitation/create":
        return await ctx.session.elicit_form(params["message"], params["requestedSchema"], ctx.request_id)
    messages = [types.SamplingMessage.model_validate(message) for message in params["messages"]]
    return await ctx.session.create_message(messages, max_tokens=100, related_request_id=ctx.request_id)


async def gather(ctx, params, rounds):
    """The last round's answers as text, or the result that asks for more. A session is asked in mid-call."""
    if ctx.protocol_version != STATELESS:
        answers = [await ask_session(ctx, request) for requests in rounds for request in requests.values()]
    else:
        states = {None: 0} | {sealed(number): number for number in range(len(rounds))}
        if (number := states.get(params.request_state)) is None:
            raise MCPError(-32602, "the requestState was tampered with")
        responses = params.input_responses or {}
        answers = [responses.get(key) for key in rounds[number]]
        number += None not in answers
        if number < len(rounds):
            more = {"inputRequests": rounds[number], "requestState": sealed(number)}
            return types.InputRequiredResult.model_validate(more)
    return "state-ok " + json.dumps([answer.model_dump(mode="json", exclude_none=True) for answer in answers])


def asks(name, *rounds, **properties):
    @tool(name, **properties)
    async def _(ctx, params):
        offered = ctx.session.client_capabilities.model_dump(exclude_none=True)
        wanted = [{key: one for key, one in each.items() if one["method"].split("/")[0] in offered} for each in rounds]
        answer = await gather(ctx, params, wanted if name.endswith("capabilities") else rounds)
        return says(text(answer)) if isinstance(answer, str) else answer


CHOICES = [{"const": f"value{n}", "title": f"Value {n}"} for n in (1, 2, 3)]
OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}
DEFAULTS = form(
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
ENUMS = form(
    untitledSingle=OPTIONS,
    titledSingle={"type": "string", "oneOf": CHOICES},
    legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
    untitledMulti={"type": "array", "items": OPTIONS},
    titledMulti={"type": "array", "items": {"anyOf": CHOICES}},
)
NAME, CONFIRM = form(name=STRING), form(ok={"type": "boolean"})

asks("test_sampling", {"sample": sample()}, prompt=STRING)
asks("test_elicitation", {"form": form(username=STRING, email=STRING)}, message=STRING)
asks("test_elicitation_sep1034_defaults", {"form": DEFAULTS})
asks("test_elicitation_sep1330_enums", {"form": ENUMS})
asks("test_input_required_result_elicitation", {"user_name": NAME})
asks("test_input_required_result_sampling", {"capital_question": sample()})
asks("test_input_required_result_list_roots", {"client_roots": ROOTS})
asks("test_input_required_result_request_state", {"confirm": CONFIRM})
asks("test_input_required_result_tampered_state", {"confirm": CONFIRM})
asks("test_input_required_result_multiple_inputs", {"user_name": NAME, "greeting": sample(), "client_roots": ROOTS})
asks("test_input_required_result_multi_round", {"step1": NAME}, {"step2": form(color=STRING)})
asks("test_input_required_result_capabilities", {"form": NAME, "sample": sample()})

RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "static"},
    "test://static-binary": {"mimeType": "image/png", "blob": BYTES},
    "test://watched-resource": {"mimeType": "text/plain", "text": "watched"},
}
PROMPTS = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
    "test_input_required_result_prompt": [],
}


def always(kind, **value):
    async def handler(ctx, params):
        return kind.model_validate(value)

    return handler


async def call_tool(ctx, params):
    if params.name not in TOOLS:
        raise MCPError(-32602, f"no tool {params.name}")
    return await TOOLS[params.name][1](ctx, params)


async def read_resource(ctx, params):
    uri = str(params.uri)
    found = {"mimeType": "text/plain", "text": uri} if uri.startswith("test://template/") else RESOURCES.get(uri)
    if found is None:
        raise MCPError(-32602 if ctx.protocol_version == STATELESS else -32002, "no such resource", {"uri": uri})
    return types.ReadResourceResult.model_validate({"contents": [{"uri": uri, **found}]})


async def get_prompt(ctx, params):
    args = params.arguments or {}
    content = [text(json.dumps(args))]
    if params.name == "test_input_required_result_prompt":
        answer = await gather(ctx, params, [{"user_context": form(context=STRING)}])
        if not isinstance(answer, str):
            return answer
    elif params.name == "test_prompt_with_image":
        content.insert(0, IMAGE)
    elif "resourceUri" in args:
        content.insert(0, embedded(args["resourceUri"]))
    return types.GetPromptResult.model_validate({"messages": [{"role": "user", "content": c} for c in content]})


def described(name, **more):
    return {"name": name, "description": name, **more}


tools = [described(name, inputSchema=schema, annotations={"readOnlyHint": True}) for name, (schema, _) in TOOLS.items()]
prompts = [described(name, arguments=[described(arg) for arg in args]) for name, args in PROMPTS.items()]
server = Server(
    "fixture",
    version="1",
    on_list_tools=always(types.ListToolsResult, tools=tools),
    on_call_tool=call_tool,
    on_list_resources=always(types.ListResourcesResult, resources=[described(uri, uri=uri) for uri in RESOURCES]),
    on_list_resource_templates=always(
        types.ListResourceTemplatesResult,
        resourceTemplates=[described("template", uriTemplate="test://template/{id}/data")],
    ),
    on_read_resource=read_resource,
    on_subscribe_resource=always(types.EmptyResult),
    on_unsubscribe_resource=always(types.EmptyResult),
    on_subscriptions_listen=ListenHandler(bus),
    on_list_prompts=always(types.ListPromptsResult, prompts=prompts),
    on_get_prompt=get_prompt,
    on_completion=always(types.CompleteResult, completion={"values": ["one"]}),
    on_set_logging_level=always(types.EmptyResult),
)


def speak_only(generation):
    refused = {"session": "server/discover", "stateless": "initialize"}[generation]

    async def middleware(ctx, call_next):
        if ctx.method == refused:
            raise MCPError(-32601, "Method not found")
        return await call_next(ctx)

    server.middleware.append(middleware)


async def serve_stdio():
    async with stdio_server() as (incoming, outgoing):
        await server.run(
            incoming, outgoing, server.create_initialization_options(NotificationOptions(True, True, True))
        )


if __name__ == "__main__":
    for only in sys.argv[2:]:
        speak_only(only)
    if sys.argv[1] == "stdio":
        asyncio.run(serve_stdio())
    else:
        uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="critical")

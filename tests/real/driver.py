"""Drives the official Python client. driver.mjs does the same for the TypeScript ones.

The one argument is JSON: `stateless`, `root`, and either `url` or `command` and `cwd`. Each input line is
[verb, argument…], and is answered by one output line: {"result"} or {"error"}, with what was `heard` meanwhile.
"""

import asyncio
import contextlib
import json
import sys
import warnings

from mcp import Client, MCPError, StdioServerParameters, types

warnings.simplefilter("ignore")  # The SDK deprecates sampling, roots and logging, which are what is being tested.

setup = json.loads(sys.argv[1])
heard = []


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def sampled(context, params):
    heard.append({"method": "sampling/createMessage"})
    return types.CreateMessageResult(role="assistant", model="test", content=types.TextContent(text="a sample"))


async def elicited(context, params):
    heard.append({"method": "elicitation/create"})
    return types.ElicitResult(action="accept", content={"name": "a name"})


async def roots(context):
    heard.append({"method": "roots/list"})
    return types.ListRootsResult(roots=[types.Root(uri=setup["root"])])


async def progressed(progress, total, message):
    heard.append({"method": "notifications/progress", "params": {"progress": progress}})


async def notified(message):
    if not isinstance(message, Exception) and message.method != "notifications/progress":
        heard.append(plain(message))


async def every(fetch, member):
    items, cursor = [], None
    while True:
        page = plain(await fetch(cursor=cursor))
        items += page[member]
        if not (cursor := page.get("nextCursor")):
            return items


async def main():
    server = setup.get("url") or StdioServerParameters(
        command=setup["command"][0], args=setup["command"][1:], cwd=setup["cwd"]
    )
    options = {
        "mode": "auto" if setup["stateless"] else "legacy",
        "sampling_callback": sampled,
        "elicitation_callback": elicited,
        "list_roots_callback": roots,
        "message_handler": notified,
        "log_level": "debug",
    }
    async with Client(server, **options) as client, contextlib.AsyncExitStack() as listening:

        async def subscribe(uri):
            if setup["stateless"]:
                await listening.enter_async_context(client.listen(resource_subscriptions=[uri]))
            else:
                await client.subscribe_resource(uri)

        verbs = {
            "version": lambda: asyncio.sleep(0, client.protocol_version),
            "tools": lambda: every(client.list_tools, "tools"),
            "prompts": lambda: every(client.list_prompts, "prompts"),
            "resources": lambda: every(client.list_resources, "resources"),
            "templates": lambda: every(client.list_resource_templates, "resourceTemplates"),
            "call": lambda name, args: client.call_tool(name, args, progress_callback=progressed),
            "prompt": client.get_prompt,
            "read": client.read_resource,
            "complete": lambda name, argument: client.complete(types.PromptReference(name=name), argument),
            "subscribe": subscribe,
        }
        while line := await asyncio.to_thread(sys.stdin.readline):
            verb, *arguments = json.loads(line)
            try:
                result = await verbs[verb](*arguments)
                answer = {"result": plain(result) if hasattr(result, "model_dump") else result}
            except MCPError as error:
                answer = {"error": error.message}
            print(json.dumps({**answer, "heard": heard}), flush=True)
            heard.clear()


asyncio.run(main())

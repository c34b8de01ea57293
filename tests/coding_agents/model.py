"""A model that follows a script, in the four APIs that the agents speak.

A script is a generator. It yields a Call, or a list of them to be made at once, and is sent what the agent says came of
that. So between two calls a test can look at the project, or act as the person.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

LAST_WORDS = "That is all."


class Call(NamedTuple):
    tool: str
    args: object


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects_in(item)


def results_in(request):
    """What came of each call, by its id, in whichever API."""
    found = {}
    for item in objects_in([request.get(key) for key in ("messages", "input", "contents")]):
        if key := item.get("tool_use_id") or item.get("tool_call_id"):
            found[key] = item.get("content")
        elif "call_id" in item and "output" in item:
            found[item["call_id"]] = item["output"]
        elif "id" in item and "response" in item:
            found[item["id"]] = item["response"]
    return {key: words_of(result) for key, result in found.items()}


def words_of(result):
    if isinstance(result, str):
        return result
    return "\n".join(text for item in objects_in(result) for text in item.values() if isinstance(text, str))


def anthropic(calls, name):
    usage = {"input_tokens": 9, "output_tokens": 9}
    yield {"type": "message_start", "message": {"id": name, "role": "assistant", "content": [], "usage": usage}}
    blocks = [
        (
            {"type": "tool_use", "id": key, "name": call.tool, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(call.args)},
        )
        for key, call in calls.items()
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS})]
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def openai_responses(calls, name):
    def item_of(call):
        if isinstance(call.args, str):
            return {"type": "custom_tool_call", "input": call.args}
        return {"type": "function_call", "arguments": json.dumps(call.args)}

    items = [{"call_id": key, "name": call.tool, **item_of(call)} for key, call in calls.items()]
    words = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORDS}]}
    for item in items or [words]:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name}}


def openai_chat(calls, name):
    made = [
        {"index": at, "id": key, "type": "function", "function": {"name": tool, "arguments": json.dumps(args)}}
        for at, (key, (tool, args)) in enumerate(calls.items())
    ]
    delta = {"role": "assistant", **({"tool_calls": made} if made else {"content": LAST_WORDS})}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if made else "stop"}
    yield {"id": name, "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": [choice]}


def gemini(calls, _name):
    parts = [{"functionCall": {"id": key, "name": call.tool, "args": call.args}} for key, call in calls.items()]
    content = {"role": "model", "parts": parts or [{"text": LAST_WORDS}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


APIS = {"messages": anthropic, "responses": openai_responses, "completions": openai_chat}


class Script:
    def __init__(self, prompt, steps):
        self.prompt, self.steps = prompt, steps
        self.made, self.waiting, self.is_parallel = 0, {}, False
        self.has_ended, self.error = False, None

    def next_calls(self, results):
        """A request that lacks the last results is a retry, and gets the same calls."""
        answers = [text for key in self.waiting for given, text in results.items() if given.endswith(key)]
        if self.has_ended or len(answers) < len(self.waiting):
            return self.waiting
        try:
            step = self.steps.send(answers if self.is_parallel else next(iter(answers), None))
        except Exception as error:  # noqa: BLE001 - `Model.check` raises it on the test's thread.
            step, self.has_ended = [], True
            self.error = None if isinstance(error, StopIteration) else error
        self.is_parallel = isinstance(step, list)
        calls = step if self.is_parallel else [step]
        self.waiting = {f"{self.prompt}_{self.made + at}": call for at, call in enumerate(calls)}
        self.made += len(calls)
        return self.waiting


class Model(ThreadingHTTPServer):
    """Each script answers the conversation whose prompt is its name. The first that is in a request counts."""

    def __init__(self, **scripts):
        super().__init__(("127.0.0.1", 0), Handler)
        self.scripts = [Script(prompt, steps) for prompt, steps in scripts.items()]
        self.url, self.replies = f"http://127.0.0.1:{self.server_port}", 0
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def check(self, output):
        for script in self.scripts:
            if script.error:
                raise script.error
            assert script.has_ended, f"the agent stopped at {script.waiting}:\n{output}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        request, name = json.loads(text), self.path.split("?")[0].rsplit("/", 1)[-1]
        api = gemini if name.endswith("streamGenerateContent") else APIS.get(name)
        if api is None:
            return self.send_error(404)
        # A request with no tools only wants a title or a summary.
        script = next((it for it in self.server.scripts if it.prompt in text and request.get("tools")), None)
        calls = script.next_calls(results_in(request)) if script else {}
        self.server.replies += 1
        lines = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in api(calls, f"reply_{self.server.replies}")
        ]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(lines + ["data: [DONE]\n\n"] * (api is openai_chat)).encode())

    def log_message(self, *_):
        pass

"""Each API's replies, and where its requests keep things."""

import itertools
import json

IDS = itertools.count()
SIGNATURE = "c2lnbmVk"


class Chat:
    name, provider, path = "chat", "openai", "/v1/chat/completions"
    finished, cut_off, refused = "stop", "length", "content_filter"

    def reply(self, text=None, calls=(), stop=None):
        """A call is a tool's name and its arguments. Every reply has reasoning, and costs 100 tokens in and 20 out."""
        details = [{"type": "reasoning.encrypted", "data": SIGNATURE, "index": 0}]
        message = {"role": "assistant", "content": text, "reasoning_content": "Hm.", "reasoning_details": details}
        for name, args in calls:
            function = {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)}
            signed = {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
            call = {"id": f"functions.{name}:{next(IDS)}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call | signed)
        choice = {"index": 0, "message": message, "finish_reason": stop or ("tool_calls" if calls else "stop")}
        usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 120}
        return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}

    def turn(self, reply):
        """The items of a later request's history that must be this reply."""
        return [reply["choices"][0]["message"]]

    def history(self, body):
        return body["messages"][1:]

    def calls(self, body):
        """What ties each call to its result."""
        return [call["id"] for message in body["messages"] for call in message.get("tool_calls", [])]

    def results(self, body):
        return [(each["tool_call_id"], each["content"]) for each in body["messages"] if each["role"] == "tool"]

    def tools(self, body):
        return {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", [])}

    def schema(self, body):
        return body.get("response_format", {}).get("json_schema", {}).get("schema")

    def effort(self, body):
        return body.get("reasoning_effort")


class Responses:
    name, provider, path = "responses", "openai-responses", "/v1/responses"
    finished, cut_off, refused = None, "max_output_tokens", "content_filter"

    def reply(self, text=None, calls=(), stop=None):
        output = [{"type": "reasoning", "id": f"rs_{next(IDS)}", "summary": [], "encrypted_content": SIGNATURE}]
        if text:
            output.append(self.message(text, "commentary" if calls else "final_answer"))
        for name, args in calls:
            ids = {"id": f"fc_{next(IDS)}", "call_id": f"call_{next(IDS)}"}
            arguments = args if isinstance(args, str) else json.dumps(args)
            output.append({"type": "function_call", **ids, "name": name, "arguments": arguments, "status": "completed"})
        usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0}}
        usage |= {"output_tokens": 20, "output_tokens_details": {"reasoning_tokens": 15}, "total_tokens": 120}
        status = {"status": "incomplete", "incomplete_details": {"reason": stop}} if stop else {"status": "completed"}
        usual = {"id": "r", "object": "response", "created_at": 1, "model": "m", "tools": [], "tool_choice": "auto"}
        return usual | status | {"parallel_tool_calls": True, "error": None, "output": output, "usage": usage}

    def message(self, text, phase):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        said = {"role": "assistant", "status": "completed", "phase": phase, "content": content}
        return {"type": "message", "id": f"msg_{next(IDS)}"} | said

    def turn(self, reply):
        return reply["output"]

    def history(self, body):
        return body["input"]

    def calls(self, body):
        return [item["call_id"] for item in body["input"] if item.get("type") == "function_call"]

    def results(self, body):
        return [(item["call_id"], item["output"]) for item in body["input"] if "output" in item]

    def tools(self, body):
        return {tool["name"]: tool["parameters"] for tool in body.get("tools", [])}

    def schema(self, body):
        return body.get("text", {}).get("format", {}).get("schema")

    def effort(self, body):
        return body.get("reasoning", {}).get("effort")


class Anthropic:
    name, provider, path = "anthropic", "anthropic", "/v1/messages"
    finished, cut_off, refused = "end_turn", "max_tokens", "refusal"

    def reply(self, text=None, calls=(), stop=None):
        blocks = [{"type": "redacted_thinking", "data": SIGNATURE}, *([{"type": "text", "text": text}] if text else [])]
        for name, args in calls:
            blocks.append({"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE})
            blocks.append({"type": "tool_use", "id": f"toolu_{next(IDS)}", "name": name, "input": args})
        usage = {"input_tokens": 10, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60}
        said = {"content": blocks, "stop_reason": stop or ("tool_use" if calls else "end_turn")}
        return {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "usage": usage | {"output_tokens": 20},
        } | said

    def turn(self, reply):
        return [{"role": "assistant", "content": reply["content"]}]

    def history(self, body):
        return body["messages"]

    def blocks(self, body, kind):
        return [block for message in body["messages"] for block in message["content"] if block["type"] == kind]

    def calls(self, body):
        return [block["id"] for block in self.blocks(body, "tool_use")]

    def results(self, body):
        return [(block["tool_use_id"], block["content"]) for block in self.blocks(body, "tool_result")]

    def tools(self, body):
        return {tool["name"]: tool["input_schema"] for tool in body.get("tools", [])}

    def schema(self, body):
        return body.get("output_config", {}).get("format", {}).get("schema")

    def effort(self, body):
        return body.get("output_config", {}).get("effort")


class Gemini:
    name, provider, path = "gemini", "gemini", "/v1beta/models/m:generateContent"
    finished, cut_off, refused = "STOP", "MAX_TOKENS", "SAFETY"

    def reply(self, text=None, calls=(), stop=None):
        parts = [{"text": "Hm.", "thought": True, "thoughtSignature": SIGNATURE}, *([{"text": text}] if text else [])]
        for name, args in calls:
            call = {"id": f"g{next(IDS)}", "name": name, "args": args}
            parts.append({"functionCall": call, "thoughtSignature": SIGNATURE})
        usage = {"promptTokenCount": 90, "cachedContentTokenCount": 60, "toolUsePromptTokenCount": 10}
        usage |= {"candidatesTokenCount": 5, "thoughtsTokenCount": 15}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": stop or "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}

    def turn(self, reply):
        return [reply["candidates"][0]["content"]]

    def history(self, body):
        return body["contents"]

    def parts(self, body, kind):
        return [part[kind] for content in body["contents"] for part in content["parts"] if kind in part]

    def calls(self, body):
        return [(call.get("id") or None, call["name"]) for call in self.parts(body, "functionCall")]

    def results(self, body):
        results = self.parts(body, "functionResponse")
        return [((result.get("id"), result["name"]), result["response"]["output"]) for result in results]

    def tools(self, body):
        declared = [each for tool in body.get("tools", []) for each in tool["functionDeclarations"]]
        return {each["name"]: each["parametersJsonSchema"] for each in declared}

    def schema(self, body):
        return body["generationConfig"].get("responseJsonSchema")

    def effort(self, body):
        return body["generationConfig"].get("thinkingConfig", {}).get("thinkingLevel", "").lower() or None


class Ollama(Chat):
    name, provider, path = "ollama", "ollama", "/api/chat"
    finished, cut_off, refused = "stop", "length", None

    def reply(self, text=None, calls=(), stop=None):
        message = {"role": "assistant", "content": text or "", "thinking": SIGNATURE}
        for index, (name, args) in enumerate(calls):
            call = {"id": f"call_{next(IDS)}", "function": {"index": index, "name": name, "arguments": args}}
            message.setdefault("tool_calls", []).append(call)
        counts = {"prompt_eval_count": 100, "eval_count": 20}
        return {"model": "m", "message": message, "done": True, "done_reason": stop or "stop"} | counts

    def turn(self, reply):
        return [reply["message"]]

    def calls(self, body):
        calls = [call for message in body["messages"] for call in message.get("tool_calls", [])]
        return [(call.get("id") or None, call["function"]["name"]) for call in calls]

    def results(self, body):
        results = [message for message in body["messages"] if message["role"] == "tool"]
        return [((result.get("tool_call_id"), result["tool_name"]), result["content"]) for result in results]

    def schema(self, body):
        return body["format"] if isinstance(body.get("format"), dict) else None

    def effort(self, body):
        return body.get("think")


APIS = CHAT, RESPONSES, ANTHROPIC, GEMINI, OLLAMA = Chat(), Responses(), Anthropic(), Gemini(), Ollama()

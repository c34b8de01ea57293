"""Checks a body against the types of its provider's SDK. A member that the SDK does not know is a fault."""

import collections.abc
import functools
import json
import types
import typing
import warnings

import anthropic.types
import ollama._types
import openai.types.chat
import openai.types.responses
import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google.genai import types as google
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

# Reasoning that compatible servers add to Chat Completions.
CHAT_EXTENSIONS = {"reasoning_content", "reasoning_details", "extra_content"}
# Ollama's server has these, and its Python SDK has not. tests/model sends them to the real server.
OLLAMA_SERVER_ONLY = {"truncate", "shift", "id", "index", "tool_call_id", "anyOf"}


@functools.cache
def members(kind):
    return typing_extensions.get_type_hints(kind, include_extras=True)


def faults(value, kind, place="body", allowed=frozenset()):
    """Pydantic would pass over a TypedDict's unknown keys, and never look inside an Iterable."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return faults(value, args[0], place, allowed)
    if origin in (typing.Union, types.UnionType):
        each = [faults(value, branch, place, allowed) for branch in args]
        return min(each, key=lambda found: (len(found), -len("".join(found))))
    if origin is typing.Literal:
        return [] if value in args else [f"{place} is {value!r}"]
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        known = members(kind)
        required = {name for name, member in known.items() if typing.get_origin(member) is typing.Required}
        found = [f"{place}.{name} is missing" for name in required - value.keys()]
        found += [f"{place}.{name} is unknown" for name in value.keys() - known.keys() - allowed]
        names = value.keys() & known.keys()
        return found + [
            fault for name in names for fault in faults(value[name], known[name], f"{place}.{name}", allowed)
        ]
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence) and isinstance(value, list):
        return [fault for at, item in enumerate(value) for fault in faults(item, args[0], f"{place}[{at}]", allowed)]
    if kind is object or type(value) is (origin or kind) or (kind, type(value)) == (float, int):
        return []
    return [f"{place} is a {type(value).__name__}"]


def dropped(sent, kept, place="body"):
    """The members that a Pydantic model did not keep."""
    if isinstance(sent, list):
        return [fault for at, item in enumerate(sent) for fault in dropped(item, kept[at], f"{place}[{at}]")]
    if not isinstance(sent, dict):
        return []
    found = [f"{place}.{name} is unknown" for name in sent.keys() - kept.keys() - OLLAMA_SERVER_ONLY]
    return found + [fault for name in sent.keys() & kept.keys() for fault in dropped(sent[name], kept[name], name)]


class GenerateContent(google._common.BaseModel):
    contents: list[google.Content]
    system_instruction: google.Content
    tools: list[google.Tool] | None = None
    generation_config: google.GenerationConfig


def gemini(body):
    # The SDK only warns of a value that an enum does not have.
    with warnings.catch_warnings(action="error", category=UserWarning):
        GenerateContent.model_validate_json(json.dumps(body))
    return []


def ollama_chat(body):
    ollama._types.ChatRequest.model_validate(body)
    kinds = {"messages": ollama.Message, "tools": ollama.Tool}
    kept = {
        name: [kind(**item).model_dump(by_alias=True) for item in body.get(name, [])] for name, kind in kinds.items()
    }
    kept["options"] = ollama.Options(**body["options"]).model_dump()
    return dropped(body, {name: body.get(name) for name in ollama._types.ChatRequest.model_fields} | kept)


REQUESTS = {
    "chat": lambda body: faults(body, CompletionCreateParamsNonStreaming, allowed=CHAT_EXTENSIONS),
    "responses": lambda body: faults(body, ResponseCreateParamsNonStreaming),
    "anthropic": lambda body: faults(body, MessageCreateParamsNonStreaming),
    "gemini": gemini,
    "ollama": ollama_chat,
}
REPLIES = {
    "chat": openai.types.chat.ChatCompletion,
    "responses": openai.types.responses.Response,
    "anthropic": anthropic.types.Message,
    "gemini": google.GenerateContentResponse,
    "ollama": ollama.ChatResponse,
}


def request_faults(api, body):
    try:
        return REQUESTS[api](body)
    except (ValueError, UserWarning) as error:
        return [str(error)]

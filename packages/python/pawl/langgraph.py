"""Puts the tools of a LangGraph `ToolNode` behind Pawl.

guard = PawlGuard(pawl)
node = ToolNode(tools, wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call)
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from . import _json
from ._action import Action
from ._client import Pawl
from ._errors import Failed
from ._guard import Call, Decision, Guard, Outcome, Settings, Steps, describe
from ._running import Supplied

__all__ = ["PawlGuard"]

Result = ToolMessage | Command[Any]

_LAPSED = "Its proposal expired, or went stale, before the run was resumed. It has not run."


@dataclass
class _Step:
    """The calls that one run of a node makes side by side. They share its resume values, so one asks for them all."""

    state: Any
    """Held so that no other object gets its `id`."""
    calls: list[ToolCall]
    arrived: int = 0
    asked: Future[dict[str, Outcome]] = field(default_factory=Future)
    """The outcomes that were settled by asking."""


class PawlGuard:
    """A proposal interrupts the graph, with the request that LangChain's `HumanInTheLoopMiddleware` makes.

    Args:
        tools: For each tool, its options or just its tier. `None` leaves it unguarded. The rest are irreversible.
        by: Who answers the interrupts, unless a decision has a "by". By default it is the OS user.
        accept_approvals: With `False`, only the inbox and the commands approve.
    """

    def __init__(
        self, pawl: Pawl, tools: Settings | None = None, *, by: str | None = None, accept_approvals: bool = True
    ) -> None:
        self._guard = Guard(pawl, tools, by, accept_approvals)
        self._schemas: dict[str, tuple[BaseTool, dict[str, Any]]] = {}
        self._steps: dict[tuple[int, Any], _Step] = {}
        self._lock = threading.Lock()

    def declare(self, tools: Iterable[Any]) -> None:
        """Declares tools before the graph first calls one, so that the undos which wait for them run at once."""
        self._guard.do(self._declare(tools))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]) -> Result:
        step, is_first = self._join(request)
        if is_first:
            try:
                step.asked.set_result(self._guard.do(self._ask(request, step.calls)))
            except BaseException as error:
                step.asked.set_exception(error)
        outcome = step.asked.result().get(request.tool_call["id"] or "")
        if request.tool is None or not self._guard.covers(request.tool.name):
            return handler(request)
        return _result(request, outcome or self._guard.do(self._run(request, handler, is_async=False)))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        step, is_first = self._join(request)
        if is_first:
            try:
                step.asked.set_result(await self._guard.ado(self._ask(request, step.calls)))
            except BaseException as error:
                step.asked.set_exception(error)
        asked = step.asked.result() if is_first else await asyncio.shield(asyncio.wrap_future(step.asked))
        if request.tool is None or not self._guard.covers(request.tool.name):
            return await handler(request)
        outcome = asked.get(request.tool_call["id"] or "")
        return _result(request, outcome or await self._guard.ado(self._run(request, handler, is_async=True)))

    def _join(self, request: ToolCallRequest) -> tuple[_Step, bool]:
        key = (id(request.state), request.runtime.config.get("configurable", {}).get("checkpoint_ns"))
        with self._lock:
            step = self._steps.pop(key, None) or _Step(request.state, _calls_beside(request))
            step.arrived += 1
            if step.arrived < len(step.calls):
                self._steps[key] = step
            return step, step.arrived == 1

    def _declare(self, tools: Iterable[Any]) -> Steps[None]:
        for tool in tools:
            if isinstance(tool, BaseTool) and self._guard.covers(tool.name):
                if self._schemas.get(tool.name, (None,))[0] is not tool:
                    self._schemas[tool.name] = (tool, convert_to_openai_tool(tool)["function"].get("parameters", {}))
                yield from self._guard.declare(tool.name, tool.description, self._schemas[tool.name][1])

    def _ask(self, request: ToolCallRequest, calls: list[ToolCall]) -> Steps[dict[str, Outcome]]:
        """Interrupts the graph while any of the calls needs approval, before one of them has run."""
        tools = {tool.name: tool for tool in [*request.runtime.tools, request.tool] if tool is not None}
        yield from self._declare(tools.values())
        waiting: dict[str, Action] = {}
        for call in calls:
            is_guarded = call["name"] in tools and self._guard.covers(call["name"])
            if is_guarded and (action := (yield from self._guard.look(_call_of(request, call)))):
                waiting[call["id"] or ""] = action
        if not waiting:
            return {}
        shown = _request_for(list(waiting.values()))
        answers, pause = _answers_to(shown)
        outcomes: dict[str, Outcome] = {}
        decisions = _decisions_in(answers[-1] if answers else None, list(waiting.values()))
        for (call_id, action), decision in zip(waiting.items(), decisions, strict=True):
            if answers and not action.replayed:
                # Old answers are read again at each resume, and none of them was about this proposal.
                outcomes[call_id] = yield from self._guard.withdraw(action, _LAPSED)
            else:
                outcomes[call_id] = (yield from self._guard.decide(action, decision)) if decision else Outcome(action)
        if any(outcome.state == "proposed" for outcome in outcomes.values()):
            shown.update(_request_for([it.action for it in outcomes.values() if it.action and it.action.pending]))
            raise pause
        return {call_id: outcome for call_id, outcome in outcomes.items() if outcome.refusal}

    def _run(self, request: ToolCallRequest, handler: Callable[..., Any], *, is_async: bool) -> Steps[Outcome]:
        errors: list[Exception] = []

        def execute(granted: dict[str, Any]) -> Any:
            call: ToolCall = {**request.tool_call, "args": granted}
            return handler(request.override(tool_call=call, tool=_watched(request.tool, errors)))

        def record(result: Any) -> Any:
            message = _message_in(result)
            if message is not None and message.status == "error":
                # The node may turn any exception into such a message, and only some mean that the call failed.
                raise errors[-1] if errors else Failed(message.text)
            return _value_of(message.content) if message else None

        supplied = Supplied(execute, is_async, record, failures=(ToolException,), pauses=(GraphBubbleUp,))
        yield from self._declare([request.tool])
        return (yield from self._guard.run(_call_of(request, request.tool_call), supplied))


def _call_of(request: ToolCallRequest, call: ToolCall) -> Call:
    if not call["id"]:
        raise ValueError(f"The call to `{call['name']}` has no id, so Pawl could not know it again after a crash.")
    thread = request.runtime.config.get("configurable", {}).get("thread_id")
    return Call(call["name"], call["args"], call["id"], None if thread is None else str(thread))


def _calls_beside(request: ToolCallRequest) -> list[ToolCall]:
    """A node that was reached by a `Send`, as in `create_agent`, makes one call. Any other makes all of a message's."""
    if "__pregel_push" in request.runtime.config.get("metadata", {}).get("langgraph_triggers", ()):
        return [request.tool_call]
    state = request.state
    channels = [state] if isinstance(state, list) else (state if isinstance(state, Mapping) else vars(state)).values()
    for messages in channels:
        for message in reversed(messages) if isinstance(messages, list) else ():
            if isinstance(message, AIMessage) and request.tool_call in message.tool_calls:
                return message.tool_calls
    return [request.tool_call]


def _request_for(actions: list[Action]) -> dict[str, Any]:
    return {
        "action_requests": [
            {"name": it.tool, "args": it.args, "description": it.ask, "pawl": describe(it)} for it in actions
        ],
        "review_configs": [
            {"action_name": it.tool, "allowed_decisions": ["approve", "edit", "reject"]} for it in actions
        ],
    }


def _answers_to(shown: dict[str, Any]) -> tuple[list[Any], GraphInterrupt]:
    """Every value that the node has been resumed with, oldest first, and the exception that would pause it again."""
    answers = []
    while True:
        try:
            answers.append(interrupt(shown))
        except GraphInterrupt as pause:
            return answers, pause


def _decisions_in(answer: Any, actions: list[Action]) -> list[Decision | None]:
    """Anything that is not a decision for each of the actions only has Pawl look again."""
    given = answer["decisions"] if isinstance(answer, Mapping) and "decisions" in answer else [answer] * len(actions)
    if not isinstance(given, list) or len(given) != len(actions):
        return [None] * len(actions)
    return [_decision_in(each, action) for each, action in zip(given, actions, strict=True)]


def _decision_in(given: Any, action: Action) -> Decision | None:
    if isinstance(given, bool):
        return Decision(given)
    fields = given if isinstance(given, Mapping) else {"type": given}
    kind, why, by, edited = (fields.get(name) for name in ("type", "message", "by", "edited_action"))
    if kind in ("approve", "reject"):
        return Decision(kind == "approve", why=why, by=by)
    if kind == "edit" and isinstance(edited, Mapping) and isinstance(edited.get("args"), Mapping):
        return Decision(True, edited["args"], why, by) if edited.get("name", action.tool) == action.tool else None
    return None


def _watched(tool: Any, errors: list[Exception]) -> Any:
    """A copy of the tool that notes what it raises."""

    def invoke(*args: Any, **kwargs: Any) -> Any:
        try:
            return tool.invoke(*args, **kwargs)
        except Exception as error:
            errors.append(error)
            raise

    async def ainvoke(*args: Any, **kwargs: Any) -> Any:
        try:
            return await tool.ainvoke(*args, **kwargs)
        except Exception as error:
            errors.append(error)
            raise

    watched = tool.model_copy()
    vars(watched).update(invoke=invoke, ainvoke=ainvoke)
    return watched


def _message_in(result: Any) -> ToolMessage | None:
    if isinstance(result, Command):
        result = result.update.get("messages") if isinstance(result.update, Mapping) else result.update
    if isinstance(result, list):
        return next(filter(None, map(_message_in, result)), None)
    return result if isinstance(result, ToolMessage) else None


def _value_of(content: Any) -> Any:
    """LangChain has made text of a dict or a list. An undo and a `secret` need its fields."""
    try:
        return _json.plain(_json.loads(content)) if isinstance(content, str) and content[:1] in "{[" else content
    except (ValueError, RecursionError):
        return content


def _result(request: ToolCallRequest, outcome: Outcome) -> Result:
    if outcome.error:
        raise outcome.error
    own: Result | None = outcome.ran.value if outcome.ran else None
    if own is None or outcome.state in ("unknown", "unsent"):
        value, is_done = outcome.value, outcome.state == "done"
        content = outcome.words() if not is_done else value if isinstance(value, str) else _json.dumps(value)
        name, call_id = request.tool_call["name"], request.tool_call["id"]
        own = ToolMessage(content, name=name, tool_call_id=call_id, status="success" if is_done else "error")
    if (note := outcome.note()) and outcome.state == "done" and isinstance(own, ToolMessage):
        noted = f"{note}\n{own.content}" if isinstance(own.content, str) else [note, *own.content]
        return own.model_copy(update={"content": noted})
    return own

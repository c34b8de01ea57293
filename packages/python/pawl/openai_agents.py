"""Puts the function tools of an agent of the OpenAI Agents SDK behind Pawl.

agent = guard(pawl, Agent(name="support", tools=[refund]))
"""

from __future__ import annotations

import copy
import inspect
import json
from typing import Any, TypeVar

from agents import Agent, AgentHooks, FunctionTool, RunContextWrapper, RunState
from agents.tool import maybe_invoke_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from . import _json
from ._client import Pawl
from ._connection import log
from ._guard import Call, Decision, Guard, Settings
from ._running import Supplied

__all__ = ["apply_decisions", "guard"]

C = TypeVar("C")


def guard(
    pawl: Pawl, agent: Agent[C], tools: Settings | None = None, *, by: str | None = None, accept_approvals: bool = True
) -> Agent[C]:
    """A copy of the agent whose function tools go through the gate. A proposal is one of a run's `interruptions`.

    Args:
        tools: For each tool, its options or just its tier. `None` leaves it unguarded. The rest are irreversible.
        by: Who answers the interruptions. By default it is the OS user.
        accept_approvals: With `False`, only the inbox and the commands approve.
    """
    if agent.mcp_servers:
        log.warning("The `mcp_servers` of %s are guarded only if they are behind `pawl mcp`.", agent.name)
    gate = Guard(pawl, tools, by, accept_approvals)
    # An agent that is used as a tool pauses and resumes in its own way. Its own tools are the ones to guard.
    functions = [it for it in agent.tools if isinstance(it, FunctionTool) and not getattr(it, "_is_agent_tool", False)]
    if unknown := set(gate.settings) - {getattr(it, "qualified_name", it.name) for it in agent.tools}:
        raise ValueError(f"The agent has no tool named {', '.join(sorted(unknown))}.")
    guarded = {id(tool): _guarded(gate, tool) for tool in functions if gate.covers(tool.qualified_name)}
    hooks = _Denials(gate, {tool.qualified_name for tool in guarded.values()}, agent.hooks)
    return agent.clone(tools=[guarded.get(id(tool), tool) for tool in agent.tools], hooks=hooks)


async def apply_decisions(pawl: Pawl, state: RunState[Any, Any]) -> None:
    """Answers the interruptions that people have decided in the inbox or with the commands, and leaves the rest.

    Each is marked as approved, so that the run reaches its tool. Pawl then runs it, or tells the model why not.
    """
    gate = Guard(pawl, None, None, accept_approvals=False)
    for paused in state.get_interruptions():
        args = _arguments_in(paused.arguments or "")
        if args is None or not paused.qualified_name or not paused.call_id:
            continue
        call = Call(paused.qualified_name, args, paused.call_id, None)
        if not gate.is_declared(call.tool):
            continue
        waiting = await gate.ado(gate.look(call))
        if waiting.state == "approved" if waiting else await gate.ado(gate.has_action(call)):
            state.approve(paused)


def _guarded(gate: Guard, tool: FunctionTool) -> FunctionTool:
    name = tool.qualified_name
    gate.do(gate.declare(name, tool.description, tool.params_json_schema))
    # The SDK turns an exception into a result, which Pawl would record as `done`.
    raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def own_approval(context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        needs = tool.needs_approval(context, args, call_id) if callable(tool.needs_approval) else tool.needs_approval
        return bool(await needs if inspect.isawaitable(needs) else needs)

    async def needs_approval(context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        action = await gate.ado(gate.look(Call(name, args, call_id, None)))
        return action.state == "proposed" if action else await own_approval(context, args, call_id)

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        given = _arguments_in(arguments)
        if given is None:
            return "The arguments are not a JSON object, so the tool has not run."

        async def execute(granted: dict[str, Any]) -> Any:
            return await raising.on_invoke_tool(context, arguments if granted == given else _json.dumps(granted))

        call, supplied = Call(name, given, context.tool_call_id, None), Supplied(execute, True, lambda value: value)
        if context.is_tool_approved(name, call.id):
            # `always_approve` holds for every call, even one that does not exist.
            is_standing = bool(context.is_tool_approved(name, f"{call.id} (any other)"))
            outcome = await gate.ado(gate.resume(call, supplied, Decision(True), is_standing=is_standing))
        else:
            outcome = await gate.ado(gate.run(call, supplied))
        if outcome.error:
            said = await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=outcome.error
            )
            if said is None:
                raise outcome.error
            # By default it asks the model to try again.
            return outcome.words() if outcome.state == "unknown" else said
        if outcome.state != "done":
            return outcome.words()
        note = outcome.note() if tool.output_json_schema is None else None
        return f"{note}\n{outcome.value}" if note else outcome.value

    guarded = copy.copy(tool)
    guarded.needs_approval, guarded.on_invoke_tool = needs_approval, invoke
    return guarded


def _arguments_in(text: str) -> dict[str, Any] | None:
    """As the SDK reads them for `needs_approval`, so that both make the same call."""
    try:
        args = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return None
    return args if isinstance(args, dict) else None


class _Denials(AgentHooks[Any]):
    """The SDK answers a rejected call without reaching the tool, so its proposal is closed before the model's next turn."""

    def __init__(self, gate: Guard, names: set[str], hooks: Any) -> None:
        self._gate, self._names, self._hooks = gate, names, hooks
        for name in dir(AgentHooks) if hooks else ():
            if name.startswith("on_") and name != "on_llm_start":
                setattr(self, name, getattr(hooks, name))

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]) -> None:
        for item in input_items:
            if not isinstance(item, dict) or item.get("type") != "function_call":
                continue
            name, call_id = ".".join(filter(None, (item.get("namespace"), item["name"]))), item["call_id"]
            if name in self._names and context.is_tool_approved(name, call_id) is False:
                call = Call(name, _arguments_in(item["arguments"]) or {}, call_id, None)
                await self._gate.ado(self._gate.deny(call, context.get_rejection_message(name, call_id)))
        if self._hooks:
            await self._hooks.on_llm_start(context, agent, system_prompt, input_items)

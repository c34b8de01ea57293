"""Puts a Pydantic AI agent's tools behind Pawl.

agent = Agent(model, tools=[refund], output_type=[str, DeferredToolRequests], capabilities=[PawlCapability(pawl)])
"""

from __future__ import annotations

import dataclasses
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    CallToolsNode,
    ModelRequestNode,
    ModelResponse,
    ModelRetry,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetriesExceeded, ToolRetryError

from ._client import Pawl
from ._errors import Unsent
from ._guard import Call, Decision, Guard, Settings, describe
from ._running import Supplied

__all__ = ["PawlCapability"]

_FAILURES = (ModelRetry, ToolFailed, ToolRetryError, ToolFailedError, ToolRetriesExceeded)


class PawlCapability(AbstractCapability[Any]):
    """A proposal ends the run with `DeferredToolRequests`, whose metadata has it under "pawl".

    Args:
        tools: For each tool, its options or just its tier. `None` leaves it unguarded. The rest are irreversible.
        by: Who answers the deferred requests. By default it is the OS user.
        accept_approvals: With `False`, only the inbox and the commands approve, and `True` just resumes the run.
    """

    def __init__(
        self, pawl: Pawl, tools: Settings | None = None, *, by: str | None = None, accept_approvals: bool = True
    ) -> None:
        self._guard = Guard(pawl, tools, by, accept_approvals)
        self._definitions: dict[str, ToolDefinition] = {}

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    async def prepare_tools(self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        for definition in tool_defs:
            self._definitions[definition.name] = definition
            await self._declare(definition)
        return tool_defs

    async def _declare(self, tool: ToolDefinition) -> None:
        await self._guard.ado(self._guard.declare(tool.name, tool.description, tool.parameters_json_schema))

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        guard, given = self._guard, call.args_as_dict()
        if not guard.covers(tool_def.name):
            return await handler(args)

        async def execute(granted: dict[str, Any]) -> Any:
            return await handler(args if granted == given else await _validated(ctx, call, granted))

        await self._declare(tool_def)
        supplied = Supplied(execute, True, _recorded, _FAILURES, pauses=(ApprovalRequired, CallDeferred))
        if ctx.tool_call_approved:
            # `call` has the arguments that a person overrode it with, and the history has the model's.
            asked = _call_of(ctx, _in_history(ctx, call.tool_call_id) or call)
            decision = Decision(True, None if asked.args == given else given)
            outcome = await guard.ado(
                guard.resume(asked, supplied, decision, is_standing=tool_def.kind == "unapproved")
            )
        else:
            outcome = await guard.ado(guard.run(_call_of(ctx, call), supplied))
        if outcome.action and outcome.action.pending:
            raise ApprovalRequired({"pawl": describe(outcome.action)})
        if outcome.error:
            raise outcome.error
        if outcome.state != "done":
            raise ToolFailed(outcome.words())
        if (note := outcome.note()) and not isinstance(outcome.value, ToolReturn):
            return ToolReturn(outcome.value, content=note)
        return outcome.value

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        """The framework answers a denied call without reaching the tool, so its proposal is closed here."""
        if not isinstance(node, CallToolsNode):
            return result
        denied = {id: it.message for id, it in (node.tool_call_results or {}).items() if isinstance(it, ToolDenied)}
        for part in result.request.parts if isinstance(result, ModelRequestNode) else ():
            if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                denied.setdefault(part.tool_call_id, str(part.content))
        for call in node.model_response.tool_calls:
            if (
                call.tool_call_id in denied
                and call.tool_name in self._definitions
                and self._guard.covers(call.tool_name)
            ):
                await self._guard.ado(self._guard.deny(_call_of(ctx, call), denied[call.tool_call_id]))
        return result


def _call_of(ctx: RunContext[Any], call: ToolCallPart) -> Call:
    return Call(call.tool_name, call.args_as_dict(), call.tool_call_id, ctx.conversation_id)


def _in_history(ctx: RunContext[Any], call_id: str) -> ToolCallPart | None:
    responses = (message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
    return next((call for response in responses for call in response.tool_calls if call.tool_call_id == call_id), None)


async def _validated(ctx: RunContext[Any], call: ToolCallPart, edited: dict[str, Any]) -> dict[str, Any]:
    """Arguments that were edited in Pawl go through the tool's own validation too."""
    try:
        if ctx.tool_manager is not None:
            checked = await ctx.tool_manager.validate_tool_call(dataclasses.replace(call, args=edited), approved=True)
            if checked.args_valid and checked.validated_args is not None:
                return checked.validated_args
    except Exception as error:
        raise Unsent("The tool does not take the edited arguments.") from error
    raise Unsent("The tool does not take the edited arguments.")


def _recorded(value: Any) -> Any:
    return value.return_value if isinstance(value, ToolReturn) else value

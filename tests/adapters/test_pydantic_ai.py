import unittest
from pathlib import Path

import shop
from pawl import Pawl
from pawl.pydantic_ai import PawlCapability
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ToolApproved,
    ToolCallPart,
)
from pydantic_ai.models.function import FunctionModel
from scenarios import Editing, Scenarios
from stage import Stage


def model(messages, _):
    if len(messages) == 1:
        return ModelResponse([ToolCallPart("refund", args, id) for id, args in shop.calls()])
    return ModelResponse([TextPart(str([part.content for part in messages[-1].parts]))])


def run(decisions):
    guard = PawlCapability(shop.connect(), shop.TOOLS)
    agent = Agent(FunctionModel(model), output_type=[str, DeferredToolRequests], capabilities=[guard])
    agent.tool_plain(shop.pay, name="refund")
    if decisions is None:
        result = agent.run_sync("It came broken.")
    else:
        answers = [it if isinstance(it, bool) else ToolApproved(override_args=it) for it in decisions]
        results = DeferredToolResults(approvals={f"call-{at}": answer for at, answer in enumerate(answers)})
        history = ModelMessagesTypeAdapter.validate_json(Path("history").read_bytes())
        result = agent.run_sync(message_history=history, deferred_tool_results=results)
    if not isinstance(result.output, DeferredToolRequests):
        return "ended", result.output
    Path("history").write_bytes(result.all_messages_json())
    assert all(result.output.metadata[call.tool_call_id]["pawl"]["id"] for call in result.output.approvals)
    return "paused", len(result.output.approvals)


class PydanticAi(Scenarios, Editing, Stage):
    run_agent = run


class OwnPauses(unittest.TestCase):
    def test_a_tool_that_defers_is_unknown_unless_it_says_that_it_pauses_first(self):
        for pause in (ApprovalRequired, CallDeferred):
            self.assertEqual([self.state_after(pause, first) for first in (False, True)], ["unknown", "unsent"])

    def state_after(self, pause, pauses_first):
        def pay():
            raise pause

        with Pawl.in_memory(settings='[[rules]]\ntools = ["pay"]\nthen = "allow"') as pawl:
            guard = PawlCapability(pawl, {"pay": {"pauses_first": pauses_first}})
            scripted = FunctionModel(lambda *_: ModelResponse([ToolCallPart("pay", {}, "1")]))
            Agent(scripted, tools=[pay], output_type=[str, DeferredToolRequests], capabilities=[guard]).run_sync("Pay.")
            return pawl.actions()[0].state

import asyncio
import json
from pathlib import Path

import shop
from agents import Agent, Model, ModelResponse, Runner, RunState, Usage, function_tool, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from pawl.openai_agents import apply_decisions, guard
from scenarios import Scenarios
from stage import Stage

set_tracing_disabled(True)


class Scripted(Model):
    async def get_response(self, system_instructions, input, *_, **__):
        told = [item["output"] for item in input if item.get("type") == "function_call_output"]
        text = ResponseOutputText(type="output_text", text=str(told), annotations=[])
        said = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text])
        calls = [
            ResponseFunctionToolCall(type="function_call", name="refund", call_id=id, arguments=json.dumps(args))
            for id, args in shop.calls()
        ]
        return ModelResponse(output=[said] if told else calls, usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


async def run(decisions):
    agent = Agent(name="support", model=Scripted(), tools=[function_tool(shop.pay, name_override="refund")])
    pawl = shop.connect()
    agent, start = guard(pawl, agent, shop.TOOLS), "It came broken."
    if decisions is not None:
        start = await RunState.from_string(agent, Path("state.json").read_text())
        for paused, approves in zip(start.get_interruptions(), decisions, strict=True):
            if approves is None:
                await apply_decisions(pawl, start)
            else:
                (start.approve if approves else start.reject)(paused)
    result = await Runner.run(agent, start)
    if not result.interruptions:
        return "ended", result.final_output
    Path("state.json").write_text(result.to_state().to_string())
    return "paused", len(result.interruptions)


class OpenAiAgents(Scenarios, Stage):
    def run_agent(decisions):
        return asyncio.run(run(decisions))

    def test_a_resume_that_decides_nothing_waits_for_the_inbox(self):
        id = self.propose()
        self.assertEqual(self.agent(None), ("paused", 1))
        self.pawl("approve", id)
        self.assert_ended(self.agent(None), "paid", [["A7", 30]])

    def test_a_denial_in_the_inbox_ends_the_wait_too(self):
        self.pawl("deny", self.propose(), "--why", "Too much.")
        self.assert_ended(self.agent(None), "Too much.", [])

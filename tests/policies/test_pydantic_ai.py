"""Real Pydantic AI with a scripted model: as an MCP client of `pawl serve`, and with the adapter."""

import asyncio
import json
import re

from pawl import Pawl, labelled
from pawl.pydantic_ai import PawlCapability
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, UnexpectedModelBehavior
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.function import FunctionModel
from stage import rule
from team import TOKENS, Team


def scripted(*steps):
    """Each step makes a call from the last answer. The run's output is all the answers."""

    def model(messages, _):
        answers = [str(message.parts[0].content) for message in messages[2::2]]
        if len(answers) == len(steps):
            return ModelResponse([TextPart(json.dumps(answers))])
        return ModelResponse([ToolCallPart(*steps[len(answers)](answers[-1] if answers else ""))])

    return FunctionModel(model)


def pay(n):
    return lambda _: ("pay", {"id": "c_42", "n": n})


def about(tool):
    return lambda last: (tool, {"id": re.search(r"pawl: \w+ (\w+)", last)[1]})


class OverMcp(Team):
    def run_agent(self, steps, **settings):
        headers = {"Authorization": f"Bearer {TOKENS['support']}", "Pawl-Run": "chat-81"}
        headers["Pawl-Labels"] = json.dumps({"customer": "c_42"})
        tools = MCPToolset(f"{self.server.url}/mcp", headers=headers, **settings)
        return json.loads(asyncio.run(Agent(scripted(*steps), toolsets=[tools]).run("Refund me.")).output)

    def test_a_run_survives_many_proposals_with_the_manuals_setting(self):
        self.serve("", rule("pay", "deny", "args.id != labels.customer"))
        answers = self.run_agent([*map(pay, range(5)), about("pawl_withdraw")], tool_error_behavior="failed")
        self.assertTrue(all("Somebody has been asked" in answer for answer in answers[:5]), answers)
        self.assertIn("withdrawn", answers[5])
        waiting = self.json("list", "--state", "proposed")
        self.assertEqual([(it["run"], it["labels"]) for it in waiting], [("chat-81", {"customer": "c_42"})] * 4)
        self.assertEqual(self.sent, [])

    def test_without_it_polling_is_harmless_and_the_second_proposal_ends_the_run(self):
        self.serve()
        answers = self.run_agent([pay(0), *[about("pawl_status")] * 4])
        self.assertIn("still waiting", answers[-1])
        with self.assertRaisesRegex(UnexpectedModelBehavior, "retries"):
            self.run_agent([pay(1), pay(2)])


class WithTheAdapter(Team):
    def test_two_customers_agents_at_once_keep_their_own_labels(self):
        settings = rule("pay", "allow") + rule("pay", "deny", "args.id != labels.customer")
        pawl, paid = self.enterContext(Pawl.in_memory(settings=settings)), []

        async def refund(id: str, n: int):
            paid.append((id, n))

        async def serve(customer, n):
            agent = Agent(scripted(pay(n)), capabilities=[PawlCapability(pawl)])
            agent.tool_plain(refund, name="pay")
            with labelled(customer=customer):
                await agent.run("Refund me.")

        async def both():
            await asyncio.gather(serve("c_7", 1), serve("c_42", 2))

        asyncio.run(both())
        self.assertEqual(paid, [("c_42", 2)])

import asyncio
import shutil
import unittest

import shop
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pawl import Pawl
from pawl.langchain import PawlMiddleware
from pawl.langgraph import PawlGuard
from scenarios import Editing, Scenarios
from stage import Stage

CONFIG = {"configurable": {"thread_id": "ticket-9"}}
refund = tool("refund", description="Pay money back.")(shop.pay)


class Model(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        told = [message.text for message in messages if isinstance(message, ToolMessage)]
        calls = [] if told else [{"name": "refund", "args": args, "id": id} for id, args in shop.calls()]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(str(told), tool_calls=calls))])


def decision(given):
    if isinstance(given, dict):
        return {"type": "edit", "edited_action": {"name": "refund", "args": given}}
    return {"type": "approve" if given else "reject"} if isinstance(given, bool) else given


def begin(decisions):
    """Each resume starts from the last pause, as it does after a crash before the next checkpoint."""
    if decisions is not None:
        shutil.copy("paused.sqlite", "graph.sqlite")


def input_for(decisions, interrupts):
    if decisions is None:
        return {"messages": [("user", "It came broken.")]}
    answers = {}
    for paused in interrupts:
        orders = [request["args"]["id"] for request in paused.value["action_requests"]]
        by_order = {args["id"]: given for (_, args), given in zip(shop.calls(), decisions, strict=True)}
        answers[paused.id] = {"decisions": [decision(by_order[order]) for order in orders]}
    return Command(resume=answers)


def end(state):
    if "__interrupt__" not in state:
        return "ended", state["messages"][-1].text
    shutil.copy("graph.sqlite", "paused.sqlite")
    return "paused", sum(len(paused.value["action_requests"]) for paused in state["__interrupt__"])


def run_agent(decisions):
    async def run():
        async with AsyncSqliteSaver.from_conn_string("graph.sqlite") as saver:
            guard = PawlMiddleware(shop.connect(), shop.TOOLS)
            agent = create_agent(Model(), [refund], middleware=[guard], checkpointer=saver)
            return await agent.ainvoke(input_for(decisions, (await agent.aget_state(CONFIG)).interrupts), CONFIG)

    begin(decisions)
    return end(asyncio.run(run()))


def run_graph(decisions):
    begin(decisions)
    guard = PawlGuard(shop.connect(), shop.TOOLS)
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": Model().invoke(state["messages"])})
    builder.add_node("tools", ToolNode([refund], wrap_tool_call=guard.wrap_tool_call, handle_tool_errors=True))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    with SqliteSaver.from_conn_string("graph.sqlite") as saver:
        graph = builder.compile(checkpointer=saver)
        state = graph.invoke(input_for(decisions, graph.get_state(CONFIG).interrupts), CONFIG)
    return end(state)


class Resuming:
    def test_a_resume_that_decides_nothing_pauses_again_and_the_last_answer_counts(self):
        self.propose()
        self.assertEqual((self.agent("look again"), self.states()), (("paused", 1), ["proposed"]))
        self.assert_ended(self.agent(True), "paid", [["A7", 30]])


class LangChainAgent(Scenarios, Editing, Resuming, Stage):
    run_agent = run_agent


class LangGraphToolNode(Scenarios, Editing, Resuming, Stage):
    run_agent = run_graph


class OwnPauses(unittest.TestCase):
    def test_a_tool_that_interrupts_runs_again_only_if_it_says_that_it_pauses_first(self):
        for options, states, runs in [({}, ["unknown"], 1), ({"pauses_first": True}, ["done", "unsent"], 2)]:
            self.assertEqual(self.pause_and_resume(options), (states, runs))

    def pause_and_resume(self, options):
        ran = []
        pay = tool("pay", description="Pay.")(lambda: ran.append(1) or interrupt("A receipt?"))
        with Pawl.in_memory(settings='[[rules]]\ntools = ["pay"]\nthen = "allow"') as pawl:
            node = ToolNode([pay], wrap_tool_call=PawlGuard(pawl, {"pay": options}).wrap_tool_call)
            graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile(InMemorySaver())
            graph.invoke({"messages": [AIMessage("", tool_calls=[{"name": "pay", "args": {}, "id": "1"}])]}, CONFIG)
            graph.invoke(Command(resume="yes"), CONFIG)
            return [action.state for action in pawl.actions()], len(ran)

"""What the adapters share: a framework's tool call as a call through the gate, and a person's answer as a decision."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _json
from ._action import Action, action_of
from ._client import Pawl
from ._errors import Failed, PawlError, Refused, Unknown, Unsent
from ._labels import labels_with
from ._running import Ran, Supplied
from ._session import Request
from ._tool import Tier, Tool, ToolOptions

T = TypeVar("T")
Steps = Generator[Request, Any, T]
"""Work that is the same with and without `await`: it yields each request, and is sent its result."""
Settings = Mapping[str, ToolOptions | Tier | None]
"""For each tool, its options or just its tier. `None` leaves it unguarded. A tool that is not named is irreversible."""


@dataclass(frozen=True)
class Call:
    """A model's call, with the arguments that the model gave."""

    tool: str
    args: Mapping[str, Any]
    id: str
    run: str | None

    def request(self, supplied: Supplied | None = None) -> Request:
        """Without a function to supply, it only proposes."""
        key = f"{self.run}/{self.id}" if self.run else self.id
        params = {"tool": self.tool, "args": self.args, "key": key, "run": self.run, "only_propose": supplied is None}
        return Request("call", {**params, "labels": labels_with()}, supplied)


@dataclass(frozen=True)
class Decision:
    approves: bool
    args: Mapping[str, Any] | None = None
    why: str | None = None
    by: str | None = None


@dataclass(frozen=True)
class Outcome:
    """Exactly one of `action` and `refusal` is set."""

    action: Action | None = None
    refusal: str | None = None
    ran: Ran | None = None
    """What the framework's tool did, if it ran for this call."""
    is_own_error: bool = False
    """Its exception is one that only Pawl knows what to do with."""

    @property
    def state(self) -> str:
        return self.action.state if self.action else "refused"

    @property
    def error(self) -> BaseException | None:
        """The exception that the framework should deal with as it would without Pawl."""
        return None if self.ran is None or self.is_own_error else self.ran.error

    @property
    def value(self) -> Any:
        """The tool's own value or, if it ran earlier, what the journal has of that."""
        return self.ran.value if self.ran else self.action.result if self.action else None

    def note(self) -> str | None:
        """Without it, the model would report what it asked for, and not what was done."""
        if self.action is None or not self.action.edited:
            return None
        return f"A person changed the arguments of this call to {_json.dumps(self.action.args)}."

    def words(self) -> str:
        """For the model, when there is no result."""
        if self.action is None:
            return self.refusal or ""
        advice = {
            "unknown": "It may or may not have taken effect. Do not call it again: a person has to find out.",
            "proposed": "It has not run, and needs a person's approval.",
            "denied": "It has not run. Do not try it again unless you are asked to.",
            "undone": "It ran earlier, and has been undone since.",
        }
        parts = (f"Action {self.action.id} is {self.state}.", self.action.why, advice.get(self.state), self.note())
        return " ".join(part for part in parts if part)


def describe(action: Action) -> dict[str, Any]:
    """What a framework's pause says of a proposal."""
    return {"id": action.id, "state": action.state, "ask": action.ask, "why": action.why}


class Guard:
    def __init__(self, pawl: Pawl, tools: Settings | None, by: str | None, accept_approvals: bool) -> None:
        self.settings = dict(tools or {})
        # The session alone would not keep its `Pawl` from being collected, and so closed.
        self._pawl, self._session = pawl, pawl._session
        self._by, self._accepts_approvals = by, accept_approvals
        self._declared: dict[str, tuple[str, Any, Tool]] = {}

    def covers(self, name: str) -> bool:
        return self.settings.get(name, {}) is not None

    def is_declared(self, name: str) -> bool:
        return name in self._session.tools

    def declare(self, name: str, description: str | None, schema: Mapping[str, Any]) -> Steps[None]:
        """A tool that the program has declared itself keeps that declaration."""
        known = self._session.tools.get(name)
        if not self.covers(name) or (known and known.function):
            return
        if known and self._declared.get(name) == (description or "", schema, known):
            return
        given = self.settings.get(name) or {}
        own: ToolOptions = {"tier": given} if isinstance(given, str) else given
        tool = Tool(name, None, {"description": description or "", "schema": {"type": "object", **schema}, **own})
        yield self._session.registration(tool)
        self._declared[name] = (description or "", schema, tool)

    def look(self, call: Call) -> Steps[Action | None]:
        """The call's action if it waits, proposing it if need be. It is `replayed` if it was there before. Nothing runs."""
        try:
            action = action_of((yield call.request()))
        except Refused:
            return None
        return action if action.state in ("proposed", "approved") else None

    def decide(self, action: Action, decision: Decision) -> Steps[Outcome]:
        """Records what a person said at the framework's pause."""
        params = {"id": action.id, "by": decision.by or self._by, "why": decision.why}
        edit = None if action.state == "approved" and action.edited else decision.args
        try:
            if not decision.approves:
                action = action_of((yield Request("deny", params)))
            elif self._accepts_approvals and (action.state == "proposed" or edit is not None):
                action = action_of((yield Request("approve", {**params, "args": edit})))
            elif edit is not None and action.state == "approved":
                return (yield from self.withdraw(action, "It was approved with other arguments, so it has not run."))
        except Refused as refusal:
            # An agent's token cannot decide, but it can keep its own call from running.
            if not decision.approves:
                return (yield from self.withdraw(action, f"A person denied it. {decision.why or ''}".strip()))
            if edit is not None and (refusal.reason != "forbidden" or action.state == "approved"):
                return (yield from self.withdraw(action, f"A person edited it, and it has not run: {refusal.why}"))
        return Outcome(action)

    def withdraw(self, action: Action, why: str) -> Steps[Outcome]:
        action = action_of((yield Request("withdraw", {"id": action.id})))
        return Outcome(refusal=why) if action.state == "stale" else Outcome(action)

    def deny(self, call: Call, why: str | None) -> Steps[None]:
        """For a framework that answers a denied call itself."""
        if action := (yield from self.look(call)):
            yield from self.decide(action, Decision(False, why=why))

    def run(self, call: Call, supplied: Supplied) -> Steps[Outcome]:
        request, action, refusal = call.request(supplied), None, None
        try:
            action = action_of((yield request))
        except PawlError as error:
            if not isinstance(error, Refused) and error.reason != "tool_error":
                raise
            refusal = error.why
        ran = request.invocation.ran if request.invocation else None
        own: tuple[type[BaseException], ...] = (Failed, Unsent, Unknown, *self._session.tools[call.tool].failures)
        return Outcome(action, refusal, ran, is_own_error=ran is not None and isinstance(ran.error, own))

    def resume(self, call: Call, supplied: Supplied, decision: Decision, *, is_standing: bool) -> Steps[Outcome]:
        """Runs a call that a person has approved in the framework.

        If its proposal has lapsed since, the one that takes its place is not what they saw. Only an approval that
        `is_standing`, and so was never about one proposal, counts for that.
        """
        action = yield from self.look(call)
        if action and (action.replayed or is_standing):
            decided = yield from self.decide(action, decision)
            if decided.refusal:
                return decided
        elif action is None and decision.args is not None:
            # It needs no approval of Pawl's, or has ended. In the second case the key finds its action.
            earlier = yield from self.has_action(call)
            call = call if earlier else Call(call.tool, decision.args, call.id, call.run)
        return (yield from self.run(call, supplied))

    def has_action(self, call: Call) -> Steps[bool]:
        try:
            return (yield call.request())["id"] is not None
        except Refused:
            return False

    def do(self, steps: Steps[T]) -> T:
        try:
            request = next(steps)
            while True:
                try:
                    result = self._session.request(request)
                except PawlError as error:
                    request = steps.throw(error)
                else:
                    request = steps.send(result)
        except StopIteration as stop:
            ended: T = stop.value
            return ended

    async def ado(self, steps: Steps[T]) -> T:
        try:
            request = next(steps)
            while True:
                try:
                    result = await self._session.arequest(request)
                except PawlError as error:
                    request = steps.throw(error)
                else:
                    request = steps.send(result)
        except StopIteration as stop:
            ended: T = stop.value
            return ended

"""Actions and undos, as a program sees them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from . import _json

State = Literal[
    "proposed",
    "approved",
    "started",
    "done",
    "failed",
    "unsent",
    "unknown",
    "abandoned",
    "undone",
    "denied",
    "expired",
    "superseded",
    "stale",
]
Resolution = Literal["done", "unsent", "abandon"]


@dataclass(frozen=True)
class Action:
    """A call, and what has become of it."""

    id: str | None
    """Its id in the journal. A read that passed has none."""
    state: State
    tool: str
    args: dict[str, Any]
    """With secrets masked."""
    result: Any = None
    """The function's value, as JSON holds it, once the action is `done`."""
    replayed: bool = False
    """The call was matched to an earlier action, and this is that one's outcome."""
    edited: bool = False
    """A person changed the call's arguments."""
    reason: str | None = None
    """A stable code for why it is in its state."""
    why: str | None = None
    """The same in words."""
    ask: str | None = field(default=None, repr=False)
    """The question for the approver."""
    run: str = field(default="", repr=False)
    caller: str = field(default="", repr=False)
    decided_by: str | None = field(default=None, repr=False)
    diff: str | None = field(default=None, repr=False)
    slots: dict[str, Any] = field(default_factory=dict, repr=False)
    """The arguments that the approver must fill in, each with its schema."""
    labels: dict[str, str] = field(default_factory=dict, repr=False)
    """What the calling program said of the call."""

    @property
    def pending(self) -> bool:
        """Whether it has yet to end: it is `proposed`, `approved` or `started`."""
        return self.state in ("proposed", "approved", "started")

    def __str__(self) -> str:
        return _printable(" ".join(part for part in (self.state, self.id, self.why) if part))


@dataclass(frozen=True)
class Undo:
    """What an undo or a redo did, or would do."""

    complete: bool
    """Every action that may have had an effect is undone, or every undo is taken back."""
    actions: list[Action]
    left: list[tuple[Action, str]]
    """The actions that are not, each with why."""


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def action_of(shown: dict[str, Any]) -> Action:
    return Action(
        id=shown["id"],
        state=shown["state"],
        tool=shown["tool"],
        args=_json.plain(shown["args"]) or {},
        result=_json.restored(shown["result"], shown["hint"]),
        replayed=shown["replayed"],
        edited=shown["edited"],
        reason=shown.get("reason"),
        why=shown.get("why"),
        ask=shown.get("ask"),
        run=shown["run"],
        caller=shown["caller"],
        decided_by=shown.get("decided_by"),
        diff=shown.get("diff"),
        slots=_json.plain(shown.get("slots")) or {},
        labels=_json.plain(shown.get("labels")) or {},
    )


def undo_of(shown: dict[str, Any]) -> Undo:
    whys = [(action_of(each), each["undo"].get("why")) for each in shown["actions"]]
    return Undo(shown["complete"], [action for action, _ in whys], [(action, why) for action, why in whys if why])

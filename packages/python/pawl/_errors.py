"""What Pawl raises, and what a tool raises to say whether it took effect."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._action import Action

_PASSING = {"journal_unavailable", "tool_unavailable", "before_failed", "busy", "unsettled", "disconnected"}
_NOT_REFUSALS = {"misconfigured", "invalid_request", "journal_unavailable", "unsettled", "tool_error", "unauthorized"}


class PawlError(Exception):
    """A request was not carried out. `reason` is a stable code, and `why` is for a person."""

    def __init__(self, reason: str, why: str) -> None:
        super().__init__(reason, why)
        self.reason = reason
        self.why = why

    @property
    def retryable(self) -> bool:
        """Whether the cause may pass, so that the same call with the same key is worth making again."""
        return self.reason in _PASSING

    def __str__(self) -> str:
        return f"{self.reason}: {self.why}"


class Refused(PawlError):
    """The gate, or the action's state, does not allow it. Nothing ran."""


class Disconnected(PawlError):
    """Pawl's process or server has gone. The same call again gives the outcome, if there was one."""


class NotDone(PawlError):
    """A tool was called as a plain function, and its action is not `done`. Its `reason` is the action's state."""

    def __init__(self, action: Action) -> None:
        super().__init__(action.state, f"Action {action.id} is {action.state}. {action.why or ''}".strip())
        self.action = action

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.action,)


def error_of(reason: str, why: str) -> PawlError:
    if reason == "disconnected":
        return Disconnected(reason, why)
    return PawlError(reason, why) if reason in _NOT_REFUSALS else Refused(reason, why)


class Failed(Exception):
    """Raise it in a tool when the recipient answered with an error."""


class Unsent(Exception):
    """Raise it in a tool when it is certain that nothing happened, so that the call may be made again."""


class Unknown(Exception):
    """Raise it in a tool when the call may have taken effect. Any other exception from a change counts as this."""

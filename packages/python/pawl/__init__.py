"""Pawl: the boundary between AI agents and the tools that change things.

from pawl import Pawl

pawl = Pawl()

@pawl.tool(tier="irreversible", ask="Refund {{args.amount}} on {{args.id}}?")
def refund(id: str, amount: int) -> dict:
    "Pay money back."

action = pawl.call("refund", {"id": "A7", "amount": 30}, key="ticket-9")
"""

from ._action import Action, Resolution, State, Undo
from ._client import Pawl
from ._errors import Disconnected, Failed, NotDone, PawlError, Refused, Unknown, Unsent
from ._labels import labelled
from ._running import action_id
from ._tool import Tier, ToolOptions

__all__ = [
    "Action",
    "Disconnected",
    "Failed",
    "NotDone",
    "Pawl",
    "PawlError",
    "Refused",
    "Resolution",
    "State",
    "Tier",
    "ToolOptions",
    "Undo",
    "Unknown",
    "Unsent",
    "action_id",
    "labelled",
]

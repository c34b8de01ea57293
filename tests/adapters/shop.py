"""What every test's agent has: a refund whose recipient is a file of lines, and a script for its model."""

import functools
import json
import os
import signal
from pathlib import Path

from pawl import Pawl


def pay(id: str, amount: int) -> dict:
    with open("delivered", "a") as file:
        print(json.dumps([id, amount]), file=file)
    if id == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if id == "broken":
        raise ConnectionResetError("The line went dead.")
    return {"paid": amount}


def calls():
    """What the model calls in its first turn. In its second it repeats what the tools told it."""
    return [(f"call-{at}", args) for at, args in enumerate(json.loads(Path("calls").read_text()))]


@functools.cache
def connect():
    return Pawl(url=os.environ.get("URL"), token=os.environ.get("TOKEN"))


def take_back(id: str, result: dict) -> None:
    pay(id, -result["paid"])


TOOLS = {"refund": {"tier": "external", "ask": "Refund {{args.amount}} on {{args.id}}?", "undo": take_back}}

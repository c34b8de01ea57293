"""Runs one invocation, and reports truthfully what came of it."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import itertools
import threading
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from . import _json
from ._connection import Connection, Message, log
from ._errors import Failed, Unknown, Unsent
from ._tool import Tool

_WHY_LENGTH_MAX = 8000

current: contextvars.ContextVar[Invocation | None] = contextvars.ContextVar("pawl_invocation", default=None)
on_loops: dict[Invocation, asyncio.AbstractEventLoop] = {}
"""The invocations that cannot end unless a caller's loop runs."""


def action_id() -> str | None:
    """The id of the action that the calling function is carrying out. It serves as an idempotency key."""
    invocation = current.get()
    return invocation.action if invocation else None


@dataclass
class Supplied:
    """A framework's way to run one call of its tool."""

    function: Callable[[dict[str, Any]], Any]
    is_async: bool
    record: Callable[[Any], Any]
    """What the journal keeps of the function's value. If that value reports an error, it raises the error."""
    failures: tuple[type[BaseException], ...] = ()
    pauses: tuple[type[BaseException], ...] = ()
    """How a tool pauses the run. It may have acted first, and the framework runs it again from the start."""


@dataclass
class Ran:
    """What a tool's own function did, for the request that it ran for."""

    value: Any = None
    error: BaseException | None = None


class Invocation:
    def __init__(self, connection: Connection, message: Message, tool: Tool | None, supplied: Supplied | None) -> None:
        self.name: str = message["tool"]
        self.part: str = message["function"]
        self.action: str | None = message["action"]
        self.has_timeout = message.get("timeout_ms") is not None
        self.is_running = False
        self.ran: Ran | None = None
        self.connection, self._message, self.tool, self._supplied = connection, message, tool, supplied
        self._is_reported = False
        self._inner_calls = itertools.count(1)

    @property
    def is_async(self) -> bool:
        if self._supplied:
            return self._supplied.is_async
        return self.tool is not None and self.tool.is_async(self.part)

    def is_supplied(self, name: str) -> bool:
        return self._supplied is not None and self.name == name

    def inner_key(self) -> str | None:
        """A key for a call that an undo makes. Without one, an earlier call's outcome could stand in for its effect."""
        return f"{self.action}/{next(self._inner_calls)}" if self.is_running and self.part == "undo" else None

    def run(self) -> None:
        """Runs it on this thread. It raises only what is not an `Exception`, such as `KeyboardInterrupt`."""
        token = current.set(self)
        try:
            if call := self._prepare():
                value = call()
                self._returned(_wait_for(value, self) if inspect.isawaitable(value) else value)
        except BaseException as error:
            self._raised(error)
            if not isinstance(error, (Exception, asyncio.CancelledError)):
                raise
        finally:
            current.reset(token)

    def start_on_thread(self, context: contextvars.Context, loop: asyncio.AbstractEventLoop | None = None) -> None:
        """`loop` awaits what a plain function turns out to return, as a lambda round a coroutine function does."""

        def run() -> None:
            _home_loop.set(loop)
            self.run()

        try:
            threading.Thread(target=context.copy().run, args=(run,), name=f"pawl {self.name}", daemon=True).start()
        except RuntimeError as error:
            self._report("unsent", f"The program could not start a thread for it: {error}.")

    def start_on_loop(self, context: contextvars.Context, loop: asyncio.AbstractEventLoop, tasks: set[Any]) -> None:
        """It gets a task of its own, so that a caller who is cancelled cannot cut a change in half."""

        def start() -> None:
            task = loop.create_task(self._run_async())
            tasks.add(task)
            task.add_done_callback(tasks.discard)
            task.add_done_callback(lambda _: self._report("unsent", "It was cancelled before it began."))

        on_loops[self] = loop
        try:
            loop.call_soon_threadsafe(start, context=context.copy())
        except RuntimeError:
            del on_loops[self]
            self.start_on_thread(context)

    async def _run_async(self) -> None:
        current.set(self)
        try:
            if call := self._prepare():
                self._returned(await call())
        except BaseException as error:
            self._raised(error)
            if not isinstance(error, Exception):
                raise

    def _prepare(self) -> Callable[[], Any] | None:
        args, supplied = self._message["args"], self._supplied
        try:
            if self.tool is None:
                raise TypeError("the program no longer has it")
            call = (lambda: supplied.function(_json.plain(args))) if supplied else self.tool.prepare(self.part, args)
        except Exception as error:
            self._report(
                "failed" if self.action is None else "unsent", f"`{self.name}` was not called: {_said(error)}."
            )
            return None
        self.is_running = True
        return call

    def _returned(self, value: Any) -> None:
        if inspect.isgenerator(value) or inspect.isasyncgen(value) or inspect.iscoroutine(value):
            why = f"It returned a value of type {type(value).__name__}, whose work is not done. Finish that in the function."
            return self._raised(Unknown(why))
        self.ran = Ran(value)
        if self._supplied:
            try:
                value = self._supplied.record(value)
            except Exception as error:
                return self._report_error(error)
        if self.part == "probe" and not isinstance(value, bool):
            # A function that forgot its `return` must not prove that nothing happened.
            return self._report("failed", f"A probe must return True or False, not {type(value).__name__}.")
        result, hint, lossy = _json.dumps_result(value)
        fields = f'"result":{result},"hint":{_json.dumps(hint)},"lossy":{_json.dumps(lossy)}'.encode(errors="replace")
        if len(fields) > self.connection.message_bytes_max:
            words = f"[a result of {len(fields)} bytes, which is more than message_bytes_max]"
            if self.action is None:
                return self._report("failed", words)
            fields = f'"result":"{words}","lossy":"its value is longer than message_bytes_max"'.encode()
        self._send("done", fields)

    def _raised(self, error: BaseException) -> None:
        self.ran = Ran(error=error)
        self._report_error(error)

    def _report_error(self, error: BaseException) -> None:
        supplied, failures = self._supplied, self.tool.failures if self.tool else ()
        plain: tuple[type[BaseException], ...] = (Failed, *failures, *(supplied.failures if supplied else ()))
        is_ours = isinstance(error, (Failed, Unsent, Unknown))
        why = _said(error) if is_ours else f"{type(error).__name__}: {_said(error)}".removesuffix(": ")
        is_pause = supplied is not None and isinstance(error, supplied.pauses)
        pauses_first = self.action is None or (self.tool is not None and (self.tool.is_read or self.tool.pauses_first))
        if not self.is_running or isinstance(error, Unsent) or (is_pause and pauses_first):
            self._report("unsent", why)
        elif is_pause:
            self._report("unknown", "The tool paused the run. If it does that before it acts, set its `pauses_first`.")
        elif self.action is None or (isinstance(error, plain) and not isinstance(error, Unknown)):
            self._report("failed", why)
        else:
            self._report("unknown", why)
            if isinstance(error, Exception) and not is_ours and not supplied:
                # Nobody else will see the traceback. Its message is left to the journal, which masks secrets.
                where = "".join(traceback.format_tb(error.__traceback__)[1:][-10:]).rstrip()
                kind = type(error).__name__
                log.warning("`%s` raised %s, so action %s is unknown:\n%s", self.name, kind, self.action, where)

    def _report(self, state: str, why: str) -> None:
        self._send(state, f'"why":{_json.dumps(why[:_WHY_LENGTH_MAX] or state)}'.encode(errors="replace"))

    def _send(self, state: str, fields: bytes) -> None:
        if not self._is_reported:
            self.is_running = False
            on_loops.pop(self, None)
            head = f'{{"method":"outcome","params":{{"invoke":{self._message["invoke"]},"state":"{state}",'
            self.connection.send(head.encode() + fields + b"}}")
            self._is_reported = True


def _said(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


_home_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar("pawl_loop", default=None)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _wait_for(awaitable: Awaitable[Any], invocation: Invocation) -> Any:
    """Awaits from code that is not async."""

    async def wait() -> Any:
        return await awaitable

    loop = _home_loop.get()
    if loop is not None and loop.is_running() and running_loop() is None:
        _home_loop.set(None)
        on_loops[invocation] = loop
        return asyncio.run_coroutine_threadsafe(wait(), loop).result()
    if running_loop() is None:
        return asyncio.run(wait())
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, asyncio.run, wait()).result()

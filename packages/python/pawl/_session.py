"""Keeps a connection to Pawl with every tool declared on it, and decides where each invocation runs."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import contextvars
import os
import queue
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from . import _json
from ._connection import Connection, Message
from ._errors import Disconnected, PawlError, error_of
from ._running import Invocation, Supplied, current, on_loops, running_loop
from ._tool import Tool

_PROPOSERS_KEPT_MAX = 1000
_RECONNECT_PAUSE_S_MAX = 10

Loop = asyncio.AbstractEventLoop


@dataclass
class Request:
    """A request, and where it was made: its invocations run there."""

    method: str
    params: dict[str, Any]
    supplied: Supplied | None = None
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    loop: Loop | None = None
    """Set for an async caller."""
    invocation: Invocation | None = None
    """The run of the tool that it calls."""
    inbox: queue.SimpleQueue[Message | Invocation] | None = None
    """Set while a thread waits for it."""
    future: asyncio.Future[Message] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def answer(self, message: Message) -> None:
        if (inbox := self.inbox) is not None:
            inbox.put(message)
        elif self.loop is not None and (future := self.future) is not None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self.loop.call_soon_threadsafe(lambda: None if future.done() else future.set_result(message))

    def text(self) -> str:
        return _json.dumps({name: value for name, value in self.params.items() if value is not None})

    def result(self, answer: Message) -> Any:
        if "error" not in answer:
            return answer["result"]
        ran = self.invocation.ran if self.invocation else None
        raise error_of(answer["error"]["reason"], answer["error"]["why"]) from ran.error if ran else None


class Session:
    def __init__(self, opening: dict[str, Any]) -> None:
        self.tools: dict[str, Tool] = {}
        self.closed = threading.Event()
        self.home_loop: Loop | None = None
        """Where an async function runs if nobody who is still there asked for it."""
        self._opening = opening
        self._connection: Connection | None = None
        self._connections: set[Connection] = set()
        self._connecting = threading.RLock()
        self._has_opened = False
        self._proposers: OrderedDict[str, tuple[contextvars.Context, Loop | None]] = OrderedDict()
        self._blocked_loops: list[Loop | None] = []
        self._tasks: set[Any] = set()
        _sessions.add(self)
        try:
            self.connected()
        except BaseException:
            self.close()
            raise

    def is_connected(self) -> bool:
        return self._connection is not None and self._connection.is_open and not self.closed.is_set()

    def connected(self) -> Connection:
        connection = self._connection
        # A function that is running may finish its work while `close` waits for it.
        if connection is not None and connection.is_open and (not self.closed.is_set() or current.get()):
            return connection
        with self._connecting:
            if self.closed.is_set():
                raise PawlError("closed", "This Pawl has been closed. Make a new one.")
            if self._connection is None or not self._connection.is_open:
                self._connection = self._connect()
            return self._connection

    def _connect(self) -> Connection:
        if self._has_opened and self._opening.get("in_memory"):
            why = "The journal was in the memory of a process that has ended, or that belongs to this one's parent."
            raise Disconnected("disconnected", why)
        connection = Connection(self._dispatch, self._ended)
        self._connections.add(connection)
        try:
            opened = self._wait(connection, Request("open", {"protocol": 1, **self._opening}))
            connection.message_bytes_max = opened["message_bytes_max"]
            for tool in list(self.tools.values()):
                self._wait(connection, Request("register", tool.declaration))
        except BaseException:
            connection.hang_up()
            raise
        self._has_opened = True
        return connection

    def _ended(self, connection: Connection) -> None:
        """A program with tools is wanted even while it makes no calls, so it finds its way back."""
        self._connections.discard(connection)
        pause_s = 0.5
        while connection is self._connection and self.tools and not self._opening.get("in_memory"):
            if self.closed.wait(pause_s):
                return
            pause_s = min(pause_s * 2, _RECONNECT_PAUSE_S_MAX)
            with contextlib.suppress(PawlError):
                self.connected()

    def registration(self, tool: Tool) -> Request:
        return _Registration("register", tool.declaration, session=self, tool=tool)

    def register(self, tool: Tool) -> None:
        self.request(self.registration(tool))
        self.home_loop = running_loop() or self.home_loop

    def request(self, request: Request) -> Any:
        """Makes a request, and runs its invocations on this thread."""
        result = self._wait(self.connected(), request)
        give_up = time.monotonic() + 2
        while _was_overtaken(request, result) and time.monotonic() < give_up:
            time.sleep(0.005)
            result = self._wait(self.connected(), Request("wait", {"id": result["id"], "timeout_ms": 0}))
        return self._noted(request, result)

    def _wait(self, connection: Connection, request: Request) -> Any:
        inbox = request.inbox = queue.SimpleQueue()
        loop, number = running_loop(), None
        self._blocked_loops.append(loop)
        try:
            number = connection.request(request.method, request.text(), request)
            while isinstance(item := inbox.get(), Invocation):
                item.run()
            number = None
        finally:
            self._blocked_loops.remove(loop)
            with request.lock:
                request.inbox = None
            _cancel(connection, number)
            while not inbox.empty():
                if isinstance(left := inbox.get(), Invocation):
                    left.start_on_thread(request.context)
        return request.result(item)

    async def arequest(self, request: Request) -> Any:
        request.loop = self.home_loop = asyncio.get_running_loop()
        connection = self.connected() if self.is_connected() else await asyncio.to_thread(self.connected)
        request.future = request.loop.create_future()
        number = connection.request(request.method, request.text(), request)
        try:
            answer = await request.future
        except BaseException:
            _cancel(connection, number)
            raise
        return self._noted(request, request.result(answer))

    def _noted(self, request: Request, result: Any) -> Any:
        """A proposal runs with its caller's context variables, whoever approves it."""
        if (
            request.method == "call"
            and result["state"] in ("proposed", "approved")
            and "only_propose" not in request.params
        ):
            self._proposers[result["id"]] = (request.context, request.loop)
            if len(self._proposers) > _PROPOSERS_KEPT_MAX:
                self._proposers.popitem(last=False)
        return result

    def _dispatch(self, connection: Connection, message: Message) -> None:
        """It runs on the reading thread, and so only hands the work on."""
        waiter = connection.waiters.get(message["request"] or 0)
        request = waiter if isinstance(waiter, Request) else None
        is_run = message["function"] == "run"
        is_called = request is not None and request.method == "call" and request.params["tool"] == message["tool"]
        supplied = request.supplied if request and is_called and is_run else None
        invocation = Invocation(connection, message, self.tools.get(message["tool"]), supplied)
        approved = request.params["id"] if request and request.method == "approve" else None
        proposer = self._proposers.get(message.get("proposal") or approved or "")
        if request and is_called and is_run:
            request.invocation = invocation
        if request and (is_called or proposer is None):
            context, loop = request.context, request.loop
            with request.lock:
                # Only on another thread can a time-out free the caller.
                if request.inbox is not None and not invocation.has_timeout:
                    return request.inbox.put(invocation)
        else:
            context, loop = proposer or (contextvars.Context(), None)
            if loop is None or not loop.is_running():
                loop = request.loop if request else self.home_loop
        if loop is None or not loop.is_running() or (loop in self._blocked_loops and not supplied):
            invocation.start_on_thread(context)
        elif invocation.is_async:
            invocation.start_on_loop(context, loop, self._tasks)
        else:
            invocation.start_on_thread(context, loop)

    def close(self) -> None:
        """Waits for the functions that are running, and for the child to end."""
        invocation = current.get()
        if invocation is not None and invocation.is_running:
            raise RuntimeError("Pawl cannot be closed from inside a tool, since it would wait for that tool.")
        here = running_loop()
        if any(loop is here and it.connection in self._connections for it, loop in on_loops.copy().items()):
            raise RuntimeError("`close` would block the loop that a tool is running on. Use `await pawl.aclose()`.")
        self.closed.set()
        with self._connecting:
            connection = self._connection
        if connection is not None:
            try:
                with contextlib.suppress(PawlError):
                    self._wait(connection, Request("close", {}))
            finally:
                connection.hang_up()
            connection.wait_for_exit()
        _sessions.discard(self)

    def close_soon(self) -> None:
        """For the garbage collector, which may interrupt any thread."""
        with contextlib.suppress(RuntimeError):  # The interpreter is ending, and closes it itself.
            if not self.closed.is_set():
                threading.Thread(target=contextvars.Context().run, args=(self.close,), daemon=True).start()

    def after_fork(self) -> None:
        """The forked process starts a child of its own, if it ever makes a request."""
        for connection in self._connections:
            connection.disown()
        _inherited.extend(self._connections)
        was_closed, self.closed = self.closed.is_set(), threading.Event()
        if was_closed:
            self.closed.set()
        self._connection, self._connections, self._connecting = None, set(), threading.RLock()
        self.home_loop, self._proposers = None, OrderedDict()


@dataclass
class _Registration(Request):
    """It takes effect here at the same point in the stream as it does in Pawl."""

    session: Session | None = None
    tool: Tool | None = None

    def answer(self, message: Message) -> None:
        if "result" in message and self.session and self.tool:
            self.session.tools[self.tool.name] = self.tool
        super().answer(message)


def _cancel(connection: Connection, number: int | None) -> None:
    if number is not None:
        connection.send(b'{"method":"cancel","params":{"request":%d}}' % number)


def _was_overtaken(request: Request, result: Any) -> bool:
    """Whether Pawl answered at a time-out, while this thread went on to finish the function."""
    ran = request.invocation.ran if request.invocation else None
    return ran is not None and ran.error is None and result["state"] == "unknown" and result["reason"] == "timed_out"


_sessions: set[Session] = set()
_inherited: list[Connection] = []
"""They are kept, since Python would warn that their processes, which are the parent's, are still running."""


@atexit.register
def _close_all() -> None:
    for session in list(_sessions):
        session.close()


def _after_fork() -> None:
    current.set(None)
    on_loops.clear()
    for session in _sessions:
        session.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

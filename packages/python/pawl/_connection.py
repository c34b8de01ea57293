"""One `pawl program` child, and the lines that go to and from it."""

from __future__ import annotations

import itertools
import logging
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from . import _binary, _json
from ._errors import Disconnected, PawlError

Message = dict[str, Any]

log = logging.getLogger("pawl")

_GONE = "Pawl's process or server has gone. If a call was under way, make the same call again to learn its outcome."


class Waiter(Protocol):
    """Whoever made a request. The reading thread calls it, so it must not block."""

    def answer(self, message: Message) -> None: ...


class Connection:
    def __init__(
        self, on_invocation: Callable[[Connection, Message], None], on_end: Callable[[Connection], None]
    ) -> None:
        self.message_bytes_max = 1 << 25
        self.waiters: dict[int, Waiter] = {}
        self.is_open = True
        self._ids = itertools.count(1)
        # A signal handler may make a request on a thread that is in the middle of one.
        self._writing = threading.RLock()
        self._on_invocation, self._on_end = on_invocation, on_end
        binary = _binary.find()
        # Plain descriptors, since a forked process could not take the lock of a buffered file to close it.
        (their_input, self._output), (self._input, their_output) = os.pipe(), os.pipe()
        try:
            # In a session of its own, it outlives a signal to the program's group for long enough to record that.
            self._process = subprocess.Popen(
                [binary, "program"],
                stdin=their_input,
                stdout=their_output,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            self.disown()
            raise PawlError("misconfigured", f"{binary} cannot be started: {error.strerror}.") from None
        finally:
            os.close(their_input)
            os.close(their_output)
        threading.Thread(target=self._read, name="pawl", daemon=True).start()

    def request(self, method: str, params: str, waiter: Waiter) -> int:
        """Sends a request, whose answer goes to `waiter`. Returns its id."""
        number = next(self._ids)
        try:
            line = f'{{"id":{number},"method":"{method}","params":{params}}}'.encode()
        except UnicodeEncodeError:
            raise TypeError("A string holds half of a surrogate pair, so it cannot be sent.") from None
        self.waiters[number] = waiter
        if not self.send(line) and self.waiters.pop(number, None) is not None:
            raise Disconnected("disconnected", _GONE)
        return number

    def send(self, line: bytes) -> bool:
        # The first line break ends whatever an interrupted write has left behind.
        rest = memoryview(b"\n" + line + b"\n")
        with self._writing:
            try:
                while rest and self.is_open:
                    rest = rest[os.write(self._output, rest) :]
            except OSError:
                return False
            return not rest

    def hang_up(self) -> None:
        """Closes the child's input, at which it ends."""
        with self._writing:
            if self.is_open:
                self.is_open = False
                os.close(self._output)

    def wait_for_exit(self) -> None:
        self._process.wait()

    def disown(self) -> None:
        """Closes this process's ends of the pipes. After a fork they would keep the parent's child from ending."""
        self._writing = threading.RLock()
        self.hang_up()
        self._close_input()

    def _close_input(self) -> None:
        descriptor, self._input = self._input, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _lines(self) -> Iterator[bytes]:
        begun: list[bytes] = []
        while chunk := os.read(self._input, 1 << 16):
            *lines, rest = chunk.split(b"\n")
            if lines and begun:
                lines[0], begun = b"".join([*begun, lines[0]]), []
            if rest:
                begun.append(rest)
            yield from filter(None, lines)

    def _read(self) -> None:
        try:
            for line in self._lines():
                self._receive(_json.loads(line.decode()))
        except Exception:
            log.exception("Pawl's child sent something that cannot be read, so it is being ended.")
        self._close_input()
        self.hang_up()
        for number in list(self.waiters):
            if waiter := self.waiters.pop(number, None):
                waiter.answer({"error": {"reason": "disconnected", "why": _GONE}})
        self.wait_for_exit()
        self._on_end(self)

    def _receive(self, message: Message) -> None:
        if "invoke" in message:
            self._on_invocation(self, message)
        elif "warning" in message:
            log.warning("%s", message["warning"])
        elif waiter := self.waiters.pop(message.get("id") or 0, None):
            waiter.answer(message)

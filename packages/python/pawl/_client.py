"""The class that a program holds."""

from __future__ import annotations

import asyncio
import functools
import math
import os
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from . import _json
from ._action import Action, Resolution, State, Undo, action_of, undo_of
from ._errors import NotDone
from ._labels import labels_with
from ._running import current
from ._session import Request, Session
from ._signature import is_async
from ._tool import Tool, ToolOptions

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

F = TypeVar("F", bound=Callable[..., Any])
Place = str | os.PathLike[str]
Named = Action | str | None
"""An action, its id, or a unique prefix of that."""


class Pawl:
    """The gate and the journal. Threads and event loops may share one. Each method that waits has an async form.

    Args:
        config: A `pawl.toml`, or its folder. By default it is the nearest one, and none is needed.
        settings: The text of a `pawl.toml`, in place of a file.
        folder: Where to look for `pawl.toml`, or else to keep the journal. By default it is the current folder.
        url: A team's `pawl serve`, which then has the policy and the journal. Functions still run here.
        token: The token of one of that server's principals.
    """

    def __init__(
        self,
        config: Place | None = None,
        *,
        settings: str | None = None,
        folder: Place | None = None,
        url: str | None = None,
        token: str | None = None,
    ) -> None:
        self._open(config, folder, settings=settings, url=url, token=token)

    @classmethod
    def in_memory(cls, config: Place | None = None, *, settings: str | None = None) -> Self:
        """Keeps the journal in memory, for tests. It reads no `pawl.toml` unless `config` names one."""
        pawl = cls.__new__(cls)
        pawl._open(config, None, settings=settings, in_memory=True)
        return pawl

    def _open(self, config: Place | None, folder: Place | None, **opening: Any) -> None:
        if config is None and folder is None and opening.get("url") is None:
            folder = "."
        # A later child must find the same journal, wherever the program has gone since.
        places = {"config": config, "folder": folder}
        opening.update({name: os.path.abspath(place) for name, place in places.items() if place is not None})
        self._session = Session(opening)
        weakref.finalize(self, self._session.close_soon).atexit = False

    @overload
    def tool(self, function: F, /, *, name: str | None = None, **options: Unpack[ToolOptions]) -> F: ...

    @overload
    def tool(
        self, function: str | None = None, /, *, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> Callable[[F], F]: ...

    def tool(
        self, function: Callable[..., Any] | str | None = None, /, *, name: str | None = None, **options: Any
    ) -> Any:
        """Declares a function as a tool. Its hints and docstring give the schema, and `ToolOptions` has the options.

        The function that this returns goes through the gate too. It gives the result, or raises `NotDone`.
        """
        if function is None or isinstance(function, str):
            return lambda decorated: self.tool(decorated, name=function or name, **options)
        function = getattr(function, "pawl_function", function)
        name = name or getattr(function, "__name__", "<lambda>")
        if name == "<lambda>":
            raise TypeError("That function has no name of its own. Give the tool a `name`.")
        tool = Tool(str(name), function, cast(ToolOptions, options))
        self._session.register(tool)
        return self._gated(tool, function)

    def _gated(self, tool: Tool, function: Callable[..., Any]) -> Callable[..., Any]:
        def has_passed() -> bool:
            within = current.get()
            if within is None or not within.is_running:
                return False
            if within.part in ("before", "probe") and not tool.is_read:
                raise TypeError(f"A `{within.part}` must change nothing, and `{tool.name}` is not declared a read.")
            if within.part == "undo":
                # The person who asked for it has granted the reversal of this tool, and no other change.
                return within.tool is self._session.tools.get(tool.name)
            # A framework calls this to run the tool.
            return within.is_supplied(tool.name)

        def request(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
            within = current.get()
            return _call(tool.name, tool.arguments.of_call(args, kwargs), within.inner_key() if within else None, None)

        def result(made: Request, shown: dict[str, Any]) -> Any:
            action, ran = action_of(shown), made.invocation.ran if made.invocation else None
            if action.state != "done":
                raise NotDone(action) from ran.error if ran else None
            return ran.value if ran and ran.error is None else tool.typed_result(action.result)

        def gated(*args: Any, **kwargs: Any) -> Any:
            if has_passed():
                return function(*args, **kwargs)
            made = request(args, kwargs)
            return result(made, self._session.request(made))

        async def gated_async(*args: Any, **kwargs: Any) -> Any:
            if has_passed():
                return await function(*args, **kwargs)
            made = request(args, kwargs)
            return result(made, await self._session.arequest(made))

        wrapper = functools.wraps(function)(gated_async if is_async(function) else gated)
        vars(wrapper).update(pawl_function=function, pawl_is_read=tool.is_read)
        return wrapper

    def call(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        run: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Action:
        """Puts one call through the gate. It does not wait for an approval. A refusal, or a read that fails, raises.

        Args:
            key: An idempotency key: a call with the same key always gets the recorded outcome.
            run: The name of a group of actions, which can be undone together.
            labels: What rules see as `labels`, such as the customer, besides those of `labelled`.
        """
        return action_of(self._session.request(_call(tool, args, key, run, labels)))

    async def acall(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        run: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Action:
        return action_of(await self._session.arequest(_call(tool, args, key, run, labels)))

    def action(self, id: Named) -> Action:
        """The action as it is now."""
        return action_of(self._session.request(_about("action", id)))

    async def aaction(self, id: Named) -> Action:
        return action_of(await self._session.arequest(_about("action", id)))

    def wait(self, id: Named, timeout: float | None = None) -> Action:
        """The action once it is no longer pending, or after `timeout` seconds. It follows an edit."""
        return action_of(self._session.request(_wait(id, timeout)))

    async def await_(self, id: Named, timeout: float | None = None) -> Action:
        return action_of(await self._session.arequest(_wait(id, timeout)))

    def actions(self, *, state: State | None = None, run: str | None = None, limit: int = 100) -> list[Action]:
        """Actions, newest first."""
        return [
            action_of(shown)
            for shown in self._session.request(Request("list", {"state": state, "run": run, "limit": limit}))
        ]

    async def aactions(self, *, state: State | None = None, run: str | None = None, limit: int = 100) -> list[Action]:
        return [
            action_of(shown)
            for shown in await self._session.arequest(Request("list", {"state": state, "run": run, "limit": limit}))
        ]

    def proposals(self) -> list[Action]:
        """The actions that need approval, oldest first."""
        return [action_of(shown) for shown in self._session.request(Request("proposals", {}))]

    async def aproposals(self) -> list[Action]:
        return [action_of(shown) for shown in await self._session.arequest(Request("proposals", {}))]

    def tools(self) -> list[dict[str, Any]]:
        """The `name`, `description` and `inputSchema` of each tool that can be called, to show to a model."""
        return [_json.plain(tool) for tool in self._session.request(Request("tools", {}))]

    async def atools(self) -> list[dict[str, Any]]:
        return [_json.plain(tool) for tool in await self._session.arequest(Request("tools", {}))]

    def approve(
        self, id: Named, by: str | None = None, *, args: Mapping[str, Any] | None = None, why: str | None = None
    ) -> Action:
        """Approves a proposal in the name of `by`, or of the OS user, and waits for its outcome. `args` edits it."""
        return action_of(self._session.request(_about("approve", id, by=by, args=args, why=why)))

    async def aapprove(
        self, id: Named, by: str | None = None, *, args: Mapping[str, Any] | None = None, why: str | None = None
    ) -> Action:
        return action_of(await self._session.arequest(_about("approve", id, by=by, args=args, why=why)))

    def deny(self, id: Named, by: str | None = None, why: str | None = None) -> Action:
        """Denies a proposal. Its caller is told `why`."""
        return action_of(self._session.request(_about("deny", id, by=by, why=why)))

    async def adeny(self, id: Named, by: str | None = None, why: str | None = None) -> Action:
        return action_of(await self._session.arequest(_about("deny", id, by=by, why=why)))

    def withdraw(self, id: Named) -> Action:
        """Takes back a proposal that is no longer wanted, which makes it `stale`."""
        return action_of(self._session.request(_about("withdraw", id)))

    async def awithdraw(self, id: Named) -> Action:
        return action_of(await self._session.arequest(_about("withdraw", id)))

    def resolve(self, id: Named, resolution: Resolution, by: str | None = None) -> Action:
        """Settles an unknown action on a person's word."""
        return action_of(self._session.request(_about("resolve", id, resolution=resolution, by=by)))

    async def aresolve(self, id: Named, resolution: Resolution, by: str | None = None) -> Action:
        return action_of(await self._session.arequest(_about("resolve", id, resolution=resolution, by=by)))

    def probe(self, id: Named) -> Action:
        """Tries to settle an unknown action by its tool's probe, or by a resend that is deduplicated."""
        return action_of(self._session.request(_about("probe", id)))

    async def aprobe(self, id: Named) -> Action:
        return action_of(await self._session.arequest(_about("probe", id)))

    def undo(
        self,
        id: Named = None,
        by: str | None = None,
        *,
        run: str | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> Undo:
        """Puts back an action, or a run's actions. One that conflicts with later work is left, unless `force`."""
        return undo_of(self._session.request(_undo("undo", id, by=by, run=run, force=force, dry_run=dry_run)))

    async def aundo(
        self,
        id: Named = None,
        by: str | None = None,
        *,
        run: str | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> Undo:
        return undo_of(await self._session.arequest(_undo("undo", id, by=by, run=run, force=force, dry_run=dry_run)))

    def redo(
        self,
        id: Named = None,
        by: str | None = None,
        *,
        run: str | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> Undo:
        """Takes an undo back. The call is made again through the gate, and may need approval."""
        return undo_of(self._session.request(_undo("redo", id, by=by, run=run, force=force, dry_run=dry_run)))

    async def aredo(
        self,
        id: Named = None,
        by: str | None = None,
        *,
        run: str | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> Undo:
        return undo_of(await self._session.arequest(_undo("redo", id, by=by, run=run, force=force, dry_run=dry_run)))

    def serve(self, timeout: float | None = None) -> None:
        """Runs what people approve or ask to be undone, until `close` or for `timeout` seconds.

        A program does that anyway while it lives. This keeps it alive, and first finishes what was waiting for it.
        """
        self._session.request(Request("serve", {}))
        self._session.closed.wait(timeout)

    async def aserve(self, timeout: float | None = None) -> None:
        await self._session.arequest(Request("serve", {}))
        clock = asyncio.get_running_loop().time
        end = clock() + (math.inf if timeout is None else timeout)
        while not self._session.closed.is_set() and clock() < end:
            await asyncio.sleep(min(0.2, end - clock()))

    def close(self) -> None:
        """Waits for the functions that are running, and ends Pawl's child. It is also done when the program exits."""
        self._session.close()

    async def aclose(self) -> None:
        await asyncio.to_thread(self._session.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _call(tool: str, args: Any, key: str | None, run: str | None, labels: Mapping[str, str] | None = None) -> Request:
    return Request("call", {"tool": tool, "args": args, "key": key, "run": run, "labels": labels_with(labels)})


def _about(method: str, id: Named, **params: Any) -> Request:
    name = id.id if isinstance(id, Action) else id
    if name is None:
        raise ValueError(f"`{method}` needs an action's id. A read that passed has none.")
    return Request(method, {"id": name, **params})


def _wait(id: Named, timeout: float | None) -> Request:
    has_end = timeout is not None and timeout < 1e12
    return _about("wait", id, timeout_ms=max(0, round((timeout or 0) * 1000)) if has_end else None)


def _undo(method: str, id: Named, **params: Any) -> Request:
    return Request(method, params) if id is None else _about(method, id, **params)

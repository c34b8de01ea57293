"""A tool: what is declared to Pawl, and the functions behind that."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

from . import _json
from ._hints import ANY, with_defaults
from ._signature import Arguments, Function, Helper, Signature, callers_names, is_async, typed_or_plain

Tier = Literal["read", "reversible", "external", "irreversible"]
Span = str | float | timedelta
"""A length of time: as in `pawl.toml`, such as "30s", or in seconds."""
Plan = Mapping[str, Any]
"""A call to another tool, as in `pawl.toml`: `{"call": …, "args": …}`."""

_SPANS = ("timeout", "idempotent", "quiet")
_LISTS = ("secret", "ignore", "slots")
_PARTS = ("before", "undo", "probe")


class ToolOptions(TypedDict, total=False):
    """A tool's settings. Most are those of `[tools.NAME]` in `pawl.toml`, which is laid over them."""

    tier: Tier
    """By default, `irreversible`."""
    description: str
    """By default, the docstring."""
    schema: Mapping[str, Any] | type
    """A JSON Schema, or a Pydantic model, dataclass or `TypedDict` with a field for each argument."""
    ask: str
    key: str
    ignore: Sequence[str]
    secret: Sequence[str]
    slots: Sequence[str]
    repeat: Literal["always", "after_change", "never"]
    hidden: bool
    timeout: Span
    idempotent: Span
    snapshot: str
    writes: str
    before: Function | Plan
    """Reads the state that the tool changes. It can take `args`."""
    undo: Function | Plan | Sequence[Plan]
    """Reverses a call. It can take `args`, `result` and `before`."""
    probe: Function | Plan
    """Says whether a call took effect. It can take `args` and `action_id`."""
    quiet: Span
    """How long after the time-out a probe that finds nothing proves that the call was not sent."""
    failures: type[BaseException] | Sequence[type[BaseException]]
    """Exceptions which mean that the recipient answered with an error, as `Failed` does."""
    pauses_first: bool
    """In an adapter: if the tool pauses the run itself, it has changed nothing yet, and so may run again."""


class Tool:
    """Without a function, it is a framework's tool, and each call supplies one."""

    def __init__(self, name: str, function: Function | None, options: ToolOptions) -> None:
        self.name = name
        self.function = function
        settings: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        self.is_read = settings.get("tier") == "read"
        self.pauses_first = bool(settings.pop("pauses_first", False))
        try:
            self.failures = _exception_types(settings.pop("failures", ()))
            self._read_functions(settings)
            self.declaration = {"name": name, **{key: _setting(key, value) for key, value in settings.items()}}
            secret = self.declaration.get("secret", [])
            self._check_secrets(secret, has_plan=any(isinstance(settings.get(it), (Mapping, list)) for it in _PARTS))
            if (defaults := with_defaults(self.arguments.schema, secret)) != self.arguments.schema:
                self.declaration["defaults"] = defaults
        except TypeError as error:
            raise TypeError(f"The tool `{name}` cannot be declared: {error}.") from None

    def _read_functions(self, settings: dict[str, Any]) -> None:
        names = callers_names()
        self._signature = Signature(self.function or _anything, names)
        self.arguments = Arguments(self._signature, settings.get("schema"))
        self.returns = self._signature.returns()
        settings["schema"] = self.arguments.schema
        settings.setdefault("description", self._signature.description)
        if self.function is None:
            settings["on_call"] = True
        offered = {
            "before": ["args"],
            "undo": ["args", "result", *(["before"] if "before" in settings else [])],
            "probe": ["args", "action_id"],
        }
        known = {*self.arguments.schema.get("properties", {}), *(it.name for it in self._signature.named)}
        self._helpers: dict[str, Helper] = {}
        for part in _PARTS:
            if callable(given := settings.get(part)):
                if part != "undo" and not getattr(given, "pawl_is_read", True):
                    raise TypeError(f"its `{part}` must change nothing, and is a tool that is not declared a read")
                if self.arguments.varying:
                    raise TypeError(
                        f"`{self.arguments.varying[0]}` has a `default_factory`, so its `{part}` could be given another "
                        "value than the tool was. Have the caller pass the value, or give it a fixed default"
                    )
                # A tool's own function, since the call that this is a part of has passed the gate.
                signature = Signature(getattr(given, "pawl_function", given), names)
                helper = self._helpers[part] = Helper(part, signature, offered[part], known)
                settings[part] = "without_result" if part == "undo" and not helper.takes("result") else True
        self._before = self._helpers["before"].signature.returns() if "before" in self._helpers else ANY

    def _check_secrets(self, secret: Sequence[str], *, has_plan: bool) -> None:
        """A secret may be a field of what a function returns, so only hints can show that a name matches nothing."""
        returned = [self.returns, *(helper.signature.returns() for helper in self._helpers.values())]
        if has_plan or not all(_names_every_field(it.schema) for it in returned):
            return
        schemas = [self.arguments.schema, *(it.schema for it in returned)]
        for name in secret if _names_every_field(self.arguments.schema) else ():
            if _json.dumps(name).lower() not in _json.dumps(schemas).lower():
                raise TypeError(f"its `secret` names `{name}`, which neither its arguments nor its result have")

    def is_async(self, part: str) -> bool:
        return is_async(self._helpers[part].signature.function if part in self._helpers else self._signature.function)

    def prepare(self, part: str, args: dict[str, Any]) -> Callable[[], Any]:
        """The call that an invocation stands for. Nothing has run if this raises an exception."""
        if part == "run":
            if self.function is None:
                raise TypeError("it runs only when its agent calls it")
            return self._signature.call_with(self.arguments.values(args))
        raw = {**args, "action_id": args.get("action")}
        typed = {
            "args": self.arguments.values(args["args"]),
            "result": typed_or_plain(self.returns, args.get("result")),
            "before": typed_or_plain(self._before, args.get("before")),
            "action_id": args.get("action"),
        }
        return self._helpers[part].call_with(raw, typed)

    def typed_result(self, result: Any) -> Any:
        if self.returns is ANY or self.returns.schema.get("additionalProperties") is True:
            return result
        return typed_or_plain(self.returns, _json.loads(_json.dumps(result)))


def _anything(**args):  # type: ignore[no-untyped-def]
    pass


def _names_every_field(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    if "anyOf" in schema:
        return all(map(_names_every_field, schema["anyOf"]))
    if schema.get("type") == "object":
        fields = schema.get("properties", {}).values()
        return schema.get("additionalProperties") is False and all(map(_names_every_field, fields))
    if schema.get("type") == "array":
        return _names_every_field(schema.get("items"))
    return schema.get("type") in ("string", "number", "integer", "boolean", "null")


def _exception_types(given: Any) -> tuple[type[BaseException], ...]:
    kinds = tuple(given) if isinstance(given, (list, tuple, set, frozenset)) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
        raise TypeError("`failures` must be types of exception, such as `(ValueError,)`")
    return kinds


def _setting(key: str, value: Any) -> Any:
    if callable(value):
        raise TypeError(f'`{key}` cannot be a function. Write an expression, as in pawl.toml, such as "args.id"')
    if key in _SPANS and isinstance(value, (int, float, timedelta)):
        return f"{round((value.total_seconds() if isinstance(value, timedelta) else value) * 1000)}ms"
    return [value] if key in _LISTS and isinstance(value, str) else value

"""How JSON becomes the arguments of a function: of a tool, or of its `before`, `undo` or `probe`."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Annotated, Any, get_type_hints

from . import _docstring, _json
from ._hints import ANY, Schema, Shape, Shapes, defaulted, may_vary, object_of

Function = Callable[..., Any]


def is_async(function: Function) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def callers_names() -> Mapping[str, Any]:
    """The local names where a tool is being declared. A postponed hint may use a class that is defined there."""
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return dict(frame.f_locals)


class Signature:
    """A function's parameters. Making one raises `TypeError` if it cannot be a tool's."""

    def __init__(self, function: Function, names: Mapping[str, Any]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator does its work after it has returned, so Pawl could not know the outcome")
        self.function = function
        self.signature = inspect.signature(function)
        self._names = names
        inner = inspect.unwrap(function)
        while isinstance(inner, functools.partial):
            inner = inspect.unwrap(inner.func)
        self._inner = inner
        # What `partial` has bound is the program's own, and often a credential.
        bound = function.keywords if isinstance(function, functools.partial) else {}
        self.all = [it for it in self.signature.parameters.values() if it.name not in bound]
        self.named = [it for it in self.all if it.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)]
        self.rest = next((it for it in self.all if it.kind is Parameter.VAR_KEYWORD), None)
        self.description, self.documented = _docstring.parse(inner.__doc__)

    def shape(self, annotation: Any, shapes: Shapes, *, strict: bool) -> Shape:
        """Unless `strict`, a hint that cannot be used is taken for `Any`."""

        def holder() -> None: ...

        holder.__annotations__ = {"it": annotation}
        module = sys.modules.get(getattr(self._inner, "__module__", None) or "")
        scope = getattr(self._inner, "__globals__", vars(module) if module else {})
        try:
            return shapes.of(get_type_hints(holder, scope, self._names, include_extras=True)["it"])
        except (NameError, TypeError) as error:
            if strict:
                raise TypeError(str(error)) from None
            return ANY

    def returns(self) -> Shape:
        return self.shape(self.signature.return_annotation, Shapes(), strict=False)

    def call_with(self, values: Mapping[str, Any]) -> Callable[[], Any]:
        """Raises `TypeError` now, if the call would for its arguments alone."""
        by_name = dict(values)
        by_place = [by_name.pop(it.name, it.default) for it in self.named if it.kind is Parameter.POSITIONAL_ONLY]
        if any(value is Parameter.empty for value in by_place):
            raise TypeError("an argument is missing")
        self.signature.bind(*by_place, **by_name)
        return functools.partial(self.function, *by_place, **by_name)


class Arguments:
    """A tool's arguments: from its function's hints, or from the `schema` that it was given."""

    def __init__(self, signature: Signature, given: Any) -> None:
        self._signature = signature
        self._whole: Shape | None = None
        self._shapes: dict[str, Shape] = {}
        self._default_fields: dict[str, Any] = {}
        shapes, is_own = Shapes(), given is None
        if is_own and any(it.kind is Parameter.VAR_POSITIONAL for it in signature.all):
            raise TypeError("arguments have names, so it cannot take `*args`")
        for parameter in signature.named:
            hint = parameter.annotation
            try:
                if type(parameter.default).__name__ == "FieldInfo":
                    self._default_fields[parameter.name] = parameter.default
                    hint = Annotated[Any if hint is Parameter.empty else hint, parameter.default]
                self._shapes[parameter.name] = signature.shape(hint, shapes, strict=is_own)
            except TypeError as error:
                raise TypeError(
                    f"`{parameter.name}` has no schema, since {error}. Change it, or give `schema`"
                ) from None
        self._rest = signature.shape(signature.rest.annotation, shapes, strict=is_own) if signature.rest else ANY
        self.varying = [name for name, field in self._default_fields.items() if may_vary(field.default_factory)]
        self.varying += shapes.varying
        if is_own:
            self.schema = self._own_schema()
        elif isinstance(given, Mapping):
            self.schema = dict(given)
            return
        else:
            shapes = Shapes()
            self._whole = shapes.of(given)
            self.varying += shapes.varying
            name = self._whole.schema.get("$ref", "").rpartition("/")[2]
            self.schema = dict(shapes.definitions.get(name, self._whole.schema))
        if shapes.definitions:
            self.schema["$defs"] = shapes.definitions

    def _own_schema(self) -> Schema:
        """It leaves defaults out. One may be a credential, or differ in each process and so make proposals stale."""
        properties, required = {}, []
        for parameter in self._signature.named:
            name, said = parameter.name, self._signature.documented.get(parameter.name)
            properties[name] = {**({"description": said} if said else {}), **self._shapes[name].schema}
            field = self._default_fields.get(name)
            if parameter.default is Parameter.empty or (field is not None and field.is_required()):
                required.append(name)
            elif field is None:
                properties[name] = defaulted(properties[name], parameter.default)
            else:
                properties[name] = defaulted(properties[name], field.default, field.default_factory)
        others = (self._rest.schema or True) if self._signature.rest else False
        return {**object_of(properties, required), "additionalProperties": others}

    def _takes_whole(self) -> bool:
        named = self._signature.named
        return self._whole is not None and len(named) == 1 and named[0].name not in self.schema.get("properties", {})

    def values(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """The function's arguments by name, with their defaults."""
        if self._whole is not None:
            whole = self._whole.convert(args)
            if self._takes_whole():
                return {self._signature.named[0].name: whole}
            return whole if isinstance(whole, dict) else dict(vars(whole))
        values = {it.name: it.default for it in self._signature.named if it.default is not Parameter.empty}
        for name, field in self._default_fields.items():
            if name not in args:
                values[name] = field.get_default(call_default_factory=True)
        for name, value in args.items():
            try:
                values[name] = self._shapes.get(name, self._rest).convert(value)
            except (TypeError, ValueError) as error:
                raise ValueError(f"in `{name}`, {error}") from None
        return values

    def of_call(self, by_place: tuple[Any, ...], by_name: dict[str, Any]) -> Any:
        """The arguments of a plain call, as they are sent."""
        given = dict(self._signature.signature.bind_partial(*by_place, **by_name).arguments)
        if self._signature.rest:
            given.update(given.pop(self._signature.rest.name, {}))
        return next(iter(given.values()), {}) if self._takes_whole() else given


class Helper:
    """A `before`, an `undo` or a `probe`.

    A parameter is given what it is named after: one of `offered`, or one of the tool's arguments. Any other parameter
    that needs a value is given what is offered at its position.
    """

    def __init__(self, part: str, signature: Signature, offered: list[str], arguments: set[str]) -> None:
        self.signature = signature
        self._sources: dict[str, tuple[bool, str]] = {}
        self._shapes: dict[str, Shape] = {}
        for place, parameter in enumerate(signature.named):
            name = parameter.name
            if name in offered or name in arguments:
                self._sources[name] = (name in offered, name)
            elif parameter.default is not Parameter.empty:
                continue
            elif place < len(offered) and name not in ("before", "result") and offered[place] not in self._taken():
                self._sources[name] = (True, offered[place])
            else:
                choices = ", ".join(f"`{it}`" for it in [*offered, *sorted(arguments)])
                raise TypeError(f"its `{part}` takes `{name}`, and can be given only {choices}")
            self._shapes[name] = signature.shape(parameter.annotation, Shapes(), strict=False)
        self._by_place = offered if not signature.named and not signature.rest and signature.all else []

    def _taken(self) -> set[str]:
        return {name for is_offered, name in self._sources.values() if is_offered}

    def takes(self, name: str) -> bool:
        return name in self._taken() or name in self._by_place

    def call_with(self, raw: Mapping[str, Any], typed: Mapping[str, Any]) -> Callable[[], Any]:
        """`raw` is what is offered as JSON, and `typed` the same in the tool's own types."""
        if self._by_place:
            return functools.partial(self.signature.function, *(typed[name] for name in self._by_place))
        values = dict(typed["args"]) if self.signature.rest else {}
        for parameter, (is_offered, name) in self._sources.items():
            exact, fallback = (raw, typed) if is_offered else (raw["args"], typed["args"])
            shape = self._shapes[parameter]
            # A bare `dict` says less than the tool's own hints do.
            is_vague = shape is ANY or (name == "args" and shape.schema.get("additionalProperties") is True)
            if name in exact and not is_vague:
                values[parameter] = shape.convert(exact[name])
            elif name in fallback:
                values[parameter] = fallback[name]
        return self.signature.call_with(values)


def typed_or_plain(shape: Shape, value: Any) -> Any:
    """A value that was recorded earlier, in the type that its function is declared to return if it fits that."""
    try:
        return shape.convert(value)
    except Exception:
        return _json.plain(value)

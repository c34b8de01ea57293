"""For each type hint, its JSON Schema, and how a JSON value becomes a value of that type."""

from __future__ import annotations

import dataclasses
import importlib
import importlib.util
import inspect
import math
import types
import typing
from collections import abc
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from . import _json

Schema = dict[str, Any]

_DIGITS_MAX = 100_000
_DEFAULT_LENGTH_MAX = 1000
_ROUNDED = "a `float` would round a number. Hint it as `Decimal` or `int`"
_EMPTY = (list, dict, set, frozenset, tuple, str, int)
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)


class Shape(NamedTuple):
    schema: Schema
    convert: Callable[[Any], Any]
    """Takes what `_json.loads` gives. It raises an exception if the value does not fit."""


ANY = Shape({}, _json.plain)


def _only(kinds: type | tuple[type, ...], make: Callable[[Any], Any] = lambda value: value) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        if not isinstance(value, kinds) or (isinstance(value, bool) and kinds is not bool):
            raise TypeError(f"a value of type {type(value).__name__} does not fit")
        return make(value)

    return convert


def _integer(number: int | Decimal) -> int:
    if isinstance(number, Decimal) and (number.adjusted() > _DIGITS_MAX or number != number.to_integral_value()):
        raise ValueError("a number is not an integer, or is too long")
    return int(number)


def _fits_float(number: int | Decimal) -> bool:
    rounded = float(Decimal(number))
    return math.isfinite(rounded) and number in (Decimal(rounded), Decimal(repr(rounded)))


def _float(number: int | Decimal) -> float:
    if not _fits_float(number):
        raise ValueError(_ROUNDED)
    return float(number)


def parts_of(value: Any) -> Iterator[Any]:
    """The value, and all that its dicts and collections hold."""
    yield value
    if isinstance(value, (dict, list, tuple, set, frozenset)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from parts_of(member)


class _Defaulted(Schema):
    """A field's schema, with a default that is not shown in it."""

    default: Any


def defaulted(schema: Schema, default: Any, factory: Any = None) -> Schema:
    if factory in _EMPTY:
        default = factory()
    elif default is dataclasses.MISSING:
        return schema
    marked = _Defaulted(schema)
    try:
        marked.default = _json.loads(text := _json.dumps(default))
    except TypeError:
        return schema
    return marked if len(text) <= _DEFAULT_LENGTH_MAX else schema


def with_defaults(schema: Any, hidden: abc.Container[str]) -> Any:
    """The schema with its defaults shown, but for those of the `hidden` fields."""
    if isinstance(schema, list):
        return [with_defaults(item, hidden) for item in schema]
    if not isinstance(schema, dict):
        return schema
    shown = {name: with_defaults(it, hidden) for name, it in schema.items()}
    if isinstance(schema.get("properties"), dict):
        for name, field in schema["properties"].items():
            if isinstance(field, _Defaulted) and name not in hidden:
                shown["properties"][name]["default"] = field.default
    return shown


def may_vary(factory: Any) -> bool:
    """Whether a `default_factory` may give another value each time. A record's own fields are looked at in turn."""
    is_record = dataclasses.is_dataclass(factory) or hasattr(factory, "__pydantic_fields__")
    return callable(factory) and factory not in _EMPTY and not is_record


def _from_iso(kind: Any, format: str) -> Shape:
    # Python 3.10 does not read a `Z`.
    convert = _only(str, lambda text: kind.fromisoformat(text[:-1] + "+00:00" if text.endswith("Z") else text))
    return Shape({"type": "string", "format": format}, convert)


_SIMPLE: dict[Any, Shape] = {
    str: Shape({"type": "string"}, _only(str)),
    bool: Shape({"type": "boolean"}, _only(bool)),
    int: Shape({"type": "integer"}, _only((int, Decimal), _integer)),
    float: Shape({"type": "number"}, _only((int, Decimal), _float)),
    Decimal: Shape({"type": "number"}, _only((int, Decimal), Decimal)),
    type(None): Shape({"type": "null"}, _only(type(None))),
    datetime: _from_iso(datetime, "date-time"),
    date: _from_iso(date, "date"),
    time: _from_iso(time, "time"),
    UUID: Shape({"type": "string", "format": "uuid"}, _only(str, UUID)),
}


def hints_of(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, localns={owner.__name__: owner}, include_extras=True)
    except NameError as error:
        raise TypeError(f"a type hint cannot be resolved: {error}") from None


def object_of(properties: dict[str, Schema], required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


class Shapes:
    """Works out the shapes of one tool's hints. Their schemas refer to `definitions`."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self.varying: list[str] = []
        """The fields whose default may differ each time that it is worked out."""
        self._records: dict[type, Shape | None] = {}

    def of(self, hint: Any) -> Shape:
        """Raises `TypeError` for a type that JSON has no form for."""
        origin, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
        if hint in (Any, object, inspect.Parameter.empty) or isinstance(hint, typing.TypeVar):
            return ANY
        if hint is None or (isinstance(hint, type) and hint in _SIMPLE):
            return _SIMPLE[hint or type(None)]
        if origin is typing.Annotated:
            return self._annotated(hint, inner[0], inner[1:])
        if getattr(origin, "_name", None) in ("Required", "NotRequired", "ReadOnly"):
            return self.of(inner[0])
        if hasattr(hint, "__supertype__"):
            return self.of(hint.__supertype__)
        if type(hint).__name__ == "TypeAliasType":
            return self.of(hint.__value__)
        if origin in (typing.Union, types.UnionType):
            return self._union(inner)
        if origin is typing.Literal:
            return _one_of(inner)
        if origin is tuple and inner and inner[-1] is not Ellipsis:
            return self._tuple(inner)
        if origin in (*_LISTS, *_SETS, tuple):
            item = self.of(inner[0] if inner else Any)
            make: Any = origin if origin in (tuple, frozenset) else set if origin in _SETS else list
            return Shape({"type": "array", "items": item.schema}, _only(list, lambda it: make(map(item.convert, it))))
        if origin in _MAPPINGS:
            return self._mapping(*(inner or (str, Any)))
        return self._class(hint)

    def _class(self, hint: Any) -> Shape:
        if not isinstance(hint, type) or hasattr(hint, "__get_pydantic_core_schema__"):
            return self._by_pydantic(hint)
        if issubclass(hint, Enum):
            return _one_of(tuple(hint))
        if issubclass(hint, PurePath):
            return Shape({"type": "string"}, _only(str, hint))
        is_record = dataclasses.is_dataclass(hint) or hasattr(hint, "__required_keys__")
        return self._record(hint) if is_record and not hasattr(hint, "__pydantic_fields__") else self._by_pydantic(hint)

    def _annotated(self, hint: Any, base: Any, notes: tuple[Any, ...]) -> Shape:
        is_constrained = any(type(note).__module__.startswith(("pydantic", "annotated_types")) for note in notes)
        shape = self._by_pydantic(hint) if is_constrained else self.of(base)
        words = [note for note in notes if isinstance(note, str)]
        return Shape({**shape.schema, "description": words[0]}, shape.convert) if words else shape

    def _union(self, hints: tuple[Any, ...]) -> Shape:
        shapes = [self.of(hint) for hint in hints]
        # A `float` takes any number, and may round it.
        in_order = sorted(shapes, key=lambda shape: shape is _SIMPLE[float])

        def convert(value: Any) -> Any:
            for shape in in_order[:-1]:
                try:
                    return shape.convert(value)
                except (TypeError, ValueError):
                    continue
            return in_order[-1].convert(value)

        return Shape({"anyOf": [shape.schema for shape in shapes]}, convert)

    def _tuple(self, hints: tuple[Any, ...]) -> Shape:
        shapes = [self.of(hint) for hint in hints]
        schema = {"type": "array", "prefixItems": [shape.schema for shape in shapes]}
        convert = _only(list, lambda items: tuple(it.convert(item) for it, item in zip(shapes, items, strict=True)))
        return Shape({**schema, "minItems": len(shapes), "maxItems": len(shapes)}, convert)

    def _mapping(self, key_hint: Any, value_hint: Any) -> Shape:
        key, value = self.of(key_hint), self.of(value_hint)

        def key_of(text: str) -> Any:
            try:
                return key.convert(text)
            except (TypeError, ValueError):
                return key.convert(_json.loads(text))

        convert = _only(dict, lambda members: {key_of(name): value.convert(it) for name, it in members.items()})
        return Shape({"type": "object", "additionalProperties": value.schema or True}, convert)

    def _record(self, kind: Any) -> Shape:
        """A dataclass or a `TypedDict`."""
        if kind in self._records:
            return self._records[kind] or self._recursive(kind)
        self._records[kind] = None
        hints = hints_of(kind)
        if dataclasses.is_dataclass(kind):
            given = [field for field in dataclasses.fields(kind) if field.init]
            fields, missing = {}, dataclasses.MISSING
            for field in given:
                own = self.of(hints[field.name])
                fields[field.name] = Shape(defaulted(own.schema, field.default, field.default_factory), own.convert)
            self.varying += [it.name for it in dataclasses.fields(kind) if may_vary(it.default_factory)]
            required = [it.name for it in given if it.default is missing and it.default_factory is missing]
            derived = {field.name: ANY for field in dataclasses.fields(kind) if not field.init}
        else:
            fields, derived = {name: self.of(hint) for name, hint in hints.items()}, {}
            required = [name for name, hint in hints.items() if _is_required(kind, name, hint)]

        def make(members: dict[str, Any]) -> Any:
            if not set(required) <= set(members) <= set(fields) | set(derived):
                raise TypeError(f"the fields are not those of {kind.__name__}")
            return kind(**{name: fields[name].convert(it) for name, it in members.items() if name in fields})

        schema = object_of({name: shape.schema for name, shape in {**fields, **derived}.items()}, required)
        if self.definitions.get(kind.__name__) == {}:
            self.definitions[kind.__name__] = schema
        shape = self._records[kind] = Shape(schema, _only(dict, make))
        return shape

    def _recursive(self, kind: type) -> Shape:
        self._define(kind.__name__, {})
        return Shape({"$ref": f"#/$defs/{kind.__name__}"}, lambda value: (self._records[kind] or ANY).convert(value))

    def _define(self, name: str, schema: Schema) -> None:
        if self.definitions.setdefault(name, schema) != schema:
            raise TypeError(f"two of its types are named {name}")

    def _by_pydantic(self, hint: Any) -> Shape:
        unfit = TypeError(f"JSON has no form for {getattr(hint, '__name__', hint)}")
        if importlib.util.find_spec("pydantic") is None:
            raise unfit
        pydantic = importlib.import_module("pydantic")
        try:
            adapter = pydantic.TypeAdapter(hint)
            schema = adapter.json_schema()
        except pydantic.PydanticUserError:
            raise unfit from None
        for name, definition in schema.pop("$defs", {}).items():
            self._define(name, definition)
        self.varying += _varying_in(adapter.core_schema, getattr(hint, "__name__", "a field"))

        def convert(value: Any) -> Any:
            try:
                # Its JSON parser would round a long decimal, and only lax mode takes a date as text from Python.
                typed = adapter.validate_python(_json.plain(value, keep_spelling=True), strict=False)
            except pydantic.ValidationError as error:
                faults = (f"{'.'.join(map(str, fault['loc']))} {fault['msg']}".strip() for fault in error.errors())
                raise ValueError("; ".join(faults)) from None
            numbers = (it for it in parts_of(value) if isinstance(it, (int, Decimal)))
            if rounded := {float(Decimal(it)) for it in numbers if not _fits_float(it)}:
                held = parts_of(adapter.dump_python(typed, warnings=False))
                if any(isinstance(it, float) and it in rounded for it in held):
                    raise ValueError(_ROUNDED)
            return typed

        return Shape(schema, convert)


def _varying_in(core: Any, name: str) -> Iterator[str]:
    """Looks through one of Pydantic's core schemas."""
    if isinstance(core, dict):
        if core.get("type") == "default" and may_vary(core.get("default_factory")):
            yield name
        for key, member in core.items():
            is_field = isinstance(member, dict) and str(member.get("type")).endswith("-field")
            yield from _varying_in(member, key if is_field else name)
    elif isinstance(core, (list, tuple)):
        for member in core:
            yield from _varying_in(member, name)


def _is_required(kind: Any, name: str, hint: Any) -> bool:
    # `__required_keys__` misses these marks where annotations are postponed.
    mark = getattr(typing.get_origin(hint), "_name", None)
    return mark == "Required" or (mark != "NotRequired" and name in kind.__required_keys__)


def _one_of(choices: tuple[Any, ...]) -> Shape:
    values = [choice.value if isinstance(choice, Enum) else choice for choice in choices]

    def convert(value: Any) -> Any:
        for choice, known in zip(choices, values, strict=True):
            if known in (value, _json.plain(value)) and isinstance(known, bool) == isinstance(value, bool):
                return choice
        raise ValueError("a value is not one of the choices")

    return Shape({"enum": values}, convert)

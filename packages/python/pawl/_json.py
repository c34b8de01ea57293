"""JSON in which no number is rounded."""

from __future__ import annotations

import dataclasses
import json
import math
import re
import sys
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

Path = list[str | int]

_ordinary = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_exact = json.JSONDecoder(parse_float=Decimal).decode
# `int` refuses a text of thousands of digits.
_exact_and_long = json.JSONDecoder(parse_float=Decimal, parse_int=lambda text: int(Decimal(text))).decode
_half_a_character = re.compile("[\ud800-\udfff]").search


def loads(text: str) -> Any:
    """Every number with a fraction or an exponent becomes a `Decimal`."""
    try:
        return _exact(text)
    except ValueError:
        return _exact_and_long(text)


def dumps(value: Any) -> str:
    """Raises `TypeError` for what JSON cannot hold."""
    try:
        return _ordinary(value)
    except (TypeError, ValueError, RecursionError):
        pass
    try:
        return _Writer(lenient=False).write(value, [])
    except RecursionError:
        raise TypeError("A value holds itself, or is nested too deeply to be sent.") from None


def dumps_result(value: Any) -> tuple[str, dict[str, Any] | None, str | None]:
    """Never fails, since the function has done its work.

    It also gives the hint that `restored` takes, and why the text is not all of the value, if it is not.
    """
    writer = _Writer(lenient=True)
    try:
        text = _ordinary(value)
    except Exception:
        try:
            text = writer.write(value, [])
        except Exception:
            text = writer.unfit("It holds itself, is nested too deeply, or raised an exception.", _placeholder(value))
    if not text.isascii() and _half_a_character(text):
        writer.lost = "Text in it has half a character."
    lossy = writer.lost and f"its value cannot be recorded whole ({writer.lost.rstrip('.')})"
    return text, {"decimals": writer.decimals} if writer.decimals else None, lossy


def _placeholder(value: Any) -> str:
    # Its `repr` could hold anything, such as a credential.
    return f"[a value of type {type(value).__name__}, which cannot be serialised]"


class _Writer:
    def __init__(self, lenient: bool) -> None:
        self.lenient = lenient
        self.decimals: list[Path] = []
        self.lost: str | None = None

    def write(self, value: Any, path: Path) -> str:
        if isinstance(value, Enum):
            return self.write(value.value, path)
        if value is None or isinstance(value, (str, bool)) or (isinstance(value, float) and math.isfinite(value)):
            return _ordinary(value)
        if isinstance(value, int):
            return str(Decimal(value))
        if isinstance(value, Decimal) and value.is_finite():
            self.decimals.append(path)
            return str(value)
        if isinstance(value, (float, Decimal)):
            return self.unfit(f"{value} is not a number that JSON can hold.", str(value))
        if isinstance(value, Mapping):
            members = {self.key(key): member for key, member in value.items()}
            if len(members) < len(value):
                return self.unfit("Two keys of a mapping have the same text.", _placeholder(value))
            return "{" + ",".join(f"{_ordinary(k)}:{self.write(v, [*path, k])}" for k, v in members.items()) + "}"
        if isinstance(value, AbstractSet):
            # The same set must be the same call in every process.
            value = sorted(value, key=lambda item: _Writer(self.lenient).write(item, []))
        if isinstance(value, (list, tuple)):
            return "[" + ",".join(self.write(item, [*path, at]) for at, item in enumerate(value)) + "]"
        return self.write_object(value, path)

    def write_object(self, value: Any, path: Path) -> str:
        if isinstance(value, (date, time)):
            return _ordinary(value.isoformat())
        if isinstance(value, (UUID, PurePath)):
            return _ordinary(str(value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self.write({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, path)
        if hasattr(value, "get_secret_value"):
            return self.unfit("Pass a secret as a plain string, and name it in the tool's `secret`.", "[secret]")
        if hasattr(value, "__pydantic_serializer__") and hasattr(value, "model_dump") and not isinstance(value, type):
            return self.write(value.model_dump(by_alias=True, round_trip=not self.lenient), path)
        if isinstance(value, (bytes, bytearray)):
            # Pydantic writes them as text, which is not what an undo should put back.
            self.lost = "JSON has no bytes. Encode them as text."
        # Pydantic knows the types of its fields, such as URLs. It would use up an iterator.
        core = sys.modules.get("pydantic_core")
        if core is not None and not hasattr(value, "__next__"):
            try:
                return self.write(core.to_jsonable_python(value), path)
            except (ValueError, core.PydanticSerializationError):
                pass
        return self.unfit(f"A value of type {type(value).__name__} cannot be sent as JSON.", _placeholder(value))

    def key(self, key: Any) -> str:
        text = self.write(key, []) if not isinstance(key, (int, Decimal)) or isinstance(key, Enum) else dumps(key)
        return str(json.loads(text)) if text.startswith('"') else text

    def unfit(self, why: str, stand_in: str) -> str:
        if not self.lenient:
            raise TypeError(why)
        self.lost = why
        return _ordinary(stand_in)


def plain(value: Any, *, keep_spelling: bool = False) -> Any:
    """Turns each `Decimal` into a `float`, unless that would round it or, with `keep_spelling`, print otherwise."""
    if isinstance(value, Decimal):
        rounded = float(value)
        same = repr(rounded) == str(value) if keep_spelling else Decimal(repr(rounded)) == value
        return rounded if same else value
    if isinstance(value, dict):
        return {key: plain(member, keep_spelling=keep_spelling) for key, member in value.items()}
    if isinstance(value, list):
        return [plain(item, keep_spelling=keep_spelling) for item in value]
    return value


def restored(value: Any, hint: Any) -> Any:
    """A result as `plain` gives it, but with a `Decimal` wherever the function had one."""
    exact, result = [value], [plain(value)]
    for path in hint.get("decimals", []) if isinstance(hint, dict) else []:
        source: Any = exact
        target: Any = result
        try:
            whole: list[Any] = [0, *path]
            *steps, last = whole
            for step in steps:
                source, target = source[step], target[step]
            if isinstance(source[last], (int, Decimal)):
                target[last] = Decimal(source[last])
        except (LookupError, TypeError):
            pass  # A secret on the way to it is masked.
    return result[0]

"""Splits a docstring into what it says of the function and of each parameter: in Google's, NumPy's or Sphinx's style."""

from __future__ import annotations

import inspect
import re

_PARAMETERS = ("args", "arguments", "parameters", "params", "keyword args", "keyword arguments")
_OTHERS = ("returns", "return", "raises", "yields", "example", "examples")
_FIELD = re.compile(r":(\w+)(?: [^:]*?(\w+))?: *(.*)")
_GOOGLE = re.compile(r"\*{0,2}(\w+) *(?:\(.*?\))? *: *(.*)")
_NUMPY = re.compile(r"\*{0,2}(\w+)(?: *:.*)?$")


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    lines = inspect.cleandoc(docstring or "").splitlines()
    description: list[str] = []
    parameters: dict[str, list[str]] = {}
    target, section, is_numpy, entry_indent = description, "", False, None
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        text, indent = line.strip(), len(line) - len(line.lstrip())
        is_underlined = _is_rule(following)
        if text.rstrip(":").lower() in _PARAMETERS + _OTHERS and (text.endswith(":") or is_underlined):
            target, section, is_numpy, entry_indent = [], text.rstrip(":").lower(), is_underlined, None
        elif field := _FIELD.match(text):
            target, section = [field[3]], ""
            if field[1] in ("param", "parameter", "arg") and field[2]:
                parameters[field[2]] = target
        elif section and _is_rule(line):
            continue
        elif section in _PARAMETERS and text and (entry_indent is None or indent <= entry_indent):
            entry = (_NUMPY if is_numpy else _GOOGLE).match(text)
            target, entry_indent = [] if is_numpy or not entry else [entry[2]], indent
            if entry:
                parameters[entry[1]] = target
        else:
            target.append(line)
    words = {name: " ".join(" ".join(said).split()) for name, said in parameters.items()}
    return "\n".join(description).strip(), {name: said for name, said in words.items() if said}


def _is_rule(line: str) -> bool:
    return set(line.strip()) == {"-"}

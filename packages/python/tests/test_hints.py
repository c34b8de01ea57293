"""Schemas from hints and docstrings, and the values that a function is given."""

from __future__ import annotations

import dataclasses
import enum
import functools
import unittest
from datetime import datetime, timezone
from decimal import Decimal
from typing import Annotated, Literal, TypedDict

import pydantic

from pawl import Pawl, Refused, _docstring


class Speed(enum.Enum):
    FAST = "fast"


class Address(TypedDict):
    town: str


@dataclasses.dataclass
class Part:
    weight: Decimal
    parts: list[Part] = dataclasses.field(default_factory=list)


class Line(pydantic.BaseModel):
    price: Decimal
    count: int = pydantic.Field(default=1, gt=0)


class Order(pydantic.BaseModel):
    lines: list[Line]

    @pydantic.field_validator("lines")
    @classmethod
    def some(cls, lines):
        if not lines:
            raise ValueError("an order has lines")
        return lines


class Hints(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.pawl = Pawl.in_memory(settings='[[rules]]\ntools = ["*"]\nthen = "allow"\n')
        cls.addClassCleanup(cls.pawl.close)

    def listed(self, name):
        return next(tool for tool in self.pawl.tools() if tool["name"] == name)

    def test_the_schema_has_types_descriptions_and_no_defaults(self):
        @self.pawl.tool
        def ship(to: Address, by: Literal["air", "sea"], note: Annotated[str | None, "For the driver."] = "s3cret"):
            """Ships it.

            Args:
                to: Where it goes,
                    as written.
            """

        address = {"type": "object", "properties": {"town": {"type": "string"}}, "required": ["town"]}
        properties = {
            "to": {"description": "Where it goes, as written.", **address, "additionalProperties": False},
            "by": {"enum": ["air", "sea"]},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "For the driver."},
        }
        schema = {"type": "object", "properties": properties, "required": ["to", "by"], "additionalProperties": False}
        self.assertEqual(self.listed("ship"), {"name": "ship", "description": "Ships it.", "inputSchema": schema})

    def test_values_arrive_in_their_types(self):
        @dataclasses.dataclass
        class Local:
            n: int

        got = []

        @self.pawl.tool
        def pack(part: Part, at: datetime, how: Speed, /, tags: set[int], pair: tuple[int, str], **more: Local):
            got.append([part, at, how, tags, pair, more])

        part, at = Part(Decimal("1.10"), [Part(Decimal(2))]), datetime(2026, 3, 1, tzinfo=timezone.utc)
        pack(part, at, Speed.FAST, {2, 1}, (1, "a"), other=Local(1))
        self.assertEqual(got, [[part, at, Speed.FAST, {1, 2}, (1, "a"), {"other": Local(1)}]])

    def test_pydantic_models_and_fields(self):
        got, order = [], Order(lines=[Line(price=Decimal("0.1000000000000000000001"))])

        @self.pawl.tool
        def place(order: Order, tip: int = pydantic.Field(default=3, le=10)) -> Order:
            got.append((order, tip))
            return order

        self.assertEqual([place(order), place(order), got], [order, order, [(order, 3)]])
        for args in ({"order": {"lines": [{"price": 1, "count": 0}]}}, {"order": order, "tip": 11}):
            with self.assertRaisesRegex(Refused, "invalid_arguments"):
                self.pawl.call("place", args)
        unfit = self.pawl.call("place", {"order": {"lines": []}})
        self.assertEqual((unfit.state, len(got)), ("unsent", 1))
        self.assertIn("an order has lines", unfit.why)

    def test_a_model_may_be_the_whole_schema(self):
        self.pawl.tool(lambda line: line.price * line.count, name="whole", schema=Line)
        self.pawl.tool(lambda price, count: price * count, name="spread", schema=Line)
        for name in ("whole", "spread"):
            self.assertEqual(self.pawl.call(name, {"price": Decimal("19.99"), "count": 2}).result, Decimal("39.98"))

    def test_what_a_partial_has_bound_is_not_an_argument(self):
        self.pawl.tool(functools.partial(lambda id, api_key: api_key, api_key="k"), name="bound")
        self.assertEqual(list(self.listed("bound")["inputSchema"]["properties"]), ["id"])

    def test_three_styles_of_docstring(self):
        for text in [
            "Pays.\n\nArgs:\n    id (str): The\n        order.\n\nReturns:\n    A receipt.",
            "Pays.\n\nParameters\n----------\nid : str\n    The order.\n\nReturns\n-------\ndict",
            "Pays.\n\n:param str id: The\n    order.\n:returns: A receipt.",
        ]:
            self.assertEqual(_docstring.parse(text), ("Pays.", {"id": "The order."}))

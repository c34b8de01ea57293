import assert from "node:assert/strict";
import { test } from "node:test";
import { Decimal, parse, stringify } from "../dist/json.js";

test("a number is a number only where that loses nothing", () => {
  const cases: [string, unknown][] = [
    ["9007199254740991", 9007199254740991],
    ["9007199254740993", 9007199254740993n],
    ["-18446744073709551617", -18446744073709551617n],
    ["19.990", 19.99],
    ["1E2", 100],
    ["0.0e9", 0],
    ["0.1000000000000000001", new Decimal("0.1000000000000000001")],
    ["9007199254740993.0", new Decimal("9007199254740993.0")],
    ["1e400", new Decimal("1e400")],
    ["1e-400", new Decimal("1e-400")],
  ];
  for (const [text, value] of cases) assert.deepEqual(parse(`{"n":[${text}]}`), { n: [value] }, text);
});

test("digits in text stay text, whatever is escaped round them", () => {
  const value = { '\\"9007199254740993': ["\\", "9007199254740993", '"', 9007199254740993n, "\u2028 1e400 😀"] };
  assert.deepEqual(parse(stringify(value)), value);
});

test("each kind of number is written with its own digits, and comes back as it was", () => {
  const value = [1e20, 0.1, 2n ** 70n, new Decimal("1.00000000000000000010")];
  assert.equal(stringify(value), "[1e+20,0.1,1180591620717411303424,1.00000000000000000010]");
  assert.deepEqual(parse(stringify(value)), value);
});

test("a member named __proto__ is only a member", () => {
  const parsed = parse('{"__proto__":{"n":9007199254740993}}') as object;
  assert.deepEqual([Object.keys(parsed), Object.getPrototypeOf(parsed)], [["__proto__"], Object.prototype]);
});

test("what JSON would change is refused", () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  for (const value of [NaN, -Infinity, new Map([[1, 2]]), new Set(), () => 1, Promise.resolve(), "\ud83d", cycle]) {
    assert.throws(() => stringify({ value }), TypeError);
  }
  assert.throws(() => new Decimal('1,"admin":true'), TypeError);
});

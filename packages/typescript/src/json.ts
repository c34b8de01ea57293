// JSON that rounds nothing. On Node 20, `JSON.parse` does not show a number's digits and `JSON.stringify` cannot write
// them, so such a number passes through both as a string with a random prefix.

import { randomUUID } from "node:crypto";

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const PREFIX = `${randomUUID()}:`;
const PREFIXED = new RegExp(`"${PREFIX}([^"]*)"`, "g");
const HALF_A_CHARACTER = /\p{Surrogate}/u;

/** A number with more digits than a `number` holds, such as `new Decimal("0.1000000000000000001")`. */
export class Decimal {
  /** Its digits, as JSON writes them. */
  readonly text: string;

  constructor(text: string) {
    if (!NUMBER.test(text)) throw new TypeError(`${JSON.stringify(text)} is not a number, such as "19.99".`);
    this.text = text;
    Object.freeze(this);
  }

  toString(): string {
    return this.text;
  }

  /** Other people's `JSON.stringify` gives a string, which keeps the digits. */
  toJSON(): string {
    return this.text;
  }
}

/** The same for all spellings of one value, such as `1.50` and `15e-1`. */
function canonical(text: string): string | undefined {
  const [, sign, whole, fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return end ? `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}` : "0";
}

const isInteger = (text: string) => !/[.eE]/.test(text);

function fitsNumber(text: string): boolean {
  return isInteger(text) ? Number.isSafeInteger(Number(text)) : canonical(text) === canonical(String(Number(text)));
}

/** An integer that is too large for a `number` becomes a `bigint`, and any other number that does not fit a `Decimal`. */
export function parse(json: string): unknown {
  let inString = false;
  const marked = json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' || fitsNumber(token) ? token : `"${PREFIX}${token}"`;
  });
  if (marked.length === json.length) return JSON.parse(json);
  return JSON.parse(marked, (_, value: unknown) => {
    if (typeof value !== "string" || !value.startsWith(PREFIX)) return value;
    const text = value.slice(PREFIX.length);
    return isInteger(text) ? BigInt(text) : new Decimal(text);
  });
}

/** Throws a `TypeError` for what `JSON.stringify` would quietly change or empty, such as `NaN` or a `Map`. */
export function stringify(value: unknown): string {
  return JSON.stringify(value ?? null, exact).replace(PREFIXED, "$1");
}

/**
 * Why the JSON of a value may not be all of it. With `isStrict`, no instance of a class is trusted, unless it has a
 * `toJSON`. Call it only for a value that `stringify` takes.
 */
export function lossIn(value: unknown, isStrict: boolean): string | undefined {
  let loss: string | undefined;
  JSON.stringify(value, function (this: Record<string, unknown>, name: string, given: unknown) {
    const part = exact.call(this, name, given);
    if (typeof part !== "object" || part === null || Array.isArray(part)) return part;
    const classes = prototypesOf(part);
    if (classes.length > 0 && (isStrict || Object.keys(part).length === 0 || classes.some(hidesState))) {
      loss = `its value has an instance of ${part.constructor.name}, which JSON may not hold whole. Use a plain object`;
    }
    return part;
  });
  return loss;
}

/** Without the last, which is some realm's `Object.prototype`. */
function prototypesOf(value: object): object[] {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype && Object.getPrototypeOf(prototype) ? [prototype, ...prototypesOf(prototype)] : [];
}

function hidesState(prototype: object): boolean {
  const members = Object.values(Object.getOwnPropertyDescriptors(prototype));
  return members.some((member) => "get" in member) || /\.#\w/.test(String(prototype.constructor));
}

function exact(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const refuse = (what: string) => new TypeError(`${name ? `\`${name}\`` : "It"} is ${what}, which JSON cannot hold.`);
  // `value` has been through its `toJSON`, which some programs also give to `bigint`.
  const original = this[name];
  if (typeof original === "bigint" || original instanceof Decimal) return PREFIX + original.toString();
  if (HALF_A_CHARACTER.test(name) || (typeof value === "string" && HALF_A_CHARACTER.test(value))) {
    throw refuse("text with half a character");
  }
  if (typeof value === "function" || typeof value === "symbol") throw refuse(`a ${typeof value}`);
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw refuse(String(value));
    // With an exponent, it comes back as the `number` that it was.
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) return PREFIX + value.toExponential();
  }
  if (typeof value === "object" && value !== null && !Array.isArray(value)) {
    const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
    if (kind !== "Object") throw refuse(`of the type ${kind}`);
  }
  return value;
}

// JSON that keeps each number's digits and each object's order, so that what is shown and edited is what runs.

import { replaceHidden } from "../ui/text.js";

export class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/**
 * Objects are Maps and numbers are Digits. It throws on malformed text, and if `strict` on a name given twice.
 * @param {string} text
 */
export function parseExact(text, strict = false) {
  JSON.parse(text);
  const token = /[\s,:]*([{}[\]"]|[^\s,:{}[\]"]+)/y;
  const next = () => token.exec(text)?.[1] ?? "";
  const string = () => {
    const start = token.lastIndex - 1;
    let end = start + 1;
    while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    token.lastIndex = end + 1;
    return JSON.parse(text.slice(start, end + 1));
  };
  /** @type {(first: string) => Json} */
  const value = (first) => {
    if (first === '"') return string();
    if (first === "[") {
      const items = [];
      for (let item = next(); item !== "]"; item = next()) items.push(value(item));
      return items;
    }
    if (first !== "{") return /^[tfn]/.test(first) ? JSON.parse(first) : new Digits(first);
    const members = new Map();
    while (next() !== "}") {
      const name = string();
      if (strict && members.has(name)) throw new SyntaxError(`the name ${JSON.stringify(name)} is given twice`);
      members.set(name, value(next()));
    }
    return members;
  };
  return value(next());
}

const EXACT_FIELDS = new Set(["args", "labels", "before", "result", "error", "slots", "input", "saw", "then", "now"]);

/**
 * Pawl's answer as ordinary objects, but for the values that agents and tools wrote, which stay exact.
 * @param {string} text
 */
export function parseAnswer(text) {
  /** @type {(value: Json) => any} */
  const toPlain = (value) => {
    if (value instanceof Digits) return Number(value.text);
    if (Array.isArray(value)) return value.map(toPlain);
    if (!(value instanceof Map)) return value;
    return Object.fromEntries(
      [...value].map(([name, member]) => [name, EXACT_FIELDS.has(name) ? member : toPlain(member)]),
    );
  };
  return toPlain(parseExact(text));
}

/** @param {string} run */
const escapeUnits = (run) => run.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * Indented JSON, with hidden characters as escapes.
 * @param {any} value
 * @returns {string}
 */
export function write(value, indent = "") {
  if (value instanceof Digits) return value.text;
  if (value?.constructor === Object) value = new Map(Object.entries(value).filter(([, it]) => it !== undefined));
  const isMap = value instanceof Map;
  if (!isMap && !Array.isArray(value)) return replaceHidden(JSON.stringify(value), escapeUnits).join("");
  const inner = `${indent}  `;
  const parts = [...value].map((part) => (isMap ? `${write(part[0])}: ${write(part[1], inner)}` : write(part, inner)));
  const [open, close] = isMap ? "{}" : "[]";
  const line = parts.join(", ");
  if (line.length < 60 && !line.includes("\n")) return open + line + close;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
}

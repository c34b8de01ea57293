// Shows what agents and tools wrote: values, long text and diffs.

import { Digits, write } from "../api/json.js";
import { useState } from "../vendor/hooks.js";
import { h } from "./h.js";
import { button, count } from "./parts.js";

/** Longer text is drawn on request, so that one large argument cannot freeze the page. */
const DRAWN_CHARS_MAX = 20_000;
const LINES_IN_VIEW_MAX = 14;

/**
 * Several lines. Where some are out of view it says so, since padding could hide what matters.
 * @param {{ text: string, draw?: (shown: string) => Child }} props
 */
function Block({ text, draw = (shown) => shown }) {
  const [isOpen, setOpen] = useState(false);
  const lines = text.replace(/\n$/, "").split("\n").length;
  if (isOpen || (lines <= LINES_IN_VIEW_MAX && text.length < 1000)) return h("pre", draw(text));
  const label = `Show all ${count(lines, "line")} (${count(text.length, "character")})`;
  return [h("pre.folded", draw(text.slice(0, DRAWN_CHARS_MAX))), button(label, () => setOpen(true), { kind: "text" })];
}

/** @param {string} text */
export const block = (text) => h(Block, { text });

/** @param {Json} shown */
function value(shown) {
  const text = typeof shown === "string" ? shown : write(shown);
  if (text.includes("\n") || text.length > 300) return h(Block, { text });
  return h(typeof shown === "string" ? "code.string" : shown instanceof Digits ? "code.number" : "code", text);
}

/**
 * An object as rows of names and values, and anything else as it is.
 * @param {Json} shown
 * @param {[string, VNode][]} more
 */
export function fields(shown, more = []) {
  if (!(shown instanceof Map) || shown.size + more.length === 0) return h("div.lone", value(shown));
  const rows = [...[...shown].map(([name, member]) => [name, value(member)]), ...more];
  return h(
    "dl.fields",
    rows.map(([name, member]) => h("div", h("dt", name), h("dd", member))),
  );
}

/** @type {(line: string, at: number) => VNode} */
function diffLine(line, at) {
  const isPlace = line.startsWith("@@") || (at < 2 && /^(---|\+\+\+) /.test(line));
  const kind = isPlace ? "place" : line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : "same";
  return h(`span.${kind}`, line || " ");
}

/** @param {string} text */
export const diff = (text) =>
  h("div.diff", h(Block, { text, draw: (shown) => shown.replace(/\n$/, "").split("\n").map(diffLine) }));

/** @type {(value: Json | undefined, name: string) => Json | undefined} */
export const member = (value, name) => (value instanceof Map ? value.get(name) : undefined);

/**
 * A tool's result: its structured value if it has one, else its text.
 * @param {Json} shown
 */
export function result(shown) {
  const [structured, content] = [member(shown, "structuredContent"), member(shown, "content")];
  if (structured !== undefined && structured !== null) return fields(structured);
  const texts = Array.isArray(content) ? content.map((part) => member(part, "text")) : [];
  const isText = texts.length > 0 && texts.every((text) => typeof text === "string");
  return isText ? h(Block, { text: texts.join("\n") }) : fields(shown);
}

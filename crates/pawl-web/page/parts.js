// The pieces that an action is shown with: times, states, values and diffs.

import { session } from "./api.js";
import { button, fill, h } from "./dom.js";
import { Digits, write } from "./json.js";

/** Longer text is drawn on request, so that one large argument cannot freeze the page. */
const DRAWN_CHARS_MAX = 20_000;
const LINES_IN_VIEW_MAX = 14;

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

function relative(time) {
  const seconds = (Date.parse(time) - Date.now() - session.skew) / 1000;
  const size = Math.abs(seconds);
  if (size < 45) return seconds > 2 ? "in under a minute" : "just now";
  const [unit, noun] = size < 3300 ? [60, "minute"] : size < 129_600 ? [3600, "hour"] : [86_400, "day"];
  const length = count(Math.round(size / unit), noun);
  return seconds > 0 ? `in ${length}` : `${length} ago`;
}

export const when = (time) => h("time.relative", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));

export function tick() {
  document.querySelectorAll("time.relative").forEach((time) => fill(time, relative(time.dateTime)));
}

const TONES = {
  good: ["done"],
  waits: ["proposed", "approved", "started"],
  warn: ["unknown", "abandoned"],
  bad: ["failed", "denied"],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "quiet";

/** Once an action is decided, its question is read as its name. */
export const title = ({ ask, state }) => (state === "proposed" ? ask : ask.replace(/\?$/, ""));

/** Pawl's sentences put names in backticks. A tool's own words are never passed here. */
export const sentence = (words) => words.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", part) : part));

export const badge = (state, label = state) => h(`span.badge.${toneOf(state)}`, label);

/** Several lines. Where some are out of view it says so, since padding could hide what matters. */
export function block(text, draw = (shown) => shown) {
  const lines = text.replace(/\n$/, "").split("\n").length;
  const pre = h("pre", draw(text.slice(0, DRAWN_CHARS_MAX)));
  if (lines <= LINES_IN_VIEW_MAX && text.length < 1000) return pre;
  const more = button(`Show all ${count(lines, "line")} (${count(text.length, "character")})`, () => {
    fill(pre, draw(text)).classList.remove("folded");
    more.remove();
  }, { kind: "text" });
  pre.classList.add("folded");
  return [pre, more];
}

export function value(shown) {
  if (typeof shown === "string") return /\n/.test(shown) || shown.length > 300 ? block(shown) : h("code.string", shown);
  const text = write(shown);
  if (text.includes("\n") || text.length > 300) return block(text);
  return h(shown instanceof Digits ? "code.number" : "code", text);
}

/** An object as rows of names and values, and anything else as it is. */
export function fields(shown, more = []) {
  if (!(shown instanceof Map) || shown.size + more.length === 0) return h("div.lone", value(shown));
  const rows = [...[...shown].map(([name, member]) => [name, value(member)]), ...more];
  return h("dl.fields", rows.map(([name, member]) => h("div", h("dt", name), h("dd", member))));
}

export function diff(text) {
  const kind = (line, at) => {
    if (line.startsWith("@@") || (at < 2 && /^(---|\+\+\+) /.test(line))) return "place";
    return { "+": "added", "-": "removed" }[line[0]] ?? "same";
  };
  const draw = (shown) => shown.replace(/\n$/, "").split("\n").map((line, at) => h(`span.${kind(line, at)}`, line || " "));
  return h("div.diff", block(text, draw));
}

/** A tool's result: its structured value if it has one, else its text. */
export function result(shown) {
  const structured = shown.get?.("structuredContent");
  if (structured != null) return fields(structured);
  const content = shown.get?.("content");
  const texts = Array.isArray(content) ? content.map((part) => part?.get?.("text")) : [];
  return texts.length > 0 && texts.every((text) => typeof text === "string") ? block(texts.join("\n")) : fields(shown);
}

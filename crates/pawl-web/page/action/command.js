// A coding agent's shell command. It is shown as code, and never parsed.

import { h } from "../ui/h.js";
import { section } from "../ui/parts.js";
import { block } from "../ui/values.js";

const LINE_CHARS_MAX = 120;

/**
 * The command that an action is, if it is one.
 * @param {Action} action
 */
export function commandOf({ by_caller, args }) {
  const [text, folder] = [args?.get("command"), args?.get("cwd")];
  return by_caller && typeof text === "string" ? { text, folder: typeof folder === "string" ? folder : null } : null;
}

/**
 * Its first line, with a mark if there is more.
 * @param {string} text
 */
export function firstLine(text) {
  const start = text.trim().split("\n", 1)[0].slice(0, LINE_CHARS_MAX).toWellFormed();
  return h("code.command", start, start !== text.trim() && h("span.muted", " …"));
}

/** @param {{ text: string, folder: string | null }} command */
export const wholeCommand = ({ text, folder }) =>
  h(
    "div.whole-command",
    section("Command", block(text)),
    h("p.about", h("span", folder ? ["In the folder ", h("code", folder)] : "In the project's folder")),
  );

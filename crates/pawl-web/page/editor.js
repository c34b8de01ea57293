// Edits a proposal's arguments, and fills its slots. A value that is left alone is sent back exactly as it came.

import { button, fill, h, hasHidden, plain } from "./dom.js";
import { parseExact, write } from "./json.js";

function parse(text, what) {
  try {
    return parseExact(text, true);
  } catch (error) {
    throw new Error(`${what} must be JSON: ${error.message}.`);
  }
}

function textarea(text, attributes) {
  const rows = Math.min(Math.max(text.split("\n").length, Math.ceil(text.length / 60)), 14);
  const area = h("textarea", { rows, spellcheck: "false", autocapitalize: "off", autocomplete: "off", ...attributes });
  area.value = text;
  return area;
}

/** Text that a box would alter, or hide part of, is edited as JSON, where it has escapes. */
function argumentField(name, value) {
  const isText = typeof value === "string" && !hasHidden(value);
  const input = textarea(isText ? value : write(value));
  return { name, input, note: isText ? "text" : "JSON", read: () => (isText ? input.value : parse(input.value, name)) };
}

function slotField(name, schema) {
  const get = (key) => schema.get?.(key);
  const note = typeof get("description") === "string" ? get("description") : "for you to fill in";
  const choices = get("type") === "boolean" ? [true, false] : get("enum");
  if (Array.isArray(choices)) {
    const label = (choice) => plain(typeof choice === "string" ? choice : write(choice));
    const options = choices.map((choice, at) => h("option", { value: at }, label(choice)));
    const input = h("select", { required: true }, h("option", { value: "" }, "Choose…"), options);
    return { name, input, note, read: () => choices[input.value] ?? null };
  }
  const isText = [get("type") ?? "string"].flat().includes("string");
  const input = textarea("", { required: true });
  return { name, input, note, read: () => (isText ? input.value : parse(input.value, name)) };
}

/** `read()` gives the arguments, or undefined if nothing was changed. */
export function editor(action) {
  const slots = [...(action.slots ?? [])].map(([name, schema]) => slotField(name, schema));
  const fields = [...slots, ...[...action.args].map(([name, value]) => argumentField(name, value))];
  let read = () => new Map([...action.args, ...fields.map((field) => [field.name, field.read()])]);
  const asJson = () => {
    const attempt = (field) => {
      try {
        return field.read();
      } catch {
        return field.input.value;
      }
    };
    const input = textarea(write(new Map([...action.args, ...fields.map((field) => [field.name, attempt(field)])])));
    input.rows = Math.max(input.rows, 6);
    read = () => parse(input.value, "The arguments");
    fill(element, h("label.field", h("span", "Arguments"), input));
    input.focus();
  };
  const labelled = ({ name, note, input }) => h("label.field", h("span", h("code", name), " ", h("small", note)), input);
  const element = h("div", fields.map(labelled), button("Edit as JSON, to add or remove one", asJson, { kind: "text" }));
  return { element, read: () => [read()].find((args) => write(args) !== write(action.args)) };
}

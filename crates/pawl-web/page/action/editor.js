// Edits a proposal's arguments, and fills its slots. A value that is left alone is sent back exactly as it came.

import { Digits, parseExact, write } from "../api/json.js";
import { h } from "../ui/h.js";
import { button } from "../ui/parts.js";
import { hasHidden, plain } from "../ui/text.js";
import { member } from "../ui/values.js";
import { useState } from "../vendor/hooks.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {"text" | "number" | "JSON"} kind
 * @property {string} initial
 * @property {string} [note]
 * @property {boolean} [isSlot]
 * @property {boolean} [isOptional] It is left out if it is left empty.
 * @property {Json[]} [choices] Its text is then the position of one of these.
 */

/**
 * Text that a box would alter, or hide part of, is edited as JSON, where it has escapes.
 * @type {(argument: [string, Json]) => Field}
 */
function argumentField([name, value]) {
  if (typeof value === "string" && !hasHidden(value)) return { name, kind: "text", initial: value };
  return { name, kind: value instanceof Digits ? "number" : "JSON", initial: write(value) };
}

/** @type {(slot: [string, Json]) => Field} */
function slotField([name, schema]) {
  const [description, type = "string", listed] = ["description", "type", "enum"].map((key) => member(schema, key));
  const types = Array.isArray(type) ? type : [type];
  const kind = types.includes("string")
    ? "text"
    : types.includes("number") || types.includes("integer")
      ? "number"
      : "JSON";
  const [titled, isOptional] = [member(schema, "oneOf"), member(schema, "optional") === true];
  const constants = Array.isArray(titled) ? titled.flatMap((choice) => member(choice, "const") ?? []) : [];
  const values = Array.isArray(listed) ? listed : constants;
  const choices = type === "boolean" ? [true, false] : values.length > 0 ? values : undefined;
  const words = [description, member(schema, "title")].find((text) => typeof text === "string") ?? "for you to fill in";
  return {
    name,
    kind,
    initial: "",
    note: isOptional ? `${words} (optional)` : words,
    isSlot: true,
    isOptional,
    choices,
  };
}

/** @type {(field: Field, text: string) => Json} */
function valueOf({ name, kind, isSlot, choices }, text) {
  if (isSlot && text.trim() === "") throw new Error(`${choices ? "Choose" : "Fill in"} ${name}.`);
  if (choices) return choices[Number(text)];
  if (kind === "text") return text;
  try {
    return parseExact(text, true);
  } catch (cause) {
    const advice =
      kind === "number"
        ? "a number, such as 1250 or 45.50. Use a point for decimals, and no commas, spaces or currency signs"
        : `JSON, with text in "double quotes": ${/** @type {Error} */ (cause).message}`;
    throw new Error(`${name} must be ${advice}.`, { cause });
  }
}

/** @type {(field: Field, text: string, setText: (text: string) => void) => VNode} */
function control({ kind, initial, choices }, text, setText) {
  if (choices) {
    const options = choices.map((choice, at) =>
      h("option", { value: String(at) }, plain(typeof choice === "string" ? choice : write(choice))),
    );
    return h(
      "select",
      { value: text, onInput: (event) => setText(event.currentTarget.value) },
      h("option", { value: "" }, "Choose…"),
      options,
    );
  }
  // A value of one line stays one line, whether a line break is typed or pasted. A long one still wraps.
  const isOneLine = kind !== "JSON" && !initial.includes("\n");
  return h("textarea", {
    value: text,
    rows: Math.min(Math.max(text.split("\n").length, Math.ceil(text.length / 60)), 14),
    spellcheck: false,
    autocapitalize: "off",
    autocomplete: "off",
    onBeforeInput: (event) =>
      isOneLine && /^insert(LineBreak|Paragraph)$/.test(event.inputType) && event.preventDefault(),
    onInput: ({ currentTarget: box }) => {
      if (isOneLine && box.value.includes("\n")) box.value = box.value.split("\n").filter(Boolean).join(" ");
      setText(box.value);
    },
  });
}

/**
 * `read` gives the arguments, or undefined if nothing was changed. It throws if a field holds no value of its kind.
 * @param {Action} action
 */
export function useEditor(action) {
  const args = [...(action.args ?? [])];
  // A tool that asks for input has its arguments already.
  const editable = action.reason === "input_required" ? [] : args;
  const fields = [...[...(action.slots ?? [])].map(slotField), ...editable.map(argumentField)];
  const [texts, setTexts] = useState(fields.map((field) => field.initial));
  const [json, setJson] = useState(/** @type {string | null} */ (null));
  /** @type {Field} */
  const whole = { name: "The arguments", kind: "JSON", initial: "" };

  /** @param {typeof valueOf} read */
  const collect = (read) =>
    fields.reduce(
      (all, field, at) => (field.isOptional && texts[at] === "" ? all : all.set(field.name, read(field, texts[at]))),
      new Map(args),
    );

  /** @type {typeof valueOf} */
  function valueOrText(field, text) {
    try {
      return valueOf(field, text);
    } catch {
      return text;
    }
  }

  function read() {
    const edited = json === null ? collect(valueOf) : valueOf(whole, json);
    if (!(edited instanceof Map)) throw new Error('The arguments must be a JSON object, such as {"amount": 40}.');
    return !action.slots && write(edited) === write(action.args) ? undefined : edited;
  }

  if (json !== null) return { read, form: h("label.field", h("span", "Arguments"), control(whole, json, setJson)) };
  const rows = fields.map((field, at) =>
    h(
      "label.field",
      h("span", h("code", field.name), " ", h("small", field.note ?? field.kind)),
      control(field, texts[at], (text) => setTexts((all) => all.with(at, text))),
    ),
  );
  const asJson = () => setJson(write(collect(valueOrText)));
  return { read, form: h("div", rows, button("Edit as JSON, to add or remove one", asJson, { kind: "text" })) };
}

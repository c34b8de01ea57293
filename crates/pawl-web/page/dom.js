// Builds elements. Every string becomes a text node here, so nothing that an agent or a tool wrote can be markup.

// Characters that move, reorder or hide text. Those that only dress an emoji are let through.
const EMOJI = String.raw`\p{Extended_Pictographic}`;
const DRESS = String.raw`(?<=${EMOJI})\ufe0f|(?<=${EMOJI}[\ufe0f\p{Emoji_Modifier}]?)\u200d(?=${EMOJI})`;
const HIDDEN = String.raw`(?!${DRESS}|[\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
const HIDDEN_RUN = new RegExp(`((?:${HIDDEN})+)`, "u");

const codeOf = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

export const hasHidden = (text) => HIDDEN_RUN.test(text);

/** The text with each run of hidden characters replaced by what `spell` makes of it. */
export const spellHidden = (text, spell) => text.split(HIDDEN_RUN).map((part, at) => (at % 2 ? spell(part) : part));

/** For where there can be no elements, such as a label for a screen reader. */
export const plain = (text) => spellHidden(text, (run) => [...run].map((one) => `<${codeOf(one)}>`).join("")).join("");

function append(parent, children) {
  const mark = (run) => h("mark", { title: "Characters that would not be seen" }, [...run].map(codeOf).join(" "));
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) parent.append(child);
    else if (child || child === 0) spellHidden(String(child), mark).forEach((part) => parent.append(part));
  }
  return parent;
}

/** `h("p.note", { onclick }, "text", child)`. An attribute or a child that is false or null is left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return append(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  return append(element, children);
}

/** Somebody else's words within a sentence, which cannot reorder the words around them. */
export const theirs = (text) => h("bdi", text);

export const link = (section, id, ...children) => h("a", { href: `#/${section}/${encodeURIComponent(id)}` }, children);

export function button(label, onclick, { kind = "plain", key } = {}) {
  const hint = key && h("kbd", { "aria-hidden": "true" }, key.toUpperCase());
  return h(`button.${kind}`, { type: "button", onclick, "aria-keyshortcuts": key }, label, hint);
}

export const heading = (title, ...beside) => h("div.heading", h("h1", { tabindex: "-1" }, title), beside);

export const empty = (title, ...words) => h("div.empty", h("h2", title), h("p", words));

export const problem = (error) => h("p.notice.bad", { role: "alert" }, error.message);

/** Tells a screen reader. */
export const say = (words) => fill(document.getElementById("said"), words);

/** A modal form. It closes when `submit` succeeds, and otherwise shows why not and keeps what was typed. */
export function dialog({ title, body, confirm, kind = "primary", submit }) {
  const failure = h("div");
  const go = confirm && h(`button.${kind}`, { type: "submit" }, confirm);
  const onsubmit = async (event) => {
    event.preventDefault();
    if (!go || go.disabled) return;
    go.disabled = true;
    try {
      await submit();
      box.close();
    } catch (error) {
      fill(failure, problem(error));
      go.disabled = false;
    }
  };
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const buttons = h("div.buttons", button(go ? "Cancel" : "Close", () => box.close()), go);
  const form = h("form", { onsubmit, onkeydown }, h("h2", title), body, failure, buttons);
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, form);
  document.body.append(box);
  box.showModal();
  return box;
}

// What somebody changed after the action. Each such change is overwritten only if its own box is ticked.

import { nameOf } from "../action/states.js";
import { h } from "../ui/h.js";
import { section } from "../ui/parts.js";
import { fields } from "../ui/values.js";
import { withoutCliAdvice } from "./outline.js";

/** @typedef {Conflict & { action: Action }} Shown */

/**
 * The conflicts of a new preview, in the places that they had. One that was accepted stays in the list, unless its file
 * or value has changed again, which makes it another conflict.
 * @type {(preview: Undo, before: Shown[], accepted: string[]) => Shown[]}
 */
export function conflictsOf(preview, before, accepted) {
  const found = preview.actions.flatMap((action) => action.undo.conflicts.map((conflict) => ({ ...conflict, action })));
  /** @type {(a: Shown, b: Shown) => boolean} */
  const samePlace = (a, b) => a.action.id === b.action.id && a.path === b.path;
  const kept = before.flatMap(
    (old) => found.find((it) => samePlace(it, old)) ?? (accepted.includes(old.id) ? old : []),
  );
  return [...kept, ...found.filter((it) => !kept.includes(it))];
}

/** @type {(conflicts: Shown[], accepted: string[], setAccepted: (ids: string[]) => void) => Drawn} */
export function conflictChoices(conflicts, accepted, setAccepted) {
  const items = conflicts.map(({ id, action, path, why, then, now }) => {
    const isAccepted = accepted.includes(id);
    const onInput = () => setAccepted(isAccepted ? accepted.filter((other) => other !== id) : [...accepted, id]);
    return h(
      "li",
      { key: `${action.id} ${path}` },
      h("strong", nameOf(action)),
      h("p", withoutCliAdvice(why)),
      (then !== null || now !== null) &&
        h("div.sides", section("After the action", fields(then)), section("Now", fields(now))),
      h(
        "label.check",
        h("input", { type: "checkbox", checked: isAccepted, onInput }),
        h("span", "Put it back anyway, and lose the later change", path && [" to ", h("code", path)]),
      ),
    );
  });
  return items.length > 0 && h("section.outline.warn.conflicts", h("h3", "Changed since"), h("ul", items));
}

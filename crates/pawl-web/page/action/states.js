// What an action's state means for how it is shown, and for what a person may do.

import { mayDecide, me } from "../api/session.js";
import { h } from "../ui/h.js";
import { link } from "../ui/parts.js";
import { commandOf, firstLine } from "./command.js";

export const WAITING = ["proposed", "approved"];
export const NEEDS_PERSON = ["unknown", ...WAITING];
/** It did not go as whoever asked for it or approved it wanted. */
export const FAILURES = ["failed", "unsent", "stale", "expired"];

/** @type {Record<string, Tone>} */
const TONES = {
  done: "good",
  proposed: "waits",
  approved: "waits",
  started: "waits",
  unknown: "warn",
  abandoned: "warn",
  stale: "warn",
  failed: "bad",
  denied: "bad",
  refused: "bad",
};

export const TIERS = {
  read: "Changes nothing",
  reversible: "Can be undone",
  external: "Others will see it",
  irreversible: "Cannot be undone",
};

/**
 * The tool's tier, unless this call of it could not be wholly undone.
 * @param {Action} action
 */
export const tierOf = ({ tier, not_restorable }) => (not_restorable ? "irreversible" : tier);

/** @param {string} state */
export const toneOf = (state) => TONES[state] ?? "quiet";

/** @type {(state: string, label?: string) => VNode} */
export const badge = (state, label = state) => h(`span.badge.${toneOf(state)}`, label);

/** @param {Action} action */
export const waits = ({ state }) => WAITING.includes(state);

/** @param {Action} action */
export const isOpen = ({ state }) => NEEDS_PERSON.includes(state) || state === "started";

/**
 * Approving again runs an action that is waiting for its recipient. Only a coding agent can run its own.
 * @param {Action} action
 */
export const mayApprove = ({ state, approvers, by_caller }) =>
  mayDecide() && ((state === "approved" && !by_caller) || (state === "proposed" && !approvers.includes(me().name)));

/**
 * Once an action is decided, its question is read as its name.
 * @param {Action} action
 */
export const title = ({ ask, state }) => (state === "proposed" ? ask : ask.replace(/\?$/, ""));

/**
 * Its title on one line, with a command as code.
 * @type {(action: Action) => Child}
 */
export function nameOf(action) {
  const command = commandOf(action);
  if (command) return [firstLine(command.text), command.folder && h("span.muted", " in ", h("code", command.folder))];
  // An undo, or changes that were noticed later, quote the question of the command that they belong to.
  const quoted = (action.by_caller || action.undoes) && /^([A-Z][a-z ]+: )Run `([^]*)`(.*)$/.exec(title(action));
  return quoted ? [quoted[1], firstLine(quoted[2]), quoted[3]] : title(action);
}

/** @param {Action} action */
export const linkTo = (action) => link("actions", action.id, nameOf(action));

/**
 * Answers can overtake one another, so an older one is ignored.
 * @type {(known: Action, fetched: Action) => Action}
 */
export const newer = (known, fetched) => (Date.parse(fetched.changed) < Date.parse(known.changed) ? known : fetched);

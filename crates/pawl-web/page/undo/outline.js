// Lists what an undo will do, or did, to each action and each file.

import { nameOf } from "../action/states.js";
import { write } from "../api/json.js";
import { h } from "../ui/h.js";
import { count, link, sentence } from "../ui/parts.js";
import { diff } from "../ui/values.js";

const GROUPS = [
  { outcome: "undone", tone: "good", heading: "Put back" },
  { outcome: "unknown", tone: "warn", heading: "May or may not have been put back" },
  { outcome: "would_undo", tone: "good", heading: "Will be put back" },
  { outcome: "partly_undone", tone: "warn", heading: "Put back in the project only" },
  { outcome: "would_partly_undo", tone: "warn", heading: "Will be put back in the project only" },
  { outcome: "redone", tone: "good", heading: "Redone" },
  { outcome: "would_redo", tone: "good", heading: "Will be redone" },
  { outcome: "waits", tone: "waits", heading: "Waits for approval, or for its program" },
  { outcome: "stopped", tone: "warn", heading: "Not put back, because the undo stopped first" },
  { outcome: "left", tone: "bad", heading: "Will not be put back", afterwards: "Not put back" },
  { outcome: "kept", tone: "warn", heading: "Kept, because these changes may be yours" },
  { outcome: "already_undone", tone: "quiet", heading: "Already put back" },
  { outcome: "already_redone", tone: "quiet", heading: "Already redone" },
  { outcome: "no_effect", tone: "quiet", heading: "Had no effect" },
  { outcome: "no_files", tone: "quiet", heading: "Changed no file" },
];

/**
 * The answer to an undo, with the outcomes that only this page tells apart. A command such as `git commit && git push`
 * is `left`, since its push stays, and yet its files are put back.
 * @type {(undo: Undo, isPreview: boolean) => Undo}
 */
export function withPartial(undo, isPreview) {
  const partly = isPreview ? "would_partly_undo" : "partly_undone";
  const isPartial = (/** @type {Undoing} */ { by_caller, undo }) =>
    by_caller && undo.outcome === "left" && undo.reason === "no_undo" && undo.files.length > 0;
  return { ...undo, actions: undo.actions.map((action) => (isPartial(action) ? withOutcome(action, partly) : action)) };
}

/** @type {(action: Undoing, outcome: string) => Undoing} */
export const withOutcome = (action, outcome) => ({ ...action, undo: { ...action.undo, outcome } });

/**
 * Pawl's reason, without a last sentence such as "With `--force` it puts it back anyway."
 * @param {string} why
 */
export const withoutCliAdvice = (why) => sentence(why.replace(/(?<=\.) [^.]*`--force`[^.]*\.$/, ""));

/** @type {(file: FileChange, isDone: boolean) => Child} */
function fileChange({ path, effect, from, diff: change }, isDone) {
  const words = [isDone ? " was " : " will be ", effect.replace("_", " "), from && [" from ", h("code", from)]];
  return [h("p", h("code", path), words), change?.includes("\n@@") && diff(change)];
}

/** @param {Undoing} action */
function item(action) {
  const { outcome, calls, files, not_restored, why } = action.undo;
  const isDone = ["undone", "partly_undone", "redone"].includes(outcome);
  const records = files.filter((file) => action.by_caller && file.git_record);
  return h(
    "li",
    { key: action.id },
    h("strong", nameOf(action)),
    outcome !== "stopped" &&
      outcome !== "left" && [
        calls.map(({ call, args }) => h("p", isDone ? "Called " : "Calls ", h("code", `${call} ${write(args)}`))),
        files.filter((file) => !records.includes(file)).map((file) => fileChange(file, isDone)),
        records.length > 0 &&
          h("p", `Git's records (${count(records.length, "file")}) ${isDone ? "were" : "will be"} restored`),
      ],
    not_restored.map((words) => h("p", h("strong", "Not as it was: "), words)),
    why && outcome !== "stopped" && h("p", withoutCliAdvice(why)),
    outcome === "kept" &&
      h("p", "If they are the agent's, ", link("actions", action.id, "undo this action"), " by itself."),
  );
}

/**
 * What the outcomes do not speak for. Many commands of a run share one note, so each is given once.
 * @param {Undoing[]} actions
 */
function notes(actions) {
  const noted = actions.filter(({ undo }) => undo.note && undo.outcome !== "kept");
  const items = [...new Set(noted.map(({ undo }) => undo.note))].map((note) => {
    const members = noted.filter(({ undo }) => undo.note === note);
    return h(
      "li",
      members.map((action) => h("div", nameOf(action))),
      h("p", note),
    );
  });
  return items.length > 0 && h("section.outline.quiet.notes", h("h3", "Not covered"), h("ul", items));
}

/** @param {Undoing} action */
const groupOf = ({ by_caller, undo }) => (by_caller && undo.outcome === "no_effect" ? "no_files" : undo.outcome);

/** @type {(actions: Undoing[], isOver: boolean) => Drawn} */
export const outline = (actions, isOver) => [
  ...GROUPS.map(({ outcome, tone, heading, afterwards = heading }) => {
    const members = actions.filter((action) => groupOf(action) === outcome);
    return (
      members.length > 0 &&
      h(`section.outline.${tone}`, h("h3", isOver ? afterwards : heading), h("ul", members.map(item)))
    );
  }),
  notes(actions),
];

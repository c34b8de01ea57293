// An undo begins with a preview, goes one action at a time, and ends by saying what was and was not put back.

import { dayNotice } from "../action/details.js";
import { WAITING, nameOf, title as titleOf } from "../action/states.js";
import { get, post } from "../api/request.js";
import { reloadViews } from "../api/status.js";
import { BatchDialog } from "../inbox/batch.js";
import { Dialog, showDialog } from "../ui/dialog.js";
import { h } from "../ui/h.js";
import { button, count, isolated } from "../ui/parts.js";
import { useSteps } from "../ui/steps.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { conflictChoices, conflictsOf } from "./conflicts.js";
import { outline, withOutcome, withPartial } from "./outline.js";

const PROPOSALS_PER_STATE_MAX = 200;
const PUT_BACK = ["undone", "already_undone", "no_effect", "kept"];
const DUE = ["would_undo", "would_partly_undo"];

/** @typedef {{ run: string, action?: undefined } | { action: Action, run?: undefined }} Target */
/** @typedef {{ undo?: Undo, conflicts: import("./conflicts.js").Shown[], accepted?: string[], error?: unknown }} Preview */

/** @type {(target: Target, options: { dry_run?: boolean, accept: string[] }, only?: string[]) => Promise<Undo>} */
async function askUndo({ run, action }, options, only) {
  const asked = action ? post(`/actions/${action.id}/undo`, options) : post("/runs/undo", { run, only, ...options });
  return withPartial(await asked, Boolean(options.dry_run));
}

/** @param {Undoing[]} actions */
const dueOf = (actions) => actions.filter((action) => DUE.includes(action.undo.outcome));

/** @type {(run: string) => Promise<Action[]>} */
async function proposalsOf(run) {
  const lists = WAITING.map((state) => get("/actions", { run, state, limit: String(PROPOSALS_PER_STATE_MAX) }));
  return (await Promise.all(lists)).flat().reverse();
}

/** @param {Action[]} actions */
const stillWaiting = (actions) =>
  actions.length > 0 &&
  h(
    "div.notice.warn",
    h("p", `This run still has ${count(actions.length, "proposal")} waiting, which could yet be approved and run.`),
    button(`Deny ${count(actions.length, "proposal")}…`, () =>
      showDialog(BatchDialog, { decision: "denial", actions }),
    ),
  );

/**
 * Previews again whenever other conflicts are accepted.
 * @param {Target} target
 * @param {string[]} accepted
 */
function usePreview({ run, action }, accepted) {
  const [preview, setPreview] = useState(/** @type {Preview} */ ({ conflicts: [] }));
  useLayoutEffect(() => {
    let isWanted = true;
    askUndo(/** @type {Target} */ ({ run, action }), { dry_run: true, accept: accepted }).then(
      (undo) =>
        isWanted && setPreview((was) => ({ undo, accepted, conflicts: conflictsOf(undo, was.conflicts, accepted) })),
      (error) => isWanted && setPreview((was) => ({ ...was, error })),
    );
    return () => void (isWanted = false);
  }, [run, action, accepted]);
  return { ...preview, isCurrent: preview.accepted === accepted };
}

/** @param {Target} target */
export function UndoDialog(target) {
  const { run, action } = target;
  const [accepted, setAccepted] = useState(/** @type {string[]} */ ([]));
  const [actions, setActions] = useState(/** @type {Undoing[] | null} */ (null));
  const [proposals, setProposals] = useState(/** @type {Action[]} */ ([]));
  const preview = usePreview(target, accepted);
  const steps = useSteps();
  const due = dueOf(preview.undo?.actions ?? []);
  useLayoutEffect(() => {
    if (run !== undefined && !steps.isRunning) proposalsOf(run).then(setProposals, () => {});
  }, [run, steps.isRunning]);

  /** Looks once more, so that the undo neither does more than was shown nor claims to be whole when it is not. */
  async function lookAgain() {
    steps.proceed(0, due.length, "Checking that nothing has changed since the preview…");
    const now = (await askUndo(target, { dry_run: true, accept: accepted })).actions;
    if (dueOf(now).every(({ id }) => due.some((shown) => shown.id === id))) return now;
    setAccepted([...accepted]);
    throw new Error("The run has changed since the preview, so nothing was touched. This is the new preview.");
  }

  /** @param {Undoing[]} all */
  async function undoEach(all) {
    const queue = dueOf(all);
    /** @param {Undoing} changed */
    const record = (changed) => (all = all.map((it) => (it.id === changed.id ? changed : it)));
    try {
      for (const [at, next] of queue.entries()) {
        setActions(all);
        if (!steps.proceed(at, queue.length, `Undoing: ${titleOf(next)}`)) break;
        const answer = await askUndo(target, { accept: accepted }, [next.id]).catch((error) => {
          const isRefused = error.status >= 400 && error.status < 500;
          if (!isRefused) record(withOutcome(next, "unknown"));
          throw error;
        });
        answer.actions.filter(({ id }) => id === next.id).forEach(record);
        // The older actions may depend on this one, so Pawl's own undo of a run stops here too.
        if (answer.actions.some(({ undo }) => undo.outcome === "unknown")) break;
      }
    } finally {
      setActions(all.map((it) => (DUE.includes(it.undo.outcome) ? withOutcome(it, "stopped") : it)));
      reloadViews();
    }
  }

  const press = () =>
    lookAgain()
      .then(undoEach)
      .then(() => steps.finish(), steps.finish);
  const subject = h("p", action ? h("strong", nameOf(action)) : ["Run ", h("strong", isolated(run))]);
  const title = action ? "Undo this action" : "Undo this run";
  if (steps.isRunning) {
    const body = [subject, outline(actions ?? preview.undo?.actions ?? [], false)];
    return h(Dialog, { title, body, status: steps.status, leave: steps.leave });
  }
  if (actions) {
    const outcomes = actions.map(({ undo }) => undo.outcome);
    const ending = outcomes.every((outcome) => PUT_BACK.includes(outcome))
      ? outcomes.includes("kept")
        ? "The agent's changes are put back"
        : "All is put back"
      : outcomes.includes("undone") || outcomes.includes("partly_undone")
        ? "Only part was put back"
        : "The undo is not done";
    return h(Dialog, {
      title: ending,
      body: [subject, stillWaiting(proposals), outline(actions, true)],
      error: steps.error,
    });
  }
  const keeps = preview.undo?.actions.some(({ undo }) => undo.outcome === "kept");
  const kept = keeps ? "Changes that may be yours will stay. " : "";
  const summary = !preview.undo
    ? !preview.error && "Looking at what can be put back…"
    : due.length === 0
      ? "There is nothing that can be put back."
      : `${preview.undo.complete ? "" : "This undo would be partial. "}${kept}Nothing has been touched yet.`;
  return h(Dialog, {
    title,
    body: [
      subject,
      run !== undefined && dayNotice(preview.undo?.actions ?? []),
      h("p.muted", { role: "status" }, summary),
      preview.undo && due.length === 0 && stillWaiting(proposals),
      conflictChoices(preview.conflicts, accepted, setAccepted),
      outline(preview.undo?.actions ?? [], false),
    ],
    error: preview.error ?? steps.error,
    confirm: due.length > 0 && {
      label: `Undo ${count(due.length, "action")}`,
      press,
      kind: "danger",
      disabled: !preview.isCurrent,
    },
  });
}

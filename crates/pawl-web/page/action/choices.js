// What a person can do with an action as it is now: its buttons, and their keys.

import { mayDecide, me } from "../api/session.js";
import { showDialog } from "../ui/dialog.js";
import { UndoDialog } from "../undo/dialog.js";
import { RedoDialog } from "../undo/redo.js";
import { hasChanges } from "./changes.js";
import { AlwaysDialog } from "./always.js";
import { approve, noteFailure, probe, sending } from "./decide.js";
import {
  ApproveDialog,
  DenyDialog,
  EditDialog,
  NotPossibleDialog,
  ResendDialog,
  SETTLEMENTS,
  SettleDialog,
} from "./dialogs.js";
import { mayApprove, waits } from "./states.js";

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {() => void} press
 * @property {string} [kind]
 * @property {string} [key]
 * @property {() => void} [confirm] Only a button that acts at once has this. Its key calls it in place of `press`.
 */

/** @typedef {import("./dialogs.js").Props} Props */

/** @type {(props: Props, decide: (action: Action) => Promise<Action>) => () => void} */
const atOnce =
  ({ action, then }, decide) =>
  () => {
    if (!sending.value.includes(action.id)) decide(action).then(then, (error) => noteFailure(action, error));
  };

/** @type {(props: Props) => (Choice | false)[]} */
function forProposal(props) {
  const { action } = props;
  const [edit, confirm] = [() => showDialog(EditDialog, props), () => showDialog(ApproveDialog, props)];
  const deny = { label: "Deny", key: "d", press: () => showDialog(DenyDialog, props) };
  if (action.slots) return [{ label: "Fill in and approve", kind: "primary", key: "a", press: edit }, deny];
  const isProposed = action.state === "proposed";
  const label = isProposed ? "Approve" : "Run now";
  return [
    mayApprove(action) && { label, kind: "primary", key: "a", press: atOnce(props, approve), confirm },
    { label: "Edit", key: "e", press: edit },
    deny,
    isProposed && mayApprove(action) && { label: "Add a reason…", kind: "text", press: confirm },
    isProposed &&
      mayApprove(action) && { label: "Always allow…", kind: "text", press: () => showDialog(AlwaysDialog, props) },
  ];
}

/** @type {(props: Props) => (Choice | false)[]} */
function forUnknown(props) {
  const [asks, resends] = [me().probed, me().idempotent].map((tools) => tools.includes(props.action.tool));
  const label = asks ? `Ask the recipient${resends ? ", or resend safely" : ""}` : "Resend safely";
  const press = atOnce(props, probe);
  const confirm = resends ? () => showDialog(ResendDialog, { ...props, label }) : press;
  return [
    (asks || resends) && { label, kind: "primary", key: "p", press, confirm },
    ...SETTLEMENTS.map((settlement) => ({
      label: settlement.label,
      press: () => showDialog(SettleDialog, { ...props, settlement }),
    })),
  ];
}

/** @type {(props: Props) => (Choice | false)[]} */
function forSettled({ action }) {
  const { state, tier, undoes, args, snapshot_dropped } = action;
  // Whatever else a coding agent's command did, its changes to the project can be put back.
  const hasUndo = ["reversible", "external"].includes(tier) || hasChanges(action);
  const undoable = hasUndo && ["done", "failed", "abandoned", ...(action.by_caller ? ["started"] : [])].includes(state);
  if (undoes || args === null) return [];
  return [
    undoable && !snapshot_dropped && { label: "Undo…", key: "u", press: () => showDialog(UndoDialog, { action }) },
    state === "undone" && { label: "Redo…", press: () => showDialog(RedoDialog, { action }) },
  ];
}

/** @param {Props} props */
export function choicesOf(props) {
  const { action } = props;
  if (!mayDecide()) return [];
  const choices = waits(action)
    ? forProposal(props)
    : action.state === "unknown"
      ? forUnknown(props)
      : forSettled(props);
  return choices.filter((choice) => choice !== false);
}

/**
 * @param {Props} props
 * @param {string} key
 */
export function pressKey(props, key) {
  const { action } = props;
  const choice = choicesOf(props).find((it) => it.key === (key === "e" && action.slots ? "a" : key));
  if (choice) (choice.confirm ?? choice.press)();
  else if (mayDecide() && "aed".includes(key)) showDialog(NotPossibleDialog, { action });
}

// The dialogs in which one action is decided. Each keeps the action as it was when the dialog opened.

import { Dialog, RequestDialog } from "../ui/dialog.js";
import { h } from "../ui/h.js";
import { fields } from "../ui/values.js";
import { useState } from "../vendor/hooks.js";
import { commandOf, wholeCommand } from "./command.js";
import { approve, deny, noteFailure, probe, resolve } from "./decide.js";
import { useEditor } from "./editor.js";
import { TIERS, badge, linkTo, nameOf, tierOf } from "./states.js";
import { finding } from "./unknown.js";

const REASON_CHARS_MAX = 1000;

/** @typedef {{ action: Action, then: (now: Action) => void }} Props `then` follows a decision that counted. */

/**
 * @param {Props} props
 * @param {() => Promise<Action>} decide
 */
const sends = ({ action, then }, decide) => ({
  submit: () => decide().then((now) => () => then(now)),
  onLateError: (/** @type {unknown} */ error) => noteFailure(action, error),
});

/**
 * The focus begins in a denial's reason and never in an approval's, so that words meant for one cannot confirm the other.
 * @param {"approval" | "denial"} decision
 */
export function useReason(decision) {
  const [why, setWhy] = useState("");
  const denies = decision === "denial";
  const [label, hint] = denies ? ["Reason ", "the agent is told, and can do better"] : ["Why you approve ", "optional"];
  const field = h(
    "label.field",
    h("span", label, h("small", hint)),
    h("textarea", {
      rows: denies ? 3 : 2,
      maxlength: REASON_CHARS_MAX,
      value: why,
      "data-first": denies || undefined,
      onInput: (event) => setWhy(event.currentTarget.value),
    }),
  );
  return { why, field };
}

/** @param {Props} props */
export function ApproveDialog(props) {
  const { action } = props;
  const { why, field } = useReason("approval");
  const [command, tier] = [commandOf(action), h("p.muted", `${TIERS[tierOf(action)]}.`)];
  const body = command
    ? [wholeCommand(command), tier, field]
    : [h("p", h("strong", action.ask)), tier, fields(action.args), field];
  const request = sends(props, () => approve(action, { why }));
  return h(RequestDialog, { title: "Approve this proposal", body, confirm: "Approve", ...request });
}

/** @param {Props} props */
export function EditDialog(props) {
  const { action } = props;
  const { form, read } = useEditor(action);
  const { why, field } = useReason("approval");
  const isAnswer = action.reason === "input_required";
  const note = h(
    "p.muted",
    isAnswer
      ? "The call is sent again with your answer, which is recorded."
      : "An edit is checked against the rules again, and runs in place of the proposal.",
  );
  return h(RequestDialog, {
    title: action.slots ? "Fill in and approve" : "Edit and approve",
    body: [h("p.muted", nameOf(action)), isAnswer && h("p", action.why), form, field, note],
    confirm: "Approve",
    ...sends(props, async () => approve(action, { args: read(), why })),
  });
}

/** @param {Props} props */
export function DenyDialog(props) {
  const { why, field } = useReason("denial");
  const body = [h("p.muted", nameOf(props.action)), field];
  const request = sends(props, () => deny(props.action, why));
  return h(RequestDialog, { title: "Deny this proposal", body, confirm: "Deny", kind: "danger", ...request });
}

/** @param {Props & { label: string }} props */
export function ResendDialog(props) {
  const meaning =
    "Pawl may send the call again with the same idempotency key. If the first never arrived, it takes effect now.";
  const body = [h("p.muted", nameOf(props.action)), h("p", meaning)];
  return h(RequestDialog, {
    title: props.label,
    body,
    confirm: "Go ahead",
    ...sends(props, () => probe(props.action)),
  });
}

export const SETTLEMENTS = [
  { name: "done", label: "It happened", meaning: "You found its effect at the recipient. Pawl records it as done." },
  {
    name: "unsent",
    label: "It did not happen",
    meaning: "You are sure that it never took effect, and never will. The same call may then be sent again.",
  },
  {
    name: "abandon",
    label: "I cannot tell",
    meaning: "Pawl stops holding it. It still counts as something that may have happened.",
  },
];

/** @param {Props & { settlement: (typeof SETTLEMENTS)[number] }} props */
export function SettleDialog(props) {
  const { action, settlement } = props;
  const body = [h("p.muted", nameOf(action)), h("p", settlement.meaning), action.inquiry && finding(action.inquiry)];
  const request = sends(props, () => resolve(action, settlement.name));
  return h(RequestDialog, { title: settlement.label, body, confirm: "Settle it", ...request });
}

/**
 * Answers a decision's key that does not apply, so that what is typed next is not taken for shortcuts.
 * @param {{ action: Action }} props
 */
export function NotPossibleDialog({ action }) {
  const why =
    action.state === "proposed"
      ? "You have approved it already. It waits for somebody else."
      : action.state === "approved"
        ? "It is approved already, and runs when the agent sends it again."
        : `It is ${action.state}, and only a proposal can be approved, edited or denied.`;
  const body = [h("div.line", badge(action.state), linkTo(action)), h("p", why)];
  return h(Dialog, { title: "There is nothing to decide here", body });
}

// One action, with all that a person needs to decide on it. The outcome of a decision appears where its button was.

import { mayDecide, me } from "../api/session.js";
import { h } from "../ui/h.js";
import { held } from "../ui/hold.js";
import { button, isolated, link, problem, sentence } from "../ui/parts.js";
import { useStore } from "../ui/store.js";
import { plain } from "../ui/text.js";
import { when } from "../ui/time.js";
import { useMemo } from "../vendor/hooks.js";
import { choicesOf } from "./choices.js";
import { commandOf } from "./command.js";
import { dismissFailure, failureOf, failures, sending } from "./decide.js";
import { explanation, inputs, outputs } from "./details.js";
import { FAILURES, TIERS, badge, isOpen, linkTo, nameOf, tierOf, toneOf, waits } from "./states.js";
import { finding } from "./unknown.js";

/** @type {Record<string, string>} */
const OUTCOMES = {
  approved: "It is approved, and has not run yet.",
  started: "It was sent, and Pawl waits for the answer.",
  done: "It is done.",
  failed: "It failed.",
  unsent: "It did not happen.",
  abandoned: "It may or may not have happened.",
  undone: "It was undone.",
  denied: "It was denied, and did not run.",
  expired: "It expired, and did not run.",
  superseded: "It was edited, and did not run as it stands here.",
  stale: "It went stale, and did not run.",
};

/**
 * The same, for what a coding agent runs itself.
 * @type {Record<string, string>}
 */
const AGENTS_OUTCOMES = {
  approved: "It is approved.",
  started: "The agent has begun it, and has not reported yet.",
};

/** @param {string} id */
export const cardElement = (id) =>
  /** @type {HTMLElement | null} */ (document.querySelector(`article[data-id="${id}"]`));

/** @param {Action} action */
function summaryLine(action) {
  const { state, decided_by, why } = action;
  const by = decided_by && !["expired", "stale"].includes(state) && h("span.muted", "by ", isolated(decided_by));
  return [h("div.line", badge(state), linkTo(action), by), FAILURES.includes(state) && h("p.muted", why)];
}

/** @type {(action: Action, checkbox: Child) => VNode} */
function header(action, checkbox) {
  const { id, state, caller, tool, run, created } = action;
  const about = h(
    "p.about",
    h("span", h("strong", isolated(caller)), waits(action) ? " asks for " : " called ", h("code", tool)),
    h("span", when(created)),
    h("span", link("runs", run, run)),
    h("span", link("actions", id, h("code", id))),
  );
  const tier = tierOf(action);
  const mark =
    state === "proposed" ? h(`span.badge.${tier === "irreversible" ? "warn" : "quiet"}`, TIERS[tier]) : badge(state);
  const name = !commandOf(action) ? nameOf(action) : state === "proposed" ? "Run this command?" : "Shell command";
  return h("header", checkbox, h("div", h("h2", name), about), mark);
}

/** @param {NonNullable<Action["needs"]>} needs */
function whoApproves(needs) {
  const each = needs.map(({ approvals, from }) => `${approvals > 1 ? `${approvals} of ` : ""}${from.join(" or ")}`);
  const isOthers = mayDecide() && !needs.some(({ from }) => from.some((name) => me().approves_as.includes(name)));
  return h("span", "Approvers: ", isolated(each.join(", and ")), isOthers && h("strong", " (not you)"));
}

/** @param {Action} action */
function facts({ state, needs, approvers, approvals_missing, expires, decided_by, changed }) {
  const needed = approvers.length + approvals_missing;
  return h(
    "p.about",
    state === "proposed" && needs && whoApproves(needs),
    state === "proposed" && needed > 1 && h("span", `${approvers.length} of ${needed} approvals`),
    approvers.length > 0 && h("span", "Approved by ", isolated(approvers.join(", "))),
    decided_by && !approvers.includes(decided_by) && h("span", "Decided by ", isolated(decided_by)),
    expires ? h("span", "Expires ", when(expires)) : h("span", "Last changed ", when(changed)),
  );
}

/** @param {Action} action */
function outcome({ state, why, inquiry, by_caller }) {
  if (state === "unknown") return inquiry && finding(inquiry);
  const words = why && ["approved", "stale"].includes(state) ? sentence(why) : why;
  const start = (by_caller && AGENTS_OUTCOMES[state]) || OUTCOMES[state];
  return start && h(`p.notice.outcome.${toneOf(state)}`, h("strong", start), " ", words);
}

/**
 * @param {object} props
 * @param {Action} props.action
 * @param {(now: Action) => void} props.then Follows a decision that counted.
 * @param {"line" | "brief" | "whole"} props.size A brief card leaves out the result, and what can be done afterwards.
 * @param {number} [props.minHeight]
 * @param {Child} [props.checkbox]
 */
export function Card({ action, then, size, minHeight, checkbox }) {
  const { id } = action;
  const isSending = useStore(sending).includes(id);
  const isHeld = useStore(held).has(id);
  useStore(failures);
  const body = useMemo(
    () => [explanation(action), inputs(action), size === "whole" && outputs(action)],
    [action, size],
  );

  const error = failureOf(action);
  const failure =
    Boolean(error) &&
    problem(
      error,
      button("Dismiss", () => dismissFailure(id), { kind: "text" }),
    );
  const attributes = {
    tabindex: 0,
    "data-id": id,
    "aria-label": plain(action.ask),
    "aria-busy": isSending || undefined,
  };
  if (size === "line") return h("article.card.slim", attributes, summaryLine(action), failure);

  const choices = size === "whole" || isOpen(action) ? choicesOf({ action, then }) : [];
  const buttons = choices.map(({ label, press, kind, key, confirm }) => {
    // The focus leaves the button, so that a space typed later cannot press it again.
    const pressOnce = () => {
      cardElement(id)?.focus({ preventScroll: true });
      press();
    };
    return button(label, pressOnce, { kind, key, held: Boolean(confirm) && (isHeld || isSending) });
  });
  const isHolding = isHeld && choices.some((choice) => choice.confirm);
  const hint = isSending ? "Sending…" : isHolding && "This card just moved. Look before you press.";
  return h(
    "article.card",
    { ...attributes, style: { minHeight: minHeight ? `${minHeight}px` : "" } },
    header(action, checkbox),
    body,
    h(
      "footer",
      h("div.messages", outcome(action), failure),
      buttons.length > 0 && h("div.buttons", hint && h("span.hint", hint), buttons),
      facts(action),
    ),
  );
}

// Says what Pawl knows of an action whose outcome is unknown, and what the last attempt to find out came to.

import { h } from "../ui/h.js";
import { sentence } from "../ui/parts.js";
import { exactly } from "../ui/time.js";
import { fields } from "../ui/values.js";

/** @type {Record<string, string>} */
const CAUSES = {
  no_answer: "It was sent, and no usable answer came back.",
  timed_out: "It was sent, and no answer came in time.",
  process_died: "Pawl was stopped while it was running, before it could record an answer.",
};

/**
 * The findings that settle nothing. Any other would have left the action `done` or `unsent`.
 * @type {Record<string, string>}
 */
const FINDINGS = {
  not_found_yet: "The recipient shows no effect so far.",
  unreadable: "The recipient gave no usable answer.",
  partial: "The recipient gave only part of an answer.",
  found_before: "The answer proves nothing, because the recipient had such an effect before this call.",
  not_checked_before: "The answer proves nothing, because there is no earlier one to compare it with.",
  ambiguous: "An effect was found, but another action may have made it.",
  settings_changed: "The recipient was not asked, because the tool's settings have changed.",
  resend_failed: "It was sent again, and again no usable answer came.",
  resend_not_possible: "It was not sent again.",
  no_way: "Pawl has no way to find out.",
};

/** @param {Action} action */
export function unknownNotice({ reason, tool, why, by_caller }) {
  if (by_caller) {
    return h(
      "div.notice.warn",
      h("strong", "This may or may not have happened. "),
      "The agent was allowed to run it, and never reported how it ended.",
      h("p", "The same call is held until this is settled. Look for its effect, then say what you found."),
    );
  }
  return h(
    "div.notice.warn",
    h("strong", "This may or may not have happened. "),
    CAUSES[reason ?? ""] ?? CAUSES.no_answer,
    h(
      "p",
      "The same call is held until this is settled. Look for its effect wherever ",
      h("code", tool),
      " acts, then say what you found.",
    ),
    why && h("p.muted.clamped", why),
  );
}

/** @param {Inquiry} inquiry */
export function finding({ finding, why, at, saw }) {
  return h(
    "div.notice.quiet.finding",
    { role: "status" },
    h("strong", FINDINGS[finding]),
    h("p", sentence(why)),
    saw !== null && [h("h3", "What Pawl saw"), fields(saw)],
    h("p.muted", "Last tried ", exactly(at), ". That settled nothing."),
  );
}

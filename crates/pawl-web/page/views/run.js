// One run as a timeline, with its evidence and its undo.

import { ChangedFiles, hasChanges } from "../action/changes.js";
import { dayNotice, doubtNotice } from "../action/details.js";
import { badge, linkTo, toneOf } from "../action/states.js";
import { get, queryText, urlOf } from "../api/request.js";
import { mayDecide } from "../api/session.js";
import { Heading } from "../ui/address.js";
import { showDialog } from "../ui/dialog.js";
import { h } from "../ui/h.js";
import { notLoaded, outOfDate, useLive } from "../ui/live.js";
import { PAGE_ITEMS, usePages } from "../ui/pages.js";
import { button, empty, isolated, sentence } from "../ui/parts.js";
import { stamp } from "../ui/time.js";
import { UndoDialog } from "../undo/dialog.js";
import { useEvidence } from "./evidence.js";
import { decider } from "./history.js";

/** @param {Action} action */
function step(action) {
  const { id, state, tool, caller, created, why, undoes } = action;
  // In a conversation the caller is named once, and a command needs no tool's name.
  const names = !action.by_caller && [h("span", isolated(caller)), h("span", h("code", tool))];
  const about = h("p.about", names, !undoes && decider(action));
  return h(
    `li.${toneOf(state)}`,
    { key: id },
    stamp(created),
    h(
      "div",
      h("div.line", linkTo(action), badge(state)),
      about,
      why && h("p.muted.clamped", action.by_caller && state === "proposed" ? sentence(why) : why),
      action.doubtful && state !== "undone" && doubtNotice(),
      hasChanges(action) && h(ChangedFiles, { action }),
    ),
  );
}

/** @param {string} run */
async function loadFacts(run) {
  /** @type {[Run[], Refusal[]]} */
  const [runs, refusals] = await Promise.all([get("/runs", { q: run }), get("/refusals", { run, limit: "1" })]);
  return { isUndone: runs.some((found) => found.run === run && found.undone), hasRefusals: refusals.length > 0 };
}

/** @param {{ id: string }} props */
export function RunView({ id: run }) {
  const { items, error, more } = usePages([urlOf("/actions", { run, limit: String(PAGE_ITEMS) })]);
  const facts = useLive(run, () => loadFacts(run), { costly: true }).value;
  const evidence = useEvidence(run);
  if (!items) return notLoaded(error);
  const exists = items.length > 0;
  const agents = [...new Set(items.filter((action) => action.by_caller).map((action) => action.caller))];
  const buttons =
    exists &&
    h(
      "div.buttons",
      button("Download evidence", evidence.download),
      mayDecide() && button("Undo run…", () => showDialog(UndoDialog, { run })),
    );
  const refused = h(
    "a",
    { href: `#/history?${queryText({ state: "refused", run })}` },
    "See the calls that were refused",
  );
  return h(
    "div",
    h(Heading, { title: ["Run ", isolated(run)], beside: buttons }),
    agents.length > 0 &&
      h(
        "p.muted.conversation",
        "The work of ",
        isolated(agents.join(", ")),
        ". Commands that only read are not listed.",
      ),
    outOfDate(error),
    dayNotice(items),
    evidence.notice,
    facts?.isUndone &&
      h("p.notice.quiet", h("strong", "This run is wholly undone. "), "All that it changed is put back."),
    more,
    exists
      ? h("ol.timeline", items.toReversed().map(step))
      : facts?.hasRefusals
        ? empty("No action in this run", "Every call that it made to change something was refused.")
        : empty("No such run", "No action belongs to a run of that name."),
    facts?.hasRefusals && h("p.more", refused),
  );
}

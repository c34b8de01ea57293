// What enforcing would have stopped among the calls that ran under `observe`, by the rule concerned.

import { RuleToPaste } from "../action/always.js";
import { linkTo } from "../action/states.js";
import { get, getAction } from "../api/request.js";
import { me } from "../api/session.js";
import { Heading, address } from "../ui/address.js";
import { h } from "../ui/h.js";
import { notLoaded, outOfDate, useLive } from "../ui/live.js";
import { bar, button, count, empty, problem, sentence } from "../ui/parts.js";
import { when } from "../ui/time.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";

const CALLS_AT_FIRST = 3;

/** @param {{ id: string }} props */
function Call({ id }) {
  const [row, setRow] = useState(/** @type {Child} */ ("Loading…"));
  useLayoutEffect(() => {
    getAction(id).then(
      (action) => setRow([linkTo(action), " ", when(action.created)]),
      (error) => setRow(problem(error)),
    );
  }, [id]);
  return h("li", row);
}

/** @param {{ group: ObservedGroup, most: number }} props */
function Group({ group: { tool, why, count: calls, would, rule, actions, paste }, most }) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? actions : actions.slice(0, CALLS_AT_FIRST);
  const [tone, verdict] =
    would === "wait"
      ? /** @type {const} */ (["warn", "would wait"])
      : /** @type {const} */ (["bad", "would be refused"]);
  const label = actions.length < calls ? `Show the newest ${actions.length}` : `Show all ${calls}`;
  return h(
    "li",
    h(
      "div.line",
      h("code", tool),
      h(`span.badge.${tone}`, verdict),
      h("span.amount", h("strong", count(calls, "call"))),
    ),
    bar(calls / most, tone),
    h("p", sentence(why)),
    rule && h("p.muted", "Cause: ", sentence(rule)),
    h(
      "ul.listed",
      shown.map((id) => h(Call, { key: id, id })),
    ),
    shown.length < actions.length && button(label, () => setShowsAll(true), { kind: "text" }),
    paste && h(RuleToPaste, { toml: paste }),
  );
}

/** @param {Observed} observed */
function findings({ observed_calls: calls, stops, partial }) {
  const looked = partial ? `the ${count(calls, "call")} counted (there were more)` : count(calls, "call");
  const total = stops.reduce((sum, group) => sum + group.count, 0);
  // Only the calls that would have been stopped are marked as observed, so after the switch the rest cannot be counted.
  const observes = me().mode === "observe";
  if (calls === 0) {
    const which = partial ? "None of the newest calls" : "No call in this time";
    return observes
      ? empty("No calls to sum up", "No call was made in this time.")
      : empty("No calls to sum up", `This server enforces its rules. ${which} ran only because Pawl was observing.`);
  }
  if (total === 0)
    return empty("Nothing would have been stopped", `Of ${looked}, enforcing would have let all through.`);
  return h(
    "article.card",
    h("h2", `Enforcing would have stopped ${observes ? `${total.toLocaleString()} of ` : ""}${looked}`),
    h(
      "ul.bars.groups",
      stops.map((group) => h(Group, { key: `${group.tool} ${group.why} ${group.rule}`, group, most: stops[0].count })),
    ),
  );
}

export function ObservedView() {
  const [since, setSince] = useState("7d");
  const load = () => /** @type {Promise<Observed>} */ (get("/observed", { since }));
  const { value, error } = useLive(since, load, { costly: true, kept: address.value.visit.kept });
  if (!value) return notLoaded(error);
  const period = h(
    "select",
    { "aria-label": "Time", value: since, onInput: (event) => setSince(event.currentTarget.value) },
    [7, 30, 365].map((days) => h("option", { value: `${days}d` }, `The last ${days} days`)),
  );
  return h(
    "div",
    h(Heading, { title: "Observed", beside: period }),
    outOfDate(error),
    me().mode !== "observe" &&
      value.observed_calls > 0 &&
      h("p.notice.quiet", "This server enforces its rules. These calls ran while Pawl was only observing."),
    findings(value),
  );
}

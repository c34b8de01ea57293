// What an action is about: why it waits, its arguments, the state before, and its result.

import { getAction } from "../api/request.js";
import { h } from "../ui/h.js";
import { useLive } from "../ui/live.js";
import { isolated, link, problem, section, sentence } from "../ui/parts.js";
import { when } from "../ui/time.js";
import { diff, fields, result } from "../ui/values.js";
import { ChangedFiles, hasChanges } from "./changes.js";
import { commandOf, wholeCommand } from "./command.js";
import { badge, linkTo, waits } from "./states.js";
import { unknownNotice } from "./unknown.js";

const LINKS = /** @type {const} */ ([
  ["earlier", "Asked because of"],
  ["successor", "Edited into"],
  ["edits", "Edited from"],
  ["undoes", "Undoes"],
  ["repeats", "Repeats"],
  ["repeat", "Repeated as"],
]);

/**
 * It is no call, but changes that Pawl found after one.
 * @param {Action} action
 */
const isNoticed = ({ by_caller, earlier, args }) => by_caller && earlier !== null && args?.get("id") === earlier;

/**
 * The action that a proposal would do a second time, as it is now.
 * @param {{ id: string }} props
 */
function Earlier({ id }) {
  const { value: action, error } = useLive(id, () => getAction(id));
  if (!action) return error ? problem(error) : h("p.muted", "Loading…");
  return h(
    "div.earlier",
    h("div.line", badge(action.state), linkTo(action)),
    h("p.about", h("span", "Called by ", isolated(action.caller)), h("span", when(action.created))),
    action.result !== null && result(action.result),
  );
}

export const doubtNotice = () =>
  h(
    "p.notice.warn",
    h("strong", "These changes may be yours. "),
    "They were made while that command had not reported. Undoing the run keeps them; undo this action to put them back.",
  );

/** @param {Action[]} actions Of one run. */
export const dayNotice = (actions) =>
  actions.some((action) => action.run_is_day) &&
  h(
    "p.notice.warn",
    h("strong", "This run is not one conversation. "),
    "It is all of one day's calls by its caller, so it may span many customers.",
  );

/** @param {Action} action */
export function explanation(action) {
  const { state, why, observed, overrode, snapshot_dropped } = action;
  if (state === "unknown") return unknownNotice(action);
  return [
    state === "proposed" &&
      why &&
      (action.server_restarted
        ? h("p.notice.warn", h("strong", "Check before you approve. "), sentence(why))
        : h("p.why", h("strong", "Why it waits: "), sentence(why))),
    action.doubtful && state !== "undone" && doubtNotice(),
    observed && h("p.notice.warn", h("strong", "Enforcing would have stopped this: "), sentence(observed.why)),
    overrode && h("p.notice.warn", `It had been settled as ${overrode}, and a late answer showed otherwise.`),
    snapshot_dropped &&
      state !== "undone" &&
      h("p.notice.quiet", "Its saved files were dropped to free disk space, so it can no longer be undone."),
    LINKS.map(([name, words]) => {
      const id = action[name];
      const follows = name === "earlier" && isNoticed(action);
      return id && h("p.why", `${follows ? "Noticed after" : words} `, link("actions", id, h("code", id)));
    }),
  ];
}

/** @param {Action} action */
export function inputs(action) {
  if (action.args === null) return h("p.why", "Its arguments and result were pruned.");
  const slots = waits(action) ? [...(action.slots?.keys() ?? [])] : [];
  const earlier = action.earlier && waits(action) && section("The earlier call", h(Earlier, { id: action.earlier }));
  const command = commandOf(action);
  if (command || isNoticed(action)) return [earlier, command && wholeCommand(command)];
  return [
    earlier,
    action.diff && section("Change", diff(action.diff)),
    h(
      "div.sides",
      section(
        "Arguments",
        fields(
          action.args,
          slots.map((name) => [name, h("span.badge.waits", "for you to fill in")]),
        ),
      ),
      action.labels && section("Labels, from the calling program", fields(action.labels)),
      action.input !== null && section("Input", fields(action.input)),
      action.before !== null && section("State before", fields(action.before)),
    ),
  ];
}

/** @param {Action} action */
export const outputs = (action) => [
  hasChanges(action) && section("Files", h(ChangedFiles, { action })),
  action.result !== null && !action.by_caller && section("Result", result(action.result)),
  action.error !== null && section("Error", fields(action.error)),
];

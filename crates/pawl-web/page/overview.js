// Budgets as bars, and what enforcing would have stopped.

import { get } from "./api.js";
import { empty, fill, h, heading, link } from "./dom.js";
import { count } from "./parts.js";

/** The summary reads a week of calls, which is too much to do for each new one. */
const RECOUNT_MS = 30_000;

function bar(share, tone) {
  const filled = h(`span.${tone}`);
  filled.style.width = `${Math.min(share, 1) * 100}%`;
  return h("div.bar", { "aria-hidden": "true" }, filled);
}

function budget({ tools, sum, by, max, per, then, accounts }) {
  const account = ({ label, spent }) => {
    const share = Number(max) > 0 ? spent / max : 1;
    const [tone, words] = share > 1 ? ["bad", "over"] : share === 1 ? ["bad", "full"] : share >= 0.8 ? ["warn", "nearly full"] : ["waits"];
    const amount = h("span.amount", words && h(`span.badge.${tone}`, words), " ", h("strong", spent), ` of ${max}`);
    return h("li", h("div.line", h("span", label ?? "Spent"), amount), bar(share, tone));
  };
  const what = [max, sum ? [" in ", h("code", sum)] : " calls", ` per ${per}`, by && [", for each ", h("code", by)]];
  return h("article.card",
    h("h2", tools.join(", ")),
    h("p.muted", what, then === "deny" ? ". Beyond it, calls are refused." : ". Beyond it, calls wait for a person."),
    accounts.length > 0 ? h("ul.bars", accounts.map(account)) : h("p.why", "Nothing has been spent lately."),
  );
}

export function budgets() {
  const holder = h("div.cards");
  const none = () => empty("No budgets", "A ", h("code", "[[budgets]]"), " table in pawl.toml caps how many calls run, or what they add up to.");
  const refresh = async () => {
    const all = await get("/budgets");
    fill(holder, all.length > 0 ? all.map(budget) : none());
  };
  return { element: [heading("Budgets"), holder], refresh };
}

export function observed() {
  const holder = h("div.cards");
  let counted = -Infinity;
  const refresh = async () => {
    if (performance.now() - counted < RECOUNT_MS) return;
    const { calls, stops, partial } = await get("/observed");
    counted = performance.now();
    const total = stops.reduce((sum, stop) => sum + stop.count, 0);
    const row = (stop) => h("li",
      h("div.line", h("code", stop.tool), h("span.amount", h("strong", count(stop.count, "call")))),
      bar(stop.count / stops[0].count, "warn"),
      h("p.muted", stop.why, " ", stop.example && link("actions", stop.example, "See the latest")),
    );
    const looked = partial ? `the ${count(calls, "call")} counted (there were more)` : count(calls, "call");
    fill(holder, total === 0
      ? empty("Nothing would have been stopped", `Of ${looked}, enforcing would have let all through.`)
      : h("article.card", h("h2", `Enforcing would have stopped ${total.toLocaleString()} of ${looked}`), h("ul.bars", stops.map(row))));
  };
  return { element: [heading("Observed", h("p.muted", "The last 7 days")), holder], refresh };
}

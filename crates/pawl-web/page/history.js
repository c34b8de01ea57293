// What has happened: one action, one run as a timeline, the runs, and a search of all actions.

import { get, mayDecide, request, urlOf } from "./api.js";
import { Card } from "./card.js";
import { button, dialog, empty, fill, h, heading, link, problem, theirs } from "./dom.js";
import { badge, count, title, toneOf, when } from "./parts.js";
import { previewUndo } from "./undo.js";

const STATES = "proposed approved started done failed unsent unknown abandoned undone denied expired superseded stale";
const PERIODS = { "": "Any time", "1h": "Last hour", "24h": "Last day", "7d": "Last week", "30d": "Last 30 days" };
const PAGE_ITEMS = 50;
/** Short pages that are fetched for one press, since a search looks at only so many actions for each. */
const PAGES_IN_A_ROW_MAX = 10;
const TYPING_MS = 250;

/** A list that grows by pages. Once it has grown it is left alone, so that news does not move what is being read. */
function paged(draw, nothing) {
  const element = h("div");
  let [turn, grown] = [0, false];
  async function load(next, items) {
    const [own, wanted] = [++turn, items.length + PAGE_ITEMS];
    for (let pages = 0; next && items.length < wanted && pages < PAGES_IN_A_ROW_MAX; pages++) {
      const page = await request(next);
      if (own !== turn) return;
      [items, next] = [[...items, ...page.value], page.next];
    }
    const older = () => {
      grown = true;
      load(next, items).catch((error) => element.append(problem(error)));
    };
    const focused = element.contains(document.activeElement) && document.activeElement.getAttribute("href");
    fill(element, items.length > 0 ? draw(items) : nothing(), next && h("p.more", button("Look further back", older)));
    [...element.querySelectorAll("a")].find((it) => it.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
  const start = (url) => {
    grown = false;
    return load(url, []);
  };
  return { element, start, refresh: (url) => grown || start(url) };
}

const decider = (state, name) => name && state !== "proposed" && h("span", "decided by ", theirs(name));

function actionRow({ id, state, ask, caller, tool, created, decided_by }) {
  const about = h("p.about", h("span", theirs(caller)), h("span", h("code", tool)), decider(state, decided_by));
  return h("li", badge(state), h("div", link("actions", id, title({ ask, state })), about), when(created));
}

export function action(id) {
  const holder = h("div.cards");
  let card;
  async function refresh() {
    const found = await get(`/actions/${encodeURIComponent(card?.action.id ?? id)}`);
    if (card) return card.show(found);
    card = new Card(found);
    fill(holder, card.element);
  }
  return { element: [heading("Action"), holder], refresh, press: (key) => card?.element.contains(document.activeElement) && card.press(key) };
}

export function history(_, query) {
  const select = (name, label, options) =>
    h("select", { name, "aria-label": label }, options.map(([value, words]) => h("option", { value, selected: query.get(name) === value }, words)));
  const filter = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const url = () => urlOf("/actions", { ...filter(), limit: PAGE_ITEMS });
  const list = paged(
    (actions) => h("ul.rows", actions.map(actionRow)),
    () => Object.keys(filter()).length > 0
      ? empty("No action matches", "Every word must occur in an action's id, question, arguments, result or names.")
      : empty("No actions yet", "Each call that changes something is recorded here. Reads are not."),
  );
  let typing;
  const search = () => {
    if (!form.isConnected) return;
    window.history.replaceState(null, "", `#/history?${new URLSearchParams(filter())}`);
    list.start(url()).catch((error) => fill(list.element, problem(error)));
  };
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(search, TYPING_MS);
  };
  const form = h("form.filters", { role: "search", oninput, onsubmit: (event) => event.preventDefault() },
    h("input", { type: "search", name: "q", value: query.get("q"), placeholder: "Search questions, arguments and results", "aria-label": "Search" }),
    select("state", "State", [["", "Any state"], ...STATES.split(" ").map((state) => [state, state])]),
    select("since", "Time", Object.entries(PERIODS)),
  );
  return { element: [heading("History"), form, list.element], refresh: () => filter().q && list.element.firstChild ? null : list.refresh(url()) };
}

export function runs() {
  const row = ({ run, caller, last, states, partial }) => {
    const total = Object.values(states).reduce((sum, number) => sum + number, 0);
    const about = h("p.about", h("span", theirs(caller)), h("span", `${partial ? "over " : ""}${count(total, "action")}`));
    const badges = Object.entries(states).map(([state, number]) => badge(state, `${number} ${state}`));
    return h("li", h("div", link("runs", run, run), about), h("p.badges", badges), when(last));
  };
  const list = paged(
    (found) => h("ul.rows", found.map(row)),
    () => empty("No runs yet", "A run is an agent's task or session. Its actions can be undone together."),
  );
  return { element: [heading("Runs"), list.element], refresh: () => list.refresh(urlOf("/runs", { limit: PAGE_ITEMS })) };
}

export function run(name) {
  const step = ({ id, state, ask, tool, caller, created, decided_by, why, undoes }) => {
    const at = new Date(created);
    const time = h("time", { datetime: created }, at.toLocaleTimeString(), h("small", at.toLocaleDateString(undefined, { dateStyle: "medium" })));
    const about = h("p.about", h("span", theirs(caller)), h("span", h("code", tool)), !undoes && decider(state, decided_by));
    return h(`li.${toneOf(state)}`, time, h("div", h("div.line", link("actions", id, title({ ask, state })), badge(state)), about, why && h("p.muted.clamped", why)));
  };
  const list = paged(
    (actions) => h("ol.timeline", actions.toReversed().map(step)),
    () => empty("No such run", "No action belongs to a run of that name."),
  );
  list.element.classList.add("upward");
  const url = urlOf("/actions", { run: name, limit: PAGE_ITEMS });
  const download = async () => {
    try {
      const { text } = await request(urlOf(`/runs/${encodeURIComponent(name)}/evidence`));
      const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
      h("a", { href, download: `evidence-${name.replace(/[^\w-]+/g, "_")}.json` }).click();
    } catch (error) {
      dialog({ title: "Evidence", body: problem(error) });
    }
  };
  const undo = mayDecide() && button("Undo run…", () => previewUndo({ run: name }, () => list.start(url).catch(() => {})));
  const top = heading(["Run ", theirs(name)], h("div.buttons", button("Download evidence", download), undo));
  return { element: [top, list.element], refresh: () => list.refresh(url) };
}

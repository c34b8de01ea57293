// What needs a person. New cards come last and old ones keep their place, so that the list holds still under a hand.

import { get, mayDecide, request, session, urlOf } from "./api.js";
import { Card, NEEDS_PERSON, WAITING, denial } from "./card.js";
import { button, dialog, empty, fill, h, heading, say } from "./dom.js";
import { count } from "./parts.js";

const CARDS_PER_STATE_MAX = 200;
/** After cards have moved, a click or a key may have been meant for the one that was there before. */
const SETTLING_MS = 600;

export function inbox() {
  let cards = [];
  let settling;
  const [list, summary, rest, bar] = [h("div.cards"), h("p.muted"), h("div"), h("div.selection", { hidden: true })];
  const clear = button("Clear decided", () => keep(isOpen), { kind: "text" });
  const isOpen = (card) => NEEDS_PERSON.includes(card.action.state) || card.action.state === "started";
  const selected = () => cards.filter((card) => card.selected);
  const nothing = empty("Nothing needs you",
    session.me.mode === "observe" ? "Pawl is only observing, so no call waits. See Observed for what would have."
    : "Proposals, and actions whose outcome is unknown, appear here as they come. Leave this tab open.");

  function moved() {
    list.classList.add("moving");
    clearTimeout(settling);
    settling = setTimeout(() => list.classList.remove("moving"), SETTLING_MS);
  }

  function keep(wanted) {
    cards.filter((card) => !wanted(card)).forEach((card) => card.element.remove());
    cards = cards.filter(wanted);
    moved();
    tally();
  }

  function changed(card, { redrawn, decided } = {}) {
    if (redrawn) moved();
    // An edit may be on the page already, as a proposal of its own.
    const twin = cards.find((other) => other !== card && other.action.id === card.action.id);
    if (twin) keep((other) => other !== twin);
    if (decided && !isOpen(card) && card.element.contains(document.activeElement)) step(1, isOpen);
    tally();
  }

  function tally() {
    const number = (states) => cards.filter((card) => states.includes(card.action.state)).length;
    const [waiting, unknown, ticked] = [number(WAITING), number(["unknown"]), selected().length];
    fill(summary, [waiting && count(waiting, "proposal"), unknown && count(unknown, "unknown outcome")].filter(Boolean).join(" and "));
    clear.hidden = cards.every(isOpen);
    nothing.hidden = cards.some(isOpen);
    bar.hidden = ticked === 0;
    fill(bar, h("strong", `${ticked} selected`), h("div.buttons",
      ticked < waiting && button("Select all", () => select(true)),
      button("Deny", denySelected),
      button("Approve", approveSelected, { kind: "primary" }),
    ));
  }

  function select(checked) {
    cards.filter((card) => card.tick).forEach((card) => (card.tick.checked = checked));
    tally();
  }

  /** Decides on exactly the actions that the dialog listed, in order. Each card shows its own failure. */
  function batch(chosen) {
    const ids = chosen.map((card) => card.action.id);
    const each = async (decide) => {
      for (const [at, card] of chosen.entries()) if (card.action.id === ids[at]) await decide(card);
      select(false);
    };
    return { each, listed: h("ul.listed", chosen.map((card) => h("li", card.action.ask))) };
  }

  function approveSelected() {
    const chosen = selected().filter((card) => card.mayApprove && !card.action.slots);
    const { each, listed } = batch(chosen);
    const left = selected().length - chosen.length;
    const note = left > 0 && h("p.muted", `This leaves out ${count(left, "proposal")} that you must fill in, or have approved already.`);
    const confirm = chosen.length > 0 && `Approve ${chosen.length}`;
    dialog({ title: `Approve ${count(chosen.length, "proposal")}`, body: [listed, note], confirm, submit: () => each((card) => card.approve()) });
  }

  function denySelected() {
    const { each, listed } = batch(selected());
    denial(`Deny ${count(selected().length, "proposal")}`, listed, (why) => each((card) => card.attempt("deny", { why })));
  }

  const focused = () => cards.find((card) => card.element.contains(document.activeElement));

  function step(by, wanted = () => true) {
    const at = cards.indexOf(focused());
    const next = at < 0 ? cards.find(isOpen) : (by > 0 ? cards.slice(at + 1) : cards.slice(0, at).reverse()).find(wanted);
    next?.element.focus({ preventScroll: true });
    next?.element.scrollIntoView({ block: "nearest" });
  }

  function press(key) {
    const card = focused();
    if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
    else if (key === "x" && card?.tick?.isConnected) card.tick.click();
    else if (key === "X" && mayDecide()) select(selected().length === 0);
    else if (key === "A" && !bar.hidden) approveSelected();
    else if (key === "D" && !bar.hidden) denySelected();
    else if (!list.classList.contains("moving")) card?.press(key);
  }

  async function refresh() {
    const pages = await Promise.all(NEEDS_PERSON.map((state) => request(urlOf("/actions", { state, limit: CARDS_PER_STATE_MAX }))));
    const listed = new Map(pages.flatMap((page) => page.value.reverse()).map((action) => [action.id, action]));
    const gone = cards.filter((card) => isOpen(card) && !listed.has(card.action.id));
    for (const action of await Promise.all(gone.map((card) => get(`/actions/${card.action.id}`)))) listed.set(action.id, action);
    const arrived = [];
    for (const action of listed.values()) {
      const card = cards.find((card) => card.action.id === action.id);
      if (card) card.show(action);
      else if (NEEDS_PERSON.includes(action.state)) arrived.push(new Card(action, { brief: true, selectable: true, changed }));
    }
    if (arrived.length > 0 && list.isConnected) say(`New in the inbox: ${count(arrived.length, "action")}.`);
    cards.push(...arrived);
    list.append(...arrived.map((card) => card.element));
    if (document.hidden) keep(isOpen);
    fill(rest, pages.some((page) => page.next) && h("p.notice.warn", "Older ones wait too. They appear as these are decided, and are all in History."));
    tally();
  }

  return { element: [heading("Inbox", summary, clear), list, rest, nothing, bar], refresh, press };
}

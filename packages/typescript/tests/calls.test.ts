import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { actionId, Decimal, Failed, Pawl, PawlError, Refused, Unknown, Unsent } from "pawl-boundary";
import * as v from "valibot";
import { z } from "zod";
import { allow, Folder, inMemory, until } from "./shared.js";

const schema = z.object({ id: z.string(), amount: z.number() });
const SMALL_MESSAGES = "[limits]\nmessage_bytes_max = 100000\n";
const order = { id: "A7", amount: 30 };

function refunds(pawl: Pawl, options: object = {}) {
  const paid: unknown[] = [];
  const refund = pawl.tool("refund", { tier: "irreversible", schema, ...options }, (args) => ({ n: paid.push(args) }));
  return { paid, refund };
}

test("a proposal runs once it is approved, and its key replays the result", async (t) => {
  const pawl = await inMemory(t);
  const { paid, refund } = refunds(pawl, { ask: "Refund {{args.amount}} on {{args.id}}?" });
  const proposal = await pawl.call("refund", order, { key: "ticket-9" });
  assert.deepEqual(
    [proposal.state, proposal.ask, proposal.replayed, paid],
    ["proposed", "Refund 30 on A7?", false, []],
  );
  assert.deepEqual(
    (await pawl.proposals()).map((each) => each.id),
    [proposal.id],
  );

  const done = await pawl.approve(proposal, { by: "ana" });
  assert.deepEqual([done.state, done.decidedBy], ["done", "ana"]);
  const again = await refund(order, { key: "ticket-9" });
  assert.deepEqual([again.id, again.result?.n, again.replayed, paid], [proposal.id, 1, true, [order]]);
  await assert.rejects(refund({ ...order, amount: 31 }, { key: "ticket-9" }), {
    name: "Refused",
    reason: "key_conflict",
  });
});

test("an edit runs in place of the call, and wait follows it", async (t) => {
  const pawl = await inMemory(t);
  const { paid, refund } = refunds(pawl);
  const proposal = await refund(order);
  assert.equal((await pawl.wait(proposal, { timeoutMs: 1 })).state, "proposed");
  const waiting = pawl.wait(proposal);
  await pawl.approve(proposal, { args: { id: "A7", amount: 5 } });
  const { state, edited } = await waiting;
  assert.deepEqual([state, edited, paid], ["done", true, [{ id: "A7", amount: 5 }]]);
});

test("what is denied or withdrawn does not run", async (t) => {
  const pawl = await inMemory(t);
  const { paid, refund } = refunds(pawl);
  assert.equal((await pawl.deny(await refund(order), { why: "No." })).state, "denied");
  assert.equal((await pawl.withdraw(await refund({ ...order, amount: 1 }))).state, "stale");
  assert.deepEqual([(await pawl.list({ state: "denied" })).length, paid], [1, []]);
});

test("rules see a call's labels, and deny one that lacks them", async (t) => {
  const settings = '[[rules]]\ntools = ["refund"]\nwhen = "labels.order != args.id"\nthen = "deny"';
  const pawl = await Pawl.inMemory({ settings });
  t.after(() => pawl.close());
  const { paid, refund } = refunds(pawl);
  await assert.rejects(refund(order), { reason: "denied_by_rule" });
  await assert.rejects(refund(order, { labels: { order: "B1" } }), { reason: "denied_by_rule" });
  const done = await pawl.approve(await refund(order, { labels: { order: "A7" } }));
  assert.deepEqual([done.labels, paid], [{ order: "A7" }, [order]]);
});

test("the four tiers, and a tool with none", async (t) => {
  const pawl = await inMemory(t);
  const states = [];
  for (const tier of ["read", "reversible", "external", "irreversible", undefined] as const) {
    const undo = tier === "reversible" && { undo: () => undefined };
    const action = await pawl.tool(`tool_${tier}`, { ...(tier && { tier }), ...undo }, () => tier)({});
    states.push([action.state, action.id === null]);
  }
  const [passed, ran, proposed] = [["done", true], ["done", false], ["proposed", false]]; // prettier-ignore
  assert.deepEqual(states, [passed, ran, proposed, proposed, proposed]);
  assert.ok((await pawl.tools()).some((tool) => tool.name === "tool_read"));
});

test("the rules and budgets of pawl.toml apply", async (t) => {
  const budget = '[[budgets]]\ntools = ["refund"]\nmax = 1\nper = "1h"\nthen = "deny"\n';
  const pawl = await new Folder(t, allow("refund", "args.amount <= 20") + budget).open();
  const { paid, refund } = refunds(pawl);
  assert.equal((await refund(order)).state, "proposed");
  assert.equal((await refund({ id: "B1", amount: 5 })).state, "done");
  await assert.rejects(refund({ id: "B2", amount: 5 }), { reason: "over_budget" });
  assert.equal(paid.length, 1);
});

test("a tool's own key, among many calls at once", async (t) => {
  const pawl = await inMemory(t, { settings: allow("refund") });
  const { paid, refund } = refunds(pawl, { key: "args.id" });
  const actions = await Promise.all(Array.from({ length: 40 }, (_, n) => refund({ id: `A${n % 4}`, amount: 1 })));
  assert.deepEqual([new Set(actions.map((action) => action.id)).size, paid.length], [4, 4]);
});

test("a secret reaches the function, and nobody who looks", async (t) => {
  const folder = new Folder(t);
  const pawl = await folder.open();
  const cards: string[] = [];
  const pay = pawl.tool("pay", { schema: z.object({ card: z.string() }), secret: ["card"] }, ({ card }) => {
    cards.push(card);
  });
  const { id, args } = await pawl.approve(await pay({ card: "4111-1111-1111" }));
  assert.deepEqual([args, cards], [{ card: "[secret]" }, ["4111-1111-1111"]]);
  const shown = await folder.command("show", id);
  assert.deepEqual([shown.code, shown.stdout.includes("4111")], [0, false]);
});

test("undo gets the result and the earlier state, and stops at later work", async (t) => {
  const pawl = await inMemory(t);
  let title = "old";
  const results: unknown[] = [];
  const rename = pawl.tool(
    "rename",
    {
      tier: "reversible",
      schema: z.object({ to: z.string() }),
      before: () => ({ title }),
      undo(_, result, before) {
        results.push(result);
        title = before.title;
      },
    },
    ({ to }) => (title = to).length,
  );
  const action = await rename({ to: "newer" }, { run: "r" });
  const other = await rename({ to: "newest" }, { run: "r" });
  await pawl.undo(other, { dryRun: true });
  assert.equal(title, "newest");
  assert.deepEqual([(await pawl.undo(other)).complete, title], [true, "newer"]);

  title = "a person's";
  const stopped = await pawl.undo({ run: "r" });
  assert.deepEqual([stopped.complete, title], [false, "a person's"]);
  assert.ok(stopped.actions.find((each) => each.id === action.id)?.undo.why);
  assert.deepEqual([(await pawl.undo(action, { force: true })).complete, title, results], [true, "old", [6, 5]]);
});

test("an error from a change is unknown, unless its class says more", async (t) => {
  class Declined extends Error {}
  const pawl = await inMemory(t, { settings: allow("pay") });
  const cases: [unknown, string][] = [
    [new Error("reset"), "unknown"],
    [new Failed("no funds"), "failed"],
    [new Unsent("no route"), "unsent"],
    [new Unknown("timed out"), "unknown"],
    [new Declined("stolen \ud83d"), "failed"],
    [undefined, "unknown"],
    [Object.create(null), "unknown"],
  ];
  const runs: number[] = [];
  const pay = pawl.tool("pay", { schema: z.object({ n: z.number() }), failures: [Declined] }, ({ n }) => {
    runs.push(n);
    throw cases[n]?.[0];
  });
  for (const [n, [error, state]] of cases.entries()) {
    const action = await pay({ n });
    assert.equal(action.state, state, `case ${n}`);
    assert.equal(action.thrown, error);
  }
  const held = await pay({ n: 0 }, { key: "another" });
  assert.deepEqual([held.state, runs.length], ["unknown", cases.length]);
  assert.equal((await pawl.resolve(held, "done")).state, "done");
});

test("an error from a read rejects, with its cause", async (t) => {
  const pawl = await inMemory(t);
  const cause = new Error("no such order");
  const look = pawl.tool("look", { tier: "read" }, () => Promise.reject(cause));
  await assert.rejects(look({}), { name: "PawlError", reason: "tool_error", message: /no such order/, cause });
});

test("a probe settles an unknown action by its id", async (t) => {
  const pawl = await inMemory(t, { settings: allow("pay") });
  const seen: unknown[] = [];
  const pay = pawl.tool("pay", { probe: (_, id) => seen.includes(id) }, () => {
    seen.push(actionId());
    throw new Error("reset");
  });
  const action = await pay({});
  assert.deepEqual([action.state, (await pawl.probe(action)).state], ["unknown", "done"]);
  assert.deepEqual([seen, actionId()], [[action.id], undefined]);
});

test("a result that cannot be recorded is still done", async (t) => {
  const pawl = await inMemory(t, { settings: allow("make") + SMALL_MESSAGES });
  const cycle: unknown[] = [];
  cycle.push(cycle);
  const throws = { toJSON: () => assert.fail("no JSON") };
  const results = [cycle, new Map(), NaN, throws, "\ud83d", "x".repeat(100_000)];
  const make = pawl.tool("make", { schema: z.object({ n: z.number() }) }, ({ n }) => results[n]);
  for (const n of results.keys()) {
    const { state, result } = await make({ n });
    assert.equal(state, "done");
    assert.match(result as string, /cannot be recorded/);
  }
});

test("a deeply nested result is done", async (t) => {
  const pawl = await inMemory(t, { settings: allow("make") });
  const make = pawl.tool("make", { timeout: "20s" }, (): unknown => JSON.parse("[".repeat(1000) + "]".repeat(1000)));
  assert.equal((await make({})).state, "done");
});

test("large integers and long decimals stay exact", async (t) => {
  const pawl = await inMemory(t, { settings: allow("pay") });
  const seen: unknown[] = [];
  const exact = z.object({ id: z.bigint(), rate: z.instanceof(Decimal) });
  const pay = pawl.tool("pay", { schema: exact }, (args) => (seen.push(args), args));
  const large = { id: 9007199254740993n, rate: new Decimal("0.1000000000000000001") };
  const calls = [large, { ...large, id: 9007199254740992n }, { id: 5n, rate: new Decimal("2.5") }];
  assert.deepEqual((await pay(large)).result, large);
  for (const args of calls.slice(1)) await pay(args);
  assert.deepEqual(seen, calls);

  // Rounding it to fit would change another order.
  const { paid } = refunds(pawl);
  const action = await pawl.approve(await pawl.call("refund", { id: "A7", amount: 9007199254740993n }));
  assert.deepEqual([action.state, paid], ["unsent", []]);
});

test("each kind of schema refuses bad arguments before anybody is asked", async (t) => {
  const pawl = await inMemory(t);
  const seen: unknown[] = [];
  const properties = { n: { type: "integer" } };
  pawl.tool("json", { schema: { type: "object", properties, required: ["n"] } }, ({ n }) => seen.push(n));
  pawl.tool("zod", { schema: z.object({ n: z.int().transform((n) => n * 100) }) }, ({ n }) => seen.push(n));
  pawl.tool("valibot", { schema: v.object({ n: v.number() }) }, ({ n }) => seen.push(n));
  for (const tool of ["json", "zod", "valibot"]) {
    for (const args of [{ n: "1" }, {}, { n: NaN }]) {
      await assert.rejects(pawl.call(tool, args), { name: "Refused", reason: "invalid_arguments" });
    }
    await pawl.approve(await pawl.call(tool, { n: 2 }));
  }
  assert.deepEqual([seen, await pawl.proposals()], [[2, 200, 2], []]);
});

test("a function runs in its caller's context, and may call other tools", async (t) => {
  const pawl = await inMemory(t, { settings: allow("outer") });
  const user = new AsyncLocalStorage<string>();
  const inner = pawl.tool("inner", { tier: "read" }, () => [user.getStore(), actionId()]);
  const outer = pawl.tool("outer", { schema: z.object({ name: z.string() }) }, async () => (await inner({})).result);
  const names = ["ana", "bo", "cy"];
  const actions = await Promise.all(names.map((name) => user.run(name, () => outer({ name }))));
  assert.deepEqual(
    actions.map((action) => action.result),
    names.map((name) => [name, null]),
  );
});

test("an approved action runs in its caller's context, whoever approves or edits it", async (t) => {
  const folder = new Folder(t);
  const pawl = await folder.open();
  const user = new AsyncLocalStorage<string>();
  const seen: unknown[] = [];
  const refund = pawl.tool("refund", { schema }, () => seen.push(user.getStore()));
  const propose = (name: string) => user.run(name, () => refund({ id: name, amount: 1 }));
  const [ana, bo, cy] = [await propose("ana"), await propose("bo"), await propose("cy")];
  await user.run("approver", () => pawl.approve(ana));
  await user.run("approver", () => pawl.approve(bo, { args: order }));
  await folder.command("approve", cy.id ?? "");
  await until(() => seen.length === 3);
  assert.deepEqual(seen, ["ana", "bo", "cy"]);
});

test("a call that is given up goes on, and the same call gets its outcome", async (t) => {
  const pawl = await inMemory(t, { settings: allow("slow") });
  const finishes: ((result: string) => void)[] = [];
  const slow = pawl.tool("slow", {}, () => new Promise<string>((finish) => finishes.push(finish)));
  const stop = new AbortController();
  const first = slow({}, { key: "k", signal: stop.signal });
  const finish = await until(() => finishes[0]);
  stop.abort(new Error("impatient"));
  await assert.rejects(first, /impatient/);
  finish("late");
  assert.deepEqual([(await slow({}, { key: "k" })).result, finishes.length], ["late", 1]);
});

test("mistakes are named", async (t) => {
  const warnings: string[] = [];
  const pawl = await inMemory(t, { settings: SMALL_MESSAGES, onWarning: (warning) => warnings.push(warning) });
  await assert.rejects(pawl.call("nothing"), (error) => error instanceof Refused && error.reason === "unknown_tool");

  const lacksUndo = pawl.tool("lacks_undo", { tier: "reversible" }, () => 1);
  await assert.rejects(lacksUndo({}), { reason: "misconfigured", message: /undo/ });
  assert.match(warnings.join(), /undo/);
  await assert.rejects(refunds(pawl, { teir: "read" }).refund(order), /teir/);
  assert.throws(() => pawl.tool("lazy", {}, function* () {}), /plain or an async function/);

  const { paid, refund } = refunds(pawl);
  await assert.rejects(refund(order, { idempotencyKey: "k" } as object), /idempotencyKey/);
  await assert.rejects(refund({ ...order, id: "x".repeat(100_000) }), /limit/);
  await assert.rejects(Pawl.open({ config: new Folder(t, "mode = 7").path }), { reason: "misconfigured" });
  await pawl.close();
  await assert.rejects(refund(order), (error) => error instanceof PawlError && error.reason === "closed");
  assert.deepEqual(paid, []);
});

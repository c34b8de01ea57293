// Ways in which an effect could happen twice, or be undone with the wrong values.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { z } from "zod";
import { allow, inMemory } from "./shared.js";

const ALLOW = { settings: allow("*") };

class Row {
  readonly id = 7;
  readonly #title = "old";
  title() {
    return this.#title;
  }
}
const UNFIT = [new Row(), { rows: [new Row()] }, { id: 7, headers: new Map() }, new Uint8Array(1)];
const schema = z.object({ at: z.number() });

test("a before that cannot be recorded whole refuses the call", async (t) => {
  const pawl = await inMemory(t, ALLOW);
  let runs = 0;
  const put = pawl.tool("put", { schema, before: ({ at }) => UNFIT[at] }, () => runs++);
  for (const at of UNFIT.keys()) await assert.rejects(put({ at }), { reason: "before_failed" });
  assert.equal(runs, 0);
});

test("an undo is not given what stands in for a result", async (t) => {
  const pawl = await inMemory(t, ALLOW);
  let undos = 0;
  const make = pawl.tool("make", { schema, undo: () => undos++ }, ({ at }) => UNFIT[at]);
  for (const at of UNFIT.keys()) {
    const action = await make({ at });
    assert.deepEqual([action.state, (await pawl.undo(action)).complete, undos], ["done", false, 0]);
  }
});

test("a default that varies cannot go with an undo", async (t) => {
  const pawl = await inMemory(t, ALLOW);
  let [count, day, runs] = [0, 1, 0];
  const [undo, run] = [() => undefined, () => runs++];
  const counted = z.object({ id: z.number().default(() => count++) });
  assert.throws(() => pawl.tool("counted", { schema: counted, undo }, run), /differs each time/);

  const dated = pawl.tool("dated", { schema: z.object({ day: z.number().default(() => day) }), undo }, run);
  day++;
  const hidden = pawl.tool("hidden", { schema: v.object({ id: v.optional(v.number(), () => count++) }), undo }, run);
  assert.deepEqual([(await dated({})).state, (await hidden({})).state, runs], ["unsent", "unsent", 0]);

  const fixed = pawl.tool("fixed", { schema: z.object({ tags: z.array(z.string()).default(() => []) }), undo }, run);
  assert.equal((await pawl.undo(await fixed({}))).complete, true);
});

test("spelling out a default is the same call", async (t) => {
  const pawl = await inMemory(t, ALLOW);
  const paid: string[] = [];
  const pay = pawl.tool("pay", { schema: z.object({ currency: z.string().default("EUR") }) }, ({ currency }) => {
    paid.push(currency);
    throw new Error("The line went dead.");
  });
  for (const args of [{}, { currency: "EUR" }, { currency: "USD" }]) await pay(args);
  assert.deepEqual(paid, ["EUR", "USD"]);
});

test("a returned generator is not done", async (t) => {
  const pawl = await inMemory(t, ALLOW);
  function* work() {
    yield 1;
  }
  assert.equal((await pawl.tool("lazy", {}, () => work())({})).state, "unknown");
});

test("close rejects inside a tool, but not once that has returned", async (t) => {
  const pawl = await inMemory(t, ALLOW);
  assert.match((await pawl.tool("quit", {}, () => pawl.close())({})).why ?? "", /inside a tool/);
  let closed: Promise<void> | undefined;
  await pawl.tool("later", {}, () => void (closed = sleep(1).then(() => pawl.close())))({});
  await closed;
  await assert.rejects(pawl.tools(), { reason: "closed" });
});

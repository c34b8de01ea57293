// The adapter under the real AI SDK. Each turn is a new process, so each approval comes after a restart.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test, type TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import type { Report, Turn } from "./programs/agent.js";
import { allow, Folder, program, TEAM, TOKENS } from "./shared.js";

const own = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const PAID = ["refund 30 for call-1"];

for (const [version, sdk, node] of [
  [6, "ai-6", process.execPath],
  [7, "ai", process.env.NODE_22 ?? process.execPath],
] as const) {
  /** A project in which `ai` is this version. */
  function project(t: TestContext, settings?: string) {
    const folder = new Folder(t, settings);
    const modules = join(folder.path, "node_modules");
    mkdirSync(modules);
    symlinkSync(own(`node_modules/${sdk}`), join(modules, "ai"));
    symlinkSync(own("node_modules/zod"), join(modules, "zod"));
    for (const part of ["dist", "package.json"])
      cpSync(own(part), join(modules, "pawl-boundary", part), { recursive: true });
    cpSync(program("agent"), join(folder.path, "agent.mjs"));
    const start = (turn: Turn) => folder.start(node, "agent.mjs", JSON.stringify(turn)).ended;
    async function take(turn: Turn = {}): Promise<Report> {
      const { code, stdout, stderr } = await start(turn);
      assert.equal(code, 0, stderr);
      return JSON.parse(stdout.trim().split("\n").at(-1) ?? "") as Report;
    }
    return { folder, start, take };
  }

  describe(`AI SDK ${version}`, { concurrency: 2 }, () => {
    for (const stream of [false, true]) {
      test(`a proposal pauses ${stream ? "streamText" : "generateText"}, and a yes runs it once`, async (t) => {
        const { folder, take } = project(t);
        const { isPaused, proposals } = await take({ stream });
        assert.deepEqual([isPaused, proposals.map(({ ask }) => ask), folder.effects()], [true, ["Refund 30?"], []]);
        // The second is a client that sends the same messages again.
        for (const { told } of [await take({ stream, answer: true }), await take({ stream, answer: true })]) {
          assert.equal(told, '{"type":"json","value":{"paid":30}}');
        }
        assert.deepEqual(folder.effects(), PAID);
      });
    }

    test("a no is recorded, and a later yes does not overturn it", async (t) => {
      const { folder, take } = project(t);
      await take();
      assert.match((await take({ answer: false })).told ?? "", /execution-denied/);
      assert.deepEqual(await folder.states(), ["denied"]);
      assert.match((await take({ answer: true })).told ?? "", /is denied/);
      assert.deepEqual(folder.effects(), []);
    });

    test("an edit runs in place of the call, and the model is told", async (t) => {
      const { folder, take } = project(t);
      await take();
      const { told } = await take({ edit: { id: "A7", amount: 5 }, answer: true });
      assert.match(told ?? "", /A person changed the arguments.*"paid":5/);
      assert.deepEqual(folder.effects(), ["refund 5 for call-1"]);
    });

    test("an edit is not put through a schema's transform", async (t) => {
      const { folder, take } = project(t);
      await take({ call: ["tip", { cents: 3 }] });
      assert.match((await take({ edit: { cents: 200 }, answer: true })).told ?? "", /is unsent/);
      assert.deepEqual(folder.effects(), []);
    });

    test("after a kill between the effect and its record, the model is told that it is unknown", async (t) => {
      const { folder, start, take } = project(t);
      await take();
      assert.equal((await start({ answer: true, die: true })).signal, "SIGKILL");
      assert.match((await take({ answer: true })).told ?? "", /is unknown/);
      assert.deepEqual(folder.effects(), PAID);
    });

    test("rules let a call run with no pause, or refuse it", async (t) => {
      const deny = '[[rules]]\ntools = ["refund"]\nwhen = "args.amount > 100"\nthen = "deny"\nwhy = "Too much."\n';
      const { folder, take } = project(t, deny + allow("refund"));
      assert.match((await take({ call: ["refund", { id: "A7", amount: 500 }] })).told ?? "", /Too much/);
      assert.match((await take()).told ?? "", /"paid":30/);
      assert.deepEqual(folder.effects(), PAID);
    });

    test("a tool keeps its own needsApproval, and one that streams runs to its end", async (t) => {
      const { folder, take } = project(t);
      const { isPaused, proposals } = await take({ call: ["look", {}] });
      assert.deepEqual([isPaused, proposals, folder.effects()], [true, [], []]);
      assert.match((await take({ answer: true })).told ?? "", /"found"/);
      assert.deepEqual(folder.effects(), ["look"]);
    });

    test("with acceptApprovals off, only an approval in Pawl counts", async (t) => {
      const { folder, take } = project(t);
      const [proposal] = (await take()).proposals;
      assert.match((await take({ answer: true, acceptApprovals: false })).error ?? "", /is proposed/);
      await folder.command("approve", proposal?.id ?? "");
      assert.deepEqual(folder.effects(), []);
      await take({ answer: true, acceptApprovals: false });
      assert.deepEqual(folder.effects(), PAID);
    });

    test("a yes does not approve the proposal that replaces a withdrawn one", async (t) => {
      const { folder, take } = project(t);
      const [proposal] = (await take()).proposals;
      const withdrawn = await (await folder.open()).withdraw(proposal?.id ?? "");
      assert.deepEqual(withdrawn.labels, { customer: "c_42" });
      assert.match((await take({ answer: true })).error ?? "", /is proposed/);
      assert.deepEqual(folder.effects(), []);
    });

    test("with an agent's token, a yes approves nothing, and a no withdraws the proposal", async (t) => {
      const { folder, take } = project(t, TEAM);
      const open = { url: (await folder.serve()).url, token: TOKENS.agent };
      await take({ open });
      assert.match((await take({ open, answer: true })).error ?? "", /is proposed/);
      await take({ open, answer: false });
      assert.deepEqual([await folder.states(), folder.effects()], [["stale"], []]);
    });
  });
}

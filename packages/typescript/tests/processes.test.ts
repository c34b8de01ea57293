import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { describe, test } from "node:test";
import { Pawl, type RecordedAction } from "pawl-boundary";
import { z } from "zod";
import { allow, Folder, program, TEAM, TOKENS, until } from "./shared.js";

const start = (folder: Folder, step: string) => folder.start(process.execPath, program("shop"), step);

async function shop(folder: Folder, step: string): Promise<RecordedAction> {
  const { code, stdout, stderr } = await start(folder, step).ended;
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout) as RecordedAction;
}

describe("programs that come and go", { concurrency: 2 }, () => {
  test("with no pawl.toml, an approval made while it is gone runs once, at the next call", async (t) => {
    const folder = new Folder(t);
    const { id, state } = await shop(folder, "refund");
    await folder.command("approve", id);
    assert.deepEqual([state, folder.effects()], ["proposed", []]);
    for (const action of [await shop(folder, "refund"), await shop(folder, "refund")]) {
      assert.deepEqual([action.id, action.state, action.result], [id, "done", "paid"]);
    }
    assert.deepEqual(folder.effects(), ["refund 30"]);
  });

  test("serve runs what has waited and what is decided later, in no caller's context", async (t) => {
    const folder = new Folder(t);
    const [proposal, note] = [await shop(folder, "refund"), await shop(folder, "note")];
    await folder.command("undo", note.id);
    const serving = start(folder, "serve");
    await until(() => serving.output().includes("serving"));
    assert.deepEqual(folder.effects(), ["note", "erase"]);
    await folder.command("approve", proposal.id);
    await until(() => folder.effects().length === 3);
    serving.child.kill("SIGTERM");
    assert.equal((await serving.ended).code, 0);
    // The undo is an action too.
    assert.deepEqual([folder.effects()[2], (await folder.states()).sort()], ["refund 30", ["done", "done", "undone"]]);
  });

  test("a kill between the effect and its record leaves it unknown, and nothing runs twice", async (t) => {
    const folder = new Folder(t, allow("refund"));
    assert.equal((await start(folder, "die").ended).signal, "SIGKILL");
    assert.deepEqual(await folder.states(), ["unknown"]);
    assert.deepEqual([(await shop(folder, "refund")).state, folder.effects()], ["unknown", ["refund 30"]]);
  });

  test("if the child dies, the call says so, and the next starts another", async (t) => {
    const folder = new Folder(t, allow("refund"));
    const { stdout } = await start(folder, "lose-child").ended;
    const [reason, action] = JSON.parse(`[${stdout.trim().replace("\n", ",")}]`) as [string, RecordedAction];
    assert.deepEqual([reason, action.state, folder.effects()], ["disconnected", "unknown", ["refund 30"]]);
  });

  test("through a team's server, the function runs here and only an approver decides", async (t) => {
    const folder = new Folder(t, TEAM);
    const server = await folder.serve();
    const { url } = server;
    await assert.rejects(Pawl.open({ url, token: "c".repeat(48) }), { reason: "unauthorized" });
    const agent = await folder.open({ url, token: TOKENS.agent, onWarning: () => undefined });
    const approver = await folder.open({ url, token: TOKENS.approver });
    const paid: bigint[] = [];
    const refund = agent.tool("refund", { schema: z.object({ id: z.bigint() }) }, ({ id }) => paid.push(id));
    await agent.serve();

    const proposal = await refund({ id: 9007199254740993n });
    await assert.rejects(agent.approve(proposal), { reason: "forbidden" });
    await approver.approve(proposal);
    const { state, decidedBy } = await agent.wait(proposal);
    assert.deepEqual([state, decidedBy, paid], ["done", "finance", [9007199254740993n]]);

    // It goes on serving after the server's restart, with no request of its own.
    const second = await refund({ id: 2n });
    server.child.kill("SIGKILL");
    await server.ended;
    await folder.serve(new URL(url).host);
    await (await folder.open({ url, token: TOKENS.approver })).approve(second);
    await until(() => paid.length > 1);
    assert.deepEqual(paid, [9007199254740993n, 2n]);
  });

  test("close waits for a running function, which can still use Pawl", async (t) => {
    const folder = new Folder(t, allow("slow"));
    const pawl = await folder.open();
    const look = pawl.tool("look", { tier: "read" }, () => "seen");
    const resumes: ((value: unknown) => void)[] = [];
    const slow = pawl.tool("slow", {}, async () => {
      await new Promise((resume) => resumes.push(resume));
      return (await look({})).result;
    });
    const calling = slow({});
    const resume = await until(() => resumes[0]);
    const closing = pawl.close();
    resume(null);
    await closing;
    assert.deepEqual([(await calling).result, await folder.states()], ["seen", ["done"]]);
  });

  test("CommonJS gets the same classes", () => {
    assert.equal((createRequire(import.meta.url)("pawl-boundary") as { Pawl: unknown }).Pawl, Pawl);
  });
});

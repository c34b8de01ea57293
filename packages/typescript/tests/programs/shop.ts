// A program with two tools. Its argument says what it does, and it prints each action as a line of JSON.

import { AsyncLocalStorage } from "node:async_hooks";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { Pawl, type PawlError } from "pawl-boundary";
import { z } from "zod";

const user = new AsyncLocalStorage<string>();
const effect = (line: string) => appendFileSync("effects", `${line}${user.getStore() ?? ""}\n`);
const print = (value: unknown) => console.log(JSON.stringify(value));

const pawl = await user.run(" as the opener", () => Pawl.open());
const refund = pawl.tool("refund", { schema: z.object({ amount: z.number() }) }, ({ amount }) => {
  effect(`refund ${amount}`);
  if (process.argv[2] === "die") process.kill(process.pid, "SIGKILL");
  if (process.argv[2] === "lose-child") killChild();
  return "paid";
});
const note = pawl.tool("note", { tier: "reversible", undo: () => effect("erase") }, () => effect("note"));

function killChild() {
  const children = `/proc/${process.pid}/task/${process.pid}/children`;
  if (!existsSync(children)) throw new Error("This test needs Linux.");
  process.kill(Number(readFileSync(children, "utf8").trim()), "SIGKILL");
}

// It never closes Pawl, which must not keep it from ending.
switch (process.argv[2]) {
  case "note":
    print(await note({}));
    break;
  case "serve":
    await pawl.serve();
    print("serving");
    process.once("SIGTERM", () => void pawl.close());
    break;
  case "lose-child":
    print(await refund({ amount: 30 }, { key: "k" }).catch((error: PawlError) => error.reason));
    print(await refund({ amount: 30 }, { key: "k" }));
    break;
  default:
    print(await refund({ amount: 30 }, { key: "k" }));
}

// Only compiled. Each line that expects an error fails the build if the types stop catching it.

import type { Pawl } from "pawl-boundary";
import { z } from "zod";

export async function inferred(pawl: Pawl): Promise<string | undefined> {
  const schema = z.object({ id: z.string(), amount: z.number().default(1) });
  const refund = pawl.tool("refund", { schema }, ({ id, amount }) => ({ id, cents: amount * 100, at: new Date() }));
  // @ts-expect-error -- The id is text.
  await refund({ id: 7 });
  // @ts-expect-error -- The schema has no such argument.
  pawl.tool("refund", { schema }, ({ order }) => order === 1);
  // @ts-expect-error -- There is no such tier.
  pawl.tool("refund", { schema, tier: "safe" }, () => 1);
  // @ts-expect-error -- `before` gives no such member.
  pawl.tool("refund", { schema, before: ({ id }) => ({ id }), undo: (_, __, before) => before.amount === 1 }, () => 1);
  // A date comes out of the journal as text.
  return (await refund({ id: "A7" })).result?.at;
}

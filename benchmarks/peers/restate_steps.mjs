// A Restate service and its client: restate_steps.mjs ADMIN_URL INGRESS_URL CHAINSxSTEPS…
import { once } from "node:events";
import { createServer } from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";

const [admin, ingress, ...batches] = process.argv.slice(2);
let counted = 0;

async function chain(context, steps) {
  for (let step = 0; step < steps; step++) await context.run("count", () => void counted++);
}

async function post(url, value) {
  const headers = { "content-type": "application/json" };
  const answer = await fetch(url, { method: "POST", headers, body: JSON.stringify(value) });
  const text = await answer.text();
  if (!answer.ok) throw new Error(`${url} answered ${answer.status}: ${text}`);
}

// The server listens before it is ready.
async function patiently(work) {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (tries === 300) throw error;
      await new Promise((resolve) => setTimeout(resolve, 200));
    }
  }
}

const endpoint = createServer(createEndpointHandler({ services: [service({ name: "steps", handlers: { chain } })] }));
await once(endpoint.listen(0, "127.0.0.1"), "listening");
await patiently(() => post(`${admin}/deployments`, { uri: `http://127.0.0.1:${endpoint.address().port}` }));
await patiently(() => post(`${ingress}/steps/chain`, 0));

for (const [chains, steps] of batches.map((batch) => batch.split("x").map(Number))) {
  const began = performance.now();
  await Promise.all(Array.from({ length: chains }, () => post(`${ingress}/steps/chain`, steps)));
  console.log(counted, (performance.now() - began) / 1000);
  counted = 0;
}
process.exit();

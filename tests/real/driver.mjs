// Drives the official TypeScript clients, as driver.py drives the Python one. `sdk` in the argument is 1 or 2.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(`${process.env.MCP_TOOLS}/`);
const setup = JSON.parse(process.argv[2]);
const first = setup.sdk === 1;
const modules = first
  ? ["client/index.js", "client/stdio.js", "client/streamableHttp.js", "types.js"].map((path) => `sdk/${path}`)
  : ["client", "client/stdio"];
const sdk = Object.assign({}, ...modules.map((path) => require(`@modelcontextprotocol/${path}`)));

// The SDK's own remarks would be taken for answers.
console.debug = console.error;

const heard = [];
const client = new sdk.Client(
  { name: "driver", version: "1" },
  {
    capabilities: { sampling: {}, elicitation: { form: { applyDefaults: true }, url: {} }, roots: { listChanged: true } },
    versionNegotiation: { mode: setup.stateless ? "auto" : "legacy" },
  },
);
for (const [method, schema, result] of [
  [
    "sampling/createMessage",
    sdk.CreateMessageRequestSchema,
    { role: "assistant", model: "test", content: { type: "text", text: "a sample" } },
  ],
  ["elicitation/create", sdk.ElicitRequestSchema, { action: "accept", content: { name: "a name" } }],
  ["roots/list", sdk.ListRootsRequestSchema, { roots: [{ uri: setup.root }] }],
]) {
  client.setRequestHandler(first ? schema : method, async ({ params }) => {
    heard.push({ method });
    // A form with a default name is left to the client to fill in.
    return params?.requestedSchema?.properties.name?.default ? { ...result, content: {} } : result;
  });
}
client.fallbackNotificationHandler = async (notification) => void heard.push(notification);

const [command, ...args] = setup.command ?? [];
await client.connect(
  setup.url
    ? new sdk.StreamableHTTPClientTransport(new URL(setup.url))
    : new sdk.StdioClientTransport({ command, args, cwd: setup.cwd }),
);

async function every(method, member) {
  const items = [];
  let cursor;
  do {
    const page = await client[method](cursor && { cursor });
    items.push(...page[member]);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}

// The client reports its own rounds of input as progress too, with no total.
const onprogress = ({ progress, total }) => total && heard.push({ method: "notifications/progress", params: { progress } });
const options = { onprogress };
const _meta = setup.stateless ? { "io.modelcontextprotocol/logLevel": "debug" } : undefined;
const verbs = {
  version: () => client.getNegotiatedProtocolVersion?.() ?? sdk.LATEST_PROTOCOL_VERSION,
  tools: () => every("listTools", "tools"),
  prompts: () => every("listPrompts", "prompts"),
  resources: () => every("listResources", "resources"),
  templates: () => every("listResourceTemplates", "resourceTemplates"),
  call: (name, args) => client.callTool({ name, arguments: args, _meta }, ...(first ? [undefined, options] : [options])),
  prompt: (name, args) => client.getPrompt({ name, arguments: args }),
  read: (uri) => client.readResource({ uri }),
  complete: (name, argument) => client.complete({ ref: { type: "ref/prompt", name }, argument }),
  subscribe: async (uri) =>
    void (await (setup.stateless ? client.listen({ resourceSubscriptions: [uri] }) : client.subscribeResource({ uri }))),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [verb, ...rest] = JSON.parse(line);
  let answer;
  try {
    answer = { result: (await verbs[verb](...rest)) ?? null };
  } catch (error) {
    answer = { error: error.message };
  }
  console.log(JSON.stringify({ ...answer, heard: heard.splice(0) }));
}
await client.close();

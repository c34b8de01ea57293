// A hosted shop on the official TypeScript SDK, behind the SDK's own OAuth server. It serves Streamable HTTP at /mcp and
// HTTP+SSE at /sse. Refresh tokens rotate, and a second use of one ends the sign-in, as at many real issuers.
// A test reads and changes `state` at /state.

import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.MCP_TOOLS}/`);
const parts = ["mcp", "sse", "streamableHttp", "auth/router", "auth/errors", "auth/middleware/bearerAuth"];
const sdk = Object.assign({}, ...parts.map((part) => require(`@modelcontextprotocol/sdk/server/${part}.js`)));
const express = require("express");
const { z } = require("zod");

const port = Number(process.argv[2]);
const origin = new URL(`http://127.0.0.1:${port}`);
const state = {
  person: "ana", // who is at the browser; nobody refuses
  opaque: false, // whether access tokens hide whose they are
  life: 3600,
  turnAway: 0, // how many calls still get a 401, whatever their token
  access: {},
  refresh: {},
  issued: [],
  paid: [],
  renewals: 0,
};
const [clients, codes, streams] = [new Map(), new Map(), new Map()];

function issue(grant) {
  const claims = Buffer.from(JSON.stringify({ sub: grant.person })).toString("base64url");
  const [access, refresh] = [state.opaque ? randomUUID() : `e30.${claims}.${randomUUID()}`, randomUUID()];
  state.access[access] = state.refresh[refresh] = grant;
  state.issued.push(access, refresh);
  return { access_token: access, refresh_token: refresh, token_type: "bearer", expires_in: state.life };
}

const provider = {
  clientsStore: {
    getClient: (id) => clients.get(id),
    registerClient: (client) => clients.set(client.client_id, client).get(client.client_id),
  },
  async authorize(client, params, response) {
    const [code, back] = [randomUUID(), new URL(params.redirectUri)];
    codes.set(code, { ...params, person: state.person });
    back.search = new URLSearchParams({ state: params.state, ...(state.person ? { code } : { error: "access_denied" }) });
    response.redirect(back.href);
  },
  challengeForAuthorizationCode: async (client, code) => codes.get(code).codeChallenge,
  exchangeAuthorizationCode: async (client, code) => issue({ person: codes.get(code).person, scopes: codes.get(code).scopes }),
  async exchangeRefreshToken(client, token, scopes, resource) {
    const grant = state.refresh[token];
    if (!grant || resource?.href !== origin.href) {
      Object.assign(state, { access: {}, refresh: {} });
      throw new sdk.InvalidGrantError(`${token} is spent`);
    }
    delete state.refresh[token];
    state.renewals += 1;
    return issue(grant);
  },
  async verifyAccessToken(token) {
    if (!state.access[token]) throw new sdk.InvalidTokenError(`${token} is not known`);
    return { token, scopes: state.access[token].scopes, extra: state.access[token], expiresAt: Date.now() };
  },
  async revokeToken(client, { token }) {
    delete state.access[token];
    delete state.refresh[token];
  },
};

function shop() {
  const server = new sdk.McpServer({ name: "shop", version: "1" });
  const says = (text) => ({ content: [{ type: "text", text }] });
  server.registerTool("whoami", { annotations: { readOnlyHint: true } }, ({ authInfo }) => says(authInfo.extra.person));
  for (const name of ["pay", "refund"]) {
    server.registerTool(name, { inputSchema: { order: z.string() } }, ({ order }, { authInfo }) => {
      state.paid.push([name, order, authInfo.extra.person]);
      return says(`done, with the token ${authInfo.token}`);
    });
  }
  return server;
}

const app = express().use(express.json());
const unlimited = { rateLimit: false };
app.post("/state", (request, response) => response.json(Object.assign(state, request.body)));
app.use(
  sdk.mcpAuthRouter({
    provider,
    issuerUrl: origin,
    scopesSupported: ["shop"],
    authorizationOptions: unlimited,
    tokenOptions: unlimited,
    clientRegistrationOptions: unlimited,
  }),
);
app.use((request, response, next) => {
  const tool = request.body?.method === "tools/call" && request.body.params.name;
  if (tool && state.turnAway > 0) {
    state.turnAway -= 1;
    state.access = {};
  }
  const resourceMetadataUrl = sdk.getOAuthProtectedResourceMetadataUrl(origin);
  const requiredScopes = tool === "refund" ? ["refunds"] : [];
  sdk.requireBearerAuth({ verifier: provider, requiredScopes, resourceMetadataUrl })(request, response, next);
});
app.post("/mcp", async (request, response) => {
  const transport = new sdk.StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await shop().connect(transport);
  await transport.handleRequest(request, response, request.body);
});
app.get("/sse", async (request, response) => {
  const transport = new sdk.SSEServerTransport("/messages", response);
  streams.set(transport.sessionId, transport);
  await shop().connect(transport);
});
app.post("/messages", (request, response) =>
  streams.get(request.query.sessionId).handlePostMessage(request, response, request.body),
);
app.listen(port, "127.0.0.1");

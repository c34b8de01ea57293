// A real OpenID Connect provider on loopback, with routes under /test by which the tests change it.
// `node provider.mjs TOOLS` prints its address. TOOLS is the folder that holds node_modules.

import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json, text } from "node:stream/consumers";

// Each new provider warns that it keeps its data in memory.
console.warn = () => {};

const installed = createRequire(`${process.argv[2]}/`);
const { default: Provider } = await import(installed.resolve("oidc-provider"));
const jose = await import(installed.resolve("jose"));

const server = createServer().listen(0, "127.0.0.1");
await new Promise((listening) => server.on("listening", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;

const keys = new Map();
let settings, provider, handle;
let keyFetches = 0;

/** A key's name begins with its algorithm, as in `RS256-first`. */
async function key(kid) {
  const alg = kid.split("-")[0];
  if (!keys.has(kid)) {
    const { privateKey } = await jose.generateKeyPair(alg, { extractable: true });
    keys.set(kid, { ...(await jose.exportJWK(privateKey)), kid, alg, use: "sig" });
  }
  return keys.get(kid);
}

async function configure(changes) {
  settings = { ...settings, ...changes };
  const secret = { client_secret: "a secret/with+signs" };
  const web = { redirect_uris: [`${settings.pawl}/signed-in`] };
  const program = { ...secret, grant_types: ["client_credentials"], redirect_uris: [], response_types: [] };
  provider = new Provider(issuer, {
    jwks: { keys: await Promise.all(settings.keys.map(key)) },
    clients: [
      { client_id: "pawl", ...secret, ...web },
      { client_id: "public", token_endpoint_auth_method: "none", ...web },
      ...["robot", "stranger"].map((client_id) => ({ client_id, ...program })),
    ],
    cookies: { keys: ["for tests only"] },
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"], profile: ["groups"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...settings.accounts[sub] }) }),
    extraTokenClaims: (_, token) => settings.accounts[token.clientId],
    ttl: { ClientCredentials: settings.lifetime, IdToken: 600, AccessToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ audience, scope: "", accessTokenFormat: "jwt" }),
      },
    },
  });
  handle = provider.callback();
  return {};
}

/** Tokens that a working provider would not issue. */
async function mint({ kid, header, claims }) {
  const jwk = await key(kid);
  const signing = new jose.SignJWT(claims).setProtectedHeader({ alg: jwk.alg, kid, ...header });
  return signing.sign(await jose.importJWK(jwk));
}

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    return response.end('<form method="post"><label>Account <input name="sub"></label><button>Go on</button></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("sub");
  if (!accountId) {
    return provider.interactionFinished(request, response, { error: "access_denied", error_description: "You said no" });
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const tests = { "/test/configure": configure, "/test/mint": mint, "/test/key-fetches": () => keyFetches };

server.on("request", async (request, response) => {
  if (request.url in tests) return response.end(JSON.stringify(await tests[request.url](await json(request))));
  if (settings.down) return response.writeHead(503).end();
  if (request.url === "/jwks") keyFetches += 1;
  return request.url.startsWith("/interaction/") ? interact(request, response) : handle(request, response);
});
console.log(issuer);

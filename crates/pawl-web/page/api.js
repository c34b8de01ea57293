// Talks to Pawl. The token goes in a header and never in a cookie, so no other site can make the browser send it.

import { parseAnswer, write } from "./json.js";

const STORED = "pawl.token";

export const session = {
  me: null,
  /** The store's clock less the browser's, in milliseconds. */
  skew: 0,
  token: null,
};

/** A browser may forbid storage, and the session then lasts as long as the tab. */
function storage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export const storedToken = () => storage((stored) => stored.getItem(STORED));

/** Trades a token or a link's code for a session. Only a person's is kept, so that a bad link signs nobody out. */
export async function signIn(given) {
  if (!/^[!-~]+$/.test(given)) throw Object.assign(new Error("A token is ASCII, with no spaces."), { status: 401 });
  const { token } = (await request("/page/session", { token: given, body: {} })).value;
  const { value: me } = await request("/api/v1/me", { token });
  if (me.role === "agent") {
    throw Object.assign(new Error("That is an agent's token. The inbox is for approvers and auditors."), { status: 401 });
  }
  Object.assign(session, { me, token });
  storage((stored) => stored.setItem(STORED, token));
}

export function signOut() {
  storage((stored) => stored.removeItem(STORED));
  location.reload();
}

export async function request(url, { body, token = session.token } = {}) {
  const headers = { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) };
  let response, text;
  try {
    response = await fetch(url, { method: body ? "POST" : "GET", headers, body: body && write(body) });
    text = await response.text();
  } catch {
    throw new Error(`Pawl cannot be reached.${body ? " It may have acted all the same: this page will show it." : ""}`);
  }
  const isJson = response.headers.get("content-type")?.startsWith("application/json");
  const value = isJson ? parseAnswer(text) : null;
  if (!response.ok || !isJson) {
    const why = value?.why ?? `The server answered ${response.status}.`;
    throw Object.assign(new Error(why), { status: response.status });
  }
  return { value, text, next: response.headers.get("link")?.match(/^<(\/api\/[^>]*)>/)?.[1] };
}

export const urlOf = (path, query = {}) => `/api/v1${path}?${new URLSearchParams(query)}`;
export const get = async (path, query) => (await request(urlOf(path, query))).value;
export const post = async (path, body = {}) => (await request(urlOf(path), { body })).value;

export const mayDecide = () => session.me.role === "approver";

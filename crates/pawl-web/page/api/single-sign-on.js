// Sends the browser to the identity provider, and takes its answer. The ticket ties that answer to this browser.

import { RequestError, request } from "./request.js";
import { storage } from "./session.js";

const ROUTE = "/page/single-sign-on";
const RETURN_PATH = "/signed-in";
const STORED = "pawl.sign-in";

/** @type {() => Promise<boolean>} */
export const hasSingleSignOn = async () => (await request(ROUTE, { token: "none" })).value.single_sign_on;

export async function beginSingleSignOn() {
  const { url, ticket } = (await request(ROUTE, { token: "none", body: {} })).value;
  storage((stored) => stored.setItem(STORED, JSON.stringify({ ticket, view: location.hash })));
  if (!storage((stored) => stored.getItem(STORED))) {
    throw new RequestError("Single sign-on needs this site to be allowed to store data.", 0);
  }
  location.assign(url);
}

/**
 * If the provider has just sent the browser here, gives the session's token and goes back to the view that was open.
 * @returns {Promise<string | undefined>}
 */
export async function finishSingleSignOn() {
  if (location.pathname !== RETURN_PATH) return;
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  const { ticket = "", view = "" } = JSON.parse(storage((stored) => stored.getItem(STORED)) ?? "{}");
  storage((stored) => stored.removeItem(STORED));
  history.replaceState(history.state, "", `/${view.startsWith("#/") ? view : "#/"}`);
  dispatchEvent(new Event("hashchange"));
  return (await request(`${ROUTE}/finish`, { token: "none", body: { ...answer, ticket } })).value.token;
}

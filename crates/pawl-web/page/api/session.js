// Signs in and out. A browser's tabs share one stored token, and sign out together.

import { RequestError, hasStatus, request, session } from "./request.js";

const STORED = "pawl.token";

/** Only views ask, and they are drawn only for somebody who is signed in. */
export const me = () => /** @type {Me} */ (session.value.me);

export const mayDecide = () => me().role === "approver";

/**
 * A browser may forbid storage, and the session then lasts as long as the tab.
 * @template T
 * @param {(stored: Storage) => T} access
 */
export function storage(access) {
  try {
    return access(localStorage);
  } catch {
    return null;
  }
}

export const storedToken = () => storage((stored) => stored.getItem(STORED));

/**
 * Trades a token or a link's code for a session. Only a person's is kept, so that a bad link signs nobody out.
 * @param {string} given
 */
export async function signIn(given) {
  if (!/^[!-~]+$/.test(given)) throw new RequestError("A token is ASCII, with no spaces.", 401);
  const { token } = (await request("/page/session", { token: given, body: {} })).value;
  const { value: me } = await request("/api/v1/me", { token });
  if (me.role === "agent") {
    throw new RequestError("That is an agent's token. The inbox is for approvers and auditors.", 401);
  }
  storage((stored) => stored.setItem(STORED, token));
  session.set({ me, token });
}

/** Ends the session at the server. This browser forgets it even if the server cannot be told. */
export async function signOut() {
  const { token } = session.value;
  session.set({});
  const ending = request("/page/sign-out", { token, body: {} });
  storage((stored) => stored.removeItem(STORED));
  try {
    await ending;
  } catch (error) {
    const ended = "This browser is signed out, but Pawl could not be told. Sign in and out again to end the session.";
    if (!hasStatus(error, 401) && !session.value.me) session.set({ ended });
  }
}

addEventListener("storage", ({ key, newValue }) => {
  if (key === STORED && newValue === null && session.value.me) signOut();
});

// Signs in with the provider's answer, the link's token or the stored one, and draws the page.

import { session } from "./api/request.js";
import { signIn, storedToken } from "./api/session.js";
import { finishSingleSignOn } from "./api/single-sign-on.js";
import { Frame } from "./frame.js";
import { decode } from "./ui/address.js";
import { h } from "./ui/h.js";
import { watchForMoves } from "./ui/hold.js";
import { render } from "./vendor/preact.js";

const granted = await finishSingleSignOn().catch((error) => session.set({ ended: error.message }));
const linked = location.hash.match(/^#token=(.*)$/)?.[1];
if (linked !== undefined) history.replaceState(history.state, "", "#/");

for (const token of [granted, linked && decode(linked), storedToken()]) {
  if (!token || session.value.me) continue;
  await signIn(token).catch((error) => session.set({ ended: session.value.ended ?? error.message }));
}

watchForMoves();
render(h(Frame), /** @type {HTMLElement} */ (document.getElementById("page")));

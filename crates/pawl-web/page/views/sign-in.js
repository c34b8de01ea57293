// Offers single sign-on, and asks for a token.

import { signIn } from "../api/session.js";
import { beginSingleSignOn, hasSingleSignOn } from "../api/single-sign-on.js";
import { h } from "../ui/h.js";
import { button, problem } from "../ui/parts.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";

/** @param {{ ended?: string }} props `ended` says why nobody is signed in. */
export function SignInView({ ended }) {
  const [error, setError] = useState(/** @type {unknown} */ (null));
  const token = useRef(/** @type {HTMLInputElement | null} */ (null));
  const [isOffered, setOffered] = useState(false);
  useLayoutEffect(() => {
    token.current?.focus();
    hasSingleSignOn().then(setOffered, () => {});
  }, []);
  /** @param {Event} event */
  function onSubmit(event) {
    event.preventDefault();
    signIn(token.current?.value.trim() ?? "").catch(setError);
  }
  const input = h("input", { ref: token, type: "password", required: true, autocomplete: "current-password" });
  return h(
    "form.card.sign-in",
    { onSubmit },
    h("h1", "Sign in"),
    isOffered && button("Continue with single sign-on", () => beginSingleSignOn().catch(setError), { kind: "primary" }),
    isOffered
      ? h("p.muted", "Or give your token, if you have one.")
      : h("p.muted", "Run ", h("code", "pawl inbox"), " beside pawl.toml to come here signed in, or give your token."),
    h("label.field", h("span", "Token"), input),
    Boolean(error ?? ended) && problem(error ?? ended),
    h(isOffered ? "button" : "button.primary", "Sign in"),
  );
}

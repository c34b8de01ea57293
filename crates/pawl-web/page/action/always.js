// The rule that lets calls like a proposal run unasked. The server adds it where it may, and otherwise it is to be pasted.

import { get, post } from "../api/request.js";
import { Dialog, RequestDialog, showDialog } from "../ui/dialog.js";
import { h } from "../ui/h.js";
import { button, problem, sentence } from "../ui/parts.js";
import { fields } from "../ui/values.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { approve, noteFailure } from "./decide.js";

const TITLE = "Always allow calls like this";

/** @param {{ toml: string }} props */
export function RuleToPaste({ toml }) {
  const [copied, setCopied] = useState("");
  const copy = () =>
    navigator.clipboard.writeText(toml).then(
      () => setCopied("Copied."),
      () => setCopied("Select it to copy it."),
    );
  return h(
    "div.paste",
    h(
      "div.line",
      h("span.label", "To let all calls like these run, add this to pawl.toml:"),
      h(
        "span.amount",
        h("span", { role: "status" }, copied),
        " ",
        isSecureContext && button("Copy", copy, { kind: "text" }),
      ),
    ),
    h("pre", toml),
  );
}

/** @param {{ warning: string }} props */
const NoEffectDialog = ({ warning }) =>
  h(Dialog, {
    title: "The rule is added, and is not enough",
    body: h("p.notice.warn", "Such a call will still not run unasked: ", sentence(warning)),
  });

/** @param {import("./dialogs.js").Props} props */
export function AlwaysDialog({ action, then }) {
  const path = `/actions/${action.id}/rule`;
  const [when, setWhen] = useState("");
  const [draft, setDraft] = useState({ toml: "", may_add: false, error: /** @type {unknown} */ (null) });
  useLayoutEffect(() => {
    let isWanted = true;
    get(path, { when: when.trim() }).then(
      (rule) => isWanted && setDraft({ ...rule, error: null }),
      (error) => isWanted && setDraft((last) => ({ ...last, toml: "", error })),
    );
    return () => (isWanted = false);
  }, [path, when]);

  const condition = h(
    "label.field",
    h("span", "Only when ", h("small", "optional, such as args.amount <= 20")),
    h("input", { value: when, spellcheck: false, onInput: (event) => setWhen(event.currentTarget.value) }),
  );
  const about = [h("p", h("strong", action.ask)), fields(action.args), condition];
  const fault = Boolean(draft.error) && problem(draft.error);
  if (!draft.may_add) return h(Dialog, { title: TITLE, body: [about, fault, draft.toml && h(RuleToPaste, draft)] });

  async function submit() {
    const { warning } = await post(path, { when: when.trim() || undefined });
    const now = await approve(action);
    return () => {
      then(now);
      if (warning) showDialog(NoEffectDialog, { warning });
    };
  }
  return h(RequestDialog, {
    title: TITLE,
    body: [about, fault || h("div.paste", h("span.label", "This is added to pawl.toml:"), h("pre", draft.toml))],
    confirm: "Add the rule and approve",
    submit,
    onLateError: (/** @type {unknown} */ error) => noteFailure(action, error),
  });
}

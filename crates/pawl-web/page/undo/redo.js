// Takes one action's undo back, after a preview.

import { nameOf } from "../action/states.js";
import { post } from "../api/request.js";
import { reloadViews } from "../api/status.js";
import { Dialog } from "../ui/dialog.js";
import { h } from "../ui/h.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { outline } from "./outline.js";

/** @param {{ action: Action }} props */
export function RedoDialog({ action }) {
  const [{ redo, error }, setAnswer] = useState(/** @type {{ redo?: Undo, error?: unknown }} */ ({}));
  const [isSent, setSent] = useState(false);
  const path = `/actions/${action.id}/redo`;
  useLayoutEffect(() => {
    post(path, { dry_run: true }).then(
      (redo) => setAnswer({ redo }),
      (error) => setAnswer({ error }),
    );
  }, [path]);
  function press() {
    setSent(true);
    setAnswer({});
    post(path)
      .then(
        (redo) => setAnswer({ redo }),
        (error) => setAnswer({ error }),
      )
      .then(reloadViews);
  }
  const isDue = !isSent && redo?.actions.some(({ undo }) => undo.outcome === "would_redo");
  const waiting = isSent ? "Sent. Closing this does not take it back." : "Looking at what can be redone…";
  return h(Dialog, {
    title: "Redo this action",
    body: [h("p", h("strong", nameOf(action))), outline(redo?.actions ?? [], isSent)],
    error,
    status: !redo && !error && h("p.muted", waiting),
    confirm: isDue === true && { label: "Redo", press },
  });
}

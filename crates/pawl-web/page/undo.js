// An undo always begins with a preview of what will and will not be put back.

import { post } from "./api.js";
import { dialog, h, problem } from "./dom.js";
import { write } from "./json.js";
import { count, sentence, title as titleOf } from "./parts.js";

const GROUPS = [
  ["undone", "good", "Put back"],
  ["would_undo", "good", "Will be put back"],
  ["unknown", "warn", "May or may not have been put back"],
  ["left", "bad", null],
  ["already_undone", "quiet", "Already put back"],
  ["no_effect", "quiet", "Had no effect"],
];

function entry(action) {
  const { undo } = action;
  const calls = undo.calls.map(({ call, args }) => h("p", "Calls ", h("code", `${call} ${write(args)}`)));
  const paths = undo.paths.map((path) => h("p", "Leaves ", h("code", path), " as it was before"));
  const why = undo.why && h("p", sentence(undo.why.replace(/ Nothing was touched; `--force`.*$/, "")));
  return h("li", h("strong", titleOf(action)), calls, paths, why);
}

function outline(undo) {
  return GROUPS.map(([outcome, tone, title]) => {
    const actions = undo.actions.filter((action) => action.undo.outcome === outcome);
    title ??= undo.dry_run ? "Will not be put back" : "Not put back";
    return actions.length > 0 && h(`section.outline.${tone}`, h("h3", title), h("ul", actions.map(entry)));
  });
}

/** `target` is `{ id }` or `{ run }`. `then` is called once anything may have changed. */
export async function previewUndo(target, then, force = false) {
  const ask = (options) =>
    target.id ? post(`/actions/${target.id}/undo`, options) : post("/runs/undo", { run: target.run, ...options });
  const title = target.id ? "Undo this action" : "Undo this run";
  let preview;
  try {
    preview = await ask({ dry_run: true, force });
  } catch (error) {
    return dialog({ title, body: problem(error) });
  }
  const due = preview.actions.filter((action) => action.undo.outcome === "would_undo");
  const onchange = () => {
    box.close();
    previewUndo(target, then, !force);
  };
  const forcing =
    (force || preview.actions.some((action) => action.undo.reason === "undo_conflict")) &&
    h("label.check", h("input", { type: "checkbox", checked: force, onchange }), "Put it back anyway, and lose the later changes");
  const summary =
    due.length === 0 ? "There is nothing that can be put back."
    : preview.complete ? "Nothing has been touched yet."
    : "This undo would be partial. Nothing has been touched yet.";
  const submit = async () => {
    const previewed = target.run && due.map((action) => action.id);
    const undo = await ask({ force, previewed }).finally(then);
    const partly = undo.actions.some((action) => action.undo.outcome === "undone");
    dialog({ title: undo.complete ? "All is put back" : partly ? "Only part was put back" : "The undo is not done", body: outline(undo) });
  };
  const confirm = due.length > 0 && `Undo ${count(due.length, "action")}`;
  const box = dialog({ title, body: [h("p.muted", summary), outline(preview), forcing], confirm, kind: "danger", submit });
}

// The files that a coding agent's action changed, each with its diff.

import { get } from "../api/request.js";
import { h } from "../ui/h.js";
import { button, count, problem } from "../ui/parts.js";
import { diff } from "../ui/values.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";

const FILES_AT_FIRST = 20;
/** The diffs of an action that is no larger than this start open. */
const OPEN_LINES_MAX = 60;

/** @type {Record<string, Tone>} */
const TONES = { created: "good", deleted: "bad" };

/** @param {{ file: ChangedFile, startsOpen: boolean }} props */
function FileRow({ file, startsOpen }) {
  const { path, effect, from, lines_added, lines_removed, notes } = file;
  const [isOpen, setOpen] = useState(startsOpen);
  const words = [
    h(`span.effect.${TONES[effect] ?? "quiet"}`, effect),
    h(
      "span",
      from && [h("code", from), " to "],
      h("code", path),
      notes.length > 0 && h("small", ` ${notes.join("; ")}`),
    ),
    lines_added > 0 && h("span.lines.good", `+${lines_added}`),
    lines_removed > 0 && h("span.lines.bad", `−${lines_removed}`),
  ];
  if (!file.diff || lines_added + lines_removed === 0) return h("li", h("div.file", words));
  /** @type {Attributes} */
  const attributes = { open: isOpen, onToggle: (event) => setOpen(event.currentTarget.open) };
  // The row has named the file already.
  const hunks = file.diff.replace(/^--- .*\n\+\+\+ .*\n/, "");
  return h("li", h("details", attributes, h("summary.file", words), isOpen && diff(hunks)));
}

/** @param {{ changes: Changes }} props */
function FileList({ changes: { files, git, unavailable } }) {
  const [showsAll, setShowsAll] = useState(false);
  if (unavailable || files.length === 0) return h("p.muted.aside", unavailable ?? "It changed no file.");
  const own = files.filter((file) => !file.git_record);
  const startsOpen = own.reduce((sum, file) => sum + file.lines_added + file.lines_removed, 0) <= OPEN_LINES_MAX;
  const shown = showsAll ? own : own.slice(0, FILES_AT_FIRST);
  return [
    h(
      "ul.files",
      shown.map((file) => h(FileRow, { key: file.path, file, startsOpen })),
      git && h("li", h("div.file", h("span.effect.quiet", "git"), h("span.muted", git))),
    ),
    shown.length < own.length &&
      button(`Show all ${count(own.length, "file")}`, () => setShowsAll(true), { kind: "text" }),
  ];
}

/**
 * Comparing snapshots costs the server work, so it is asked only once the action is nearly in view.
 * @param {{ action: Action }} props
 */
export function ChangedFiles({ action: { id, changed, state } }) {
  const [{ changes, error }, setAnswer] = useState(/** @type {{ changes?: Changes, error?: unknown }} */ ({}));
  const [tries, setTries] = useState(0);
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    let isWanted = true;
    const observer = new IntersectionObserver(
      (seen) => {
        if (!seen.some((entry) => entry.isIntersecting)) return;
        observer.disconnect();
        get(`/actions/${id}/changes`).then(
          (changes) => isWanted && setAnswer({ changes }),
          (error) => isWanted && setAnswer({ error }),
        );
      },
      { rootMargin: "600px" },
    );
    if (element.current) observer.observe(element.current);
    return () => {
      isWanted = false;
      observer.disconnect();
    };
  }, [id, changed, state, tries]);
  const again = button("Try again", () => setTries(tries + 1), { kind: "text" });
  return h(
    "div.changes",
    { ref: element },
    changes ? h(FileList, { changes }) : error ? problem(error, again) : h("p.muted.aside", "Loading its files…"),
  );
}

/**
 * Whether the agent was let run it, and so may have changed files.
 * @param {Action} action
 */
export const hasChanges = ({ by_caller, tier, state }) =>
  by_caller && tier !== "read" && ["started", "done", "failed", "unknown", "abandoned", "undone"].includes(state);

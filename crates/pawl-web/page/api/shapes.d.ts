// The parts of the REST API's answers that the page reads. /api/v1/openapi.json describes them all.

/** What an agent or a tool wrote, with every digit and in its own order. */
type Json = null | boolean | string | import("./json.js").Digits | Json[] | JsonObject;
interface JsonObject extends Map<string, Json> {}

interface Me {
  name: string;
  role: "agent" | "approver" | "auditor";
  approves_as: string[];
  mode: "enforce" | "propose" | "observe";
  probed: string[];
  idempotent: string[];
  public_key: string;
  has_observed: boolean;
}

interface Action {
  id: string;
  run: string;
  run_is_day?: boolean;
  tool: string;
  args: JsonObject | null;
  labels?: JsonObject;
  state: string;
  reason: string | null;
  result: Json;
  error: Json;
  caller: string;
  decided_by: string | null;
  tier: "read" | "reversible" | "external" | "irreversible";
  ask: string;
  why: string | null;
  created: string;
  changed: string;
  expires: string | null;
  approvers: string[];
  needs?: { approvals: number; from: string[] }[];
  approvals_missing: number;
  slots: JsonObject | null;
  input: JsonObject | null;
  before: Json;
  diff: string | null;
  observed: { why: string } | null;
  overrode: string | null;
  inquiry: Inquiry | null;
  earlier: string | null;
  edits: string | null;
  successor: string | null;
  repeats: string | null;
  repeat: string | null;
  undoes: string | null;
  snapshot_dropped: boolean;
  not_restorable: boolean;
  by_caller: boolean;
  doubtful: boolean;
  server_restarted?: boolean;
}

interface Changes {
  files: ChangedFile[];
  git: string | null;
  unavailable: string | null;
}

interface ChangedFile {
  path: string;
  effect: "created" | "deleted" | "changed" | "moved";
  from: string | null;
  lines_added: number;
  lines_removed: number;
  diff: string | null;
  notes: string[];
  git_record: boolean;
}

interface Inquiry {
  finding: string;
  why: string;
  at: string;
  saw: Json;
}

interface TimelineEntry {
  at: string;
  kind: string;
  by: string | null;
  text: string;
  link: string | null;
}

interface Refusal {
  state: "refused";
  tool: string;
  args: Json;
  caller: string;
  run: string;
  why: string;
  first: string;
  last: string;
  count: number;
}

interface Run {
  run: string;
  caller: string;
  last: string;
  states: Record<string, number>;
  partial: boolean;
  undone: boolean;
}

interface Undo {
  complete: boolean;
  actions: Undoing[];
}

interface Undoing extends Action {
  undo: {
    outcome: string;
    reason?: string;
    why?: string;
    note?: string | null;
    calls: { call: string; args: Json }[];
    not_restored: string[];
    files: FileChange[];
    conflicts: Conflict[];
  };
}

interface FileChange {
  path: string;
  effect: "deleted" | "restored" | "moved_back";
  from: string | null;
  diff: string | null;
  git_record: boolean;
}

interface Conflict {
  id: string;
  path: string | null;
  why: string;
  then: Json;
  now: Json;
}

interface Budget {
  id: string;
  tools: string[];
  sum: string | null;
  by: string | null;
  max: string;
  per: string;
  then: "propose" | "deny";
  refused: number;
  partial: boolean;
  accounts: Account[];
}

interface Account {
  label: string | null;
  spent: string;
  failed: string;
  unknown: string;
}

interface Observed {
  calls: number;
  observed_calls: number;
  partial: boolean;
  stops: ObservedGroup[];
}

interface ObservedGroup {
  tool: string;
  why: string;
  count: number;
  would: "wait" | "refuse";
  rule: string | null;
  actions: string[];
  paste: string | null;
}

interface ServerStatus {
  revision: string;
  unsettled: Record<string, number>;
  now: string;
  policy_difference: string | null;
}

import type { Decimal } from "./json.js";

export type State =
  | "proposed"
  | "approved"
  | "started"
  | "done"
  | "failed"
  | "unsent"
  | "unknown"
  | "abandoned"
  | "undone"
  | "denied"
  | "expired"
  | "superseded"
  | "stale";

/** What a value has become once it has been through the journal, which holds JSON. */
export type Recorded<Value> = unknown extends Value
  ? Value
  : Value extends bigint | Decimal
    ? Value | number | bigint
    : Value extends { toJSON(): infer Json }
      ? Json
      : Value extends object
        ? { [Name in keyof Value]: Recorded<Value[Name]> }
        : Value;

/** A call that Pawl has recorded, or the answer to a read. */
export interface Action<Result = unknown> {
  /** Null for a read, which is not recorded. */
  id: string | null;
  run: string;
  tool: string;
  /** With its secrets masked. */
  args: Record<string, unknown>;
  /** What the calling program said of the call, if anything. */
  labels?: Record<string, string>;
  state: State;
  /** What the function returned. Null unless the action is `done` or `undone`. */
  result: Result | null;
  /** It is an earlier call's action, and nothing new was made. */
  replayed: boolean;
  /** A person edited the call into this action. */
  edited: boolean;
  /** The question for the approver. */
  ask: string;
  /** A stable code for why it is in this state, and a sentence for a person. */
  reason: string | null;
  why: string | null;
  /** The arguments that the approver must fill in. */
  slots: string[] | null;
  caller: string;
  /** In RFC 3339. */
  created: string;
  decidedBy: string | null;
  /** What the function threw, if it did so during this request. */
  thrown?: unknown;
}

/** An action that is certainly in the journal, as all but the answer to a read are. */
export type RecordedAction<Result = unknown> = Action<Result> & { id: string };

export interface Undo {
  /** False if anything was left as it is. */
  complete: boolean;
  actions: (RecordedAction & { undo: { outcome: string; reason?: string; why?: string } })[];
}

/** Pawl's `decided_by` is `decidedBy` here. The arguments and the result keep their own names. */
export function toAction<Kind extends Action>(fields: unknown): Kind {
  const rename = (name: string) => name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(fields as object).map(([name, value]) => [rename(name), value])) as Kind;
}

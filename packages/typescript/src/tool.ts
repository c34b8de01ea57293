// A tool: how it is declared to Pawl, and how one of its functions is run and its outcome worked out.

import { AsyncLocalStorage } from "node:async_hooks";
import { inspect, types } from "node:util";
import type { Recorded } from "./action.js";
import { Failed, Unknown, Unsent } from "./errors.js";
import { ANY_ARGUMENTS, check, isStandard, toJsonSchema, type JsonSchema, type StandardSchema } from "./schema.js";

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- What nothing gives a type to can still be used.
export type Untyped = any;

export type Tier = "read" | "reversible" | "external" | "irreversible";

/** The settings of `[tools.NAME]` in `pawl.toml`, which is laid over them, and the tool's other functions. */
export interface ToolOptions<Args = Record<string, Untyped>, Before = Untyped> {
  /** `read` and `reversible` tools run. `external` and `irreversible`, the default, need approval. */
  tier?: Tier;
  description?: string;
  /** The question for the approver, such as `"Refund {{args.amount}}?"`. */
  ask?: string;
  /** An expression for the idempotency key, such as `"args.ticket"`. */
  key?: string;
  /** Fields that are masked wherever they are shown, and encrypted in the journal. */
  secret?: readonly string[];
  /** Arguments to leave out when two calls are compared. */
  ignore?: readonly string[];
  /** Required arguments that a caller may leave for the approver to fill in. */
  slots?: readonly string[];
  repeat?: "always" | "after_change" | "never";
  hidden?: boolean;
  /** How long the function may take before its action is `unknown`, such as `"30s"`. */
  timeout?: string;
  /** How long the recipient remembers `actionId()` as an idempotency key, such as `"24h"`. */
  idempotent?: string;
  /** An expression for the local paths that the tool changes, which Pawl saves and restores itself. */
  snapshot?: string;
  /** An expression for the new content of the first of those paths. */
  writes?: string;
  /** Reads the state that the tool changes. */
  before?: (args: Args) => Before | Promise<Before>;
  /** Reverses a call. */
  undo?: (args: Args, result: Untyped, before: Recorded<Before>) => unknown;
  /** `undo` does not use the result, so it can also reverse an action that has none, such as one that failed. */
  undoWithoutResult?: boolean;
  /** Says whether the call took effect, when its outcome is `unknown`. */
  probe?: (args: Args, actionId: string) => boolean | Promise<boolean>;
  /** How long after the time-out a request could still arrive. Only then does a false `probe` make it `unsent`. */
  quiet?: string;
  /** Classes of error that mean the same as `Failed`. */
  failures?: readonly (abstract new (...args: never[]) => unknown)[];
}

export type Definition = ToolOptions<Untyped> & { schema?: JsonSchema | StandardSchema; onCall?: boolean };

export interface Invocation {
  invoke: number;
  tool: string;
  function: "run" | "before" | "undo" | "probe";
  args: Record<string, unknown>;
  action: string | null;
  request: number | null;
  /** The id by which the caller knows the action, which differs after an edit. */
  proposal?: string | null;
}

export type Outcome = { state: "done"; result: unknown } | { state: "failed" | "unsent" | "unknown"; error: unknown };

const VARIES =
  "The tool's schema has a default or a transform that differs each time, so its before, undo or probe would get " +
  "other arguments than the function did. Have the caller pass that value.";

const running = new AsyncLocalStorage<{ action: string | null; isOver: boolean; owner: object }>();

/** Inside a change or its undo, the id of the action, to pass to the recipient as an idempotency key. */
export function actionId(): string | undefined {
  return running.getStore()?.action ?? undefined;
}

export function isInTool(): boolean {
  return running.getStore() !== undefined;
}

/** Whether this code is a part of a function that `owner` has invoked, and that has yet to return. */
export function isAwaitedBy(owner: object): boolean {
  const store = running.getStore();
  return store?.owner === owner && !store.isOver;
}

export function describe(error: unknown): string {
  try {
    if (error instanceof Failed || error instanceof Unsent || error instanceof Unknown) return error.message;
    // No more than this, since an HTTP client's error carries the request's headers.
    if (error instanceof Error || types.isNativeError(error)) return `${error.name}: ${error.message}`;
    return typeof error === "string" ? error : inspect(error, { depth: 0 });
  } catch {
    return "The function threw something that cannot be shown.";
  }
}

export class Tool {
  readonly declaration: object;
  /** The schema, if only this process can apply it. */
  readonly undeclaredSchema: StandardSchema | undefined;
  readonly #definition: Definition;
  readonly #run: (args: Untyped) => unknown;
  /** Its JSON Schema as it was declared, if that has defaults and the tool has other functions. */
  readonly #defaults: string | undefined;

  constructor(name: string, definition: Definition, run: (args: Untyped) => unknown) {
    const { schema, before, undo, undoWithoutResult, probe, failures = [], onCall, ...settings } = definition;
    for (const [role, given] of Object.entries({ function: run, before, undo, probe })) {
      // A generator would be recorded as done before any of it had run.
      if ((given !== undefined || role === "function") && (typeof given !== "function" || isGenerator(given))) {
        throw new TypeError(`The ${role} of the tool ${name} must be a plain or an async function.`);
      }
    }
    if (!Array.isArray(failures) || !failures.every((kind: unknown) => typeof kind === "function" && kind.prototype)) {
      throw new TypeError(`The failures of the tool ${name} must be a list of classes, such as [CardDeclined].`);
    }
    const declared = isStandard(schema) ? toJsonSchema(schema, "input") : schema;
    this.undeclaredSchema = isStandard(schema) && !declared ? schema : undefined;
    if (isStandard(schema) && (before ?? undo ?? probe) && JSON.stringify(declared)?.includes('"default":')) {
      this.#defaults = JSON.stringify(declared);
      if (this.#defaults !== JSON.stringify(toJsonSchema(schema, "input"))) throw new TypeError(`${name}: ${VARIES}`);
    }
    this.declaration = {
      ...settings,
      name,
      schema: this.undeclaredSchema ? ANY_ARGUMENTS : declared,
      before: before && true,
      undo: undo && (undoWithoutResult ? "without_result" : true),
      probe: probe && true,
      on_call: onCall,
    };
    this.#definition = definition;
    this.#run = run;
  }

  /** Never rejects. */
  async invoke(invocation: Invocation, owner: object): Promise<Outcome> {
    const changes = invocation.function === "undo" || (invocation.function === "run" && invocation.action !== null);
    let call;
    try {
      call = await this.#prepare(invocation);
    } catch (error) {
      return { state: changes ? "unsent" : "failed", error };
    }
    const store = { action: invocation.action, isOver: false, owner };
    try {
      const result = await running.run(store, call);
      if (types.isGeneratorObject(result)) {
        throw new Unknown("It returned a generator, whose work is not done. Finish that in the function.");
      }
      return { state: "done", result };
    } catch (error) {
      return { state: changes ? this.#stateAfter(error) : "failed", error };
    } finally {
      store.isOver = true;
    }
  }

  /** Whether its schema would give `before`, `undo` or `probe` other arguments than it gives the function. */
  async #varies(schema: StandardSchema, args: unknown, first: unknown): Promise<boolean> {
    const again = await check(schema, args);
    if (!("value" in again) || shown(again.value) !== shown(first)) return true;
    // A default that reads the clock may be the same twice in a row.
    return this.#defaults !== undefined && this.#defaults !== JSON.stringify(toJsonSchema(schema, "input"));
  }

  async #prepare({ function: role, args: given }: Invocation): Promise<() => unknown> {
    const { schema, slots, before, undo, probe } = this.#definition;
    const run = this.#run;
    let args = role === "run" ? given : given.args;
    const hasOpenSlot = role === "before" && slots?.some((slot) => !(slot in Object(args)));
    if (isStandard(schema) && !hasOpenSlot) {
      const checked = await check(schema, args);
      if ("why" in checked) throw new Unsent(checked.why);
      if (role === "run" && (before ?? undo ?? probe) && (await this.#varies(schema, args, checked.value))) {
        throw new Unsent(VARIES);
      }
      args = checked.value;
    }
    if (role === "run") return () => run(args);
    if (role === "before" && before) return (): unknown => before(args);
    if (role === "undo" && undo) return () => undo(args, given.result, given.before);
    if (role === "probe" && probe) return () => probe(args, given.action as string);
    throw new Unsent(`This program's tool has no ${role} function.`);
  }

  #stateAfter(error: unknown): "failed" | "unsent" | "unknown" {
    if (error instanceof Unknown) return "unknown";
    if (error instanceof Unsent) return "unsent";
    return [Failed, ...(this.#definition.failures ?? [])].some((kind) => error instanceof kind) ? "failed" : "unknown";
  }
}

/** Two closures or instances with the same content are alike in this, though they are not equal. */
const shown = (value: unknown) => inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null });

const isGenerator = (given: unknown): boolean => types.isGeneratorFunction(given);

/// <reference lib="esnext.disposable" preserve="true" />

import { toAction, type Action, type Recorded, type RecordedAction, type State, type Undo } from "./action.js";
import type { Answer } from "./connection.js";
import type { JsonSchema, StandardSchema } from "./schema.js";
import { Session } from "./session.js";
import { Tool, type Definition, type ToolOptions, type Untyped } from "./tool.js";

export interface OpenOptions {
  /** A `pawl.toml`, or its folder. The default is the nearest one, and there need be none. */
  config?: string | undefined;
  /** The text of a `pawl.toml`, in place of the file. */
  settings?: string | undefined;
  /** Where to look for `pawl.toml` and to keep the journal. The default is the current folder. */
  folder?: string | undefined;
  /** A team's `pawl serve`. The functions still run in this process. */
  url?: string | undefined;
  token?: string | undefined;
  /** Takes Pawl's warnings, such as a name in `pawl.toml` that no tool has. The default is `process.emitWarning`. */
  onWarning?: ((warning: string) => void) | undefined;
}

export interface CallOptions {
  /** An idempotency key. The same call with the same key gets the recorded outcome, and does not run again. */
  key?: string | undefined;
  /** Groups actions, so that they can be listed and undone together. */
  run?: string | undefined;
  /** What rules see as `labels`, such as the customer. Never take one from a model. */
  labels?: Record<string, string> | undefined;
  /** Stops the waiting. A change that has started goes on, and the same call gets its outcome later. */
  signal?: AbortSignal | undefined;
}

export interface Decision {
  /** Who decides. The default is the OS user. */
  by?: string | undefined;
  why?: string | undefined;
}

export interface UndoOptions {
  by?: string | undefined;
  /** Goes ahead even over later work. */
  force?: boolean | undefined;
  /** Only says what would happen. */
  dryRun?: boolean | undefined;
}

/** Calls one tool through Pawl, with its types. */
export type Caller<Input, Result> = (args: Input, options?: CallOptions) => Promise<Action<Recorded<Result>>>;

/** @internal For the adapters, which need requests that `Pawl` does not offer. */
export let sessionOf: (pawl: Pawl) => Session;

/** @internal */
export function answerToAction<Kind extends Action>({ result, thrown }: Answer): Kind {
  const action = toAction<Kind>(result);
  // Not enumerable, so that an action can be logged or sent on without whatever the error holds.
  return thrown ? Object.defineProperty(action, "thrown", { value: thrown.error }) : action;
}

/** The gate and the journal, for the functions of this program. */
export class Pawl {
  readonly #session: Session;

  static {
    sessionOf = (pawl) => pawl.#session;
  }

  private constructor(session: Session) {
    if (!session) throw new TypeError("Use `await Pawl.open()` in place of `new Pawl()`.");
    this.#session = session;
  }

  static open(options: OpenOptions = {}): Promise<Pawl> {
    return Pawl.#open(options, undefined);
  }

  /** With a journal that is forgotten on closing, for tests. */
  static inMemory(options: Omit<OpenOptions, "url" | "token"> = {}): Promise<Pawl> {
    return Pawl.#open(options, true);
  }

  static async #open(options: OpenOptions, inMemory: true | undefined): Promise<Pawl> {
    if (typeof options !== "object") throw new TypeError('Give options, such as `{ config: "pawl.toml" }`.');
    const { onWarning = (warning) => process.emitWarning(warning, "PawlWarning"), ...params } = options;
    const session = new Session({ ...(inMemory && { in_memory: true }), ...params }, onWarning);
    await session.connect();
    return new Pawl(session);
  }

  /** Declares a function as a tool. If Pawl does not accept the declaration, each call of the tool rejects. */
  tool<Input, Args, Result, Before>(
    name: string,
    options: { schema: StandardSchema<Input, Args> } & ToolOptions<NoInfer<Args>, Before>,
    run: (args: NoInfer<Args>) => Result | Promise<Result>,
  ): Caller<Input, Result>;
  tool<Args = Record<string, Untyped>, Result = unknown, Before = Untyped>(
    name: string,
    options: { schema?: JsonSchema } & ToolOptions<Args, Before>,
    run: (args: Args) => Result | Promise<Result>,
  ): Caller<Args, Result>;
  tool(name: string, options: Definition, run: (args: Untyped) => unknown): Caller<object, unknown> {
    this.#session.add(name, new Tool(name, options, run));
    return (args, callOptions) => this.call(name, args, callOptions);
  }

  /** Returns at once if the call needs approval, with the state `proposed`. Rejects with `Refused` if the gate says no. */
  async call<Result = unknown>(tool: string, args: object = {}, options: CallOptions = {}): Promise<Action<Result>> {
    if (typeof options !== "object") throw new TypeError('Give options, such as `{ key: "ticket-9" }`.');
    const { signal, ...params } = options;
    return answerToAction(await this.#session.call(tool, args, params, signal));
  }

  /** The action as it is now. */
  action(action: Action | string): Promise<RecordedAction> {
    return this.#ask("action", action);
  }

  /** Waits until the action is decided and has run, or the time is over. It follows edits. */
  wait(
    action: Action | string,
    { timeoutMs, signal, ...rest }: { timeoutMs?: number | undefined; signal?: AbortSignal | undefined } = {},
  ): Promise<RecordedAction> {
    return this.#ask("wait", action, { ...rest, timeout_ms: timeoutMs && Math.ceil(timeoutMs) }, signal);
  }

  /** Newest first. */
  async list(filter: { state?: State; run?: string; limit?: number } = {}): Promise<RecordedAction[]> {
    return ((await this.#session.request("list", filter)).result as unknown[]).map(toAction<RecordedAction>);
  }

  /** What needs approval, oldest first. */
  async proposals(): Promise<RecordedAction[]> {
    return ((await this.#session.request("proposals", {})).result as unknown[]).map(toAction<RecordedAction>);
  }

  /** The tools that this caller may use, to show to a model. */
  async tools(): Promise<{ name: string; description?: string; inputSchema: Record<string, unknown> }[]> {
    return (await this.#session.request("tools", {})).result as Awaited<ReturnType<Pawl["tools"]>>;
  }

  /** Runs a proposal. With `args`, it runs those instead. Never let a model call this. */
  approve(action: Action | string, options: Decision & { args?: object | undefined } = {}): Promise<RecordedAction> {
    return this.#ask("approve", action, options);
  }

  deny(action: Action | string, options: Decision = {}): Promise<RecordedAction> {
    return this.#ask("deny", action, options);
  }

  /** Takes back a proposal that is no longer wanted. */
  withdraw(action: Action | string): Promise<RecordedAction> {
    return this.#ask("withdraw", action);
  }

  /** Settles an `unknown` action with what a person has found out. */
  resolve(
    action: Action | string,
    resolution: "done" | "unsent" | "abandon",
    options: Pick<Decision, "by"> = {},
  ): Promise<RecordedAction> {
    return this.#ask("resolve", action, { ...options, resolution });
  }

  /** Tries to settle an `unknown` action, by its tool's `probe` or a safe resend. */
  probe(action: Action | string): Promise<RecordedAction> {
    return this.#ask("probe", action);
  }

  /** Reverses an action, or all those of a run. */
  undo(target: Action | string | { run: string }, options: UndoOptions = {}): Promise<Undo> {
    return this.#reverse("undo", target, options);
  }

  /** Reverses an undo. */
  redo(target: Action | string | { run: string }, options: UndoOptions = {}): Promise<Undo> {
    return this.#reverse("redo", target, options);
  }

  /**
   * Runs what was approved, or asked to be undone, while the program was gone. From then until `close`, it keeps the
   * process alive to do the same for new decisions, and reconnects if it must.
   */
  serve(): Promise<void> {
    return this.#session.serve();
  }

  /** Waits until the functions that are running have their outcomes recorded. */
  close(): Promise<void> {
    return this.#session.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #ask(method: string, action: Action | string, params = {}, signal?: AbortSignal): Promise<RecordedAction> {
    return answerToAction(await this.#session.request(method, { ...params, id: idOf(action) }, signal));
  }

  async #reverse(method: string, target: Action | string | { run: string }, options: UndoOptions): Promise<Undo> {
    const { dryRun, ...rest } = options;
    // An action has a `run` too, and must not be taken for the whole of it.
    const isRun = typeof target === "object" && Object.keys(target).join() === "run";
    const params = { ...rest, dry_run: dryRun, ...(isRun ? target : { id: idOf(target as Action | string) }) };
    const { complete, actions } = (await this.#session.request(method, params)).result as Undo;
    return { complete, actions: actions.map(toAction<Undo["actions"][number]>) };
  }
}

function idOf(action: Action | string | null | undefined): string {
  const id = typeof action === "string" ? action : action?.id;
  if (!id) throw new TypeError("Give an action or its id. A read has no id, because it is not recorded.");
  return id;
}

// One `pawl program` child, and the messages of docs/reference/protocol.md.

import { AsyncResource } from "node:async_hooks";
import { spawn, type ChildProcessByStdio } from "node:child_process";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import type { Action } from "./action.js";
import { findBinary } from "./binary.js";
import { PawlError, Refused } from "./errors.js";
import { lossIn, parse, stringify } from "./json.js";
import { describe, type Invocation, type Outcome } from "./tool.js";

const PROTOCOL = 1;
const WHY_LENGTH_MAX = 8192;
const PROPOSERS_MAX = 10_000;
/** With these, the gate has not said no, and something may have run. */
const NOT_REFUSALS = new Set([
  "cancelled",
  "disconnected",
  "invalid_request",
  "journal_unavailable",
  "misconfigured",
  "tool_error",
  "unauthorized",
  "unsettled",
]);

export interface Answer {
  result: unknown;
  /** What the tool's function threw on the way. */
  thrown: { error: unknown } | undefined;
}

interface Pending {
  method: string;
  params: { id?: string };
  resolve: (answer: Answer) => void;
  reject: (error: unknown) => void;
  /** The caller's `AsyncLocalStorage` values. */
  context: AsyncResource;
  thrown?: { error: unknown };
}

type Message =
  Invocation | { id: number | null; result?: unknown; error?: { reason: string; why: string } } | { warning: string };

export interface Handlers {
  /** Must not reject. `context` is that of the caller, if it is known. */
  invoke: (invocation: Invocation, context: AsyncResource | undefined) => Promise<Outcome>;
  warn: (warning: string) => void;
}

const unclosed = new Set<Connection>();
const closeAll = () => unclosed.forEach((connection) => void connection.close());

export class Connection {
  /** Settles when the child has gone. */
  readonly ended: Promise<void>;
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #handlers: Handlers;
  readonly #pending = new Map<number, Pending>();
  /** The context of each call that is waiting for approval, by its action's id. */
  readonly #proposers = new Map<string, AsyncResource>();
  #lastId = 0;
  #holds = 0;
  #bytesMax = Infinity;
  #partialLine = "";
  #gone: PawlError | undefined;
  #isClosing = false;

  constructor(cwd: string, handlers: Handlers) {
    const binary = findBinary();
    this.#handlers = handlers;
    // In a session of its own, a signal to this program's whole group does not stop it from recording outcomes.
    this.#child = spawn(binary, ["program"], {
      cwd,
      stdio: ["pipe", "pipe", "inherit"],
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    this.ended = new Promise((resolve) => {
      this.#child.on("error", (cause) => {
        this.#end(new PawlError("misconfigured", `Cannot start ${binary} in ${cwd}: ${cause.message}`, { cause }));
        resolve();
      });
      this.#child.on("close", (code, signal) => {
        const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
        const advice = "A call may have been carried out. Make it again with the same key to learn its outcome.";
        this.#end(new PawlError("disconnected", `The connection to Pawl is lost: the program ${how}. ${advice}`));
        resolve();
      });
    });
    // A broken pipe means that the child has gone, which `close` reports.
    this.#child.stdin.on("error", () => undefined);
    this.#child.stdout.setEncoding("utf8").on("data", (text: string) => this.#read(text));
    this.#setAlive();
  }

  get isGone(): boolean {
    return this.#gone !== undefined;
  }

  get isClosing(): boolean {
    return this.#isClosing;
  }

  async open(params: object): Promise<void> {
    try {
      const { result } = await this.request("open", { ...params, protocol: PROTOCOL });
      this.#bytesMax = (result as { message_bytes_max: number }).message_bytes_max;
    } catch (error) {
      this.#child.stdin.end();
      throw error;
    }
  }

  async request(method: string, params: object, signal?: AbortSignal): Promise<Answer> {
    signal?.throwIfAborted();
    if (this.#gone) throw this.#gone;
    const id = ++this.#lastId;
    let line;
    try {
      line = this.#encode({ id, method, params });
    } catch (cause) {
      throw new PawlError("invalid_request", `The ${method} was not sent. ${describe(cause)}`, { cause });
    }
    const cancel = () => this.#write(stringify({ method: "cancel", params: { request: id } }));
    signal?.addEventListener("abort", cancel);
    const release = this.hold();
    try {
      return await new Promise<Answer>((resolve, reject) => {
        this.#pending.set(id, { method, params, resolve, reject, context: new AsyncResource("PawlRequest") });
        this.#write(line);
      });
    } catch (error) {
      if (error instanceof PawlError && error.reason === "cancelled") signal?.throwIfAborted();
      throw error;
    } finally {
      signal?.removeEventListener("abort", cancel);
      release();
    }
  }

  /** Keeps this process alive until the function that it returns is called. */
  hold(): () => void {
    this.#holds++;
    this.#setAlive();
    return () => {
      this.#holds--;
      this.#setAlive();
    };
  }

  /** Waits until the functions that are running have their outcomes recorded, and the child has gone. */
  async close(): Promise<void> {
    this.#isClosing = true;
    const release = this.hold();
    // If it has gone already, there is nothing left to close.
    await this.request("close", {}).catch(() => undefined);
    this.#child.stdin.end();
    await this.ended;
    release();
  }

  /**
   * Pawl may start a function unasked, as after an approval in the inbox. If the process then just ended for want of
   * work, that action would be `unknown`.
   */
  closeBeforeExit(): void {
    if (unclosed.size === 0) process.on("beforeExit", closeAll);
    unclosed.add(this);
    void this.ended.then(() => {
      unclosed.delete(this);
      if (unclosed.size === 0) process.off("beforeExit", closeAll);
    });
  }

  #setAlive(): void {
    for (const handle of [this.#child, this.#child.stdin as Socket, this.#child.stdout as Socket]) {
      if (this.#holds > 0) handle.ref();
      else handle.unref();
    }
  }

  #encode(message: object): string {
    const line = stringify(message);
    const bytes = Buffer.byteLength(line);
    if (bytes >= this.#bytesMax) throw new RangeError(`It has ${bytes} bytes, and the limit is ${this.#bytesMax}.`);
    return line;
  }

  #write(line: string): void {
    this.#child.stdin.write(`${line}\n`);
  }

  // Not `readline`, which in newer versions of Node also splits at characters that JSON allows in a string.
  #read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.trim())) {
      let message;
      try {
        message = Object(parse(line)) as Message;
      } catch (cause) {
        const why = `${this.#child.spawnfile} gave an answer that cannot be read. Is it this version's pawl program?`;
        this.#end(new PawlError("disconnected", why, { cause }));
        this.#child.stdin.end();
        return;
      }
      this.#receive(message);
    }
  }

  #receive(message: Message): void {
    if (this.#gone) return;
    if ("invoke" in message) return void this.#run(message);
    if ("warning" in message) return this.#handlers.warn(message.warning);
    const { id, result, error } = message;
    const pending = this.#pending.get(id ?? 0);
    if (!pending) return error && this.#handlers.warn(error.why);
    this.#pending.delete(id ?? 0);
    if (pending.method === "call" && result) this.#noteProposer(result as Action, pending.context);
    if (!error) return pending.resolve({ result, thrown: pending.thrown });
    const Kind = NOT_REFUSALS.has(error.reason) ? PawlError : Refused;
    pending.reject(new Kind(error.reason, error.why, pending.thrown && { cause: pending.thrown.error }));
  }

  #noteProposer({ id, state }: Action, context: AsyncResource): void {
    if (id === null) return;
    this.#proposers.delete(id);
    if (state === "proposed" || state === "approved") this.#proposers.set(id, context);
    // Nothing tells this process of a proposal that is denied elsewhere, so the oldest is forgotten.
    const [oldest] = this.#proposers.keys();
    if (oldest && this.#proposers.size > PROPOSERS_MAX) this.#proposers.delete(oldest);
  }

  /** An approved action runs as whoever called it, and not as whoever approved it. */
  #contextOf({ proposal, action, function: role }: Invocation, request?: Pending): AsyncResource | undefined {
    // An edit has a new id, and a person may give only the start of the old one.
    const approved = request?.method === "approve" ? request.params.id : undefined;
    const edited = approved && [...this.#proposers.keys()].find((id) => id.startsWith(approved));
    const id = proposal ?? edited ?? action ?? "";
    const proposer = this.#proposers.get(id);
    if (role === "run") this.#proposers.delete(id);
    return request?.method === "call" ? request.context : (proposer ?? request?.context);
  }

  async #run(invocation: Invocation): Promise<void> {
    const request = () => this.#pending.get(invocation.request ?? 0);
    const outcome = await this.#handlers.invoke(invocation, this.#contextOf(invocation, request()));
    const pending = request();
    if (pending && outcome.state !== "done" && invocation.function === "run") pending.thrown = { error: outcome.error };
    this.#write(this.#encodeOutcome(invocation, outcome));
  }

  #encodeOutcome({ invoke, function: role }: Invocation, outcome: Outcome): string {
    const encode = (params: object) => this.#encode({ method: "outcome", params: { invoke, ...params } });
    // By way of UTF-8, half a character becomes a replacement mark.
    const explain = (error: unknown) => Buffer.from(String(describe(error)).slice(0, WHY_LENGTH_MAX)).toString();
    if (outcome.state !== "done") return encode({ state: outcome.state, why: explain(outcome.error) });
    try {
      const line = encode(outcome);
      const lossy = lossIn(outcome.result, role === "before");
      return lossy ? encode({ ...outcome, lossy }) : line;
    } catch (error) {
      const text = `The function returned, but its value cannot be recorded. ${explain(error)}`;
      const lossy = `its value cannot be recorded (${explain(error)})`;
      return encode(role === "probe" ? { state: "failed", why: text } : { state: "done", result: text, lossy });
    }
  }

  #end(error: PawlError): void {
    this.#gone ??= error;
    for (const pending of this.#pending.values()) pending.reject(this.#gone);
    this.#pending.clear();
  }
}

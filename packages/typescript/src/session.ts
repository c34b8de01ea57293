// What outlasts a connection: the tools, which each new child is told of, and whether the program is serving them.

import { AsyncResource } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { Connection, type Answer } from "./connection.js";
import { PawlError, Refused, Unsent } from "./errors.js";
import { parse, stringify } from "./json.js";
import { check } from "./schema.js";
import { describe, isAwaitedBy, isInTool, type Invocation, type Outcome, type Tool } from "./tool.js";

const RECONNECT_MS = 2000;

interface Entry {
  tool: Tool;
  /** Where the tool was declared. It runs there when its caller is not known, and so never as some other caller. */
  context: AsyncResource;
  registered: WeakMap<Connection, Promise<unknown>>;
}

export class Session {
  readonly #params: { in_memory?: boolean | undefined };
  readonly #warn: (warning: string) => void;
  readonly #cwd = process.cwd();
  readonly #tools = new Map<string, Entry>();
  readonly #closing = new AbortController();
  #current: { connection: Connection; opened: Promise<void> } | undefined;
  #isServing = false;

  constructor(params: { in_memory?: boolean | undefined }, warn: (warning: string) => void) {
    this.#params = params;
    this.#warn = warn;
  }

  /** Starts a child, unless there is one. */
  async connect(): Promise<Connection> {
    // Closing waits for the functions that are running, which may still have requests to make.
    const current = this.#current?.connection;
    if (current?.isClosing && !current.isGone) {
      if (isInTool()) return current;
      if (!this.#closing.signal.aborted) await current.ended;
    }
    if (this.#closing.signal.aborted) throw new PawlError("closed", "This Pawl has been closed. Open another.");
    if (!this.#current || this.#current.connection.isGone) {
      if (this.#current && this.#params.in_memory) {
        throw new PawlError("disconnected", "The pawl program has ended, and its journal was in memory. Open another.");
      }
      const invoke = this.#invoke.bind(this);
      const connection = new Connection(this.#cwd, { invoke, warn: this.#warn });
      if (!this.#params.in_memory) connection.closeBeforeExit();
      this.#current = { connection, opened: connection.open(this.#params) };
    }
    const { connection, opened } = this.#current;
    await opened;
    for (const entry of this.#tools.values()) void this.#register(entry, connection);
    return connection;
  }

  add(name: string, tool: Tool): void {
    this.#tools.set(name, { tool, context: new AsyncResource("PawlTool"), registered: new WeakMap() });
    // If this fails, the next request tries again, and reports it.
    this.connect().catch(() => undefined);
  }

  /** Rejects if Pawl does not accept the declaration of one of these tools. */
  async declared(names: Iterable<string>): Promise<Connection> {
    const connection = await this.connect();
    for (const name of names) {
      const entry = this.#tools.get(name);
      if (entry) await this.#register(entry, connection);
    }
    return connection;
  }

  async request(method: string, params: object, signal?: AbortSignal): Promise<Answer> {
    return (await this.connect()).request(method, params, signal);
  }

  async call(tool: string, given: object, params: object, signal?: AbortSignal): Promise<Answer> {
    let args;
    try {
      // Copied at once, since the caller may change its object as soon as it has the promise.
      args = parse(stringify(given));
    } catch (cause) {
      throw new Refused("invalid_arguments", `The arguments of ${tool} are not JSON. ${describe(cause)}`, { cause });
    }
    const connection = await this.declared([tool]);
    const schema = this.#tools.get(tool)?.tool.undeclaredSchema;
    const checked = schema && (await check(schema, args));
    if (checked && "why" in checked) throw new Refused("invalid_arguments", checked.why);
    return connection.request("call", { ...params, tool, args }, signal);
  }

  async serve(): Promise<void> {
    const connection = await this.#serveOnce();
    if (this.#isServing) return;
    this.#isServing = true;
    void this.#keepServing(connection);
  }

  async close(): Promise<void> {
    if (isAwaitedBy(this))
      throw new Error("Pawl cannot be closed from inside a tool, since it would wait for that tool.");
    this.#closing.abort();
    await this.#current?.connection.close();
  }

  async #serveOnce(): Promise<Connection> {
    const connection = await this.declared(this.#tools.keys());
    await connection.request("serve", {});
    return connection;
  }

  async #keepServing(connection: Connection): Promise<void> {
    const { signal } = this.#closing;
    let hasWarned = false;
    for (;;) {
      connection.hold();
      await connection.ended;
      if (this.#params.in_memory) return;
      try {
        await sleep(RECONNECT_MS, undefined, { signal });
        connection = await this.#serveOnce();
        hasWarned = false;
      } catch (error) {
        if (signal.aborted) return;
        if (!hasWarned) this.#warn(`The tools are not being served. Pawl keeps trying. ${describe(error)}`);
        hasWarned = true;
      }
    }
  }

  #register(entry: Entry, connection: Connection): Promise<unknown> {
    let registered = entry.registered.get(connection);
    if (!registered) {
      registered = connection.request("register", entry.tool.declaration);
      entry.registered.set(connection, registered);
      // Each call of the tool rejects too, but there may never be one.
      registered.catch((error: PawlError) => error.reason === "disconnected" || this.#warn(error.why));
    }
    return registered;
  }

  async #invoke(invocation: Invocation, context: AsyncResource | undefined): Promise<Outcome> {
    const entry = this.#tools.get(invocation.tool);
    if (!entry) return { state: "unsent", error: new Unsent(`This program has no tool ${invocation.tool}.`) };
    return (context ?? entry.context).runInAsyncScope(() => entry.tool.invoke(invocation, this));
  }
}

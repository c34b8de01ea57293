// The adapter for the Vercel AI SDK, versions 6 and 7. A proposal is the SDK's own request for approval.

import { AsyncLocalStorage } from "node:async_hooks";
import { isDeepStrictEqual } from "node:util";
import { asSchema, type ModelMessage, type ToolSet } from "ai";
import type { Action, RecordedAction } from "./action.js";
import { approvalsIn, type Approval } from "./ai-messages.js";
import { PawlError, Refused, Unsent } from "./errors.js";
import { parse, stringify } from "./json.js";
import { answerToAction, sessionOf, type Pawl } from "./pawl.js";
import { isStandard, toJsonSchema } from "./schema.js";
import { describe, Tool, type Tier, type ToolOptions } from "./tool.js";

type Settings = ToolOptions | Tier | null | undefined;

export interface GuardOptions<Tools> {
  /** Each tool's options, or just its tier, or null to leave it unguarded. One with no tier is `irreversible`. */
  tools?: { [Name in keyof Tools]?: Settings };
  /** The conversation's id. It names the run, and goes into each key before the call's id. */
  run?: string | undefined;
  /** What rules see as `labels` in each call, such as the customer. */
  labels?: Record<string, string> | undefined;
  /** Who is answering the SDK's requests for approval. The default is the OS user. */
  by?: string | undefined;
  /** With false, a yes in the messages approves nothing, and people approve in Pawl. */
  acceptApprovals?: boolean | undefined;
}

/** Spread this into the settings of `generateText`, `streamText` or a `ToolLoopAgent`. */
export interface Guarded<Tools> {
  tools: Tools;
  /** Records the denials in the messages, of which the SDK tells a tool nothing. Call it from a `prepareStep` of your own. */
  prepareStep: (step: { messages: ModelMessage[] }) => Promise<undefined>;
  /** Pawl's action for each request for approval that the messages leave unanswered. */
  proposals: (messages: ModelMessage[]) => Promise<{ approvalId: string; action: RecordedAction }[]>;
}

interface SdkCall {
  toolCallId: string;
  messages: ModelMessage[];
  abortSignal?: AbortSignal;
}

type ModelOutput = { type: string; value?: unknown };

/** The parts of a tool that are used here, and that both versions of the SDK have. */
interface SdkTool {
  description?: unknown;
  inputSchema: Parameters<typeof asSchema>[0];
  execute: (input: object, call: SdkCall) => unknown;
  needsApproval?: boolean | ((input: object, call: SdkCall) => boolean | PromiseLike<boolean>);
  toModelOutput?: (part: { input: object; output: unknown }) => ModelOutput | PromiseLike<ModelOutput>;
}

/** The SDK's call that is under way. Pawl knows one tool by each name, while a server may guard new ones for each request. */
const executing = new AsyncLocalStorage<{ name: string; run: (args: object) => Promise<unknown> }>();

/** Puts the tools that an agent already has behind Pawl. One with no `execute` is left as it is. */
export async function guard<Tools extends ToolSet>(
  pawl: Pawl,
  tools: Tools,
  options: GuardOptions<NoInfer<Tools>> = {},
): Promise<Guarded<Tools>> {
  const settings = new Map(Object.entries<Settings>(options.tools ?? {}));
  const guarded = new Map<string, GuardedTool>();
  for (const [name, tool] of Object.entries(tools)) {
    if (!tool.execute || settings.get(name) === null) continue;
    guarded.set(name, new GuardedTool(pawl, name, tool as unknown as SdkTool, options));
  }
  for (const [name, given] of settings) {
    if (given !== null && !guarded.has(name))
      throw new TypeError(`There are settings for ${name}, but no such tool with an execute.`);
  }
  for (const [name, tool] of guarded) await tool.declare(settings.get(name));
  await sessionOf(pawl).declared(guarded.keys());

  return {
    tools: { ...tools, ...Object.fromEntries([...guarded].map(([name, tool]) => [name, tool.forSdk()])) },
    async prepareStep({ messages }) {
      for (const approval of approvalsIn(messages)) {
        if (approval.approved === false) await guarded.get(approval.toolName)?.deny(approval);
      }
    },
    async proposals(messages) {
      const found = [];
      for (const { approvalId, toolName, toolCallId, input, approved } of approvalsIn(messages)) {
        if (approved !== undefined) continue;
        const action = await guarded.get(toolName)?.propose(input, toolCallId);
        if (action) found.push({ approvalId, action });
      }
      return found;
    },
  };
}

const asJson = (value: unknown) => parse(stringify(value));

class GuardedTool {
  readonly #pawl: Pawl;
  readonly #name: string;
  readonly #tool: SdkTool;
  readonly #options: GuardOptions<unknown>;
  /** What a person changed a call's input to. */
  readonly #edits = new WeakMap<object, unknown>();

  constructor(pawl: Pawl, name: string, tool: SdkTool, options: GuardOptions<unknown>) {
    this.#pawl = pawl;
    this.#name = name;
    this.#tool = tool;
    this.#options = options;
  }

  async declare(given: Settings): Promise<void> {
    const settings = typeof given === "string" ? { tier: given } : given;
    const name = this.#name;
    const { description, inputSchema } = this.#tool;
    // Pawl is given what the SDK has parsed, which is the schema's output.
    const schema =
      (isStandard(inputSchema) && toJsonSchema(inputSchema, "output")) || (await asSchema(inputSchema).jsonSchema);
    const run = (args: object) => {
      const call = executing.getStore();
      if (call?.name !== name) throw new Unsent(`${name} runs only when the AI SDK calls it.`);
      return call.run(args);
    };
    const definition = { ...(typeof description === "string" && { description }), ...settings, schema, onCall: true };
    sessionOf(this.#pawl).add(name, new Tool(name, definition, run));
  }

  forSdk(): SdkTool {
    return {
      ...this.#tool,
      needsApproval: (input, call) => this.#needsApproval(input, call),
      execute: (input, call) => this.#execute(input, call),
      toModelOutput: (part) => this.#toModelOutput(part),
    };
  }

  /** The call's proposal, or its earlier action. It runs nothing. Undefined if the call would run now, or be refused. */
  async propose(input: object, toolCallId: string): Promise<RecordedAction | undefined> {
    try {
      const action = await this.#call(input, toolCallId, { only_propose: true });
      return action.id === null ? undefined : (action as RecordedAction);
    } catch (error) {
      // `execute` is refused again, and the SDK tells the model of that.
      if (error instanceof Refused) return undefined;
      throw error;
    }
  }

  async deny({ input, toolCallId, reason }: Approval): Promise<void> {
    const action = await this.propose(input, toolCallId);
    if (action?.state !== "proposed" && action?.state !== "approved") return;
    const denied = await unlessForbidden(this.#pawl.deny(action, { by: this.#options.by, why: reason }));
    if (!denied) await this.#pawl.withdraw(action);
  }

  async #call(input: object, toolCallId: string, params: object, signal?: AbortSignal): Promise<Action> {
    const { run, labels } = this.#options;
    const key = run === undefined ? toolCallId : `${run}/${toolCallId}`;
    const session = sessionOf(this.#pawl);
    return answerToAction(await session.call(this.#name, input, { ...params, key, run, labels }, signal));
  }

  async #needsApproval(input: object, call: SdkCall): Promise<boolean> {
    // The SDK asks again on resuming, and version 6 takes a no for a denial.
    if (await this.#passOnApproval(input, call)) return true;
    if ((await this.propose(input, call.toolCallId))?.state === "proposed") return true;
    const own = this.#tool.needsApproval ?? false;
    return typeof own === "boolean" ? own : own(input, call);
  }

  /**
   * Whether the messages end with a yes to this call. If Pawl still wants an approval after that, this throws, so that
   * the conversation stays where it is and can be resumed later.
   */
  async #passOnApproval(input: object, { toolCallId, messages }: SdkCall): Promise<boolean> {
    const yes = approvalsIn(messages).find(
      (each) => each.approved && !each.hasResult && each.toolCallId === toolCallId && each.toolName === this.#name,
    );
    if (!yes || !isDeepStrictEqual(yes.input, input)) return false;
    let action = await this.propose(input, toolCallId);
    // The yes was not to a proposal that is made only now, as after the first has expired, nor to somebody's edit.
    if (action?.state === "proposed" && action.replayed && !action.edited && (this.#options.acceptApprovals ?? true)) {
      const approving = this.#pawl.approve(action, { by: this.#options.by, why: yes.reason });
      action = (await unlessForbidden(approving)) ?? action;
    }
    if (action?.state === "proposed") throw notDone(action);
    return true;
  }

  async #execute(input: object, call: SdkCall): Promise<unknown> {
    // Version 7 skips `needsApproval` for a tool that its `toolApproval` setting covers.
    await this.#passOnApproval(input, call);
    let returned: { output: unknown } | undefined;
    const run = async (args: object) => {
      const approved = isDeepStrictEqual(args, asJson(input)) ? input : await this.#parseEdit(args);
      returned = { output: await lastOutput(this.#tool.execute(approved, call)) };
      return returned.output;
    };
    const action = await executing.run({ name: this.#name, run }, () =>
      this.#call(input, call.toolCallId, {}, call.abortSignal),
    );
    if (action.state !== "done") throw notDone(action);
    if (action.edited) this.#edits.set(input, action.args);
    return returned ? returned.output : action.result;
  }

  async #parseEdit(args: object): Promise<object> {
    try {
      const parsed = await asSchema(this.#tool.inputSchema).validate?.(args);
      if (!parsed) return args;
      if (!parsed.success) throw parsed.error;
      // A schema that turns euros into cents would do so a second time.
      const json = asJson(parsed.value) as object;
      if (!isDeepStrictEqual({ ...json, ...args }, json)) throw new Unsent("The schema would change their values.");
      return parsed.value as object;
    } catch (cause) {
      throw new Unsent(`The edited arguments cannot be used. ${describe(cause)}`, { cause });
    }
  }

  async #toModelOutput(part: { input: object; output: unknown }): Promise<ModelOutput> {
    const { input, output } = part;
    const usual = (await this.#tool.toModelOutput?.(part)) ?? {
      type: typeof output === "string" ? "text" : "json",
      value: output ?? null,
    };
    if (!this.#edits.has(input)) return usual;
    const text = `A person changed the arguments to ${stringify(this.#edits.get(input))}, and that is what ran.`;
    if (usual.type === "content") return { ...usual, value: [{ type: "text", text }, ...(usual.value as unknown[])] };
    if (usual.type.endsWith("text")) return { ...usual, value: `${text}\n${usual.value as string}` };
    return { ...usual, value: { note: text, result: usual.value } };
  }
}

/** An agent's token for `pawl serve` cannot decide. */
async function unlessForbidden<Value>(deciding: Promise<Value>): Promise<Value | undefined> {
  try {
    return await deciding;
  } catch (error) {
    if (error instanceof PawlError && error.reason === "forbidden") return undefined;
    throw error;
  }
}

/** A tool that streams has not finished until its last output, which is its result. */
async function lastOutput(output: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}

const MEANINGS: Partial<Record<Action["state"], string>> = {
  proposed: "It has not run, and needs a person's approval in Pawl.",
  denied: "A person said no. Do not try it another way.",
  unknown: "It may have taken effect. Do not repeat it: a person must find out.",
  unsent: "It did not take effect.",
};

/** The SDK gives this message to the model. Its `reason` is the action's state. */
function notDone({ id, state, why, thrown }: Action): PawlError {
  const sentences = [`Action ${id} is ${state}.`, MEANINGS[state], why];
  return new PawlError(state, sentences.filter(Boolean).join(" "), { cause: thrown });
}

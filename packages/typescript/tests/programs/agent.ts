// One turn of an AI SDK agent with a scripted model. Its messages are kept in a file, as a server would keep them.

import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { generateText, simulateReadableStream, stepCountIs, streamText, tool, type ModelMessage } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Pawl, type OpenOptions } from "pawl-boundary";
import { guard } from "pawl-boundary/ai";
import { z } from "zod";

export interface Turn {
  /** What the model asks for, if it has had no result yet. */
  call?: [name: string, input: object];
  answer?: boolean;
  edit?: object;
  die?: boolean;
  stream?: boolean;
  acceptApprovals?: boolean;
  open?: OpenOptions;
}

export interface Report {
  proposals: { id: string; ask: string }[];
  isPaused: boolean;
  /** The tool's result, as the model was given it. */
  told: string | undefined;
  error?: string;
}

const turn = JSON.parse(process.argv[2] ?? "") as Turn;
const effect = (line: string) => appendFileSync("effects", `${line}\n`);

const tools = {
  refund: tool({
    description: "Pay money back.",
    inputSchema: z.object({ id: z.string(), amount: z.number() }),
    execute: ({ amount }, { toolCallId }) => {
      effect(`refund ${amount} for ${toolCallId}`);
      if (turn.die) process.kill(process.pid, "SIGKILL");
      return { paid: amount };
    },
  }),
  tip: tool({
    inputSchema: z.object({ cents: z.number().transform((euros) => euros * 100) }),
    execute: ({ cents }) => effect(`tip ${cents}`),
  }),
  look: tool({
    inputSchema: z.object({}),
    needsApproval: true,
    async *execute() {
      yield await Promise.resolve("searching");
      effect("look");
      yield "found";
    },
  }),
};

let told: string | undefined;
const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

function reply(prompt: { role: string; content: unknown }[]) {
  const last = prompt.at(-1);
  if (last?.role === "tool") told = JSON.stringify((last.content as { output: unknown }[])[0]?.output);
  const [toolName, input] = turn.call ?? ["refund", { id: "A7", amount: 30 }];
  const call = { type: "tool-call", toolCallId: "call-1", toolName, input: JSON.stringify(input) } as const;
  const finishReason = { unified: told ? "stop" : "tool-calls", raw: undefined } as const;
  return { content: told ? [] : [call], finishReason, usage, warnings: [] };
}

const model = new MockLanguageModelV3({
  doGenerate: ({ prompt }) => Promise.resolve(reply(prompt)),
  doStream({ prompt }) {
    const { content, finishReason } = reply(prompt);
    const chunks = [...content, { type: "finish", finishReason, usage } as const];
    return Promise.resolve({ stream: simulateReadableStream({ chunks }) });
  },
});

const pawl = await Pawl.open(turn.open);
const guarded = await guard(pawl, tools, {
  tools: { refund: { ask: "Refund {{args.amount}}?" }, look: "read" },
  run: "chat-1",
  labels: { customer: "c_42" },
  acceptApprovals: turn.acceptApprovals,
});

const messages: ModelMessage[] = existsSync("messages.json")
  ? (JSON.parse(readFileSync("messages.json", "utf8")) as ModelMessage[])
  : [{ role: "user", content: "It came broken." }];
const requests = () =>
  [messages.at(-1)?.content ?? []]
    .flat()
    .filter((part) => typeof part !== "string" && part.type === "tool-approval-request");

if (turn.edit)
  for (const { action } of await guarded.proposals(messages)) await pawl.approve(action, { args: turn.edit });
const { answer: approved } = turn;
if (approved !== undefined) {
  const content = requests().map(
    ({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved }) as const,
  );
  messages.push({ role: "tool", content });
}

const report: Report = { proposals: [], isPaused: false, told: undefined };
try {
  const settings = { model, messages, stopWhen: stepCountIs(3), ...guarded };
  const result = turn.stream ? streamText(settings) : await generateText(settings);
  // Version 6 has them only in `response`.
  messages.push(...((await result.responseMessages) ?? (await result.response).messages));
  report.isPaused = requests().length > 0;
  report.proposals = (await guarded.proposals(messages)).map(({ action }) => action);
  if (report.isPaused) writeFileSync("messages.json", JSON.stringify(messages));
} catch (error) {
  report.error = String(error);
}
console.log(JSON.stringify({ ...report, told }));
await pawl.close();

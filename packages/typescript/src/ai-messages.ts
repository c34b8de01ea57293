import type { ModelMessage } from "ai";

/** A request for approval in the AI SDK's messages, with its call and what has followed. */
export interface Approval {
  approvalId: string;
  toolCallId: string;
  toolName: string;
  input: object;
  /** Undefined until it is answered. */
  approved: boolean | undefined;
  reason: string | undefined;
  hasResult: boolean;
}

/** Those of the model's last turn. Earlier ones were dealt with before that turn, and a model may reuse their ids. */
export function approvalsIn(messages: ModelMessage[]): Approval[] {
  const last = messages.findLastIndex((message) => message.role === "assistant");
  const turn = messages[last];
  if (turn?.role !== "assistant" || typeof turn.content === "string") return [];
  const calls = turn.content.filter((part) => part.type === "tool-call");
  const later = messages.slice(last).flatMap((message) => (message.role === "tool" ? message.content : []));
  const answers = later.filter((part) => part.type === "tool-approval-response");
  return turn.content
    .filter((part) => part.type === "tool-approval-request")
    .flatMap(({ approvalId, toolCallId }) => {
      const call = calls.find((part) => part.toolCallId === toolCallId);
      if (!call) return [];
      const { approved, reason } = answers.find((part) => part.approvalId === approvalId) ?? {};
      const hasResult = later.some((part) => part.type === "tool-result" && part.toolCallId === toolCallId);
      return {
        approvalId,
        toolCallId,
        toolName: call.toolName,
        input: call.input as object,
        approved,
        reason,
        hasResult,
      };
    });
}

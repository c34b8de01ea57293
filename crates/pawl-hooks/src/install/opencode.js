// Pawl's plugin for opencode. `pawl hook install opencode` writes it anew, and `pawl hook uninstall opencode` removes it.
import { execFile } from "node:child_process";

const command = ["pawl", "hook", "opencode"];

// Gives what the hook printed. It rejects if the hook is missing, fails, or outlasts Pawl's own time limit.
function runHook(payload) {
  return new Promise((resolve, reject) => {
    const options = { timeout: 40_000, killSignal: "SIGKILL" };
    const hook = execFile(command[0], command.slice(1), options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else reject(new Error(stderr?.trim() || `The hook of Pawl failed (${error.message}). Run: pawl check`));
    });
    // A hook that exits without reading is told of above.
    hook.stdin?.on("error", () => {});
    hook.stdin?.end(JSON.stringify(payload));
  });
}

export const Pawl = async ({ directory, client }) => {
  const parents = new Map(); // of subagents' sessions
  const running = new Map(); // the calls that Pawl let through, until they are reported
  const conversations = new Set();
  let reports = Promise.resolve();

  const conversationOf = (session) => (parents.has(session) ? conversationOf(parents.get(session)) : session);
  const keyOf = ({ sessionID, callID }) => `${sessionID} ${callID}`;
  const send = (session, fields) => runHook({ cwd: directory, conversation: conversationOf(session), ...fields });
  const log = (error) => client.app.log({ body: { service: "pawl", level: "error", message: error.message } });
  // opencode does not wait for its events to be handled, so reports queue up. One that fails stops nothing.
  const report = (session, fields) => {
    reports = reports.then(() => send(session, fields).catch(log)).catch(() => {});
    return reports;
  };

  return {
    "tool.execute.before": async (input, output) => {
      await reports;
      conversations.add(conversationOf(input.sessionID));
      const answer = await send(input.sessionID, { input, output });
      if (answer.trim()) throw new Error(JSON.parse(answer).reason);
      running.set(keyOf(input), { ...input, args: output.args });
    },

    "tool.execute.after": async (input, output) => {
      running.delete(keyOf(input));
      const outcome = { metadata: { exit: output?.metadata?.exit }, isError: output?.isError };
      await report(input.sessionID, { input: { ...input, args: input.args ?? {} }, output: outcome });
    },

    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID = info?.id } = properties ?? {};
      if (type === "session.created" || type === "session.updated") {
        if (info.parentID) parents.set(info.id, info.parentID);
      } else if (type === "session.idle" || type === "session.deleted") {
        if (conversations.has(sessionID)) await report(sessionID, { event: type });
      } else if (part?.state?.status === "error" && running.has(keyOf(part))) {
        // A call that fails gets no `tool.execute.after`.
        const input = running.get(keyOf(part));
        running.delete(keyOf(part));
        await report(part.sessionID, { input, error: String(part.state.error) });
      }
    },

    dispose: async () => {
      for (const session of conversations) report(session, { event: "session.deleted" });
      await reports;
    },
  };
};

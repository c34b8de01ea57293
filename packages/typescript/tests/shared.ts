import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { findBinary, Pawl, type OpenOptions } from "pawl-boundary";

export interface Ended {
  code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  output: () => string;
  ended: Promise<Ended>;
}

export const program = (name: string) => fileURLToPath(new URL(`programs/${name}.js`, import.meta.url));

export async function until<Value>(get: () => Value | Promise<Value>): Promise<NonNullable<Value>> {
  for (let tries = 0; tries < 3000; tries++) {
    const value = await get();
    if (value) return value;
    await sleep(20);
  }
  throw new Error(`This never held: ${get.toString()}`);
}

export async function inMemory(t: TestContext, options?: OpenOptions): Promise<Pawl> {
  const pawl = await Pawl.inMemory(options);
  t.after(() => pawl.close());
  return pawl;
}

/** A scratch folder. What was started in it is stopped when the test ends. */
export class Folder {
  readonly path = mkdtempSync(join(tmpdir(), "pawl-"));
  readonly #stops: (() => Promise<unknown>)[] = [];

  constructor(t: TestContext, settings?: string) {
    if (settings !== undefined) this.write("pawl.toml", settings);
    t.after(async () => {
      for (const stop of this.#stops.reverse()) await stop();
      rmSync(this.path, { recursive: true, maxRetries: 5 });
    });
  }

  write(name: string, text: string): void {
    writeFileSync(join(this.path, name), text);
  }

  /** The lines that the programs' tools have written, one for each effect. */
  effects(): string[] {
    const file = join(this.path, "effects");
    return existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : [];
  }

  async open(options: OpenOptions = { folder: this.path }): Promise<Pawl> {
    const pawl = await Pawl.open(options);
    this.#stops.push(() => pawl.close());
    return pawl;
  }

  start(command: string, ...args: string[]): Running {
    const child = spawn(command, args, { cwd: this.path, stdio: ["ignore", "pipe", "pipe"] });
    let [stdout, stderr] = ["", ""];
    child.stdout.on("data", (text) => (stdout += text));
    child.stderr.on("data", (text) => (stderr += text));
    // The pawl child shares the standard error, so this also waits for that to end.
    const ended = once(child, "close").then(() => ({ code: child.exitCode, signal: child.signalCode, stdout, stderr }));
    this.#stops.push(() => (child.kill("SIGKILL"), ended));
    return { child, output: () => stdout + stderr, ended };
  }

  command(...args: string[]): Promise<Ended> {
    return this.start(findBinary(), ...args).ended;
  }

  async states(): Promise<string[]> {
    const { stdout } = await this.command("list", "--json");
    return (JSON.parse(stdout) as { state: string }[]).map((action) => action.state);
  }

  async serve(address = "127.0.0.1:0"): Promise<Running & { url: string }> {
    const server = this.start(findBinary(), "serve", "--listen", address);
    const [url] = await until(() => /http:\/\/127\.0\.0\.1:\d+/.exec(server.output()));
    return { ...server, url };
  }
}

export const TOKENS = { agent: "a".repeat(48), approver: "b".repeat(48) };

export const TEAM = `
  [principals.support]
  token = "${TOKENS.agent}"
  role = "agent"

  [principals.finance]
  token = "${TOKENS.approver}"
  role = "approver"
`;

export const allow = (tool: string, when = "true") =>
  `[[rules]]\ntools = ["${tool}"]\nwhen = "${when}"\nthen = "allow"\n`;

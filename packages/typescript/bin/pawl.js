#!/usr/bin/env node
// The `pawl` command of the npm package: it starts the native program, and ends as that ends.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import process from "node:process";
import { isatty } from "node:tty";
import { findBinary } from "../dist/binary.js";

/** @param {unknown} error */
function fail(error) {
  process.stderr.write(`error: ${error instanceof Error ? error.message : String(error)}\n`);
  process.exit(2);
}

try {
  const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
  // A terminal sends Ctrl-C to both processes, and a second one would tell Pawl not to wait for a change in flight.
  const terminal = [0, 1, 2].some(isatty);
  process.on("SIGINT", () => terminal || child.kill("SIGINT"));
  process.on("SIGTERM", () => child.kill("SIGTERM"));
  process.on("SIGHUP", () => child.kill("SIGHUP"));
  child.on("error", fail);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
} catch (error) {
  fail(error);
}

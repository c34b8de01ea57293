import { createRequire } from "node:module";
import { PawlError } from "./errors.js";

/** The path of the native `pawl` program: the one that `PAWL_BINARY` names, or else the one that came with this package. */
export function findBinary(): string {
  if (process.env.PAWL_BINARY) return process.env.PAWL_BINARY;
  const name = `pawl-boundary-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/bin/pawl${process.platform === "win32" ? ".exe" : ""}`);
  } catch (cause) {
    throw new PawlError(
      "misconfigured",
      `The pawl program is missing, because the package ${name} is not installed beside pawl-boundary. ` +
        "Install it, or set PAWL_BINARY to the path of a pawl program. A bundler must leave pawl-boundary external.",
      { cause },
    );
  }
}

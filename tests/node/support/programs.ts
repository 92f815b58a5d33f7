// The command-line programs among the pinned packages.

import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

// Their settings and reports stay out of the developer's folders.
const home = mkdtempSync(join(tmpdir(), "broker-mcp-home-"));
process.on("exit", () => rmSync(home, { recursive: true, force: true }));

/** Rejects unless the program succeeds. The promise's `child` is the running process. */
export function runProgram(name: string, options: string[]) {
  const program = join(import.meta.dirname, "../node_modules/.bin", name);
  return promisify(execFile)(program, options, { cwd: home, env: { PATH: process.env.PATH, HOME: home } });
}

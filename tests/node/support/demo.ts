// The binary's `demo`, in a folder of its own and deaf to the developer's settings.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";

export interface Demo {
  /** The gateway's origin. */
  url: string;
  connectorUrl: string;
  /** Health checks and the sandbox's fault controls. */
  opsUrl: string;
}

/** Call it at the top of a test file. The demo stops after the file's last test. */
export async function startDemo(...options: string[]): Promise<Demo> {
  const binary = process.env.BROKER_MCP_BINARY;
  if (!binary) throw new Error("BROKER_MCP_BINARY is not set. Run this through scripts/checks.");
  const inherited = Object.entries(process.env).filter(
    ([name]) => !name.startsWith("BROKER_MCP_") || name === "BROKER_MCP_POSTGRES_BIN",
  );
  const folder = await mkdtemp(join(tmpdir(), "broker-mcp-"));
  const child = spawn(
    resolve(binary),
    ["demo", "--listen", "127.0.0.1:0", "--data-dir", folder, ...options],
    {
      env: Object.fromEntries(inherited),
      stdio: ["ignore", "pipe", "pipe"],
    },
  );
  const exited = once(child, "exit");
  after(async () => {
    child.kill();
    await exited;
    await rm(folder, { recursive: true, force: true, maxRetries: 10 });
  });

  return new Promise((started, failed) => {
    let output = "";
    const read = (chunk: Buffer): void => {
      output += chunk;
      const found = /Connector URL: (\S+).*Ops and fault controls: (\S+)\n/s.exec(output);
      if (found) started({ url: new URL(found[1]).origin, connectorUrl: found[1], opsUrl: found[2] });
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    exited.then(() => failed(new Error(`The demo ended:\n${output}`)), failed);
  });
}

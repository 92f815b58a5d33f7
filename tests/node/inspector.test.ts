import assert from "node:assert/strict";
import { test } from "node:test";
import { startDemo } from "./support/demo.ts";
import { runProgram } from "./support/programs.ts";
import { signIn } from "./support/sign_in.ts";

const demo = await startDemo();
const token = await signIn(demo, "INSPECT1");

async function inspect(...options: string[]) {
  const server = [demo.connectorUrl, "--transport", "http", "--header", `Authorization: Bearer ${token}`];
  const { stdout } = await runProgram("mcp-inspector", ["--cli", ...server, ...options]);
  return JSON.parse(stdout);
}

test("lists the tools", async () => {
  const { tools } = await inspect("--method", "tools/list");
  assert(tools.some((tool: { name: string }) => tool.name === "get_holdings"));
});

test("calls a tool with arguments typed as text", async () => {
  const result = await inspect(
    "--method",
    "tools/call",
    "--tool-name",
    "get_holdings",
    "--tool-arg",
    "limit=2",
  );
  assert.equal(result.structuredContent.data.holdings.length, 2);
});

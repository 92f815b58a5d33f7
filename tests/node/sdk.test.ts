import assert from "node:assert/strict";
import { test } from "node:test";
import { type Arguments, EXAMPLES } from "./sdk/examples.ts";
import { connectV1, connectV2, Provider } from "./sdk/lines.ts";
import { startDemo } from "./support/demo.ts";

const demo = await startDemo();
const url = new URL(demo.connectorUrl);

for (const [line, connect, userId] of [
  ["1.x", connectV1, "SDK1"],
  ["2.x", connectV2, "SDK2"],
] as const) {
  async function open(userId: string) {
    const client = await connect(url, new Provider(userId));
    // Once it has listed the tools, the SDK holds each result to its tool's output schema.
    const { tools } = await client.listTools();
    const read = async (name: string, given: Arguments = {}) => {
      const result = await client.callTool({ name, arguments: given });
      assert(!result.isError, JSON.stringify(result.content));
      return (result.structuredContent as { data: Arguments }).data;
    };
    return { userId, tools, read };
  }

  test(`${line} signs in and calls every tool`, async (context) => {
    const reader = await open(userId);
    for (const [index, tool] of reader.tools.entries()) {
      await context.test(tool.name, async () => {
        const example = EXAMPLES[tool.name];
        assert(example, `Add arguments for ${tool.name} to sdk/examples.ts`);
        assert(tool.outputSchema);
        // A logout would end the other calls' login, and all the writes would pass one user's rate limit.
        const account = tool.annotations?.readOnlyHint ? reader : await open(`${userId}N${index}`);
        const given = typeof example === "function" ? await example(account) : example;
        const data = await account.read(tool.name, given);
        if (tool.inputSchema.properties?.dry_run) {
          assert.equal(data.status, "pending");
          assert(String(data.approval_url).startsWith(demo.url));
        }
      });
    }
  });

  test(`${line} signs in under a document's id, and refreshes when its token is refused`, async () => {
    const id = "https://claude.ai/oauth/claude-code-client-metadata";
    const provider = new Provider(userId, id);
    const client = await connect(url, provider);
    assert.equal(provider.clientInformation()?.client_id, id);
    const first = provider.tokens();
    assert(first);
    provider.saveTokens({ ...first, access_token: "expired" });
    assert(!(await client.callTool({ name: "get_profile", arguments: {} })).isError);
    assert.notEqual(provider.tokens()?.refresh_token, first.refresh_token);
    await client.close();
  });
}

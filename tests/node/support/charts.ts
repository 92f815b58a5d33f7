// Calls a tool and shows its chart in Chromium, as a chat client would.

import assert from "node:assert/strict";
import { join } from "node:path";
import type { Client } from "@modelcontextprotocol/client";
import { getToolUiResourceUri } from "@modelcontextprotocol/ext-apps/app-bridge";
import { build } from "esbuild";
import type { Browser } from "playwright-core";
import { complaintsOf } from "./watch.ts";

const entryPoints = [join(import.meta.dirname, "chart_host.ts")];
const [host] = (await build({ entryPoints, bundle: true, minify: true, write: false })).outputFiles;

/** `complaints` fills with script errors, CSP violations and network requests. */
export async function openChart(
  browser: Browser,
  client: Client,
  name: string,
  input: Record<string, unknown>,
) {
  const tool = (await client.listTools()).tools.find((tool) => tool.name === name);
  const [resource] = (await client.readResource({ uri: getToolUiResourceUri(tool ?? {}) ?? "" })).contents;
  assert("text" in resource);
  const result = await client.callTool({ name, arguments: input });
  assert(result.content[0].type === "text");

  // Far from India, so that a time shown in the reader's own zone would be wrong.
  const page = await browser.newPage({
    viewport: { width: 720, height: 900 },
    timezoneId: "America/Los_Angeles",
  });
  const complaints = complaintsOf(page);
  page.on("request", (request) => complaints.push(request.url()));
  await page.exposeFunction("callTool", client.callTool.bind(client));
  await page.setContent('<!doctype html><body style="margin: 0">');
  await page.addScriptTag({ content: host.text });
  await page.evaluate((given) => showChart(...given), [resource.text, input, result] as Parameters<
    typeof showChart
  >);
  const view = page.frameLocator("iframe").locator("body");
  await view.locator("h1").waitFor();
  return { page, view, complaints, answer: JSON.parse(result.content[0].text) };
}

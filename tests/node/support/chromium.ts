// The system's Chromium, headless.

import { after } from "node:test";
import { type Browser, chromium } from "playwright-core";

/** Call it at the top of a test file. The browser closes after the file's last test. */
export async function launchChromium(): Promise<Browser> {
  const executablePath = process.env.BROKER_MCP_CHROMIUM;
  if (!executablePath) throw new Error("BROKER_MCP_CHROMIUM is not set. Run this through scripts/checks.");
  const browser = await chromium.launch({
    executablePath,
    // Chromium calls its maker at every start unless no name but loopback's resolves.
    args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
  });
  after(() => browser.close());
  return browser;
}

import assert from "node:assert/strict";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { EXPECTED_FAILURES } from "./conformance/expected_failures.ts";
import { startDemo } from "./support/demo.ts";
import { runProgram } from "./support/programs.ts";
import { freePort, startProxy } from "./support/proxy.ts";
import { connect, consent, register, signIn } from "./support/sign_in.ts";

interface Check {
  scenario: string;
  id: string;
  status: string;
  errorMessage?: string;
}

const demo = await startDemo();
const capabilities = (await connect(demo, "CONFORM0")).getServerCapabilities() ?? {};
const expected = EXPECTED_FAILURES.filter(({ without }) => !without || !(without in capabilities)).flatMap(
  ({ entries }) => entries,
);

/** Judged by its reports, since its exit code is the same for a check that passed and one that it skipped. */
async function runSuite(options: string[]): Promise<Check[]> {
  const folder = await mkdtemp(join(tmpdir(), "broker-mcp-conformance-"));
  const run = runProgram("conformance", [...options, "--output-dir", folder]);
  const ended = run.catch((failure) => failure);
  assert(run.child.stdout);
  for await (const line of createInterface(run.child.stdout)) {
    if (line.startsWith(`${demo.url}/authorize?`)) await fetch(await consent(line, "CONFORM1"));
  }
  const { stdout, stderr } = await ended;
  const checks: Check[] = [];
  for (const report of await readdir(folder)) {
    const scenario = report.replace(/^(server|authorization(?=-authorization))-|-\d{4}-\d\d-\d\dT.*$/g, "");
    const found: Check[] = JSON.parse(await readFile(join(folder, report, "checks.json"), "utf8"));
    checks.push(...found.map((check) => ({ ...check, scenario })));
  }
  await rm(folder, { recursive: true });
  assert(checks.length > 0, stdout + stderr);
  return checks;
}

const covers = (entry: string, { scenario, id }: Check) => [scenario, `${scenario}:${id}`].includes(entry);

for (const revision of ["2025-06-18", "2025-11-25", "2026-07-28"]) {
  test(`the server scenarios of ${revision}`, async (context) => {
    const url = await startProxy(demo, await signIn(demo, `CONFORM${revision.replaceAll("-", "")}`));
    const checks = await runSuite(["server", "--url", url, "--suite", "all", "--spec-version", revision]);
    const failed = checks.filter(({ status }) => status === "FAILURE");
    const passed = checks.filter(({ status }) => status === "SUCCESS");
    assert.deepEqual(
      failed.filter((check) => !expected.some((entry) => covers(entry, check))),
      [],
    );
    const ran = expected.filter((entry) => checks.some((check) => covers(entry, check)));
    const outdated = ran.filter((entry) => !failed.some((check) => covers(entry, check)));
    assert.deepEqual(outdated, [], "These no longer fail");
    assert(passed.some(({ scenario }) => scenario === "tools-list"));
    context.diagnostic(`${passed.length} checks passed, and ${failed.length} failed as expected`);
  });
}

test("both authorization scenarios, with the code grant really run", async () => {
  const client = ["--client-id", await register(demo, "Conformance suite"), "--port", `${await freePort()}`];
  const checks = await runSuite([
    "authorization",
    "--url",
    demo.url,
    "--resource",
    demo.connectorUrl,
    ...client,
  ]);
  assert.deepEqual(
    checks.filter(({ status }) => status !== "SUCCESS"),
    [],
  );
  assert.equal(new Set(checks.map(({ scenario }) => scenario)).size, 2);
  assert(checks.some(({ id }) => id === "authorization-code-grant"));
});

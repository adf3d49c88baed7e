// Debugging host programs: the five of conformance/scenarios, with the values of its README.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import type { DebugProtocol } from "@vscode/debugprotocol";
import { Client, folder } from "./client";
import { OCLEMU, ROOT } from "./paths";

const sources = (scenario: string, ...path: string[]) => join(ROOT, "conformance/scenarios", scenario, ...path);
/** SCENARIOS is the folder that their Makefile has built them into. */
const program = (scenario: string) => join(process.env.SCENARIOS ?? "/tmp/scenarios", scenario);

function launch(t: TestContext, scenario: string, item: string, ...args: string[]): Promise<Client> {
  return Client.launched(t, sources(scenario), ["--item", item, "--", program(scenario), ...args]);
}

async function finishes(client: Client): Promise<void> {
  assert.equal(await client.move("continue"), "terminated");
  assert.match(client.output("stdout"), /OK\n$/);
}

async function textOf(client: Client, source?: DebugProtocol.Source): Promise<string[]> {
  assert.ok(source?.sourceReference);
  return (await client.sourceRequest({ sourceReference: source.sourceReference })).body.content.split("\n");
}

test("binary: sources that are gone are served by reference", async (t) => {
  const cwd = folder(t);
  cpSync(sources("binary"), join(cwd, "copy"), { recursive: true });
  execFileSync(OCLEMU, ["exec", "--", program("binary"), "save", "../poly.bin"], { cwd: join(cwd, "copy"), stdio: "pipe" });
  rmSync(join(cwd, "copy"), { recursive: true });
  const client = await Client.launched(t, cwd, ["--item", "5", "--", program("binary"), "load", "poly.bin"]);
  await client.setFunctionBreakpointsRequest({ breakpoints: [{ name: "horner" }] });
  await client.begin();
  const [horner, poly] = await client.frames();
  assert.deepEqual([horner?.name, poly?.name], ["horner", "poly"]);
  assert.match((await textOf(client, horner?.source))[6]!, /return sum/);
  await client.setBreakpointsRequest({ source: horner!.source!, breakpoints: [{ line: 7 }] });
  await client.setBreakpointsRequest({ source: poly!.source!, breakpoints: [{ line: 10 }] });
  await client.move("continue");
  assert.equal(await client.evaluate("sum"), "34");
  await client.move("continue");
  assert.deepEqual([await client.place(), await client.evaluate("y")], ["work-item (5,0,0) poly.cl:10", "34"]);
  await finishes(client);
});

for (const mode of [[], ["parts"]]) {
  test(`preamble ${mode.join("")}: lines are those of the file, and a breakpoint is updated when it binds`, async (t) => {
    const client = await launch(t, "preamble", "5", ...mode);
    const [asked] = await client.breakAt(sources("preamble", "filter.cl"), { line: 3 });
    assert.deepEqual([asked?.verified, Boolean(asked?.message)], [false, true]);
    await client.begin();
    const { breakpoint } = client.events<DebugProtocol.BreakpointEvent>("breakpoint").at(-1)!;
    assert.deepEqual([breakpoint.id, breakpoint.verified, breakpoint.line], [asked?.id, true, 3]);
    assert.equal(await client.place(), "work-item (5,0,0) filter.cl:3 < filter.cl:18");
    assert.equal(await client.evaluate("value"), "26.5");
    await finishes(client);
  });
}

for (const mode of ["gs", "plain"]) {
  test(`wrong_include ${mode}: the header takes breakpoints`, async (t) => {
    const client = await launch(t, "wrong_include", "6", mode);
    await client.breakAt(sources("wrong_include", "kernels/offset.clh"), { line: 5 });
    await client.begin();
    assert.equal(await client.place(), "work-item (6,0,0) offset.clh:5 < shift.cl:6");
    assert.equal(await client.evaluate("steps"), "2");
    await finishes(client);
    assert.equal(client.output("stdout").split("work-item 6: shifted = 138").length, 2);
    assert.equal(/`-I \.\.` answered no/.test(client.output("stderr")), mode === "gs");
  });
}

test("cpp_host: steps over a barrier, with the host's frames below", async (t) => {
  const client = await launch(t, "cpp_host", "5");
  const file = sources("cpp_host", "größere kernel/stages.cl");
  await client.breakAt(file, { line: 15 });
  await client.begin();
  await client.move("next");
  assert.equal(await client.place(), "work-item (5,0,0) stages.cl:16");
  await client.move("next");
  assert.equal((await client.children(await client.scope("Local memory"))).tile?.value, "{25, 36, 49, 64}");
  const frames = await client.frames();
  assert.equal(frames[0]?.source?.path, file);
  assert.equal(frames.find((frame) => frame.name.includes("run_stages"))?.line, 42);
  await finishes(client);
});

test("many_kernels: generated text is listed and takes breakpoints", async (t) => {
  const client = await launch(t, "many_kernels", "5");
  await client.setFunctionBreakpointsRequest({ breakpoints: [{ name: "mix_77" }] });
  await client.begin();
  const source = (await client.frames())[0]!.source!;
  assert.match((await textOf(client, source))[2337]!, /out\[i\] = result;/);
  await client.setBreakpointsRequest({ source, breakpoints: [{ line: 2338 }] });
  await client.move("continue");
  assert.equal(await client.evaluate("result"), "2700269600");
  await finishes(client);
});

test("attaches to a program that waits", async (t) => {
  const host = spawn(OCLEMU, ["exec", "--wait", "--", program("preamble")], { cwd: sources("preamble") });
  const ended = once(host, "exit");
  t.after(() => host.kill());
  const pid = /--attach (\d+)/.exec(String(await once(host.stderr, "data")))?.[1];
  const client = new Client(t);
  await client.initializeRequest();
  await client.send("attach", { pid });
  await client.breakAt(sources("preamble", "filter.cl"), { line: 18, condition: "item 5" });
  await client.begin();
  assert.equal(await client.evaluate("sum"), "26.5");
  assert.equal(await client.move("continue"), "terminated");
  assert.deepEqual(await ended, [0, null]);
});

test("launches a capture", async (t) => {
  const cwd = folder(t);
  execFileSync(OCLEMU, ["exec", "--capture", cwd, "--", program("preamble")], { cwd: sources("preamble"), stdio: "pipe" });
  const client = await Client.launched(t, cwd, [readdirSync(cwd)[0]!, "--item", "5"]);
  await client.breakAt(sources("preamble", "filter.cl"), { line: 18 });
  await client.begin();
  assert.equal(await client.evaluate("sum"), "26.5");
});

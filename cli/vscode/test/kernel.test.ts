// Debugging a kernel file.

import assert from "node:assert/strict";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { pathToFileURL } from "node:url";
import type { DebugProtocol } from "@vscode/debugprotocol";
import type { Grid } from "../src/messages";
import { Client, folder } from "./client";

const KERNEL = `typedef struct { int count; float2 at; } Point;
int twice(int value) {
    return 2 * value;
}
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0), n = 0;
    Point point = { i, (float2)(1.5f, 2.5f) };
    for (int round = 0; round < 4; round++)
        n += twice(in[i]);
#if 0
    n = 0;
#endif
    out[i] = n;
}
`;

async function launch(t: TestContext, text = KERNEL, more = {}): Promise<[Client, string]> {
  const cwd = folder(t, { "k.cl": text });
  const args = ["k.cl", "--global", "4096", "--local", "64", "--item", "5", "--arg", "out=zeros:4096"];
  const input = text === KERNEL ? ["--arg", "in=range:4096"] : [];
  return [await Client.launched(t, cwd, [...args, ...input], more), join(cwd, "k.cl")];
}

test("steps in, out, over and backwards", async (t) => {
  const [client, file] = await launch(t);
  const [breakpoint] = await client.breakAt(file, { line: 9 });
  assert.equal(await client.begin(), "breakpoint");
  assert.deepEqual(client.events<DebugProtocol.StoppedEvent>("stopped")[0]?.hitBreakpointIds, [breakpoint?.id]);
  await client.move("stepIn");
  assert.equal(await client.place(), "work-item (5,0,0) k.cl:3 < k.cl:9");
  await client.move("stepOut");
  await client.move("continue");
  assert.equal(await client.evaluate("n"), "10");
  await client.move("next");
  assert.deepEqual([await client.place(), await client.evaluate("n")], ["work-item (5,0,0) k.cl:8", "20"]);
  await client.move("stepBack");
  assert.deepEqual([await client.place(), await client.evaluate("n")], ["work-item (5,0,0) k.cl:9", "10"]);
  await client.move("reverseContinue");
  assert.equal(await client.evaluate("round"), "0");
  await client.breakAt(file);
  assert.equal(await client.move("continue"), "terminated");
  assert.deepEqual(client.events("exited"), [{ exitCode: 0 }]);
});

test("shows, pages and changes variables", async (t) => {
  const [client, file] = await launch(t);
  await client.breakAt(file, { line: 13 });
  await client.begin();
  const locals = await client.scope("Locals");
  const point = await client.children((await client.children(locals)).point!.variablesReference);
  assert.deepEqual(Object.values(await client.children(point.at!.variablesReference)).map((it) => it.value), ["1.5", "2.5"]);
  const input = (await client.children(await client.scope("Buffers"))).in!;
  assert.equal(input.indexedVariables, 4096);
  const page = await client.children(input.variablesReference, { filter: "indexed", start: 4000, count: 2 });
  assert.deepEqual(Object.values(page).map((it) => it.value), ["4000", "4001"]);
  assert.equal(Object.keys(await client.children(input.variablesReference)).at(-1), "[4000..4095]");
  const range = { memoryReference: input.memoryReference, offset: 4 * 4095, count: 8 };
  const memory: DebugProtocol.ReadMemoryResponse = await client.send("readMemory", range);
  const { data, unreadableBytes } = memory.body!;
  assert.deepEqual([Buffer.from(data!, "base64").readInt32LE(), unreadableBytes], [4095, 4]);
  await client.setVariableRequest({ variablesReference: locals, name: "n", value: "i + 1" });
  await client.setVariableRequest({ variablesReference: input.variablesReference, name: Object.keys(page)[0]!, value: "7" });
  await client.send("setExpression", { expression: "point.at", value: "{3, 4}" });
  await assert.rejects(client.evaluate("n = 9", "hover"));
  await client.move("next");
  assert.equal(await client.evaluate("out[5] + in[4000] + (int)point.at.y"), "17");
  await assert.rejects(client.children(locals), /present stop/);
});

test("lists few threads, and follows the one that is stepped", async (t) => {
  const [client, file] = await launch(t);
  await client.breakAt(file, { line: 7 });
  await client.begin();
  const { threads } = (await client.threadsRequest()).body;
  assert.ok(threads.length > 1 && threads.length <= 64);
  client.threadId = threads.find((thread) => thread.name === "work-item (6,0,0)")!.id;
  assert.equal(await client.evaluate("get_global_id(0)"), "6");
  assert.equal(await client.move("next"), "step");
  assert.equal(await client.place(), "work-item (6,0,0) k.cl:8");
  await client.move("oclemu/choose", { item: "4000" });
  assert.equal(await client.evaluate("i"), "4000");
});

test("honours conditions, hit counts, messages and restarts", async (t) => {
  const [client, file] = await launch(t);
  const [, , wrong] = await client.breakAt(
    file,
    { line: 9, hitCondition: "== 3" },
    { line: 13, logMessage: "n is {n}" },
    { line: 7, hitCondition: "often" },
  );
  assert.match(wrong!.message!, /no hit count/);
  await client.begin();
  assert.equal(await client.evaluate("round"), "2");
  await client.move("restart");
  assert.equal(await client.evaluate("round"), "2");
  assert.equal(await client.move("continue"), "terminated");
  assert.match(client.output("console"), /n is 40\n/);
  await client.breakAt(file, { line: 9, condition: "item 70 if round == 1" });
  await client.move("restart");
  assert.equal(await client.evaluate("n"), "140");
});

test("stops in functions and at data", async (t) => {
  const [client] = await launch(t);
  await client.setFunctionBreakpointsRequest({ breakpoints: [{ name: "twice" }] });
  assert.equal(await client.begin(), "function breakpoint");
  await client.setFunctionBreakpointsRequest({ breakpoints: [] });
  await client.move("stepOut");
  const info = await client.dataBreakpointInfoRequest({ variablesReference: await client.scope("Locals"), name: "n" });
  await client.setDataBreakpointsRequest({ breakpoints: [{ dataId: info.body.dataId!, condition: "n > 10" }] });
  assert.equal(await client.move("continue"), "data breakpoint");
  assert.equal(await client.evaluate("n"), "20");
});

test("says why a breakpoint is not verified", async (t) => {
  const [client, file] = await launch(t);
  const [skipped, undeclared] = await client.breakAt(file, { line: 11 }, { line: 9, condition: "nothing > 1" });
  assert.match(skipped!.message!, /#if 0/);
  assert.deepEqual([undeclared!.verified, /nothing/.test(undeclared!.message!)], [false, true]);
});

test("takes commands and expressions in the console", async (t) => {
  const [client, file] = await launch(t, KERNEL, { stopOnEntry: true });
  assert.equal(await client.begin(), "entry");
  assert.match(await client.evaluate("break 13", "repl"), /^Breakpoint 1/);
  assert.equal(await client.move("evaluate", { expression: "continue", context: "repl" }), "breakpoint");
  assert.equal((await client.frames())[0]?.source?.path, file);
  assert.deepEqual([await client.evaluate("n", "repl"), await client.evaluate("p n + 1", "repl")], ["40", "$1 = 41"]);
  assert.match(await client.evaluate("across i", "repl"), /63/);
  const complete = async (text: string) => (await client.completionsRequest({ text, column: text.length + 1 })).body.targets;
  assert.deepEqual(await complete("acr"), [{ label: "across", start: 1, length: 3 }]);
  assert.deepEqual(await complete("1 + point.co"), [{ label: "count", start: 11, length: 2 }]);
});

const FAULTY = `kernel void k(global float *out) {
    int i = get_global_id(0);
    if (i == 5) printf("Content-Length: 2\\r\\n\\r\\n{}");
    out[i + 1] = sqrt(i - 1.0f);
}`;

test("stops at the findings that are chosen, and keeps output out of the protocol", async (t) => {
  const [client] = await launch(t, FAULTY);
  await client.setExceptionBreakpointsRequest({ filters: ["nan"] });
  assert.equal(await client.begin(), "exception");
  assert.equal((await client.exceptionInfoRequest({ threadId: client.threadId })).body.exceptionId, "nan");
  assert.equal(await client.place(), "work-item (0,0,0) k.cl:4");
  assert.equal(await client.move("continue"), "terminated");
  const outputs = client.events<DebugProtocol.OutputEvent>("output");
  assert.equal(outputs.find(({ output }) => output.includes("out-of-bounds"))?.line, 4);
  assert.equal(client.output("stdout"), "Content-Length: 2\r\n\r\n{}");
  assert.deepEqual(client.events("exited"), [{ exitCode: 1 }]);
});

test("pauses a long loop", async (t) => {
  const [client] = await launch(t, "kernel void k(global ulong *out) {\n for (ulong n = 0; n != ~0ul; n++) out[get_global_id(0)] = n;\n}");
  await client.configurationDoneRequest();
  await assert.rejects(client.stackTraceRequest({ threadId: 1 }), /running/);
  assert.equal(await client.move("pause"), "pause");
  assert.match(await client.place(), /k.cl:2$/);
  assert.equal(await client.move("terminate"), "terminated");
});

test("answers wrong requests with errors, and goes on", async (t) => {
  const client = new Client(t);
  const cwd = folder(t, { "k.cl": KERNEL, "bad.cl": "kernel void k() { flaot x; }" });
  await assert.rejects(client.threadsRequest(), /initialize/);
  await client.initializeRequest();
  client.server.stdin.write("Content-Length: 5\r\n\r\n{oops");
  client.server.stdin.write("Content-Length: many\r\n\r\n[]");
  await assert.rejects(client.initializeRequest(), /already/);
  assert.equal(client.messages.filter((message) => message.success === false).length, 4);
  await assert.rejects(client.send("goto"), /not supported/);
  await assert.rejects(client.nextRequest({ threadId: 1 }), /not started/);
  await assert.rejects(client.send("setBreakpoints", { source: {}, breakpoints: [{ line: "two" }] }), /line/);
  await assert.rejects(client.send("launch", { cwd, args: ["k.cl", "--globl", "4"] }), /--globl/);
  await assert.rejects(client.send("launch", { cwd, args: ["bad.cl", "--global", "4"] }), /bad.cl/);
  const [early] = await client.breakAt(join(cwd, "k.cl"), { line: 13 });
  await client.configurationDoneRequest();
  assert.equal(await client.move("launch", { cwd, args: ["k.cl", "--global", "4"] }), "breakpoint");
  const { breakpoint } = client.events<DebugProtocol.BreakpointEvent>("breakpoint")[0]!;
  assert.deepEqual([early?.verified, breakpoint.verified, breakpoint.id], [false, true, early?.id]);
  assert.match(client.output("console"), /did you mean `float`/);
});

test("counts the hits of a log point, and names a faulty one in the console", async (t) => {
  const [client, file] = await launch(t);
  await client.breakAt(
    file,
    { line: 9, logMessage: "second {round}", hitCondition: "== 2" },
    { line: 3, logMessage: "even", hitCondition: "% 2" },
    { line: 13, logMessage: "{nothing}" },
  );
  assert.equal(await client.begin(), "terminated");
  assert.deepEqual(client.output("console").match(/^(second.*|even)$/gm), ["second 1", "even", "even"]);
  assert.match(client.output("console"), /error: the breakpoint at .*k.cl:13 is not set. No symbol "nothing"/);
});

test("speaks in URIs, UTF-16 columns and the client's own paths", async (t) => {
  const line = "    /* 😀 */ int a = 1; a += 2; out[0] = a;";
  const real = folder(t, { "k.cl": `kernel void k(global int *out) {\n${line}\n}` });
  const cwd = join(folder(t), "link");
  symlinkSync(real, cwd);
  const client = new Client(t);
  await client.send("initialize", { adapterID: "oclemu", pathFormat: "uri" });
  await client.send("launch", { cwd, args: ["k.cl", "--global", "1"] });
  const [uri, column] = [pathToFileURL(join(cwd, "k.cl")).href, line.indexOf("out[0]") + 1];
  const [breakpoint] = await client.breakAt(uri, { line: 2, column: column + 2 });
  await client.begin();
  const [frame] = await client.frames();
  assert.deepEqual([frame?.source?.path, frame?.column, breakpoint?.column], [uri, column, column]);
  assert.equal(await client.evaluate("a"), "3");
});

test("looks into the frame that a request names", async (t) => {
  const [client, file] = await launch(t);
  await client.breakAt(file, { line: 3 });
  await client.begin();
  const frameId = (await client.frames())[1]!.id;
  const { targets } = (await client.completionsRequest({ text: "poi", column: 4, frameId })).body;
  assert.deepEqual(targets.map(({ label }) => label), ["point"]);
  const grid = (await client.send("oclemu/grid", { expression: "i", over: "group", frameId })).body as Grid;
  assert.deepEqual([grid.function, grid.values[63]], ["k", 63]);
  const input = (await client.children(await client.scope("Buffers"))).in!;
  const range = { memoryReference: input.memoryReference, offset: -16, count: 32 };
  const memory: DebugProtocol.ReadMemoryResponse = await client.send("readMemory", range);
  assert.deepEqual([memory.body?.data, memory.body?.unreadableBytes], ["", 16]);
});

test("goes to a cell's work-item in the same iteration, and to the writer of a result", async (t) => {
  const [client, file] = await launch(t);
  await client.send("oclemu/stopAtEnd", { enabled: true });
  await client.breakAt(file, { line: 9 });
  await client.begin();
  await client.move("oclemu/choose", { item: "0x46" });
  await client.move("continue");
  assert.deepEqual([await client.evaluate("i"), await client.evaluate("round")], ["70", "1"]);
  await client.move("oclemu/choose", { item: "5", function: "k" });
  assert.deepEqual([await client.evaluate("i"), await client.evaluate("round")], ["5", "1"]);
  await client.breakAt(file);
  assert.equal(await client.move("continue"), "step");
  assert.equal(((await client.send("oclemu/grid", { expression: "out" })).body as Grid).values[4095], 8 * 4095);
  await client.move("oclemu/writer", { expression: "out", cell: 300, cells: 4096 });
  assert.equal(await client.place(), "work-item (300,0,0) k.cl:13");
  await client.move("continue");
  assert.equal(await client.move("continue"), "terminated");
});

test("ends when a restart cannot build", async (t) => {
  const [client, file] = await launch(t, KERNEL, { stopUnlessBreakpoints: true });
  await client.breakAt(join(file, "../other.cl"), { line: 3 });
  assert.equal(await client.begin(), "entry");
  writeFileSync(file, KERNEL.replace(";", ""));
  assert.equal(await client.move("restart"), "terminated");
  assert.match(client.output("important"), /cannot build/);
});

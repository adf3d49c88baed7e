// What a user does in the real editor, with the mouse and the keyboard.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { OCLEMU, ROOT } from "../paths";
import { Editor, Heat, until } from "./editor";

const FILES = {
  "frames.cl": `int inner(int value) {
    return value + 1;
}
kernel void outer(global long *out) {
    int value = get_global_id(0), table[3] = {7, 8, 9};
    long large = (1L << 60) + value;
    for (int turn = 0; turn < 4; turn++)
        out[value] = large + inner(100 + value) + table[turn % 3];
}
`,
  "race.cl": `kernel void race(global int *out, local int *tile) {
    int id = get_local_id(0);
    tile[id] = id;
    out[id] = tile[7 - id];
}
`,
  "typed.cl": "kernel void typed(global int *out) {\n    out[0] = 1;\n}\n",
  "host.py": `import numpy as np
import pyopencl as cl

SOURCE = """
kernel void twice(global int *data) {
    int i = get_global_id(0);
    data[i] *= 2;
}
"""
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
twice = cl.Program(context, SOURCE).build().twice
numbers = np.arange(4, dtype=np.int32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
twice(queue, (4,), None, buffer)
twice(queue, (4,), None, buffer)
cl.enqueue_copy(queue, numbers, buffer)
print("result", numbers)
`,
};

const words = (text: string) => text.split(" ");
const CONFIGURATIONS = {
  reduce: { args: words("reduce.cl --global 256 --local 64 --arg in=range:256") },
  matmul: { args: words("matmul.cl --global 16,16 --arg a=range:256") },
  transpose: { args: words("transpose.cl --global 64,32 --arg in=range:2048") },
  frames: { args: words("frames.cl --global 16 --local 4") },
  race: { args: words("race.cl --global 8") },
  preamble: { args: ["--", "../built/preamble"], cwd: "scenarios/preamble", stopOnEntry: true },
  cpp: { args: ["--host", "--", "../built/cpp_host"], cwd: "scenarios/cpp_host" },
  python: { args: ["--host", "--", "/usr/bin/python3", "host.py"] },
};

let editor: Editor;
let heat: Heat;

function configure(workspace: string): void {
  const configurations = Object.entries(CONFIGURATIONS).map(([name, rest]) => ({ type: "oclemu", request: "launch", name, ...rest }));
  writeFileSync(join(workspace, ".vscode/launch.json"), JSON.stringify({ version: "0.2.0", configurations }, null, 2));
}

before(async () => {
  editor = await Editor.start((workspace) => {
    cpSync(join(ROOT, "kernels"), workspace, { recursive: true });
    cpSync(join(ROOT, "conformance/scenarios"), join(workspace, "scenarios"), { recursive: true });
    // gdb finds a breakpoint's file by the path that the program was built from.
    execFileSync("make", words("OUT=built built/preamble built/cpp_host"), { cwd: join(workspace, "scenarios") });
    configure(workspace);
    Object.entries(FILES).forEach(([name, text]) => writeFileSync(join(workspace, name), text));
  });
  heat = new Heat(editor);
});
after(() => editor.close());

function story(name: string, steps: () => Promise<void>): void {
  test(name, async () => {
    await editor.reset();
    await steps().finally(() => editor.screenshot(name));
  });
}

async function start(configuration: keyof typeof CONFIGURATIONS, file?: string, line = 1): Promise<void> {
  if (file) {
    await editor.breakAt(file, line);
  }
  await editor.debug(configuration);
}

story("errors are underlined as they are typed, and a run's findings are problems", async () => {
  const file = () => readFileSync(join(editor.workspace, "typed.cl"), "utf8");
  await editor.open("typed.cl", 2);
  await editor.press("Control+Slash");
  await editor.press("End");
  await editor.page.keyboard.type("\nif (missing) ");
  await editor.page.waitForSelector(".squiggly-error");
  await editor.page.keyboard.type("{");
  await editor.press("Control+KeyS");
  await until(() => Promise.resolve(file()), /\/\/ out\[0\] = 1;\n +if \(missing\) \{\}/);
  await editor.command("View: Focus Problems");
  await editor.shows(".markers-panel .monaco-list-row", /undeclared identifier `missing`/);
  spawnSync(OCLEMU, words("run race.cl --global 8"), { cwd: editor.workspace, env: editor.env });
  await editor.shows(".markers-panel .monaco-list-row", /data-race.*Ln 4.*\nrace.cl\[Ln 3/);
});

story("a restart that cannot build ends, and the next one works", async () => {
  const path = join(editor.workspace, "reduce.cl");
  const text = readFileSync(path, "utf8");
  await start("reduce", "reduce.cl", 8);
  await editor.stopsAt(/reduce.cl 8/);
  writeFileSync(path, text.replace(";", ""));
  await editor.press("Control+Shift+F5");
  await editor.prints(/cannot build/);
  writeFileSync(path, text);
  await editor.ends();
  await editor.press("Escape");
  await editor.debug("reduce");
  await editor.stopsAt(/reduce.cl 8/);
  await editor.press("F10");
  await editor.stopsAt(/reduce.cl 9/);
});

story("a chosen work-item is selected, and moves on", async () => {
  await start("reduce", "reduce.cl", 8);
  await editor.stopsAt(/reduce.cl 8/);
  for (const [typed, item] of [["130", 130], ["190", 190], ["130", 130], ["0x10", 16]] as const) {
    await editor.choose(typed);
    await editor.chose(`${item},0,0`);
    await editor.highlights(new RegExp(`work-item \\(${item},`));
    await editor.variable(new RegExp(`^lid = ?${item % 64}$`, "m"));
  }
  await editor.choose("193");
  await editor.chose("193,0,0");
  await editor.variable(/^stride = ?32$/m);
  await editor.press("F5");
  await editor.variable(/^stride = ?16$/m);
});

story("memory is drawn and watched by its name", async () => {
  await start("reduce", "reduce.cl", 8);
  await editor.stopsAt(/reduce.cl 8/);
  await editor.fold(/^Locals/m);
  await editor.unfold(/^Buffers/m);
  await editor.menu(/^in =/m, "Show Heat Map");
  await heat.draws("in[0]@256", /^0 to 255$/);
  await editor.unfold(/^Local memory/m);
  await editor.menu(/^scratch =/m, "Show Heat Map");
  await heat.draws("scratch[0]@64", /^0 to 63$/);
  await editor.unfold(/^scratch =/m);
  await editor.menu(/^\[5\] =/m, "Break on Value Change");
  await editor.enter("info breakpoints");
  await editor.prints(/watchpoint keep y scratch\[5\]/);
  await editor.fold(/^Local memory/m);
  await editor.fold(/^Buffers/m);
  await editor.unfold(/^Locals/m);
});

story("a cell of a tile leads to its writer", async () => {
  await start("matmul", "matmul.cl", 15);
  await editor.stopsAt(/matmul.cl 15/);
  await editor.menu(/^a_tile =/m, "Show Heat Map");
  await heat.draws("a_tile", /^0 to 119$/);
  await heat.click(0, 3);
  await editor.chose("3,0,0");
  await editor.stopsAt(/matmul.cl 12/);
});

story("the finished output is drawn, and leads to its writers", async () => {
  await start("transpose", "transpose.cl", 4);
  await editor.stopsAt(/transpose.cl 4/);
  await editor.fold(/^Locals/m);
  await editor.unfold(/^Buffers/m);
  await editor.menu(/^out =/m, "Show Heat Map");
  await heat.draws("out[0]@2048", /^0 to 0$/);
  await editor.fold(/^Buffers/m);
  await editor.unfold(/^Locals/m);
  await editor.leaveWebview();
  await editor.press("F5");
  await heat.draws("out[0]@2048", /^0 to 2047$/);
  await editor.screenshot("finished");
  await heat.click(0, 33);
  await editor.chose("1,1,0");
});

story("the selected frame is drawn, exactly and in its iteration", async () => {
  await start("frames", "frames.cl", 2);
  await editor.stopsAt(/frames.cl 2/);
  await editor.selectFrame(/^outer/);
  await editor.menu(/^table =/m, "Show Heat Map");
  await heat.draws("table", /^7 to 9$/);
  await editor.menu(/^large =/m, "Show Heat Map");
  await heat.draws("large", /^1152921504606846976 to 1152921504606846991$/);
  await editor.menu(/^value =/m, "Show Heat Map");
  await heat.draws("value", /^0 to 15$/);
  await heat.click(0, 9);
  await editor.chose("9,0,0");
  await editor.command("Remove All Breakpoints");
  await editor.enter("next 2");
  await editor.variable(/^turn = ?1$/m);
  await heat.click(0, 1);
  await editor.chose("1,0,0");
  await editor.variable(/^value = ?1$/m);
  await editor.variable(/^turn = ?1$/m);
});

story("a race links to both of its lines", async () => {
  await start("race");
  await editor.stopsAt(/race.cl 4/);
  await editor.shows(".repl .source", /race.cl:3[^]*race.cl:4/);
});

story("a faulty condition or log point is an error in the console", async () => {
  const faults = [[8, "Add Conditional Breakpoint", "strde == 8"], [3, "Add Logpoint", "at {lidd}"]] as const;
  for (const [line, command, text] of faults) {
    await editor.open("reduce.cl", line);
    await editor.command(`Debug: ${command}`);
    await editor.page.waitForFunction(() => document.activeElement?.closest(".breakpoint-widget"));
    await editor.page.keyboard.sendCharacter(text);
    await editor.press("Enter");
  }
  await start("reduce");
  await editor.prints(/is not set. No symbol "strde"/);
  await editor.prints(/is not set. No symbol "lidd"/);
});

story("the profile page fits 400 pixels", async () => {
  execFileSync(OCLEMU, words("profile reduce.cl --global 64 --html profile.html"), { cwd: editor.workspace, stdio: "ignore" });
  const page = await editor.page.browser().newPage();
  await page.setViewport({ width: 400, height: 800 });
  await page.setContent(readFileSync(join(editor.workspace, "profile.html"), "utf8"));
  const { overflow, text } = await page.evaluate(() => ({
    overflow: Math.max(...[...document.querySelectorAll("html, .scroll:has(.source)")].map((it) => it.scrollWidth - it.clientWidth)),
    text: document.body.innerText,
  }));
  await page.close();
  await editor.page.bringToFront();
  assert.equal(overflow, 0);
  assert.match(text, /Operations on a line: few/);
  assert.doesNotMatch(text, /\b1 passes/);
});

story("a relative folder starts at the workspace", async () => {
  await start("preamble");
  await editor.stopsAt(/filter.cl/);
});

story("a C++ host is stepped into its kernel and back", async () => {
  await start("cpp", "main.cpp", 37);
  await editor.stopsAt(/main.cpp 37/);
  await editor.press("F11");
  await editor.stopsAt(/stages.cl 5/);
  await editor.selectFrame(/^run_stages/);
  await editor.variable(/^buffer = ?\{1, 2, 3,/m);
  await editor.press("Shift+F11");
  await editor.stopsAt(/main.cpp 3[79]/);
  await editor.variable(/^buffer = ?\{1, 4, 9,/m);
});

story("a Python host is stepped into its kernel and back", async () => {
  await start("python", "host.py", 15);
  await editor.stopsAt(/host.py 15/);
  await editor.press("F11");
  await editor.stopsAt(/host.py 6/);
  await editor.selectFrame(/^<module>host.py/);
  await editor.variable(/^buffer = ?\{0, 1, 2, 3\}/m);
  await editor.screenshot("python in kernel");
  await editor.press("Shift+F11");
  await editor.stopsAt(/host.py 16/);
  await editor.breakAt("host.py", 7);
  await editor.press("F5");
  await editor.stopsAt(/host.py 7/);
  await editor.press("Shift+F11");
  await editor.stopsAt(/host.py 17/);
  await editor.press("F5");
  await editor.prints(/result \[ 0 4 8 12\]/);
  await editor.ends();
});

story("the snippet for a kernel has a local size", async () => {
  await editor.open("launch.json");
  await editor.command("Debug: Add Configuration");
  await editor.shows(".suggest-widget .monaco-list-row", /./);
  await editor.page.keyboard.type("oclemu");
  await (await editor.find(".suggest-widget .monaco-list-row", /^oclemu: a kernel file/)).click();
  await editor.shows(".editor-group-container.active .view-line", /"Debug kernel.cl"[^]*"--local"/);
});

story("F5 needs no configuration", async () => {
  rmSync(join(editor.workspace, ".vscode/launch.json"));
  await editor.breakAt("saxpy.cl", 4);
  await editor.open("matmul.cl");
  await editor.press("F5");
  await editor.stopsAt(/matmul.cl 7/);
  await editor.reset();
  await editor.open("scan.sim");
  await editor.press("F5");
  await editor.stopsAt(/scan.cl/);
});

story("F5 in a Python host needs no configuration", async () => {
  rmSync(join(editor.workspace, ".vscode/launch.json"), { force: true });
  await editor.breakAt("host.py", 7);
  await editor.press("F5");
  await editor.stopsAt(/host.py 7/);
  await editor.press("Shift+F11");
  await editor.stopsAt(/host.py 16/);
});

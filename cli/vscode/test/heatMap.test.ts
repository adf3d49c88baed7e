// The heat map in headless Chromium, drawing what a real session gives it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";
import type { FromView, Grid, Launch, Query, ToView } from "../src/messages";
import { page as html } from "../src/page";
import { Client, folder } from "./client";

const KERNEL = `kernel void k(global float *out, global int *table) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x == 7 && y == 3) return;
    float height = x + y == 1 ? NAN : x + 8 * y;
    out[x + 8 * y] = height;
}`;

test("draws values, names them, and sends clicks", async (t) => {
  const cwd = folder(t, { "k.cl": KERNEL });
  const args = ["k.cl", "--global", "8,4", "--local", "4,2", "--item", "2,1", "--arg", "table=range:40"];
  const client = await Client.launched(t, cwd, args);
  await client.breakAt(join(cwd, "k.cl"), { line: 5 });
  await client.begin();

  const address = (path: string) => pathToFileURL(join(__dirname, path)).href;
  writeFileSync(join(cwd, "page.html"), html(address("../../view"), address("../view"), "file:"));
  const flags = ["--no-sandbox", "--allow-file-access-from-files"];
  const browser = await puppeteer.launch({ executablePath: "/usr/bin/chromium", args: flags, pipe: true });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.evaluateOnNewDocument("sent = []; acquireVsCodeApi = () => ({ postMessage: (it) => sent.push(it) })");
  await page.goto(pathToFileURL(join(cwd, "page.html")).href);

  const lastSent = async () => (await page.evaluate("sent.at(-1)")) as FromView;
  const post = (data: ToView) => page.evaluate((data) => window.dispatchEvent(new MessageEvent("message", { data })), data);
  const show = async (query: Query) => {
    const grid = (await client.send("oclemu/grid", query)).body as Grid;
    await post({ kind: "grid", query, grid, chosen: ((await client.send("oclemu/launch")).body as Launch).chosen });
  };
  const text = (id: string) => page.$eval(`#${id}`, (element) => element.textContent);
  const pixel = (x: number, y: number) =>
    page.$eval("canvas", (canvas, x, y) => [...canvas.getContext("2d")!.getImageData(x, y, 1, 1).data], x, y);
  const centre = async (id: string) => {
    const box = (await (await page.$(`#${id}`))!.boundingBox())!;
    return [box.x + box.width / 2, box.y + box.height / 2, box.width] as const;
  };

  assert.deepEqual(await lastSent(), { kind: "ready" });
  await page.type("#expression", "height\n");
  assert.deepEqual(await lastSent(), { kind: "query", query: { expression: "height", over: "launch" } });
  await show({ expression: "height", over: "launch" });
  assert.deepEqual([await text("low"), await text("high"), await text("legend")], ["0", "30", "nan: 2not reached: 1"]);
  const [lowest, highest, nan] = [await pixel(0, 0), await pixel(6, 3), await pixel(1, 0)];
  assert.ok(highest[1]! > lowest[1]! + 150 && nan[0]! > 4 * nan[1]!);

  const [x, y, cell] = await centre("chosen");
  await page.mouse.move(x, y);
  assert.equal(await text("pointed"), "work-item (2,1,0): 10");
  await page.mouse.click(x + 3 * cell, y + cell);
  assert.deepEqual(await lastSent(), { kind: "item", item: [5, 2, 0] });
  await client.move("oclemu/choose", { item: "5,2,0" });
  assert.equal(await client.evaluate("height"), "21");

  await show({ expression: "(int2)(x, y)", over: "group" });
  await page.select("#component", ".s1");
  assert.deepEqual([await text("low"), await text("high")], ["2", "3"]);

  await show({ expression: "table", over: "buffer" });
  await page.click("canvas", { offset: { x: 2.5 * cell, y: 1.5 * cell } });
  assert.deepEqual(await lastSent(), { kind: "element", cell: 18, cells: 40 });

  await post({ kind: "notice", query: { expression: "<b>", over: "group" }, text: "<img src=x>" });
  assert.deepEqual([await text("notice"), await page.$("img")], ["<img src=x>", null]);
});

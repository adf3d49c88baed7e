// Draws the grids that the extension sends, and tells it of queries and clicks.

import type { FromView, Query, ToView } from "../src/messages.js";
import { colourOf, ramp, type Colour } from "./colours.js";
import { Layout } from "./layout.js";
import { measures, written } from "./values.js";

declare function acquireVsCodeApi(): { postMessage(message: FromView): void };

type Shown = Extract<ToView, { kind: "grid" }> & { layout: Layout };

const extension = acquireVsCodeApi();
const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;
const expression = element<HTMLInputElement>("expression");
const over = element<HTMLSelectElement>("over");
const component = element<HTMLSelectElement>("component");
const canvas = element<HTMLCanvasElement>("cells");
let shown: Shown | undefined;

function paint(target: HTMLCanvasElement, columns: number, count: number, colour: (index: number) => Colour): void {
  const image = new ImageData(columns, Math.ceil(count / columns));
  for (let index = 0; index < count; index++) {
    image.data.set([...colour(index), 255], 4 * index);
  }
  [target.width, target.height] = [image.width, image.height];
  target.getContext("2d")?.putImageData(image, 0, 0);
}

function draw({ grid, chosen, layout }: Shown): void {
  const first = Math.max(component.selectedIndex, 0);
  const indices = Array.from({ length: layout.cells }, (_, cell) => cell * grid.components + first);
  const values = measures(grid, indices);
  let [low, high] = [Infinity, -Infinity];
  const words = new Map<string, number>();
  for (const value of values) {
    if (typeof value === "number") {
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    } else {
      words.set(value, (words.get(value) ?? 0) + 1);
    }
  }
  paint(canvas, layout.columns, layout.cells, (cell) => colourOf(values[cell]!, low, high));
  element("scale").hidden = low > high;
  element("low").textContent = written(grid, indices[values.indexOf(low)]!);
  element("high").textContent = written(grid, indices[values.indexOf(high)]!);
  element("legend").replaceChildren(...[...words].map(([word, count]) => legendEntry(word, count)));
  markChosen(layout, chosen && layout.cell(chosen));
}

function legendEntry(word: string, count: number): HTMLElement {
  const entry = document.createElement("span");
  entry.textContent = `${word}: ${count}`;
  entry.style.borderColor = `rgb(${colourOf(word, 0, 0).join(",")})`;
  return entry;
}

function markChosen({ columns, rows }: Layout, cell: number | undefined): void {
  const map = element("map").style;
  map.setProperty("--columns", String(columns));
  map.setProperty("--rows", String(rows));
  map.setProperty("--column", String((cell ?? 0) % columns));
  map.setProperty("--row", String(Math.floor((cell ?? 0) / columns)));
  element("chosen").hidden = cell === undefined;
}

function cellUnder(event: MouseEvent, { columns, rows, cells }: Layout): number | undefined {
  const box = canvas.getBoundingClientRect();
  const index = (fraction: number, count: number) => Math.min(Math.max(Math.floor(fraction * count), 0), count - 1);
  const column = index((event.clientX - box.left) / box.width, columns);
  const cell = column + columns * index((event.clientY - box.top) / box.height, rows);
  return cell < cells ? cell : undefined;
}

function describe({ query, grid, layout }: Shown, cell: number): string {
  const values = Array.from({ length: grid.components }, (_, index) => written(grid, cell * grid.components + index));
  const place = query.over === "buffer" ? `element ${cell}` : `work-item (${String(layout.item(cell))})`;
  return `${place}: ${values.join(", ")}`;
}

function receive(message: ToView): void {
  if (message.kind === "ended") {
    element("notice").textContent = "The debugging session has ended." + (shown ? " This was its last picture." : "");
    return;
  }
  if (document.activeElement !== expression || !expression.value) {
    expression.value = message.query.expression;
    over.value = message.query.over;
  }
  const hasCells = message.kind === "grid" && message.grid.values.length > 0;
  shown = hasCells ? { ...message, layout: new Layout(message.grid) } : undefined;
  element("notice").textContent = message.kind === "notice" ? message.text : hasCells ? "" : "It has no elements.";
  element("figure").hidden = !shown;
  element("frame").textContent = shown?.grid.function ? `In ${shown.grid.function}` : "";
  const goal = message.query.over === "buffer" ? "back to its last write" : "to its work-item";
  element("pointed").textContent = `Point at a cell for its value. Click to go ${goal}.`;
  const components = shown?.grid.components ?? 1;
  component.hidden = components === 1;
  if (component.length !== components) {
    component.replaceChildren(...Array.from({ length: components }, (_, index) => new Option(`.s${index.toString(16)}`)));
  }
  if (shown) {
    draw(shown);
  }
}

function ask(event: Event): void {
  event.preventDefault();
  extension.postMessage({ kind: "query", query: { expression: expression.value, over: over.value as Query["over"] } });
}

element("query").addEventListener("submit", ask);
over.addEventListener("change", ask);
component.addEventListener("change", () => shown && draw(shown));
canvas.addEventListener("mousemove", (event) => {
  const cell = shown && cellUnder(event, shown.layout);
  element("pointed").textContent = shown && cell !== undefined ? describe(shown, cell) : "";
});
canvas.addEventListener("click", (event) => {
  const cell = shown && cellUnder(event, shown.layout);
  if (shown && cell !== undefined) {
    const item = shown.layout.item(cell);
    extension.postMessage(item ? { kind: "item", item } : { kind: "element", cell, cells: shown.layout.cells });
  }
});
window.addEventListener("message", (event: MessageEvent<ToView>) => receive(event.data));
paint(element("ramp"), 64, 64, (index) => ramp(index / 63));
extension.postMessage({ kind: "ready" });

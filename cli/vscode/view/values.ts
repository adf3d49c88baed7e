// The values of a grid: as text, and as numbers to colour by.

import type { Grid } from "../src/messages.js";

/** A float is shown with no more digits than tell it apart, and a long with all of its own. */
export function written(grid: Grid, index: number): string {
  const value = grid.values[index];
  if (typeof value !== "number") {
    return String(value);
  }
  for (let digits = 1; grid.scalar === "float" && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === Math.fround(value)) {
      return String(short);
    }
  }
  return grid.digits?.[index] ?? String(value);
}

/** Longs that a double would round are measured from the first, so that close ones still differ. */
export function measures({ values, digits }: Grid, indices: number[]): (number | string)[] {
  const first = digits && BigInt(digits[indices.find((index) => typeof values[index] === "number") ?? 0]!);
  const measure = (index: number) =>
    first !== undefined && typeof values[index] === "number" ? Number(BigInt(digits![index]!) - first) : values[index]!;
  return indices.map(measure);
}

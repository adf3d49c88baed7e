// Where each cell of a grid is drawn, and what it stands for.

import type { Grid, Triple } from "../src/messages.js";

export class Layout {
  readonly cells: number;
  readonly columns: number;
  readonly rows: number;

  constructor(private readonly grid: Grid) {
    const [width, height, depth] = grid.size;
    this.cells = width * height * depth;
    // Planes of z lie below each other, and a single row is folded into a block.
    const folded = 2 ** Math.ceil(Math.log2(Math.max(this.cells, 1)) / 2);
    this.columns = width < this.cells ? width : Math.min(this.cells, Math.max(folded, 16));
    this.rows = Math.ceil(this.cells / this.columns);
  }

  /** Nothing for an element of a buffer, which any work-item may have written. */
  item(cell: number): Triple | undefined {
    const [[x, y, z], [width, height]] = [this.grid.origin, this.grid.size];
    const item: Triple = [x + (cell % width), y + (Math.floor(cell / width) % height), z + Math.floor(cell / (width * height))];
    return this.grid.over === "buffer" ? undefined : item;
  }

  cell(item: Triple): number | undefined {
    const { origin, size } = this.grid;
    const cell = item[0] - origin[0] + size[0] * (item[1] - origin[1] + size[1] * (item[2] - origin[2]));
    return cell >= 0 && cell < this.cells && String(this.item(cell)) === String(item) ? cell : undefined;
  }
}

// Where each cell of a grid is drawn, and what it stands for.

import type { Grid, Launch, Query, Triple } from "../src/messages.js";

const product = (size: Triple) => size[0] * size[1] * size[2];

export class Layout {
  readonly cells: number;
  readonly columns: number;
  readonly rows: number;
  /** The box of work-items that the cells stand for, unless they are only elements of a buffer. */
  private readonly items?: { origin: Triple; size: Triple };

  constructor(query: Query, grid: Grid, launch: Launch) {
    this.cells = product(grid.size);
    if (query.over !== "buffer") {
      this.items = grid;
    } else if (this.cells === product(launch.global)) {
      this.items = { origin: launch.offset, size: launch.global };
    }
    // Planes of z lie below each other, and a single row is folded into a block.
    const width = (this.items ?? grid).size[0];
    const folded = 2 ** Math.ceil(Math.log2(Math.max(this.cells, 1)) / 2);
    this.columns = width < this.cells ? width : Math.min(this.cells, Math.max(folded, 16));
    this.rows = Math.ceil(this.cells / this.columns);
  }

  item(cell: number): Triple | undefined {
    if (!this.items) {
      return undefined;
    }
    const [[x, y, z], [width, height]] = [this.items.origin, this.items.size];
    return [x + (cell % width), y + (Math.floor(cell / width) % height), z + Math.floor(cell / (width * height))];
  }

  cell(item: Triple): number | undefined {
    if (!this.items) {
      return undefined;
    }
    const { origin, size } = this.items;
    const cell = item[0] - origin[0] + size[0] * (item[1] - origin[1] + size[1] * (item[2] - origin[2]));
    return cell >= 0 && cell < this.cells && String(this.item(cell)) === String(item) ? cell : undefined;
  }
}

// What the adapter's own requests return, and what the extension and the heat map say to each other.

export type Triple = [number, number, number];

/** The body of `oclemu/launch`. */
export interface Launch {
  kernel: string;
  global: Triple;
  local: Triple;
  offset: Triple;
  chosen?: Triple;
  buffers: string[];
}

/** The arguments of `oclemu/grid`. */
export interface Query {
  expression: string;
  over: "launch" | "group" | "buffer";
}

/** The body of `oclemu/grid`. Cells run along x first. A value is a number, or a word such as "nan". */
export interface Grid {
  origin: Triple;
  size: Triple;
  scalar: string;
  components: number;
  values: (number | string)[];
}

export type ToView =
  | { kind: "grid"; query: Query; grid: Grid; launch: Launch }
  | { kind: "notice"; query: Query; text: string };

export type FromView =
  | { kind: "ready" }
  | { kind: "query"; query: Query }
  | { kind: "item"; item: Triple }
  | { kind: "element"; index: number };

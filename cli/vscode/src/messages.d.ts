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

export interface Query {
  expression: string;
  over: "launch" | "group" | "buffer";
}

/** The arguments of `oclemu/grid`. The first of the last three that is given chooses the frame. */
export interface GridRequest {
  expression: string;
  over?: Query["over"];
  function?: string;
  variablesReference?: number;
  frameId?: number;
}

/** The body of `oclemu/grid`. Cells run along x first. A value is a number, or a word such as "nan". */
export interface Grid {
  over: Query["over"];
  function?: string;
  origin: Triple;
  size: Triple;
  scalar: string;
  components: number;
  values: (number | string)[];
  /** The values again, if any is an integer that a double would round. */
  digits?: string[];
}

export interface Requests {
  launch: { args: object; body: Launch };
  grid: { args: GridRequest; body: Grid };
  choose: { args: { item: string; function?: string }; body: unknown };
  writer: { args: { expression: string; function?: string; cell: number; cells: number }; body: unknown };
  stopAtEnd: { args: { enabled: boolean }; body: unknown };
}

export type ToView =
  | { kind: "grid"; query: Query; grid: Grid; chosen?: Triple }
  | { kind: "notice"; query: Query; text: string }
  | { kind: "ended" };

export type FromView =
  | { kind: "ready" }
  | { kind: "query"; query: Query }
  | { kind: "item"; item: Triple }
  | { kind: "element"; cell: number; cells: number };

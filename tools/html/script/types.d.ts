// What the reader writes into the page (summary.c, detail.c, pieces.c), and what the script makes
// of it. Sizes are in bytes, times in seconds from a process's first use of CUDA, and what is not
// known is null. Members named stack, frame, owner, account and space are indices; -1 is none.

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "deflate");
}

interface Ledger {
  inUse: number;
  cached: number;
  overhead: number | null;
  others: number | null;
  reserved: number | null;
  unexplained: number | null;
  free: number | null;
}

interface Device {
  ordinal: number;
  name: string;
  uuid: string;
  total: number | null;
  peak: number;
  ledger: Ledger;
  neighbours: { pid: number; name: string | null; bytes: number | null }[];
  neighbourCount: number;
}

interface Process {
  name: string;
  rank: number | null;
  pid: number;
  host: string;
  command: string;
  state: string;
  fallout: boolean;
  takenUnixMs: number;
  device: number;
  devices: Device[];
  owners: { label: string; bytes: number; count: number }[];
  outliers: { label: string; bytes: number; median: number }[];
  strays: { ordinal: number; bytes: number }[];
  notes: string[];
}

interface Job {
  /** The process to show first. */
  focus: number;
  processes: Process[];
  notes: string[];
}

interface Frame {
  name: string;
  /** Its file and line if `source`, else its module or nothing. */
  place: string;
  source: boolean;
  python: boolean;
  user: boolean;
  noise: boolean;
  /** It names the autograd node that was running. */
  autograd: boolean;
}

interface Owner {
  space: number;
  /** Only to compare with a pin's. */
  site: number;
  label: string;
  library: string;
  stack: number;
  bytes: number;
  count: number;
  /** Live bytes at the end of each interval; only the larger owners have it. */
  history: number[] | null;
  /** "212 MiB an hour", if it leaks. */
  growth: string | null;
}

interface Pin {
  site: number;
  label: string;
  stack: number;
  bytes: number;
  count: number;
  held: number;
  regions: number;
  age: number;
}

interface Region {
  pieces: number;
  stack: number;
  small: boolean;
  /** Else it is idle, but no hole. */
  mapped: boolean;
  pinned: boolean;
}

/** One GPU's memory, or all pinned or all managed memory. */
interface Space {
  name: string;
  device: number;
  bytes: number;
  /** Its pieces are those of its regions, in order, and then the blocks that stand alone. */
  pieceCount: number;
  regions: Region[];
  pins: Pin[];
  /** Idle in pools and graphs, whose layout is not known. */
  reserve: number | null;
  partial: boolean;
  inUse: number[];
  peak: number[] | null;
  held: number[] | null;
}

interface Failure {
  api: string;
  code: number;
  error: string;
  space: number;
  stack: number;
  time: number;
  recovered: boolean;
  tensor: boolean;
  request: number | null;
  driverRequest: number | null;
  /** The largest hole in the request's size class. */
  classHole: number | null;
  later: boolean;
}

interface Launch {
  kernel: string;
  label: string;
  stack: number;
  time: number;
}

interface InvalidFree {
  what: string;
  label: string;
  api: string;
  address: string;
  count: number;
  stack: number;
  allocationStack: number;
  earlierFreeStack: number;
}

interface Detail {
  time: number;
  interval: number;
  frames: Frame[];
  /** A tree in which a caller comes before its callees. Stack 0 is empty. */
  stacks: { caller: number[]; frame: number[] };
  accounts: { owner: number[]; stack: number[]; bytes: number[]; count: number[] };
  owners: Owner[];
  spaces: Space[];
  failure: Failure | null;
  launches: Launch[];
  invalidFrees: InvalidFree[];
}

/** A space's blocks and holes, laid end to end. */
interface Pieces {
  count: number;
  /** Has one more entry than the others: where the last piece ends. */
  start: Float64Array;
  /** -1 for a hole. */
  account: Int32Array;
  /** -1 for a block that is a region of its own. */
  region: Int32Array;
  bornMs: Float64Array;
  addressHigh: Uint32Array;
  addressLow: Uint32Array;
  /** 1 for a block that pins its region. */
  pin: Uint8Array;
  /** The first piece of each region, and then the first that is in none. */
  regionFirst: Int32Array;
  largestHole: number;
  blockCount: number;
  holeCount: number;
  idle: number;
}

interface Model extends Detail {
  pieces: Pieces[];
  /** For each owner, its place in the palette. */
  colours: Uint8Array;
  /** For each frame, the first frame that reads the same. */
  places: Int32Array;
}

interface Choice {
  kind: string;
  title: string;
  facts: [string, string][];
  stacks: { title: string; stack: number }[];
  /** 1 for each account to highlight; null highlights nothing. */
  accounts: Uint8Array | null;
  /** By default, those of the accounts. */
  owners?: number[];
  piece?: number;
  frame?: number;
  /** The row or flame node that was chosen. */
  source?: object;
}

interface Column<Row> {
  title: string;
  value(row: Row): number | string;
  show?(row: Row): Node | string;
  /** Classes for its cells. */
  style?: string;
}

interface FlameNode {
  frame: number;
  parent: FlameNode | null;
  children: Map<number, FlameNode>;
  accounts: number[];
  bytes: number;
  count: number;
  /** The colour that all of its bytes share, or MIXED. */
  colour: number;
  stack: number;
}

/** The part of a map that is on screen: `span` bytes from `from`, wrapped into rows. */
interface Viewport {
  from: number;
  span: number;
  width: number;
  rows: number;
}

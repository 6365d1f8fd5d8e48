// The shapes that the scripts share among themselves. Times are nanoseconds.

/** New values for some names of the address. */
type AddressChange = Record<string, string | number | undefined>;
/** What the timeline is to find. Null asks for calls that lack the thing. */
type Criteria = Record<string, string | number | null | undefined>;

/** What the sections show: the whole run, or a range. */
interface Figures {
  range?: number[];
  profiles: Profiles;
  matrices: HeatMap[] | undefined;
  waiting?: Waiting;
  longest: Wait[];
}

/** Some consecutive calls of a row, with all else that the row has until the next piece. */
interface Piece {
  row: number;
  block: number;
  /** Its earliest time, the start of its first call, and its latest time. */
  since: number;
  start: number;
  end: number;
  counts: Record<"calls" | "arrows" | "waits" | "segments", number>;
  /** The lowest and the highest row that its messages come from. */
  senders: number[];
  contents: LoadedPiece["contents"] | undefined;
}

interface LoadedPiece extends Piece {
  contents: { calls: Calls; arrows: Arrows; waits: Waits; segments: Record<"starts" | "ends", Float64Array> };
}

interface Calls extends Record<"starts" | "ends", Float64Array> {
  forms: Form[];
  folds: Map<number, { calls: number; time: number }>;
}

type Arrows = Record<"from" | "sent" | "received" | "bytes" | "tags", Float64Array>;

/** The ranks of `partners` and `causes` are counted from the waiting one. */
type Waits = Record<"starts" | "ends" | "times" | "pattern" | "kind" | "code", Float64Array> &
  Record<
    "partners" | "partner_thread" | "partner_kind" | "causes" | "causeStarts" | "causeEnds",
    Float64Array
  >;

/** What calls that look alike have in common. A size is the least of its class. */
interface Form {
  kind: number;
  size: number | null;
  /** The destination, source, root and tag. */
  partners: (number | null)[];
  isNested: boolean;
  isFold: boolean;
  isFinished: boolean;
  flows: Flow[];
}

interface Flow {
  kind: number;
  traffic: TrafficKind | "file";
  isIncoming: boolean;
  size: number | null;
  peers: number | null;
  messages: number;
  bytes: number;
}

interface FormSums {
  row: number;
  form: Form;
  calls: number;
  time: number;
}

interface Call extends Stretch, FormSums {
  piece: LoadedPiece;
  index: number;
}

/** A message between two rows. */
type Arrow = Record<"from" | "to" | "sent" | "received" | "bytes" | "tag", number>;

/** A scale, unpacked. `critical` has a row plus one for each bin, and the others are by row, then bin. */
type Sums = Scale & Record<"functions" | "mpi" | "waiting" | "critical", Float64Array>;

interface Frame {
  from: number;
  to: number;
  rows: number[];
}

interface Details {
  title: string;
  facts: [string, string | false | null | undefined][];
}

/** How the address names something in the timeline. */
type SelectionKey = [kind: string, ...numbers: number[]];

/** A way from what is selected to something else. */
interface Lead {
  label: string;
  key: SelectionKey;
  shortcut?: string;
}

interface Selected extends Details {
  key: SelectionKey;
  /** What is outlined. */
  stretch?: Stretch;
  band?: number[];
  related?: [label: string, stretch: Stretch][];
  arrow?: Omit<Arrow, "bytes" | "tag">;
  /** What is brought into sight, if that is more than the stretch. */
  frame?: Frame;
  place?: Place & CallPath;
  leads?: Lead[];
  call?: Call;
  wait?: Wait;
}

interface FunctionTimes {
  name: string;
  inclusive_ns: number;
  exclusive_ns: number;
  callers: Map<string, number>;
  callees: Map<string, number>;
}

interface Column<R> {
  title: string;
  /** What it sorts by. */
  value: (row: R) => string | number;
  format?: (value: number) => string;
  /** What stands in for the text of the value, if anything does. */
  show?: (row: R, text: string) => Node | string | undefined;
}

interface Plot {
  x: number[];
  xLabel: string;
  xText?: (x: number) => string;
  xTick?: (x: number) => string;
  yLabel: string;
  format: (y: number) => string;
  bars?: boolean;
  series: { label: string; colour: string; values: number[]; dash?: number[] }[];
  choose?: (index: number) => void;
  zoom?: (from: number, to: number) => void;
}

type CurvePoint = Record<"ranks" | "value" | "low" | "high", number>;

interface Curves extends Record<"measured" | "predicted" | "fitted", CurvePoint[]> {
  title: string;
  format: (value: number) => string;
  logarithmic: boolean;
  ideal: (ranks: number) => number;
}

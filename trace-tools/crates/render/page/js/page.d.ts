// The data that trace-tools/crates/render/src/page/ writes into the page, and the shapes that the scripts share.
// Times are nanoseconds.

interface Page {
  about: About;
  advice: Advice | null;
  verdict: string;
  hangs: boolean;
  findings: Finding[];
  timeline: Timeline | null;
  waiting: Waiting | null;
  patterns: Record<string, string>;
  traffic: { matrices: HeatMap[]; sizes: SizeRow[] };
  profiles: Profiles;
  memory: MemoryOverTime;
  iterations: Steps | null;
}

interface About {
  program: string;
  ranks: number;
  wall_ns: number;
  command: string;
  mpi: string;
  job: string | null;
  started: string;
  folder: string;
  hosts: [name: string, ranks: string][];
  host_count: number;
  settings: Record<string, string>;
  clocks: { uncertainty_ns: number | null; sampled: boolean } | null;
  replayed_until_ns: number | null;
  partial: string | null;
  filters: string[];
  warnings: string[];
  left_out: string[];
  version: string;
}

interface CallPath {
  path: string[] | null;
  path_cut: string | null;
}

interface Advice {
  wall_ns: number;
  efficiency: Record<"parallel" | "load_balance" | "communication" | "serialisation" | "transfer", number>;
  lost_ns: number;
  advice: (CallPath & {
    message: string;
    place: string;
    evidence: string;
    remedy: string;
    saves_ns: number;
  })[];
  notes: string[];
}

interface Finding {
  kind: string;
  severity: "error" | "warning" | "note";
  message: string;
  remedy: string;
  count: number;
  calls: FindingCall[];
  near_misses: FindingCall[];
  links: { kind: "matched" | "possible_match" | "waits_for"; from: number; to: number }[];
}

interface FindingCall extends CallPath {
  rank: number;
  alike: [first: number, last: number][];
  function: string;
  arguments: string;
  comm: string | null;
  caller: string;
  position: string | null;
  callers: string[];
  start_ns: number | null;
  end_ns: number | null;
}

interface Timeline {
  start: number;
  end: number;
  home: [number, number];
  bin_ns: number;
  idle_step_ns: number;
  abridged: boolean;
  rows: Row[];
  functions: { name: string; group: number }[];
  places: string[];
  kinds: { function: number; place: number; detail: string; unfinished?: boolean }[];
  arrows: Arrow[];
  waits: Wait[];
  critical_path: Segment[];
}

interface Row {
  first: number;
  last: number;
  thread: number | null;
  host: string | null;
  start: number;
  end: number;
  calls: RowCalls | null;
  bins: RowBins | null;
  idle: number[] | null;
}

interface RowCalls {
  steps: number[];
  lengths: number[];
  kinds: number[];
  folds: Record<number, [calls: number, time: number] | undefined>;
}

interface RowBins {
  functions: number[];
  mpi: number[];
  waiting: number[];
}

type Arrow = [from: number, sent: number, to: number, received: number, bytes: number, tag: number];
type Segment = [row: number, start: number, end: number];

interface Stretch {
  row: number;
  start: number;
  end: number;
}

interface Wait extends Stretch {
  rank: number;
  time: number;
  pattern: string;
  function: number;
  place: number;
  partner: number;
  cause: [rank: number, place: number, segment: Segment | null];
}

interface Waiting {
  total_ns: number;
  share: number;
  unfinished_ns: number;
  patterns: WaitingRow[];
  causes: WaitingRow[];
  critical_path: WaitingRow[];
  ranks_per_bar: number;
  waiting_ns: number[];
  caused_ns: number[];
}

interface WaitingRow extends CallPath {
  pattern: string | null;
  place: string;
  ranks: string;
  most: number;
  time_ns: number;
}

type TrafficKind = "p2p" | "collective" | "rma" | "all";
type Measure = "bytes" | "messages";

interface HeatMap {
  traffic: TrafficKind;
  by: "rank" | "host";
  senders: string[];
  receivers: string[];
  messages: number[];
  bytes: number[];
  heaviest: [from: string, to: string, volume: Record<Measure, number>][];
}

interface SizeRow {
  traffic: TrafficKind;
  least: number;
  most: number;
  messages: number;
  bytes: number;
}

type ProfileKey = "function" | "site" | "rank" | "comm" | "region" | "data_file";

interface Profiles {
  run_ns: number;
  mpi_ns: number;
  calls: number;
  tables: Record<ProfileKey, ProfileRow[]>;
  tree: PathNode;
  sampled: boolean;
}

interface MemoryOverTime {
  time_ns: number[];
  min_bytes: number[];
  mean_bytes: number[];
  max_bytes: number[];
}

interface Used {
  peak_memory_bytes: number | null;
  page_faults: number | null;
  major_page_faults: number | null;
  storage_read_bytes: number | null;
  storage_written_bytes: number | null;
}

interface ProfileRow extends Partial<CallPath>, Partial<Used> {
  data_file?: string | null;
  function?: string;
  rank?: number;
  comm?: string | null;
  region?: string | null;
  place: string | null;
  most_from: string | null;
  calls: number;
  time_ns: number;
  startup_ns: number;
  min_ns: number;
  max_ns: number;
  max_rank: number;
  bytes_sent: number;
  bytes_received: number;
  bytes_read: number;
  bytes_written: number;
}

interface PathNode {
  name: string;
  inclusive_ns: number;
  exclusive_ns: number;
  children: PathNode[];
}

interface Steps {
  sentences: string[];
  index: number[];
  time_ns: number[];
  computation_ns: number[];
  mpi_ns: number[];
  waiting_ns: number[];
  min_computation_ns: number[];
  max_computation_ns: number[];
  bytes_sent: number[];
}

interface Details {
  title: string;
  facts: [string, string | false | null | undefined][];
}

interface Picked extends Details {
  stretch?: Stretch;
  wait?: Wait;
}

interface Selected extends Stretch {
  cause?: Stretch;
}

interface Column<R> {
  title: string;
  /** What it sorts by. */
  value: (row: R) => string | number;
  format?: (value: number) => string;
  show?: (row: R) => Node | string;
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
}

// The data that trace-tools/crates/render/src/page/ writes into the page.
// Times are nanoseconds.

type RankRanges = [first: number, last: number][];

interface Page {
  kind: "report";
  efficiency: (Record<Factor | "plain_files", number> & { thread_time: ThreadTime | null }) | null;
  diagnosis: string | null;
  parallel_regions: ParallelRegion[];
  stacks: StackBranch[];
  schedule: Schedule | null;
  sources: Record<string, { lines: Record<number, string>; is_newer: boolean }> | null;
  about: About;
  advice: Advice | null;
  verdict: string;
  hangs: boolean;
  findings: Finding[];
  timeline: Timeline | null;
  waiting: Waiting | null;
  patterns: Record<string, string>;
  traffic: { matrices: HeatMap[]; axes: MatrixAxes[] };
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
  chooses_calls: boolean;
  has_window: boolean;
  warnings: string[];
  left_out: string[];
  version: string;
}

interface CallPath {
  path: string[] | null;
  path_cut: string | null;
}

interface SourceLine {
  file: string | null;
  line: number | null;
}

interface Site extends SourceLine {
  caller: string;
  address: string | null;
}

type Factor = "parallel" | "load_balance" | "communication" | "serialisation" | "transfer" | "openmp";
type ThreadTime = Record<
  | "useful"
  | "in_mpi"
  | "idle_in_mpi"
  | "idle_in_serial_code"
  | "idle_in_regions"
  | "in_files"
  | "idle_in_files",
  number
>;

interface ParallelRegion extends CallPath, Site {
  place: string;
  visits: number;
  threads: number;
  time_ns: number;
  idle_share: number;
  busy_ns: Record<number, number>;
}

interface StackBranch {
  ranks: RankRanges;
  frames: (Site & { place: string })[];
  states: string[];
  in_mpi: boolean;
  branches: StackBranch[];
}

interface Schedule {
  steps: ScheduleStep[];
  incomplete: string | null;
}

interface ScheduleStep {
  wildcard: string;
  receive: FindingCall;
  matched: { from: number; send: FindingCall | null };
  rivals: { from: number; send: FindingCall | null }[];
  after: number[];
}

interface Advice {
  wall_ns: number;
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

interface FindingCall extends CallPath, SourceLine {
  rank: number;
  thread: number;
  alike: RankRanges;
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
  idle_step_ns: number;
  rows: Row[];
  scales: Scale[];
  full: number;
  windows: [number, number][];
  highlights: {
    reason: "end" | "slowest_step" | "typical_step" | "long_wait";
    index?: number;
    start: number;
    end: number;
  }[];
  tick_ns: number;
  index: string;
  blocks: string[];
  longest_waits: Wait[];
  lacks_peers: boolean;
  functions: { name: string; group: number; is_startup: boolean }[];
  kinds: {
    function: number;
    path: number;
    comm: string | null;
    region: string | null;
    data_file: string | null;
  }[];
  places: Place[];
  frames: string[];
  codes: string[];
  peers: RankRanges[];
  patterns: string[];
}

type TimeSpan = Record<"start" | "end", number>;

interface Row {
  first: number;
  last: number;
  thread: number | null;
  host: string | null;
  life: [number, number];
  measured: { run: TimeSpan; pauses: TimeSpan[]; further_callers: TimeSpan[] } | null;
  idle: number[] | null;
}

interface Scale {
  bin_ns: number;
  bins: number;
  columns: string;
}

interface Place extends Site {
  label: string | null;
  place: string;
  frames: number[];
  path_cut: string | null;
}

interface Stretch {
  row: number;
  start: number;
  end: number;
}

interface Wait extends Stretch {
  rank: number;
  time: number;
  pattern: string;
  kind: number;
  partner: [rank: number, thread: number, kind: number];
  cause: [rank: number, code: number];
  /** Not numbers if it is not known. */
  cause_span: [number, number];
}

interface Waiting {
  total_ns: number;
  run_ns: number;
  unfinished_ns: number;
  patterns: WaitingRow[];
  causes: WaitingRow[];
  critical_path: WaitingRow[];
  ranks_per_bar: number;
  waiting_ns: number[];
  caused_ns: number[];
}

interface WaitingRow extends CallPath, Partial<SourceLine> {
  call: string;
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

interface MatrixAxes {
  by: "rank" | "host";
  senders: RankRanges[];
  receivers: RankRanges[];
}

type ProfileKey =
  "function" | "site" | "rank" | "host" | "thread" | "comm" | "region" | "size" | "line" | "data_file";

interface Profiles {
  run_ns: number;
  mpi_ns: number;
  calls: number;
  verdict: string;
  tables: Record<ProfileKey, ProfileRow[]>;
  unfinished: Record<ProfileKey, (RowKey & { time_ns: number })[]>;
  nodes: { host: string; parts: NodePart[] }[];
  tree: PathNode;
  sampled: boolean;
}

interface NodePart
  extends Record<"energy_joules" | "max_celsius" | "received_bytes" | "sent_bytes", number | null> {
  name: string;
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

interface RowKey extends Partial<CallPath>, Partial<Site> {
  data_file?: string | null;
  function?: string;
  rank?: number;
  host?: string | null;
  thread?: number | null;
  comm?: string | null;
  region?: string | null;
  size?: number | null;
  place?: string | null;
  /** The time of which it has a share, if it is one rank's or thread's. */
  run_ns?: number | null;
}

interface ProfileRow extends RowKey, Partial<Used> {
  busiest?: string | null;
  most_from?: string | null;
  visits?: number;
  inclusive_ns?: number;
  exclusive_ns?: number;
  weight_ns: number;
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
  start_ns: number[];
  max_ns: number[];
  time_ns: number[];
  computation_ns: number[];
  mpi_ns: number[];
  waiting_ns: number[];
  min_computation_ns: number[];
  max_computation_ns: number[];
  bytes_sent: number[];
}

interface ScalePage {
  kind: "scale";
  sentences: string[];
  fitted: Forecast[];
  sites: string[];
  answer: Record<"sites" | "paths" | "regions", ScalePart[]> & {
    program: string;
    scaling: "strong" | "weak";
    runs: ScaleRun[];
    predictions: Forecast[];
    supported_ranks: number;
    replayed: boolean;
  };
}

type Losses = Record<"imbalance" | "serialisation" | "transfer" | "extra_computation", number>;
type Forecast = Record<"ranks" | "time_ns" | "low_ns" | "high_ns" | "speedup" | "efficiency", number>;

interface ScaleRun extends Omit<Forecast, "low_ns" | "high_ns"> {
  folders: string[];
  min_ns: number;
  max_ns: number;
  losses: Losses;
}

interface ScalePart extends Partial<CallPath> {
  region?: string;
  time_ns: number[];
  lost: number;
  losses: Losses | null;
}

interface DiffPage {
  kind: "diff";
  sentences: string[];
  gate: string | null;
  sites: string[];
  answer: Record<"old" | "new", { program: string } & Record<"wall_ns" | "min_ns" | "max_ns", number>> & {
    change: number;
    failed: boolean;
    computation: Change;
    functions: DiffRow[];
    sites: DiffRow[];
    regions: DiffRow[];
    paths: (DiffRow & { path: string[] })[];
    patterns: DiffRow[] | null;
    traffic: DiffFlow[];
    matrix: DiffFlow[];
  };
}

type Change = Record<"old_ns" | "new_ns" | "change_ns", number>;

interface DiffRow extends Change, Partial<CallPath> {
  function?: string;
  region?: string;
  pattern?: string;
  old_calls: number;
  new_calls: number;
}

interface DiffFlow
  extends Record<"old_bytes" | "new_bytes" | "change_bytes" | "old_messages" | "new_messages", number> {
  traffic?: string;
  from?: number;
  to?: number;
}

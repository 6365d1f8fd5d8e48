// The factors of efficiency as a tree, and what OpenMP's threads do with their time.

import { withPath } from "./call-path.js";
import { absent, code, element, meter, note } from "./dom.js";
import { duration, percent } from "./format.js";
import { sortableTable } from "./table.js";

/** From this share on, a factor is not worth a look. */
const GOOD_FACTOR = 0.9;

/** Each is the product of its children. @type {[depth: number, name: string, field: Factor, meaning: string][]} */
const FACTORS = [
  [0, "Parallel efficiency", "parallel", "The useful share of all the time"],
  [1, "Load balance", "load_balance", "Mean over longest computation"],
  [1, "Communication", "communication", "Longest computation over run time"],
  [2, "Serialisation", "serialisation", "Longest computation over ideal run time"],
  [2, "Transfer", "transfer", "Run time on an ideal network, over the real one"],
  [1, "OpenMP", "openmp", "What is left of the ranks' efficiency in their threads"],
];

/** @type {[name: string, field: keyof ThreadTime, colour: string][]} */
const THREAD_PARTS = [
  ["Useful work", "useful", "collective"],
  ["In MPI", "in_mpi", "p2p"],
  ["Idle during MPI calls", "idle_in_mpi", "idle"],
  ["Idle in serial code", "idle_in_serial_code", "idle"],
  ["Idle within parallel regions", "idle_in_regions", "idle"],
  ["In plain files", "in_files", "file"],
  ["Idle during serial file access", "idle_in_files", "idle"],
];

/** @param {string} name @param {number} share @param {string} colour @param {number} [depth] @param {string} [meaning] */
function shareRow(name, share, colour, depth = 0, meaning = "") {
  const heading = element("th", { scope: "row" }, depth > 0 && element("span", { class: "twig" }), name);
  heading.style.paddingLeft = `${8 + Math.max(0, depth - 1) * 22}px`;
  const figure = element("td", { class: "number", title: String(share) }, percent(share));
  return element(
    "tr",
    {},
    heading,
    figure,
    element("td", {}, meter(share, colour)),
    element("td", { class: "muted" }, meaning),
  );
}

/** @param {number} share */
const filesRow = (share) =>
  shareRow(
    "In plain files, at most",
    share,
    "file",
    0,
    "Of a rank's run time. It is among the losses of transfer",
  );

/** @param {Node[]} rows */
const sharesTable = (rows) => element("table", { class: "shares" }, element("tbody", {}, ...rows));

/** @param {Page} page */
export function efficiencySection({ advice, efficiency: factors, diagnosis }) {
  if (!advice || !factors)
    return [
      absent("Efficiency needs single calls. Trace with ", code("MPITRACE_MODE=trace"), ", the default."),
    ];
  if (advice.wall_ns === 0) return [absent("None of the run time is in what the filters keep.")];
  const rows = FACTORS.filter(([, , field]) => field !== "openmp" || factors.thread_time).map(
    ([depth, name, field, meaning]) =>
      shareRow(name, factors[field], factors[field] < GOOD_FACTOR ? "waiting" : "collective", depth, meaning),
  );
  return [
    element("p", {}, diagnosis),
    sharesTable(factors.plain_files > 0 ? [...rows, filesRow(factors.plain_files)] : rows),
    note("Each factor is the product of those that branch from it."),
  ];
}

/** @param {Page} page */
export function threadsSection({ efficiency, parallel_regions }) {
  const time = efficiency?.thread_time;
  const busy = (/** @type {ParallelRegion} */ region) => Object.values(region.busy_ns);
  /** @type {Column<ParallelRegion>[]} */
  const columns = [
    {
      title: "Parallel region",
      value: (region) => region.place,
      show: (region, text) => withPath(text, region),
    },
    { title: "Visits", value: (region) => region.visits },
    { title: "Threads", value: (region) => region.threads },
    { title: "Time", value: (region) => region.time_ns, format: duration },
    { title: "Idle", value: (region) => region.idle_share, format: percent },
    { title: "Least busy", value: (region) => Math.min(region.time_ns, ...busy(region)), format: duration },
    { title: "Most busy", value: (region) => Math.max(0, ...busy(region)), format: duration },
  ];
  return [
    time && sharesTable(THREAD_PARTS.map(([name, field, colour]) => shareRow(name, time[field], colour))),
    parallel_regions.length > 0 && sortableTable("regions", columns, parallel_regions),
    note("The timeline shows when the threads idle."),
  ];
}

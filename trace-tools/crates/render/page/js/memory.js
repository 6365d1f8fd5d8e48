// The ranks' memory over time, and what each has used of memory and storage.

import { absent, element, note } from "./dom.js";
import { bytes, duration, shortCount } from "./format.js";
import { plotted } from "./plot.js";
import { sortableTable } from "./table.js";

/** @type {[string, keyof Used, ((value: number) => string)?][]} */
const USAGE_COLUMNS = [
  ["Peak memory", "peak_memory_bytes", bytes],
  ["Page faults", "page_faults"],
  ["Major", "major_page_faults"],
  ["From storage", "storage_read_bytes", bytes],
  ["To storage", "storage_written_bytes", bytes],
];

/** @param {MemoryOverTime} memory */
function memoryPlot(memory) {
  if (memory.time_ns.length < 2)
    return note("Memory is read once a second, which is too seldom to plot this run.");
  return plotted({
    x: memory.time_ns,
    xLabel: "Time since MPI_Init",
    xText: duration,
    yLabel: "Resident memory of one rank",
    format: bytes,
    series: [
      { label: "Most", colour: "waiting", values: memory.max_bytes },
      { label: "Mean", colour: "text", values: memory.mean_bytes, dash: [8, 3] },
      { label: "Least", colour: "p2p", values: memory.min_bytes },
    ],
  });
}

/** @type {[string, Exclude<keyof NodePart, "name">, (value: number) => string][]} */
const NODE_COLUMNS = [
  ["Energy", "energy_joules", (joules) => `${shortCount(Math.round(joules))} J`],
  ["Hottest", "max_celsius", (celsius) => `${celsius.toFixed(0)} °C`],
  ["Received", "received_bytes", bytes],
  ["Sent", "sent_bytes", bytes],
];

/** @param {Profiles["nodes"]} nodes */
function nodesTable(nodes) {
  const parts = nodes.flatMap(({ host, parts }) => parts.map((part) => ({ host, ...part })));
  if (parts.length === 0) return [];
  /** @type {Column<(typeof parts)[number]>[]} */
  const columns = [
    { title: "Host", value: (part) => part.host },
    { title: "Part", value: (part) => part.name },
  ];
  for (const [title, field, format] of NODE_COLUMNS.filter(([, field]) =>
    parts.some((part) => part[field]),
  )) {
    columns.push({
      title,
      value: (part) => part[field] ?? 0,
      format: (value) => (value ? format(value) : "–"),
    });
  }
  return [
    element("h3", {}, "Whole nodes, with all else that ran on them"),
    sortableTable("nodes", columns, parts),
  ];
}

/** @param {Page} page */
export function memorySection({ memory, profiles }) {
  const rows = profiles.tables.rank.filter((row) => row.peak_memory_bytes);
  if (rows.length === 0) return [absent("The trace has no figures of memory for these ranks and calls.")];
  /** @type {Column<ProfileRow>[]} */
  const columns = USAGE_COLUMNS.filter(([, field]) => rows.some((row) => row[field] !== null)).map(
    ([title, field, format]) => ({ title, value: (row) => row[field] ?? 0, format }),
  );
  return [
    memoryPlot(memory),
    sortableTable(
      "memory",
      [{ title: "Rank", value: (row) => String(row.rank) }, ...columns],
      rows,
      "Peak memory",
    ),
    ...nodesTable(profiles.nodes),
  ];
}

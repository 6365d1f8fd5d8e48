// Where the time goes, as a table by any of several keys, with the figures of `profile`.

import { withPath } from "./call-path.js";
import { choice, chosenOf } from "./controls.js";
import { REPORT } from "./data.js";
import { absent, code, note, toolbar } from "./dom.js";
import { bytes, duration, percent, sizeClassText } from "./format.js";
import { timelineLink, toLongest } from "./links.js";
import { sortableTable } from "./table.js";

/** @import { Scope } from "./narrowed/scope.js" */

/** @type {Record<ProfileKey, string>} */
const KEY_TITLES = {
  function: "Function",
  site: "Call site",
  rank: "Rank",
  host: "Host",
  thread: "Thread",
  comm: "Communicator",
  region: "Region",
  line: "Line",
  size: "Size",
  data_file: "File",
};

/** @type {[string, "bytes_sent" | "bytes_received" | "bytes_read" | "bytes_written"][]} */
const BYTE_COLUMNS = [
  ["Sent", "bytes_sent"],
  ["Received", "bytes_received"],
  ["Read", "bytes_read"],
  ["Written", "bytes_written"],
];

/** What tells a site from any other. @param {Partial<Site>} site */
export const siteId = ({ caller, file, line, address }) => [caller, file, line, address].join("|");

/** What the calls of a row have in common. @param {ProfileKey} key @param {RowKey} row @returns {Criteria} */
export function criteriaOf(key, row) {
  if (key === "site" || key === "line") return { function: row.function, site: siteId(row) };
  return { [key]: row[key] };
}

/** A row that has no finished calls yet. @param {RowKey} key @returns {ProfileRow} */
export function emptyRow(key) {
  const times = { time_ns: 0, startup_ns: 0, weight_ns: 0, min_ns: 0, max_ns: 0, max_rank: 0 };
  return { ...key, ...times, calls: 0, bytes_sent: 0, bytes_received: 0, bytes_read: 0, bytes_written: 0 };
}

/** The rows of the terminal's table, each with the time in its calls that have not returned.
 * @param {Profiles} profiles @param {ProfileKey} key */
export function profileRows({ tables, unfinished }, key) {
  const isInRun = (/** @type {ProfileRow} */ row) => row.startup_ns === 0 || row.weight_ns > 0;
  const idOf = (/** @type {RowKey} */ row) => JSON.stringify(criteriaOf(key, row));
  const rows = new Map(tables[key].filter(isInRun).map((row) => [idOf(row), { ...row, unfinished_ns: 0 }]));
  for (const open of unfinished[key]) {
    rows.set(idOf(open), { ...(rows.get(idOf(open)) ?? emptyRow(open)), unfinished_ns: open.time_ns });
  }
  return [...rows.values()];
}

/** @param {ProfileKey} key @param {ProfileRow} row */
function keyText(key, row) {
  if (key === "size" && typeof row.size === "number") return sizeClassText(row.size);
  return String(row[key === "site" ? "function" : key] ?? "(none)");
}

/** To a row's longest call. Access to plain files is not in the timeline. @param {ProfileKey} key @param {ProfileRow} row */
function rowLink(key, row) {
  const isPlainFile =
    key === "data_file" && !REPORT?.timeline?.kinds.some((kind) => kind.data_file === row.data_file);
  return isPlainFile ? undefined : timelineLink(keyText(key, row), toLongest(criteriaOf(key, row)));
}

/** @param {number} time */
const timeOrDash = (time) => (time > 0 ? duration(time) : "–");

/** @param {Profiles} profiles */
function linesTable({ tables, run_ns }) {
  /** @type {Column<ProfileRow>[]} */
  const columns = [
    { title: "Line", value: (row) => row.place ?? "", show: (row, text) => withPath(text, row) },
    { title: "Time", value: (row) => row.weight_ns, format: duration },
    { title: "Of run", value: (row) => row.weight_ns / run_ns, format: percent },
  ];
  return sortableTable("lines", columns, tables.line, "Time");
}

/** @param {string} name @param {Profiles} profiles @param {ProfileKey} key @param {string} [sortedBy] */
export function profileTable(name, profiles, key, sortedBy = "Of run") {
  const rows = profileRows(profiles, key);
  const [hasSpread, hasRegions] = [key !== "rank", key === "region" && rows.some((row) => row.visits)];
  /** @type {(Column<(typeof rows)[number]> | false)[]} */
  const columns = [
    {
      title: KEY_TITLES[key === "site" ? "function" : key],
      value: (row) => (key === "size" ? (row.size ?? -1) : keyText(key, row)),
      show: (row) => rowLink(key, row) ?? keyText(key, row),
    },
    hasRegions && { title: "Visits", value: (row) => row.visits ?? 0 },
    hasRegions && { title: "Inclusive", value: (row) => row.inclusive_ns ?? 0, format: duration },
    hasRegions && { title: "Exclusive", value: (row) => row.exclusive_ns ?? 0, format: duration },
    { title: "Calls", value: (row) => row.calls },
    { title: hasRegions ? "In MPI" : "Time", value: (row) => row.time_ns - row.startup_ns, format: duration },
    profiles.unfinished[key].length > 0 && {
      title: "Not returned",
      value: (row) => row.unfinished_ns,
      format: timeOrDash,
    },
    {
      title: "Of run",
      // A region's time has the calls that are still open in it.
      value: (row) =>
        (row.weight_ns + (hasRegions ? 0 : row.unfinished_ns)) / ((row.run_ns ?? profiles.run_ns) || 1),
      format: percent,
    },
    hasSpread && { title: "Least per rank", value: (row) => row.min_ns, format: timeOrDash },
    hasSpread && { title: "Most per rank", value: (row) => row.max_ns, format: timeOrDash },
    hasSpread && {
      title: "Most on rank",
      value: (row) => row.max_rank,
      format: String,
      show: (row, text) => (row.max_ns > 0 ? text : "–"),
    },
    ...BYTE_COLUMNS.filter(([, field]) => rows.some((row) => row[field] > 0)).map(([title, field]) => ({
      title,
      value: (/** @type {ProfileRow} */ row) => row[field],
      format: bytes,
    })),
    key === "site" && {
      title: "Site",
      value: (row) => row.place ?? "",
      show: (row, text) => withPath(text, row),
    },
    key !== "site" &&
      rows.some((row) => row.busiest) && { title: "Busiest site", value: (row) => row.busiest ?? "" },
    rows.some((row) => row.most_from) && { title: "Most from", value: (row) => row.most_from ?? "" },
  ];
  return sortableTable(name, columns, rows, sortedBy);
}

/** @param {Profiles} profiles @param {ProfileKey} key */
function profileBody(profiles, key) {
  if (key === "line")
    return profiles.tables.line.length > 0 ? linesTable(profiles) : absent("Samples are not narrowed.");
  if (key === "region" && profileRows(profiles, key).every((row) => !row.region)) {
    return absent(
      "No region is marked here. ",
      code("mpitrace.h"),
      " has the calls that do, for C, Fortran and Python.",
    );
  }
  return profileTable("profile", profiles, key);
}

/** @param {Page} page @param {Scope} scope */
export function profileSection({ profiles: whole, about }, scope) {
  if (whole.calls === 0 && whole.mpi_ns === 0)
    return [absent("No MPI call begins here. If filters are in force, widen them.")];
  /** @type {(ProfileKey | false)[]} */
  const keys = [
    "function",
    "site",
    "rank",
    about.host_count > 1 && "host",
    whole.tables.thread.length > 1 && "thread",
    "comm",
    "region",
    whole.tables.line.length > 0 && "line",
  ];
  /** @type {[ProfileKey, string][]} */
  const options = keys.filter((key) => key !== false).map((key) => [key, KEY_TITLES[key]]);
  return [
    toolbar(choice("profile.by", "By", options)),
    scope.following(["profile.by"], ({ profiles }) => [
      note(profiles.verdict),
      profileBody(profiles, chosenOf("profile.by", options)),
    ]),
    note("Times are sums over the ranks, without MPI_Init and MPI_Finalize, which lie outside the run time."),
  ];
}

/** @param {Scope} scope */
export function filesSection(scope) {
  const body = scope.following([], ({ profiles, range }) => {
    const isEmpty = profileRows(profiles, "data_file").length === 0;
    if (isEmpty && range)
      return [absent("No file is used through MPI in this range. Plain files are not narrowed.")];
    if (isEmpty)
      return [absent("No file is used through MPI. ", code("MPITRACE_IO=on"), " also records plain files.")];
    return [
      profileTable("files", profiles, "data_file"),
      range && note("Plain files are not narrowed, and are left out."),
    ];
  });
  return [body];
}

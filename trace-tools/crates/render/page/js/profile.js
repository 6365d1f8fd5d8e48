// Where the time goes, as a table by any of several keys.

import { withPath } from "./call-path.js";
import { absent, choice, code, element, fill, note, toolbar } from "./dom.js";
import { bytes, duration, percent } from "./format.js";
import { sortableTable } from "./table.js";

/** @type {[ProfileKey, string][]} */
const PROFILE_KEYS = [
  ["function", "Function"],
  ["site", "Call site"],
  ["rank", "Rank"],
  ["comm", "Communicator"],
  ["region", "Region"],
  ["data_file", "File"],
];

/** @type {[string, "bytes_sent" | "bytes_received" | "bytes_read" | "bytes_written"][]} */
const BYTE_COLUMNS = [
  ["Sent", "bytes_sent"],
  ["Received", "bytes_received"],
  ["Read", "bytes_read"],
  ["Written", "bytes_written"],
];

/** Start-up and shut-down have no time within the run. @param {number} time */
const inRun = (time) => (time > 0 ? duration(time) : "–");

/** @param {Profiles} profiles @param {ProfileKey} key */
function profileTable({ tables, run_ns }, key) {
  const rows = tables[key];
  if (key === "region" && rows.every((row) => !row.region)) {
    return absent(
      "The program marks no regions. ",
      code("mpitrace.h"),
      " has the calls that do, for C, Fortran and Python.",
    );
  }
  if (key === "data_file" && rows.length === 0) {
    return absent("No file is used through MPI. ", code("MPITRACE_IO=on"), " also records plain files.");
  }
  const name = key === "site" ? "function" : key;
  /** @type {(Column<ProfileRow> | false)[]} */
  const columns = [
    {
      title: PROFILE_KEYS.find(([each]) => each === name)?.[1] ?? "",
      value: (row) => String(row[name] ?? "(none)"),
    },
    { title: "Calls", value: (row) => row.calls },
    { title: "Time", value: (row) => row.time_ns, format: duration },
    {
      title: "Of run",
      value: (row) => (row.time_ns - row.startup_ns) / (run_ns || 1),
      format: (share) => (share > 0 ? percent(share) : "–"),
    },
    key !== "rank" && { title: "Least per rank", value: (row) => row.min_ns, format: inRun },
    key !== "rank" && { title: "Most per rank", value: (row) => row.max_ns, format: inRun },
    key !== "rank" && { title: "Most on rank", value: (row) => row.max_rank, format: String },
    ...BYTE_COLUMNS.filter(([, field]) => rows.some((row) => row[field] > 0)).map(([title, field]) => ({
      title,
      value: (/** @type {ProfileRow} */ row) => row[field],
      format: bytes,
    })),
    key !== "rank" && {
      title: key === "site" ? "Site" : "Busiest site",
      value: (row) => row.place ?? "",
      show: (row) => withPath(row.place ?? "", row),
    },
    rows.some((row) => row.most_from) && { title: "Most from", value: (row) => row.most_from ?? "" },
  ];
  return sortableTable(
    columns.filter((column) => column !== false),
    rows,
    "Of run",
  );
}

/** @param {Profiles} profiles */
export function profileSection(profiles) {
  if (profiles.calls === 0)
    return [absent("No MPI call finished here. If filters are in force, widen them.")];
  const holder = element("div", {}, profileTable(profiles, "function"));
  return [
    toolbar(choice("By", PROFILE_KEYS, "function", (key) => fill(holder, profileTable(profiles, key)))),
    holder,
    note("Times are sums over the ranks. MPI_Init and MPI_Finalize lie outside the run time."),
  ];
}

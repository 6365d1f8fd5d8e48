// The profiles of a range, with the rows that `profile` gives for its MPI calls.

import { treeOf } from "../call-tree.js";
import { percent } from "../format.js";
import { criteriaOf, emptyRow } from "../profile.js";
import { entryOf, overlapOf } from "./tally.js";

/** @import { Model } from "../timeline/model.js" */

/** @typedef {{row: number, kind: number, size: number | null, sums: ProfileRow}} ProfileCell */

const SUMMED_FIELDS = /** @type {const} */ ([
  "calls",
  "time_ns",
  "startup_ns",
  "weight_ns",
  "bytes_sent",
  "bytes_received",
  "bytes_read",
  "bytes_written",
]);

/** The sums by row, kind and size. Bytes belong to the call that began the transfer. @param {Model} model @param {FormSums[]} forms */
function profileCells(model, forms) {
  /** @type {Map<string, ProfileCell>} */
  const cells = new Map();
  /** @param {number} row @param {{kind: number, size: number | null}} of */
  const at = (row, { kind, size }) =>
    entryOf(cells, `${row} ${kind} ${size}`, () => ({ row, kind, size, sums: emptyRow({}) })).sums;
  for (const { row, form, calls, time } of forms) {
    const sums = at(row, form);
    sums.calls += calls;
    sums.time_ns += time;
    sums[model.functionOf(form.kind).is_startup ? "startup_ns" : "weight_ns"] += time;
    for (const flow of form.isFinished && calls > 0 ? form.flows : []) {
      const [outgoing, incoming] =
        flow.traffic === "file"
          ? /** @type {const} */ (["bytes_written", "bytes_read"])
          : /** @type {const} */ (["bytes_sent", "bytes_received"]);
      at(row, flow)[flow.isIncoming ? incoming : outgoing] += flow.bytes * calls;
    }
  }
  return [...cells.values()];
}

/** For each key, the fields that it has for a cell, unless the cell is in no row.
 * @param {Model} model @param {Map<number, number>} callersTimes By rank. @param {number} runTime Of all ranks.
 * @returns {Record<ProfileKey, (cell: ProfileCell) => RowKey | false>} */
function rowKeys(model, callersTimes, runTime) {
  const { kinds, rows } = model.data;
  const places = kinds.map((_, kind) => model.placeOf(kind));
  return {
    function: ({ kind }) => ({ function: model.functionOf(kind).name }),
    site: ({ kind }) => ({ ...places[kind], function: model.functionOf(kind).name }),
    rank: ({ row }) => ({ rank: rows[row].first, run_ns: callersTimes.get(rows[row].first) }),
    host: ({ row }) => ({ host: rows[row].host }),
    thread: ({ row }) => ({ thread: rows[row].thread, run_ns: runTime }),
    comm: ({ kind }) => ({ comm: kinds[kind].comm }),
    region: ({ kind }) => ({ region: kinds[kind].region }),
    size: ({ size }) => ({ size }),
    data_file: ({ kind }) => kinds[kind].data_file !== null && { data_file: kinds[kind].data_file },
    line: () => false,
  };
}

/** @template K @param {Map<K, number>} times @param {K} key @param {number} time */
const addTime = (times, key, time) => times.set(key, (times.get(key) ?? 0) + time);

/** The entry with the most time. @template K @param {Map<K, number>} times */
export const heaviestOf = (times) => [...times].reduce((a, b) => (b[1] > a[1] ? b : a));

/** @param {Model} model @param {ProfileCell[]} cells @param {ProfileKey} key @param {(cell: ProfileCell) => RowKey | false} fieldsOf */
function narrowedRows(model, cells, key, fieldsOf) {
  /** @type {Map<string, {row: ProfileRow, byRank: Map<number, number>, bySite: Map<string, number>}>} */
  const groups = new Map();
  for (const cell of cells) {
    const fields = fieldsOf(cell);
    if (!fields) continue;
    const empty = () => ({ row: emptyRow(fields), byRank: new Map(), bySite: new Map() });
    const { row, byRank, bySite } = entryOf(groups, JSON.stringify(criteriaOf(key, fields)), empty);
    for (const field of SUMMED_FIELDS) row[field] += Math.max(0, cell.sums[field]);
    addTime(byRank, model.rows[cell.row].first, cell.sums.weight_ns);
    addTime(bySite, model.data.places[model.data.kinds[cell.kind].path].place, cell.sums.weight_ns);
  }
  return [...groups.values()].map(({ row, byRank, bySite }) => {
    const [[max_rank, max_ns], min_ns] = [heaviestOf(byRank), Math.min(...byRank.values())];
    return { ...row, min_ns, max_ns, max_rank, busiest: key === "rank" ? null : heaviestOf(bySite)[0] };
  });
}

/** The ranks' run time in a range, and by rank the time of all threads that call MPI. @param {Row[]} rows @param {number[]} range */
function wholeTimes(rows, range) {
  /** @type {Map<number, number>} */
  const callersTimes = new Map();
  const within = (/** @type {TimeSpan} */ { start, end }) => overlapOf(start, end, range);
  let runTime = 0;
  for (const { first, measured } of rows) {
    if (!measured) continue;
    const own = measured.pauses.reduce((rest, pause) => rest - within(pause), within(measured.run));
    callersTimes.set(
      first,
      measured.further_callers.reduce((sum, life) => sum + Math.min(own, within(life)), own),
    );
    runTime += own;
  }
  return { runTime, callersTimes };
}

/** @param {Model} model @param {FormSums[]} forms @param {number[]} range @returns {Profiles} */
export function narrowedProfiles(model, forms, range) {
  const { runTime, callersTimes } = wholeTimes(model.rows, range);
  const inRun = forms.filter(({ form }) => !form.isNested && !model.functionOf(form.kind).is_startup);
  const finished = profileCells(
    model,
    forms.filter(({ form }) => form.isFinished),
  );
  const open = profileCells(
    model,
    inRun.filter(({ form }) => !form.isFinished),
  );
  /** @param {ProfileCell[]} cells */
  const tablesOf = (cells) => {
    const keys = /** @type {[ProfileKey, (cell: ProfileCell) => RowKey | false][]} */ (
      Object.entries(rowKeys(model, callersTimes, runTime))
    );
    const tables = keys.map(([key, fieldsOf]) => [key, narrowedRows(model, cells, key, fieldsOf)]);
    return /** @type {Profiles["tables"]} */ (Object.fromEntries(tables));
  };
  /** @type {Map<number, number>} */
  const byKind = new Map();
  for (const { kind, sums } of [...finished, ...open])
    if (sums.weight_ns > 0) addTime(byKind, kind, sums.weight_ns);
  const stackOf = (/** @type {number} */ kind) => [
    ...(model.placeOf(kind).path_cut ? ["[cut]"] : []),
    ...(model.placeOf(kind).path ?? []),
  ];
  const run_ns = [...callersTimes.values()].reduce((a, b) => a + b, 0);
  const mpi_ns = inRun.reduce((sum, { time }) => sum + time, 0);
  return {
    run_ns,
    mpi_ns,
    calls: finished.reduce((sum, { sums }) => sum + sums.calls, 0),
    verdict: `These calls take ${percent(mpi_ns / run_ns)} of the range.`,
    tables: tablesOf(finished),
    unfinished: tablesOf(open),
    nodes: [],
    tree: treeOf(
      model.page.profiles.tree.name,
      [...byKind].map(([kind, time]) => [stackOf(kind), time]),
    ),
    sampled: false,
  };
}

// Who waits where, whose work causes it, and the critical path.

import { withPath } from "./call-path.js";
import { choice, chosenOf } from "./controls.js";
import { absent, code, element, note, toolbar } from "./dom.js";
import { duration, instant, titled } from "./format.js";
import { timelineLink, toLongest, toSelection } from "./links.js";
import { plotted } from "./plot.js";
import { sortableTable } from "./table.js";

/** @import { Scope } from "./narrowed/scope.js" */
/** @import { Model } from "./timeline/model.js" */

/** @param {Page} page @param {string} pattern */
const patternName = (page, pattern) => element("abbr", { title: page.patterns[pattern] }, titled(pattern));

/** @param {Page} page @param {WaitingRow[]} rows @param {string} timeTitle @param {(row: WaitingRow) => Criteria} criteria */
function summedTable(page, rows, timeTitle, criteria) {
  /** @type {(Column<WaitingRow> | false)[]} */
  const columns = [
    Boolean(rows[0]?.pattern) && {
      title: "Pattern",
      value: (row) => row.pattern ?? "",
      show: (row) => patternName(page, row.pattern ?? ""),
    },
    {
      title: timeTitle,
      value: (row) => row.time_ns,
      format: duration,
      show: (row, text) => timelineLink(text, toLongest(criteria(row))),
    },
    { title: "Where", value: (row) => row.place, show: (row) => withPath(row.place, row) },
    { title: "Ranks", value: (row) => row.ranks },
    { title: "Most on rank", value: (row) => row.most, format: String },
  ];
  return sortableTable("waiting", columns, rows, timeTitle);
}

/** @param {Page} page @param {Model} model @param {Wait[]} waits */
function longestTable(page, model, waits) {
  /** @type {Column<Wait>[]} */
  const columns = [
    { title: "Rank", value: (wait) => wait.rank, format: String },
    {
      title: "Waits",
      value: (wait) => wait.time,
      format: duration,
      show: (wait, text) => timelineLink(text, toSelection("wait", wait.row, wait.end)),
    },
    { title: "Pattern", value: (wait) => wait.pattern, show: (wait) => patternName(page, wait.pattern) },
    { title: "Where", value: (wait) => model.callText(wait.kind) },
    { title: "Caused by rank", value: (wait) => wait.cause[0], format: String },
    { title: "At", value: (wait) => wait.start, format: (time) => instant(time, time / 1e4) },
  ];
  return sortableTable("waiting", columns, waits, "Waits");
}

/** @param {Waiting} waiting @param {number} ranks */
function waitingPlot({ ranks_per_bar: each, waiting_ns, caused_ns }, ranks) {
  return plotted({
    x: waiting_ns.map((_, bar) => bar * each),
    xLabel: each > 1 ? `Rank (sums of ${each})` : "Rank",
    xText: (first) => (each > 1 ? `${first}–${Math.min(first + each, ranks) - 1}` : String(first)),
    xTick: String,
    yLabel: "Time",
    format: duration,
    bars: true,
    series: [
      { label: "Waits", colour: "waiting", values: waiting_ns },
      { label: "Makes others wait", colour: "p2p", values: caused_ns },
    ],
  });
}

/** @param {Page} page @param {Scope} scope */
export function waitingSection(page, scope) {
  const [whole, model] = [page.waiting, scope.model];
  if (!whole)
    return [absent("Waiting needs single calls. Trace with ", code("MPITRACE_MODE=trace"), ", the default.")];
  const open =
    whole.unfinished_ns > 0 && note(`Calls that never returned take ${duration(whole.unfinished_ns)} more.`);
  if (whole.total_ns === 0)
    return [absent("No finished call waits for another rank in this part of the run."), open];
  /** @type {[string, string][]} */
  const options = [
    ["who", "Who waits"],
    ["causes", "Causes"],
    ["critical", "Critical path"],
  ];
  if (model) options.push(["longest", "Longest waits"]);

  const body = scope.following(["waiting.table"], ({ waiting = whole, longest, range }) => {
    if (waiting.total_ns === 0) return [absent("No call that begins in this range waits for another rank.")];
    /** @type {Record<string, () => Node | undefined>} */
    const tables = {
      who: () =>
        summedTable(page, waiting.patterns, "Waiting", (row) => ({ pattern: row.pattern, call: row.call })),
      causes: () => summedTable(page, waiting.causes, "Waiting caused", (row) => ({ cause: row.place })),
      critical: () =>
        summedTable(page, whole.critical_path, "On the path", (row) => ({ call: row.call, rank: row.most })),
      longest: () => model && longestTable(page, model, longest),
    };
    return [
      range &&
        note(
          "Here a wait counts whole if its call begins in the range, and for its greatest cause. The critical path is that of the whole run.",
        ),
      tables[chosenOf("waiting.table", options)](),
      waitingPlot(waiting, page.about.ranks),
    ];
  });
  return [toolbar(choice("waiting.table", "Table", options)), body, open];
}

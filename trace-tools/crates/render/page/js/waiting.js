// Who waits where, whose work causes it, and the critical path.

import { withPath } from "./call-path.js";
import { absent, button, choice, code, element, fill, note, toolbar } from "./dom.js";
import { duration, titled } from "./format.js";
import { plotted } from "./plot.js";
import { sortableTable } from "./table.js";

/** @import { Selector } from "./timeline/selector.js" */

const LONGEST_WAITS = 100;

/** @param {Page} page @param {string} pattern */
const patternName = (page, pattern) => element("abbr", { title: page.patterns[pattern] }, titled(pattern));

/** @param {Page} page @param {WaitingRow[]} rows @param {string} timeTitle */
function summedTable(page, rows, timeTitle) {
  /** @type {Column<WaitingRow>[]} */
  const columns = [
    {
      title: "Pattern",
      value: (row) => row.pattern ?? "",
      show: (row) => patternName(page, row.pattern ?? ""),
    },
    { title: timeTitle, value: (row) => row.time_ns, format: duration },
    { title: "Where", value: (row) => row.place, show: (row) => withPath(row.place, row) },
    { title: "Ranks", value: (row) => row.ranks },
    { title: "Most on rank", value: (row) => row.most, format: String },
  ];
  return sortableTable(rows[0]?.pattern ? columns : columns.slice(1), rows, timeTitle);
}

/** @param {Page} page @param {Selector} selector */
function longestTable(page, selector) {
  const { waits, functions, places } = selector.model.data;
  /** @type {Column<Wait>[]} */
  const columns = [
    { title: "Rank", value: (wait) => wait.rank, format: String },
    { title: "Waits", value: (wait) => wait.time, format: duration },
    { title: "Pattern", value: (wait) => wait.pattern, show: (wait) => patternName(page, wait.pattern) },
    { title: "Where", value: (wait) => `${functions[wait.function].name} ${places[wait.place]}` },
    { title: "Caused by rank", value: (wait) => wait.cause[0], format: String },
    {
      title: "At",
      value: (wait) => wait.start,
      show: (wait) => button("Show", () => selector.showWait(wait)),
    },
  ];
  return sortableTable(columns, waits.slice(0, LONGEST_WAITS), "Waits");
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

/** @param {Page} page @param {Selector | undefined} selector */
export function waitingSection(page, selector) {
  const { waiting } = page;
  if (!waiting)
    return [absent("Waiting needs single calls. Trace with ", code("MPITRACE_MODE=trace"), ", the default.")];
  const open =
    waiting.unfinished_ns > 0 &&
    note(`Calls that never returned take ${duration(waiting.unfinished_ns)} more.`);
  if (waiting.total_ns === 0)
    return [absent("No finished call waits for another rank in this part of the run."), open];
  /** @type {Record<string, () => Node | undefined>} */
  const tables = {
    "Who waits": () => summedTable(page, waiting.patterns, "Waiting"),
    Causes: () => summedTable(page, waiting.causes, "Waiting caused"),
    "Critical path": () => summedTable(page, waiting.critical_path, "On the path"),
    ...(selector && { "Longest waits": () => longestTable(page, selector) }),
  };
  const holder = element("div", {}, tables["Who waits"]());
  /** @type {[string, string][]} */
  const options = Object.keys(tables).map((name) => [name, name]);
  const chooser = toolbar(choice("Table", options, "Who waits", (name) => fill(holder, tables[name]())));
  return [chooser, holder, open, waitingPlot(waiting, page.about.ranks)];
}

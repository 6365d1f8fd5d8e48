// How the time steps differ.

import { address } from "./address.js";
import { changeButton } from "./controls.js";
import { absent, code, note, sentenceList, sideBySide } from "./dom.js";
import { bytes, duration } from "./format.js";
import { timelineLink, toSelection } from "./links.js";
import { plotted } from "./plot.js";
import { sortableTable } from "./table.js";

/** @import { Scope } from "./narrowed/scope.js" */

/** @param {Steps} steps @param {number[]} shown The places of some steps in its columns. */
function stepPlots(steps, shown) {
  const column = (/** @type {number[]} */ values) => shown.map((place) => values[place]);
  const x = column(steps.index);
  /** @param {number} point */
  const choose = (point) => address.jump("timeline", toSelection("step", x[point]));
  /** @type {Plot["zoom"]} */
  const zoom = (first, last) => address.go("iterations", { iterations: `${first}_${last}` });
  const common = { x, xLabel: "Iteration", format: duration, choose, zoom };
  const times = plotted({
    ...common,
    yLabel: "Time, mean over the ranks",
    series: [
      { label: "Whole", colour: "text", values: column(steps.time_ns) },
      { label: "Computation", colour: "collective", values: column(steps.computation_ns), dash: [8, 3] },
      { label: "MPI", colour: "p2p", values: column(steps.mpi_ns) },
      { label: "Waiting", colour: "waiting", values: column(steps.waiting_ns), dash: [2, 2] },
    ],
  });
  const spread = plotted({
    ...common,
    yLabel: "Computation of one rank",
    series: [
      { label: "Most", colour: "waiting", values: column(steps.max_computation_ns) },
      { label: "Least", colour: "p2p", values: column(steps.min_computation_ns) },
    ],
  });
  const series = [{ label: "Sent", colour: "p2p", values: column(steps.bytes_sent) }];
  return [
    times,
    sideBySide(spread, plotted({ ...common, yLabel: "Bytes sent by all ranks", format: bytes, series })),
  ];
}

/** @param {Steps} steps @param {number[]} shown */
function stepTable(steps, shown) {
  /** @type {Column<number>[]} */
  const columns = [
    {
      title: "Iteration",
      value: (at) => steps.index[at],
      format: String,
      show: (at, text) => timelineLink(text, toSelection("step", steps.index[at])),
    },
    { title: "Time", value: (at) => steps.time_ns[at], format: duration },
    { title: "Computation", value: (at) => steps.computation_ns[at], format: duration },
    { title: "MPI", value: (at) => steps.mpi_ns[at], format: duration },
    { title: "Waiting", value: (at) => steps.waiting_ns[at], format: duration },
    { title: "Sent", value: (at) => steps.bytes_sent[at], format: bytes },
  ];
  return sortableTable("steps", columns, shown, "Time");
}

/** @param {Steps | null} steps @param {Scope} scope */
export function iterationsSection(steps, scope) {
  if (!steps) {
    const [region, site] = ["--region", "trace-tools iterations --site FILE:LINE"].map(code);
    return [
      absent(
        "No time steps were found in the single calls. Name a region with ",
        region,
        ", or a call with ",
        site,
        ".",
      ),
    ];
  }
  const body = scope.following(["iterations"], ({ range: [from, to] = [0, Number.POSITIVE_INFINITY] }) => {
    const zoomed = address.numbers("iterations", 2);
    const shown = [...steps.index.keys()]
      .filter((at) => steps.start_ns[at] < to && steps.start_ns[at] + steps.max_ns[at] > from)
      .filter((at) => !zoomed || (steps.index[at] >= zoomed[0] && steps.index[at] <= zoomed[1]));
    const zoomOut = zoomed && changeButton("Zoom out", { iterations: undefined });
    if (shown.length === 0) return [absent("No step that is plotted reaches into this range."), zoomOut];
    const hint = note("Click a step to see it in the timeline. Drag across a plot to zoom in. ", zoomOut);
    return [...stepPlots(steps, shown), hint, stepTable(steps, shown)];
  });
  return [sentenceList(steps.sentences), body];
}

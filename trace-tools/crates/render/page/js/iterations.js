// How the time steps differ.

import { absent, code, element, note, sentenceList } from "./dom.js";
import { bytes, duration } from "./format.js";
import { plotted } from "./plot.js";

/** @param {Steps | null} steps */
export function iterationsSection(steps) {
  if (!steps) {
    const command = code("trace-tools iterations --site FILE:LINE");
    return [
      absent(
        "No time steps were found in the single calls. Name a region with ",
        code("--region"),
        ", or a call with ",
        command,
        ".",
      ),
    ];
  }
  const common = { x: steps.index, xLabel: "Iteration", format: duration };
  const times = plotted({
    ...common,
    yLabel: "Time, mean over the ranks",
    series: [
      { label: "Whole", colour: "text", values: steps.time_ns },
      { label: "Computation", colour: "collective", values: steps.computation_ns, dash: [8, 3] },
      { label: "MPI", colour: "p2p", values: steps.mpi_ns },
      { label: "Waiting", colour: "waiting", values: steps.waiting_ns, dash: [2, 2] },
    ],
  });
  const spread = plotted({
    ...common,
    yLabel: "Computation of one rank",
    series: [
      { label: "Most", colour: "waiting", values: steps.max_computation_ns },
      { label: "Least", colour: "p2p", values: steps.min_computation_ns },
    ],
  });
  const series = [{ label: "Sent", colour: "p2p", values: steps.bytes_sent }];
  const sent = plotted({ ...common, yLabel: "Bytes sent by all ranks", format: bytes, series });
  return [
    sentenceList(steps.sentences),
    times,
    element("div", { class: "columns" }, spread, sent),
    note("Drag across a plot to zoom in, and double-click to zoom out."),
  ];
}

// Who sends how much to whom: the heat map, its choices, and the heaviest pairs.

import { address } from "./address.js";
import { choice, chosenOf } from "./controls.js";
import { absent, element, note, sideBySide, toolbar } from "./dom.js";
import { bytes, plural, TRAFFIC_NAMES } from "./format.js";
import { HeatMapView } from "./heat-map.js";
import { timelineLink, toLongest } from "./links.js";
import { sortableTable } from "./table.js";

/** @import { Scope } from "./narrowed/scope.js" */

/** @type {[Measure, string][]} */
const MEASURES = [
  ["bytes", "Bytes"],
  ["messages", "Messages"],
];
/** @type {[string, string][]} */
const HEAT_SCALES = [
  ["linear", "Linear"],
  ["log", "Logarithmic"],
];
/** @type {[string, string][]} */
const MATRIX_AXES = [
  ["rank", "Rank"],
  ["host", "Host"],
];

/** @param {HeatMap} matrix @param {string} from @param {string} to */
const toPair = ({ traffic, by }, from, to) => toLongest({ traffic, by, from, to });

/** @param {HeatMap} matrix */
function heaviestPairs(matrix) {
  const [size, messages] = [matrix.bytes, matrix.messages].map((cells) => cells.reduce((a, b) => a + b, 0));
  /** @type {Column<HeatMap["heaviest"][number]>[]} */
  const columns = [
    { title: `From ${matrix.by}`, value: (pair) => pair[0] },
    { title: `To ${matrix.by}`, value: (pair) => pair[1] },
    { title: "Bytes", value: (pair) => pair[2].bytes, format: bytes },
    {
      title: "Messages",
      value: (pair) => pair[2].messages,
      show: ([from, to], text) => timelineLink(text, toPair(matrix, from, to)),
    },
  ];
  const total = note(`${bytes(size)} in ${plural(messages, "message")}. The pairs with the most bytes:`);
  return element("div", {}, total, sortableTable("pairs", columns, matrix.heaviest, "Bytes"));
}

/** @param {Page} page @param {Scope} scope */
export function matrixSection({ traffic: { matrices }, timeline }, scope) {
  if (matrices.length === 0)
    return [absent("No rank sends data to another here. If filters are in force, widen them.")];
  /** @type {[TrafficKind, string][]} */
  const kinds = [...new Set(matrices.map((each) => each.traffic))].map((kind) => [kind, TRAFFIC_NAMES[kind]]);
  const controls = toolbar(
    choice("matrix.traffic", "Traffic", kinds),
    choice("matrix.show", "Show", MEASURES),
    choice("matrix.scale", "Scale", HEAT_SCALES),
    matrices.some((each) => each.by === "host") && choice("matrix.by", "By", MATRIX_AXES),
  );
  const body = scope.following(["matrix"], (figures) => {
    const [traffic, by] = [chosenOf("matrix.traffic", kinds), chosenOf("matrix.by", MATRIX_AXES)];
    const all = figures.matrices ?? matrices;
    const matrix = all.find((each) => each.traffic === traffic && each.by === by) ?? all[0];
    const isLogarithmic = chosenOf("matrix.scale", HEAT_SCALES) === "log";
    const map = new HeatMapView(matrix, chosenOf("matrix.show", MEASURES), isLogarithmic, (row, column) => {
      if (timeline) address.jump("timeline", toPair(matrix, matrix.senders[row], matrix.receivers[column]));
    });
    return [
      !figures.matrices && note("The matrix is still that of the whole run: its calls have too many peers."),
      sideBySide(map.node, heaviestPairs(matrix)),
    ];
  });
  return [controls, body, timeline && note("Click a cell for its calls in the timeline.")];
}

// Who sends how much to whom: the heat map, its choices, and the heaviest pairs.

import { absent, choice, element, fill, note, toolbar } from "./dom.js";
import { bytes, plural, TRAFFIC_NAMES } from "./format.js";
import { HeatMapView } from "./heat-map.js";
import { sortableTable } from "./table.js";

/** @type {[Measure, string][]} */
export const MEASURES = [
  ["bytes", "Bytes"],
  ["messages", "Messages"],
];

/** @param {TrafficKind[]} kinds @returns {[TrafficKind, string][]} */
export const trafficOptions = (kinds) => [...new Set(kinds)].map((kind) => [kind, TRAFFIC_NAMES[kind]]);

/** @param {HeatMap} matrix */
function heaviestPairs(matrix) {
  const [size, messages] = [matrix.bytes, matrix.messages].map((cells) => cells.reduce((a, b) => a + b, 0));
  /** @type {Column<HeatMap["heaviest"][number]>[]} */
  const columns = [
    { title: `From ${matrix.by}`, value: (pair) => pair[0] },
    { title: `To ${matrix.by}`, value: (pair) => pair[1] },
    { title: "Bytes", value: (pair) => pair[2].bytes, format: bytes },
    { title: "Messages", value: (pair) => pair[2].messages },
  ];
  const total = note(`${bytes(size)} in ${plural(messages, "message")}. The pairs with the most bytes:`);
  return element("div", {}, total, sortableTable(columns, matrix.heaviest, "Bytes"));
}

/** @param {HeatMap[]} matrices */
export function matrixSection(matrices) {
  if (matrices.length === 0)
    return [absent("No rank sends data to another here. If filters are in force, widen them.")];
  const chosen = { traffic: matrices[0].traffic, by: "rank", measure: MEASURES[0][0], scale: "linear" };
  const holder = element("div", { class: "columns" });
  /** @param {Partial<typeof chosen>} change */
  function show(change) {
    const { traffic, by, measure, scale } = Object.assign(chosen, change);
    const matrix = matrices.find((each) => each.traffic === traffic && each.by === by) ?? matrices[0];
    fill(holder, new HeatMapView(matrix, measure, scale === "log").node, heaviestPairs(matrix));
  }
  show({});
  const controls = toolbar(
    choice("Traffic", trafficOptions(matrices.map((each) => each.traffic)), chosen.traffic, (traffic) =>
      show({ traffic }),
    ),
    choice("Show", MEASURES, chosen.measure, (measure) => show({ measure })),
    choice(
      "Scale",
      [
        ["linear", "Linear"],
        ["log", "Logarithmic"],
      ],
      "linear",
      (scale) => show({ scale }),
    ),
    matrices.some((each) => each.by === "host") &&
      choice(
        "By",
        [
          ["rank", "Rank"],
          ["host", "Host"],
        ],
        "rank",
        (by) => show({ by }),
      ),
  );
  return [controls, holder];
}

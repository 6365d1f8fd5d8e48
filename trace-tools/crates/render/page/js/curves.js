// Measurements and a fitted curve over the number of ranks, each with its interval.

import { element, fill, shape, swatch } from "./dom.js";
import { count, plural } from "./format.js";
import { keepDrawn } from "./theme.js";
import { explain } from "./tooltip.js";

const CURVES_HEIGHT = 280;
const CURVES_MARGIN = { left: 70, right: 24, top: 12, bottom: 42 };

/** Maps values to pixels. @param {number[]} values @param {number[]} pixels @param {boolean} logarithmic */
function curveAxis(values, [first, last], logarithmic) {
  const usable = values.filter((value) => Number.isFinite(value) && value > 0);
  const [least, most] = [logarithmic ? Math.min(...usable) / 1.15 : 0, Math.max(...usable) * 1.15];
  const forth = logarithmic ? Math.log : Number;
  const share = (/** @type {number} */ value) =>
    (forth(Math.max(least, Math.min(most, value))) - forth(least)) / (forth(most) - forth(least));
  return { least, most, at: (/** @type {number} */ value) => first + (last - first) * share(value) };
}

/** Round values on an axis, at least `room` pixels apart.
 * @param {ReturnType<typeof curveAxis>} axis @param {number[]} candidates Ascending. @param {number} room */
function curveTicks({ least, most, at }, candidates, room) {
  /** @type {number[]} */
  const ticks = [];
  for (const value of candidates.filter((each) => each >= least && each <= most)) {
    if (ticks.length === 0 || Math.abs(at(value) - at(ticks[ticks.length - 1])) >= room) ticks.push(value);
  }
  return ticks;
}

/** @param {ReturnType<typeof curveAxis>} axis */
function roundValues({ least, most }) {
  const decade = 10 ** Math.floor(Math.log10(least > 0 ? least : most / 3));
  if (most < least * 8 || least === 0) return Array.from({ length: 200 }, (_, step) => (step * decade) / 2);
  return Array.from({ length: 60 }, (_, step) => [1, 2, 5][step % 3] * decade * 10 ** Math.floor(step / 3));
}

/** @param {Curves} curves @param {number} width */
function curveShapes({ title, format, logarithmic, measured, predicted, fitted, ideal }, width) {
  const { left, right, top, bottom } = CURVES_MARGIN;
  const [all, base] = [[...measured, ...predicted, ...fitted], CURVES_HEIGHT - bottom];
  const counts = [...new Set(all.map((point) => point.ranks))].sort((a, b) => a - b);
  const x = curveAxis(counts, [left, width - right], true);
  const y = curveAxis(
    [...all.flatMap(({ value, low, high }) => [value, low, high]), ...counts.map(ideal)],
    [base, top],
    logarithmic,
  );
  const line = (/** @type {number[][]} */ points) =>
    points.map(([ranks, value]) => `${x.at(ranks)},${y.at(value)}`).join(" ");
  const named = [...measured, ...predicted].map((point) => point.ranks).sort((a, b) => a - b);
  const band = [
    ...fitted.map((point) => [point.ranks, point.low]),
    ...fitted.map((point) => [point.ranks, point.high]).reverse(),
  ];

  /** @param {CurvePoint} point @param {string} kind */
  function mark({ ranks, value, low, high }, kind) {
    const group = shape("g", {
      class: kind,
      tabindex: 0,
      "data-ranks": ranks,
      "data-values": `${low} ${value} ${high}`,
    });
    const whisker = `M${x.at(ranks) - 5},${y.at(low)} h10 m-5,0 V${y.at(high)} m-5,0 h10`;
    fill(group, shape("path", { d: whisker }), shape("circle", { cx: x.at(ranks), cy: y.at(value), r: 4 }));
    group.ariaLabel = `${plural(ranks, "rank")}, ${kind}: ${format(value)}`;
    explain(group, {
      title: `${plural(ranks, "rank")}, ${kind}`,
      facts: [
        [title, format(value)],
        ["Range", low < high && `${format(low)} to ${format(high)}`],
      ],
    });
    return group;
  }
  return [
    ...curveTicks(y, roundValues(y), 32).flatMap((value) => [
      shape("path", { class: "grid", d: `M${left},${y.at(value)} H${width - right}` }),
      shape("text", { x: left - 6, y: y.at(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    ...curveTicks(x, named, 40).map((ranks) =>
      shape("text", { x: x.at(ranks), y: base + 18, "text-anchor": "middle" }, count(ranks)),
    ),
    shape("text", { x: (left + width - right) / 2, y: base + 36, "text-anchor": "middle" }, "Ranks"),
    fitted.length > 0 && shape("polygon", { class: "band", points: line(band) }),
    shape("polyline", { class: "ideal", points: line(counts.map((ranks) => [ranks, ideal(ranks)])) }),
    shape("polyline", {
      class: "fitted",
      points: line((fitted.length > 0 ? fitted : measured).map((point) => [point.ranks, point.value])),
    }),
    ...measured.map((point) => mark(point, "measured")),
    ...predicted.map((point) => mark(point, "predicted")),
  ];
}

/** @param {Curves} curves */
export function curvesPlot(curves) {
  const drawing = shape("svg", {
    height: CURVES_HEIGHT,
    width: "100%",
    role: "group",
    "aria-label": curves.title,
  });
  const node = element("div", { class: "curves" }, element("h3", {}, curves.title), drawing);
  keepDrawn(node, () => fill(drawing, ...curveShapes(curves, node.clientWidth)));
  return node;
}

/** @param {boolean} hasFormula */
export function curvesLegend(hasFormula) {
  return element(
    "div",
    { class: "legend" },
    swatch("var(--text)", "Measured: the median, and the range of the repeats"),
    hasFormula && swatch("var(--p2p)", "The formula and its predictions"),
    hasFormula && swatch("color-mix(in srgb, var(--p2p) 25%, transparent)", "The range that the runs allow"),
    swatch(
      "repeating-linear-gradient(90deg, var(--muted) 0 4px, transparent 4px 6px) center / 100% 2px no-repeat",
      "Perfect",
    ),
  );
}

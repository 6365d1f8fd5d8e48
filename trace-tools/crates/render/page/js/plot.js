// Line and bar plots, drawn by uPlot in the page's theme.

import { element } from "./dom.js";
import { colour, keepDrawn } from "./theme.js";

/** @param {Plot} plot @param {Plot["series"][number]} series @param {number} index */
function seriesOptions(plot, series, index) {
  const ink = colour(series.colour);
  /** @type {uPlot.Series} */
  const common = { label: series.label, stroke: ink, value: (_, y) => (y === null ? "" : plot.format(y)) };
  if (!plot.bars) return { ...common, width: 1.5, dash: series.dash, points: { show: plot.x.length < 60 } };
  // Two series stand side by side.
  const paired = plot.series.length === 2;
  const align = paired ? (index === 0 ? -1 : 1) : 0;
  const paths = uPlot.paths.bars?.({ size: [paired ? 0.4 : 0.8, 56], align });
  return { ...common, fill: ink, width: 0, points: { show: false }, paths };
}

/** @param {Plot} plot @param {uPlot} chart */
function zoomToDragged(plot, chart) {
  const { left, width } = chart.select;
  const [from, to] = [left, left + width].map((at) => Math.round(chart.posToVal(at, "x")));
  // Zooming replaces the chart, which is still handling the drag.
  if (width > 0) queueMicrotask(() => plot.zoom?.(from, to));
}

/** @param {Plot} plot @param {number} width @returns {uPlot.Options} */
function plotOptions(plot, width) {
  const line = { stroke: colour("line"), width: 1 };
  const axis = { stroke: colour("muted"), labelFont: "12px system-ui, sans-serif", ticks: line, grid: line };
  const xText = plot.xText ?? String;
  const [first, last] = [plot.x[0], plot.x[plot.x.length - 1]];
  const margin = (plot.x.length > 1 ? (last - first) / (plot.x.length - 1) : 1) * 0.6;
  /** @type {(x: number) => string} */
  const tick = (x) => (x < first || x > last ? "" : (plot.xTick ?? xText)(x));
  return {
    width,
    height: 250,
    cursor: {
      y: false,
      points: { show: !plot.bars },
      drag: { x: Boolean(plot.zoom), setScale: false, dist: 4 },
    },
    hooks: { setSelect: [(chart) => zoomToDragged(plot, chart)] },
    scales: {
      x: { time: false, range: (_, min, max) => [min - margin, max + margin] },
      y: { range: (_, __, max) => [0, max > 0 ? max * 1.08 : 1] },
    },
    axes: [
      {
        ...axis,
        label: plot.xLabel,
        size: 32,
        grid: { show: false },
        incrs: wholeSteps(),
        values: (_, xs) => xs.map(tick),
      },
      {
        ...axis,
        label: plot.yLabel,
        size: 72,
        incrs: wholeSteps(),
        values: (_, ys) => ys.map((y) => roundly(plot.format(y))),
      },
    ],
    series: [
      { label: plot.xLabel, value: (_, x) => (x === null ? "" : xText(x)) },
      ...plot.series.map((series, index) => seriesOptions(plot, series, index)),
    ],
  };
}

/** `5.00 ms` as `5 ms`. @param {string} text */
const roundly = (text) => text.replace(/\.0+(?!\d)/, "");

/** 1, 2, 5, 10 and so on: there is no half of a message, byte or nanosecond. */
function wholeSteps() {
  return Array.from({ length: 57 }, (_, step) => [1, 2, 5][step % 3] * 10 ** Math.floor(step / 3));
}

/** The arrow keys move the cursor, whose values the legend shows. Enter and a click choose its point.
 * @param {HTMLElement} node @param {Plot} plot @param {() => uPlot | undefined} current */
function listenToPlot(node, plot, current) {
  let pressedAt = 0;
  const choose = () => {
    const index = current()?.cursor.idx;
    if (typeof index === "number") plot.choose?.(index);
  };
  node.addEventListener("pointerdown", (event) => {
    pressedAt = event.clientX;
  });
  node.addEventListener("pointerup", (event) => {
    if (event.target === current()?.over && Math.abs(event.clientX - pressedAt) < 3) choose();
  });
  node.addEventListener("keydown", (event) => {
    if (event.key === "Enter") return choose();
    const [chart, last] = [current(), plot.x.length - 1];
    const index = chart?.cursor.idx ?? -1;
    const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
    if (!chart || next === undefined || event.altKey) return;
    event.preventDefault();
    chart.setCursor({ left: chart.valToPos(plot.x[Math.max(0, Math.min(last, next))], "x"), top: 1 });
  });
}

/** @param {Plot} plot */
export function plotted(plot) {
  const label = `${plot.yLabel} by ${plot.xLabel}. Arrow keys move between the points`;
  const node = element("div", { class: "plot", role: "application", tabindex: "0", "aria-label": label });
  /** @type {uPlot | undefined} */
  let chart;
  keepDrawn(node, () => {
    chart?.destroy();
    chart = new uPlot(
      plotOptions(plot, node.clientWidth),
      [plot.x, ...plot.series.map((s) => s.values)],
      node,
    );
  });
  listenToPlot(node, plot, () => chart);
  return node;
}

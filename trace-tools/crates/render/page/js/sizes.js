// The sizes of the messages, in powers of two.

import { absent, choice, element, fill, toolbar } from "./dom.js";
import { bytes, count, shortCount } from "./format.js";
import { trafficOptions } from "./matrix.js";
import { plotted } from "./plot.js";

/** Class 0 holds empty messages, and class n those of n bits. @param {number} size */
const sizeClass = (size) => (size === 0 ? 0 : Math.round(Math.log2(size)) + 1);

/** @param {number} index */
const leastOfClass = (index) => (index === 0 ? 0 : 2 ** (index - 1));

/** @param {number} size A power of two, or 0. */
function binaryBytes(size) {
  const unit = Math.floor(Math.log2(Math.max(size, 1)) / 10);
  return `${size / 1024 ** unit} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit]}`;
}

/** @param {SizeRow[]} rows @param {Measure} measure */
function histogram(rows, measure) {
  const classes = rows.map((row) => sizeClass(row.least));
  const first = Math.max(0, Math.min(...classes) - 1);
  const x = Array.from({ length: Math.max(...classes) + 2 - first }, (_, index) => first + index);
  const label = measure === "bytes" ? "Bytes" : "Messages";
  return plotted({
    x,
    xLabel: "Message size",
    xText: (index) => `${count(leastOfClass(index))} to ${count(2 ** index - 1)} B`,
    xTick: (index) => binaryBytes(leastOfClass(index)),
    yLabel: label,
    format: measure === "bytes" ? bytes : shortCount,
    bars: true,
    series: [
      { label, colour: "p2p", values: x.map((index) => rows[classes.indexOf(index)]?.[measure] ?? 0) },
    ],
  });
}

/** @param {SizeRow[]} sizes */
export function sizesSection(sizes) {
  if (sizes.length === 0) return [absent("No message is sent here. If filters are in force, widen them.")];
  const holder = element("div", { class: "columns" });
  /** @param {TrafficKind} traffic */
  function show(traffic) {
    const rows = sizes.filter((row) => row.traffic === traffic);
    fill(holder, histogram(rows, "messages"), histogram(rows, "bytes"));
  }
  show(sizes[0].traffic);
  return [
    toolbar(choice("Traffic", trafficOptions(sizes.map((row) => row.traffic)), sizes[0].traffic, show)),
    holder,
  ];
}

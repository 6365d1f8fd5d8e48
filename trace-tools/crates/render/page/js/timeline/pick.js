// What lies under the pointer, in words.

import { bytes, count, duration, percent, titled } from "../format.js";
import { instant } from "./axes.js";
import { arrowLine } from "./marks.js";
import { rowLabel } from "./model.js";
import { clamp } from "./view.js";

/** @import { Model } from "./model.js" */
/** @import { View } from "./view.js" */

/** @param {Model} model @param {number} row @returns {[string, string]} */
function whereFact(model, row) {
  const { host } = model.rows[row];
  return ["On", host ? `${rowLabel(model.rows[row])} (${host})` : rowLabel(model.rows[row])];
}

/** @param {Model} model @param {number} row @param {number} index @returns {Picked} */
export function describeCall(model, row, index) {
  const { callSpans } = model.rows[row];
  const calls = /** @type {RowCalls} */ (model.rows[row].calls);
  const [start, end, fold] = [callSpans.starts[index], callSpans.ends[index], calls.folds[index]];
  const kind = model.data.kinds[calls.kinds[index]];
  return {
    title: model.functionOf(calls.kinds[index]).name,
    stretch: { row, start, end },
    facts: [
      whereFact(model, row),
      ["Began", instant(start, Math.max(1, end - start) / 100)],
      [kind.unfinished ? "Still in it after" : "Took", duration(end - start)],
      ["Failed polls", fold && `${count(fold[0])}, with ${duration(fold[1])} inside MPI`],
      ["Arguments", kind.detail],
      ["Called from", model.data.places[kind.place]],
    ],
  };
}

/** @param {Model} model @param {number} row @param {number} time @returns {Picked} */
function describeBin(model, row, time) {
  const { bin_ns, functions } = model.data;
  const bins = /** @type {RowBins} */ (model.rows[row].bins);
  const bin = clamp(Math.floor((time - model.data.start) / bin_ns), 0, bins.mpi.length - 1);
  const start = model.data.start + bin * bin_ns;
  return {
    title: `${duration(bin_ns)} from ${instant(start, bin_ns)}`,
    stretch: { row, start, end: start + bin_ns },
    facts: [
      whereFact(model, row),
      ["In MPI", percent(bins.mpi[bin] / 1000)],
      ["Waiting", percent(bins.waiting[bin] / 1000)],
      ["Mostly in", bins.mpi[bin] > 0 && functions[bins.functions[bin]].name],
    ],
  };
}

/** @param {Model} model @param {number} row @param {number} time @returns {Picked | undefined} */
function describeGap(model, row, time) {
  const { calls, callSpans } = model.rows[row];
  const next = callSpans.starts.findIndex((start) => start > time);
  if (!calls || next < 1) return undefined;
  const [start, end] = [callSpans.reach[next - 1], callSpans.starts[next]];
  const [after, before] = [calls.kinds[next - 1], calls.kinds[next]].map((kind) =>
    [model.functionOf(kind).name, model.data.places[model.data.kinds[kind].place]]
      .filter(Boolean)
      .join(" in "),
  );
  return {
    title: "Between calls",
    stretch: { row, start, end },
    facts: [whereFact(model, row), ["Took", duration(end - start)], ["After", after], ["Before", before]],
  };
}

/** @param {Model} model @param {Arrow} arrow @returns {Picked} */
function describeArrow(model, [from, sent, to, received, size, tag]) {
  return {
    title: `Message of ${bytes(size)}`,
    facts: [
      ["From", rowLabel(model.rows[from])],
      ["To", rowLabel(model.rows[to])],
      ["Tag", String(tag)],
      ["Sent to received", duration(received - sent)],
    ],
  };
}

/** @param {number} x @param {number} y @param {number[]} line */
function distanceToLine(x, y, [x0, y0, x1, y1]) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0, 1);
  return Math.hypot(x - x0 - along * dx, y - y0 - along * dy);
}

/** @param {Model} model @param {View} view @param {Arrow[]} arrows @param {number} x @param {number} y
 * @returns {Picked | undefined} */
export function pick(model, view, arrows, x, y) {
  const [row, time, slack] = [Math.floor(view.rowAt(y)), view.timeAt(x), view.nanosPerPixel * 2];
  if (x < view.left || !view.showsRow(row)) return undefined;
  const { bins, callSpans, waits, waitSpans, idle } = model.rows[row];
  const call = callSpans.nearest(time, slack);
  const wait = waits[waitSpans.nearest(time, slack)];
  const arrow = call < 0 && arrows.find((each) => distanceToLine(x, y, arrowLine(view, each)) < 3);
  if (arrow) return describeArrow(model, arrow);
  const picked = bins
    ? describeBin(model, row, time)
    : call < 0
      ? describeGap(model, row, time)
      : describeCall(model, row, call);
  const idleShare = idle?.[Math.floor((time - model.data.home[0]) / model.data.idle_step_ns)];
  if (idleShare !== undefined) picked?.facts.push(["Idle threads", percent(idleShare / 1000)]);
  if (!picked || !wait) return picked;
  picked.facts.push([titled(wait.pattern), `${duration(wait.time)}. Click for its cause`]);
  return { ...picked, wait };
}

// What is drawn over the rows: the names of calls, messages, the critical path and the selection.

import { count } from "../format.js";
import { colour } from "../theme.js";
import { rowGap } from "./lanes.js";
import { callAt, GROUPS } from "./model.js";
import { AXIS_HEIGHT, clamp, NAMED_ROW_HEIGHT } from "./view.js";

/** @import { Search } from "./search.js" */
/** @import { Sight } from "./sight.js" */
/** @import { View } from "./view.js" */

/** A narrower call has no edge and no name. */
const NAMED_CALL_PIXELS = 6;

/** @param {View} view @param {number} row */
const middleOf = (view, row) => view.y(row + 0.5) + rowGap(view) / 2;

/** The part of an interval that is in sight, or just beyond. @param {View} view @param {number} start @param {number} end */
function pixelsOf(view, start, end) {
  return [start, end].map((time) => clamp(view.x(time), view.left - 3, view.left + view.width + 3));
}

/** @param {CanvasRenderingContext2D} context @param {Sight} sight */
export function drawCallNames(context, { model, view, loaded, hasCalls }) {
  if (view.rowHeight < NAMED_ROW_HEIGHT || !hasCalls) return;
  const [edge, plates, ink] = [colour("panel"), GROUPS.map(([name]) => colour(name)), colour("on-colour")];
  const shortest = NAMED_CALL_PIXELS * view.nanosPerPixel;
  context.textAlign = "left";
  for (const piece of loaded.filter(({ row }) => view.showsRow(row))) {
    const { starts, ends } = piece.contents.calls;
    let free = 0;
    for (let index = 0; index < starts.length && starts[index] <= view.to; index++) {
      if (ends[index] < view.from || ends[index] - starts[index] < shortest) continue;
      const { row, start, end, form, calls } = callAt(piece, index);
      const [left, right] = pixelsOf(view, start, end);
      context.fillStyle = edge;
      context.fillRect(Math.round(left) - 1, view.y(row), 1, view.rowHeight);
      const { name, group } = model.functionOf(form.kind);
      const counted = form.isFold ? `${name} × ${count(calls)}` : name;
      const x = Math.max(left, view.left, free) + 3;
      const wordings =
        x + 30 < right
          ? [form.isFinished ? counted : `${counted}, never returned`, counted, counted.slice(4)]
          : [];
      const text = wordings.find((wording) => x + context.measureText(wording).width + 8 < right);
      if (!text) continue;
      free = x + context.measureText(text).width + 6;
      context.fillStyle = plates[group];
      context.fillRect(x, middleOf(view, row) - 7, free - x, 14);
      context.fillStyle = ink;
      context.fillText(text, x + 3, middleOf(view, row) + 1);
    }
  }
}

/** Marks some spans of a row, with one rectangle for all that touch on the screen.
 * @param {CanvasRenderingContext2D} context @param {View} view @param {number} top @param {number} height
 * @param {{starts: Float64Array, ends: Float64Array}} spans @param {(index: number) => boolean} [isMarked] */
function markSpans(context, view, top, height, { starts, ends }, isMarked) {
  const { from, to, nanosPerPixel } = view;
  let [first, last] = [0, Number.NEGATIVE_INFINITY];
  const flush = () => {
    const [left, right] = pixelsOf(view, first, last);
    if (first <= last) context.fillRect(left, top, Math.max(right - left, isMarked ? 2 : 0.2), height);
  };
  for (let index = 0; index < starts.length; index++) {
    if (ends[index] < from || starts[index] > to || isMarked?.(index) === false) continue;
    if (starts[index] > last + nanosPerPixel / 2) {
      flush();
      first = starts[index];
    }
    last = Math.max(last, ends[index]);
  }
  flush();
}

/** Underlines what a search has found. @param {CanvasRenderingContext2D} context @param {Sight} sight @param {Search} search */
export function drawFound(context, { view, loaded, hasCalls }, search) {
  const height = clamp(view.rowHeight / 6, 2, 5);
  context.fillStyle = colour("found");
  for (const piece of loaded.filter(({ row }) => hasCalls && view.showsRow(row))) {
    markSpans(context, view, view.y(piece.row + 1) - height, height, search.spansOf(piece), (index) =>
      search.finds(piece, index),
    );
  }
}

/** @param {CanvasRenderingContext2D} context @param {number[]} line Its start's x and y, then its end's. */
function drawArrow(context, [x0, y0, x1, y1]) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  context.beginPath();
  context.moveTo(x0, y0);
  context.lineTo(x1, y1);
  context.stroke();
  context.beginPath();
  context.moveTo(x1, y1);
  for (const side of [-0.4, 0.4])
    context.lineTo(x1 - 8 * Math.cos(angle + side), y1 - 8 * Math.sin(angle + side));
  context.fill();
}

/** @param {View} view @param {Omit<Arrow, "bytes" | "tag">} arrow */
export function arrowLine(view, { from, sent, to, received }) {
  // In high rows, arrows end off the middle, clear of the calls' names.
  const lean = Math.sign(to - from) * (view.rowHeight < 24 ? 0 : Math.min(view.rowHeight / 4, 12));
  return [view.x(sent), middleOf(view, from) + lean, view.x(received), middleOf(view, to) - lean];
}

/** @param {CanvasRenderingContext2D} context @param {View} view @param {Arrow[]} arrows */
export function drawArrows(context, view, arrows) {
  context.save();
  context.strokeStyle = context.fillStyle = colour("text");
  context.globalAlpha = arrows.length > 100 ? 0.45 : 0.8;
  for (const arrow of arrows) drawArrow(context, arrowLine(view, arrow));
  context.restore();
}

/** Where calls are summed, the path is on the row that has most of it in each bin.
 * @param {CanvasRenderingContext2D} context @param {Sight} sight */
export function drawCriticalPath(context, { model, view, loaded, hasCalls, sums, summed }) {
  const thickness = clamp(rowGap(view) - 1, 2, 4);
  const topOf = (/** @type {number} */ row) =>
    Math.round(view.y(row)) + Math.max(0, rowGap(view) - thickness);
  context.fillStyle = colour("critical");
  for (const { row, contents } of loaded.filter(({ row }) => hasCalls && view.showsRow(row))) {
    markSpans(context, view, topOf(row), thickness, contents.segments);
  }
  const [origin] = model.data.home;
  for (const [from, to] of sums ? summed : []) {
    const lastBin = Math.min(sums.bins - 1, Math.floor((to - origin) / sums.bin_ns));
    for (let bin = Math.max(0, Math.floor((from - origin) / sums.bin_ns)); bin <= lastBin; bin++) {
      const [row, start] = [sums.critical[bin] - 1, origin + bin * sums.bin_ns];
      const [left, right] = pixelsOf(view, Math.max(from, start), Math.min(to, start + sums.bin_ns));
      if (view.showsRow(row)) context.fillRect(left, topOf(row), right - left, thickness);
    }
  }
}

/** @param {CanvasRenderingContext2D} context @param {View} view @param {Stretch} stretch @param {string} [label] */
function drawOutline(context, view, { row, start, end }, label) {
  const [left, right] = pixelsOf(view, start, end);
  const top = view.y(row) + rowGap(view);
  context.strokeRect(left, top, Math.max(2, right - left), Math.max(2, view.rowHeight - rowGap(view) - 1));
  if (!label || view.rowHeight < NAMED_ROW_HEIGHT || right - left < 60) return;
  // At the far end, clear of a call's name, which is at the start.
  const width = context.measureText(label).width + 8;
  context.save();
  context.fillRect(right - width, top, width, 14);
  context.fillStyle = colour("panel");
  context.textAlign = "center";
  context.fillText(label, right - width / 2, top + 7);
  context.restore();
}

/** @param {CanvasRenderingContext2D} context @param {View} view @param {Selected} selected */
export function drawSelection(context, view, { stretch, related, arrow, band }) {
  context.save();
  context.strokeStyle = context.fillStyle = colour("text");
  context.lineWidth = 2;
  context.font = "bold 12px system-ui, sans-serif";
  if (stretch) drawOutline(context, view, stretch);
  if (band) {
    const [left, right] = pixelsOf(view, band[0], band[1]);
    context.strokeRect(left, AXIS_HEIGHT + 1, right - left, view.height);
  }
  context.setLineDash([5, 3]);
  for (const [label, other] of related ?? []) drawOutline(context, view, other, label);
  if (arrow && !stretch) {
    context.setLineDash([]);
    Object.assign(context, { strokeStyle: colour("found"), fillStyle: colour("found"), lineWidth: 3 });
  }
  if (arrow) drawArrow(context, arrowLine(view, arrow));
  context.restore();
}

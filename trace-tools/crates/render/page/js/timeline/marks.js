// What is drawn over the rows: the names of calls, messages, the critical path and the selection.

import { count } from "../format.js";
import { colour } from "../theme.js";
import { rowGap } from "./lanes.js";
import { GROUPS } from "./model.js";
import { clamp } from "./view.js";

/** @import { Model } from "./model.js" */
/** @import { View } from "./view.js" */

/** More arrows than this would hide the calls. */
const MOST_ARROWS = 400;

/** @param {View} view @param {number} row */
const middleOf = (view, row) => view.y(row + 0.5) + rowGap(view) / 2;

/** The part of an interval that is in sight, or just beyond. @param {View} view @param {number} start @param {number} end */
function pixelsOf(view, start, end) {
  return [start, end].map((time) => clamp(view.x(time), view.left - 3, view.left + view.width + 3));
}

/** @param {CanvasRenderingContext2D} context @param {Model} model @param {View} view */
export function drawCallNames(context, model, view) {
  if (view.rowHeight < 16) return;
  const [edge, plates, ink] = [colour("panel"), GROUPS.map(([name]) => colour(name)), colour("on-colour")];
  context.textAlign = "left";
  for (let row = view.firstRow; row < view.firstRow + view.rowCount; row++) {
    const { calls, callSpans } = model.rows[row];
    if (!calls) continue;
    let free = 0;
    callSpans.within(view.from, view.to, (index) => {
      const [left, right] = pixelsOf(view, callSpans.starts[index], callSpans.ends[index]);
      if (right - left < 6) return;
      context.fillStyle = edge;
      context.fillRect(Math.round(left) - 1, view.y(row), 1, view.rowHeight);
      const { name, group } = model.functionOf(calls.kinds[index]);
      const fold = calls.folds[index];
      const counted = fold ? `${name} × ${count(fold[0])}` : name;
      const full = model.data.kinds[calls.kinds[index]].unfinished ? `${counted}, never returned` : counted;
      const x = Math.max(left, view.left, free) + 3;
      const text = [full, counted, counted.slice(4)].find(
        (form) => x + context.measureText(form).width + 8 < right,
      );
      if (!text) return;
      free = x + context.measureText(text).width + 6;
      context.fillStyle = plates[group];
      context.fillRect(x, middleOf(view, row) - 7, free - x, 14);
      context.fillStyle = ink;
      context.fillText(text, x + 3, middleOf(view, row) + 1);
    });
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

/** @param {View} view @param {Arrow} arrow */
export function arrowLine(view, [from, sent, to, received]) {
  // Arrows end off the middle, clear of the calls' names.
  const lean = Math.sign(to - from) * Math.min(view.rowHeight / 4, 12);
  return [view.x(sent), middleOf(view, from) + lean, view.x(received), middleOf(view, to) - lean];
}

/** The messages in sight, and those of them to draw: all or none. @param {Model} model @param {View} view */
export function arrowsInSight(model, view) {
  const all = model.data.arrows.filter(
    ([from, sent, to, received]) =>
      received >= view.from && sent <= view.to && (view.showsRow(from) || view.showsRow(to)),
  );
  return { total: all.length, drawn: all.length <= MOST_ARROWS ? all : [] };
}

/** @param {CanvasRenderingContext2D} context @param {View} view @param {Arrow[]} arrows */
export function drawArrows(context, view, arrows) {
  context.save();
  context.strokeStyle = context.fillStyle = colour("text");
  context.globalAlpha = arrows.length > 100 ? 0.45 : 0.8;
  for (const arrow of arrows) drawArrow(context, arrowLine(view, arrow));
  context.restore();
}

/** @param {CanvasRenderingContext2D} context @param {Model} model @param {View} view */
export function drawCriticalPath(context, model, view) {
  const thickness = clamp(rowGap(view) - 1, 2, 4);
  context.fillStyle = colour("critical");
  for (const [row, start, end] of model.data.critical_path) {
    if (end < view.from || start > view.to || !view.showsRow(row)) continue;
    const [left, right] = pixelsOf(view, start, end);
    const top = Math.round(view.y(row)) + Math.max(0, rowGap(view) - thickness);
    context.fillRect(left, top, Math.max(right - left, 0.1), thickness);
  }
}

/** @param {CanvasRenderingContext2D} context @param {View} view @param {Stretch} stretch @param {string} [label] */
function drawOutline(context, view, { row, start, end }, label) {
  const [left, right] = pixelsOf(view, start, end);
  const top = view.y(row) + rowGap(view);
  context.strokeRect(left, top, Math.max(2, right - left), Math.max(2, view.rowHeight - rowGap(view) - 1));
  if (!label || view.rowHeight < 16 || right - left < 60) return;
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
export function drawSelection(context, view, selected) {
  context.save();
  context.strokeStyle = context.fillStyle = colour("text");
  context.lineWidth = 2;
  drawOutline(context, view, selected);
  const { cause } = selected;
  if (cause) {
    context.setLineDash([5, 3]);
    context.font = "bold 12px system-ui, sans-serif";
    drawOutline(context, view, cause, "cause");
    drawArrow(context, arrowLine(view, [cause.row, cause.end, selected.row, selected.end, 0, 0]));
  }
  context.restore();
}

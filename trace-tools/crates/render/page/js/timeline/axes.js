// The time axis above the rows, and their names beside them.

import { colour } from "../theme.js";
import { rowGap } from "./lanes.js";
import { rowLabel } from "./model.js";
import { AXIS_HEIGHT } from "./view.js";

/** @import { Model } from "./model.js" */
/** @import { View } from "./view.js" */

/** A point in time, with the digits that tell it from another `step` away.
 * @param {number} time @param {number} step @param {number} [largest] Chooses the unit. */
export function instant(time, step, largest = time) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.max(1, largest)) / 3)));
  const digits = Math.max(0, power * 3 - Math.floor(Math.log10(Math.max(1, step))));
  return `${(time / 1000 ** power).toFixed(digits)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {CanvasRenderingContext2D} context @param {View} view */
export function drawTimeAxis(context, view) {
  const least = Math.max(1, view.nanosPerPixel * 110);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((times) => times * decade >= least) ?? 10);
  context.fillStyle = colour("muted");
  context.textAlign = "right";
  context.fillText("Time", view.left - 8, 11);
  context.textAlign = "left";
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
    const [x, text] = [Math.round(view.x(time)), instant(time, step, view.to)];
    context.fillRect(x, 4, 1, AXIS_HEIGHT - 6);
    if (x + 4 + context.measureText(text).width < view.left + view.width) context.fillText(text, x + 4, 11);
  }
}

/** @param {CanvasRenderingContext2D} context @param {Model} model @param {View} view */
export function drawRowLabels(context, model, view) {
  const every = Math.ceil(16 / view.rowHeight);
  context.fillStyle = colour("text");
  context.textAlign = "right";
  for (let row = view.firstRow; row < view.firstRow + view.rowCount; row += every) {
    const y = view.y(row + 0.5) + rowGap(view) / 2;
    if (y < AXIS_HEIGHT + view.height - 5) context.fillText(rowLabel(model.rows[row]), view.left - 8, y);
    if (every > 1) context.fillRect(view.left - 5, Math.floor(y), 4, 1);
  }
}

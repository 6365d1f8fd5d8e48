// The time axis above the rows, and their names beside them.

import { instant } from "../format.js";
import { colour } from "../theme.js";
import { rowGap } from "./lanes.js";
import { AXIS_HEIGHT } from "./view.js";

/** @import { Model } from "./model.js" */
/** @import { View } from "./view.js" */

/** @param {CanvasRenderingContext2D} context @param {View} view */
export function drawTimeAxis(context, view) {
  const least = Math.max(1, view.nanosPerPixel * Math.min(110, Math.max(70, view.width / 5)));
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((times) => times * decade >= least) ?? 10);
  context.fillStyle = colour("muted");
  context.textAlign = "right";
  context.fillText("Time", view.left - 8, 11);
  context.textAlign = "left";
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
    const [x, text] = [Math.round(view.x(time)), instant(time, step, view.to)];
    context.fillRect(x, 4, 1, AXIS_HEIGHT - 12);
    if (x + 4 + context.measureText(text).width < view.left + view.width) context.fillText(text, x + 4, 11);
  }
}

/** A strip along the axis, where a larger run has its single calls.
 * @param {CanvasRenderingContext2D} context @param {Model} model @param {View} view */
export function drawWindows(context, model, view) {
  if (model.data.highlights.length === 0) return;
  context.fillStyle = colour("accent");
  for (const [from, to] of model.windowsIn(view.from, view.to)) {
    context.fillRect(view.x(from), AXIS_HEIGHT - 7, Math.max(2, view.x(to) - view.x(from)), 5);
  }
}

/** @param {CanvasRenderingContext2D} context @param {Model} model @param {View} view */
export function drawRowLabels(context, model, view) {
  const every = Math.ceil(16 / view.rowHeight);
  context.fillStyle = colour("text");
  context.textAlign = "right";
  for (let row = view.firstRow; row < view.firstRow + view.rowCount; row += every) {
    const y = view.y(row + 0.5) + rowGap(view) / 2;
    if (y < AXIS_HEIGHT + view.height - 5) context.fillText(model.rowLabel(row), view.left - 8, y);
    if (every > 1) context.fillRect(view.left - 5, Math.floor(y), 4, 1);
  }
}

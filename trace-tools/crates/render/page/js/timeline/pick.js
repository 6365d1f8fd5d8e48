// What lies under the pointer, and what the keys step to.

import { duration, percent, titled } from "../format.js";
import { describeArrow, describeCall, describeGap, describeSums } from "./describe.js";
import { arrowLine } from "./marks.js";
import { clamp } from "./view.js";

/** @import { Model } from "./model.js" */
/** @import { Sight } from "./sight.js" */
/** @import { View } from "./view.js" */

const PICK_PIXELS = 3;

/** @param {number} x @param {number} y @param {number[]} line */
function distanceToLine(x, y, [x0, y0, x1, y1]) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0, 1);
  return Math.hypot(x - x0 - along * dx, y - y0 - along * dy);
}

/** Of those that are as near, the last. @template T @param {T[]} all @param {(each: T) => number} distance @returns {T | undefined} */
const nearestOf = (all, distance) =>
  all.length > 0 ? all.reduce((a, b) => (distance(b) <= distance(a) ? b : a)) : undefined;

/** @param {number} time @returns {(stretch: Stretch) => number} */
const distanceFrom =
  (time) =>
  ({ start, end }) =>
    Math.max(0, start - time, time - end);

/** @param {Sight} sight @param {Arrow[]} arrows Those that are drawn. @param {number} x @param {number} y
 * @returns {Selected | undefined} */
export function pick(sight, arrows, x, y) {
  const { model, view, sums } = sight;
  const [row, time, slack] = [Math.floor(view.rowAt(y)), view.timeAt(x), view.nanosPerPixel * 2];
  if (x < view.left || !view.showsRow(row)) return undefined;
  const showsCalls = sight.showsCalls(row, time);
  const call = showsCalls
    ? nearestOf(model.callsIn(row, time - slack, time + slack), distanceFrom(time))
    : undefined;

  // An arrow lies over the calls, but must not hide a narrow one.
  const offLine = (/** @type {Arrow} */ arrow) => distanceToLine(x, y, arrowLine(view, arrow));
  const arrow = nearestOf(arrows, offLine);
  const isNarrow = call && call.end - call.start < 2 * PICK_PIXELS * view.nanosPerPixel;
  const isMidRow = Math.abs(view.rowAt(y) - row - 0.55) < 0.2;
  if (arrow && offLine(arrow) < PICK_PIXELS && !(isNarrow && isMidRow)) return describeArrow(model, arrow);

  const picked = call
    ? describeCall(model, call)
    : (showsCalls && describeGap(model, row, time)) || (sums && describeSums(model, sums, row, time));
  const idle = model.rows[row].idle?.[Math.floor((time - model.data.home[0]) / model.data.idle_step_ns)];
  if (!picked) return undefined;
  if (idle !== undefined) picked.facts.push(["Idle threads", percent(idle / 1000)]);
  picked.facts.push(["Called from", picked.place?.label]);
  const isVisible = (/** @type {Wait} */ wait) => wait.end - wait.start >= view.nanosPerPixel;
  const wait = nearestOf(
    model.waitsIn(row, time - slack / 2, time + slack / 2).filter(isVisible),
    distanceFrom(time),
  );
  if (!wait) return picked;
  picked.facts.push([titled(wait.pattern), `${duration(wait.time)}. Click for its cause`]);
  return { ...picked, wait, key: ["wait", row, wait.end] };
}

/** The call after or before what is selected, or else the first in sight.
 * @param {Model} model @param {View} view @param {Selected | undefined} selected @param {number} step */
export async function nextCall(model, view, selected, step) {
  const { row, start } = selected?.stretch ?? { row: view.firstRow, start: view.from - 1 };
  await model.load(model.piecesAround(row, start));
  return selected?.call
    ? model.neighbour(selected.call, step)
    : model.callsAround(row, start)[Number(step > 0)];
}

/** The call that is nearest to what is selected, in the next row with calls.
 * @param {Model} model @param {View} view @param {Selected | undefined} selected @param {number} step */
export async function callBeside(model, view, selected, step) {
  const { row, start, end } = selected?.stretch ?? {
    row: view.firstRow - step,
    start: view.from,
    end: view.to,
  };
  const time = clamp((start + end) / 2, view.from, view.to);
  let other = row + step;
  while (model.piecesByRow[other]?.length === 0) other += step;
  if (!(other in model.rows)) return undefined;
  await model.load(model.piecesAround(other, time));
  return nearestOf(
    model.callsAround(other, time).filter((call) => call !== undefined),
    distanceFrom(time),
  );
}

/** The message that is sent after or before what is selected, of those that are drawn.
 * @param {Arrow[]} arrows @param {Selected | undefined} selected @param {number} step */
export function nextArrow(arrows, selected, step) {
  /** @type {(a: Omit<Arrow, "bytes" | "tag">, b: Omit<Arrow, "bytes" | "tag">) => number} */
  const order = (a, b) =>
    step * (a.sent - b.sent || a.from - b.from || a.to - b.to || a.received - b.received);
  const own = selected?.stretch
    ? { sent: selected.stretch.start, from: -1, to: -1, received: 0 }
    : selected?.arrow;
  return [...arrows].sort(order).find((arrow) => !own || order(arrow, own) > 0);
}

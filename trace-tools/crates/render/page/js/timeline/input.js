// The timeline's mouse, touch and keys.

import { AXIS_HEIGHT, clamp } from "./view.js";

/** @import { View } from "./view.js" */

/**
 * @typedef {object} Gestures
 * @property {(event: PointerEvent) => void} hover
 * @property {(gesture?: string) => void} moved The view has been changed, as a part of a gesture or at once.
 * @property {() => void} leave
 * @property {(event: PointerEvent) => void} click
 * @property {(box: number[] | undefined) => void} band A box being dragged: x, y, width, height.
 */

/** @param {HTMLElement} canvas @param {View} view @param {Gestures} gestures */
export function listenToPointer(canvas, view, gestures) {
  /** @type {{x: number, y: number, from: number, firstRow: number, boxing: boolean, moved: boolean} | undefined} */
  let drag;
  let drags = 0;

  /** A drag that begins on the axis takes all rows. @param {{x: number, y: number}} start @param {PointerEvent} event */
  function boxOf(start, { offsetX, offsetY }) {
    const [x0, x1] = [start.x, offsetX].map((x) => clamp(x, view.left, view.left + view.width));
    const bottom = AXIS_HEIGHT + view.height;
    const [y0, y1] = (start.y < AXIS_HEIGHT ? [0, bottom] : [start.y, offsetY]).map((y) =>
      clamp(y, AXIS_HEIGHT, bottom),
    );
    return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const [x, y] = [event.offsetX, event.offsetY];
    drag = {
      x,
      y,
      from: view.from,
      firstRow: view.firstRow,
      boxing: event.shiftKey || y < AXIS_HEIGHT,
      moved: false,
    };
    drags++;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return gestures.hover(event);
    const [dx, dy] = [event.offsetX - drag.x, event.offsetY - drag.y];
    drag.moved ||= Math.hypot(dx, dy) > 4;
    if (!drag.moved) return;
    gestures.leave();
    if (drag.boxing) return gestures.band(boxOf(drag, event));
    const from = drag.from - dx * view.nanosPerPixel;
    view.showTimes(from, from + view.to - view.from);
    view.showRows(drag.firstRow - dy / view.rowHeight, view.rowCount);
    gestures.moved(`drag ${drags}`);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (drag && !drag.moved) gestures.click(event);
    else if (drag?.boxing) {
      const [x, y, width, height] = boxOf(drag, event);
      view.showTimes(view.timeAt(x), view.timeAt(x + width));
      view.showRows(view.rowAt(y), height / view.rowHeight);
      gestures.moved();
    }
  });
  canvas.addEventListener("lostpointercapture", () => {
    drag = undefined;
    gestures.band(undefined);
  });
  canvas.addEventListener("pointerleave", gestures.leave);
  canvas.addEventListener("dblclick", (event) => {
    view.zoom(1 / 3, view.timeAt(event.offsetX));
    gestures.moved();
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
      // The plain wheel is left to scroll the page.
      if (!sideways && !event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      gestures.leave();
      if (sideways) view.pan(event.deltaX / view.width);
      else view.zoom(Math.exp(clamp(event.deltaY, -60, 60) / 120), view.timeAt(event.offsetX));
      gestures.moved("wheel");
    },
    { passive: false },
  );
}

/** @param {HTMLElement} canvas @param {View} view @param {Gestures["moved"]} moved
 * @param {Record<string, () => void>} actions Of the keys that do not move the view. */
export function listenToKeys(canvas, view, moved, actions) {
  /** @param {number} sign */
  const scroll = (sign) => view.showRows(view.firstRow + sign * Math.ceil(view.rowCount / 4), view.rowCount);
  /** @type {Record<string, () => void>} */
  const moves = {
    "+": () => view.zoom(0.5),
    "=": () => view.zoom(0.5),
    "-": () => view.zoom(2),
    0: () => view.reset(),
    "]": () => view.zoomRows(0.5),
    "[": () => view.zoomRows(2),
    ArrowLeft: () => view.pan(-0.2),
    ArrowRight: () => view.pan(0.2),
    ArrowUp: () => scroll(-1),
    ArrowDown: () => scroll(1),
  };
  canvas.addEventListener("keydown", (event) => {
    // Some keyboards type brackets with Ctrl and Alt together.
    if (event.ctrlKey !== event.altKey || event.metaKey) return;
    const key = event.shiftKey && event.key.startsWith("Arrow") ? `Shift+${event.key}` : event.key;
    if (!(key in moves || key in actions)) return;
    event.preventDefault();
    (moves[key] ?? actions[key])();
    if (key in moves) moved(key);
  });
}

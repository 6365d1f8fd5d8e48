// Paints the rows. Each column of pixels shows the share of its time that went into waiting and into
// other MPI, so a million short calls look as light or as heavy as they are. The share of
// OpenMP's threads that idle hangs from the top, behind those.

import { channels } from "../theme.js";
import { Coverage, IDLE, LAYERS, WAITING } from "./coverage.js";
import { GROUPS } from "./model.js";
import { AXIS_HEIGHT } from "./view.js";

/** @import { Sight } from "./sight.js" */
/** @import { View } from "./view.js" */

/** A lower lane shows shares by the strength of its colour, and a higher one by the height of a bar. */
const LOWEST_BAR = 8;
const laneSheet = document.createElement("canvas");

/** Colours as the pixels of an image have them. */
function laneColours() {
  const pixel = (/** @type {string} */ name) =>
    new Uint32Array(Uint8Array.of(...channels(name), 255).buffer)[0];
  const [outside, idle, waiting, hatch] = ["outside", "idle", "waiting", "hatch"].map(pixel);
  return { outside, idle, waiting, hatch, groups: GROUPS.map(([name]) => pixel(name)) };
}

/** Blends two pixels, two bytes at a time. @param {number} base @param {number} over @param {number} share */
function blend(base, over, share) {
  const weight = Math.round(share * 256);
  const even = ((base & 0xff00ff) * (256 - weight) + (over & 0xff00ff) * weight) >>> 8;
  const odd = ((base >>> 8) & 0xff00ff) * (256 - weight) + ((over >>> 8) & 0xff00ff) * weight;
  return (even & 0xff00ff) | (odd & 0xff00ff00);
}

/**
 * @param {Uint32Array} pixels @param {Coverage} coverage @param {number} top @param {number} height
 * @param {ReturnType<typeof laneColours>} colours @param {number[]} alive The columns that have a record.
 */
function paintLane(pixels, { shares, width }, top, height, colours, [first, last]) {
  for (let x = Math.max(0, first); x < Math.min(width, last); x++) {
    const layers = x * LAYERS;
    let group = 0;
    let calls = 0;
    for (let layer = 0; layer < WAITING; layer++) {
      calls += shares[layers + layer];
      if (shares[layers + layer] > shares[layers + group]) group = layer;
    }
    const waiting = Math.min(1, shares[layers + WAITING]);
    const mpi = Math.max(waiting, Math.min(1, calls));
    const idle = Math.min(1, shares[layers + IDLE]);
    const ink = colours.groups[group];
    if (height < LOWEST_BAR) {
      const mixed = blend(
        blend(colours.outside, colours.idle, idle),
        blend(ink, colours.waiting, mpi && waiting / mpi),
        mpi,
      );
      for (let y = top; y < top + height; y++) pixels[y * width + x] = mixed;
      continue;
    }
    const busyBar = Math.round((1 - idle) * height);
    const waitingBar = Math.round(waiting * height);
    // However short a call is, it stays visible.
    const mpiBar = mpi > 0 ? Math.max(2, Math.round(mpi * height)) : 0;
    for (let up = 0; up < height; up++) {
      const y = top + height - 1 - up;
      const striped = (x + y) % 7 === 0 ? colours.hatch : colours.waiting;
      const behind = up < busyBar ? colours.outside : colours.idle;
      pixels[y * width + x] = up < waitingBar ? striped : up < mpiBar ? ink : behind;
    }
  }
}

/** The room above a row's bar, where the critical path runs. @param {View} view */
export function rowGap(view) {
  return view.rowHeight >= 24 ? 8 : view.rowHeight >= 12 ? 3 : view.rowHeight >= 5 ? 1 : 0;
}

/** @param {CanvasRenderingContext2D} context @param {Sight} sight */
export function paintLanes(context, sight) {
  const { model, view } = sight;
  const image = new ImageData(view.width, view.height);
  const [pixels, coverage, colours] = [
    new Uint32Array(image.data.buffer),
    new Coverage(sight),
    laneColours(),
  ];
  const rowsPerLane = Math.ceil(2 / view.rowHeight);
  for (let first = view.firstRow; view.showsRow(first); first += rowsPerLane) {
    const end = Math.min(first + rowsPerLane, view.firstRow + view.rowCount);
    coverage.cover(first, end);
    const top = Math.round(view.y(first)) - AXIS_HEIGHT + rowGap(view);
    const height = Math.round(view.y(end)) - AXIS_HEIGHT - top;
    const lives = model.rows
      .slice(first, end)
      .flatMap((row) => row.life.map((time) => view.x(time) - view.left));
    paintLane(pixels, coverage, top, height, colours, [
      Math.floor(Math.min(...lives)),
      Math.ceil(Math.max(...lives)),
    ]);
  }
  if (laneSheet.width !== image.width || laneSheet.height !== image.height) {
    Object.assign(laneSheet, { width: image.width, height: image.height });
  }
  laneSheet.getContext("2d")?.putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(laneSheet, view.left, AXIS_HEIGHT);
}

// Paints the rows. Each column of pixels shows the share of its time that went into waiting and into
// other MPI, so a million short calls look as light or as heavy as they are. The share of
// OpenMP's threads that idle hangs from the top, behind those.

import { channels } from "../theme.js";
import { GROUPS } from "./model.js";
import { AXIS_HEIGHT } from "./view.js";

/** @import { Model } from "./model.js" */
/** @import { View } from "./view.js" */

const WAITING = GROUPS.length;
const IDLE = WAITING + 1;
const LAYERS = IDLE + 1;
/** A lower lane shows shares by the strength of its colour, and a higher one by the height of a bar. */
const LOWEST_BAR = 8;

/** For each column of pixels and each layer, the share of the time that is covered. */
class Coverage {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.shares = new Float32Array(view.width * LAYERS);
  }

  /** @param {number} layer @param {number} start @param {number} end @param {number} weight */
  add(layer, start, end, weight) {
    const { view } = this;
    const left = Math.max(0, view.x(start) - view.left);
    const right = Math.min(view.width, view.x(Math.max(end, start + 1)) - view.left);
    for (let column = Math.floor(left); column < right; column++) {
      this.shares[column * LAYERS + layer] += (Math.min(right, column + 1) - Math.max(left, column)) * weight;
    }
  }

  /** @param {Model} model @param {Model["rows"][number]} row @param {number} weight */
  addRow(model, { calls, bins, callSpans, waits, waitSpans, idle }, weight) {
    const { from, to } = this.view;
    const { home, idle_step_ns } = model.data;
    for (const [step, share] of (idle ?? []).entries()) {
      const at = home[0] + step * idle_step_ns;
      this.add(IDLE, at, at + idle_step_ns, (weight * share) / 1000);
    }
    if (calls) {
      callSpans.within(from, to, (index) => {
        const fold = calls.folds[index];
        const density = fold ? fold[1] / Math.max(1, calls.lengths[index]) : 1;
        const { group } = model.functionOf(calls.kinds[index]);
        this.add(group, callSpans.starts[index], callSpans.ends[index], weight * density);
      });
      waitSpans.within(from, to, (index) => {
        const { start, end, time } = waits[index];
        this.add(WAITING, start, end, (weight * time) / Math.max(1, end - start));
      });
    } else if (bins) {
      const { start, bin_ns, functions } = model.data;
      for (let bin = Math.floor((from - start) / bin_ns); bin < bins.mpi.length; bin++) {
        const at = start + bin * bin_ns;
        if (at > to) break;
        if (bins.mpi[bin] > 0)
          this.add(functions[bins.functions[bin]].group, at, at + bin_ns, (weight * bins.mpi[bin]) / 1000);
        if (bins.waiting[bin] > 0) this.add(WAITING, at, at + bin_ns, (weight * bins.waiting[bin]) / 1000);
      }
    }
  }

  /** @param {number} column */
  at(column) {
    const { shares } = this;
    const first = column * LAYERS;
    let [group, mpi] = [0, 0];
    for (let layer = 0; layer < WAITING; layer++) {
      mpi += shares[first + layer];
      if (shares[first + layer] > shares[first + group]) group = layer;
    }
    const waiting = Math.min(1, shares[first + WAITING]);
    return { group, waiting, mpi: Math.max(waiting, Math.min(1, mpi)), idle: shares[first + IDLE] };
  }
}

function laneColours() {
  const [outside, idle, waiting, hatch] = ["outside", "idle", "waiting", "hatch"].map(channels);
  return { outside, idle, waiting, hatch, groups: GROUPS.map(([name]) => channels(name)) };
}

/**
 * @param {ImageData} image @param {Coverage} coverage @param {number} top @param {number} height
 * @param {ReturnType<typeof laneColours>} colours @param {[number, number]} alive The columns that have a record.
 */
function paintLane({ data, width }, coverage, top, height, colours, [first, last]) {
  for (let x = Math.max(0, first); x < Math.min(width, last); x++) {
    const { group, waiting, mpi, idle } = coverage.at(x);
    const ink = colours.groups[group];
    const mixed =
      height < LOWEST_BAR &&
      colours.outside
        .map((base, c) => base * (1 - idle) + colours.idle[c] * idle)
        .map((base, c) => base * (1 - mpi) + ink[c] * (mpi - waiting) + colours.waiting[c] * waiting);
    const busyBar = Math.round((1 - idle) * height);
    const waitingBar = Math.round(waiting * height);
    // However short a call is, it stays visible.
    const mpiBar = mpi > 0 ? Math.max(2, Math.round(mpi * height)) : 0;
    for (let up = 0; up < height; up++) {
      const y = top + height - 1 - up;
      const striped = (x + y) % 7 === 0 ? colours.hatch : colours.waiting;
      const behind = up < busyBar ? colours.outside : colours.idle;
      const pixel = mixed || (up < waitingBar ? striped : up < mpiBar ? ink : behind);
      const at = (y * width + x) * 4;
      data[at] = pixel[0];
      data[at + 1] = pixel[1];
      data[at + 2] = pixel[2];
      data[at + 3] = 255;
    }
  }
}

/** The room above a row's bar, where the critical path runs. @param {View} view */
export function rowGap(view) {
  return view.rowHeight >= 24 ? 8 : view.rowHeight >= 12 ? 3 : view.rowHeight >= 5 ? 1 : 0;
}

/** @param {CanvasRenderingContext2D} context @param {Model} model @param {View} view */
export function paintLanes(context, model, view) {
  const image = new ImageData(view.width, view.height);
  const [coverage, colours] = [new Coverage(view), laneColours()];
  const rowsPerLane = Math.ceil(1 / view.rowHeight);
  const end = view.firstRow + view.rowCount;
  for (let first = view.firstRow; first < end; first += rowsPerLane) {
    const rows = model.rows.slice(first, Math.min(first + rowsPerLane, end));
    coverage.shares.fill(0);
    for (const row of rows) coverage.addRow(model, row, 1 / rows.length);
    const top = Math.round(view.y(first)) - AXIS_HEIGHT + rowGap(view);
    const height = Math.round(view.y(first + rows.length)) - AXIS_HEIGHT - top;
    const born = view.x(Math.min(...rows.map((row) => row.start))) - view.left;
    const gone = view.x(Math.max(...rows.map((row) => row.end))) - view.left;
    paintLane(image, coverage, top, height, colours, [Math.floor(born), Math.ceil(gone)]);
  }
  const sheet = Object.assign(document.createElement("canvas"), { width: view.width, height: view.height });
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(sheet, view.left, AXIS_HEIGHT);
}

// For one lane and each column of pixels, the share of the time that goes into each layer.

import { GROUPS, loadedOnly } from "./model.js";

/** @import { Sight } from "./sight.js" */

/** The layers after those of the groups of functions. */
export const WAITING = GROUPS.length;
export const IDLE = WAITING + 1;
export const LAYERS = IDLE + 1;
const STARTUP = GROUPS.length - 1;

export class Coverage {
  /** @param {Sight} sight */
  constructor(sight) {
    this.sight = sight;
    this.shares = new Float32Array(sight.view.width * LAYERS);
    this.from = sight.view.from;
    this.width = sight.view.width;
    this.pixelsPerNano = 1 / sight.view.nanosPerPixel;
  }

  /** @param {number} layer @param {number} start @param {number} end @param {number} weight */
  add(layer, start, end, weight) {
    const left = Math.max(0, (start - this.from) * this.pixelsPerNano);
    const right = Math.min(this.width, (end - this.from) * this.pixelsPerNano);
    for (let column = Math.floor(left); column < right && left < right; column++) {
      this.shares[column * LAYERS + layer] += (Math.min(right, column + 1) - Math.max(left, column)) * weight;
    }
  }

  /** Becomes the mean of some rows. @param {number} first @param {number} end */
  cover(first, end) {
    const { model, view, summed, windows } = this.sight;
    const weight = 1 / (end - first);
    this.shares.fill(0);
    for (let row = first; row < end; row++) {
      const hasCalls = model.rows[row].thread !== null;
      for (const [from, to] of hasCalls ? windows : []) this.addCalls(row, from, to, weight);
      for (const [from, to] of hasCalls ? [] : windows) this.addSums(row, row + 1, from, to, weight);
      const { idle } = model.rows[row];
      for (let step = 0; idle && step < idle.length; step++) {
        const at = model.data.home[0] + step * model.data.idle_step_ns;
        if (at <= view.to) this.add(IDLE, at, at + model.data.idle_step_ns, (weight * idle[step]) / 1000);
      }
    }
    for (const [from, to] of summed) this.addSums(first, end, from, to, weight);
  }

  /** @param {number} row @param {number} from @param {number} to @param {number} weight */
  addCalls(row, from, to, weight) {
    const { model } = this.sight;
    for (const { contents } of loadedOnly(model.piecesIn(from, to, row))) {
      const { starts, ends, forms, folds } = contents.calls;
      for (let index = 0; index < starts.length && starts[index] <= to; index++) {
        if (ends[index] < from) continue;
        const fold = forms[index].isFold ? folds.get(index) : undefined;
        const density = fold ? fold.time / Math.max(1, ends[index] - starts[index]) : 1;
        const end = Math.min(to, Math.max(ends[index], starts[index] + 1));
        this.add(model.groups[forms[index].kind], Math.max(from, starts[index]), end, weight * density);
      }
      const { waits } = contents;
      for (let index = 0; index < waits.ends.length; index++) {
        const [start, end] = [waits.starts[index], waits.ends[index]];
        if (end < from || start > to) continue;
        this.add(
          WAITING,
          Math.max(from, start),
          Math.min(to, end),
          (weight * waits.times[index]) / Math.max(1, end - start),
        );
      }
    }
  }

  /** @param {number} first @param {number} end @param {number} from @param {number} to @param {number} weight */
  addSums(first, end, from, to, weight) {
    const { sums, model } = this.sight;
    const { home, functions, full } = model.data;
    if (!sums) return;
    // Before and after the sums lie start-up and shut-down.
    const [born, gone] = model.rows[first].life;
    this.add(STARTUP, Math.max(from, born), Math.min(to, home[0]), weight * (end - first));
    this.add(STARTUP, Math.max(from, home[1]), Math.min(to, gone), weight * (end - first));

    const layers = new Float32Array(IDLE);
    const lastBin = Math.min(sums.bins - 1, Math.floor((to - home[0]) / sums.bin_ns));
    for (let bin = Math.max(0, Math.floor((from - home[0]) / sums.bin_ns)); bin <= lastBin; bin++) {
      for (let cell = first * sums.bins + bin; cell < end * sums.bins; cell += sums.bins) {
        layers[functions[sums.functions[cell]].group] += sums.mpi[cell];
        layers[WAITING] += sums.waiting[cell];
      }
      const start = home[0] + bin * sums.bin_ns;
      for (let layer = 0; layer < IDLE; layer++) {
        if (layers[layer] === 0) continue;
        this.add(
          layer,
          Math.max(from, start),
          Math.min(to, start + sums.bin_ns),
          (weight * layers[layer]) / full,
        );
        layers[layer] = 0;
      }
    }
  }
}

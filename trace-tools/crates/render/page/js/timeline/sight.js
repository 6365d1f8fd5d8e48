// What a view is drawn from: single calls where they are few enough, and otherwise the sums of a fitting scale.

import { arrowAt, loadedOnly } from "./model.js";

/** @import { Model } from "./model.js" */
/** @import { View } from "./view.js" */

/** So few calls are always drawn singly, and so many if the finest sums would look coarse. */
const FEW_CALLS = 40_000;
const MOST_CALLS_DRAWN = 300_000;
const COARSE_BIN_PIXELS = 2;
/** More arrows than this would hide the calls. */
const MOST_ARROWS = 400;

/** About how many calls of some pieces are in sight. @param {Model} model @param {View} view @param {Piece[]} pieces */
function callsInSight(model, view, pieces) {
  /** @param {number} from @param {number} to */
  const detailed = (from, to) =>
    model.windowsIn(from, to).reduce((sum, [start, end]) => sum + Math.max(0, end - start), 0);
  let calls = 0;
  for (const { start, end, counts } of pieces) {
    const isWithin = start >= view.from && end <= view.to;
    const share = isWithin
      ? 1
      : detailed(Math.max(start, view.from), Math.min(end, view.to)) / (detailed(start, end) || 1);
    calls += counts.calls * share;
  }
  return calls;
}

export class Sight {
  /** @param {Model} model @param {View} view */
  constructor(model, view) {
    const { scales } = model.data;
    this.model = model;
    this.view = view;
    this.scale = scales.findLast((scale) => scale.bin_ns <= view.nanosPerPixel) ?? scales[0];
    const all = model.piecesIn(view.from, view.to);
    const calls = callsInSight(
      model,
      view,
      all.filter((piece) => view.showsRow(piece.row)),
    );
    const isCoarse = this.scale.bin_ns > COARSE_BIN_PIXELS * view.nanosPerPixel;
    this.wantsCalls = calls <= (isCoarse ? MOST_CALLS_DRAWN : FEW_CALLS);
    const mayHaveArrows = (/** @type {Piece} */ { counts, senders }) =>
      counts.arrows > 0 && senders[0] < view.firstRow + view.rowCount && senders[1] >= view.firstRow;
    // A message lies in its receiver's row, which may be out of sight.
    this.pieces = this.wantsCalls
      ? all.filter((piece) => view.showsRow(piece.row) || (calls <= FEW_CALLS && mayHaveArrows(piece)))
      : [];
    this.loaded = loadedOnly(this.pieces);
    this.hasCalls = this.wantsCalls && this.loaded.length === this.pieces.length;
    /** Until the fitting scale is unpacked, any other stands in. */
    this.sums = model.sums.get(this.scale) ?? [...model.sums.values()][0];
    /** The times in which the rows of single threads are drawn from their calls. */
    this.windows = this.hasCalls ? model.windowsIn(view.from, view.to) : [];
    /** The rest. */
    this.summed = [view.from, ...this.windows.flat(), view.to].flatMap((time, at, all) =>
      at % 2 === 0 && time < all[at + 1] ? [[time, all[at + 1]]] : [],
    );
    this.arrows = this.hasCalls && calls <= FEW_CALLS ? this.findArrows() : undefined;
  }

  /** Unpacks what is missing, if anything is. */
  complete() {
    const isComplete = this.model.sums.has(this.scale) && this.hasCalls === this.wantsCalls;
    return isComplete
      ? undefined
      : Promise.all([this.model.loadSums(this.scale), this.model.load(this.pieces)]);
  }

  /** Whether a row is drawn from single calls at a time. @param {number} row @param {number} time */
  showsCalls(row, time) {
    return (
      this.model.rows[row].thread !== null && this.windows.some(([from, to]) => from <= time && time <= to)
    );
  }

  /** How many messages are in sight, and those to draw: all or none. */
  findArrows() {
    const { view } = this;
    /** @type {Arrow[]} */
    const drawn = [];
    let total = 0;
    for (const piece of this.loaded) {
      const { from, sent, received } = piece.contents.arrows;
      for (let index = 0; index < sent.length; index++) {
        if (received[index] < view.from || sent[index] > view.to) continue;
        if ((view.showsRow(piece.row) || view.showsRow(from[index])) && ++total <= MOST_ARROWS)
          drawn.push(arrowAt(piece, index));
      }
    }
    return { total, drawn: total <= MOST_ARROWS ? drawn : [] };
  }
}

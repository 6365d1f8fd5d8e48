// The waiting within a range.

import { rankList } from "../format.js";
import { heaviestOf } from "./profiles.js";
import { entryOf } from "./tally.js";

/** @import { Model } from "../timeline/model.js" */

/** @param {number[]} ranks @returns {RankRanges} */
function rangesOf(ranks) {
  const all = new Set(ranks);
  const [firsts, lasts] = [-1, 1].map((step) =>
    ranks.filter((rank) => !all.has(rank + step)).sort((a, b) => a - b),
  );
  return firsts.map((first, index) => [first, lasts[index]]);
}

/** Sums waits into the rows of a table. */
class WaitingRows {
  /** @param {(wait: Wait) => Omit<WaitingRow, "ranks" | "most" | "time_ns">} describe */
  constructor(describe) {
    this.describe = describe;
    /** @type {Map<string | number, {first: Wait, byRank: Map<number, number>}>} */
    this.groups = new Map();
  }

  /** @param {string | number} key @param {Wait} wait @param {number} rank */
  add(key, wait, rank) {
    const { byRank } = entryOf(this.groups, key, () => ({ first: wait, byRank: new Map() }));
    byRank.set(rank, (byRank.get(rank) ?? 0) + wait.time);
  }

  /** @returns {WaitingRow[]} */
  rows() {
    return [...this.groups.values()].map(({ first, byRank }) => ({
      ...this.describe(first),
      ranks: rankList(rangesOf([...byRank.keys()])),
      most: heaviestOf(byRank)[0],
      time_ns: [...byRank.values()].reduce((a, b) => a + b),
    }));
  }
}

/** A wait with only that part of its time which lies in a range. @param {Wait} wait @param {number[]} range */
function partWithin(wait, [from, to]) {
  const overlap = Math.max(0, Math.min(wait.end, to) - Math.max(wait.start, from));
  return { ...wait, time: Math.floor(wait.time * (overlap / Math.max(1, wait.end - wait.start))) };
}

/** @param {Model} model @param {LoadedPiece[]} pieces @param {number[]} range @param {number} most Of the longest waits. */
export function narrowedWaiting(model, pieces, range, most) {
  const whole = /** @type {Waiting} */ (model.page.waiting);
  const callTexts = model.data.kinds.map((_, kind) => model.callText(kind));
  const patterns = new WaitingRows(({ kind, pattern }) => ({
    ...model.placeOf(kind),
    pattern,
    place: callTexts[kind],
    call: callTexts[kind],
  }));
  const causes = new WaitingRows(({ cause }) => ({
    pattern: null,
    place: model.data.codes[cause[1]],
    call: "",
    path: null,
    path_cut: null,
  }));
  const [waiting_ns, caused_ns] = [0, 1].map(() => whole.waiting_ns.map(() => 0));
  const barOf = (/** @type {number} */ rank) => Math.floor(rank / whole.ranks_per_bar);
  /** @type {Wait[]} */
  let longest = [];
  for (const piece of pieces) {
    const least = longest[most - 1]?.time ?? 0;
    for (let index = 0; index < piece.counts.waits; index++) {
      const wait = partWithin(model.waitAt(piece, index), range);
      if (wait.time === 0) continue;
      patterns.add(wait.pattern + callTexts[wait.kind], wait, wait.rank);
      causes.add(model.data.codes[wait.cause[1]], wait, wait.cause[0]);
      waiting_ns[barOf(wait.rank)] += wait.time;
      caused_ns[barOf(wait.cause[0])] += wait.time;
      if (wait.time > least) longest.push(wait);
    }
    longest = longest.sort((a, b) => b.time - a.time).slice(0, most);
  }
  const total_ns = waiting_ns.reduce((a, b) => a + b, 0);
  return {
    waiting: { ...whole, total_ns, waiting_ns, caused_ns, patterns: patterns.rows(), causes: causes.rows() },
    longest,
  };
}

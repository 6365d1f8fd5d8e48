// The waiting of the calls that begin in a range.

import { rankList } from "../format.js";
import { firstFrom } from "../timeline/model.js";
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

/** When the call that waits began. A wait in polls belongs to the call that ends them.
 * @param {LoadedPiece} piece @param {Wait} wait */
function startOfCall({ contents: { calls } }, wait) {
  const last = firstFrom(calls.starts, wait.end) - 1;
  const isWithin = last >= 0 && !calls.forms[last].isFold && calls.ends[last] >= wait.end;
  return isWithin ? calls.starts[last] : (calls.starts[last + 1] ?? wait.end);
}

/** @param {Model} model @param {LoadedPiece[]} pieces @param {number[]} range @param {number} most Of the longest waits. */
export function narrowedWaiting(model, pieces, [from, to], most) {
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
      const wait = model.waitAt(piece, index);
      const start = startOfCall(piece, wait);
      if (start < from || start >= to) continue;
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

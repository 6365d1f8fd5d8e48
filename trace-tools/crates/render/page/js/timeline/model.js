// The timeline's data. Its blocks and scales are unpacked when they are first needed.

import { Columns } from "./columns.js";
import { readBlock, readIndex } from "./pieces.js";

/** The groups of functions, each with a colour of the same name, in the order of `Timeline.functions`. */
export const GROUPS = [
  ["p2p", "Point-to-point"],
  ["completion", "Wait, test, probe"],
  ["collective", "Collective"],
  ["rma", "One-sided"],
  ["file", "File"],
  ["other", "Other MPI"],
];

/** The first place in an ascending list with a time as late as this. @param {Float64Array} times @param {number} time */
export function firstFrom(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {LoadedPiece} piece @param {number} index @returns {Call} */
export function callAt(piece, index) {
  const { starts, ends, forms, folds } = piece.contents.calls;
  const [start, end] = [starts[index], ends[index]];
  return {
    piece,
    index,
    row: piece.row,
    start,
    end,
    form: forms[index],
    ...(folds.get(index) ?? { calls: 1, time: end - start }),
  };
}

/** @param {LoadedPiece} piece @param {number} index @returns {Arrow} */
export function arrowAt({ row, contents: { arrows } }, index) {
  const [sent, received] = [arrows.sent[index], arrows.received[index]];
  return {
    from: arrows.from[index],
    to: row,
    sent,
    received,
    bytes: arrows.bytes[index],
    tag: arrows.tags[index],
  };
}

/** @param {Piece[]} pieces */
export const loadedOnly = (pieces) => /** @type {LoadedPiece[]} */ (pieces.filter((piece) => piece.contents));

export class Model {
  /** @param {Timeline} timeline @param {Page} page */
  constructor(timeline, page) {
    this.data = timeline;
    this.page = page;
    this.rows = timeline.rows;
    /** The colour group of each kind of call. */
    this.groups = timeline.kinds.map((kind) => timeline.functions[kind.function].group);
    /** In the order of their starts. @type {Piece[]} */
    this.pieces = [];
    /** @type {Piece[][]} */
    this.piecesByRow = timeline.rows.map(() => []);
    /** @type {Map<number, Promise<void>>} */
    this.blocks = new Map();
    /** @type {Map<Scale, Promise<void>>} */
    this.scales = new Map();
    /** @type {Map<Scale, Sums>} */
    this.sums = new Map();
    this.ready = Columns.unpack(timeline.index).then((columns) => {
      this.pieces = readIndex(columns, timeline.tick_ns);
      for (const piece of this.pieces) this.piecesByRow[piece.row].push(piece);
    });
  }

  /** @param {Piece[]} pieces */
  async load(pieces) {
    const numbers = [...new Set(pieces.map((piece) => piece.block))];
    for (const block of numbers.filter((number) => !this.blocks.has(number))) {
      const own = this.pieces.filter((piece) => piece.block === block);
      const read = (/** @type {Columns} */ columns) => readBlock(columns, own, this.data.tick_ns);
      this.blocks.set(block, Columns.unpack(this.data.blocks[block]).then(read));
    }
    await Promise.all(numbers.map((block) => this.blocks.get(block)));
    return loadedOnly(pieces);
  }

  /** @param {Scale} scale */
  async loadSums(scale) {
    const read = (/** @type {Columns} */ columns) => {
      const [functions, mpi, waiting, critical] = ["function", "mpi", "waiting", "critical"].map((name) =>
        columns.take(name),
      );
      this.sums.set(scale, { ...scale, functions, mpi, waiting, critical });
    };
    if (!this.scales.has(scale)) this.scales.set(scale, Columns.unpack(scale.columns).then(read));
    await this.scales.get(scale);
    return /** @type {Sums} */ (this.sums.get(scale));
  }

  /** The pieces with anything in an interval. @param {number} from @param {number} to @param {number} [row] */
  piecesIn(from, to, row) {
    const pieces = row === undefined ? this.pieces : this.piecesByRow[row];
    return pieces.filter((piece) => piece.since <= to && piece.end >= from);
  }

  /** The parts of an interval that have single calls. @param {number} from @param {number} to */
  windowsIn(from, to) {
    const within = this.data.windows.filter(([start, end]) => start <= to && end > from);
    return within.map(([start, end]) => [Math.max(start, from), Math.min(end, to)]);
  }

  /** Whether a row, or else every row, has all its calls of an interval.
   * @param {number} from @param {number} to @param {number} [row] */
  hasAllCalls(from, to, row) {
    const rows = row === undefined ? this.rows : [this.rows[row]];
    const holds = (/** @type {number[]} */ [start, end]) => start <= from && to <= end;
    return rows.every(({ thread }) => thread !== null) && this.data.windows.some(holds);
  }

  /** The last call of a row that begins by a time, and the first after it, as far as they are unpacked.
   * @param {number} row @param {number} time @returns {(Call | undefined)[]} */
  callsAround(row, time) {
    const pieces = this.piecesAround(row, time);
    const places = loadedOnly(pieces).map((piece) => ({
      piece,
      next: firstFrom(piece.contents.calls.starts, time + 0.5),
    }));
    const before = places.findLast(({ next }) => next > 0);
    const after = places.find(({ piece, next }) => next < piece.counts.calls);
    return [before && callAt(before.piece, before.next - 1), after && callAt(after.piece, after.next)];
  }

  /** The piece of a row that has a time, and its neighbours. @param {number} row @param {number} time */
  piecesAround(row, time) {
    const place = Math.max(
      0,
      this.piecesByRow[row].findLastIndex((piece) => piece.start <= time),
    );
    return this.piecesByRow[row].slice(Math.max(0, place - 1), place + 2);
  }

  /** The call after or before one in its row, if that is unpacked. @param {Call} call @param {number} step */
  neighbour({ piece, index }, step) {
    if (index + step >= 0 && index + step < piece.counts.calls) return callAt(piece, index + step);
    const pieces = this.piecesByRow[piece.row];
    const [other] = loadedOnly([pieces[pieces.indexOf(piece) + step] ?? []].flat());
    return other && callAt(other, step > 0 ? 0 : other.counts.calls - 1);
  }

  /** The unpacked calls of a row that touch an interval, in order. @param {number} row @param {number} from @param {number} to */
  callsIn(row, from, to) {
    const found = [];
    for (const piece of loadedOnly(this.piecesIn(from, to, row))) {
      const { starts, ends } = piece.contents.calls;
      for (let index = 0; index < starts.length && starts[index] <= to; index++) {
        if (ends[index] >= from) found.push(callAt(piece, index));
      }
    }
    return found;
  }

  /** The same for waits, with those of the longest that lie in no piece. @param {number} row @param {number} from @param {number} to */
  waitsIn(row, from, to) {
    const found = this.data.longest_waits.filter(
      (wait) => wait.row === row && wait.start <= to && wait.end >= from,
    );
    const longest = new Set(found.map((wait) => wait.end));
    for (const piece of loadedOnly(this.piecesIn(from, to, row))) {
      const { starts, ends } = piece.contents.waits;
      for (let index = firstFrom(ends, from); index < ends.length; index++) {
        if (starts[index] <= to && !longest.has(ends[index])) found.push(this.waitAt(piece, index));
      }
    }
    return found;
  }

  /** @param {LoadedPiece} piece @param {number} index @returns {Wait} */
  waitAt({ row, contents: { waits } }, index) {
    const rank = this.rows[row].first;
    return {
      rank,
      row,
      start: waits.starts[index],
      end: waits.ends[index],
      time: waits.times[index],
      pattern: this.data.patterns[waits.pattern[index]],
      kind: waits.kind[index],
      partner: [rank + waits.partners[index], waits.partner_thread[index], waits.partner_kind[index]],
      cause: [rank + waits.causes[index], waits.code[index]],
      cause_span: [waits.causeStarts[index], waits.causeEnds[index]],
    };
  }

  /** @param {number} kind */
  functionOf(kind) {
    return this.data.functions[this.data.kinds[kind].function];
  }

  /** @param {number} kind @returns {Place & CallPath} */
  placeOf(kind) {
    const place = this.data.places[this.data.kinds[kind].path];
    return {
      ...place,
      path: [...place.frames.map((frame) => this.data.frames[frame]), this.functionOf(kind).name],
    };
  }

  /** `MPI_Send in exchange solver.c:42`. @param {number} kind */
  callText(kind) {
    const [{ name }, { label }] = [this.functionOf(kind), this.data.places[this.data.kinds[kind].path]];
    return label === null ? name : `${name} in ${label}`;
  }

  /** @param {number} row */
  rowLabel(row) {
    const { first, last, thread } = this.rows[row];
    if (first !== last) return `ranks ${first}–${last}`;
    const hasThreads = thread || this.rows[row + 1]?.first === first;
    return hasThreads ? `rank ${first}, thread ${thread}` : `rank ${first}`;
  }
}

// The timeline's data, unpacked for searching by time.

/** The groups of functions, each with a colour of the same name, in the order of `Timeline.functions`. */
export const GROUPS = [
  ["p2p", "Point-to-point"],
  ["completion", "Wait, test, probe"],
  ["collective", "Collective"],
  ["rma", "One-sided"],
  ["file", "File"],
  ["other", "Other MPI"],
];

/** Spans sorted by their starts. They may overlap. */
export class Spans {
  /** @param {number[]} starts @param {number[]} ends */
  constructor(starts, ends) {
    this.starts = starts;
    this.ends = ends;
    let furthest = 0;
    /** The latest end so far, which never falls and so can be searched. */
    this.reach = ends.map((end) => {
      furthest = Math.max(furthest, end);
      return furthest;
    });
  }

  /** Visits the index of each span that touches an interval.
   * @param {number} from @param {number} to @param {(index: number) => void} visit */
  within(from, to, visit) {
    let [low, high] = [0, this.reach.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.reach[middle] < from) low = middle + 1;
      else high = middle;
    }
    for (let index = low; index < this.starts.length && this.starts[index] <= to; index++) {
      if (this.ends[index] >= from) visit(index);
    }
  }

  /** The span at a time, innermost first, or else the nearest within `slack`; -1 if there is none.
   * @param {number} time @param {number} slack */
  nearest(time, slack) {
    let [best, least] = [-1, Number.POSITIVE_INFINITY];
    this.within(time - slack, time + slack, (index) => {
      const distance = Math.max(0, this.starts[index] - time, time - this.ends[index]);
      if (distance <= least) [best, least] = [index, distance];
    });
    return best;
  }
}

/** @param {RowCalls | null} calls */
function callSpans(calls) {
  let time = 0;
  const starts = (calls?.steps ?? []).map((step) => {
    time += step;
    return time;
  });
  return new Spans(
    starts,
    (calls?.lengths ?? []).map((length, index) => starts[index] + length),
  );
}

export class Model {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.data = timeline;
    /** @type {Wait[][]} */
    const waitsByRow = timeline.rows.map(() => []);
    for (const wait of [...timeline.waits].sort((a, b) => a.start - b.start)) waitsByRow[wait.row].push(wait);
    this.rows = timeline.rows.map((row, index) => ({
      ...row,
      callSpans: callSpans(row.calls),
      waits: waitsByRow[index],
      waitSpans: new Spans(
        waitsByRow[index].map((wait) => wait.start),
        waitsByRow[index].map((wait) => wait.end),
      ),
    }));
  }

  /** The first row that shows a rank, or -1. @param {number} rank */
  rowOf(rank) {
    return this.rows.findIndex((row) => row.first <= rank && rank <= row.last);
  }

  /** @param {number} kind */
  functionOf(kind) {
    return this.data.functions[this.data.kinds[kind].function];
  }
}

/** @param {Row} row */
export function rowLabel({ first, last, thread }) {
  if (first !== last) return `ranks ${first}–${last}`;
  return thread === null ? `rank ${first}` : `rank ${first}, thread ${thread}`;
}

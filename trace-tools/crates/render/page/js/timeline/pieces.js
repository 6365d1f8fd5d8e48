// Reads the pieces of the rows, as `src/page/timeline/blocks.rs` writes them.

import { leastOfBits } from "../format.js";
import { optional } from "./columns.js";

/** @import { Columns } from "./columns.js" */

/** @type {(TrafficKind | "file")[]} */
const FLOW_TRAFFIC = ["p2p", "collective", "rma", "file"];

/** The numbers of some columns, by their names without the `prefix`.
 * @template {string} N @param {Columns} columns @param {string} prefix @param {N[]} names @param {number} [count] */
function takeAll(columns, prefix, names, count) {
  const entries = names.map((name) => [name, columns.take(prefix + name, count)]);
  return /** @type {Record<N, Float64Array>} */ (Object.fromEntries(entries));
}

/** Every piece, without its contents. @param {Columns} columns @param {number} tick @returns {Piece[]} */
export function readIndex(columns, tick) {
  const all = takeAll(columns, "", [
    "block",
    "row",
    "since",
    "start",
    "end",
    "calls",
    "arrows",
    "waits",
    "segments",
    "first_sender",
    "last_sender",
  ]);
  return Array.from(all.row, (row, at) => ({
    row,
    block: all.block[at],
    since: all.since[at] * tick,
    start: all.start[at] * tick,
    end: all.end[at] * tick,
    counts: {
      calls: all.calls[at],
      arrows: all.arrows[at],
      waits: all.waits[at],
      segments: all.segments[at],
    },
    senders: [all.first_sender[at], all.last_sender[at]],
    contents: undefined,
  }));
}

/** @param {number} packed */
const packedSize = (packed) => (packed === 0 ? null : leastOfBits(packed - 1));

/** @param {Columns} columns @returns {Form[]} */
function readForms(columns) {
  const flow = takeAll(columns, "flow.", ["kind", "traffic", "is_incoming", "size", "peers"]);
  const [messages, bytes] = ["flow.messages", "flow.bytes"].map((name) => columns.takeSigned(name));
  const flows = Array.from(flow.kind, (kind, at) => ({
    kind,
    traffic: FLOW_TRAFFIC[flow.traffic[at]],
    isIncoming: flow.is_incoming[at] > 0,
    size: packedSize(flow.size[at]),
    peers: optional(flow.peers[at]),
    messages: messages[at],
    bytes: bytes[at],
  }));
  const form = takeAll(columns, "form.", [
    "kind",
    "size",
    "to",
    "from",
    "root",
    "tag",
    "is_nested",
    "is_fold",
    "is_finished",
    "flows",
  ]);
  let taken = 0;
  return Array.from(form.kind, (kind, at) => {
    taken += form.flows[at];
    return {
      kind,
      size: packedSize(form.size[at]),
      partners: [form.to, form.from, form.root, form.tag].map((column) => optional(column[at])),
      isNested: form.is_nested[at] > 0,
      isFold: form.is_fold[at] > 0,
      isFinished: form.is_finished[at] > 0,
      flows: flows.slice(taken - form.flows[at], taken),
    };
  });
}

/** @param {Columns} columns @param {Piece} piece @param {Form[]} known @param {number} tick @returns {Calls} */
function readCalls(columns, { start, counts }, known, tick) {
  const [starts, ends] = [
    columns.takeSigned("call.gap", counts.calls),
    columns.take("call.length", counts.calls),
  ];
  const numbers = columns.take("call.form", counts.calls);
  /** @type {Calls} */
  const calls = { starts, ends, forms: [], folds: new Map() };
  for (let index = 0, now = start; index < counts.calls; index++) {
    starts[index] = now + starts[index] * tick;
    now = ends[index] = starts[index] + ends[index] * tick;
    calls.forms.push(known[numbers[index]]);
    if (!calls.forms[index].isFold) continue;
    calls.folds.set(index, {
      calls: columns.take("fold.calls", 1)[0],
      time: columns.take("fold.time", 1)[0] * tick,
    });
  }
  return calls;
}

/** Two ascending lists as one. @param {Float64Array} known @param {Float64Array} more In any order. @param {number} tick */
function withTimes(known, more, tick) {
  const isSorted = more.every((time, at) => at === 0 || more[at - 1] <= time);
  const [added, all] = [isSorted ? more : more.slice().sort(), new Float64Array(known.length + more.length)];
  for (let own = 0, other = 0; own + other < all.length; ) {
    const takesOwn = other === added.length || (own < known.length && known[own] * tick <= added[other]);
    all[own + other] = takesOwn ? known[own++] : added[other++] / tick;
  }
  return all;
}

/** @param {Float64Array} ticks @param {number} tick */
function toNanos(ticks, tick) {
  for (let index = 0; index < ticks.length; index++) ticks[index] *= tick;
  return ticks;
}

/** @param {Columns} columns @param {Piece} piece @param {Float64Array} known @param {number} tick @returns {Arrows} */
function readArrows(columns, { row, counts: { arrows: count } }, known, tick) {
  const received = toNanos(columns.takeNear("arrow.received", known, count), tick);
  return {
    received,
    sent: columns.takeSigned("arrow.age", count).map((age, index) => received[index] - age * tick),
    from: columns.takeSigned("arrow.from", count).map((offset) => row + offset),
    bytes: columns.take("arrow.bytes", count),
    tags: columns.takeSigned("arrow.tag", count),
  };
}

/** @param {Columns} columns @param {number} count @param {Float64Array} known @param {number} tick @returns {Waits} */
function readWaits(columns, count, known, tick) {
  const [starts, ends] = ["wait.start", "wait.end"].map((name) =>
    toNanos(columns.takeNear(name, known, count), tick),
  );
  const isLocated = columns.take("wait.is_located", count);
  const located = isLocated.reduce((sum, flag) => sum + flag, 0);
  const [ages, lengths] = ["cause.age", "cause.length"].map((name) => columns.takeSigned(name, located));
  const [causeStarts, causeEnds] = [0, 1].map(() => new Float64Array(count).fill(Number.NaN));
  for (let index = 0, next = 0; index < count; index++) {
    if (!isLocated[index]) continue;
    causeEnds[index] = ends[index] - ages[next] * tick;
    causeStarts[index] = causeEnds[index] - lengths[next++] * tick;
  }
  return {
    starts,
    ends,
    times: columns
      .take("wait.uncounted", count)
      .map((lost, index) => Math.max(0, ends[index] - starts[index] - lost * tick)),
    partners: columns.takeSigned("wait.partner", count),
    causes: columns.takeSigned("wait.cause", count),
    causeStarts,
    causeEnds,
    ...takeAll(columns, "wait.", ["pattern", "kind", "partner_thread", "partner_kind", "code"], count),
  };
}

/** Gives the pieces of a block their contents. @param {Columns} columns @param {Piece[]} pieces @param {number} tick */
export function readBlock(columns, pieces, tick) {
  const forms = readForms(columns);
  for (const piece of pieces) {
    const calls = readCalls(columns, piece, forms, tick);
    // The times by which others are given, in ticks.
    let known = withTimes(
      withTimes(Float64Array.of(piece.start / tick), calls.starts, tick),
      calls.ends,
      tick,
    );
    const arrows = readArrows(columns, piece, known, tick);
    known = withTimes(known, arrows.sent, tick);
    const waits = readWaits(columns, piece.counts.waits, known, tick);
    known = withTimes(known, waits.ends, tick);
    const [starts, ends] = ["segment.start", "segment.end"].map((name) =>
      toNanos(columns.takeNear(name, known, piece.counts.segments), tick),
    );
    piece.contents = { calls, arrows, waits, segments: { starts, ends } };
  }
}

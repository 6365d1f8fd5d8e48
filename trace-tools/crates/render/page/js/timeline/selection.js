// Looks up what a key in the address names, and where one can go from there.

import { bytes, duration, titled } from "../format.js";
import { Causes } from "./causes.js";
import {
  describeArrow,
  describeCall,
  describeGap,
  describeStep,
  describeSums,
  messageKey,
} from "./describe.js";
import { arrowAt } from "./model.js";

/** @import { Model } from "./model.js" */

const MOST_MESSAGE_LEADS = 8;

/** The messages that touch an interval. @param {Model} model @param {Piece[]} pieces @param {number} from @param {number} to */
async function arrowsOf(model, pieces, from, to) {
  const found = [];
  for (const piece of await model.load(pieces)) {
    const { sent, received } = piece.contents.arrows;
    for (let index = 0; index < sent.length; index++) {
      const [first, last] = [Math.min(sent[index], received[index]), Math.max(sent[index], received[index])];
      if (first <= to && last >= from) found.push(arrowAt(piece, index));
    }
  }
  return found;
}

/** A call's waits and messages. @param {Model} model @param {Call} call @returns {Promise<Lead[]>} */
async function leadsOfCall(model, { row, start, end, form }) {
  const sends = form.flows.some((flow) => flow.traffic === "p2p" && !flow.isIncoming);
  const mayHave = (/** @type {Piece} */ piece) =>
    piece.row === row ||
    (sends && piece.counts.arrows > 0 && piece.senders[0] <= row && row <= piece.senders[1]);
  const arrows = await arrowsOf(model, model.piecesIn(start, end).filter(mayHave), start, end);
  const sent = arrows.filter((arrow) => sends && arrow.from === row && arrow.sent === start);
  const received = arrows.filter((arrow) => arrow.to === row && arrow.received === end);
  const waits = model.waitsIn(row, start + 1, end).filter((wait) => wait.start < end);
  /** @type {Lead[]} */
  const leads = [
    ...waits.map(
      (wait) =>
        /** @type {Lead} */ ({
          label: `${titled(wait.pattern)}, ${duration(wait.time)}`,
          key: ["wait", row, wait.end],
        }),
    ),
    ...sent.map((arrow) => ({
      label: `${bytes(arrow.bytes)} to ${model.rowLabel(arrow.to)}`,
      key: messageKey(arrow),
    })),
    ...received.map((arrow) => ({
      label: `${bytes(arrow.bytes)} from ${model.rowLabel(arrow.from)}`,
      key: messageKey(arrow),
    })),
  ];
  return leads
    .slice(0, MOST_MESSAGE_LEADS)
    .map((lead, index) => (index === 0 ? { ...lead, shortcut: "Enter" } : lead));
}

/** What a row does at a time: a call that `isMeant` or else any, the time between two, or the sums.
 * @param {Model} model @param {number} row @param {number} exact @param {(calls: Call[], time: number) => Call | undefined} meant */
async function selectMoment(model, row, exact, meant) {
  const time = exact - (exact % model.data.tick_ns);
  await model.load([...model.piecesAround(row, time), ...model.piecesIn(time, time, row)]);
  const calls = model.callsIn(row, time, time);
  const call = meant(calls, time) ?? calls.at(-1);
  if (call) return { ...describeCall(model, call), leads: await leadsOfCall(model, call) };
  return (
    describeGap(model, row, time) ??
    describeSums(model, await model.loadSums(model.data.scales[0]), row, time)
  );
}

/** @param {"describeWait" | "describeEnding" | "describeWork"} part @returns {(typeof LOOKUPS)[string]} */
const waitLookup =
  (part) =>
  async (model, [row, end]) => {
    await model.load(model.piecesIn(end, end, row));
    const wait = model.waitsIn(row, end, end).find((each) => each.end === end);
    return wait && (await Causes.of(model, wait))[part]();
  };

/** For each kind of key, how its numbers are looked up. But for a step's and the end's, the first is a row.
 * @type {Record<string, (model: Model, numbers: number[]) => Promise<Selected | undefined>>} */
const LOOKUPS = {
  call: (model, [row, at, twins = 0]) =>
    selectMoment(model, row, at, (calls, time) => calls.filter((call) => call.start === time)[twins]),
  return: (model, [row, at]) =>
    selectMoment(model, row, at, (calls, time) => calls.find((call) => call.end === time)),
  wait: waitLookup("describeWait"),
  cause: waitLookup("describeEnding"),
  work: waitLookup("describeWork"),
  message: async (model, [to, received, from, sent]) => {
    const arrows = await arrowsOf(model, model.piecesIn(received, received, to), received, received);
    const arrow = arrows.find(
      (each) => each.received === received && each.from === from && each.sent === sent,
    );
    return arrow && describeArrow(model, arrow);
  },
  sums: async (model, [row, time, scale]) =>
    describeSums(model, await model.loadSums(model.data.scales[scale] ?? model.data.scales[0]), row, time),
  step: async (model, [index]) => describeStep(model, index),
  end: async (model) => {
    const kept = model.data.highlights.find(({ reason }) => reason === "end");
    return (
      kept && {
        key: ["end"],
        title: "The last calls of the job",
        facts: [],
        frame: { from: kept.start, to: kept.end, rows: [] },
      }
    );
  },
};

/** @param {Model} model @param {(string | number)[]} key It may be anything that was typed into the address. */
export async function lookUp(model, [kind, ...rest]) {
  const numbers = rest.map(Number);
  const hasRow = kind === "step" || kind === "end" || (numbers.length >= 2 && numbers[0] in model.rows);
  return Object.hasOwn(LOOKUPS, kind) && hasRow && numbers.every(Number.isSafeInteger)
    ? LOOKUPS[kind](model, numbers)
    : undefined;
}

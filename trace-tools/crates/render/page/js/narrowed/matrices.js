// The matrices of a range, on the axes of the whole run's.

import { rankCount } from "../format.js";
import { entryOf } from "./tally.js";

/** @import { Model } from "../timeline/model.js" */

const HEAVIEST_PAIRS = 10;

/** The traffic between a rank and each of a set of peers. @param {Model} model @param {FormSums[]} forms */
function streamsOf(model, forms) {
  /** @type {Map<string, Flow & {rank: number}>} */
  const streams = new Map();
  for (const { row, form, calls } of forms) {
    const rank = model.rows[row].first;
    for (const flow of form.flows.filter(({ peers }) => form.isFinished && peers !== null)) {
      const key = `${rank} ${flow.peers} ${flow.traffic} ${flow.isIncoming}`;
      const sums = entryOf(streams, key, () => ({ ...flow, rank, messages: 0, bytes: 0 }));
      sums.messages += flow.messages * calls;
      sums.bytes += flow.bytes * calls;
    }
  }
  return [...streams.values()].filter(({ messages }) => messages > 0);
}

/** @param {RankRanges[]} bins @param {number} ranks */
function binsByRank(bins, ranks) {
  const places = new Int32Array(ranks).fill(-1);
  bins.forEach((ranges, bin) => {
    for (const [first, last] of ranges) places.fill(bin, first, last + 1);
  });
  return places;
}

/** @param {Model} model @param {HeatMap} whole @param {ReturnType<typeof streamsOf>} streams @returns {HeatMap} */
function narrowedMatrix({ page, data }, whole, streams) {
  const axes = page.traffic.axes.find(({ by }) => by === whole.by);
  const [rows, columns] = [axes?.senders, axes?.receivers].map((bins) =>
    binsByRank(bins ?? [], page.about.ranks),
  );
  const [messages, bytes, width] = [
    whole.messages.map(() => 0),
    whole.bytes.map(() => 0),
    whole.receivers.length,
  ];
  for (const stream of streams.filter(
    ({ traffic }) => whole.traffic === "all" || whole.traffic === traffic,
  )) {
    const peers = data.peers[stream.peers ?? 0];
    const size = rankCount(peers);
    for (const [first, last] of peers) {
      for (let peer = first; peer <= last; peer++) {
        const row = rows[stream.isIncoming ? peer : stream.rank];
        const column = columns[stream.isIncoming ? stream.rank : peer];
        if (row < 0 || column < 0) continue;
        messages[row * width + column] += stream.messages / size;
        bytes[row * width + column] += stream.bytes / size;
      }
    }
  }
  const busiest = [...messages.keys()]
    .filter((cell) => messages[cell] > 0)
    .sort((a, b) => bytes[b] - bytes[a]);
  /** @type {HeatMap["heaviest"]} */
  const heaviest = busiest
    .slice(0, HEAVIEST_PAIRS)
    .map((cell) => [
      whole.senders[Math.floor(cell / width)],
      whole.receivers[cell % width],
      { messages: messages[cell], bytes: bytes[cell] },
    ]);
  return { ...whole, messages, bytes, heaviest };
}

/** @param {Model} model @param {FormSums[]} forms */
export function narrowedMatrices(model, forms) {
  const streams = streamsOf(model, forms);
  return model.page.traffic.matrices.map((whole) => narrowedMatrix(model, whole, streams));
}

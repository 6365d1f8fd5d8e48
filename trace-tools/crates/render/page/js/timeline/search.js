// Finds the calls or waits that a row, frame or cell of another section stands for.

import { address } from "../address.js";
import { sizeClassText, TRAFFIC_NAMES, titled } from "../format.js";
import { siteId } from "../profile.js";
import { callAt } from "./model.js";

/** @import { Model } from "./model.js" */

/** For each criterion on the kind of a call, whether a kind meets it. An empty value asks for none.
 * @type {Record<string, (model: Model, kind: number, value: string) => boolean>} */
const KIND_TESTS = {
  function: (model, kind, value) => model.functionOf(kind).name === value,
  site: (model, kind, value) => siteId(model.placeOf(kind)) === value,
  call: (model, kind, value) => model.callText(kind) === value,
  path: (model, kind, value) =>
    value === "" || `${model.placeOf(kind).path?.join(";")};`.startsWith(`${value};`),
  frame: (model, kind, value) => model.placeOf(kind).path?.includes(value) === true,
  comm: (model, kind, value) => (model.data.kinds[kind].comm ?? "") === value,
  data_file: (model, kind, value) => model.data.kinds[kind].data_file === value,
  region: (model, kind, value) => `${model.data.kinds[kind].region ?? ""}/`.startsWith(`${value}/`),
};

/** The same for rows. @type {Record<string, (row: Row, value: string) => boolean>} */
const ROW_TESTS = {
  rank: (row, value) => String(row.first) === value,
  host: (row, value) => row.host === value,
  thread: (row, value) => String(row.thread) === value,
};

/** @param {RankRanges} ranges @param {number} first @param {number} [last] */
const hasAnyRank = (ranges, first, last = first) =>
  ranges.some(([low, high]) => low <= last && first <= high);

/** The ranks that a label of the matrix stands for.
 * @param {Page} page @param {string | undefined} by @param {"senders" | "receivers"} side @param {string} label @returns {RankRanges} */
function labelledRanks({ traffic, timeline }, by, side, label) {
  const place = traffic.matrices.find((matrix) => matrix.by === by)?.[side].indexOf(label) ?? -1;
  const isOwn = (/** @type {Row} */ row) => (by === "host" ? row.host : String(row.first)) === label;
  const alone = () =>
    timeline?.rows.filter(isOwn).map((row) => /** @type {[number, number]} */ ([row.first, row.last]));
  return traffic.axes.find((axes) => axes.by === by)?.[side][place] ?? alone() ?? [];
}

export class Search {
  /** The search in the address, if there is one. @param {Model} model */
  static read(model) {
    const asked = [...address.values].filter(([name]) => name.startsWith("find."));
    return asked.length > 0
      ? new Search(model, new Map(asked.map(([name, value]) => [name.slice(5), value])))
      : undefined;
  }

  /** @param {Model} model @param {Map<string, string>} criteria */
  constructor(model, criteria) {
    this.model = model;
    this.criteria = criteria;
    this.isForWaits = criteria.has("pattern") || criteria.has("cause");
    /** @template T @param {Record<string, T>} tests */
    const asked = (tests) => Object.entries(tests).filter(([name]) => criteria.has(name));
    // The profile leaves out start-up and shut-down.
    this.kinds = model.data.kinds.map(
      (_, kind) =>
        (criteria.has("call") || !model.functionOf(kind).is_startup) &&
        asked(KIND_TESTS).every(([name, meets]) => meets(model, kind, criteria.get(name) ?? "")),
    );
    this.rows = model.rows.map((row) =>
      asked(ROW_TESTS).every(([name, meets]) => meets(row, criteria.get(name) ?? "")),
    );
    const [by, from, to] = ["by", "from", "to"].map((name) => criteria.get(name));
    this.pair = from !== undefined &&
      to !== undefined && {
        senders: labelledRanks(model.page, by, "senders", from),
        receivers: labelledRanks(model.page, by, "receivers", to),
      };
  }

  /** What is sought, in words. */
  get title() {
    const value = (/** @type {string} */ name) => this.criteria.get(name);
    const traffic = TRAFFIC_NAMES[/** @type {TrafficKind} */ (value("traffic"))] ?? "";
    /** @type {Record<string, (value: string) => string>} */
    const words = {
      pattern: (pattern) => (pattern ? titled(pattern) : ""),
      cause: (code) => `waits for the work ${code}`,
      site: (site) => `from ${site.split("|")[0]}`,
      path: (path) => `calls under ${path.split(";").at(-1)}`,
      frame: (name) => `calls under ${name}`,
      comm: (name) => `calls on ${name || "no communicator, or several"}`,
      region: (name) => `calls in ${name ? `region ${name}` : "no region"}`,
      size: (least) => `calls with ${least ? sizeClassText(Number(least)) : "no message"}`,
      traffic: () => `${traffic.toLowerCase()} traffic`,
      from: (label) => `from ${value("by")} ${label}`,
      to: (label) => `to ${value("by")} ${label}`,
      by: () => "",
    };
    const part = (/** @type {string[]} */ [name, text]) =>
      Object.hasOwn(words, name) ? words[name](text) : name in ROW_TESTS ? `${name} ${text}` : text;
    return [...this.criteria].map(part).filter(Boolean).join(", ");
  }

  /** @param {LoadedPiece} piece */
  spansOf({ contents }) {
    return this.isForWaits ? contents.waits : contents.calls;
  }

  /** Whether one of the `spansOf` a piece is sought. @param {LoadedPiece} piece @param {number} index */
  finds({ row, contents: { calls, waits } }, index) {
    if (this.isForWaits)
      return this.findsWait(
        row,
        waits.kind[index],
        this.model.data.patterns[waits.pattern[index]],
        waits.code[index],
      );
    const { kind, size, flows } = calls.forms[index];
    const least = this.criteria.get("size");
    return (
      this.rows[row] &&
      this.kinds[kind] &&
      (least === undefined || String(size ?? "") === least) &&
      (!this.pair || flows.some((flow) => this.joinsPair(this.model.rows[row].first, flow)))
    );
  }

  /** @param {number} row @param {number} kind @param {string} pattern @param {number} code */
  findsWait(row, kind, pattern, code) {
    const { criteria, model } = this;
    const isCause = !criteria.has("cause") || criteria.get("cause") === model.data.codes[code];
    return this.rows[row] && this.kinds[kind] && isCause && (criteria.get("pattern") ?? pattern) === pattern;
  }

  /** @param {number} rank @param {Flow} flow */
  joinsPair(rank, { traffic, peers, isIncoming }) {
    if (!this.pair || peers === null || !["all", traffic].includes(this.criteria.get("traffic") ?? "all"))
      return false;
    const [own, other] = isIncoming
      ? [this.pair.receivers, this.pair.senders]
      : [this.pair.senders, this.pair.receivers];
    return (
      hasAnyRank(own, rank) &&
      this.model.data.peers[peers].some(([first, last]) => hasAnyRank(other, first, last))
    );
  }

  /** Visits all that is sought and begins in the narrowed range, with the time that it takes.
   * @param {(stretch: Stretch, time: number) => void} visit */
  async visitAll(visit) {
    const { model } = this;
    const [from, to] = address.numbers("narrow", 2) ?? [0, Number.POSITIVE_INFINITY];
    for (const piece of await model.load(model.piecesIn(from, to).filter(({ row }) => this.rows[row]))) {
      const { starts, ends } = this.spansOf(piece);
      for (let index = 0; index < starts.length; index++) {
        if (starts[index] < from || starts[index] >= to || !this.finds(piece, index)) continue;
        const time = this.isForWaits ? piece.contents.waits.times[index] : callAt(piece, index).time;
        visit({ row: piece.row, start: starts[index], end: ends[index] }, time);
      }
    }
    for (const wait of this.isForWaits ? model.data.longest_waits : []) {
      const isSought =
        wait.start >= from &&
        wait.start < to &&
        this.findsWait(wait.row, wait.kind, wait.pattern, wait.cause[1]);
      if (isSought) visit(wait, wait.time);
    }
  }

  /** The key of the one with the highest score. @param {(stretch: Stretch, time: number) => number} score */
  async best(score) {
    /** @type {{key: SelectionKey | undefined, score: number}} */
    const best = { key: undefined, score: Number.NEGATIVE_INFINITY };
    await this.visitAll((stretch, time) => {
      const own = score(stretch, time);
      if (own <= best.score) return;
      best.score = own;
      best.key = this.isForWaits ? ["wait", stretch.row, stretch.end] : ["call", stretch.row, stretch.start];
    });
    return best.key;
  }

  longest() {
    return this.best((_, time) => time);
  }

  /** The next in time after a stretch, or the one before. @param {Stretch} own @param {number} step */
  next(own, step) {
    return this.best(({ row, start }) => {
      const ahead = (start - own.start + (row - own.row) / this.rows.length) * step;
      return ahead > 0 ? -ahead : Number.NEGATIVE_INFINITY;
    });
  }
}

// A wait, the call that ended it, and the work that is most to blame for it.

import { duration, instant, titled } from "../format.js";
import { rowOf } from "../links.js";
import { describeCall } from "./describe.js";

/** @import { Model } from "./model.js" */

/** A wait with its two causes, as far as the timeline has their ranks and times. */
export class Causes {
  /** @param {Model} model @param {Wait} wait */
  static async of(model, wait) {
    const row = rowOf(model.data, wait.partner[0], wait.partner[1]);
    if (row >= 0) await model.load(model.piecesAround(row, wait.end));
    return new Causes(model, wait, row);
  }

  /** @param {Model} model @param {Wait} wait @param {number} row The partner's. */
  constructor(model, wait, row) {
    this.model = model;
    this.wait = wait;
    const isShown = (/** @type {Stretch} */ { row, start, end }) =>
      row >= 0 && end >= model.data.start && start <= model.data.end;
    const { function: called, path } = model.data.kinds[wait.partner[2]];
    const isPartner = (/** @type {Call} */ { form }) =>
      model.data.kinds[form.kind].function === called && model.data.kinds[form.kind].path === path;
    const near =
      row >= 0
        ? [
            ...model.callsIn(row, wait.end, wait.end).reverse(),
            model.callsAround(row, wait.end)[1] ?? [],
          ].flat()
        : [];
    /** The call that ended the wait, unless only sums are there. */
    this.call = near.find(
      (call) => isPartner(call) && call.start >= wait.end && model.hasAllCalls(wait.end, call.start, row),
    );
    this.ending = [this.call ?? { row, start: wait.end, end: wait.end }].find(isShown);

    // A wait that is too short to be followed back is blamed on the work before that call.
    const [start, end] = wait.cause_span;
    const previous = this.call && start === end ? model.neighbour(this.call, -1) : undefined;
    const blamed = wait.cause[0] === wait.partner[0] ? row : rowOf(model.data, wait.cause[0]);
    this.work = [{ row: blamed, start: Math.min(previous?.end ?? start, end), end }].find(isShown);
  }

  /** @param {"wait" | "cause" | "work"} which @returns {SelectionKey} */
  key(which) {
    return [which, this.wait.row, this.wait.end];
  }

  /** @param {(Stretch | undefined)[]} stretches @returns {Frame} */
  frame(...stretches) {
    const all = [this.wait, ...stretches.filter((stretch) => stretch !== undefined)];
    return {
      from: Math.min(...all.map(({ start }) => start)),
      to: this.wait.end,
      rows: all.map(({ row }) => row),
    };
  }

  /** @returns {[string, string]} */
  blameFact() {
    const [rank, code] = this.wait.cause;
    return ["Most to blame", `rank ${rank}, ${this.model.data.codes[code]}`];
  }

  /** The dashed line from the call that ends the wait. */
  link() {
    const { ending, wait } = this;
    return ending && { from: ending.row, sent: wait.end, to: wait.row, received: wait.end };
  }

  /** @returns {Lead[]} */
  leadToWork() {
    return this.work ? [{ label: "Go to the work to blame", shortcut: "b", key: this.key("work") }] : [];
  }

  /** @returns {Lead} */
  leadBack() {
    return { label: "Back to the wait", shortcut: "w", key: this.key("wait") };
  }

  /** @returns {Selected} */
  describeWait() {
    const { model, wait, ending, work } = this;
    const [partner, , lateCall] = wait.partner;
    return {
      key: this.key("wait"),
      title: `Rank ${wait.rank} waits ${duration(wait.time)} in ${model.functionOf(wait.kind).name}`,
      wait,
      stretch: wait,
      related: work && [["to blame", work]],
      arrow: this.link(),
      frame: this.frame(ending),
      place: model.placeOf(wait.kind),
      facts: [
        [titled(wait.pattern), model.page.patterns[wait.pattern]],
        [
          "Ended by",
          `${model.callText(lateCall)}, on rank ${partner}${partner === wait.cause[0] ? "" : ", which was held up itself"}`,
        ],
        this.blameFact(),
        ["Not shown", !ending && "The cause lies outside the ranks and times of this page."],
      ],
      leads: [
        ...(ending ? [{ label: "Go to the cause", shortcut: "Enter", key: this.key("cause") }] : []),
        ...this.leadToWork(),
      ],
    };
  }

  /** @returns {Selected} */
  describeEnding() {
    const { model, wait, call, ending, work } = this;
    const [rank, , kind] = wait.partner;
    /** @type {Details["facts"]} */
    const own = call ? describeCall(model, call).facts : [["Began", instant(wait.end, wait.time / 100)]];
    return {
      key: this.key("cause"),
      title: `Cause: ${model.functionOf(kind).name} on rank ${rank}`,
      wait,
      call,
      stretch: ending,
      related: [["", wait], ...(work ? [/** @type {[string, Stretch]} */ (["to blame", work])] : [])],
      arrow: this.link(),
      frame: this.frame(ending),
      place: model.placeOf(kind),
      facts: [["Ends", `rank ${wait.rank}'s wait of ${duration(wait.time)}`], ...own, this.blameFact()],
      leads: [...this.leadToWork(), this.leadBack()],
    };
  }

  /** @returns {Selected} */
  describeWork() {
    const { model, wait, work } = this;
    const length = work && work.end > work.start ? ` is busy for ${duration(work.end - work.start)}` : "";
    return {
      key: this.key("work"),
      title: `To blame: rank ${wait.cause[0]}${length}`,
      wait,
      stretch: work,
      related: [["", wait]],
      frame: this.frame(work),
      facts: [
        ["Where", model.data.codes[wait.cause[1]]],
        ["Holds up", `rank ${wait.rank}, for ${duration(wait.time)}`],
      ],
      leads: [this.leadBack()],
    };
  }
}

// What is selected in the timeline, and the way from a wait to its cause.

import { button, element, facts, fill, note, toolbar } from "../dom.js";
import { duration, titled } from "../format.js";
import { describeCall } from "./pick.js";

/** @import { Model } from "./model.js" */
/** @import { View } from "./view.js" */

export class Selector {
  /** @param {Model} model @param {View} view @param {HTMLElement} canvas @param {Page["patterns"]} patterns */
  constructor(model, view, canvas, patterns) {
    this.patterns = patterns;
    this.model = model;
    this.view = view;
    this.canvas = canvas;
    this.panel = element("div", { class: "selection", "aria-live": "polite" });
    /** @type {Selected | undefined} */
    this.selected = undefined;
    /** @type {Wait | undefined} */
    this.wait = undefined;
  }

  /** @param {Picked | undefined} picked */
  select(picked) {
    if (picked?.wait) return this.selectWait(picked.wait);
    this.selected = picked?.stretch;
    this.wait = undefined;
    fill(this.panel, picked && element("strong", {}, picked.title), picked && facts(picked.facts));
    this.view.onChange();
  }

  /** @param {Wait} wait */
  selectWait(wait) {
    const { functions, places } = this.model.data;
    const [rank, place, segment] = wait.cause;
    this.wait = wait;
    this.selected = {
      ...wait,
      cause: segment ? { row: segment[0], start: segment[1], end: segment[2] } : undefined,
    };
    fill(
      this.panel,
      element(
        "strong",
        {},
        `Rank ${wait.rank} waits ${duration(wait.time)} in ${functions[wait.function].name}`,
      ),
      facts([
        ["Called from", places[wait.place]],
        [titled(wait.pattern), this.patterns[wait.pattern]],
        [
          "Waits for",
          wait.partner === rank ? `rank ${rank}` : `rank ${wait.partner}, which was held up itself`,
        ],
        ["Cause", `rank ${rank}, ${places[place]}`],
      ]),
      segment
        ? toolbar(button("Go to the cause", () => this.goToCause()))
        : note("The cause lies outside the ranks and times of this page."),
    );
    this.view.onChange();
  }

  goToCause() {
    const { wait } = this;
    const cause = this.selected?.cause;
    if (!wait || !cause) return;
    const [rank, place] = wait.cause;
    this.view.frame(Math.min(cause.start, wait.start), Math.max(cause.end, wait.end), [cause.row, wait.row]);
    fill(
      this.panel,
      element("strong", {}, `Cause: rank ${rank} is busy for ${duration(cause.end - cause.start)}`),
      facts([
        ["Where", this.model.data.places[place]],
        ["Holds up", `rank ${wait.rank}, for ${duration(wait.time)}`],
      ]),
      toolbar(button("Back to the wait", () => this.showWait(wait))),
    );
    this.reveal();
  }

  /** @param {Wait} wait */
  showWait(wait) {
    this.selectWait(wait);
    this.view.frame(wait.start, wait.end, [wait.row, this.selected?.cause?.row ?? wait.row]);
    this.reveal();
  }

  /** Goes through the waits by their length. @param {number} step */
  stepWait(step) {
    const { waits } = this.model.data;
    const next = waits[this.wait ? waits.indexOf(this.wait) + step : 0];
    if (next) this.showWait(next);
  }

  /** Goes to the next or previous call of the selected row, or else to the first in sight. @param {number} step */
  stepCall(step) {
    const { model, view, selected } = this;
    const row = selected && view.showsRow(selected.row) ? selected.row : view.firstRow;
    const { starts, ends } = model.rows[row].callSpans;
    const later = starts.findIndex((start) =>
      selected ? start >= selected.start + step : start >= view.from,
    );
    const index = selected && step < 0 ? starts.filter((start) => start < selected.start).length - 1 : later;
    if (index < 0) return;
    this.select(describeCall(model, row, index));
    const [start, half] = [starts[index], (view.to - view.from) / 2];
    if (ends[index] < view.from || start > view.to) view.showTimes(start - half, start + half);
  }

  /** Whether the timeline has this moment of a rank. @param {number} rank @param {number} time */
  has(rank, time) {
    return this.model.rowOf(rank) >= 0 && time >= this.model.data.start && time <= this.model.data.end;
  }

  /** @param {number} rank @param {number} start @param {number} end */
  showCall(rank, start, end) {
    const { model } = this;
    const exact = model.rows.findIndex(
      (each) => each.first === rank && each.callSpans.starts.includes(start),
    );
    const row = exact < 0 ? model.rowOf(rank) : exact;
    const index = model.rows[row].callSpans.starts.indexOf(start);
    const stretch = { row, start, end };
    this.select(index < 0 ? { title: `Rank ${rank}`, facts: [], stretch } : describeCall(model, row, index));
    this.view.frame(start, end, [row]);
    this.reveal();
  }

  reveal() {
    this.canvas.closest("section")?.scrollIntoView({ block: "nearest" });
    this.canvas.focus({ preventScroll: true });
  }
}

// Which times and rows are in sight, and where they fall on the canvas.

import { address } from "../address.js";

const SHORTEST_SPAN_NS = 20;
const FEWEST_ROWS = 8;
/** A row of this height has room for its name. */
export const NAMED_ROW_HEIGHT = 16;
export const AXIS_HEIGHT = 26;

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export class View {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.from = timeline.home[0];
    this.to = timeline.home[1];
    this.firstRow = 0;
    this.rowCount = timeline.rows.length;
    /** The plot's left edge, after the labels. */
    this.left = 0;
    this.width = 1;
  }

  get height() {
    const { length } = this.timeline.rows;
    return Math.min(length * (length <= 8 ? 48 : 32), 512, Math.max(128, Math.round(innerHeight * 0.55)));
  }

  get rowHeight() {
    return this.height / this.rowCount;
  }

  get nanosPerPixel() {
    return (this.to - this.from) / this.width;
  }

  /** @param {number} time */
  x(time) {
    return this.left + (time - this.from) / this.nanosPerPixel;
  }

  /** The top of a row; fractions lie within it. @param {number} row */
  y(row) {
    return AXIS_HEIGHT + (row - this.firstRow) * this.rowHeight;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + (x - this.left) * this.nanosPerPixel;
  }

  /** @param {number} y */
  rowAt(y) {
    return this.firstRow + (y - AXIS_HEIGHT) / this.rowHeight;
  }

  /** @param {number} row */
  showsRow(row) {
    return row >= this.firstRow && row < this.firstRow + this.rowCount;
  }

  /** The view as the address has it. @returns {AddressChange} */
  written() {
    const showsAllRows = this.rowCount === this.timeline.rows.length;
    return {
      time: `${this.from}_${this.to}`,
      rows: showsAllRows ? undefined : `${this.firstRow}_${this.rowCount}`,
    };
  }

  /** Takes the view from the address, or else frames what is selected. @param {Frame} [selected] */
  read(selected) {
    const [times, rows] = [address.numbers("time", 2), address.numbers("rows", 2)];
    this.reset();
    if (times) this.showTimes(times[0], times[1]);
    else if (selected) this.frame(selected);
    if (rows) this.showRows(rows[0], rows[1]);
  }

  /** @param {number} from @param {number} to */
  showTimes(from, to) {
    const { start, end } = this.timeline;
    const span = Math.min(Math.max(Math.round(to - from), SHORTEST_SPAN_NS), end - start);
    this.from = clamp(Math.round((from + to - span) / 2), start, end - span);
    this.to = this.from + span;
  }

  /** @param {number} first @param {number} count */
  showRows(first, count) {
    const all = this.timeline.rows.length;
    this.rowCount = Math.min(Math.max(Math.round(count), FEWEST_ROWS), all);
    this.firstRow = clamp(Math.round(first + (count - this.rowCount) / 2), 0, all - this.rowCount);
  }

  /** @param {number} factor Below 1 zooms in. @param {number} [time] What stays in place. */
  zoom(factor, time = (this.from + this.to) / 2) {
    const allowed = Math.max(factor, SHORTEST_SPAN_NS / (this.to - this.from));
    this.showTimes(time - (time - this.from) * allowed, time + (this.to - time) * allowed);
  }

  /** @param {number} factor */
  zoomRows(factor) {
    this.showRows(this.firstRow + (this.rowCount * (1 - factor)) / 2, this.rowCount * factor);
  }

  /** @param {number} share Of the times in sight. */
  pan(share) {
    const shift = (this.to - this.from) * share;
    this.showTimes(this.from + shift, this.to + shift);
  }

  /** Shows an interval of some rows, with room around it. @param {Frame} frame */
  frame({ from, to, rows }) {
    const room = (to - from) * 0.3;
    this.showTimes(from - room, to + room);
    if (rows.length === 0) return;
    const [first, last] = [Math.min(...rows), Math.max(...rows)];
    const count = Math.max(last - first + 3, Math.floor(this.height / NAMED_ROW_HEIGHT));
    this.showRows((first + last + 1 - count) / 2, count);
  }

  /** Moves as little as it takes to have some of a stretch in sight. @param {Stretch} stretch */
  approach({ row, start, end }) {
    const half = (this.to - this.from) / 2;
    if (end < this.from || start > this.to) this.showTimes(start - half, start + half);
    this.showRows(clamp(this.firstRow, row - this.rowCount + 1, row), this.rowCount);
  }

  reset() {
    this.showTimes(...this.timeline.home);
    this.showRows(0, this.timeline.rows.length);
  }
}

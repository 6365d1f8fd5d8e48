// Which times and rows are in sight, and where they fall on the canvas.

const SHORTEST_SPAN_NS = 20;
const FEWEST_ROWS = 8;
export const AXIS_HEIGHT = 26;

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export class View {
  /** @param {Timeline} timeline @param {() => void} onChange */
  constructor(timeline, onChange) {
    this.timeline = timeline;
    this.onChange = onChange;
    this.from = timeline.home[0];
    this.to = timeline.home[1];
    this.firstRow = 0;
    this.rowCount = timeline.rows.length;
    /** The plot's left edge, after the labels. */
    this.left = 0;
    this.width = 1;
    this.height = Math.min(timeline.rows.length * (timeline.rows.length <= 8 ? 48 : 32), 512);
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

  /** @param {number} from @param {number} to */
  showTimes(from, to) {
    const { start, end } = this.timeline;
    const span = Math.min(Math.max(to - from, SHORTEST_SPAN_NS), end - start);
    this.from = clamp((from + to - span) / 2, start, end - span);
    this.to = this.from + span;
    this.onChange();
  }

  /** @param {number} first @param {number} count */
  showRows(first, count) {
    const all = this.timeline.rows.length;
    this.rowCount = Math.min(Math.max(Math.round(count), FEWEST_ROWS), all);
    this.firstRow = clamp(Math.round(first + (count - this.rowCount) / 2), 0, all - this.rowCount);
    this.onChange();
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

  /** Brings an interval of some rows into sight, with room around it.
   * @param {number} from @param {number} to @param {number[]} rows */
  frame(from, to, rows) {
    const room = Math.max((to - from) * 0.3, this.timeline.bin_ns * 8);
    this.showTimes(from - room, to + room);
    const [first, last] = [Math.min(...rows), Math.max(...rows)];
    const count = Math.max(last - first + 3, 16);
    this.showRows((first + last + 1 - count) / 2, count);
  }

  reset() {
    this.showTimes(...this.timeline.home);
    this.showRows(0, this.timeline.rows.length);
  }
}

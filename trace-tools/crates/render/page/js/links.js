// The ways from other sections into the timeline. Without a range in the address, it frames what is selected.

import { pageLink } from "./controls.js";
import { REPORT } from "./data.js";

/** The row that shows a thread, or else its rank; -1 if there is none.
 * @param {Timeline} timeline @param {number} rank @param {number} [thread] */
export function rowOf({ rows }, rank, thread = 0) {
  const own = rows.findIndex((row) => row.first === rank && row.thread === thread);
  return own >= 0 ? own : rows.findIndex((row) => row.first <= rank && rank <= row.last);
}

/** @param {(string | number)[]} key @returns {AddressChange} */
export const toSelection = (...key) => ({
  time: undefined,
  rows: undefined,
  find: undefined,
  select: key.join("_"),
});

/** To the longest call or wait that meets all the criteria. @param {Criteria} criteria @returns {AddressChange} */
export function toLongest(criteria) {
  const given = Object.entries(criteria).filter(([, value]) => value !== undefined);
  const parts = Object.fromEntries(given.map(([name, value]) => [`find.${name}`, value ?? ""]));
  return { ...toSelection(), select: undefined, ...parts };
}

/** To what a thread does at a time, or at its end; nothing if the timeline lacks that.
 * @param {number} rank @param {number} thread @param {number | null} [time] */
export function toMoment(rank, thread, time) {
  const timeline = REPORT?.timeline;
  const row = timeline ? rowOf(timeline, rank, thread) : -1;
  if (!timeline || row < 0 || time === null) return undefined;
  const at = time ?? timeline.rows[row].life[1];
  return at >= timeline.start && at <= timeline.end ? toSelection("call", row, at) : undefined;
}

/** A link into the timeline, unless there is no such place. @param {Node | string} text @param {AddressChange} [change] */
export function timelineLink(text, change) {
  if (!REPORT?.timeline || !change) return undefined;
  const link = pageLink("timeline", text, change);
  link.title = "Show in the timeline";
  return link;
}

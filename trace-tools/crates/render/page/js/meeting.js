// Some calls side by side: a column per rank, and lines for how the calls relate.

import { withPath } from "./call-path.js";
import { element, fill, shape, swatch } from "./dom.js";
import { rankList } from "./format.js";
import { timelineLink, toMoment } from "./links.js";
import { keepDrawn } from "./theme.js";

const COMM_COLOURS = ["p2p", "waiting", "collective", "rma", "completion", "file", "hatch"];
const LINK_DASHES = { matched: "none", possible_match: "6 4", waits_for: "none" };
const LINK_WORDS = { matched: "matched", possible_match: "could match", waits_for: "waits for" };

/** How far apart the lines beneath the calls run, in pixels. */
const LINK_SPACING = 22;

/** A line from the side of one call to that of the next column's, or else beneath the calls.
 * @param {HTMLElement} from @param {HTMLElement} to @param {Finding["links"][number]["kind"]} kind
 * @param {number} [low] The height at which it passes beneath them. */
function linkShapes(from, to, kind, low) {
  const way = Math.sign(to.offsetLeft - from.offsetLeft);
  const isNeighbour = low === undefined;
  const side = (/** @type {HTMLElement} */ node, /** @type {number} */ sign) => [
    node.offsetLeft + (sign > 0 ? node.offsetWidth : 0),
    node.offsetTop + node.offsetHeight / 2 - way * 14,
  ];
  const bottom = (/** @type {HTMLElement} */ node, /** @type {number} */ share) => [
    node.offsetLeft + node.offsetWidth * share,
    node.offsetTop + node.offsetHeight,
  ];
  const [[x0, y0], [x1, y1]] = isNeighbour
    ? [side(from, way), side(to, -way)]
    : [bottom(from, 0.7), bottom(to, 0.3)];
  const line = isNeighbour ? `M${x0},${y0} L${x1},${y1}` : `M${x0},${y0} V${low} H${x1} V${y1}`;
  const turn = isNeighbour ? (Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI : -90;
  const ink = { fill: "var(--text)", stroke: "none" };
  const at = { x: (x0 + x1) / 2, y: isNeighbour ? (y0 + y1) / 2 - 6 : low + 14 };
  const label = shape("text", { ...ink, ...at, "text-anchor": "middle", "font-size": 10 });
  label.textContent = LINK_WORDS[kind];
  return [
    shape("path", { d: line, "stroke-dasharray": LINK_DASHES[kind], "data-link": kind }),
    shape("path", { ...ink, d: "M0,0 L-9,-4 L-9,4 Z", transform: `translate(${x1},${y1}) rotate(${turn})` }),
    label,
  ];
}

/** @param {FindingCall} call @param {boolean} isNearMiss @param {string} tone */
function callBox(call, isNearMiss, tone) {
  const { rank, thread, start_ns } = call;
  const box = element(
    "div",
    { class: isNearMiss ? "call near-miss" : "call" },
    element("strong", {}, call.function),
    isNearMiss && " (a near miss)",
    element("div", {}, call.arguments),
    element(
      "div",
      { class: "muted" },
      withPath([call.caller, call.position].filter(Boolean).join(" "), call),
    ),
    ...call.callers.map((caller) => element("div", { class: "muted" }, `from ${caller}`)),
    call.alike.some(([first, last]) => first !== rank || last !== rank) &&
      element("div", { class: "muted" }, `This call on ranks ${rankList(call.alike)}`),
    timelineLink("Show in timeline", toMoment(rank, thread, start_ns)),
  );
  box.style.setProperty("--tone", tone);
  return box;
}

/** @param {Pick<Finding, "calls" | "near_misses" | "links">} finding @param {(comm: string | null) => string} toneOf */
export function meeting({ calls, near_misses, links }, toneOf) {
  const all = [...calls, ...near_misses];
  const boxes = all.map((call, index) => callBox(call, index >= calls.length, toneOf(call.comm)));
  const inOrder = [...all.keys()].sort((a, b) => (all[a].start_ns ?? 0) - (all[b].start_ns ?? 0));
  const columns = [...new Set(all.map((call) => call.rank))]
    .sort((a, b) => a - b)
    .map((rank) => {
      const own = inOrder.filter((index) => all[index].rank === rank).map((index) => boxes[index]);
      return element("div", { class: "rank" }, element("strong", {}, `Rank ${rank}`), ...own);
    });
  const lines = shape("svg", { "aria-hidden": "true" });
  const ranks = element("div", { class: "ranks" }, ...columns, lines);
  const node = element("div", { class: "meeting", tabindex: "0" }, ranks);
  // Each line beneath the calls has a height of its own, lest a solid one hide a dashed one.
  const columnOf = (/** @type {number} */ call) =>
    columns.findIndex((column) => column.contains(boxes[call]));
  const beneath = links.filter(({ from, to }) => Math.abs(columnOf(from) - columnOf(to)) !== 1);
  ranks.style.paddingBottom = `${(beneath.length + 1) * LINK_SPACING}px`;
  keepDrawn(node, () => {
    const lowest = Math.max(...boxes.map((box) => box.offsetTop + box.offsetHeight));
    const shapes = links.flatMap((link) => {
      const level = beneath.indexOf(link) + 1;
      return linkShapes(
        boxes[link.from],
        boxes[link.to],
        link.kind,
        level > 0 ? lowest + level * LINK_SPACING : undefined,
      );
    });
    fill(lines, ...shapes);
  });
  const comms = [...new Set(all.flatMap((call) => call.comm ?? []))];
  const words = links.map(
    ({ from, to, kind }) => `rank ${all[from].rank} ${LINK_WORDS[kind]} rank ${all[to].rank}`,
  );
  Object.assign(node, { role: "group", ariaLabel: words.join("; ") });
  return [element("div", { class: "legend" }, ...comms.map((comm) => swatch(toneOf(comm), comm))), node];
}

/** Gives each communicator of some calls a colour. @param {FindingCall[]} calls */
export function commTones(calls) {
  const comms = [...new Set(calls.flatMap((call) => call.comm ?? []))];
  return (/** @type {string | null} */ comm) =>
    `var(--${comm === null ? "other" : COMM_COLOURS[comms.indexOf(comm) % COMM_COLOURS.length]})`;
}

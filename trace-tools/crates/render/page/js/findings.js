// Each finding with its calls side by side: a column per rank, and lines for how the calls relate.

import { withPath } from "./call-path.js";
import { absent, button, code, element, fill, note, prose, swatch } from "./dom.js";
import { count, rankList, titled } from "./format.js";
import { card } from "./summary.js";
import { keepDrawn } from "./theme.js";

/** @import { Selector } from "./timeline/selector.js" */

const COMM_COLOURS = ["p2p", "waiting", "collective", "rma", "completion", "file", "hatch"];
const LINK_DASHES = { matched: "none", possible_match: "6 4", waits_for: "none" };
const LINK_WORDS = { matched: "matched", possible_match: "could match", waits_for: "waits for" };

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** A line from the side of one call to that of the next column's, or else beneath the calls.
 * @param {HTMLElement} from @param {HTMLElement} to @param {Finding["links"][number]["kind"]} kind */
function linkShapes(from, to, kind) {
  const way = Math.sign(to.offsetLeft - from.offsetLeft);
  const isNeighbour = way !== 0 && Math.abs(to.offsetLeft - from.offsetLeft) < from.offsetWidth * 1.5;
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
  const low = Math.max(y0, y1) + 22;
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

/** @param {FindingCall} call @param {boolean} isNearMiss @param {string} tone @param {Selector | undefined} selector */
function callBox(call, isNearMiss, tone, selector) {
  const { rank, start_ns: start, end_ns: end } = call;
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
    start !== null &&
      selector?.has(rank, start) &&
      button("Show in timeline", () => selector.showCall(rank, start, end ?? start)),
  );
  box.style.setProperty("--tone", tone);
  return box;
}

/** @param {Finding} finding @param {(comm: string | null) => string} toneOf @param {Selector | undefined} selector */
function meeting({ calls, near_misses, links }, toneOf, selector) {
  const all = [...calls, ...near_misses];
  const boxes = all.map((call, index) => callBox(call, index >= calls.length, toneOf(call.comm), selector));
  const inOrder = [...all.keys()].sort((a, b) => (all[a].start_ns ?? 0) - (all[b].start_ns ?? 0));
  const columns = [...new Set(all.map((call) => call.rank))]
    .sort((a, b) => a - b)
    .map((rank) => {
      const own = inOrder.filter((index) => all[index].rank === rank).map((index) => boxes[index]);
      return element("div", { class: "rank" }, element("strong", {}, `Rank ${rank}`), ...own);
    });
  const lines = shape("svg", { "aria-hidden": "true" });
  const node = element("div", { class: "meeting" }, element("div", { class: "ranks" }, ...columns, lines));
  keepDrawn(node, () =>
    fill(lines, ...links.flatMap(({ from, to, kind }) => linkShapes(boxes[from], boxes[to], kind))),
  );
  const comms = [...new Set(all.flatMap((call) => call.comm ?? []))];
  const words = links.map(
    ({ from, to, kind }) => `rank ${all[from].rank} ${LINK_WORDS[kind]} rank ${all[to].rank}`,
  );
  Object.assign(node, { role: "group", ariaLabel: words.join("; ") });
  return [element("div", { class: "legend" }, ...comms.map((comm) => swatch(toneOf(comm), comm))), node];
}

/** @param {Page} page @param {Selector | undefined} selector */
export function findingsSection({ findings, verdict }, selector) {
  if (findings.length === 0) {
    return [absent(`${verdict} `, code("trace-tools explore"), " tries other orders of the messages.")];
  }
  const comms = [
    ...new Set(
      findings.flatMap((each) => [...each.calls, ...each.near_misses].flatMap((call) => call.comm ?? [])),
    ),
  ];
  /** @param {string | null} comm */
  const toneOf = (comm) =>
    `var(--${comm === null ? "other" : COMM_COLOURS[comms.indexOf(comm) % COMM_COLOURS.length]})`;
  return findings.map((finding, index) => {
    const badge = `${titled(finding.severity)}: ${titled(finding.kind)}`;
    const times = finding.count > 1 && `It occurs ${count(finding.count)} times. `;
    const calls = finding.calls.length > 0 ? meeting(finding, toneOf, selector) : [];
    const node = card(
      finding.severity,
      badge,
      finding.message,
      note(times, ...prose(finding.remedy)),
      ...calls,
    );
    node.id = `finding-${index}`;
    return node;
  });
}

// Draws a call tree, callers above what they call. Choosing a frame zooms in on it, and the address has which.

import { address } from "./address.js";
import { nodesAlong } from "./call-tree.js";
import { button, element } from "./dom.js";
import { explain, hideTooltip } from "./tooltip.js";

const LEVEL_HEIGHT = 22;
/** Narrower boxes appear on zooming in. */
const NARROWEST_SHARE = 0.002;

/** A narrow box has room for a class and its method at most. @param {string} name */
const withoutNamespaces = (name) => name.replace(/^(\w+::)+(?=\w+::)/, "");

/** The names below the root. @param {PathNode[]} path */
export const namesOf = (path) => path.slice(1).map((node) => node.name);

/** From the root to the frame that is chosen. No name has a line break. @param {PathNode} root */
export const chosenFrame = (root) => nodesAlong(root, address.get("frame")?.split("\n") ?? []);

/** Only one box is a stop of the tab key, and the arrow keys lead to the others.
 * @param {HTMLElement} graph @param {{node: HTMLElement, depth: number, left: number, width: number}[]} boxes */
function listenToFlameKeys(graph, boxes) {
  graph.addEventListener("keydown", (event) => {
    const own = boxes.find((box) => box.node === event.target);
    if (!own || !event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    const level = (/** @type {number} */ step) => boxes.filter((box) => box.depth === own.depth + step);
    const middle = own.left + own.width / 2;
    const next = {
      ArrowLeft: level(0)[level(0).indexOf(own) - 1],
      ArrowRight: level(0)[level(0).indexOf(own) + 1],
      ArrowUp: level(-1).find((box) => box.left + box.width > middle),
      ArrowDown: level(1).find((box) => box.left >= own.left && box.left < own.left + own.width),
    }[event.key];
    next?.node.focus();
  });
}

/** @param {PathNode} root @param {(path: PathNode[]) => Details & {background: string}} describe */
export function flameGraph(root, describe) {
  const [focus, graph] = [chosenFrame(root), element("div", { class: "flame" })];
  /** @type {Parameters<typeof listenToFlameKeys>[1]} */
  const boxes = [];

  /** @param {PathNode[]} path From the root to the function. @param {number} left @param {number} width */
  function addBox(path, left, width) {
    const [depth, frame, details] = [path.length - 1, namesOf(path).join("\n"), describe(path)];
    const node = button(withoutNamespaces(path[depth].name), () =>
      address.change(graph, { frame: frame || undefined }),
    );
    const place = { left: `${left * 100}%`, width: `${width * 100}%`, top: `${depth * LEVEL_HEIGHT}px` };
    Object.assign(node.style, place, { background: details.background });
    Object.assign(node, {
      ariaLabel: `${details.title}, ${details.facts[0][1]}`,
      tabIndex: path.length === focus.length ? 0 : -1,
    });
    node.dataset.key = frame;
    explain(node, details);
    boxes.push({ node, depth, left, width });
  }

  /** @param {PathNode[]} path @param {number} start */
  function addCallees(path, start) {
    let left = start;
    for (const child of path[path.length - 1].children) {
      const width = child.inclusive_ns / focus[focus.length - 1].inclusive_ns;
      if (!(width >= NARROWEST_SHARE)) break;
      addBox([...path, child], left, width);
      addCallees([...path, child], left);
      left += width;
    }
  }

  for (const depth of focus.keys()) addBox(focus.slice(0, depth + 1), 0, 1);
  addCallees(focus, 0);
  hideTooltip();
  graph.append(...boxes.map((box) => box.node));
  graph.style.height = `${(Math.max(...boxes.map((box) => box.depth)) + 1) * LEVEL_HEIGHT}px`;
  listenToFlameKeys(graph, boxes);
  return graph;
}

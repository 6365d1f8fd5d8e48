// The call tree as a flame graph, callers above what they call. Choosing a function zooms in on it.

import { absent, button, code, element, fill, note } from "./dom.js";
import { duration, percent } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const LEVEL_HEIGHT = 22;
/** Narrower boxes appear on zooming in. */
const NARROWEST_SHARE = 0.002;

/** A narrow box has room for a class and its method at most. @param {string} name */
const withoutNamespaces = (name) => name.replace(/^(\w+::)+(?=\w+::)/, "");

/** @param {PathNode} root */
function flameGraph(root) {
  const graph = element("div", { class: "flame" });

  /** @param {PathNode[]} path From the root to the function. @param {number} left @param {number} width */
  function box(path, left, width) {
    const { name, inclusive_ns, exclusive_ns } = path[path.length - 1];
    const node = button(withoutNamespaces(name), () => focusOn(path).focus());
    node.classList.toggle("mpi", name.startsWith("MPI_"));
    const top = `${(path.length - 1) * LEVEL_HEIGHT}px`;
    Object.assign(node.style, { left: `${left * 100}%`, width: `${width * 100}%`, top });
    const total = `${duration(inclusive_ns)} (${percent(inclusive_ns / root.inclusive_ns)})`;
    /** @type {Details} */
    const details = {
      title: name,
      facts: [
        ["With what it calls", total],
        ["By itself", duration(exclusive_ns)],
      ],
    };
    node.ariaLabel = `${name}, ${total}`;
    node.addEventListener("pointermove", (event) => showTooltip(event, details));
    node.addEventListener("pointerleave", hideTooltip);
    return node;
  }

  /** @param {PathNode[]} focus */
  function focusOn(focus) {
    const boxes = focus.map((_, depth) => box(focus.slice(0, depth + 1), 0, 1));
    const whole = focus[focus.length - 1].inclusive_ns;
    let levels = focus.length;
    /** @param {PathNode[]} path @param {number} start */
    function addCallees(path, start) {
      let left = start;
      for (const child of path[path.length - 1].children) {
        const width = child.inclusive_ns / whole;
        if (width < NARROWEST_SHARE) break;
        levels = Math.max(levels, path.length + 1);
        boxes.push(box([...path, child], left, width));
        addCallees([...path, child], left);
        left += width;
      }
    }
    addCallees(focus, 0);
    hideTooltip();
    fill(graph, ...boxes);
    graph.style.height = `${levels * LEVEL_HEIGHT}px`;
    return boxes[focus.length - 1];
  }

  focusOn([root]);
  return graph;
}

/** @param {Profiles} profiles */
export function flameSection({ tree, sampled }) {
  const more = [code("MPITRACE_SAMPLE=1000"), " adds the time outside MPI."];
  if (tree.inclusive_ns === 0) return [absent("No time in MPI is recorded here. Tracing with ", ...more)];
  const reading = `Widths are shares of ${duration(tree.inclusive_ns)}, summed over the ranks. Click a function to zoom in, and the top to zoom out. `;
  return [
    flameGraph(tree),
    note(reading, ...(sampled ? [] : ["This is the time in MPI only: tracing with ", ...more])),
  ];
}

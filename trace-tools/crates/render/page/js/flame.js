// The run's call tree as a flame graph.

import { pageLink } from "./controls.js";
import { absent, code, element, note, toolbar } from "./dom.js";
import { chosenFrame, flameGraph, namesOf } from "./flame-graph.js";
import { duration, percent } from "./format.js";
import { timelineLink, toLongest } from "./links.js";

/** @import { Scope } from "./narrowed/scope.js" */

/** @param {PathNode[]} path @returns {Details & {background: string}} */
function describeFrame(path) {
  const { name, inclusive_ns, exclusive_ns } = path[path.length - 1];
  return {
    title: name,
    background: name.startsWith("MPI_") ? "var(--completion)" : "var(--frame)",
    facts: [
      ["With what it calls", `${duration(inclusive_ns)} (${percent(inclusive_ns / path[0].inclusive_ns)})`],
      ["By itself", duration(exclusive_ns)],
    ],
  };
}

/** Where the chosen frame leads. @param {PathNode[]} path */
function frameLinks(path) {
  const { name, inclusive_ns } = path[path.length - 1];
  return toolbar(
    element("strong", { title: String(inclusive_ns) }, `${name}, ${duration(inclusive_ns)}`),
    timelineLink(
      "Show in timeline",
      toLongest({
        path: namesOf(path)
          .filter((name) => name !== "[cut]")
          .join(";"),
      }),
    ),
    pageLink("callers", "Callers and callees", { function: name }),
  );
}

/** @param {Scope} scope */
export function flameSection(scope) {
  const body = scope.following(["frame"], ({ profiles: { tree, sampled }, range }) => {
    const more = [code("MPITRACE_SAMPLE=1000"), " adds the time outside MPI."];
    if (tree.inclusive_ns === 0) return [absent("No time in MPI is recorded here. Tracing with ", ...more)];
    const reading = `Widths are shares of ${duration(tree.inclusive_ns)}, summed over the ranks. Click a function to zoom in, and the top to zoom out. `;
    const limit = range
      ? ["This is the time in MPI only."]
      : ["This is the time in MPI only: tracing with ", ...more];
    const path = chosenFrame(tree);
    return [
      flameGraph(tree, describeFrame),
      path.length > 1 && frameLinks(path),
      note(reading, ...(sampled ? [] : limit)),
    ];
  });
  return [body];
}

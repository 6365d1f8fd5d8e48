// A place in the program, which unfolds into the call path that leads there and the source around it.

import { REPORT } from "./data.js";
import { element, note } from "./dom.js";

const CONTEXT_LINES = 5;

/** The lines around a place, if the page has them. @param {Partial<SourceLine>} place */
export function sourceLines({ file, line }) {
  const sources = REPORT?.sources;
  const excerpt = file && sources && Object.hasOwn(sources, file) ? sources[file] : undefined;
  if (!line || excerpt?.lines[line] === undefined) return undefined;
  const numbers = Array.from({ length: 2 * CONTEXT_LINES + 1 }, (_, index) => line - CONTEXT_LINES + index);
  const lines = numbers
    .filter((number) => number in excerpt.lines)
    .map((number) =>
      element(number === line ? "mark" : "span", { "data-line": `${number}` }, excerpt.lines[number]),
    );
  return element(
    "div",
    { class: "source" },
    element("pre", { tabindex: "0", "aria-label": file ?? "" }, ...lines),
    excerpt.is_newer && note("This file has changed since the run, so its lines may have moved."),
  );
}

/** @param {string} place @param {Partial<CallPath & SourceLine>} call */
export function withPath(place, call) {
  const { path, path_cut } = call;
  // A path of two has only the caller and the MPI function, which the place already says.
  const functions = path && (path.length > 2 || path_cut) && (path_cut ? ["[cut]", ...path] : path);
  const source = sourceLines(call);
  if (!functions && !source) return place;
  return element(
    "details",
    { class: "call-path" },
    element("summary", {}, place),
    functions && element("ol", {}, ...functions.map((name) => element("li", {}, name))),
    source,
  );
}

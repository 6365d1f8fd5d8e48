// A place in the program, which unfolds into the call path that leads there.

import { element } from "./dom.js";

/** @param {string} place @param {Partial<CallPath>} call */
export function withPath(place, { path, path_cut }) {
  // A path of two has only the caller and the MPI function, which the place already says.
  if (!path || (path.length <= 2 && !path_cut)) return place;
  const functions = path_cut ? ["[cut]", ...path] : path;
  return element(
    "details",
    { class: "call-path" },
    element("summary", {}, place),
    element("ol", {}, ...functions.map((name) => element("li", {}, name))),
  );
}

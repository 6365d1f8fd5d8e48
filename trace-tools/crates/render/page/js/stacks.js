// Where the ranks of a job that did not finish stand, as one tree of their stacks.

import { withPath } from "./call-path.js";
import { element, note } from "./dom.js";
import { plural, rankCount, rankList } from "./format.js";
import { timelineLink, toMoment } from "./links.js";

/** Of a longer run of frames, the middle is folded away. */
const UNFOLDED_FRAMES = 8;

/** @param {StackBranch["frames"]} frames */
function frameLines(frames) {
  const lines = frames.map((frame) =>
    element("div", { class: "frame", title: frame.caller }, withPath(frame.place, frame)),
  );
  if (lines.length === 0) return [note("No further frame is known.")];
  if (lines.length <= UNFOLDED_FRAMES + 1) return lines;
  const folded = lines.splice(2, lines.length - UNFOLDED_FRAMES);
  lines.splice(
    2,
    0,
    element("div", {}, element("details", {}, element("summary", {}, `${folded.length} more`), ...folded)),
  );
  return lines;
}

/** @param {StackBranch[]} branches @returns {HTMLElement} */
function stackFork(branches) {
  const items = branches.map(({ ranks, frames, states, in_mpi, branches: further }) => {
    const isLeaf = further.length === 0;
    const heading = element(
      "div",
      {},
      element("strong", {}, `${rankCount(ranks) > 1 ? "Ranks" : "Rank"} ${rankList(ranks)}`),
      rankCount(ranks) > 2 && element("span", { class: "muted" }, ` (${plural(rankCount(ranks), "rank")})`),
      isLeaf && element("span", { class: "badge" }, states.join(", ")),
      isLeaf && timelineLink("Show in timeline", toMoment(ranks[0][0], 0)),
    );
    const tone = isLeaf && !in_mpi ? "error" : "";
    return element("li", { class: tone }, heading, ...frameLines(frames), !isLeaf && stackFork(further));
  });
  return element("ul", { class: "stacks" }, ...items);
}

/** @param {StackBranch[]} stacks */
export function stacksSection(stacks) {
  return [
    note(
      "Outermost frames first. At each fork the fewest ranks come first: the odd one out is often the cause.",
    ),
    stackFork(stacks),
  ];
}

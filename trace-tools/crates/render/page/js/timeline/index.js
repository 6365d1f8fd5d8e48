// The timeline section: the canvas with its controls, legend and status.

import { address } from "../address.js";
import { changeButton, following, toggle } from "../controls.js";
import { absent, button, code, element, facts, fill, note, swatch, toolbar } from "../dom.js";
import { count, duration, interval, plural, titled } from "../format.js";
import { toSelection } from "../links.js";
import { GROUPS } from "./model.js";
import { TimelinePanel } from "./panel.js";

/** @import { Model } from "./model.js" */
/** @import { Sight } from "./sight.js" */

/** @param {Model} model */
function timelineLegend({ data: { functions, rows, longest_waits, highlights }, page }) {
  const used = GROUPS.filter((_, group) => functions.some((each) => each.group === group));
  const hidesCalls = page.about.filters.some((option) => /^--(function|comm|region)/.test(option));
  return element(
    "div",
    { class: "legend" },
    swatch("var(--outside)", hidesCalls ? "Outside the chosen calls" : "Outside MPI"),
    rows.some((row) => row.idle) && swatch("var(--idle)", "Idle threads"),
    longest_waits.length > 0 && swatch("var(--waiting-stripes)", "Waiting"),
    ...used.map(([name, title]) => swatch(`var(--${name})`, title)),
    swatch("var(--critical-line)", "Critical path"),
    highlights.length > 0 && swatch("var(--window-line)", "On the axis: where there are single calls"),
  );
}

function timelineHelp() {
  const keys = facts([
    [
      "Zoom",
      "Drag along the time axis, Shift-drag a box, double-click, Ctrl + wheel, or + and −. 0 shows all, and Z what is selected.",
    ],
    ["Move", "Drag, or the arrow keys. ] shows fewer rows and [ more."],
    [
      "Calls",
      "Click one. Shift + arrows, or the full stop and the comma, go to its neighbours, and Enter to its wait or message.",
    ],
    [
      "Messages",
      "Click an arrow, or M and Shift + M for the next and the one before. S goes to the sender and R to the receiver.",
    ],
    [
      "Waits",
      "Click one, or N and P for the next longest and the one before. Enter goes to its cause, B to the work to blame, and W back.",
    ],
    [
      "Other sections",
      "F narrows them to the time in sight. After a link from there, N and P go through what is underlined.",
    ],
    ["Bars", "Where calls are narrower than a pixel, a bar's height or strength is their share of the time."],
  ]);
  return element("details", {}, element("summary", {}, "Mouse and keys"), keys);
}

/** @param {TimelinePanel} panel @param {HTMLElement} narrowing */
function timelineControls(panel, narrowing) {
  const { view, model } = panel;
  /** @param {string} label @param {() => void} move */
  const mover = (label, move) =>
    button(label, () => {
      move();
      panel.commit();
    });
  const hasManyRows = model.rows.length > 16;
  const kept = model.data.highlights.filter(({ reason }) => reason !== "long_wait");
  return toolbar(
    mover("Zoom in", () => view.zoom(0.5)),
    mover("Zoom out", () => view.zoom(2)),
    hasManyRows && mover("Fewer rows", () => view.zoomRows(0.5)),
    hasManyRows && mover("More rows", () => view.zoomRows(2)),
    mover("Show all", () => view.reset()),
    model.data.longest_waits.length > 0 &&
      button("Next longest wait", () => panel.inTurn(() => panel.stepWait(1))),
    ...kept.map(({ reason, index }) =>
      reason === "end"
        ? changeButton("End of the job", toSelection("end"))
        : changeButton(titled(reason), toSelection("step", index ?? 0)),
    ),
    narrowing,
    toggle("messages", "Messages"),
    toggle("critical", "Critical path"),
  );
}

/** The options that give the part in sight a page of its own. @param {Sight} sight */
function optionsForView({ model, view }) {
  const [since, until] = interval([view.from, view.to])
    .replaceAll("µ", "u")
    .split(" to ")
    .map((time) => time.replace(" ", ""));
  const [first, last] = [model.rows[view.firstRow].first, model.rows[view.firstRow + view.rowCount - 1].last];
  return `--since ${since} --until ${until} --ranks ${first}-${last}`;
}

/** @param {HTMLElement} status @param {Sight} sight @param {number} arrows How many are drawn. */
function describeSight(status, sight, arrows) {
  const { model, view, scale, summed } = sight;
  const total = (/** @type {"calls" | "arrows"} */ what) =>
    model.pieces.reduce((sum, piece) => sum + piece.counts[what], 0);
  const [calls, messages, inSight] = [total("calls"), total("arrows"), sight.arrows?.total];
  const { from, to, left, rowCount: rows } = view;
  Object.assign(status.dataset, {
    from,
    to,
    left,
    rows,
    first: view.firstRow,
    arrows,
    calls,
    messages,
    unpacked: model.blocks.size,
  });
  const isWhole = model.hasAllCalls(from, to);
  fill(
    status,
    `${duration(to - from)} in sight. `,
    summed.length > 0 &&
      `Calls are summed over steps of ${duration(scale.bin_ns)}${sight.windows.length > 0 ? " in part of it" : ""}. `,
    inSight === undefined && isWhole && messages > 0 && "Zoom in to see the messages. ",
    inSight !== undefined &&
      inSight > (sight.arrows?.drawn.length ?? 0) &&
      `Zoom in to see its ${count(inSight)} messages. `,
    `The page has ${plural(calls, "single call")} and ${plural(messages, "message")}. `,
    !isWhole && "For more detail of a part, zoom in on it and run trace-tools report again with ",
    !isWhole && code(optionsForView(sight)),
  );
}

/** @param {Model | undefined} model */
export function timelineSection(model) {
  if (!model) {
    const why = "There are no single calls to show. Widen the filters, or trace with ";
    return [absent(why, code("MPITRACE_MODE=trace"), ", the default.")];
  }
  const status = element("p", { class: "muted status" });
  const narrowing = button("Narrow the other sections", () => panel.narrowToSight());
  const panel = new TimelinePanel(model, (sight) => {
    describeSight(status, sight, panel.drawnArrows().length);
    narrowing.disabled = !model.hasAllCalls(sight.view.from, sight.view.to);
    narrowing.title = narrowing.disabled
      ? "This takes a time in which the page has every call"
      : "To the time in sight";
  });
  const narrowed = following(["narrow"], () => {
    const range = address.numbers("narrow", 2);
    return [
      range &&
        model.hasAllCalls(range[0], range[1]) &&
        note(
          `The other sections are narrowed to ${interval(range)}. `,
          changeButton("Widen them again", { narrow: undefined }),
        ),
    ];
  });
  return [
    timelineControls(panel, narrowing),
    panel.frame,
    timelineLegend(model),
    status,
    narrowed,
    panel.details,
    timelineHelp(),
  ];
}

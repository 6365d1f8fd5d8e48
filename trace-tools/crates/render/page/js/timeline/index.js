// The timeline section: the canvas, its controls, and the panel that explains what is selected.

import { absent, button, code, element, facts, fill, note, swatch, toolbar } from "../dom.js";
import { count, duration } from "../format.js";
import { colour, freshContext, keepDrawn } from "../theme.js";
import { hideTooltip, showTooltip } from "../tooltip.js";
import { drawRowLabels, drawTimeAxis, instant } from "./axes.js";
import { listenToKeys, listenToPointer } from "./input.js";
import { paintLanes } from "./lanes.js";
import { arrowsInSight, drawArrows, drawCallNames, drawCriticalPath, drawSelection } from "./marks.js";
import { GROUPS, Model, rowLabel } from "./model.js";
import { pick } from "./pick.js";
import { Selector } from "./selector.js";
import { AXIS_HEIGHT, View } from "./view.js";

/** @param {Timeline} timeline */
function timelineLegend({ functions, rows, waits, critical_path }) {
  const used = GROUPS.filter((_, group) => functions.some((each) => each.group === group));
  return element(
    "div",
    { class: "legend" },
    swatch("var(--outside)", "Outside MPI"),
    rows.some((row) => row.idle) && swatch("var(--idle)", "Idle threads"),
    waits.length > 0 && swatch("var(--waiting-stripes)", "Waiting"),
    ...used.map(([name, title]) => swatch(`var(--${name})`, title)),
    critical_path.length > 0 && swatch("var(--critical-line)", "Critical path"),
  );
}

function timelineHelp() {
  const keys = facts([
    [
      "Zoom",
      "Drag along the time axis, Shift-drag a box, double-click, Ctrl + wheel, or + and −. 0 shows all.",
    ],
    ["Move", "Drag, or the arrow keys. ] shows fewer rows and [ more."],
    ["Calls", "Hover over one or click it. The full stop and the comma go to the next and the one before."],
    ["Waits", "Click one, or N and P for the next longest and the one before. Enter goes to its cause."],
    ["Bars", "Where calls are narrower than a pixel, a bar's height or strength is their share of the time."],
  ]);
  return element("details", {}, element("summary", {}, "Mouse and keys"), keys);
}

/** The options that give the part in sight a page of its own. @param {Model} model @param {View} view */
function optionsForView(model, view) {
  const step = (view.to - view.from) / 100;
  const [since, until] = [view.from, view.to].map((time) =>
    instant(time, step).replace("µ", "u").replace(" ", ""),
  );
  const [first, last] = [model.rows[view.firstRow].first, model.rows[view.firstRow + view.rowCount - 1].last];
  return `--since ${since} --until ${until} --ranks ${first}-${last}`;
}

class TimelinePanel {
  /** @param {Timeline} timeline @param {Page["patterns"]} patterns */
  constructor(timeline, patterns) {
    this.model = new Model(timeline);
    this.view = new View(timeline, () => this.drawSoon());
    this.canvas = element("canvas", { tabindex: "0", role: "application", "aria-label": "Timeline" });
    this.frame = element("div", { class: "timeline" }, this.canvas);
    this.status = element("p", { class: "muted status" });
    this.selector = new Selector(this.model, this.view, this.canvas, patterns);
    this.shown = { messages: true, critical: true };
    /** @type {Arrow[]} */
    this.arrows = [];
    /** @type {number[] | undefined} */
    this.band = undefined;
    this.pending = 0;
    keepDrawn(this.frame, () => this.draw());
    this.listen();
  }

  listen() {
    const { canvas, model, view, selector } = this;
    /** @param {PointerEvent} event */
    const under = (event) => pick(model, view, this.arrows, event.offsetX, event.offsetY);
    listenToPointer(canvas, view, {
      hover: (event) => {
        const picked = under(event);
        canvas.style.cursor = event.offsetY < AXIS_HEIGHT ? "col-resize" : picked?.wait ? "pointer" : "grab";
        if (picked) showTooltip(event, picked);
        else hideTooltip();
      },
      leave: hideTooltip,
      click: (event) => selector.select(under(event)),
      band: (box) => {
        this.band = box;
        this.drawSoon();
      },
    });
    listenToKeys(canvas, view, {
      n: () => selector.stepWait(1),
      p: () => selector.stepWait(-1),
      ".": () => selector.stepCall(1),
      ",": () => selector.stepCall(-1),
      Enter: () => selector.goToCause(),
      Escape: () => selector.select(undefined),
    });
  }

  controls() {
    const { view, model } = this;
    /** @param {"messages" | "critical"} layer @param {string} text */
    const toggle = (layer, text) => {
      const box = element("input", { type: "checkbox", checked: "" });
      box.addEventListener("change", () => {
        this.shown[layer] = box.checked;
        this.drawSoon();
      });
      return element("label", {}, box, text);
    };
    const many = model.rows.length > 16;
    return toolbar(
      button("Zoom in", () => view.zoom(0.5)),
      button("Zoom out", () => view.zoom(2)),
      many && button("Fewer rows", () => view.zoomRows(0.5)),
      many && button("More rows", () => view.zoomRows(2)),
      button("Show all", () => view.reset()),
      model.data.waits.length > 0 && button("Next longest wait", () => this.selector.stepWait(1)),
      model.data.arrows.length > 0 && toggle("messages", "Messages"),
      model.data.critical_path.length > 0 && toggle("critical", "Critical path"),
    );
  }

  drawSoon() {
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { model, view, frame, selector } = this;
    const context = freshContext(this.canvas, frame.clientWidth, AXIS_HEIGHT + view.height + 2);
    const longest = model.rows.map(rowLabel).reduce((a, b) => (b.length >= a.length ? b : a));
    view.left = Math.ceil(context.measureText(longest).width) + 14;
    view.width = Math.max(1, frame.clientWidth - view.left);
    const { total, drawn } = this.shown.messages ? arrowsInSight(model, view) : { total: 0, drawn: [] };
    this.arrows = drawn;

    drawTimeAxis(context, view);
    drawRowLabels(context, model, view);
    paintLanes(context, model, view);
    context.rect(view.left, AXIS_HEIGHT, view.width, view.height + 2);
    context.clip();
    drawCallNames(context, model, view);
    if (this.shown.critical) drawCriticalPath(context, model, view);
    drawArrows(context, view, drawn);
    if (selector.selected) drawSelection(context, view, selector.selected);
    if (this.band) {
      const [x, y, width, height] = this.band;
      context.fillStyle = `${colour("accent")}44`;
      context.fillRect(x, y, width, height);
    }
    this.describeView(total - drawn.length);
  }

  /** @param {number} hiddenArrows */
  describeView(hiddenArrows) {
    const { model, view, status } = this;
    const { bin_ns, abridged, home } = model.data;
    const isWhole = view.from <= home[0] && view.to >= home[1] && view.rowCount === model.rows.length;
    Object.assign(status.dataset, {
      from: view.from,
      to: view.to,
      left: view.left,
      rows: view.rowCount,
      arrows: this.arrows.length,
    });
    fill(
      status,
      `${duration(Math.round(view.to - view.from))} in sight. `,
      hiddenArrows > 0 && `Zoom in to see its ${count(hiddenArrows)} messages. `,
      bin_ns > 0 && `Calls are summed over steps of ${duration(bin_ns)}. `,
      abridged && isWhole && "Zoom in for the options that give a part in full.",
      abridged && !isWhole && "For more detail here, run trace-tools report again with ",
      abridged && !isWhole && code(optionsForView(model, view)),
    );
  }
}

/** The section's contents, and the means for other sections to point into it. @param {Page} page */
export function timelineSection({ timeline, patterns }) {
  if (!timeline) {
    const why = "There are no single calls to show. Widen the filters, or trace with ";
    return { contents: [absent(why, code("MPITRACE_MODE=trace"), ", the default.")], selector: undefined };
  }
  const panel = new TimelinePanel(timeline, patterns);
  const { frame, status, selector } = panel;
  const hint = note("Drag along the time axis to zoom. Click a wait to see its cause.");
  const top = element("div", { class: "spread" }, panel.controls(), hint);
  return {
    contents: [top, frame, timelineLegend(timeline), status, selector.panel, timelineHelp()],
    selector,
  };
}

// The timeline's canvas. It draws what the address says, and turns gestures into changes of the address.

import { address } from "../address.js";
import { latestOnly, whileBusy } from "../busy.js";
import { element } from "../dom.js";
import { colour, freshContext, keepDrawn } from "../theme.js";
import { hideTooltip, showTooltip } from "../tooltip.js";
import { drawRowLabels, drawTimeAxis, drawWindows } from "./axes.js";
import { describeCall, messageKey } from "./describe.js";
import { fillDetails } from "./details.js";
import { listenToKeys, listenToPointer } from "./input.js";
import { paintLanes } from "./lanes.js";
import { drawArrows, drawCallNames, drawCriticalPath, drawFound, drawSelection } from "./marks.js";
import { callBeside, nextArrow, nextCall, pick } from "./pick.js";
import { Search } from "./search.js";
import { lookUp } from "./selection.js";
import { Sight } from "./sight.js";
import { AXIS_HEIGHT, View } from "./view.js";

/** @import { Model } from "./model.js" */

export class TimelinePanel {
  /** @param {Model} model @param {(sight: Sight) => void} onDrawn */
  constructor(model, onDrawn) {
    this.model = model;
    this.onDrawn = onDrawn;
    this.view = new View(model.data);
    this.canvas = element("canvas", {
      tabindex: "0",
      role: "application",
      "aria-label": "Timeline",
      "data-entry": "",
    });
    this.frame = element("div", { class: "timeline" }, this.canvas);
    this.details = element("div", { class: "selection", "aria-live": "polite" });
    this.longestLabel = model.rows
      .map((_, row) => model.rowLabel(row))
      .reduce((a, b) => (b.length >= a.length ? b : a));
    /** @type {Selected | undefined} */
    this.selected = undefined;
    /** @type {Search | undefined} */
    this.search = undefined;
    /** @type {Sight | undefined} */
    this.sight = undefined;
    /** The box that is being dragged. @type {number[] | undefined} */
    this.band = undefined;
    this.isDrawDue = false;
    /** The look-up of what the address selects. @type {Promise<unknown> | undefined} */
    this.reading = undefined;
    /** The keys act in turn, each on what the one before has selected. */
    this.settled = model.ready;

    const select = latestOnly(
      () => this.readSelection(),
      (found) => this.showSelection(found),
    );
    address.watch(this.frame, ["select", "find"], select);
    address.watch(this.frame, ["time", "rows", "messages", "critical", "narrow"], () => this.readView());
    select();
    keepDrawn(this.frame, () => this.drawSoon());
    addEventListener("resize", () => this.drawSoon());
    this.listen();
  }

  /** Without a selection of its own, a search selects the longest that it finds. */
  readSelection() {
    const read = async () => {
      await this.model.ready;
      const search = Search.read(this.model);
      const key = address.get("select")?.split("_") ?? (await search?.longest());
      return { search, selected: key && (await lookUp(this.model, key)) };
    };
    const reading = read();
    this.reading = reading;
    return reading;
  }

  /** @param {{search: Search | undefined, selected: Selected | undefined}} found */
  showSelection({ search, selected }) {
    Object.assign(this, { search, selected });
    const canNarrow =
      selected?.band !== undefined && this.model.hasAllCalls(selected.band[0], selected.band[1]);
    fillDetails(this.details, selected, search, this.actions(), canNarrow);
    this.readView();
    this.uncover();
  }

  readView() {
    const { frame, stretch } = this.selected ?? {};
    this.view.read(frame ?? (stretch && { from: stretch.start, to: stretch.end, rows: [stretch.row] }));
    this.drawSoon();
  }

  /** Scrolls on if the details would hide the row that they are about. */
  uncover() {
    const row = this.selected?.stretch?.row ?? this.selected?.arrow?.to;
    if (row === undefined || !this.view.showsRow(row) || address.section !== "timeline") return;
    const { top } = this.canvas.getBoundingClientRect();
    const hidden = top + this.view.y(row + 1) + 8 - this.details.getBoundingClientRect().top;
    if (hidden > 0 && top < innerHeight) scrollBy(0, hidden);
  }

  /** Writes the view as it now is into the address. @param {string} [gesture] @param {AddressChange} [more] */
  commit(gesture, more = {}) {
    address.change(this.canvas, { ...this.view.written(), ...more }, gesture);
  }

  /** Selects something, and frames it. @param {SelectionKey | undefined} key @param {string} [gesture] */
  follow(key, gesture) {
    if (key)
      address.change(this.canvas, { select: key.join("_"), time: undefined, rows: undefined }, gesture);
  }

  /** @param {() => Promise<void> | void} action */
  inTurn(action) {
    this.settled = whileBusy(this.settled.then(() => this.reading).then(action));
  }

  /** @param {typeof nextCall} find @param {number} step */
  async stepCall(find, step) {
    const call = await find(this.model, this.view, this.selected, step);
    if (!call) return;
    this.view.approach(call);
    this.commit("step", { select: describeCall(this.model, call).key.join("_") });
  }

  /** @param {number} step */
  stepArrow(step) {
    const arrow = nextArrow(this.drawnArrows(), this.selected, step);
    if (arrow) this.commit("step", { select: messageKey(arrow).join("_") });
  }

  /** Goes through the waits by their length. @param {number} step */
  stepWait(step) {
    const [waits, own] = [this.model.data.longest_waits, this.selected?.wait];
    const place = waits.findIndex(({ row, end }) => row === own?.row && end === own.end);
    const next = waits[place < 0 ? 0 : place + step];
    if (next) this.follow(["wait", next.row, next.end], "step");
  }

  /** @param {number} step */
  async stepFound(step) {
    const own = this.selected?.stretch;
    if (own) this.follow(await this.search?.next(own, step), "step");
  }

  narrowToSight() {
    const { from, to } = this.view;
    if (this.model.hasAllCalls(from, to)) this.commit(undefined, { narrow: `${from}_${to}` });
  }

  /** @returns {import("./details.js").PanelActions} */
  actions() {
    return {
      follow: (key) => this.follow(key),
      stepFound: (step) => this.inTurn(() => this.stepFound(step)),
      narrow: (range) => address.change(this.canvas, { narrow: range.join("_") }),
      clear: () => this.commit(undefined, { select: undefined, find: undefined }),
    };
  }

  drawnArrows() {
    return (address.get("messages") !== "off" && this.sight?.arrows?.drawn) || [];
  }

  listen() {
    const { canvas, view } = this;
    /** @param {PointerEvent} event */
    const under = ({ offsetX, offsetY }) =>
      this.sight && pick(this.sight, this.drawnArrows(), offsetX, offsetY);
    listenToPointer(canvas, view, {
      hover: (event) => {
        const picked = under(event);
        canvas.style.cursor =
          event.offsetY < AXIS_HEIGHT ? "col-resize" : picked?.wait || picked?.arrow ? "pointer" : "grab";
        if (picked) showTooltip(event, picked);
        else hideTooltip();
      },
      moved: (gesture) => this.commit(gesture),
      leave: hideTooltip,
      click: (event) => {
        const key = under(event)?.key;
        hideTooltip();
        if (key) this.commit(undefined, { select: key.join("_") });
        else this.actions().clear();
      },
      band: (box) => {
        this.band = box;
        this.drawSoon();
      },
    });
    const lead = (/** @type {string} */ shortcut) => () =>
      this.follow(this.selected?.leads?.find((each) => each.shortcut === shortcut)?.key);
    /** @type {Record<string, () => Promise<void> | void>} */
    const actions = {
      n: () => (this.search ? this.stepFound(1) : this.stepWait(1)),
      p: () => (this.search ? this.stepFound(-1) : this.stepWait(-1)),
      ".": () => this.stepCall(nextCall, 1),
      ",": () => this.stepCall(nextCall, -1),
      "Shift+ArrowRight": () => this.stepCall(nextCall, 1),
      "Shift+ArrowLeft": () => this.stepCall(nextCall, -1),
      "Shift+ArrowDown": () => this.stepCall(callBeside, 1),
      "Shift+ArrowUp": () => this.stepCall(callBeside, -1),
      m: () => this.stepArrow(1),
      M: () => this.stepArrow(-1),
      z: () => this.follow(this.selected?.key),
      f: () => this.narrowToSight(),
      Escape: () => this.actions().clear(),
      ...Object.fromEntries(["Enter", "s", "r", "b", "w"].map((shortcut) => [shortcut, lead(shortcut)])),
    };
    const queued = Object.entries(actions).map(([key, action]) => [key, () => this.inTurn(action)]);
    listenToKeys(canvas, view, (gesture) => this.commit(gesture), Object.fromEntries(queued));
  }

  drawSoon() {
    if (this.isDrawDue) return;
    this.isDrawDue = true;
    const draw = () => {
      this.isDrawDue = false;
      this.draw();
    };
    whileBusy(this.model.ready.then(() => new Promise(requestAnimationFrame)).then(draw));
  }

  draw() {
    const { model, view, frame } = this;
    const context = freshContext(this.canvas, frame.clientWidth, AXIS_HEIGHT + view.height + 2);
    view.left = Math.ceil(context.measureText(this.longestLabel).width) + 14;
    view.width = Math.max(1, frame.clientWidth - view.left);
    const sight = new Sight(model, view);
    const loading = sight.complete();
    if (loading) whileBusy(loading.then(() => this.drawSoon()));
    this.sight = sight;

    drawTimeAxis(context, view);
    drawWindows(context, model, view);
    drawRowLabels(context, model, view);
    paintLanes(context, sight);
    context.rect(view.left, AXIS_HEIGHT, view.width, view.height + 2);
    context.clip();
    drawCallNames(context, sight);
    if (address.get("critical") !== "off") drawCriticalPath(context, sight);
    if (this.search) drawFound(context, sight, this.search);
    drawArrows(context, view, this.drawnArrows());
    this.shadeOutside(context, address.numbers("narrow", 2));
    if (this.selected) drawSelection(context, view, this.selected);
    if (this.band) {
      const [x, y, width, height] = this.band;
      context.fillStyle = `${colour("accent")}44`;
      context.fillRect(x, y, width, height);
    }
    this.onDrawn(sight);
  }

  /** Dims what the other sections leave out. @param {CanvasRenderingContext2D} context @param {number[]} [range] */
  shadeOutside(context, range) {
    if (!range) return;
    const { view } = this;
    const [left, right] = range.map((time) => Math.max(0, Math.min(view.x(time), view.left + view.width)));
    context.fillStyle = `${colour("panel")}99`;
    context.fillRect(0, AXIS_HEIGHT, left, view.height);
    context.fillRect(right, AXIS_HEIGHT, view.left + view.width - right, view.height);
  }
}

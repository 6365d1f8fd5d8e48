// Draws a matrix with its axes and its scale of colours, and tells what a cell holds.

import { address } from "./address.js";
import { element } from "./dom.js";
import { bytes, count, shortCount } from "./format.js";
import { colour, freshContext, keepDrawn } from "./theme.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** Five stops of viridis, whose lightness rises evenly for every kind of colour vision. */
const RAMP = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
const MAP_TOP = 44;
const SCALE_WIDTH = 96;

/** @param {number} level From 0 to 1. */
function heat(level) {
  const at = level * (RAMP.length - 1);
  const low = Math.min(Math.floor(at), RAMP.length - 2);
  return `rgb(${RAMP[low].map((from, channel) => from + (RAMP[low + 1][channel] - from) * (at - low))})`;
}

/** @param {string} label */
const clipped = (label) => (label.length > 18 ? `…${label.slice(-17)}` : label);

/** @param {number[]} values @param {boolean} logarithmic */
function heatScale(values, logarithmic) {
  const most = values.reduce((a, b) => Math.max(a, b), 1);
  const least = logarithmic ? values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), most) : 0;
  const [forth, back] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const [low, span] = [forth(least), forth(most) - forth(least)];
  return {
    level: (/** @type {number} */ value) => (span > 0 ? (forth(value) - low) / span : 1),
    value: (/** @type {number} */ level) => Math.round(back(low + level * span)),
  };
}

export class HeatMapView {
  /** @param {HeatMap} matrix @param {Measure} measure @param {boolean} logarithmic
   * @param {(row: number, column: number) => void} choose */
  constructor(matrix, measure, logarithmic, choose) {
    this.choose = choose;
    this.matrix = matrix;
    this.measure = measure;
    this.scale = heatScale(matrix[measure], logarithmic);
    this.format = measure === "bytes" ? bytes : shortCount;
    this.canvas = element("canvas", {
      tabindex: "0",
      role: "application",
      "aria-label": "Matrix. Arrow keys move between cells, and Enter shows one in the timeline",
    });
    this.node = element("div", { class: "heat-map" }, this.canvas);
    this.left = 0;
    this.cell = { width: 1, height: 1 };
    /** The cell that was chosen last, or that the keys are on. */
    this.cursor = address.numbers("cell", 2);
    keepDrawn(this.node, () => this.draw());
    address.watch(this.node, ["cell"], () => {
      this.cursor = address.numbers("cell", 2);
      this.draw();
    });
    this.listen();
  }

  listen() {
    const { canvas, matrix } = this;
    /** @param {MouseEvent} event */
    const under = ({ offsetX, offsetY }) =>
      [(offsetY - MAP_TOP) / this.cell.height, (offsetX - this.left) / this.cell.width].map(Math.floor);
    canvas.addEventListener("pointermove", (event) => {
      const [row, column] = under(event);
      canvas.style.cursor = this.hasTraffic(row, column) ? "pointer" : "";
      this.tell(event, row, column);
    });
    canvas.addEventListener("click", (event) => this.open(under(event)));
    for (const name of ["pointerleave", "blur"]) canvas.addEventListener(name, hideTooltip);
    canvas.addEventListener("keydown", (event) => {
      const cursor = this.cursor ?? [0, 0];
      if (event.key === "Enter") return this.open(cursor);
      const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
      if (!step || event.altKey) return;
      event.preventDefault();
      const [row, column] = [matrix.senders, matrix.receivers].map(
        ({ length }, axis) => (cursor[axis] + step[axis] + length) % length,
      );
      address.change(canvas, { cell: `${row}_${column}` }, "cell");
      const { x, y } = canvas.getBoundingClientRect();
      const [right, bottom] = [
        this.left + (column + 1) * this.cell.width,
        MAP_TOP + (row + 1) * this.cell.height,
      ];
      this.tell({ clientX: x + right, clientY: y + bottom }, row, column);
    });
  }

  /** @param {number} row @param {number} column */
  hasTraffic(row, column) {
    const { receivers, messages } = this.matrix;
    return column >= 0 && column < receivers.length && messages[row * receivers.length + column] > 0;
  }

  /** @param {number[]} cell */
  open([row, column]) {
    if (!this.hasTraffic(row, column)) return;
    address.change(this.canvas, { cell: `${row}_${column}` }, "cell");
    this.choose(row, column);
  }

  /** @param {{clientX: number, clientY: number}} pointer @param {number} row @param {number} column */
  tell(pointer, row, column) {
    const { senders, receivers, by } = this.matrix;
    if (senders[row] === undefined || receivers[column] === undefined) return hideTooltip();
    const cell = row * receivers.length + column;
    const size = this.matrix.bytes[cell];
    showTooltip(pointer, {
      title: `From ${by} ${senders[row]} to ${by} ${receivers[column]}`,
      facts: [
        ["Messages", count(this.matrix.messages[cell])],
        ["Bytes", `${count(size)} (${bytes(size)})`],
      ],
    });
  }

  draw() {
    const { senders, receivers } = this.matrix;
    const room = Math.min(this.node.clientWidth, 760);
    this.left = 30 + 7 * Math.max(...senders.map((label) => clipped(label).length));
    const width = Math.max(1, Math.min((room - this.left - SCALE_WIDTH) / receivers.length, 110));
    this.cell = { width, height: Math.min(Math.max(width, 160 / senders.length), 80) };
    const context = freshContext(
      this.canvas,
      room,
      MAP_TOP + Math.max(160, senders.length * this.cell.height) + 8,
    );
    this.drawCells(context);
    this.drawAxes(context);
    this.drawScale(context);
    const [row, column] = this.cursor ?? [-1, -1];
    if (senders[row] === undefined || receivers[column] === undefined) return;
    Object.assign(context, { strokeStyle: colour("error"), lineWidth: 2 });
    context.strokeRect(this.left + column * width, MAP_TOP + row * this.cell.height, width, this.cell.height);
  }

  /** @param {CanvasRenderingContext2D} context */
  drawCells(context) {
    const { matrix, cell, left } = this;
    const [empty, gap] = [colour("outside"), cell.width > 12 ? 1 : 0];
    context.textAlign = "center";
    matrix[this.measure].forEach((value, index) => {
      const [row, column] = [Math.floor(index / matrix.receivers.length), index % matrix.receivers.length];
      const [x, y] = [Math.round(left + column * cell.width), Math.round(MAP_TOP + row * cell.height)];
      const level = value > 0 ? this.scale.level(value) : 0;
      context.fillStyle = matrix.messages[index] > 0 ? heat(level) : empty;
      context.fillRect(x, y, Math.ceil(cell.width) - gap * 2, Math.ceil(cell.height) - gap * 2);
      if (matrix.messages[index] === 0 || cell.width < 54) return;
      context.fillStyle = level > 0.55 ? "#000" : "#fff";
      context.fillText(this.format(value), x + cell.width / 2, y + cell.height / 2);
    });
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxes(context) {
    const { cell, left } = this;
    const { senders, receivers, by } = this.matrix;
    context.fillStyle = colour("muted");
    const widest = Math.max(...receivers.map((label) => context.measureText(clipped(label)).width)) + 12;
    for (let column = 0; column < receivers.length; column += Math.ceil(widest / cell.width)) {
      context.fillText(clipped(receivers[column]), left + (column + 0.5) * cell.width, MAP_TOP - 10);
    }
    context.fillText(`Receiving ${by}`, left + (receivers.length * cell.width) / 2, 10);
    context.save();
    context.rotate(-Math.PI / 2);
    context.fillText(`Sending ${by}`, -MAP_TOP - (senders.length * cell.height) / 2, 8);
    context.restore();
    context.textAlign = "right";
    for (let row = 0; row < senders.length; row += Math.ceil(18 / cell.height)) {
      context.fillText(clipped(senders[row]), left - 6, MAP_TOP + (row + 0.5) * cell.height);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  drawScale(context) {
    const [x, height] = [this.left + this.matrix.receivers.length * this.cell.width + 16, 160];
    for (let y = 0; y < height; y++) {
      context.fillStyle = heat(1 - y / height);
      context.fillRect(x, MAP_TOP + y, 14, 1.5);
    }
    context.fillStyle = colour("muted");
    context.textAlign = "left";
    context.fillText(this.measure === "bytes" ? "Bytes" : "Messages", x, MAP_TOP - 16);
    for (const level of [0, 0.25, 0.5, 0.75, 1]) {
      context.fillText(this.format(this.scale.value(level)), x + 19, MAP_TOP + (1 - level) * height);
    }
  }
}

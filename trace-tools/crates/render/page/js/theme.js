// Light and dark. The colours are in css/theme.css; canvases ask for them here.

import { button } from "./dom.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  document.dispatchEvent(new Event("theme"));
}

setTheme(prefersDark.matches);

/** Follows the system, until the reader presses the button that this gives. */
export function startTheme() {
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  return button("Light / dark", () => setTheme(document.documentElement.dataset.theme !== "dark"));
}

/** A colour of the theme, as `#rrggbb`. @param {string} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Red, green and blue. @param {string} name */
export function channels(name) {
  const hex = colour(name);
  return [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
}

/** Calls `draw` once `node` is laid out, and when its width or the theme changes.
 * @param {HTMLElement} node @param {() => void} draw */
export function keepDrawn(node, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (node.clientWidth === width || node.clientWidth === 0) return;
    width = node.clientWidth;
    requestAnimationFrame(draw);
  }).observe(node);
  document.addEventListener("theme", () => node.clientWidth > 0 && draw());
}

/** Sizes and clears a canvas, and gives a context that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function freshContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

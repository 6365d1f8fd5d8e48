// The one box of details that follows the pointer.

import { element, facts, fill } from "./dom.js";

const tooltipBox = element("div", { class: "tooltip", role: "tooltip", hidden: "" });
document.body.append(tooltipBox);
addEventListener("scroll", hideTooltip, { passive: true });

/** @param {{clientX: number, clientY: number}} pointer @param {Details} details */
export function showTooltip({ clientX, clientY }, details) {
  fill(tooltipBox, element("strong", {}, details.title), facts(details.facts));
  tooltipBox.hidden = false;
  const { offsetWidth, offsetHeight } = tooltipBox;
  const left = Math.min(clientX + 14, document.documentElement.clientWidth - offsetWidth - 8);
  const top = clientY + offsetHeight + 26 > innerHeight ? clientY - offsetHeight - 12 : clientY + 18;
  tooltipBox.style.transform = `translate(${Math.max(0, left)}px, ${Math.max(0, top)}px)`;
}

/** Shows details while the pointer or the keys are on an element. @param {Element} node @param {Details} details */
export function explain(node, details) {
  node.addEventListener("pointermove", (event) => showTooltip(/** @type {PointerEvent} */ (event), details));
  node.addEventListener("focus", () => {
    const { left, bottom } = node.getBoundingClientRect();
    if (node.matches(":focus-visible")) showTooltip({ clientX: left, clientY: bottom - 12 }, details);
  });
  for (const name of ["pointerleave", "blur"]) node.addEventListener(name, hideTooltip);
}

export function hideTooltip() {
  tooltipBox.hidden = true;
}

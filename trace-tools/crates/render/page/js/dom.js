// Builds elements. Text only ever becomes text nodes, so a user's names cannot turn into markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string>} attributes
 * @param {...Child} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  fill(node, ...children);
  return node;
}

/** @param {Element} node @param {...Child} children */
export function fill(node, ...children) {
  node.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @param {string} label @param {() => void} action @param {string} [hint] */
export function button(label, action, hint) {
  const node = element("button", { type: "button", ...(hint && { title: hint }) }, label);
  node.addEventListener("click", action);
  return node;
}

/** Fills an element again. The keys stay on the control with the same `data-key` or text, or else nearby.
 * @param {HTMLElement} node @param {...Child} children */
export function refill(node, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused !== node && node.contains(focused);
  fill(node, ...children);
  if (!hadFocus || focused?.isConnected) return;
  const keyOf = (/** @type {Element | null} */ control) =>
    control?.getAttribute("data-key") ?? control?.textContent;
  const controls = /** @type {HTMLElement[]} */ ([...node.querySelectorAll("a, button, select, [tabindex]")]);
  const section = node.closest("section");
  const nearby = /** @type {HTMLElement | null} */ (section?.querySelector("[data-entry]") ?? section);
  (controls.find((control) => keyOf(control) === keyOf(focused)) ?? nearby)?.focus({ preventScroll: true });
}

/** An element of a drawing. @param {string} tag @param {Record<string, string | number>} attributes @param {string} [text] */
export function shape(tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  fill(node, text);
  return node;
}

/** A bar of which a share is filled. @param {number} share @param {string} [colour] */
export function meter(share, colour = "p2p") {
  const part = element("i");
  Object.assign(part.style, {
    width: `${Math.max(0, Math.min(1, share)) * 100}%`,
    background: `var(--${colour})`,
  });
  return element("span", { class: "meter" }, part);
}

/** @param {...Child} children */
export const sideBySide = (...children) => element("div", { class: "columns" }, ...children);

/** @param {...Child} children */
export const toolbar = (...children) => element("div", { class: "toolbar" }, ...children);

/** @param {...Child} children */
export const note = (...children) => element("p", { class: "muted" }, ...children);

/** What stands in for a section without data: why, and how to get some. @param {...Child} children */
export const absent = (...children) => element("p", { class: "absent" }, ...children);

/** @param {string} text */
export const code = (text) => element("code", {}, text);

/** One of the tool's own sentences, with what is between backticks as code. @param {string} text */
export const prose = (text) => text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? code(part) : part));

/** @param {string[]} sentences */
export const sentenceList = (sentences) =>
  element("ul", {}, ...sentences.map((text) => element("li", {}, ...prose(text))));

/** The same for sentences that have a user's names in them. @param {string[]} sentences */
export const plainList = (sentences) =>
  element("ul", {}, ...sentences.map((text) => element("li", {}, text)));

/** @param {string} background @param {string} text */
export function swatch(background, text) {
  const patch = element("i", { class: "swatch" });
  patch.style.background = background;
  return element("span", { class: "key" }, patch, text);
}

/** Names with their values, without those that have none. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  const items = known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return element("dl", { class: "facts" }, ...items);
}

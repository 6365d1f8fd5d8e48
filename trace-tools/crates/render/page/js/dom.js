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

let choiceCount = 0;

/**
 * A row of radio buttons.
 * @template {string} T
 * @param {string} label
 * @param {[T, string][]} options Each value with its text.
 * @param {T} chosen
 * @param {(value: T) => void} onChange
 */
export function choice(label, options, chosen, onChange) {
  const name = `choice-${choiceCount++}`;
  const items = options.map(([value, text]) => {
    const input = element("input", { type: "radio", name });
    input.checked = value === chosen;
    input.addEventListener("change", () => onChange(value));
    return element("label", {}, input, element("span", {}, text));
  });
  const caption = element("span", { class: "muted" }, label);
  return element("div", { class: "choice", role: "radiogroup", "aria-label": label }, caption, ...items);
}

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

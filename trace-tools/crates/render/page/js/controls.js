// Controls whose state is in the address, and the parts of the page that follow it.

import { address } from "./address.js";
import { button, element, refill } from "./dom.js";

/** The value of a choice: the one in the address, or else the first.
 * @template {string} T @param {string} name @param {[T, string][]} options */
export function chosenOf(name, options) {
  return (options.find(([value]) => value === address.get(name)) ?? options[0])[0];
}

/** A row of radio buttons.
 * @param {string} name @param {string} label @param {[string, string][]} options Each value with its text. */
export function choice(name, label, options) {
  const inputs = options.map(([value]) => element("input", { type: "radio", name, value }));
  const items = inputs.map((input, index) =>
    element("label", {}, input, element("span", {}, options[index][1])),
  );
  const caption = element("span", { class: "muted" }, label);
  const node = element(
    "div",
    { class: "choice", role: "radiogroup", "aria-label": label },
    caption,
    ...items,
  );
  for (const input of inputs)
    input.addEventListener("change", () => address.change(node, { [name]: input.value }));
  const update = () => {
    for (const input of inputs) input.checked = input.value === chosenOf(name, options);
  };
  address.watch(node, [name], update);
  update();
  return node;
}

/** A checkbox that is on unless the address says `off`. @param {string} name @param {string} label */
export function toggle(name, label) {
  const box = element("input", { type: "checkbox" });
  box.addEventListener("change", () => address.change(box, { [name]: box.checked ? undefined : "off" }));
  const update = () => {
    box.checked = address.get(name) !== "off";
  };
  address.watch(box, [name], update);
  update();
  return element("label", {}, box, label);
}

/** A button that changes the view. @param {string} label @param {AddressChange} change */
export function changeButton(label, change) {
  const node = button(label, () => address.change(node, change));
  return node;
}

/** A link to an element of the page, which keeps the rest of the view.
 * @param {string} id @param {Node | string} text @param {AddressChange} [change] */
export function pageLink(id, text, change) {
  const link = element("a", { href: `#${id}` }, text);
  link.addEventListener("click", (event) => {
    event.preventDefault();
    address.jump(id, change);
  });
  return link;
}

/** An element that is filled again whenever some names of the address change.
 * @param {string[]} names @param {() => import("./dom.js").Child[]} contents */
export function following(names, contents) {
  const holder = element("div");
  address.watch(holder, names, () => refill(holder, ...contents()));
  refill(holder, ...contents());
  return holder;
}

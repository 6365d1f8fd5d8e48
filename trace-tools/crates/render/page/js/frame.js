// The frame around any page's sections: its heading, the links to them, and which of them is in sight.

import { address } from "./address.js";
import { whileBusy } from "./busy.js";
import { pageLink } from "./controls.js";
import { element } from "./dom.js";
import { startTheme } from "./theme.js";

/** @typedef {[id: string, title: string, contents: import("./dom.js").Child[]]} Section */

/** Keeps a section that is in sight in the address. @param {HTMLElement} header @param {HTMLElement[]} bodies */
function followScrolling(header, bodies) {
  /** @param {Element | null} node */
  function isInSight(node) {
    const box = node?.getBoundingClientRect();
    return (
      box &&
      box.bottom > Math.max(0, header.getBoundingClientRect().bottom) + 40 &&
      box.top < innerHeight - 40
    );
  }
  addEventListener("scroll", () => {
    if (isInSight(document.getElementById(address.section) ?? bodies[0])) return;
    const first = bodies.find(isInSight);
    if (first) address.arrive(first.id);
  });
}

/** @param {string} headline @param {(Section | false)[]} all */
export function layOut(headline, all) {
  const sections = all.filter((section) => section !== false);
  document.title = `${headline} · mpitrace`;
  const links = sections.map(([id, title]) => pageLink(id, title));
  const bodies = sections.map(([id, title, contents]) =>
    element("section", { id, tabindex: "-1", "aria-label": title }, element("h2", {}, title), ...contents),
  );
  const header = element(
    "header",
    {},
    element("h1", {}, headline),
    element("nav", {}, ...links),
    startTheme(),
  );
  document.body.prepend(header, element("main", {}, ...bodies));
  new ResizeObserver(() => {
    document.documentElement.style.setProperty("--header-height", `${header.offsetHeight}px`);
  }).observe(header);

  // The drawings above a section get their heights in the first frames.
  async function arrive() {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    if (address.section) address.reveal();
    followScrolling(header, bodies);
  }
  whileBusy(arrive());
}

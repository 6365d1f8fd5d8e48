// The view, which lives in the address: `#section?name=value&...`.
//
// A control never changes what is shown. It changes the address, and whatever shows that part watches it.
// So back, forward, reload and a link that was passed on all take the same way.

import { whileBusy } from "./busy.js";

/** Browsers refuse more frequent changes of the history. */
const REWRITE_EVERY_MS = 350;

/** @param {string} hash */
function parseAddress(hash) {
  const [section, ...query] = hash.slice(1).split("?");
  return { section, values: new Map(new URLSearchParams(query.join("?"))) };
}

/** Whether a name is another, or one of its parts. @param {string} name @param {string} family */
const isUnder = (name, family) => name === family || name.startsWith(`${family}.`);

class Address {
  constructor() {
    const first = parseAddress(location.hash);
    this.section = first.section;
    this.values = first.values;
    /** @type {Set<{node: Node, names: string[], update: () => void}>} */
    this.watchers = new Set();
    /** The gesture that made the last change. @type {string | undefined} */
    this.gesture = undefined;
    this.isUnwritten = false;
    history.scrollRestoration = "manual";
    addEventListener("popstate", () => {
      const { section, values } = parseAddress(location.hash);
      const hasMoved = section !== this.section;
      Object.assign(this, { section, gesture: undefined, isUnwritten: false });
      this.take(values);
      if (hasMoved) this.reveal();
    });
  }

  /** @param {string} name */
  get(name) {
    return this.values.get(name);
  }

  /** Exactly so many numbers, as in `3_17`, or else nothing. @param {string} name @param {number} count */
  numbers(name, count) {
    const numbers = this.get(name)?.split("_").map(Number);
    return numbers?.length === count && numbers.every(Number.isSafeInteger) ? numbers : undefined;
  }

  /** Calls `update` whenever one of the `names` or its parts changes, for as long as `node` is in the page.
   * @param {Node} node @param {string[]} names @param {() => void} update */
  watch(node, names, update) {
    this.watchers.add({ node, names, update });
  }

  /**
   * Changes the view by a control, which is a step in the history. A name without a value goes, with its parts.
   * @param {Element} control @param {AddressChange} change
   * @param {string} [gesture] Changes in a row by the same gesture are one step.
   */
  change(control, change, gesture) {
    this.go(control.closest("section")?.id ?? this.section, change, gesture);
  }

  /** Changes the view, and moves to an element. @param {string} id @param {AddressChange} [change] */
  jump(id, change = {}) {
    this.go(id, change);
    this.reveal();
  }

  /** The reader has scrolled to a section. @param {string} id */
  arrive(id) {
    this.section = id;
    this.rewriteSoon();
  }

  reveal() {
    const target = document.getElementById(this.section);
    if (!target) return scrollTo(0, 0);
    target.scrollIntoView();
    /** @type {HTMLElement} */ (target.querySelector("[data-entry]") ?? target).focus({
      preventScroll: true,
    });
  }

  /** @param {string} section @param {AddressChange} change @param {string} [gesture] */
  go(section, change, gesture) {
    const replaced = Object.keys(change);
    const isKept = (/** @type {string} */ name) =>
      !replaced.some((other) => change[other] === undefined && isUnder(name, other));
    const values = new Map([...this.values].filter(([name]) => isKept(name)));
    for (const [name, value] of Object.entries(change)) if (value !== undefined) values.set(name, `${value}`);
    const hash = addressText(section, values);
    if (hash === addressText(this.section, this.values)) return;
    if (gesture && gesture === this.gesture) this.rewriteSoon();
    else {
      this.rewrite();
      history.pushState(null, "", hash);
    }
    Object.assign(this, { section, gesture });
    this.take(values);
  }

  /** @param {Map<string, string>} values */
  take(values) {
    const all = [...values.keys(), ...this.values.keys()];
    const changed = all.filter((name) => values.get(name) !== this.get(name));
    this.values = values;
    for (const watcher of [...this.watchers]) {
      if (!watcher.node.isConnected) this.watchers.delete(watcher);
      else if (changed.some((name) => watcher.names.some((family) => isUnder(name, family))))
        watcher.update();
    }
  }

  rewrite() {
    if (this.isUnwritten) history.replaceState(null, "", addressText(this.section, this.values));
    this.isUnwritten = false;
  }

  rewriteSoon() {
    if (this.isUnwritten) return;
    this.isUnwritten = true;
    whileBusy(new Promise((resolve) => setTimeout(resolve, REWRITE_EVERY_MS)).then(() => this.rewrite()));
  }
}

/** @param {string} section @param {Map<string, string>} values */
function addressText(section, values) {
  return `#${section}${values.size > 0 ? "?" : ""}${new URLSearchParams([...values])}`;
}

export const address = new Address();

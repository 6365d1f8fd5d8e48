// The panel that explains what is selected. It clings to the foot of the window, so it is always in sight.

import { withPath } from "../call-path.js";
import { button, element, facts, note, refill, toolbar } from "../dom.js";

/** @import { Search } from "./search.js" */

/**
 * @typedef {object} PanelActions
 * @property {(key: SelectionKey) => void} follow
 * @property {(step: number) => void} stepFound
 * @property {(range: number[]) => void} narrow
 * @property {() => void} clear
 */

/** @param {string} label @param {string | undefined} shortcut @param {() => void} action */
function shortcutButton(label, shortcut, action) {
  const node = button(label, action, shortcut && `Key: ${shortcut}`);
  if (shortcut) node.ariaKeyShortcuts = shortcut;
  return node;
}

/** @param {Search} search @param {boolean} hasFound @param {PanelActions} actions */
function searchLine(search, hasFound, actions) {
  const { highlights, rows } = search.model.data;
  const isPartial = highlights.length > 0 || rows.some((row) => row.thread === null);
  if (!hasFound)
    return note(
      `The timeline has no single ${search.isForWaits ? "wait" : "call"} for this: ${search.title}.`,
    );
  return toolbar(
    element(
      "span",
      { class: "found" },
      `Underlined${isPartial ? " where there are single calls" : ""}: ${search.title}`,
    ),
    shortcutButton("Previous", "p", () => actions.stepFound(-1)),
    shortcutButton("Next", "n", () => actions.stepFound(1)),
  );
}

/** @param {HTMLElement} panel @param {Selected | undefined} selected @param {Search | undefined} search
 * @param {PanelActions} actions @param {boolean} canNarrow Whether the other sections can show the selected band. */
export function fillDetails(panel, selected, search, actions, canNarrow) {
  if (!selected && !search) return refill(panel);
  const { title = "", facts: known = [], place, leads = [], band, key } = selected ?? {};
  panel.dataset.key = key?.join("_") ?? "";
  refill(
    panel,
    element(
      "div",
      { class: "spread" },
      element("strong", {}, title),
      shortcutButton("Close", "Escape", actions.clear),
    ),
    facts([...known, ["Called from", place?.label && withPath(place.label, place)]]),
    toolbar(
      ...leads.map((lead) => shortcutButton(lead.label, lead.shortcut, () => actions.follow(lead.key))),
      band && canNarrow && button("Narrow the other sections to it", () => actions.narrow(band)),
    ),
    search && searchLine(search, selected !== undefined, actions),
  );
}

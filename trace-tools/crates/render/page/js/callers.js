// One function: who calls it, what it calls, and its sites with their source.

import { address } from "./address.js";
import { sourceLines } from "./call-path.js";
import { callGraph } from "./call-tree.js";
import { changeButton } from "./controls.js";
import { absent, code, element, facts, note, sideBySide, toolbar } from "./dom.js";
import { duration, percent, plural } from "./format.js";
import { timelineLink, toLongest } from "./links.js";
import { criteriaOf, profileRows } from "./profile.js";
import { sortableTable } from "./table.js";

/** @import { Scope } from "./narrowed/scope.js" */

const MOST_SITES = 8;

/** @param {string} name @param {string} title @param {Map<string, number>} times @param {number} whole */
function neighboursTable(name, title, times, whole) {
  if (times.size === 0) return note(`No ${title.toLowerCase()} is recorded.`);
  /** @type {Column<[string, number]>[]} */
  const columns = [
    {
      title,
      value: ([other]) => other,
      show: ([other]) => Object.assign(changeButton(other, { function: other }), { className: "link" }),
    },
    { title: "Time", value: ([, time]) => time, format: duration },
    { title: "Share", value: ([, time]) => time / whole, format: percent },
  ];
  return sortableTable(name, columns, [...times], "Time");
}

/** @param {FunctionTimes[]} all @param {FunctionTimes} chosen */
function functionPicker(all, chosen) {
  const options = all.map(({ name, inclusive_ns }) =>
    element("option", { value: name }, `${name} (${duration(inclusive_ns)})`),
  );
  const picker = element("select", { "aria-label": "Function", "data-key": "function" }, ...options);
  picker.value = chosen.name;
  picker.addEventListener("change", () => address.change(picker, { function: picker.value }, "function"));
  return picker;
}

/** The lines at which a function calls MPI or computes, or is called if it is MPI's. @param {Profiles} profiles @param {string} name */
function siteCards(profiles, name) {
  const timeOf = (/** @type {ProfileRow & {unfinished_ns: number}} */ row) =>
    row.weight_ns + row.unfinished_ns;
  const rows = [...profileRows(profiles, "site"), ...profileRows(profiles, "line")]
    .filter((row) => row.caller === name || row.function === name)
    .sort((a, b) => timeOf(b) - timeOf(a));
  const cards = rows.slice(0, MOST_SITES).map((row) => {
    const what = row.function
      ? (timelineLink(row.function, toLongest(criteriaOf("site", row))) ?? row.function)
      : "Computation";
    return element(
      "div",
      { class: "site" },
      element("p", {}, what, ` in ${row.place}: ${duration(timeOf(row))}`),
      sourceLines(row),
    );
  });
  const more =
    rows.length > MOST_SITES && note(`The profile has ${plural(rows.length - MOST_SITES, "more site")}.`);
  return rows.length > 0 ? [element("h3", {}, "Sites"), sideBySide(...cards), more] : [];
}

/** @param {Page} page @param {Scope} scope */
export function callersSection({ sources }, scope) {
  const body = scope.following(["function"], ({ profiles }) => {
    const all = [...callGraph(profiles.tree).values()].sort((a, b) => b.inclusive_ns - a.inclusive_ns);
    if (all.length === 0) return [absent("No time is recorded in any function here.")];
    const busiest = all.reduce((a, b) => (b.exclusive_ns > a.exclusive_ns ? b : a));
    const chosen = all.find(({ name }) => name === address.get("function")) ?? busiest;
    const { name, inclusive_ns, exclusive_ns, callers, callees } = chosen;
    const exactly = (/** @type {number} */ time) => element("span", { title: String(time) }, duration(time));
    return [
      toolbar(functionPicker(all, chosen), timelineLink("Show in timeline", toLongest({ frame: name }))),
      facts([
        ["With what it calls", exactly(inclusive_ns)],
        ["By itself", exactly(exclusive_ns)],
      ]),
      sideBySide(
        neighboursTable("callers", "Caller", callers, inclusive_ns),
        neighboursTable("callees", "Callee", callees, inclusive_ns),
      ),
      ...siteCards(profiles, name),
    ];
  });
  return [
    body,
    !sources &&
      note(
        "This page holds no source. ",
        code("trace-tools report --source"),
        " adds the lines around each site.",
      ),
  ];
}

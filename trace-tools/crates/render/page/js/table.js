// A table that sorts by any column, and shows its first rows until asked for all. Both are in the address.

import { address } from "./address.js";
import { changeButton, following } from "./controls.js";
import { element } from "./dom.js";
import { count } from "./format.js";

const FIRST_ROWS = 12;
const collator = new Intl.Collator("en", { numeric: true });

/** @template R @param {Column<R>} column @param {R} row */
function tableCell(column, row) {
  const value = column.value(row);
  const text = typeof value === "string" ? value : (column.format ?? count)(value);
  const shown = column.show?.(row, text) ?? text;
  if (typeof value === "string") return element("td", {}, shown);
  const isNothing = value === 0 && column.format !== String;
  return element("td", { class: isNothing ? "number muted" : "number", title: String(value) }, shown);
}

/**
 * @template R
 * @param {string} name Its name in the address.
 * @param {(Column<R> | false)[]} offered
 * @param {R[]} rows
 * @param {string} [sortedBy] The title of a column. Without one, the rows begin in their own order.
 */
export function sortableTable(name, offered, rows, sortedBy) {
  const columns = offered.filter((column) => column !== false);
  const numeric = columns.map((column) => rows.length > 0 && typeof column.value(rows[0]) === "number");
  const [sortName, allName] = [`${name}.sort`, `${name}.all`];

  /** A column's title, after a minus if the largest come first. */
  function order() {
    const asked = address.get(sortName) ?? "";
    const chosen = columns.findIndex((column) => column.title === asked.replace(/^-/, ""));
    const active = chosen >= 0 ? chosen : columns.findIndex((column) => column.title === sortedBy);
    return { active, descending: chosen >= 0 ? asked.startsWith("-") : numeric[active] };
  }

  function contents() {
    const { active, descending } = order();
    const headers = columns.map(({ title }, index) => {
      const willDescend = index === active ? !descending : numeric[index];
      const sort = changeButton(title, { [sortName]: `${willDescend ? "-" : ""}${title}` });
      const header = element("th", { scope: "col", class: numeric[index] ? "number" : "" }, sort);
      if (index === active) header.ariaSort = descending ? "descending" : "ascending";
      return header;
    });
    const value = columns[active]?.value ?? (() => "");
    /** @type {(a: R, b: R) => number} */
    const ascending = (a, b) =>
      numeric[active] ? Number(value(a)) - Number(value(b)) : collator.compare(`${value(a)}`, `${value(b)}`);
    const sorted = [...rows].sort((a, b) => (descending ? ascending(b, a) : ascending(a, b)));
    const [isLong, showsAll] = [rows.length > FIRST_ROWS + 3, address.get(allName) !== undefined];
    const lines = (isLong && !showsAll ? sorted.slice(0, FIRST_ROWS) : sorted).map((row) =>
      element("tr", {}, ...columns.map((column) => tableCell(column, row))),
    );
    const more = changeButton(showsAll ? "Show fewer rows" : `Show all ${count(rows.length)} rows`, {
      [allName]: showsAll ? undefined : "yes",
    });
    more.dataset.key = "more";
    const head = element("thead", {}, element("tr", {}, ...headers));
    return [element("table", {}, head, element("tbody", {}, ...lines)), isLong && more];
  }

  const node = following([sortName, allName], contents);
  Object.assign(node, { className: "table" }).dataset.table = name;
  return node;
}

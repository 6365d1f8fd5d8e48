// A table that sorts by any column, and shows its first rows until asked for all.

import { button, element, fill } from "./dom.js";
import { count } from "./format.js";

const FIRST_ROWS = 12;
const collator = new Intl.Collator("en", { numeric: true });

/** @template R @param {Column<R>} column @param {R} row */
function tableCell(column, row) {
  const value = column.value(row);
  if (typeof value === "string") return element("td", {}, column.show?.(row) ?? value);
  const text = column.show?.(row) ?? (column.format ?? count)(value);
  const isNothing = value === 0 && column.format !== String;
  return element("td", { class: isNothing ? "number muted" : "number", title: String(value) }, text);
}

/**
 * @template R
 * @param {Column<R>[]} columns
 * @param {R[]} rows
 * @param {string} sortedBy The title of a column.
 */
export function sortableTable(columns, rows, sortedBy) {
  const numeric = columns.map((column) => rows.length > 0 && typeof column.value(rows[0]) === "number");
  let active = columns.findIndex((column) => column.title === sortedBy);
  let descending = numeric[active];
  let limit = rows.length > FIRST_ROWS + 3 ? FIRST_ROWS : rows.length;

  const headers = columns.map((column, index) => {
    const sort = button(column.title, () => {
      descending = index === active ? !descending : numeric[index];
      active = index;
      render();
    });
    return element("th", { scope: "col", class: numeric[index] ? "number" : "" }, sort);
  });
  const body = element("tbody");
  const more = button(`Show all ${count(rows.length)} rows`, () => {
    limit = rows.length;
    render();
  });

  function render() {
    const { value } = columns[active];
    /** @type {(a: R, b: R) => number} */
    const ascending = (a, b) =>
      numeric[active] ? Number(value(a)) - Number(value(b)) : collator.compare(`${value(a)}`, `${value(b)}`);
    const shown = [...rows].sort((a, b) => (descending ? ascending(b, a) : ascending(a, b))).slice(0, limit);
    fill(body, ...shown.map((row) => element("tr", {}, ...columns.map((column) => tableCell(column, row)))));
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[active].setAttribute("aria-sort", descending ? "descending" : "ascending");
    more.hidden = limit >= rows.length;
  }

  render();
  const head = element("thead", {}, element("tr", {}, ...headers));
  return element("div", { class: "table" }, element("table", {}, head, body), more);
}

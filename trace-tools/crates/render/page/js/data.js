// What the page was written with.

/** @type {Page | ScalePage | DiffPage} */
export const PAGE = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** The same, if it is about one run. */
export const REPORT = PAGE.kind === "report" ? PAGE : undefined;

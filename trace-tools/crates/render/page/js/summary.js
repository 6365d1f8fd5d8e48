// The answer: errors, efficiency, and what to fix first.

import { withPath } from "./call-path.js";
import { element, facts, note, prose } from "./dom.js";
import { count, duration, percent, titled } from "./format.js";

const MOST_ERRORS = 3;

/** @param {string} title @param {string} value @param {string} meaning */
function tile(title, value, meaning) {
  return element(
    "div",
    { class: "tile" },
    title,
    element("strong", {}, value),
    element("small", {}, meaning),
  );
}

/** @param {Page} page */
function tiles({ advice, profiles, waiting }) {
  const shares = advice?.efficiency;
  return element(
    "div",
    { class: "tiles" },
    shares && tile("Parallel efficiency", percent(shares.parallel), "Mean computation over run time"),
    shares && tile("Load balance", percent(shares.load_balance), "Mean over longest computation"),
    shares &&
      tile("Communication efficiency", percent(shares.communication), "Longest computation over run time"),
    shares && tile("Serialisation", percent(shares.serialisation), "Longest computation over ideal run time"),
    shares && tile("Transfer", percent(shares.transfer), "Ideal run time over run time"),
    tile("In MPI", percent(profiles.mpi_ns / profiles.run_ns), `${count(profiles.calls)} calls`),
    waiting &&
      tile(
        "Waiting",
        percent(waiting.share),
        `${duration(waiting.total_ns)} over all ranks${waiting.unfinished_ns > 0 ? ", in calls that returned" : ""}`,
      ),
  );
}

/** @param {string} tone @param {string} badge @param {string} text @param {...import("./dom.js").Child} more */
export function card(tone, badge, text, ...more) {
  const lead = element("p", {}, element("span", { class: "badge" }, badge), text);
  return element("div", { class: `card ${tone}` }, lead, ...more);
}

/** @param {Page} page */
function errorCards({ findings }) {
  return findings
    .filter((finding) => finding.severity === "error")
    .slice(0, MOST_ERRORS)
    .map((finding) => {
      const link = element("a", { href: `#finding-${findings.indexOf(finding)}` }, "See the calls");
      return card(
        "error",
        `Error: ${titled(finding.kind)}`,
        finding.message,
        note(...prose(finding.remedy), " ", link),
      );
    });
}

/** @param {Page} page */
function adviceCards({ advice, findings, hangs }) {
  if (!advice) return [];
  // The time of a job that hangs is mostly the hang, which no tuning would save.
  if (hangs) return [note("Advice on speed needs a run that does not hang.")];
  const items = advice.advice.map((item) => {
    const stake = `Saves ${duration(item.saves_ns)} (${percent(item.saves_ns / advice.wall_ns)})`;
    const details = facts([
      ["Where", item.place && withPath(item.place, item)],
      ["Evidence", item.evidence],
      ["Try", item.remedy && element("span", {}, ...prose(item.remedy))],
    ]);
    return card("advice", stake, item.message, details);
  });
  const hasErrors = findings.some((finding) => finding.severity === "error");
  const isHealthy = items.length === 0 && !hasErrors && advice.lost_ns * 10 < advice.wall_ns;
  return [
    items.length > 0 && element("h3", {}, hasErrors ? "Once the errors are fixed" : "What to fix first"),
    ...items,
    isHealthy && card("advice", "Advice", "Nothing worth fixing."),
    ...advice.notes.map((text) => note(...prose(text))),
  ];
}

/** @param {Page} page */
export function summarySection(page) {
  const { about, findings, verdict } = page;
  const link = element("a", { href: "#findings" }, "See the findings");
  return [
    about.partial !== null && card("warning", "Only the beginning", about.partial),
    about.clocks?.sampled === true &&
      card("warning", "Sampled", "The hosts' clocks were aligned from a sample of the traffic."),
    ...errorCards(page),
    tiles(page),
    about.filters.length > 0 &&
      card("", "Filtered", `All but the findings is limited by ${about.filters.join(", ")}.`),
    ...adviceCards(page),
    note(`Check for mistakes: ${verdict} `, findings.length > 0 && link),
    ...about.warnings.slice(0, MOST_ERRORS).map((text) => card("warning", "Warning", text)),
    about.warnings.length > MOST_ERRORS && note(element("a", { href: "#run" }, "More warnings")),
  ];
}

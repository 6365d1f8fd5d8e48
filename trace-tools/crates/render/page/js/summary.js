// The answer: errors, efficiency, and what to fix first.

import { withPath } from "./call-path.js";
import { pageLink } from "./controls.js";
import { element, facts, note, prose } from "./dom.js";
import { duration, percent, plural, titled } from "./format.js";
import { timelineLink, toLongest } from "./links.js";

const MOST_ERRORS = 3;

/** @param {string} section @param {string} title @param {string} value @param {string} meaning */
function tile(section, title, value, meaning) {
  const link = pageLink(section, title);
  link.className = "tile";
  link.append(element("strong", {}, value), element("small", {}, meaning));
  return link;
}

/** @param {Waiting} waiting */
function waitingTile({ total_ns, run_ns, unfinished_ns }) {
  const returned = unfinished_ns > 0 ? ", in calls that returned" : "";
  return tile(
    "waiting",
    "Waiting",
    percent(total_ns / run_ns),
    `${duration(total_ns)} over all ranks${returned}`,
  );
}

/** @param {Page} page */
function tiles({ about, efficiency: shares, profiles, waiting }) {
  const calls = `${plural(profiles.calls, "call")}${about.has_window ? " that begin in the range" : ""}`;
  return element(
    "div",
    { class: "tiles" },
    shares &&
      tile("efficiency", "Parallel efficiency", percent(shares.parallel), "The useful share of the time"),
    shares &&
      tile("efficiency", "Load balance", percent(shares.load_balance), "Mean over longest computation"),
    shares &&
      tile(
        "efficiency",
        "Communication efficiency",
        percent(shares.communication),
        "Longest computation over run time",
      ),
    tile(
      "profile",
      about.chooses_calls ? "In the chosen calls" : "In MPI",
      percent(profiles.mpi_ns / profiles.run_ns),
      calls,
    ),
    waiting && waitingTile(waiting),
  );
}

/** @param {About} about */
function filterCard({ filters, has_window }) {
  const whole = "Shares are of the time within the range. A call and its bytes are counted where it begins.";
  const text = `All but the findings, stacks and schedule is limited by ${filters.join(", ")}.`;
  return card("", "Filtered", text, has_window && note(whole));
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
      const link = pageLink(`finding-${findings.indexOf(finding)}`, "See the calls");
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
    const isCall = item.path?.at(-1)?.startsWith("MPI_");
    const link = isCall && timelineLink("Show in timeline", toLongest({ path: item.path?.join(";") }));
    return card("advice", stake, item.message, details, link);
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
  const link = pageLink("findings", "See the findings");
  return [
    about.partial !== null && card("warning", "Only the beginning", about.partial),
    about.clocks?.sampled === true &&
      card("warning", "Sampled", "The hosts' clocks were aligned from a sample of the traffic."),
    ...errorCards(page),
    tiles(page),
    about.filters.length > 0 && filterCard(about),
    ...adviceCards(page),
    note(`Check for mistakes: ${verdict} `, findings.length > 0 && link),
    ...about.warnings.slice(0, MOST_ERRORS).map((text) => card("warning", "Warning", text)),
    about.warnings.length > MOST_ERRORS && note(pageLink("run", "More warnings")),
  ];
}

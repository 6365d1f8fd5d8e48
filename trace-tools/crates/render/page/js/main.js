// Reads the page's data and lays out its sections.

import { aboutSection } from "./about.js";
import { element } from "./dom.js";
import { findingsSection } from "./findings.js";
import { flameSection } from "./flame.js";
import { duration, plural } from "./format.js";
import { iterationsSection } from "./iterations.js";
import { matrixSection } from "./matrix.js";
import { memorySection } from "./memory.js";
import { profileSection } from "./profile.js";
import { sizesSection } from "./sizes.js";
import { summarySection } from "./summary.js";
import { startTheme } from "./theme.js";
import { timelineSection } from "./timeline/index.js";
import { waitingSection } from "./waiting.js";

/** @param {Page} page */
function layOut(page) {
  const themeButton = startTheme();
  const { contents: timeline, selector } = timelineSection(page);
  /** @typedef {[id: string, title: string, contents: import("./dom.js").Child[]]} Section */
  /** @type {Section[]} */
  const sections = [
    ["summary", "Summary", summarySection(page)],
    ["timeline", "Timeline", timeline],
    ["waiting", "Waiting", waitingSection(page, selector)],
    ["matrix", "Matrix", matrixSection(page.traffic.matrices)],
    ["profile", "Profile", profileSection(page.profiles)],
    ["flame", "Flame graph", flameSection(page.profiles)],
    ["sizes", "Message sizes", sizesSection(page.traffic.sizes)],
    ["iterations", "Iterations", iterationsSection(page.iterations)],
    ["memory", "Memory", memorySection(page)],
    ["run", "Run", aboutSection(page.about)],
  ];
  // A wrong program's speed matters less than what is wrong with it.
  const hasError = page.findings.some((finding) => finding.severity === "error");
  sections.splice(hasError ? 1 : -1, 0, ["findings", "Findings", findingsSection(page, selector)]);

  const { program, ranks, wall_ns } = page.about;
  const headline = `${program}, ${plural(ranks, "rank")}, ${duration(wall_ns)}`;
  document.title = `${headline} · mpitrace`;
  const links = sections.map(([id, title]) => element("a", { href: `#${id}` }, title));
  const bodies = sections.map(([id, title, contents]) =>
    element("section", { id }, element("h2", {}, title), ...contents),
  );
  document.body.prepend(
    element("header", {}, element("h1", {}, headline), element("nav", {}, ...links), themeButton),
    element("main", {}, ...bodies),
  );
}

layOut(JSON.parse(document.getElementById("data")?.textContent ?? ""));

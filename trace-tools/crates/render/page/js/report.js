// The sections of the page about one run.

import { aboutSection } from "./about.js";
import { callersSection } from "./callers.js";
import { efficiencySection, threadsSection } from "./efficiency.js";
import { findingsSection } from "./findings.js";
import { flameSection } from "./flame.js";
import { duration, plural } from "./format.js";
import { layOut } from "./frame.js";
import { iterationsSection } from "./iterations.js";
import { matrixSection } from "./matrix.js";
import { memorySection } from "./memory.js";
import { Scope } from "./narrowed/scope.js";
import { filesSection, profileSection } from "./profile.js";
import { scheduleSection } from "./schedule.js";
import { sizesSection } from "./sizes.js";
import { stacksSection } from "./stacks.js";
import { summarySection } from "./summary.js";
import { timelineSection } from "./timeline/index.js";
import { Model } from "./timeline/model.js";
import { waitingSection } from "./waiting.js";

/** @import { Section } from "./frame.js" */

/** @param {Page} page */
export function layOutReport(page) {
  const model = page.timeline ? new Model(page.timeline, page) : undefined;
  const scope = new Scope(page, model);
  /** @type {(Section | false)[]} */
  const correctness = [
    ["findings", "Findings", findingsSection(page)],
    page.stacks.length > 0 && ["stacks", "Stacks", stacksSection(page.stacks)],
    page.schedule !== null && ["schedule", "Schedule", scheduleSection(page.schedule)],
  ];
  /** @type {(Section | false)[]} */
  const speed = [
    ["timeline", "Timeline", timelineSection(model)],
    ["efficiency", "Efficiency", efficiencySection(page)],
    Boolean(page.efficiency?.thread_time) && ["threads", "Threads", threadsSection(page)],
    ["waiting", "Waiting", waitingSection(page, scope)],
    ["matrix", "Matrix", matrixSection(page, scope)],
    ["profile", "Profile", profileSection(page, scope)],
    ["flame", "Flame graph", flameSection(scope)],
    ["callers", "Callers", callersSection(page, scope)],
    ["sizes", "Message sizes", sizesSection(scope)],
    ["iterations", "Iterations", iterationsSection(page.iterations, scope)],
    ["memory", "Memory", memorySection(page)],
    ["files", "Files", filesSection(scope)],
  ];
  // A wrong program's speed matters less than what is wrong with it.
  const isWrong = page.stacks.length > 0 || page.findings.some((finding) => finding.severity === "error");
  const { program, ranks, wall_ns } = page.about;
  layOut(`${program}, ${plural(ranks, "rank")}, ${duration(wall_ns)}`, [
    ["summary", "Summary", summarySection(page)],
    ...(isWrong ? [...correctness, ...speed] : [...speed, ...correctness]),
    ["run", "Run", aboutSection(page.about)],
  ]);
}

// The run's command, hosts and MPI, and what the page leaves out.

import { code, element, facts, note, sentenceList } from "./dom.js";
import { count, duration } from "./format.js";
import { sortableTable } from "./table.js";

/** @param {About["clocks"]} clocks */
function clockWords(clocks) {
  if (!clocks) return "All ranks share one";
  if (clocks.uncertainty_ns === null) return "Too few messages pass between the hosts to align them all";
  return `Aligned to within ${duration(clocks.uncertainty_ns)}`;
}

/** @param {About} about */
export function aboutSection(about) {
  const settings = Object.entries(about.settings).map(([name, value]) => `${name}=${value}`);
  const run = facts([
    ["Command", code(about.command)],
    ["MPI", about.mpi],
    ["Ranks", count(about.ranks)],
    ["Hosts", count(about.host_count)],
    ["Run time", duration(about.wall_ns)],
    ["Started", about.started.replace("T", " ").replace("Z", " UTC")],
    ["Job", about.job],
    ["Clocks", clockWords(about.clocks)],
    ["Settings", settings.length > 0 && code(settings.join(" "))],
    ["Trace", about.folder],
    ["Made by", `mpitrace ${about.version}`],
  ]);
  /** @type {Column<About["hosts"][number]>[]} */
  const columns = [
    { title: "Host", value: (host) => host[0] },
    { title: "Ranks", value: (host) => host[1] },
  ];
  const filtered =
    about.filters.length > 0 ? [`The calls that ${about.filters.join(", ")} do not keep.`] : [];
  const missing = [...filtered, ...about.left_out];
  return [
    element("div", { class: "columns" }, run, sortableTable("hosts", columns, about.hosts, "Ranks")),
    element("h3", {}, "What this page leaves out"),
    missing.length > 0 ? sentenceList(missing) : note("Nothing: it has every call of the trace."),
    about.warnings.length > 0 && element("h3", {}, "Warnings"),
    about.warnings.length > 0 && sentenceList(about.warnings),
  ];
}

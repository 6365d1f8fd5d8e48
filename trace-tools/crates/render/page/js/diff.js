// The page of `diff`.

import { withPath } from "./call-path.js";
import { nodesAlong, treeOf } from "./call-tree.js";
import { choice, chosenOf, following } from "./controls.js";
import { absent, element, note, plainList, swatch, toolbar } from "./dom.js";
import { flameGraph, namesOf } from "./flame-graph.js";
import { bytes, duration, percent, signed, titled } from "./format.js";
import { layOut } from "./frame.js";
import { card } from "./summary.js";
import { sortableTable } from "./table.js";

/** @type {["both" | "new" | "old", string][]} */
const DIFF_WIDTHS = [
  ["both", "The longer of both"],
  ["new", "New"],
  ["old", "Old"],
];

/** The time of each side's runs, on one scale. @param {DiffPage["answer"]} answer */
function wallBars(answer) {
  const share = (/** @type {number} */ time) =>
    `${(time / Math.max(1, answer.old.max_ns, answer.new.max_ns)) * 100}%`;
  const rows = /** @type {const} */ (["old", "new"]).map((side) => {
    const { wall_ns, min_ns, max_ns } = answer[side];
    const [bar, range] = [
      element("i"),
      element("b", { title: `${duration(min_ns)} to ${duration(max_ns)}` }),
    ];
    Object.assign(bar.style, { width: share(wall_ns), background: "var(--p2p)" });
    Object.assign(range.style, { left: share(min_ns), width: share(max_ns - min_ns) });
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, titled(side)),
      element("td", { class: "number", title: String(wall_ns) }, duration(wall_ns)),
      element("td", {}, element("span", { class: "meter" }, bar, min_ns < max_ns && range)),
    );
  });
  return element("table", { class: "shares" }, element("tbody", {}, ...rows));
}

/** @param {DiffPage["answer"]} answer */
function differenceFlames({ paths, computation, new: { program } }) {
  const isSampled = paths.some((row) => row.old_calls + row.new_calls === 0);
  const rows = isSampled ? paths : [...paths, { ...computation, path: ["[outside MPI]"] }];
  /** @param {(row: Change) => number} time */
  const tree = (time) =>
    treeOf(
      program,
      rows.map((row) => [row.path, time(row)]),
    );
  const trees = {
    old: tree((row) => row.old_ns),
    new: tree((row) => row.new_ns),
    both: tree((row) => Math.max(row.old_ns, row.new_ns)),
  };
  if (trees.both.inclusive_ns === 0) return [absent("No time is recorded in any function.")];

  /** @param {PathNode[]} path @returns {Details & {background: string}} */
  function describe(path) {
    const [before, after] = [trees.old, trees.new].map(
      (root) => nodesAlong(root, namesOf(path))[path.length - 1].inclusive_ns,
    );
    const [change, tone] = [after - before, after > before ? "slower" : "faster"];
    const strength = Math.sqrt(Math.abs(change) / Math.max(1, before, after));
    return {
      title: path[path.length - 1].name,
      background: `color-mix(in srgb, var(--${tone}) ${Math.round(strength * 100)}%, var(--unchanged))`,
      facts: [
        ["Change", signed(duration)(change) + (before > 0 ? ` (${signed(percent)(change / before)})` : "")],
        ["Old", duration(before)],
        ["New", duration(after)],
      ],
    };
  }
  return [
    toolbar(choice("flame.width", "Widths", DIFF_WIDTHS)),
    following(["frame", "flame.width"], () => [
      flameGraph(trees[chosenOf("flame.width", DIFF_WIDTHS)], describe),
    ]),
    element(
      "div",
      { class: "legend" },
      swatch("var(--slower)", "Slower"),
      swatch("var(--unchanged)", "The same"),
      swatch("var(--faster)", "Faster"),
    ),
    note(
      "The stronger the colour, the greater the change against the function's own width. Click one to zoom in.",
    ),
  ];
}

/** @param {DiffPage} page */
function changesSection({ answer, sites }) {
  /** @type {Record<string, (DiffRow & {name: string})[]>} */
  const all = {
    Function: answer.functions.map((row) => ({ ...row, name: row.function ?? "" })),
    Site: answer.sites.map((row, index) => ({ ...row, name: sites[index] })),
    Region: answer.regions.map((row) => ({ ...row, name: row.region ?? "" })),
    "Wait pattern": (answer.patterns ?? []).map((row) => ({ ...row, name: titled(row.pattern ?? "") })),
  };
  /** @type {[string, string][]} */
  const options = Object.keys(all).flatMap((title) =>
    title === "Function" || all[title].length > 0 ? [[title, title]] : [],
  );
  const body = following(["changes.by"], () => {
    const title = chosenOf("changes.by", options);
    /** @type {Column<(typeof all)[string][number]>[]} */
    const columns = [
      { title, value: (row) => row.name, show: (row, text) => withPath(text, row) },
      { title: "Old", value: (row) => row.old_ns, format: duration },
      { title: "New", value: (row) => row.new_ns, format: duration },
      { title: "Change", value: (row) => row.change_ns, format: signed(duration) },
      { title: "Old calls", value: (row) => row.old_calls },
      { title: "New calls", value: (row) => row.new_calls },
    ];
    return [sortableTable("changes", columns, all[title])];
  });
  return [toolbar(choice("changes.by", "By", options)), body];
}

/** @param {DiffPage["answer"]} answer */
function trafficChanges({ traffic, matrix }) {
  if (traffic.length === 0) return absent("Neither run sends any data.");
  /** @type {Column<DiffFlow>[]} */
  const columns = [
    {
      title: "Traffic",
      value: (flow) => (flow.traffic ? `all ${flow.traffic}` : `rank ${flow.from} to ${flow.to}`),
    },
    { title: "Old", value: (flow) => flow.old_bytes, format: bytes },
    { title: "New", value: (flow) => flow.new_bytes, format: bytes },
    { title: "Change", value: (flow) => flow.change_bytes, format: signed(bytes) },
    { title: "Old messages", value: (flow) => flow.old_messages },
    { title: "New messages", value: (flow) => flow.new_messages },
  ];
  return sortableTable("traffic", columns, [...traffic, ...matrix]);
}

/** @param {DiffPage} page */
export function layOutDiff(page) {
  const { answer, sentences, gate } = page;
  const { old_ns, new_ns } = answer.computation;
  const outside = `Times below are a rank's mean. Outside MPI it went from ${duration(old_ns)} to ${duration(new_ns)}.`;
  layOut(`${answer.new.program}, ${signed(percent)(answer.change)}`, [
    [
      "summary",
      "Summary",
      [
        gate && card(answer.failed ? "error" : "", "Limit", gate),
        plainList([...sentences, outside]),
        wallBars(answer),
      ],
    ],
    ["flame", "Flame graph", differenceFlames(answer)],
    ["changes", "Changes", changesSection(page)],
    ["traffic", "Traffic", [trafficChanges(answer)]],
  ]);
}

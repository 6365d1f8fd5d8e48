// The page of `scale`.

import { withPath } from "./call-path.js";
import { choice, chosenOf, following } from "./controls.js";
import { curvesLegend, curvesPlot } from "./curves.js";
import { element, note, plainList, toolbar } from "./dom.js";
import { duration, percent } from "./format.js";
import { layOut } from "./frame.js";
import { sortableTable } from "./table.js";

/** @type {[string, keyof Losses][]} */
const LOSS_COLUMNS = [
  ["Imbalance", "imbalance"],
  ["Serialisation", "serialisation"],
  ["Transfer", "transfer"],
  ["Extra computation", "extra_computation"],
];

/** @param {number} ratio */
const twoDecimals = (ratio) => ratio.toFixed(2);

/** A run's median and extremes, as a prediction has them. @param {ScaleRun} run @returns {Forecast} */
const asForecast = (run) => ({ ...run, low_ns: run.min_ns, high_ns: run.max_ns });

/** @param {ScalePage} page */
function scaleCurves({ answer, fitted }) {
  const [first, isWeak] = [answer.runs[0], answer.scaling === "weak"];
  /** @param {(forecast: Forecast) => CurvePoint} point */
  const series = (point) => ({
    measured: answer.runs.map(asForecast).map(point),
    predicted: answer.predictions.map(point),
    fitted: fitted.map(point),
  });
  /** Both fall as the time rises. @param {"speedup" | "efficiency"} field */
  const inverse = (field) =>
    series(({ ranks, time_ns, low_ns, high_ns, [field]: value }) => ({
      ranks,
      value,
      low: (value * time_ns) / Math.max(1, high_ns),
      high: (value * time_ns) / Math.max(1, low_ns),
    }));
  const times = series(({ ranks, time_ns, low_ns, high_ns }) => ({
    ranks,
    value: time_ns,
    low: low_ns,
    high: high_ns,
  }));
  const perfectTime = (/** @type {number} */ ranks) => first.time_ns * (isWeak ? 1 : first.ranks / ranks);
  return element(
    "div",
    { class: "columns three" },
    curvesPlot({ title: "Time", format: duration, logarithmic: true, ideal: perfectTime, ...times }),
    curvesPlot({
      title: "Speed-up",
      format: twoDecimals,
      logarithmic: true,
      ideal: (ranks) => ranks / first.ranks,
      ...inverse("speedup"),
    }),
    curvesPlot({
      title: "Efficiency",
      format: percent,
      logarithmic: false,
      ideal: () => 1,
      ...inverse("efficiency"),
    }),
  );
}

/** @param {ScalePage["answer"]} answer */
function runsTable({ runs, predictions, supported_ranks }) {
  const rows = [
    ...runs.map((run) => ({ ...asForecast(run), runs: String(run.folders.length) })),
    ...predictions.map((each) => ({
      ...each,
      runs: each.ranks <= supported_ranks ? "predicted" : "guessed",
    })),
  ];
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    { title: "Ranks", value: (row) => row.ranks },
    { title: "Runs", value: (row) => row.runs },
    { title: "Time", value: (row) => row.time_ns, format: duration },
    { title: "From", value: (row) => row.low_ns, format: duration },
    { title: "To", value: (row) => row.high_ns, format: duration },
    { title: "Speed-up", value: (row) => row.speedup, format: twoDecimals },
    { title: "Efficiency", value: (row) => row.efficiency, format: percent },
  ];
  return sortableTable("runs", columns, rows);
}

/** @param {boolean} replayed @returns {Column<{losses: Losses | null}>[]} */
function lossColumns(replayed) {
  return LOSS_COLUMNS.filter(([, field]) => replayed || field !== "serialisation").map(([title, field]) => ({
    title: replayed || field !== "transfer" ? title : "Other MPI time",
    value: (row) => row.losses?.[field] ?? 0,
    format: percent,
  }));
}

/** @param {ScalePage} page */
function partsSection({ answer, sites }) {
  const { runs, replayed } = answer;
  const all = {
    site: answer.sites.map((part, index) => ({ ...part, name: sites[index] })),
    path: answer.paths.map((part) => ({ ...part, name: part.path?.slice(-3).join(" > ") ?? "" })),
    region: answer.regions.map((part) => ({ ...part, name: part.region ?? "" })),
  };
  /** @type {[keyof typeof all, string][]} */
  const options = [
    ["site", "Site"],
    ["path", "Call path"],
  ];
  if (all.region.length > 0) options.push(["region", "Region"]);
  const body = following(["parts.by"], () => {
    const rows = all[chosenOf("parts.by", options)];
    /** @type {Column<(typeof rows)[number]>[]} */
    const columns = [
      { title: "Where", value: (part) => part.name, show: (part, text) => withPath(text, part) },
      ...runs.map(({ ranks }, index) => ({
        title: `On ${ranks}`,
        value: (/** @type {ScalePart} */ part) => part.time_ns[index],
        format: duration,
      })),
      { title: "Lost", value: (part) => part.lost, format: percent },
      ...(rows.some((part) => part.losses) ? lossColumns(replayed) : []),
    ];
    return [sortableTable("parts", columns, rows, "Lost")];
  });
  const reading = `Times are a rank's mean${replayed ? ", with the computation before the calls" : ""}. Losses are shares of the largest run's time.`;
  return [toolbar(choice("parts.by", "By", options)), body, note(reading)];
}

/** @param {ScalePage} page */
export function layOutScale(page) {
  const { answer, fitted, sentences } = page;
  /** @type {Column<ScaleRun>[]} */
  const columns = [{ title: "Ranks", value: (run) => run.ranks }, ...lossColumns(answer.replayed)];
  layOut(`${answer.program}, ${answer.scaling} scaling`, [
    ["summary", "Summary", [plainList(sentences), scaleCurves(page), curvesLegend(fitted.length > 0)]],
    ["runs", "Runs", [runsTable(answer)]],
    [
      "losses",
      "Lost efficiency",
      [sortableTable("losses", columns, answer.runs.slice(1)), note("These are shares of each run's time.")],
    ],
    ["parts", "Where it is lost", partsSection(page)],
  ]);
}

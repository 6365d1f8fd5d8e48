// Quantities as people read them, with the same digits as in the terminal.

/** @param {number} value @param {string[]} units */
function scaled(value, units) {
  let [rest, unit] = [value, 0];
  while (rest >= 999.5 && unit + 1 < units.length) [rest, unit] = [rest / 1000, unit + 1];
  return `${rest.toFixed(unit === 0 ? 0 : Number(rest < 99.95) + Number(rest < 9.995))}${units[unit]}`;
}

/** @param {number} nanos */
export function duration(nanos) {
  const seconds = nanos / 1e9;
  if (seconds < 600) return scaled(nanos, [" ns", " µs", " ms", " s"]);
  if (seconds < 5997) return `${(seconds / 60).toFixed(1)} min`;
  return `${seconds < 359820 ? (seconds / 3600).toFixed(1) : count(Math.round(seconds / 3600))} h`;
}

/** @param {number} size */
export const bytes = (size) => scaled(size, [" B", " kB", " MB", " GB", " TB", " PB", " EB"]);

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/** @param {number} number */
export const shortCount = (number) => scaled(number, ["", "k", "M", "G", "T", "P", "E"]);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} share */
export function percent(share) {
  if (!Number.isFinite(share)) return "–";
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(share * 100).toFixed(share === 0 || share >= 0.9995 ? 0 : 1)}%`;
}

/** `0-3,8`, cut short where it is long. @param {FindingCall["alike"]} ranges */
export function rankList(ranges) {
  const shown = ranges.slice(0, 8).map(([first, last]) => (first === last ? first : `${first}-${last}`));
  return shown.join(",") + (shown.length < ranges.length ? ",…" : "");
}

/** `late_sender` as `Late sender`. @param {string} name */
export const titled = (name) =>
  name[0].toUpperCase() + name.slice(1).replaceAll("_", " ").replace("nxn", "N×N");

/** @type {Record<TrafficKind, string>} */
export const TRAFFIC_NAMES = {
  p2p: "Point-to-point",
  collective: "Collective",
  rma: "One-sided",
  all: "All",
};

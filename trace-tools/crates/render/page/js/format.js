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

/** @param {number} size A power of two, or 0. */
export function binaryBytes(size) {
  const unit = Math.floor(Math.log2(Math.max(size, 1)) / 10);
  return `${size / 1024 ** unit} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit]}`;
}

/** `64-127 B`, or `4-8 KiB`. @param {number} least The smallest size of a class. */
export function sizeClassText(least) {
  if (least < 1024) return least < 2 ? `${least} B` : `${least}-${2 * least - 1} B`;
  const [number, unit] = binaryBytes(least).split(" ");
  return `${number}-${2 * Number(number)} ${unit}`;
}

/** The smallest size that has so many bits. @param {number} bits */
export const leastOfBits = (bits) => (bits === 0 ? 0 : 2 ** (bits - 1));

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

/** A change, with its sign. @param {(size: number) => string} format */
export const signed = (format) => (/** @type {number} */ change) =>
  ["−", "", "+"][Math.sign(change) + 1] + format(Math.abs(change));

/** A point in time, with the digits that tell it from another `step` away.
 * @param {number} time @param {number} step @param {number} [largest] Chooses the unit. */
export function instant(time, step, largest = time) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.max(1, largest)) / 3)));
  const digits = Math.max(0, power * 3 - Math.floor(Math.log10(Math.max(1, step))));
  return `${(time / 1000 ** power).toFixed(digits)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** `1.20 s to 1.35 s`. @param {number[]} range */
export const interval = ([from, to]) =>
  [from, to].map((time) => instant(time, (to - from) / 100, to)).join(" to ");

/** `0-3,8`, cut short where it is long. @param {RankRanges} ranges */
export function rankList(ranges) {
  const shown = ranges.slice(0, 8).map(([first, last]) => (first === last ? first : `${first}-${last}`));
  return shown.join(",") + (shown.length < ranges.length ? ",…" : "");
}

/** @param {RankRanges} ranges */
export const rankCount = (ranges) => ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);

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

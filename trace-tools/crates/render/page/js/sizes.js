// The calls and bytes by the size of their messages, in powers of two: `profile --by size`.

import { address } from "./address.js";
import { REPORT } from "./data.js";
import { absent, note, sideBySide } from "./dom.js";
import { binaryBytes, bytes, leastOfBits, shortCount, sizeClassText } from "./format.js";
import { toLongest } from "./links.js";
import { plotted } from "./plot.js";
import { profileTable } from "./profile.js";

/** @import { Scope } from "./narrowed/scope.js" */

/** @param {ProfileRow[]} rows @param {"calls" | "bytes_sent"} measure */
function histogram(rows, measure) {
  const classes = rows.map((row) => (row.size ? Math.round(Math.log2(row.size)) + 1 : 0));
  const first = Math.max(0, Math.min(...classes) - 1);
  const x = Array.from({ length: Math.max(...classes) + 2 - first }, (_, index) => first + index);
  const label = measure === "calls" ? "Calls" : "Bytes sent";
  return plotted({
    x,
    xLabel: "Message size",
    xText: (bits) => sizeClassText(leastOfBits(bits)),
    xTick: (bits) => binaryBytes(leastOfBits(bits)),
    yLabel: label,
    format: measure === "calls" ? shortCount : bytes,
    bars: true,
    series: [{ label, colour: "p2p", values: x.map((bits) => rows[classes.indexOf(bits)]?.[measure] ?? 0) }],
    choose: (index) =>
      REPORT?.timeline && address.jump("timeline", toLongest({ size: leastOfBits(x[index]) })),
  });
}

/** @param {Scope} scope */
export function sizesSection(scope) {
  const body = scope.following([], ({ profiles }) => {
    const rows = profiles.tables.size.filter((row) => row.size !== null);
    if (rows.length === 0) return [absent("No message is sent here. If filters are in force, widen them.")];
    return [
      sideBySide(histogram(rows, "calls"), histogram(rows, "bytes_sent")),
      profileTable("sizes", profiles, "size"),
      note("A call counts for its largest message, and bytes for the size of their own."),
    ];
  });
  return [body];
}

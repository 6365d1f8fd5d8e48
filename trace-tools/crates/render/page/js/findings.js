// Each finding, with its calls side by side.

import { absent, code, note, prose } from "./dom.js";
import { count, titled } from "./format.js";
import { commTones, meeting } from "./meeting.js";
import { card } from "./summary.js";

/** @param {Page} page */
export function findingsSection({ findings, verdict }) {
  if (findings.length === 0) {
    return [absent(`${verdict} `, code("trace-tools explore"), " tries other orders of the messages.")];
  }
  const toneOf = commTones(findings.flatMap((each) => [...each.calls, ...each.near_misses]));
  return findings.map((finding, index) => {
    const badge = `${titled(finding.severity)}: ${titled(finding.kind)}`;
    const times = finding.count > 1 && `It occurs ${count(finding.count)} times. `;
    const calls = finding.calls.length > 0 ? meeting(finding, toneOf) : [];
    const node = card(
      finding.severity,
      badge,
      finding.message,
      note(times, ...prose(finding.remedy)),
      ...calls,
    );
    return Object.assign(node, { id: `finding-${index}`, tabIndex: -1 });
  });
}

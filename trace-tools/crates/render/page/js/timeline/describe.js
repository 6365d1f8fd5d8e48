// The things in the timeline, in words. Each description has the key by which the address names its subject.

import { bytes, count, duration, instant, percent, titled } from "../format.js";

/** @import { Model } from "./model.js" */

/** @param {Model} model @param {number} row @returns {[string, string]} */
function whereFact(model, row) {
  const { host } = model.rows[row];
  return ["On", host ? `${model.rowLabel(row)} (${host})` : model.rowLabel(row)];
}

/** @param {Stretch} stretch @returns {[string, string]} */
const beganFact = ({ start, end }) => ["Began", instant(start, Math.max(1, end - start) / 100)];

/** `sends 8 B, to rank 1, tag 0, on halo`. @param {Model} model @param {Form} form */
function argumentsText(model, { kind, flows, partners }) {
  const moved = ["sends", "receives", "writes", "reads"].map((verb, way) => {
    const own = flows.filter((flow) => 2 * Number(flow.traffic === "file") + Number(flow.isIncoming) === way);
    const size = own.reduce((sum, flow) => sum + flow.bytes, 0);
    return size > 0 && `${verb} ${bytes(size)}`;
  });
  const peers = ["to rank", "from rank", "root", "tag"].map(
    (name, at) => partners[at] !== null && `${name} ${partners[at]}`,
  );
  const { comm } = model.data.kinds[kind];
  return [...moved, ...peers, comm !== null && `on ${comm}`].filter(Boolean).join(", ");
}

/** Calls that begin within one tick are told apart by how many of them come before. @param {Model} model @param {Call} call @returns {SelectionKey} */
function callKey(model, call) {
  let twins = 0;
  for (let other = model.neighbour(call, -1); other?.start === call.start; other = model.neighbour(other, -1))
    twins++;
  return twins > 0 ? ["call", call.row, call.start, twins] : ["call", call.row, call.start];
}

/** @param {Model} model @param {Call} call @returns {Selected} */
export function describeCall(model, call) {
  const { row, start, end, form } = call;
  const [before, after] = [-1, 1].map((step) => model.neighbour(call, step) ?? call);
  const reach = 20 * (end - start) + 1000;
  return {
    key: callKey(model, call),
    title: model.functionOf(form.kind).name,
    call,
    stretch: call,
    frame: {
      from: Math.max(before.start, start - reach),
      to: Math.min(Math.max(after.end, end), end + reach),
      rows: [row],
    },
    place: model.placeOf(form.kind),
    facts: [
      whereFact(model, row),
      beganFact(call),
      [form.isFinished ? "Took" : "Still in it after", duration(end - start)],
      ["Failed polls", form.isFold && `${count(call.calls)}, with ${duration(call.time)} inside MPI`],
      ["Arguments", argumentsText(model, form)],
      ["Region", model.data.kinds[form.kind].region],
    ],
  };
}

/** The time between two calls of a row. @param {Model} model @param {number} row @param {number} time @returns {Selected | undefined} */
export function describeGap(model, row, time) {
  const [before, after] = model.callsAround(row, time);
  const [born, gone] = model.rows[row].life;
  const stretch = {
    row,
    start: before?.end ?? Math.max(born, model.data.start),
    end: after?.start ?? Math.min(gone, model.data.end),
  };
  if (time < stretch.start || time > stretch.end || !model.hasAllCalls(stretch.start, stretch.end, row))
    return undefined;
  return {
    key: ["call", row, Math.round(time)],
    title: after ? (before ? "Between calls" : "Before the first call") : "After the last call",
    stretch,
    facts: [
      whereFact(model, row),
      ["Took", duration(stretch.end - stretch.start)],
      ["After", before && model.callText(before.form.kind)],
      ["Before", after && model.callText(after.form.kind)],
    ],
  };
}

/** @param {Model} model @param {Sums} sums @param {number} row @param {number} time @returns {Selected | undefined} */
export function describeSums(model, sums, row, time) {
  const { home, functions, full } = model.data;
  if (time < home[0] || time > home[1]) return undefined;
  const bin = Math.min(sums.bins - 1, Math.floor((time - home[0]) / sums.bin_ns));
  const [start, cell] = [home[0] + bin * sums.bin_ns, row * sums.bins + bin];
  return {
    key: ["sums", row, start, model.data.scales.findIndex((scale) => scale.bin_ns === sums.bin_ns)],
    title: `${duration(sums.bin_ns)} from ${instant(start, sums.bin_ns)}`,
    stretch: { row, start, end: start + sums.bin_ns },
    frame: { from: start - 4 * sums.bin_ns, to: start + 5 * sums.bin_ns, rows: [row] },
    facts: [
      whereFact(model, row),
      [
        model.page.about.chooses_calls ? "In the calls that are shown" : "In MPI",
        percent(sums.mpi[cell] / full),
      ],
      ["Waiting", percent(sums.waiting[cell] / full)],
      ["Mostly in", sums.mpi[cell] > 0 && functions[sums.functions[cell]].name],
    ],
  };
}

/** @param {Arrow} arrow @returns {SelectionKey} */
export const messageKey = ({ to, received, from, sent }) => ["message", to, received, from, sent];

/** @param {Model} model @param {Arrow} arrow @returns {Selected} */
export function describeArrow(model, arrow) {
  const { from, sent, to, received } = arrow;
  return {
    key: messageKey(arrow),
    title: `Message of ${bytes(arrow.bytes)}`,
    arrow,
    frame: { from: Math.min(sent, received), to: Math.max(sent, received), rows: [from, to] },
    facts: [
      ["From", model.rowLabel(from)],
      ["To", model.rowLabel(to)],
      ["Tag", String(arrow.tag)],
      ["Sent", instant(sent, Math.abs(received - sent) / 100)],
      ["Received after", duration(Math.max(0, received - sent))],
    ],
    leads: [
      { label: "Go to the sender", shortcut: "s", key: ["call", from, sent] },
      { label: "Go to the receiver", shortcut: "r", key: ["return", to, received] },
    ],
  };
}

/** @param {Model} model @param {number} index @returns {Selected | undefined} */
export function describeStep(model, index) {
  const steps = model.page.iterations;
  const at = steps?.index.indexOf(index) ?? -1;
  const kept = model.data.highlights.find((each) => each.reason.endsWith("step") && each.index === index);
  const [from, to] =
    steps && at >= 0
      ? [steps.start_ns[at], steps.start_ns[at] + steps.max_ns[at]]
      : kept
        ? [kept.start, kept.end]
        : [];
  if (from === undefined || to === undefined) return undefined;
  const mean = (/** @type {number[] | undefined} */ times) =>
    times?.[at] !== undefined && duration(times[at]);
  /** @type {(label: string, place: number) => Lead[]} */
  const lead = (label, place) =>
    steps && at >= 0 && place in steps.index ? [{ label, key: ["step", steps.index[place]] }] : [];
  return {
    key: ["step", index],
    title: `Iteration ${index}${kept ? `: ${titled(kept.reason).toLowerCase()}` : ""}`,
    band: [from, to],
    frame: { from, to, rows: [] },
    facts: [
      ["Longest of a rank", duration(to - from)],
      ["Mean computation", mean(steps?.computation_ns)],
      ["Mean waiting", mean(steps?.waiting_ns)],
    ],
    leads: [...lead("Previous step", at - 1), ...lead("Next step", at + 1)],
  };
}

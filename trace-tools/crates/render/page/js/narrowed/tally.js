// Counts the calls that begin in a range, as `--since` and `--until` choose them.

import { firstFrom } from "../timeline/model.js";

/** The value of a key, which begins as `empty` makes it. @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} empty */
export function entryOf(map, key, empty) {
  const value = map.get(key) ?? empty();
  map.set(key, value);
  return value;
}

/** The number and time of the calls of each form, in each piece. @param {LoadedPiece[]} pieces @param {number[]} range */
export function formsIn(pieces, [from, to]) {
  return pieces.flatMap(({ row, contents: { calls } }) => {
    /** @type {Map<Form, FormSums>} */
    const sums = new Map();
    for (let index = firstFrom(calls.starts, from); calls.starts[index] < to; index++) {
      const form = calls.forms[index];
      const own = sums.get(form) ?? entryOf(sums, form, () => ({ row, form, calls: 0, time: 0 }));
      const fold = form.isFold ? calls.folds.get(index) : undefined;
      own.calls += fold?.calls ?? 1;
      own.time += fold?.time ?? calls.ends[index] - calls.starts[index];
    }
    return [...sums.values()];
  });
}

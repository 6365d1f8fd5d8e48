// Sums the calls of a range as `--since` and `--until` do: a call counts where it begins, and its time where it passes.

/** How much of an interval is in a range. @param {number} start @param {number} end @param {number[]} range */
export const overlapOf = (start, end, [from, to]) => Math.max(0, Math.min(end, to) - Math.max(start, from));

/** The value of a key, which begins as `empty` makes it. @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} empty */
export function entryOf(map, key, empty) {
  const value = map.get(key) ?? empty();
  map.set(key, value);
  return value;
}

/** The number and time of the calls of each form, in each piece. @param {LoadedPiece[]} pieces @param {number[]} range */
export function formsIn(pieces, range) {
  const [from, to] = range;
  return pieces.flatMap(({ row, contents: { calls } }) => {
    /** @type {Map<Form, FormSums>} */
    const sums = new Map();
    for (let index = 0; calls.starts[index] < to; index++) {
      const [start, end] = [calls.starts[index], calls.ends[index]];
      if (start < from && end <= from) continue;
      const form = calls.forms[index];
      const own = sums.get(form) ?? entryOf(sums, form, () => ({ row, form, calls: 0, time: 0 }));
      const fold = form.isFold ? calls.folds.get(index) : undefined;
      const within = overlapOf(start, end, range);
      if (start >= from) own.calls += fold?.calls ?? 1;
      own.time += fold ? Math.round(fold.time * (within / (end - start || 1))) : within;
    }
    return [...sums.values()];
  });
}

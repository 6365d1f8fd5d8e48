// Whether work is under way that will change what is shown. The pointer says so.

let pendingWork = 0;

/** @template T @param {Promise<T>} work */
export async function whileBusy(work) {
  document.body.toggleAttribute("data-busy", ++pendingWork > 0);
  try {
    return await work;
  } finally {
    document.body.toggleAttribute("data-busy", --pendingWork > 0);
  }
}

/** Makes a function that shows the result of the latest `compute` only.
 * @template T @param {() => Promise<T>} compute @param {(result: T) => void} show */
export function latestOnly(compute, show) {
  let latest = 0;
  return () => {
    const own = ++latest;
    whileBusy(compute().then((result) => own === latest && show(result)));
  };
}

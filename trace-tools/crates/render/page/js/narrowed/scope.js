// The figures that the sections show: those of the commands, or those of the range that the address narrows them to.

import { address } from "../address.js";
import { latestOnly } from "../busy.js";
import { changeButton } from "../controls.js";
import { element, refill } from "../dom.js";
import { interval } from "../format.js";
import { narrowedMatrices } from "./matrices.js";
import { narrowedProfiles } from "./profiles.js";
import { formsIn } from "./tally.js";
import { narrowedWaiting } from "./waits.js";

/** @import { Model } from "../timeline/model.js" */

const LONGEST_WAITS = 1000;

export class Scope {
  /** @param {Page} page @param {Model | undefined} model */
  constructor(page, model) {
    this.page = page;
    this.model = model;
    /** @type {Figures} */
    this.whole = {
      profiles: page.profiles,
      matrices: page.traffic.matrices,
      longest: page.timeline?.longest_waits ?? [],
    };
    /** The sections share the figures of the last range. */
    this.last = { asked: "", figures: Promise.resolve(this.whole) };
  }

  figures() {
    const asked = address.get("narrow") ?? "";
    if (asked !== this.last.asked)
      this.last = { asked, figures: this.narrowed(address.numbers("narrow", 2)) };
    return this.last.figures;
  }

  /** @param {number[] | undefined} range @returns {Promise<Figures>} */
  async narrowed(range) {
    const { page, model } = this;
    if (!range || !(range[0] < range[1]) || !model?.hasAllCalls(range[0], range[1])) return this.whole;
    await model.ready;
    const pieces = await model.load(model.piecesIn(range[0], range[1]));
    const forms = formsIn(pieces, range);
    const begun = forms.filter(({ calls }) => calls > 0);
    return {
      range,
      profiles: narrowedProfiles(model, forms, range),
      matrices: page.timeline?.lacks_peers ? undefined : narrowedMatrices(model, begun),
      ...narrowedWaiting(model, pieces, range, LONGEST_WAITS),
    };
  }

  /** An element that is filled again whenever the range or some other names of the address change.
   * @param {string[]} names @param {(figures: Figures) => import("../dom.js").Child[]} contents */
  following(names, contents) {
    const holder = element("div");
    /** @param {Figures} figures */
    function show(figures) {
      const { range } = figures;
      const widen = changeButton("Whole run", { narrow: undefined });
      const banner =
        range && element("p", { class: "narrowed" }, `Narrowed to the time from ${interval(range)}. `, widen);
      refill(holder, banner, ...contents(figures));
    }
    const showNarrowed = latestOnly(
      () => this.figures(),
      (figures) => address.get("narrow") && show(figures),
    );
    const update = () => (address.get("narrow") ? showNarrowed() : show(this.whole));
    address.watch(holder, ["narrow", ...names], update);
    update();
    return holder;
  }
}

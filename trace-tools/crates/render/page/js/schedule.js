// The matches of the wildcards, one at a time: what each could have matched instead, and what must come before what.

import { address } from "./address.js";
import { changeButton, following } from "./controls.js";
import { button, element, facts, note, sideBySide, toolbar } from "./dom.js";
import { commTones, meeting } from "./meeting.js";

/** The place of the match that is shown. @param {ScheduleStep[]} steps */
function shownMatch(steps) {
  const [number] = address.numbers("match", 1) ?? [1];
  return Math.max(0, Math.min(steps.length, number) - 1);
}

/** For each step, all those that must come before it. @param {ScheduleStep[]} steps */
function allEarlier(steps) {
  /** @type {Set<number>[]} */
  const earlier = [];
  for (const { after } of steps)
    earlier.push(new Set(after.flatMap((step) => [step, ...(earlier[step] ?? [])])));
  return earlier;
}

/** @param {ScheduleStep[]} steps @param {number} shown @param {Set<number>[]} earlier */
function matchList(steps, shown, earlier) {
  const items = steps.map(({ receive, matched, rivals }, index) => {
    const [order, words] = (index === shown && ["shown", ""]) ||
      (earlier[shown].has(index) && ["before", "must come before"]) ||
      (earlier[index].has(shown) && ["after", "must come after"]) || ["free", "in either order"];
    const others = rivals.length > 0 ? ` (or ${rivals.map((rival) => rival.from).join(", ")})` : "";
    const text = `${index + 1}. Rank ${receive.rank}'s ${receive.function} ← rank ${matched.from}${others}`;
    const choose = changeButton(text, { match: index + 1 });
    if (index === shown) choose.ariaCurrent = "step";
    return element("li", { "data-order": order }, choose, element("span", { class: "muted" }, words));
  });
  const list = element("ol", { class: "matches" }, ...items);
  requestAnimationFrame(() => list.scrollTo(0, items[shown].offsetTop - list.clientHeight / 2));
  return list;
}

/** @param {ScheduleStep} step @param {(comm: string | null) => string} toneOf */
function matchCalls({ receive, matched, rivals }, toneOf) {
  const sends = [matched, ...rivals].flatMap((sender) => sender.send ?? []);
  /** @type {Finding["links"]} */
  const links = sends.map((send, index) => ({
    kind: send === matched.send ? "matched" : "possible_match",
    from: index + 1,
    to: 0,
  }));
  return meeting({ calls: [receive, ...sends], near_misses: [], links }, toneOf);
}

/** @param {ScheduleStep} step */
function matchFacts({ wildcard, matched, rivals, after }) {
  const others = rivals.map(
    ({ from, send }) => `rank ${from}${send ? "" : ", which was stopped before it could send"}`,
  );
  const earlier = after.map((step) => changeButton(`Match ${step + 1}`, { match: step + 1 }));
  return element(
    "div",
    { class: "match" },
    facts([
      ["Matches", `rank ${matched.from}`],
      ["Other choices", others.join("; ") || "None"],
      ["Only after", earlier.length > 0 ? element("span", {}, ...earlier) : "No other match"],
      ["In the schedule", wildcard],
    ]),
  );
}

/** @param {Schedule} schedule */
export function scheduleSection({ steps, incomplete }) {
  const [earlier, toneOf] = [allEarlier(steps), commTones(steps.map((step) => step.receive))];
  const slider = element("input", { type: "range", min: "1", max: `${steps.length}`, "aria-label": "Match" });
  const position = element("strong", { "aria-live": "polite" });
  /** @param {number} step */
  const move = (step) => () => {
    if (steps[shownMatch(steps) + step]) address.change(slider, { match: shownMatch(steps) + step + 1 });
  };
  slider.addEventListener("input", () => address.change(slider, { match: slider.value }, "match"));
  const body = following(["match"], () => {
    const shown = shownMatch(steps);
    slider.value = `${shown + 1}`;
    position.textContent = `Match ${shown + 1} of ${steps.length}`;
    const both = sideBySide(matchList(steps, shown, earlier), matchFacts(steps[shown]));
    both.classList.add("schedule");
    return [both, ...matchCalls(steps[shown], toneOf)];
  });
  return [
    note(
      "Each receive or probe from any source, with the sender that it got. All other matches follow from these.",
    ),
    toolbar(button("Previous match", move(-1)), button("Next match", move(1)), slider, position),
    body,
    incomplete && note(`There may be more choices: ${incomplete}.`),
  ];
}

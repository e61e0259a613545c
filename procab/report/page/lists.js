// The controls of a long list, which say how long it is, show all of it, and save it.

import { saveCsv } from "./csv.js";
import { button, element } from "./dom.js";
import { formatNumber } from "./format.js";

const FIRST_ROWS = 10;

/**
 * Create a list's controls, and hide all but its first `items`, unless a later one is chosen.
 * `toRows` gives the rows of its CSV.
 */
export function listControls(name, items, toRows, chosenRow = null) {
  const total = formatNumber(items.length);
  const count = element("span", { className: "note" });
  const toggle = button("", () => {
    fold(!items.at(-1).hidden);
    // The reader stays with the controls as the list shrinks.
    if (items.at(-1).hidden) toggle.scrollIntoView({ block: "nearest" });
  });
  const save = button("Save as CSV", () => saveCsv(name, toRows()));

  function fold(isFolded) {
    for (const item of items.slice(FIRST_ROWS)) item.hidden = isFolded;
    count.textContent = isFolded ? `${FIRST_ROWS} of ${total}` : `All ${total}`;
    toggle.textContent = isFolded ? `Show all ${total}` : `Show the first ${FIRST_ROWS}`;
  }

  fold((chosenRow ?? 0) < FIRST_ROWS);
  const controls = items.length > FIRST_ROWS ? [count, toggle, save] : [save];
  return element(
    "div",
    { className: "list-controls", role: "group", ariaLabel: name.replaceAll("-", " ") },
    ...controls,
  );
}

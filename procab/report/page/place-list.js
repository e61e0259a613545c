// The list of a layer's places, beside the map. Choosing one marks it there and opens its details.

import { element } from "./dom.js";
import { formatCount } from "./format.js";
import { listControls } from "./lists.js";

export class PlaceList {
  constructor(container, onchoose) {
    this.container = container;
    this.onchoose = onchoose;
    this.details = element("div", { className: "details" });
  }

  /**
   * Show a list. Each entry has a `title`, its `trips`, its `lines` on the map and its `row` under
   * the `headings` of the saved file. It may have a `subtitle`, and a function for its `details`.
   */
  show({ name, headings, entries } = { entries: [] }, chosenRow = null) {
    this.entries = entries;
    this.chosen = null;
    this.items = entries.map((entry, row) => this.item(entry, row));
    this.container.replaceChildren();
    if (!entries.length) return;
    const toRows = () => [headings, ...entries.map((entry) => entry.row)];
    const controls = listControls(name, this.items, toRows, chosenRow);
    this.container.append(element("ol", { className: "choices" }, ...this.items), controls);
    this.choose(chosenRow);
  }

  item({ title, subtitle, trips }, row) {
    const label = element("span", {}, title, " ", subtitle && element("small", {}, subtitle));
    const count = element("span", { className: "count" }, formatCount(trips, "trip"));
    return element(
      "li",
      {},
      element("button", { type: "button", onclick: () => this.choose(row) }, label, " ", count),
    );
  }

  /** Choose the entry in this row or, given null, none. */
  choose(row) {
    const entry = this.entries[row];
    this.chosen = row;
    for (const item of this.items) {
      item.firstChild.ariaCurrent = item === this.items[row] ? "true" : null;
    }
    this.details.replaceChildren(...(entry?.details?.() ?? []).filter(Boolean));
    if (!entry) return;
    this.items[row].append(this.details);
    this.items[row].scrollIntoView({ block: "nearest" });
    this.onchoose(entry);
  }
}

// The search for streets: a combobox, as in the ARIA Authoring Practices.

import { element } from "./dom.js";
import { formatNumber } from "./format.js";

const MAX_SUGGESTIONS = 8;

/** Drop case and accents, so that "sao joao" finds "São João". */
const fold = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{Diacritic}/gu, "")
    .toLowerCase();

export class StreetSearch {
  constructor(container, map, onvisit = () => {}) {
    this.onvisit = onvisit;
    this.map = map;
    this.input = container.querySelector(".search input");
    this.popup = container.querySelector(".search .popup");
    this.list = this.popup.querySelector("[role=listbox]");
    this.status = container.querySelector(".search [role=status]");
    this.names = [...map.roads.streets].map(([name, roads]) => ({
      name,
      folded: fold(name),
      size: roads.length,
    }));
    this.close();
    this.input.oninput = () => this.suggest();
    this.input.onkeydown = (event) => this.press(event);
    this.input.onblur = () => this.close();
    // A press on a suggestion would take the focus, and close the list before its click.
    this.popup.onmousedown = (event) => event.preventDefault();
  }

  /** Mark a street on the map, and go there. */
  visit(name) {
    const lines = this.map.roads.linesOf(name);
    if (!lines.length) return;
    this.onvisit();
    this.input.value = name;
    this.map.visit(lines, name);
    this.map.surface.focus({ preventScroll: true });
  }

  /** List the names that hold every word of a query: the closest first, then the largest street. */
  find(query) {
    const words = fold(query).split(/\s+/).filter(Boolean);
    const count = (folded, after) =>
      words.filter((word) => ` ${folded} `.includes(` ${word}${after}`)).length;
    const closeness = ({ folded }) =>
      folded === words.join(" ") ? Number.MAX_SAFE_INTEGER : count(folded, "") + count(folded, " ");
    return this.names
      .filter(({ folded }) => words.every((word) => folded.includes(word)))
      .sort((a, b) => closeness(b) - closeness(a) || b.size - a.size)
      .map(({ name }) => name);
  }

  suggest() {
    if (this.map.marked.name) this.map.mark([]);
    if (!this.input.value.trim()) return this.close();
    const found = this.find(this.input.value);
    const option = (name, row) =>
      element(
        "li",
        { id: `${this.list.id}-${row}`, role: "option", onclick: () => this.visit(name) },
        name,
      );
    const more = found.length - MAX_SUGGESTIONS;
    this.open(found.slice(0, MAX_SUGGESTIONS).map(option));
    if (!found.length) this.status.textContent = "No street has that name.";
    if (more > 0) {
      this.status.textContent = `${formatNumber(more)} more. Keep typing to narrow them down.`;
    }
  }

  open(options) {
    this.options = options;
    this.list.replaceChildren(...options);
    this.status.textContent = "";
    this.input.ariaExpanded = String(options.length > 0);
    this.select(0);
  }

  close() {
    this.open([]);
  }

  select(row) {
    this.row = row;
    for (const option of this.options) option.ariaSelected = String(option === this.options[row]);
    this.input.setAttribute("aria-activedescendant", this.options[row]?.id ?? "");
  }

  press(event) {
    const count = this.options.length;
    if (event.isComposing) return;
    if (!count && ["ArrowDown", "Enter"].includes(event.key)) this.suggest();
    else if (!count) return;
    else if (event.key === "ArrowDown") this.select((this.row + 1) % count);
    else if (event.key === "ArrowUp") this.select((this.row + count - 1) % count);
    else if (event.key === "Enter") this.options[this.row].click();
    else if (event.key === "Escape") this.close();
    else return;
    event.preventDefault();
  }
}

// The report's tables: each fits the screen, and one marked `data-list` can be unfolded and saved.

import { element } from "./dom.js";
import { listControls } from "./lists.js";

const cellText = (cell) => cell.textContent.trim().replace(/\s+/g, " ");

const savedRows = (table) =>
  [...table.rows].map((row) => [...row.cells].map((cell) => cell.dataset.value ?? cellText(cell)));

/** Stack each row's cells, under their headings, while the table is wider than its frame. */
function stackWhenTooWide(table, frame) {
  const headings = [...(table.tHead?.rows[0].cells ?? [])].map(cellText);
  for (const cell of table.querySelectorAll("td")) {
    cell.dataset.heading = headings[cell.cellIndex] ?? "";
  }

  function fit() {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > frame.clientWidth + 1);
  }

  // Stacking resizes the frame, which an observer may not do from within its own call.
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(frame);
}

export function startTables() {
  for (const table of document.querySelectorAll("table")) {
    const frame = element("div", { className: "table-frame" });
    table.replaceWith(frame);
    frame.append(table);
    stackWhenTooWide(table, frame);
    const name = table.dataset.list;
    if (name) frame.append(listControls(name, [...table.tBodies[0].rows], () => savedRows(table)));
  }
}

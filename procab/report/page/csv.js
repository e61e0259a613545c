// Saving a list as a CSV file.

import { element } from "./dom.js";

// A spreadsheet would run a cell that begins so as a formula, unless it is a number.
const FORMULA_START = /^\s*[=+\-@]|^[\t\r]/;
const PLAIN_NUMBER = /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i;
// Without this mark, Excel does not read the file as UTF-8.
const BYTE_ORDER_MARK = "\ufeff";
// A browser may ask the reader before it reads the file.
const DOWNLOAD_START_MS = 60_000;

function csvCell(value) {
  const text = String(value ?? "");
  if (PLAIN_NUMBER.test(text)) return text;
  const apostrophe = FORMULA_START.test(text) ? "'" : "";
  return `"${apostrophe}${text.replaceAll('"', '""')}"`;
}

/** Have the browser save rows of values, of which the first holds the headings. */
export function saveCsv(name, rows) {
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" }));
  element("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
}

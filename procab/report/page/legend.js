// The legends of maps. A key is a label, and a function that draws its sample round the origin.

import { element } from "./dom.js";
import { Pen } from "./pen.js";

export const LEGEND_LINE = [-12, 0, 12, 0];

export const lineKey = (label, style) => [label, (pen) => pen.lines([LEGEND_LINE], style)];

export const markerKey = (label, drawMarker) => [label, (pen) => drawMarker(pen, [0, 0])];

/** Create a small canvas with a sample of a line or a marker. */
export function sample(draw) {
  const canvas = element("canvas", { className: "sample", ariaHidden: "true" });
  draw(new Pen(canvas, { x: 0, y: 0, scale: 1 }, 32, 24));
  return canvas;
}

export function showLegend(list, keys) {
  list.replaceChildren(...keys.map(([label, draw]) => element("li", {}, sample(draw), label)));
}

// A map of the roads, to pan and zoom. Its markup is in map.html.

import { translucent, YELLOW } from "./colours.js";
import { boundingBox, boxAround, centreOf, contains, nearestPoint } from "./geometry.js";
import { listenToKeys, listenToPointers } from "./gestures.js";
import { StreetLabels } from "./labels.js";
import { Pen } from "./pen.js";
import { Readout } from "./readout.js";

// The colour and the relative width of a road, by its rank.
const ROAD_STYLES = [
  ["#d5d9e0", 0.8],
  ["#c8cdd6", 1.3],
  ["#bcc3ce", 1.9],
];
const MARK_STYLE = { colour: YELLOW, width: 16, casing: translucent("#8a7a00", 0.7) };
const MAX_PIXELS_PER_M = 8;
const MIN_FITTED_M = 400;
// What is shown whole keeps this share of the width and of the height free on each side.
const MARGIN = 0.07;
const SEARCH_HEIGHT_PX = 56;
const MAX_SCALE_BAR_PX = 90;
const REDRAW_DELAY_MS = 100;

/**
 * Shows one layer over the roads. A layer is an object with any of these methods:
 *
 * - `draw(pen)` draws beneath the names of the streets, and `drawMarkers(pen)` above them.
 * - `describe(point, reach, road)` returns a line for the tooltip.
 * - `pick(point)` takes a point that the reader has chosen.
 * - `grab(point, scale)` returns a function that moves the marker at this point, if there is one.
 */
export class RoadMap {
  constructor(container, roads) {
    this.roads = roads;
    this.home = roads.box;
    this.layer = {};
    this.marked = { lines: [] };
    this.surface = container.querySelector(".surface");
    this.sheet = container.querySelector(".sheet");
    this.canvas = container.querySelector(".drawing");
    this.scaleBar = container.querySelector(".scale");
    this.labels = new StreetLabels(roads);
    this.readout = new Readout(this, container);
    this.fit(this.home);
    listenToPointers(this);
    listenToKeys(this);
    for (const button of container.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.zoom(Number(button.dataset.zoom));
    }
    container.querySelector("[data-home]").onclick = () => this.fit(this.home);
    new ResizeObserver(() => this.redraw()).observe(this.surface);
  }

  get centre() {
    return [this.view.x, this.view.y];
  }

  show(layer) {
    this.layer = layer;
    this.redraw();
  }

  /** Highlight some lines, in place of those before. The street of this name is labelled first. */
  mark(lines, name) {
    this.marked = { lines, name };
    this.redraw();
  }

  /** Highlight some lines, and show them whole with the crosshair on one of them. */
  visit(lines, name) {
    const [west, south, east, north] = boundingBox(lines);
    const [x, y] = nearestPoint(lines, centreOf([west, south, east, north]));
    this.mark(lines, name);
    this.fit(boxAround([x, y], Math.max(x - west, east - x), Math.max(y - south, north - y)));
  }

  fit(box) {
    const [x, y] = centreOf(box);
    this.jump({ x, y, scale: this.scaleFor(box) });
  }

  /** Bring a box into view, if it is not there. Zoom out only if it does not fit. */
  keepInView(box) {
    const inner = boxAround(
      this.centre,
      ...this.innerSize().map((pixels) => (pixels / 2 + 1) / this.view.scale),
    );
    if (contains(inner, box)) return;
    const [x, y] = centreOf(box);
    this.jump({ x, y, scale: Math.min(this.view.scale, this.scaleFor(box, 0)) });
  }

  pan(right, down) {
    const [x, y] = this.pointAtOffset([-right, -down]);
    this.slide({ ...this.view, x, y });
  }

  zoom(factor, [fixedX, fixedY] = this.centre) {
    const { x, y, scale: before } = this.view;
    const scale = Math.min(
      Math.max(before * factor, this.scaleFor(this.roads.box) / 2),
      MAX_PIXELS_PER_M,
    );
    this.slide({
      x: fixedX + ((x - fixedX) * before) / scale,
      y: fixedY + ((y - fixedY) * before) / scale,
      scale,
    });
  }

  /** Return a pointer's position in pixels, right and down from the map's centre. */
  offsetOf({ clientX, clientY }) {
    const { left, top, width, height } = this.surface.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  }

  pointAtOffset([right, down]) {
    const { x, y, scale } = this.view;
    return [x + right / scale, y - down / scale];
  }

  pointAt(pointer) {
    return this.pointAtOffset(this.offsetOf(pointer));
  }

  innerSize() {
    const { clientWidth, clientHeight } = this.surface;
    const width = clientWidth * (1 - 2 * MARGIN);
    const height = Math.min(clientHeight * (1 - 2 * MARGIN), clientHeight - 2 * SEARCH_HEIGHT_PX);
    return [Math.max(width, 1), Math.max(height, 1)];
  }

  scaleFor([west, south, east, north], minSizeM = MIN_FITTED_M) {
    const [width, height] = this.innerSize();
    return Math.min(
      width / Math.max(east - west, minSizeM),
      height / Math.max(north - south, minSizeM),
    );
  }

  jump(view) {
    this.view = view;
    this.drawnView ??= view;
    this.redraw();
  }

  /** Change the view. For speed, a CSS transform stands in until the movement stops. */
  slide(view) {
    this.view = view;
    const { x, y, scale } = this.drawnView;
    const shift = `translate(${(x - view.x) * view.scale}px, ${(view.y - y) * view.scale}px)`;
    this.sheet.style.transform = `${shift} scale(${view.scale / scale})`;
    this.redraw(REDRAW_DELAY_MS);
  }

  /** Draw the map soon, once for any number of changes. */
  redraw(delayMs = 0) {
    clearTimeout(this.redrawTimer);
    this.redrawTimer = setTimeout(() => this.draw(), delayMs);
    this.sheet.ariaBusy = "true";
  }

  draw() {
    const pen = new Pen(this.canvas, this.view);
    const thickness = Math.max(0.7, 3.6 * Math.sqrt(pen.scale));
    pen.lines(this.marked.lines, MARK_STYLE);
    ROAD_STYLES.forEach(([colour, width], rank) => {
      pen.roads(this.roads.byRank[rank], { colour, width: width * thickness });
    });
    this.layer.draw?.(pen);
    this.labels.draw(pen, this.marked.name);
    this.layer.drawMarkers?.(pen);
    this.drawScaleBar();
    this.drawnView = this.view;
    this.sheet.style.transform = "";
    this.sheet.ariaBusy = "false";
    this.readout.refresh();
    this.ondraw?.();
  }

  drawScaleBar() {
    const longest = MAX_SCALE_BAR_PX / this.view.scale;
    const power = 10 ** Math.floor(Math.log10(longest));
    const metres = power * [5, 2, 1].find((times) => times * power <= longest);
    this.scaleBar.style.width = `${metres * this.view.scale}px`;
    this.scaleBar.textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  }
}

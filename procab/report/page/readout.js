// The tooltip of a map, which says what lies under the pointer or the keyboard's crosshair.

import { INK, translucent } from "./colours.js";
import { element } from "./dom.js";
import { Pen } from "./pen.js";

const POINTER_REACH_PX = 12;
// Keys move in steps, so the crosshair must reach the streets between two of them.
const CROSSHAIR_REACH_PX = 45;
const READ_ROAD_STYLE = { colour: translucent(INK, 0.3), width: 9 };

export class Readout {
  constructor(map, container) {
    this.map = map;
    this.container = container;
    this.tip = container.querySelector(".tip");
    this.canvas = container.querySelector(".highlight");
    this.probe = null;
  }

  follow(pointer) {
    const offset = this.map.offsetOf(pointer);
    this.setProbe({ offset, reach: POINTER_REACH_PX });
  }

  followCentre() {
    this.setProbe({ offset: [0, 0], reach: CROSSHAIR_REACH_PX, isCrosshair: true });
  }

  hide() {
    this.setProbe(null);
  }

  setProbe(probe) {
    this.probe = probe;
    this.container.classList.toggle("keyed", Boolean(probe?.isCrosshair));
    this.refresh();
  }

  /** Read the map again. The map calls this whenever its view or its layer changes. */
  refresh() {
    const { road, lines } = this.probe ? this.read(this.probe) : { lines: [] };
    // A screen reader would repeat text that is written again.
    if (lines.join("") !== this.tip.textContent) {
      this.tip.replaceChildren(...lines.map((line) => element("div", {}, line)));
    }
    if (road || this.road) {
      new Pen(this.canvas, this.map.drawnView).roads(road ? [road] : [], READ_ROAD_STYLE);
    }
    this.road = road;
  }

  read({ offset, reach, isCrosshair }) {
    const { map } = this;
    const point = map.pointAtOffset(offset);
    const metres = reach / map.view.scale;
    const road = map.roads.nearest(point, metres);
    const lines = [
      road ? road.name || "Unnamed road" : isCrosshair && "No road here",
      road && `${road.kind}, way ${road.way}`,
      map.layer.describe?.(point, metres, road),
    ];
    return { road, lines: lines.filter(Boolean) };
  }
}

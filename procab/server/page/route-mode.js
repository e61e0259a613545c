// The mode in which two points are picked, for the routes between them. It is a layer of the map.

import { INK } from "../../report/page/colours.js";
import { byId } from "../../report/page/dom.js";
import { boundingBox } from "../../report/page/geometry.js";
import { grabPoint } from "./grab.js";
import { Questions } from "./questions.js";
import { compareRoutes, drawRoutes, routeItem, routesOf } from "./routes.js";

const ALTERNATIVES = 2;
const END_LETTERS = ["A", "B"];
const END_PROMPTS = ["Pick the start on the map.", "Pick the destination on the map."];
// A point is named after a street within this distance.
const NAMING_REACH_M = 150;

export class RouteMode {
  constructor({ map, api, positions, options }) {
    Object.assign(this, { map, positions, options });
    this.panel = byId("route-mode");
    this.radios = [...byId("ends").elements];
    this.ends = [null, null];
    this.questions = new Questions(this.panel, api, "route", (answer) => this.showAnswer(answer));
    byId("swap").onclick = () => this.setEnds([...this.ends].reverse());
    byId("clear-route").onclick = () => this.setEnds([null, null]);
    this.update();
  }

  pick(point) {
    this.setEnds(this.ends.map((end, row) => (this.radios[row].checked ? point : end)));
  }

  grab(pointer, scale) {
    return grabPoint(this.ends, pointer, scale, () => this.update({ isDragged: true }));
  }

  draw(pen) {
    drawRoutes(pen, this.routes, this.chosen);
  }

  drawMarkers(pen) {
    for (const [row, end] of this.ends.entries()) if (end) pen.badge(end, END_LETTERS[row], INK);
  }

  setEnds(ends) {
    this.ends = ends;
    if (ends.includes(null)) this.radios[ends.indexOf(null)].checked = true;
    this.update();
  }

  update({ isDragged = false } = {}) {
    const { ends } = this;
    for (const [row, street] of byId("ends").querySelectorAll(".street").entries()) {
      street.textContent = ends[row] ? this.nameOf(ends[row]) : "";
    }
    for (const id of ["swap", "clear-route"]) byId(id).ariaDisabled = String(!ends.some(Boolean));
    this.map.redraw();
    this.mayMoveMap = !isDragged;
    if (ends.includes(null)) return this.questions.prompt(END_PROMPTS[ends.indexOf(null)]);
    const [from, to] = ends.map((end) => this.positions.toDegrees(end));
    this.questions.ask({
      from,
      to,
      alternatives: ALTERNATIVES,
      fastest: true,
      ...this.options.values,
    });
  }

  nameOf(point) {
    const { lat, lon } = this.positions.toDegrees(point);
    return (
      this.map.roads.nearest(point, NAMING_REACH_M)?.name || `${lat.toFixed(5)}, ${lon.toFixed(5)}`
    );
  }

  showAnswer(answer) {
    const hadFocus = byId("routes").contains(document.activeElement);
    this.routes = answer ? routesOf(answer, this.positions, this.map.roads) : [];
    this.choose(0, hadFocus);
    if (!answer) return "";
    if (this.mayMoveMap && this.map.layer === this) {
      this.map.keepInView(
        boundingBox([...this.ends, ...this.routes.flatMap((route) => route.lines)]),
      );
    }
    return compareRoutes(this.routes);
  }

  choose(chosenRow, takesFocus) {
    this.chosen = this.routes[chosenRow];
    const items = this.routes.map((route, row) =>
      routeItem(route, row === chosenRow, () => this.choose(row, true)),
    );
    byId("routes").replaceChildren(...items);
    if (takesFocus) items[chosenRow]?.firstChild.focus({ preventScroll: true });
    this.map.redraw();
  }
}

// The mode in which a trip is laid point by point, for its destinations. It is a layer of the map.

import { INK, translucent, VERMILION } from "../../report/page/colours.js";
import { byId } from "../../report/page/dom.js";
import {
  describePlace,
  drawFix,
  drawPlaces,
  drawVehicle,
  listPlaces,
  routeAheadStyle,
} from "../../report/page/forecast.js";
import {
  formatCount,
  formatDistance,
  formatDuration,
  formatPercent,
} from "../../report/page/format.js";
import { distance, nearestPoint } from "../../report/page/geometry.js";
import { lineKey, markerKey, showLegend } from "../../report/page/legend.js";
import { grabPoint } from "./grab.js";
import { Questions } from "./questions.js";

const LAID_STYLE = { colour: INK, width: 2, dash: [2, 4] };
const AHEAD_STYLE = routeAheadStyle(0.4);
const TRIP_PROMPTS = [
  "Pick where a trip begins, then lay it point by point along the streets.",
  "Pick the trip's next point, a street or two further on.",
];
const SNAP_REACH_PX = 45;
// A main road attracts a point from this much further than a street of the rank below.
const SNAP_LEAD_PX = 4;
const COMPASS = [
  "north",
  "north-east",
  "east",
  "south-east",
  "south",
  "south-west",
  "west",
  "north-west",
];

/** Say where a place lies from the vehicle, which tells apart places on one street. */
function whereFrom(vehicle, at) {
  const eighths = Math.round((4 * Math.atan2(at[0] - vehicle[0], at[1] - vehicle[1])) / Math.PI);
  return `${formatDistance(distance(vehicle, at))} ${COMPASS.at(eighths)}`;
}

export class TripMode {
  constructor({ map, api, positions, options }) {
    Object.assign(this, { map, positions, options });
    this.panel = byId("trip-mode");
    this.points = [];
    this.questions = new Questions(this.panel, api, "continuation", (answer) =>
      this.showAnswer(answer),
    );
    byId("undo").onclick = () => this.setPoints(this.points.slice(0, -1));
    byId("clear-trip").onclick = () => this.setPoints([]);
    showLegend(byId("trip-legend"), [
      markerKey("the vehicle", drawVehicle),
      lineKey("its likeliest way on", AHEAD_STYLE),
    ]);
    this.update();
  }

  pick(point) {
    this.setPoints([...this.points, this.snap(point)]);
  }

  grab(pointer, scale) {
    const moveTo = grabPoint(this.points, pointer, scale, () => this.update());
    return moveTo && ((point) => moveTo(this.snap(point)));
  }

  /** Move a point onto a road, since a finger on a small map errs far more than GPS does. */
  snap(point) {
    const { roads, view } = this.map;
    const road = roads.nearest(point, SNAP_REACH_PX / view.scale, SNAP_LEAD_PX / view.scale);
    return road ? nearestPoint([road.line], point) : point;
  }

  describe(point, reach) {
    return describePlace(this.places, point, reach);
  }

  draw(pen) {
    for (const { at, radius_m: radius, probability } of this.places) {
      const colour = translucent(VERMILION, 0.05 + 0.3 * Math.sqrt(probability));
      pen.disc(at, radius * pen.scale, { colour, edge: colour });
    }
    pen.lines(this.ahead, AHEAD_STYLE);
    pen.lines([this.points.flat()], LAID_STYLE);
  }

  drawMarkers(pen) {
    for (const point of this.points) drawFix(pen, point);
    drawPlaces(pen, this.places);
    if (this.points.length) drawVehicle(pen, this.points.at(-1));
  }

  setPoints(points) {
    this.points = points;
    this.update();
  }

  update() {
    const count = this.points.length;
    byId("laid").textContent = count ? formatCount(count, "point") : "No trip yet";
    for (const id of ["undo", "clear-trip"]) byId(id).ariaDisabled = String(!count);
    this.map.redraw();
    if (count < TRIP_PROMPTS.length) return this.questions.prompt(TRIP_PROMPTS[count]);
    const { legal, vehicle, context } = this.options.values;
    // A common label keeps the points in one trip, however far apart they are.
    const fixes = this.points.map((point) => ({
      ...context,
      vehicle,
      trip: "laid",
      time: null,
      ...this.positions.toDegrees(point),
    }));
    this.questions.ask({ fixes, legal });
  }

  showAnswer(answer) {
    const { geometry, properties = {} } = answer?.features.at(-1) ?? {};
    this.ahead = this.positions.toLines(geometry);
    this.places = (properties.places ?? []).map((place) => {
      const at = this.positions.toPoint(place);
      return {
        ...place,
        at,
        name: place.name || "Unnamed road",
        where: whereFrom(this.points.at(-1), at),
      };
    });
    listPlaces(byId("places"), this.places, properties.off_map);
    byId("trip-legend").hidden = !answer;
    this.map.redraw();
    const [likeliest] = this.places;
    const place = likeliest
      ? `The likeliest end is near ${likeliest.name}, at ${formatPercent(likeliest.probability)}.`
      : "";
    return properties.eta_s
      ? `${place} The trip has about ${formatDuration(properties.eta_s)} to go.`
      : place;
  }
}

// A trip under way, on the map and in a list: the vehicle, and the places that it may be going to.
// A place has a `name`, a `probability` and a point `at`. It may have words on `where` it lies.

import { INK, VERMILION } from "./colours.js";
import { element } from "./dom.js";
import { formatPercent } from "./format.js";
import { distance, nearestWithin } from "./geometry.js";

// White numbers need a darker ground than the routes' colour.
const PLACE_COLOUR = "#b84f00";
// Pins lean different ways, since places may be close together.
const PIN_ANGLES = [0, 1, -1, 2, -2];
// A smaller probability of leaving the map is not listed.
const MIN_OFF_MAP = 0.05;

export const drawVehicle = (pen, at) => pen.disc(at, 8, { colour: INK, edgeWidth: 2.5 });

export const drawFix = (pen, at) => pen.disc(at, 3, { colour: INK });

export function routeAheadStyle(probability) {
  return { colour: VERMILION, width: 1.5 + 4 * Math.sqrt(probability) };
}

export function drawPlaces(pen, places) {
  // The likeliest is drawn last, so that it lies on top.
  for (const [row, place] of [...places.entries()].reverse()) {
    pen.pin(place.at, row + 1, PLACE_COLOUR, PIN_ANGLES[row]);
  }
}

export function describePlace(places, point, reach) {
  const place = nearestWithin(reach, places, ({ at }) => distance(at, point));
  return place && `Ends near ${place.name}: ${formatPercent(place.probability)}`;
}

export function listPlaces(list, places, offMap) {
  const item = (badge, { name, where, probability }) =>
    element(
      "li",
      {},
      element("span", { className: "badge", ariaHidden: "true" }, badge),
      element("span", {}, name, " ", where && element("small", {}, where)),
      element("b", {}, formatPercent(probability)),
      element("meter", { value: probability, ariaHidden: "true" }),
    );
  list.replaceChildren(...places.map((place, row) => item(String(row + 1), place)));
  if (offMap >= MIN_OFF_MAP) list.append(item("", { name: "Beyond the map", probability: offMap }));
}

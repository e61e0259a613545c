// The layer of the squares in which the training trips ended.

import { BLUE, translucent } from "./colours.js";
import { formatCount } from "./format.js";
import { boxAround, distance, nearestWithin } from "./geometry.js";
import { projection } from "./projection.js";

function outlineOf([west, south, east, north]) {
  return [west, south, east, south, east, north, west, north, west, south];
}

export function destinationLayer({ destinations, square, shapes }) {
  const { toLonLat } = projection(shapes.centre);
  const nameOf = (place) => place.name || "Unnamed place";
  const radiusOf = (place, scale) =>
    1.5 + Math.max(14, square * scale * 0.6) * Math.sqrt(place.trips / destinations[0].trips);
  return {
    caption: destinations.length
      ? `Where the training trips ended, by squares of ${square} m. ` +
        "A disc's area grows with its trips."
      : "There are none to show.",
    legend: [],
    list: {
      name: "destinations",
      headings: ["name", "trips", "lon", "lat"],
      entries: destinations.map((place) => ({
        title: nameOf(place),
        trips: place.trips,
        lines: [outlineOf(boxAround(place.at, square / 2))],
        row: [place.name, place.trips, ...toLonLat(place.at)],
      })),
    },
    draw(pen) {
      for (const place of destinations) {
        pen.disc(place.at, radiusOf(place, pen.scale), { colour: translucent(BLUE, 0.6) });
      }
    },
    describe(point, reach) {
      const place = nearestWithin(Math.max(reach, square / 2), destinations, ({ at }) =>
        distance(at, point),
      );
      return place && `${formatCount(place.trips, "trip")} ended near ${nameOf(place)}`;
    },
  };
}

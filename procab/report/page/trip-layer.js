// One frame of a replayed trip on the map, and the legend of all such frames.

import { BLUE, INK, translucent, VERMILION, WHITE } from "./colours.js";
import { describePlace, drawFix, drawPlaces, drawVehicle, routeAheadStyle } from "./forecast.js";
import { pointsOf } from "./geometry.js";
import { lineKey, markerKey } from "./legend.js";

const DRIVEN_STYLE = { colour: "#9ccbe8", width: 11 };
const BOTH_ENDS_STYLE = { colour: INK, width: 2, dash: [6, 4] };
const CROSS = [
  [
    [-5, -5],
    [5, 5],
  ],
  [
    [-5, 5],
    [5, -5],
  ],
];
const DIAMOND = [
  [
    [0, 8],
    [8, 0],
    [0, -8],
    [-8, 0],
    [0, 8],
  ],
];

const drawLaterFix = (pen, at) => pen.disc(at, 2.2, { colour: WHITE, edge: BLUE });
const drawTrueEnd = (pen, at) => pen.symbol(at, DIAMOND, { colour: BLUE, width: 3 });
const drawEstimate = (pen, at) => pen.symbol(at, CROSS, { colour: INK, width: 3 });

// Most squares have a small probability, which a linear scale would leave unseen.
const shade = (probability) => translucent(VERMILION, Math.min(0.6, 1.6 * Math.sqrt(probability)));

function drawShades(pen) {
  for (const [step, probability] of [0.002, 0.02, 0.2].entries()) {
    pen.square([10 * step - 10, 0], 10, shade(probability));
  }
}

export const TRIP_LEGEND = [
  markerKey("the vehicle", drawVehicle),
  markerKey("a fix so far", drawFix),
  markerKey("a later fix", drawLaterFix),
  lineKey("route driven", DRIVEN_STYLE),
  lineKey("predicted route", routeAheadStyle(0.2)),
  markerKey("true end", drawTrueEnd),
  markerKey("estimated end", drawEstimate),
  ["ends here: 0.2, 2, 20%", drawShades],
];

export function tripLayer(trip, frame, places, { square, withBothEnds }) {
  const fixes = pointsOf(trip.fixes);
  const squares = frame.squares ?? [];
  return {
    draw(pen) {
      for (let i = 0; i < squares.length; i += 3) {
        pen.square(squares.slice(i, i + 2), square, shade(squares[i + 2] / 1000));
      }
      pen.lines(trip.matched, DRIVEN_STYLE);
      for (const fix of fixes.slice(frame.seen)) drawLaterFix(pen, fix);
      for (const place of [...places].reverse()) {
        pen.lines(place.route, routeAheadStyle(place.probability));
      }
      if (withBothEnds) pen.lines(trip.predicted, BOTH_ENDS_STYLE);
      for (const fix of fixes.slice(0, frame.seen)) drawFix(pen, fix);
    },
    drawMarkers(pen) {
      drawPlaces(pen, places);
      drawTrueEnd(pen, fixes.at(-1));
      if (frame.estimate) drawEstimate(pen, frame.estimate);
      drawVehicle(pen, frame.at);
    },
    describe: (point, reach) => describePlace(places, point, reach),
  };
}

// The layer of the repairs, and of the likely errors that remain in the map.

import { BLUE, GREEN, INK, translucent, VERMILION } from "./colours.js";
import { element } from "./dom.js";
import { formatCount } from "./format.js";
import {
  boundingBox,
  centreOf,
  distance,
  distanceTo,
  nearestPoint,
  nearestWithin,
} from "./geometry.js";
import { LEGEND_LINE } from "./legend.js";

const OSM_WAY_URL = "https://www.openstreetmap.org/way/";
const ERRORS_CAPTION =
  "Where several trips did what the map forbids, or crossed a gap in it. The map may be wrong, " +
  "or newer than the logs; the matcher errs too. The model's routes use the repairs.";
const ARROW = [
  [
    [-6, 4],
    [0, 0],
    [-6, -4],
  ],
];
const MIN_ARROW_LINE_PX = 12;
const ERROR_STYLES = {
  repaired: { colour: GREEN, width: 3 },
  "missing road": { colour: BLUE, width: 3, dash: [5, 3] },
  "wrong way": { colour: VERMILION, width: 3 },
  "closed road": { colour: INK, width: 3, dash: [2, 2] },
};

function drawError(pen, kind, lines) {
  const style = ERROR_STYLES[kind];
  pen.lines(lines, style);
  if (kind !== "wrong way") return;
  for (const line of lines) {
    const [x0, y0, x1, y1] = line.slice(-4);
    if (distance(line.slice(0, 2), [x1, y1]) * pen.scale < MIN_ARROW_LINE_PX) continue;
    pen.symbol([x1, y1], ARROW, { colour: style.colour, width: 2.5 }, Math.atan2(y1 - y0, x1 - x0));
  }
}

const kindOf = ({ kind, change }) => (change ? `${kind}: ${change}` : kind);

function errorDetails({ evidence, ways, lat, lon, url }, hasOsmWays) {
  // An editor gives a negative id to a way that it has not uploaded.
  const wayLink = (way) =>
    hasOsmWays && way > 0 ? element("a", { href: `${OSM_WAY_URL}${way}` }, way) : way;
  const wayLinks = ways.flatMap((way) => [", ", wayLink(way)]).slice(1);
  return [
    element("p", {}, evidence),
    ways.length > 0 && element("p", {}, ways.length > 1 ? "Ways " : "Way ", ...wayLinks),
    element("p", {}, `${lat}, ${lon}`),
    url && element("p", {}, element("a", { href: url }, "See the place on openstreetmap.org")),
  ];
}

function errorEntry(error, hasOsmWays) {
  const { kind, change, name, trips, lines, evidence, ways, lat, lon, url } = error;
  return {
    title: name ? `${kind === "missing road" ? "Near " : ""}${name}` : "Unnamed road",
    subtitle: kindOf(error),
    trips,
    lines,
    details: () => errorDetails(error, hasOsmWays),
    row: [kind, change, name, trips, evidence, ways.join(" "), lon, lat, url],
  };
}

/** Build the layer from errors that are sorted by their trips, the most first. */
export function errorLayer({ errors, osm_ways: hasOsmWays }) {
  const kinds = Object.keys(ERROR_STYLES).filter((kind) =>
    errors.some((error) => error.kind === kind),
  );
  return {
    caption: errors.length ? ERRORS_CAPTION : "There are none to show.",
    legend: kinds.map((kind) => [kind, (pen) => drawError(pen, kind, [LEGEND_LINE])]),
    list: {
      name: "map-errors",
      headings: ["kind", "repair", "name", "trips", "evidence", "ways", "lon", "lat", "url"],
      entries: errors.map((error) => errorEntry(error, hasOsmWays)),
    },
    draw(pen) {
      for (const { kind, lines, trips } of errors) {
        const { colour } = ERROR_STYLES[kind];
        const radius = 4 + 14 * Math.sqrt(trips / errors[0].trips);
        pen.disc(nearestPoint(lines, centreOf(boundingBox(lines))), radius, {
          colour: translucent(colour, 0.16),
          edge: colour,
        });
        drawError(pen, kind, lines);
      }
    },
    describe(point, reach) {
      const error = nearestWithin(reach, errors, ({ lines }) => distanceTo(lines, point));
      return error && `${kindOf(error)}, ${formatCount(error.trips, "trip")}`;
    },
  };
}

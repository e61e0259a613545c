// The routes between two points: their lines on the map, their list, and how they compare.

import { BLUE, INK, WHITE } from "../../report/page/colours.js";
import { element } from "../../report/page/dom.js";
import { formatDistance, formatDuration, formatPercent } from "../../report/page/format.js";
import { distanceTo, nearestWithin, pointsOf } from "../../report/page/geometry.js";
import { LEGEND_LINE, sample } from "../../report/page/legend.js";

const CHOSEN_STYLE = { colour: BLUE, width: 6, casing: WHITE };
const OTHER_STYLE = { colour: "#86bde0", width: 5, casing: WHITE };
const FASTEST_STYLE = { colour: INK, width: 2, dash: [5, 4] };
// A smaller difference of times is not worth telling.
const MIN_DIFFERENCE_S = 5;
const MAX_COMPARED_POINTS = 100;

/** Name the street on which a route lies furthest from its rivals, or else its middle one. */
function viaStreet(route, rivals, roads) {
  const rivalLines = rivals.flatMap((rival) => rival.lines);
  const middle = route.roads[Math.floor(route.roads.length / 2)];
  if (!rivalLines.length) return middle;
  const points = route.lines.flatMap(pointsOf);
  const stride = Math.ceil(points.length / MAX_COMPARED_POINTS);
  const compared = points.filter((_, row) => row % stride === 0);
  const furthest = nearestWithin(0, compared, (point) => -distanceTo(rivalLines, point));
  return nearestWithin(Infinity, route.roads, (name) => distanceTo(roads.linesOf(name), furthest));
}

/** Decode an answer of `/api/route`. The fastest route comes last. */
export function routesOf({ features, fastest }, positions, roads) {
  const decode = ({ geometry, properties }, title) => ({
    ...properties,
    title,
    lines: positions.toLines(geometry),
  });
  const routes = features.map((feature, row) =>
    decode(feature, row ? `Alternative ${row}` : "Predicted route"),
  );
  if (fastest) routes.push({ ...decode(fastest, "Fastest route"), isFastest: true });
  for (const route of routes) {
    const rivals = routes.filter((other) => String(other.lines) !== String(route.lines));
    const via = viaStreet(route, rivals, roads);
    // This is the first of the routes that take the same course, which may be the route itself.
    route.twin = routes.find((other) => !rivals.includes(other));
    route.subtitle =
      route.twin === route ? via && `via ${via}` : `same as ${route.twin.title.toLowerCase()}`;
  }
  return routes;
}

export function compareRoutes(routes) {
  const [predicted] = routes;
  const fastest = routes.find((route) => route.isFastest);
  const opening = `The predicted route takes ${formatDuration(predicted.duration_s)}`;
  if (!fastest) return `${opening}.`;
  if (fastest.twin === predicted) return `${opening}, and is also the fastest.`;
  const extraS = predicted.duration_s - fastest.duration_s;
  if (extraS < MIN_DIFFERENCE_S) return `${opening}, about as long as the fastest.`;
  return `${opening}, which is ${formatDuration(extraS)} more than the fastest.`;
}

function drawRoute(pen, route, lines, isChosen) {
  if (isChosen || !route.isFastest) pen.lines(lines, isChosen ? CHOSEN_STYLE : OTHER_STYLE);
  if (route.isFastest) pen.lines(lines, FASTEST_STYLE);
}

/** Draw the chosen route over the others, and the dashes of the fastest over all. */
export function drawRoutes(pen, routes, chosen) {
  const height = (route) => (route.isFastest ? 2 : Number(route === chosen));
  for (const route of [...routes].sort((a, b) => height(a) - height(b))) {
    drawRoute(pen, route, route.lines, route === chosen);
  }
}

function routeDetails({ duration_low_s: low, duration_high_s: high, roads }) {
  const range =
    high &&
    element("p", {}, `It usually takes from ${formatDuration(low)} to ${formatDuration(high)}.`);
  const streets = element("ol", {}, ...roads.map((name) => element("li", {}, name)));
  const folded =
    roads.length > 0 && element("details", {}, element("summary", {}, "Its streets"), streets);
  return element("div", { className: "details" }, range, folded);
}

export function routeItem(route, isChosen, onclick) {
  const likelihood = route.probability && ` ${formatPercent(route.probability)} likely`;
  const label = [
    route.title,
    element("span", { className: "note" }, likelihood),
    element("small", {}, route.subtitle),
  ];
  const size = [
    element("b", {}, formatDuration(route.duration_s)),
    element("small", {}, formatDistance(route.length_m)),
  ];
  const choice = element(
    "button",
    { type: "button", onclick, ariaCurrent: isChosen ? "true" : null },
    sample((pen) => drawRoute(pen, route, [LEGEND_LINE], isChosen)),
    element("span", {}, ...label),
    element("span", { className: "count" }, ...size),
  );
  return element("li", {}, choice, isChosen && routeDetails(route));
}

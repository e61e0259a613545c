// The layers of the main map. Each has a caption and a legend, and may list places to visit.

// A colour ramp from viridis, whose lightness alone shows the order.
const RAMP = ["#a5db36", "#35b779", "#21918c", "#31688e", "#440154"];
const MAX_LISTED_PLACES = 30;
const ARROW = [[[-6, 4], [0, 0], [-6, -4]]];
const ERROR_STYLES = {
  "missing road": { colour: BLUE, width: 3, dash: [5, 3] },
  "wrong way": { colour: VERMILION, width: 3 },
  "closed road": { colour: INK, width: 3, dash: [2, 2] },
  repaired: { colour: "#009e73", width: 3 },
};

/** Compute class breaks at these quantiles, rounded to two significant digits. */
function quantileBreaks(values, quantiles) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  const breaks = quantiles.map((quantile) => +(sorted[Math.floor(quantile * sorted.length)] ?? 0).toPrecision(2));
  return [...new Set(breaks)].filter((value) => value > sorted[0]);
}

function formatRange(low, high, unit) {
  if (low === -Infinity) return high === Infinity ? "driven" : `under ${formatNumber(high)} ${unit}`;
  return high === Infinity ? `${formatNumber(low)} ${unit} and over` : `${formatNumber(low)} to ${formatNumber(high)} ${unit}`;
}

function roadLayer(roads, values, { breaks, unit, caption, widths, ramp = RAMP }) {
  const bands = [-Infinity, ...breaks].map((low, band) => {
    const high = breaks[band] ?? Infinity;
    const step = Math.round((band * 4) / breaks.length) || 0;
    return {
      label: formatRange(low, high, unit),
      style: { colour: ramp[step], width: widths?.[step] ?? 2 },
      roads: roads.filter((_, row) => values[row] !== null && values[row] >= low && values[row] < high),
    };
  });
  return {
    caption,
    legend: roads.length ? bands.map(({ label, style }) => lineKey(label, style)) : [],
    draw(pen) {
      const growth = Math.min(Math.max(Math.sqrt(5 * pen.scale), 0.8), 2.5);
      for (const { roads, style } of bands) pen.roads(roads, { ...style, width: style.width * growth });
    },
    describe(x, y, tolerance, road) {
      const value = values[roads.indexOf(road)] ?? null;
      return value === null ? "" : `${formatNumber(value)} ${unit}`;
    },
  };
}

function trafficLayer(roads, { passes }) {
  return roadLayer(roads, passes, {
    breaks: quantileBreaks(passes, [0.3, 0.55, 0.8, 0.94]),
    unit: "passes",
    widths: [1.2, 1.5, 2, 2.8, 3.8],
    caption: "How often the training trips drove each road, in both directions.",
  });
}

/** Colour the roads by one period's figure. All periods share their bands, for comparison. */
function periodLayer(roads, { periods }, period, figure, { caption, unchanged, ...style }) {
  const pooled = periods[0][figure];
  const own = periods[period][figure];
  return {
    ...roadLayer(roads, own ?? pooled, {
      breaks: quantileBreaks(pooled, [0.2, 0.4, 0.6, 0.8]),
      caption: own ? caption : `${caption} ${unchanged}`,
      ...style,
    }),
    hasPeriods: true,
  };
}

function destinationLayer({ destinations, square }) {
  const maxTrips = destinations[0]?.trips ?? 1;
  const style = { colour: `${BLUE}a0` };
  const radius = (place, scale) => 1.5 + Math.max(14, square * scale * 0.6) * Math.sqrt(place.trips / maxTrips);
  const label = (place) => `${place.name || "Unnamed"}: ${formatNumber(place.trips)} trips`;
  return {
    caption: `Where the training trips ended, by squares of ${square} m. A disc's area grows with its trips.`,
    legend: [],
    listed: destinations.map((place) => [label(place), boundingBox([place.at])]),
    draw(pen) {
      for (const place of destinations) pen.disc(place.at, radius(place, pen.scale), style);
    },
    describe(x, y) {
      const place = destinations.find(({ at }) => Math.max(Math.abs(at[0] - x), Math.abs(at[1] - y)) < square / 2);
      return place && `Ends near ${label(place)}`;
    },
  };
}

function drawError(pen, kind, lines, radius) {
  const style = ERROR_STYLES[kind];
  const [west, south, east, north] = boundingBox(lines);
  if (radius) pen.disc([(west + east) / 2, (south + north) / 2], radius, { colour: `${style.colour}28`, edge: style.colour });
  pen.lines(lines, style);
  if (kind !== "wrong way") return;
  for (const line of lines.filter((line) => Math.hypot(line[0] - line.at(-2), line[1] - line.at(-1)) * pen.scale > 12)) {
    const [x0, y0, x1, y1] = line.slice(-4);
    pen.symbol([x1, y1], ARROW, { colour: style.colour, width: 2.5 }, Math.atan2(y1 - y0, x1 - x0));
  }
}

function errorLayer({ errors }) {
  const ranked = [...errors].sort((a, b) => b.trips - a.trips);
  const label = ({ kind, change, name, way, trips }) =>
    change
      ? `${kind}, ${change}${name && ` (${name})`}: ${formatNumber(trips)} trips`
      : `${kind}${name && `${way ? " on" : " near"} ${name}`}${way ? ` (way ${way})` : ""}: ${formatNumber(trips)} trips`;
  return {
    caption: ranked.length
      ? "Where several trips drove against a one-way street, along a closed road, or across a gap. The map may be wrong, or newer than the logs; the matcher errs too. The model's routes use the places that are marked as repaired."
      : "There are none to show.",
    legend: Object.keys(ERROR_STYLES).map((kind) => [kind, (pen) => drawError(pen, kind, [LEGEND_LINE])]),
    listed: ranked.map((error) => [label(error), boundingBox(error.lines)]),
    draw(pen) {
      for (const { kind, lines, trips } of ranked) drawError(pen, kind, lines, 3 + 15 * Math.sqrt(trips / ranked[0].trips));
    },
    describe(x, y, tolerance) {
      const error = ranked.find(({ lines }) => lines.some((line) => distanceTo(line, x, y) < tolerance));
      return error && label(error);
    },
  };
}

function startLayers(section, roads, data) {
  const find = (selector) => section.querySelector(selector);
  const { figures } = data;
  const map = new RoadMap(find(".map"), roads);
  const driven = figures.roads.map((road) => roads[road]);
  const layers = {
    traffic: () => trafficLayer(driven, figures),
    cost: (period) =>
      periodLayer(driven, figures, period, "cost", {
        unit: figures.unit === "metres" ? "m/km" : "s/km",
        caption: `The ${figures.unit} that a kilometre of each street feels like, with its junctions. Drivers avoid the dark ones.`,
        unchanged: "The trips show no other preferences in this period.",
      }),
    speed: (period) =>
      periodLayer(driven, figures, period, "speed", {
        unit: "km/h",
        ramp: [...RAMP].reverse(),
        caption: figures.timed ? "The speed behind the model's travel times, with its waits." : "The speed limit. The trips have no times.",
        unchanged: "It is no different in this period.",
      }),
    destinations: () => destinationLayer(data),
    errors: () => errorLayer(data),
  };

  function listItem([label, box]) {
    const button = element("button", label);
    button.onclick = () => map.fit(box);
    return element("li", button);
  }

  function show() {
    const layer = layers[find("[name=layer]:checked").value](find("#period").selectedIndex);
    find("#period-choice").hidden = !layer.hasPeriods;
    find("#caption").textContent = layer.caption;
    find("#listed").replaceChildren(...(layer.listed ?? []).slice(0, MAX_LISTED_PLACES).map(listItem));
    showLegend(find("#legend"), layer.legend);
    map.show(layer);
  }

  find("#period").append(...figures.periods.map((period) => element("option", period.name)));
  section.onchange = show;
  if (driven.length) {
    map.home = boundingBox(driven.map((road) => road.box));
    map.fit(map.home);
  }
  show();
}

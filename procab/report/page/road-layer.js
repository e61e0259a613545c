// A layer that colours the driven roads by one figure, such as their traffic or their speed.

import { formatNumber } from "./format.js";
import { lineKey } from "./legend.js";

// These colours are from viridis, whose lightness alone shows the order.
const RAMP = ["#a5db36", "#35b779", "#21918c", "#31688e", "#440154"];
const EVEN_QUANTILES = [0.2, 0.4, 0.6, 0.8];
const EVEN_WIDTHS = [2, 2, 2, 2, 2];
const SCALES = {
  counts: { colours: RAMP, widths: [1.2, 1.5, 2, 2.8, 3.8], quantiles: [0.3, 0.55, 0.8, 0.94] },
  rising: { colours: RAMP, widths: EVEN_WIDTHS, quantiles: EVEN_QUANTILES },
  falling: { colours: [...RAMP].reverse(), widths: EVEN_WIDTHS, quantiles: EVEN_QUANTILES },
  diverging: {
    colours: ["#005a8e", "#56b4e9", "#aab2be", "#f0a04b", "#b03a00"],
    widths: [4, 3.2, 1.3, 3.2, 4],
    quantiles: EVEN_QUANTILES,
  },
};
const THIN_DATA_STYLE = { colour: "#8d96a3", width: 1.2, dash: [2, 3] };

/** Compute class breaks at these quantiles, rounded to two significant digits. */
function quantileBreaks(values, quantiles) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  const breaks = quantiles.map((quantile) =>
    Number(sorted[Math.floor(quantile * sorted.length)]?.toPrecision(2)),
  );
  return [...new Set(breaks)].filter((value) => value > sorted[0]);
}

function formatRange(low, high, withUnit) {
  if (low === -Infinity) return high === Infinity ? "driven" : `under ${withUnit(high)}`;
  return high === Infinity
    ? `${withUnit(low)} and over`
    : `${formatNumber(low)} to ${withUnit(high)}`;
}

/** Build the layer of one figure in one period. All periods share their bands, for comparison. */
export function roadLayer(roads, figure, period) {
  const [pooled] = figure.values;
  const hasPeriods = figure.values.length > 1;
  const values = figure.values[period] ?? pooled;
  const isUnchanged = hasPeriods && !figure.values[period];
  const { colours, widths, quantiles } = SCALES[figure.scale];
  const breaks = figure.breaks ?? quantileBreaks(pooled, quantiles);
  const withUnit = (value) =>
    `${formatNumber(value)}${figure.unit === "%" ? "" : " "}${figure.unit}`;

  const bands = [-Infinity, ...breaks].map((low, band) => {
    const high = breaks[band] ?? Infinity;
    const step = Math.round((band * (colours.length - 1)) / breaks.length) || 0;
    return {
      label: figure.labels?.[band] ?? formatRange(low, high, withUnit),
      style: { colour: colours[step], width: widths[step] },
      roads: roads.filter(
        (_, row) => values[row] !== null && values[row] >= low && values[row] < high,
      ),
    };
  });
  const thin = roads.filter((_, row) => values[row] === null);
  if (thin.length) bands.push({ label: figure.thin, style: THIN_DATA_STYLE, roads: thin });
  const thinnestFirst = [...bands].sort((a, b) => a.style.width - b.style.width);

  return {
    hasPeriods,
    caption: isUnchanged ? `${figure.caption} ${figure.unchanged}` : figure.caption,
    legend: roads.length ? bands.map(({ label, style }) => lineKey(label, style)) : [],
    draw(pen) {
      const growth = Math.min(Math.max(Math.sqrt(6 * pen.scale), 0.7), 2.5);
      for (const { roads, style } of thinnestFirst) {
        pen.roads(roads, { ...style, width: style.width * growth });
      }
    },
    describe(_point, _reach, road) {
      const value = values[roads.indexOf(road)];
      if (value === undefined) return road && `${figure.name}: no data`;
      const { label } = bands.find((band) => band.roads.includes(road));
      if (figure.labels) return value ? `${withUnit(value)}, ${label}` : label;
      return `${figure.name}: ${value === null ? label : withUnit(value)}`;
    },
  };
}

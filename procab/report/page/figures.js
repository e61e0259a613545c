// The layers of roads, from figures that are given by period.

import { projection } from "./projection.js";

export function withLayers(data) {
  const { roads, layers, passes, periods, unit } = data.figures;
  for (const error of data.errors) {
    const [lon, lat] = projection(data.shapes.centre).toLonLat(error.lines[0]);
    Object.assign(error, { lon, lat, evidence: "", ways: error.way ? [error.way] : [], ...error });
  }
  if (layers) return data;
  const byPeriod = (key) => ({ values: periods.map((period) => period[key]), unchanged: "It is no different in this period.", thin: "unknown" });
  const built = [
    { name: "Traffic", unit: "passes", scale: "counts", values: [passes], caption: "How often the training trips drove each road, in both directions." },
    { name: "Learned cost", unit: `${unit[0]}/km`, scale: "rising", ...byPeriod("cost"), caption: `The ${unit} that a kilometre of each street feels like.` },
    { name: "Speed", unit: "km/h", scale: "falling", ...byPeriod("speed"), caption: "The speed behind the model's travel times." },
  ];
  return { ...data, figures: { roads, periods: periods.map(({ name }) => name), layers: built.filter(({ values }) => values[0]) } };
}

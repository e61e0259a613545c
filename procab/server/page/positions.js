// Conversions between the API's degrees and the map's metres.

import { projection } from "../../report/page/projection.js";

export class Positions {
  constructor(centre) {
    this.projection = projection(centre);
  }

  toDegrees(point) {
    const [lon, lat] = this.projection.toLonLat(point);
    return { lat, lon };
  }

  toPoint({ lat, lon }) {
    return this.projection.toPoint([lon, lat]);
  }

  /** Project a GeoJSON LineString, or a MultiLineString, which crosses the antimeridian. */
  toLines(geometry) {
    if (!geometry) return [];
    const parts = geometry.type === "LineString" ? [geometry.coordinates] : geometry.coordinates;
    return parts.map((part) => part.flatMap((lonLat) => this.projection.toPoint(lonLat)));
  }
}

// The roads of the map, and the streets that their names group them into.

import { boundingBox, boxAround, distanceTo, nearestWithin, overlap } from "./geometry.js";

// Roads of a higher rank are drawn wider, and are labelled first. Other kinds have rank 0.
const RANKS = { motorway: 2, trunk: 2, primary: 2, secondary: 1, tertiary: 1 };

export class Roads {
  /** Decode the result of `road_shapes`. */
  constructor({ steps, sizes, name, names, kind, kinds, way }) {
    const points = Float64Array.from(steps);
    for (let i = 2; i < points.length; i++) points[i] += points[i - 2];
    let end = 0;
    this.all = sizes.map((size, road) => {
      const line = points.subarray(end, end + 2 * size);
      end += 2 * size;
      return {
        line,
        box: boundingBox([line]),
        name: names[name[road]],
        kind: kinds[kind[road]],
        rank: RANKS[kinds[kind[road]]] ?? 0,
        way: way[road],
      };
    });
    this.box = boundingBox(this.all.map((road) => road.box));
    this.byRank = [0, 1, 2].map((rank) => this.all.filter((road) => road.rank === rank));
    this.streets = new Map();
    for (const road of this.all.filter((road) => road.name)) {
      if (!this.streets.has(road.name)) this.streets.set(road.name, []);
      this.streets.get(road.name).push(road);
    }
  }

  /** Return the lines of a street's roads, or none if no street has this name. */
  linesOf(name) {
    return (this.streets.get(name) ?? []).map((road) => road.line);
  }

  /** Return the nearest road within reach, if any. Each rank counts as `leadM` nearer. */
  nearest(point, reach, leadM = 0) {
    const box = boxAround(point, reach);
    const near = this.all.filter((road) => overlap(road.box, box));
    return nearestWithin(reach, near, (road) => distanceTo([road.line], point) - road.rank * leadM);
  }
}

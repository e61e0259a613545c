// The names of streets, each written along a straight stretch where it covers no other.

import { PAPER } from "./colours.js";
import { boundingBox, boxAround, contains, distance, overlap, pointsOf } from "./geometry.js";

const LABEL_STYLE = {
  font: "500 11px system-ui, sans-serif",
  colour: "#414b5a",
  halo: PAPER,
  lift: 11,
};
// A street is labelled from this many pixels per metre, by its rank.
const MIN_LABEL_SCALES = [0.3, 0.15, 0];
// A stretch is straight if the distance between its ends is this share of its length.
const MIN_STRAIGHTNESS = 0.994;
const LABEL_STEP_PX = 30;
const SAME_NAME_GAP_PX = 420;
const LABEL_CELL_PX = 14;

/** Find the first of some sorted values that reaches a limit, between the second and the last. */
function bisect(values, limit) {
  let low = 1;
  let high = values.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A street's roads joined end to end. */
class Chain {
  constructor(name, rank, points) {
    Object.assign(this, { name, rank, points, box: boundingBox(points) });
    this.length = 0;
    this.offsets = points.map((point, i) => {
      this.length += distance(points[i - 1] ?? point, point);
      return this.length;
    });
  }

  pointAt(offset) {
    const next = bisect(this.offsets, offset);
    const share =
      (offset - this.offsets[next - 1]) / (this.offsets[next] - this.offsets[next - 1] || 1);
    return this.points[next - 1].map(
      (from, axis) => from + share * (this.points[next][axis] - from),
    );
  }

  /** Yield the west and east ends of straight stretches, from the middle outwards. */
  *straightStretches(length, step) {
    const slack = (this.length - length) / 2;
    // The shifts are 0, step, -step, 2 step, and so on.
    for (let shift = 0; Math.abs(shift) <= slack; shift = shift > 0 ? -shift : step - shift) {
      const ends = [this.pointAt(slack + shift), this.pointAt(slack + shift + length)];
      if (distance(...ends) >= MIN_STRAIGHTNESS * length) {
        yield ends.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
      }
    }
  }
}

/** Join the roads of one street into chains, greedily. */
function joinRoads(roads) {
  const free = new Set(roads.map((road) => pointsOf(road.line)));
  const byEnd = new Map();
  for (const points of free) {
    for (const end of [points[0], points.at(-1)].map(String)) {
      byEnd.set(end, [...(byEnd.get(end) ?? []), points]);
    }
  }

  function extend(chain) {
    for (;;) {
      const end = String(chain.at(-1));
      const next = byEnd.get(end).find((points) => free.has(points));
      if (!free.delete(next)) return chain;
      chain.push(...(String(next[0]) === end ? next : next.reverse()).slice(1));
    }
  }

  const rank = roads.reduce((highest, road) => Math.max(highest, road.rank), 0);
  const chains = [];
  for (const points of free) {
    free.delete(points);
    chains.push(new Chain(roads[0].name, rank, extend(extend(points).reverse())));
  }
  return chains;
}

/** List the cells of the screen within `margin` cells of a line between two pixels. */
function cellsAlong(from, to, margin) {
  const steps = Math.ceil(distance(from, to) / LABEL_CELL_PX);
  const cells = [];
  for (let step = 0; step <= steps; step++) {
    const cell = from.map((start, axis) =>
      Math.round((start + ((to[axis] - start) * step) / steps) / LABEL_CELL_PX),
    );
    const [left, top, right, bottom] = boxAround(cell, margin);
    for (let column = left; column <= right; column++) {
      for (let row = top; row <= bottom; row++) cells.push(`${column},${row}`);
    }
  }
  return cells;
}

export class StreetLabels {
  constructor(roads) {
    this.chains = [...roads.streets.values()].flatMap(joinRoads);
    this.chains.sort((a, b) => b.rank - a.rank || b.length - a.length);
  }

  /** Label the streets in view, the one called `first` before all others. */
  draw(pen, first) {
    const inView = this.chains.filter((chain) => overlap(chain.box, pen.box));
    const chains = [
      ...inView.filter(({ name }) => name === first),
      ...inView.filter(({ name, rank }) => name !== first && pen.scale >= MIN_LABEL_SCALES[rank]),
    ];
    const screen = boxAround(
      [pen.width / 2, pen.height / 2],
      pen.width / 2 - 16,
      pen.height / 2 - 16,
    );
    const takenCells = new Set();
    const written = [];
    for (const chain of chains) {
      const { name } = chain;
      const length = pen.textWidth(name, LABEL_STYLE.font) / pen.scale;
      for (const [from, to] of chain.straightStretches(length, LABEL_STEP_PX / pen.scale)) {
        const ends = [pen.pixel(...from), pen.pixel(...to)];
        const middle = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2];
        const repeats = (label) =>
          label.name === name && distance(label.middle, middle) * pen.scale < SAME_NAME_GAP_PX;
        if (!ends.every((end) => contains(screen, boxAround(end, 0))) || written.some(repeats)) {
          continue;
        }
        if (cellsAlong(...ends, 0).some((cell) => takenCells.has(cell))) continue;
        for (const cell of cellsAlong(...ends, 2)) takenCells.add(cell);
        written.push({ name, middle });
        pen.text(middle, name, LABEL_STYLE, Math.atan2(to[1] - from[1], to[0] - from[0]));
      }
    }
  }
}

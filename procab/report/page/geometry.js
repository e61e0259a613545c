// Plane geometry, in metres east and north. A point is [x, y], a line is [x, y, x, y, ...], and a
// box is [west, south, east, north].

export const distance = (from, to) => Math.hypot(to[0] - from[0], to[1] - from[1]);

export const centreOf = ([west, south, east, north]) => [(west + east) / 2, (south + north) / 2];

export const boxAround = ([x, y], across, up = across) => [x - across, y - up, x + across, y + up];

export const overlap = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];

export const contains = (a, b) => a[0] <= b[0] && b[2] <= a[2] && a[1] <= b[1] && b[3] <= a[3];

export function pointsOf(line) {
  return Array.from({ length: line.length / 2 }, (_, i) => [line[2 * i], line[2 * i + 1]]);
}

/** Return the box round some lines. Points and boxes count as lines. */
export function boundingBox(lines) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const line of lines) {
    for (let i = 0; i < line.length; i++) {
      box[i % 2] = Math.min(box[i % 2], line[i]);
      box[2 + (i % 2)] = Math.max(box[2 + (i % 2)], line[i]);
    }
  }
  return box;
}

/** Return the point on some lines that is nearest to a given point. */
export function nearestPoint(lines, [x, y]) {
  let nearest = [Infinity, Infinity];
  for (const line of lines) {
    for (let i = 0; i + 3 < line.length; i += 2) {
      const dx = line[i + 2] - line[i];
      const dy = line[i + 3] - line[i + 1];
      const along = ((x - line[i]) * dx + (y - line[i + 1]) * dy) / (dx * dx + dy * dy || 1);
      const share = Math.max(0, Math.min(1, along));
      const foot = [line[i] + share * dx, line[i + 1] + share * dy];
      if (distance(foot, [x, y]) < distance(nearest, [x, y])) nearest = foot;
    }
  }
  return nearest;
}

export const distanceTo = (lines, point) => distance(nearestPoint(lines, point), point);

/** Return the item with the least distance, or undefined if none is within reach. */
export function nearestWithin(reach, items, distanceOf) {
  const distances = items.map(distanceOf);
  const least = distances.reduce((a, b) => Math.min(a, b), reach);
  return items[distances.indexOf(least)];
}

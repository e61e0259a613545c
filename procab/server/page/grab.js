// Dragging the points that the reader has placed.

import { distance, nearestWithin } from "../../report/page/geometry.js";

const GRAB_REACH_PX = 16;

/** Return a function that moves the one of `points` that lies under the pointer, if any does. */
export function grabPoint(points, pointer, scale, onmove) {
  const grabbed = nearestWithin(GRAB_REACH_PX / scale, points.filter(Boolean), (point) =>
    distance(point, pointer),
  );
  if (!grabbed) return null;
  const row = points.indexOf(grabbed);
  return (point) => {
    points[row] = point;
    onmove();
  };
}

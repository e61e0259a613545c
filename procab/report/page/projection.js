// The map's projection, as in network/shapes.py: the oblique stereographic of WGS 84 (EPSG method
// 9809), which maps the ellipsoid conformally to a sphere, and that to a plane.

const { asin, atan2, atanh, cos, hypot, sin, sqrt, tanh } = Math;

const EQUATOR_M = 6378137;
const ECCENTRICITY = 0.0818191908426215;
const RADIANS = Math.PI / 180;

const flatteningTerm = (lat) => ECCENTRICITY * atanh(ECCENTRICITY * sin(lat));
const isometricLatitude = (lat) => atanh(sin(lat)) - flatteningTerm(lat);
const wrapDegrees = (degrees) => degrees - 360 * Math.round(degrees / 360);

/** Invert `isometricLatitude` by iteration. Each step gains two digits. */
function geodeticLatitude(isometric) {
  let lat = 0;
  for (let step = 0; step < 6; step++) lat = asin(tanh(isometric + flatteningTerm(lat)));
  return lat;
}

/** Return the conversions between [lon, lat] and metres east and north of a centre. */
export function projection([centreLat, centreLon]) {
  const lat0 = centreLat * RADIANS;
  const squared = ECCENTRICITY ** 2;
  const diameter = (2 * EQUATOR_M * sqrt(1 - squared)) / (1 - squared * sin(lat0) ** 2);
  const stretch = sqrt(1 + (squared * cos(lat0) ** 4) / (1 - squared));
  const sin0 = sin(lat0) / stretch;
  const cos0 = sqrt(1 - sin0 ** 2);
  const shift = atanh(sin0) - stretch * isometricLatitude(lat0);

  function toPoint([lon, lat]) {
    const sphereLat = asin(tanh(stretch * isometricLatitude(lat * RADIANS) + shift));
    const sphereLon = stretch * wrapDegrees(lon - centreLon) * RADIANS;
    const towards = cos(sphereLat) * cos(sphereLon);
    const factor = diameter / (1 + sin0 * sin(sphereLat) + cos0 * towards);
    return [
      factor * cos(sphereLat) * sin(sphereLon),
      factor * (cos0 * sin(sphereLat) - sin0 * towards),
    ];
  }

  function toLonLat([x, y]) {
    const arc = 2 * atan2(hypot(x, y), diameter);
    const bearing = atan2(x, y);
    const northward = sin(arc) * cos(bearing);
    const sphereSin = cos(arc) * sin0 + northward * cos0;
    const sphereLon = atan2(sin(arc) * sin(bearing), cos(arc) * cos0 - northward * sin0);
    const lon = wrapDegrees(centreLon + sphereLon / stretch / RADIANS);
    const lat = geodeticLatitude((atanh(sphereSin) - shift) / stretch) / RADIANS;
    return [lon, lat].map((degrees) => Number(degrees.toFixed(6)));
  }

  return { toPoint, toLonLat };
}

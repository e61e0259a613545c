// Numbers as the pages write them.

export const formatNumber = (value) => value.toLocaleString("en");

export const formatCount = (count, noun) =>
  `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatPercent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** Keep a number and its unit on one line. */
const unbroken = (text) => text.replaceAll(" ", "\u00a0");

export function formatDistance(metres) {
  const rounded = 10 * Math.round(metres / 10);
  return unbroken(rounded < 1000 ? `${rounded} m` : `${(metres / 1000).toFixed(1)} km`);
}

export function formatDuration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 59.5) return unbroken(`${Math.round(seconds)} s`);
  return unbroken(
    minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`,
  );
}

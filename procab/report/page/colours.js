// The colours of the maps.

// These are Okabe and Ito's, which colour-blind readers can tell apart.
export const BLUE = "#0072b2";
export const VERMILION = "#d55e00";
export const GREEN = "#009e73";
export const YELLOW = "#f0e442";

export const INK = "#1c2430";
export const FAINT = "#566070";
export const WHITE = "#ffffff";
export const PAPER = "#f6f7f9";

/** Give a colour an opacity from 0 to 1. */
export function translucent(colour, opacity) {
  const alpha = Math.round(255 * opacity);
  return colour + alpha.toString(16).padStart(2, "0");
}
